"""From the flags of `cragline eval` to what is played, and against whom."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from cragline.cli import options
from cragline.cli.agent_flags import AgentFlags
from cragline.cli.loading import load_object
from cragline.core.errors import UsageError
from cragline.evals import Report, Scenario
from cragline.evals.datasets import corpus
from cragline.evals.loading import load
from cragline.evals.report import by_scenario
from cragline.evals.sandbox import Subject
from cragline.models.chat import ChatModel
from cragline.testing.faults import Fault, Kind

_ASKER = ("tenant", "roles", "user", "where")


def changed(flags: AgentFlags) -> dict[str, Any]:
    return {name: value for name, value in asdict(flags).items() if value != getattr(AgentFlags, name)}


def part(limit: str | None) -> slice:
    found = re.fullmatch(r"(?:(\d{0,9}):)?(\d{0,9})", limit or "")
    if not found or (found[2] and int(found[2]) <= int(found[1] or 0)):
        raise UsageError(f"--limit cannot be {limit}; write 50 for the first 50, or 50:100 for the next.")
    return slice(*(int(end) if end else None for end in found.groups()))


def scenarios(suite: Path, flags: AgentFlags, only: list[str] | None, limit: str | None) -> list[Scenario]:
    """The flags name the asker of the scenarios that name none."""
    listed, asker = load(suite), {"principal": flags.principal, "where": flags.filter}
    if missing := set(only or ()) - {scenario.name for scenario in listed}:
        raise UsageError(f"{suite} has no scenario called {missing.pop()!r}; check --only.")
    if not (chosen := [one for one in listed if not only or one.name in only][part(limit)]):
        raise UsageError(f"--limit {limit} begins after the last scenario of {suite}; begin earlier.")
    return [one.replace(**{key: asker[key] for key in asker if key not in one.model_fields_set}) for one in chosen]


def baseline(path: Path, played: list[Scenario]) -> Report:
    report = Report.load(path)
    if by_scenario(report).keys().isdisjoint(scenario.name for scenario in played):
        raise UsageError(f"{path} has none of these scenarios; name a report of the same suite.")
    return report


@contextmanager
def subject(spec: str | None, flags: AgentFlags, suite: Path) -> Iterator[Subject]:
    if spec:
        if stray := [name.replace("_", "-") for name in changed(flags) if name not in _ASKER]:
            raise UsageError(f"--{stray[0]} describes an agent, and so does --agent; set it in your own code.")
        yield load_object(spec, flag="--agent")
        return
    with ExitStack() as stack:
        if not flags.docs and flags.store == options.DEFAULT_STORE and corpus(suite):
            flags = replace(flags, docs=corpus(suite), store=stack.enter_context(TemporaryDirectory()))
        agent = flags.agent()
        assert agent.knowledge
        with agent.knowledge:
            yield agent


def fault(text: str) -> Fault:
    named, _, rate = text.partition("=")
    kind, _, at = named.partition("@")
    try:
        return Fault.model_validate({"kind": kind, "at": at or None, "rate": rate or 1})
    except ValueError as error:
        mend = f"write KIND=RATE, with a rate from 0 to 1 and one of {', '.join(get_args(Kind))}"
        raise UsageError(f"--fault cannot be {text}; {mend}.") from error


def model(spec: str | None, url: str | None, flag: str) -> ChatModel | None:
    if url and not spec:
        raise UsageError(f"{flag}-url is a chat model's server; name the model with {flag}.")
    return ChatModel(spec, base_url=url) if spec else None
