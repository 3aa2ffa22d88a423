"""What a run starts from, put together from the question and the agent's parts."""

import time
import uuid
from typing import TYPE_CHECKING, Any

from cragline.core.record import digest, once_for_each, storable_data
from cragline.core.tools import ToolCard
from cragline.graph.settings import Settings, alone
from cragline.graph.wiring import NodeTable
from cragline.runtime.call import World
from cragline.runtime.credentials import mask, masked
from cragline.runtime.entries import Opening, Setup, release
from cragline.runtime.hooks import hook_names

if TYPE_CHECKING:
    from cragline.graph.question import Question

_JOBS = ("embedder", "reranker", "reader", "checker", "draft_checker")
#: A node of the application's at one of these may bring passages of its own.
_FINDING = ("retrieve", "grade", "generate")


def opening_of(question: "Question", world: World, settings: Settings, table: NodeTable) -> Opening:
    asked = question.model_dump(mode="json")
    if settings.mask_credentials:
        asked |= {name: masked(asked[name]) for name in ("question", "history")}
    return Opening(
        **asked,
        version=release(),
        run_id=uuid.uuid4().hex,
        started_at=time.time(),
        setup=setup_of(world, settings, table),
        **_recorded_settings(settings),
    )


def setup_of(world: World, settings: Settings, table: NodeTable) -> Setup:
    recorded = _masked_card if settings.mask_credentials else _storable_card
    return Setup(
        **{job: model.card for job, model in world.chat.items()},
        local_models={job: getattr(world.models, job).name for job in _JOBS},
        tools=tuple(recorded(tool.card) for tool in world.tools.values()),
        has_documents=world.knowledge is not None
        or any(one.target in _FINDING for one in table.extensions if one.how != "decides"),
        extensions=table.names,
        techniques=table.techniques,
        hooks=hook_names(world.hooks),
    )


def as_recorded(settings: Settings) -> Settings:
    settings = alone(settings)
    if not settings.mask_credentials:
        return settings
    prompts = settings.prompts.replace(**{name: mask(text) for name, text in settings.prompts})
    return settings.replace(instructions=mask(settings.instructions), prompts=prompts)


@once_for_each
def _recorded_settings(given: Settings) -> dict[str, Any]:
    """The fields of an opening that follow from the settings."""
    settings = as_recorded(given)
    prompts = {**dict(settings.prompts), "instructions": settings.instructions}
    return {
        "prompt_versions": {name: digest(text)[:8] for name, text in prompts.items() if text},
        "settings": storable_data(settings.model_dump(mode="json")),
        "chosen": storable_data(settings.model_dump(mode="json", exclude_defaults=True)),
    }


@once_for_each
def _storable_card(card: ToolCard) -> ToolCard:
    return ToolCard.model_validate(storable_data(card.model_dump(mode="json")))


@once_for_each
def _masked_card(card: ToolCard) -> ToolCard:
    return ToolCard.model_validate(masked(_storable_card(card).model_dump(mode="json")))
