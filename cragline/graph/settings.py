"""Everything about an agent that is data. A trace records it, and a replay can change it."""

from typing import Literal

from pydantic import Field

from cragline.checker import Checking
from cragline.core.budget import Budget, Cap
from cragline.core.record import Chosen
from cragline.graph.prompts import Prompts
from cragline.graph.wording import Wording
from cragline.policies.caching import Caching
from cragline.policies.editing import Editing
from cragline.policies.escalation import Escalation
from cragline.policies.grading import Grading
from cragline.policies.retry import Retry
from cragline.policies.searching import Searching
from cragline.runtime.conversation import USUAL_TURNS


class Settings(Chosen):
    """How an agent searches, writes, checks and retries, and what it may spend. docs/settings.md lists the keys.

    Example:
        Agent(knowledge, model, settings=Settings(k=12, budget=Budget(max_tokens=20_000)))
    """

    #: A label for these settings, by which reports and metrics tell their runs from the rest.
    variant: str = Field(default="", max_length=64)
    #: What these settings leave out, in sentences. Every answer repeats them among its `cuts`.
    cuts: tuple[str, ...] = ()
    budget: Budget = Budget()
    #: What each tenant may spend in a UTC day, over all workers.
    daily: Cap = Cap()
    #: The application's own words for the writer: who it is, its voice and language, and examples.
    instructions: str = ""
    prompts: Prompts = Prompts()
    wording: Wording = Wording()
    #: Passages that one search returns.
    k: int = Field(default=8, ge=1, le=100)
    search: Searching = Searching()
    #: Earlier turns of a stored conversation that a run reads.
    history_turns: int = Field(default=USUAL_TURNS, ge=0)
    #: The output cap of a written answer.
    answer_tokens: int = Field(default=1024, ge=1)
    #: Added to every output cap of a model that thinks before it answers.
    reasoning_tokens: int = Field(default=4096, ge=0)
    grading: Grading = Grading()
    #: Who checks a draft: a verifying call to the chat model or the judge, or the local model alone.
    check: Literal["model", "local"] = "model"
    checking: Checking = Checking()
    editing: Editing = Editing()
    cache: Caching = Caching()
    retry: Retry = Retry()
    #: With another chat model to fall back on, the seconds that a reply may take to begin.
    fallback_seconds: float = Field(default=10.0, gt=0)
    #: How often in a run the model may mend a tool's arguments.
    argument_repairs: int = Field(default=2, ge=0)
    escalation: Escalation = Escalation()
    #: Mask what looks like a credential in questions, tools' arguments and results, and errors.
    mask_credentials: bool = True


def alone(settings: Settings) -> Settings:
    """Without what a subclass adds: a `Config` also holds addresses and secrets, which no trace may."""
    if type(settings) is Settings:
        return settings
    return Settings(**{name: getattr(settings, name) for name in Settings.model_fields})
