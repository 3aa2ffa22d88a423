"""What a run starts from, put together from the question and the agent's parts."""

import time
import uuid
from functools import lru_cache
from typing import TYPE_CHECKING

from cragline.core.record import digest, storable_data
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
#: The same few prompts begin every run.
_mask_once = lru_cache(maxsize=64)(mask)


def opening_of(question: "Question", world: World, settings: Settings, table: NodeTable) -> Opening:
    settings, asked = as_recorded(settings), question.model_dump(mode="json")
    if settings.mask_credentials:
        asked |= {name: masked(asked[name]) for name in ("question", "history")}
    prompts = {**dict(settings.prompts), "instructions": settings.instructions}
    return Opening(
        **asked,
        version=release(),
        run_id=uuid.uuid4().hex,
        started_at=time.time(),
        setup=setup_of(world, settings, table),
        prompt_versions={name: digest(text)[:8] for name, text in prompts.items() if text},
        settings=storable_data(settings.model_dump(mode="json")),
        chosen=storable_data(settings.model_dump(mode="json", exclude_defaults=True)),
    )


def setup_of(world: World, settings: Settings, table: NodeTable) -> Setup:
    cards = storable_data([one.card.model_dump(mode="json") for one in world.tools.values()])
    return Setup(
        **{job: model.card for job, model in world.chat.items()},
        local_models={job: getattr(world.models, job).name for job in _JOBS},
        tools=masked(cards) if settings.mask_credentials else cards,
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
    prompts = settings.prompts.replace(**{name: _mask_once(text) for name, text in settings.prompts})
    return settings.replace(instructions=_mask_once(settings.instructions), prompts=prompts)
