"""A `--compare SPEC`: what is changed in the agent. All of it is checked before any document is read."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

from cragline.agent import Agent, Internals
from cragline.cli.loading import load_object
from cragline.config import Config, Hosted, chat_model
from cragline.core.errors import UsageError
from cragline.core.layers import Layer, from_file, keys_of, layered, validated
from cragline.evals.sandbox import State, Subject, staged
from cragline.evals.tables import masked
from cragline.graph.extensions import Extension, Technique
from cragline.graph.parts import chat_models
from cragline.graph.settings import Settings, alone
from cragline.graph.wiring import NodeTable
from cragline.models.chat import ChatModel
from cragline.techniques.naming import kind_of, named, spelling

BASE = "base"

#: Spaces, commas and plus signs part the items of a SPEC, except in quotes or brackets.
_ITEM = re.compile(r"""(?:"(?:\\.|[^"\\])*"|(?<==)'[^']*'|\[[^]]*]|{[^}]*}|[^\s,+])+""")
_JOBS = {"judge": "judge", "strong_model": "strong", "fallback_model": "fallback"}
_OF_MODEL = ("model", "base_url", "price", "window")


@dataclass
class Variant:
    name: str
    #: Stands in for the base agent.
    own: Subject | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    #: By job. None takes the base's away.
    chat: dict[str, ChatModel | None] = field(default_factory=dict)
    extensions: list[Extension | Technique] = field(default_factory=list)
    without: list[type[Technique]] = field(default_factory=list)

    def over(self, base: Subject) -> Subject:
        if isinstance(subject := self.own or base, Agent):
            return self._changed(subject)

        def stage() -> Iterator[tuple[Agent, State | None]]:
            with staged(subject) as (agent, state):
                yield self._changed(agent), state

        return stage

    def _changed(self, agent: Agent) -> Agent:
        values = layered(Settings, {"the agent": alone(agent.settings).model_dump(), "--compare": self.settings})
        settings = validated(Settings, *values)
        internals = Internals(agent)
        world, given = internals.world, internals.table.given
        jobs: dict[str, Any] = dict.fromkeys(("model", "judge")) | world.chat | self.chat
        chooses = any(not (one.card.fallback or one.card.hands_off) for one in world.tools.values())
        if chooses and not (jobs["model"] and jobs["model"].card.calls_tools):
            raise UsageError(f"--compare {self.name} leaves the agent's tools with no model to call them; name one.")
        chat = chat_models(settings, base_url=None, price=None, **jobs)
        if absent := [kind for kind in self.without if kind not in map(type, given)]:
            raise UsageError(f"--compare {self.name} takes away {absent[0].__name__}, which the base does not have.")
        kept = [one for one in given if type(one) not in self.without]
        table = NodeTable(reduce(_joined, self.extensions, kept))
        return internals.agent_with(replace(world, chat=chat), table).with_settings(settings)


def variants(specs: Sequence[str], config: Config) -> list[Variant]:
    """`config` is what the other flags describe."""
    made = [_variant(spec, config) for spec in specs]
    if len({BASE, *(one.name for one in made)}) <= len(made):
        raise UsageError("--compare names the same setting twice; give each once.")
    return made


def _variant(spec: str, config: Config) -> Variant:
    variant = Variant(masked(" ".join(spec.split())))
    if not (items := [spec] if spec.endswith(".toml") and Path(spec).is_file() else _ITEM.findall(spec)):
        raise UsageError("--compare is empty; name a technique, SETTING=VALUE, a TOML file or MODULE:NAME.")
    given, origins = layered(Config, *filter(None, [_read(item, variant) for item in items]))
    chosen = validated(Config, given, origins)
    variant.extensions[:0] = named(chosen.techniques)  # first, as in `Config.agent`
    if moved := [key for key in ("store", "qdrant") if key in given and getattr(chosen, key) != getattr(config, key)]:
        raise UsageError(f"--compare cannot change the {moved[0]}; make that agent in code, and give its MODULE:NAME.")
    variant.settings = {key: value for key, value in given.items() if key in Settings.model_fields}
    variant.chat = _chat(chosen, config)
    return variant


def _read(item: str, variant: Variant) -> Layer | None:
    """The item as settings. What is none goes into `variant`."""
    key, is_set, text = item.partition("=")
    if not is_set and item.endswith(".toml"):
        return from_file(item)
    if not is_set and ":" in item:
        _load(item, variant)
    elif text in ("off", "false") and spelling(key):
        variant.without.append(kind_of(key))
    else:
        return {"--compare": _nested(key, text if is_set else None)}
    return None


def _nested(key: str, text: str | None) -> dict[str, Any]:
    """`compression.ratio` is `techniques.compression.ratio`, and a bare name is a technique."""
    path = key.split(".")
    if path[0] not in Config.model_fields and (spelling(path[0]) or text is None):
        path.insert(0, "techniques")
    if path[0] == "techniques" and len(path) == 2 and text in (None, "on", "true"):
        text = "{}"
    if text is None or (path[0] == "techniques" and len(path) == 2 and not text.startswith("{")):
        raise UsageError(f"--compare cannot take {key} so; write a technique's name, TECHNIQUE.OPTION=VALUE or k=4.")
    value: Any = None if text == "none" else re.sub(r"^'(.*)'$", r"\1", text)
    if value and (text.startswith('"') or keys_of(Config).get(tuple(path)) is not str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return {path[0]: reduce(lambda inner, part: {part: inner}, reversed(path[1:]), value)}


def _load(spec: str, variant: Variant) -> None:
    found = load_object(spec, flag="--compare")
    if isinstance(found, type) and issubclass(found, Technique):
        try:
            found = found()
        except ValueError as error:
            raise UsageError(f"--compare {spec} is a class that needs options; name an object of it.") from error
    listed = found if isinstance(found, list | tuple) else [found]
    if all(isinstance(one, Extension | Technique) for one in listed):
        variant.extensions += listed
    elif isinstance(found, Agent) or (callable(found) and not isinstance(found, type)):
        variant.own = found
    else:
        raise UsageError(f"--compare {spec} is no agent, function that makes one, or extension for one; name another.")


def _chat(chosen: Config, base: Config) -> dict[str, ChatModel | None]:
    """Another model of the same provider is looked for on the base's server."""
    named_jobs = {job: getattr(chosen, key) for key, job in _JOBS.items() if key in chosen.model_fields_set}
    chat = {
        job: one and (one if isinstance(one, Hosted) else Hosted(name=one)).connected()
        for job, one in named_jobs.items()
    }
    if given := {key: getattr(chosen, key) for key in _OF_MODEL if key in chosen.model_fields_set}:
        if (model := given.get("model", base.model)) != base.model:
            is_alike = str(model).partition(":")[0] == str(base.model).partition(":")[0]
            given = {"base_url": base.base_url if is_alike else None, "price": None, "window": None, **given}
        chat["model"] = chat_model(base.replace(**given))
    return chat


def _joined(given: list[Extension | Technique], new: Extension | Technique) -> list[Extension | Technique]:
    """A technique that is there already keeps its place, and the options that are not named."""
    if not isinstance(new, Technique) or type(new) not in map(type, given):
        return [*given, new]
    options = {name: getattr(new, name) for name in new.model_fields_set}
    return [one.replace(**options) if isinstance(one, Technique) and type(one) is type(new) else one for one in given]
