"""Corrective, agentic RAG: checked answers or honest refusals, inside hard budgets.

PYTEST_DONT_REWRITE: without this word, pytest warns when a package that has a plugin was imported before it.
"""

from typing import TYPE_CHECKING

from cragline.core.exports import lazily as _lazily

if TYPE_CHECKING:
    from cragline.agent import Agent as Agent
    from cragline.config import Config as Config
    from cragline.core.answer import Answer as Answer
    from cragline.core.answer import Citation as Citation
    from cragline.core.budget import Budget as Budget
    from cragline.core.chat import Price as Price
    from cragline.core.documents import Document as Document
    from cragline.core.documents import Passage as Passage
    from cragline.core.errors import CraglineError as CraglineError
    from cragline.core.errors import ModelError as ModelError
    from cragline.core.errors import OutOfBudget as OutOfBudget
    from cragline.core.errors import Refused as Refused
    from cragline.core.errors import UsageError as UsageError
    from cragline.core.events import Event as Event
    from cragline.core.principal import Principal as Principal
    from cragline.graph.settings import Settings as Settings
    from cragline.knowledge import Knowledge as Knowledge
    from cragline.knowledge.retriever import Retriever as Retriever
    from cragline.models.chat import ChatModel as ChatModel
    from cragline.models.local import Models as Models
    from cragline.runtime.trace import Trace as Trace
    from cragline.tools import tool as tool
    from cragline.traces.replay import replay as replay

_HOMES = {
    "Agent": "agent",
    "Answer": "core.answer",
    "Budget": "core.budget",
    "ChatModel": "models.chat",
    "Citation": "core.answer",
    "Config": "config",
    "CraglineError": "core.errors",
    "Document": "core.documents",
    "Event": "core.events",
    "Knowledge": "knowledge",
    "ModelError": "core.errors",
    "Models": "models.local",
    "OutOfBudget": "core.errors",
    "Passage": "core.documents",
    "Price": "core.chat",
    "Principal": "core.principal",
    "Refused": "core.errors",
    "Retriever": "knowledge.retriever",
    "Settings": "graph.settings",
    "Trace": "runtime.trace",
    "UsageError": "core.errors",
    "replay": "traces.replay",
    "tool": "tools",
}

__all__ = list(_HOMES)
__getattr__ = _lazily(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
