"""What a replay runs with in place of what was recorded: settings, a model, and the parts for live reads."""

import difflib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

from pydantic import ValidationError

from cragline import techniques
from cragline.core.chat import ModelCard
from cragline.core.errors import TraceError, UsageError
from cragline.core.record import digest, first_fault, salvaged
from cragline.graph.extensions import Extension, Technique
from cragline.graph.opening import as_recorded, setup_of
from cragline.graph.settings import Settings
from cragline.graph.wiring import NodeTable
from cragline.runtime.call import Call, World
from cragline.runtime.clock import Clock
from cragline.runtime.credentials import masking
from cragline.runtime.entries import Called, Opening, Place, Setup
from cragline.runtime.gate import Diverged, Gate, Outside
from cragline.runtime.reading import TABLE_QUERY
from cragline.techniques.naming import named

if TYPE_CHECKING:
    from cragline.agent import Agent
    from cragline.knowledge import Knowledge

#: The window that a model is taken to have when only its name is known.
_WINDOW = 8192


@dataclass(frozen=True)
class WhatIf:
    settings: Settings | None = None
    changes: Mapping[str, object] = field(default_factory=dict)
    model: Any = None
    agent: "Agent | None" = None
    knowledge: "Knowledge | None" = None
    live: bool = False
    extensions: Sequence[Extension | Technique] | None = None

    def table_for(self, opening: Opening) -> NodeTable:
        if self.extensions is not None:
            return NodeTable(self.extensions)
        if self.agent:
            return _parts(self.agent)[1]
        ours = {name: options for name, options in opening.setup.techniques.items() if name in techniques.__all__}
        if (table := NodeTable(named(ours))).names != opening.setup.extensions:
            raise TraceError(
                f"Run {opening.run_id} was made with code of your own ({'; '.join(opening.setup.extensions)}), which a "
                "trace does not hold; name it with --extensions MODULE:NAME, or your agent with --agent."
            )
        return table

    def settings_for(self, opening: Opening) -> Settings:
        given = self.settings or (self.agent.settings if self.agent else None)
        if given is None and not self.changes:
            return chosen(opening)
        return as_recorded(changed(given or chosen(opening), self.changes))

    def setup_for(self, opening: Opening, settings: Settings) -> Setup:
        setup = opening.setup
        if self.agent:
            world, table = _parts(self.agent)
            setup = setup_of(world, settings, table)
        if self.knowledge:
            models = self.knowledge.models
            setup = setup.replace(local_models={job: getattr(models, job).name for job in setup.local_models})
        if self.model is not None:
            setup = setup.replace(model=self._card(setup.model))
        unpriced = next((card for card in setup.chat_models.values() if card.price is None), None)
        if unpriced and settings.budget.max_cost_usd is not None:
            raise UsageError(f"max_cost_usd needs the price of {unpriced.name}; give --model, --price and --live.")
        return setup

    def outside(self, opening: Opening, settings: Settings) -> Outside | None:
        """The way to live reads. It has no lease, without which nothing can be written to a store."""
        if not self.live:
            return None
        from cragline.runtime.live import Live

        live = Live(self._world(opening.setup), opening, settings.budget, settings.retry, Clock())

        async def call(gate: Gate, place: Place, asked: Call[Any]) -> Called:
            if self.lacks(asked, opening.setup):
                raise Diverged(place, asked, None)
            if live.clock.now() < gate.seconds:
                live.clock = Clock(gate.seconds)
            return await live(gate, place, asked)

        return masking(call) if settings.mask_credentials else call

    def local_models(self) -> World:
        """A world of local models alone: the application's, or else the defaults. A trace's word loads no model."""
        from cragline.models.local import Models

        given = self.knowledge or (self.agent and _parts(self.agent)[0])
        return World(runs=cast(Any, None), models=given.models if given else Models(), knowledge=None)

    def lacks(self, call: Call[Any], setup: Setup) -> str | None:
        """What must be given before this read can be made live."""
        if self.agent:
            return None
        if call.kind in ("search", "spelling", "faq", "cache") or call.request.get("function") == TABLE_QUERY:
            return None if self.knowledge else "--store or --agent"
        if call.kind in ("rerank", "read", "entail", "look_up"):
            return None
        if call.kind == "chat" and setup.model and call.request["model"] == setup.model.name:
            # A trace does not say which server its model was on, and the wrong one must not be sent the documents.
            return None if self.model is not None else "--model or --agent"
        return "--agent"

    def _card(self, recorded: ModelCard | None) -> ModelCard:
        if self.live or not isinstance(self.model, str):
            return cast(ModelCard, _chat_model(self.model).card)
        return (recorded or ModelCard(name="", window=_WINDOW)).replace(name=self.model)  # so that it needs no key

    def _world(self, setup: Setup) -> World:
        from cragline.models.local import Models
        from cragline.storage.runs import Runs

        if self.agent:
            world, _ = _parts(self.agent)
        else:
            names: dict[str, Any] = {job: name for job, name in setup.local_models.items() if job != "embedder"}
            if names.pop("draft_checker", names.get("checker")) != names.get("checker"):
                del names["checker"]  # they differ only as the defaults, and a checker that is named does both jobs
            world = World(runs=cast(Any, None), models=Models(**names), knowledge=None)
        if self.knowledge:
            world = replace(
                world, runs=Runs(self.knowledge.database), knowledge=self.knowledge, models=self.knowledge.models
            )
        return world if self.model is None else replace(world, chat={**world.chat, "model": _chat_model(self.model)})


def _parts(agent: "Agent") -> tuple[World, NodeTable]:
    from cragline.agent import Internals  # a replay without an agent loads no index or model

    internals = Internals(agent)
    return internals.world, internals.table


def changed(settings: Settings, changes: Mapping[str, object]) -> Settings:
    """With the settings that dotted names give. Where the setting is no text, text is read as JSON."""
    data = settings.model_dump(mode="json")
    slots = _slots(data, "")
    for name, value in changes.items():
        if name not in slots:
            ending = [known for known in slots if known.endswith(f".{name}")]
            near = ending or difflib.get_close_matches(name, slots, 1)
            hint = f"did you mean {near[0]}?" if near else "the `settings` in a trace's first line are all of them."
            raise UsageError(f"There is no setting {name}; {hint}")
        group, key = slots[name]
        group[key] = _parsed(value) if isinstance(value, str) and not isinstance(group[key], str) else value
    try:
        return Settings.model_validate(data)
    except ValidationError as error:
        raise UsageError(f"A setting cannot be {first_fault(error)}; give another value.") from error


def _slots(group: dict[str, Any], prefix: str) -> dict[str, tuple[dict[str, Any], str]]:
    slots = {}
    for key, value in group.items():
        slots[prefix + key] = group, key
        slots |= _slots(value, f"{prefix}{key}.") if isinstance(value, dict) else {}
    return slots


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text


def chosen(opening: Opening) -> Settings:
    """Today's defaults, under those of the application's choices that are still settings."""
    return salvaged(Settings, opening.chosen)[0]


def settings_as_data(settings: Settings) -> dict[str, Any]:
    """The fields of an opening that describe its settings."""
    prompts = {**dict(settings.prompts), "instructions": settings.instructions}
    return {
        "prompt_versions": {name: digest(text)[:8] for name, text in prompts.items() if text},
        "settings": settings.model_dump(mode="json"),
        "chosen": settings.model_dump(mode="json", exclude_defaults=True),
    }


def _chat_model(model: Any) -> Any:
    from cragline.models.chat import ChatModel

    return model if isinstance(model, ChatModel) else ChatModel(model)
