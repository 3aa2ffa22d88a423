"""A trace: one run's journal, exported as JSON Lines."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from cragline.core.answer import Answer
from cragline.core.errors import TraceError, UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record, digest
from cragline.runtime.call import World
from cragline.runtime.entries import FORMAT, Entry, Opening
from cragline.runtime.journal import ENTRIES, sources
from cragline.storage.runs import Runs


class Closing(Record):
    type: Literal["closing"] = "closing"
    #: None when the run had not ended: it crashed, or is still going.
    answer: Answer | None
    #: Of all the lines, this field aside. It shows accidents; it is not a signature.
    digest: str = ""


@dataclass(frozen=True)
class Trace:
    opening: Opening
    entries: tuple[Entry, ...]
    answer: Answer | None

    @classmethod
    def from_store(cls, runs: Runs, run_id: str) -> "Trace":
        run = runs.get(run_id)
        if run is None or run.state == "erased":
            raise UsageError(f"The store has no run {run_id}; `cragline trace list` shows those that it has.")
        answer = Answer.model_validate(run.answer) if run.answer else None
        return cls(Opening.model_validate(run.opening), tuple(ENTRIES.validate_python(runs.entries(run_id))), answer)

    @classmethod
    def load(cls, path: str | Path) -> "Trace":
        lines = _lines(Path(path))
        if not lines or lines[0].get("type") != "opening" or not isinstance(lines[0].get("format"), int):
            raise TraceError(f"{path} is not a trace; write one with `cragline trace export RUN -o FILE`.")
        if lines[0]["format"] > FORMAT:
            raise TraceError(f"{path} has format {lines[0]['format']} and this cragline reads {FORMAT}; upgrade it.")
        if lines[-1].get("type") != "closing":
            raise TraceError(f"{path} is cut off after line {len(lines)}; export the run again.")
        if lines[-1].get("digest") != _digest(lines):
            raise TraceError(f"{path} was edited after it was exported; export the run again.")
        try:
            opening, closing = Opening.model_validate(lines[0]), Closing.model_validate(lines[-1])
            return cls(opening, tuple(ENTRIES.validate_python(lines[1:-1])), closing.answer)
        except ValidationError as error:
            raise TraceError(f"{path} holds a record that this cragline cannot read; upgrade it.") from error

    def is_open_to(self, principal: Principal, world: World) -> bool:
        asker = self.opening.principal
        is_theirs = (principal.tenant, principal.id) == (asker.tenant, asker.id)
        return is_theirs and world.may_read(principal, sources(self.entries))

    def dumps(self) -> str:
        lines = [
            record.model_dump(mode="json") for record in (self.opening, *self.entries, Closing(answer=self.answer))
        ]
        lines[-1]["digest"] = _digest(lines)
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)

    def save(self, path: str | Path) -> None:
        try:
            Path(path).write_text(self.dumps(), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"{path} cannot be written ({error.strerror}); name another file.") from error


def _digest(lines: list[dict[str, Any]]) -> str:
    return digest([*lines[:-1], {**lines[-1], "digest": ""}])


def _lines(path: Path) -> list[dict[str, Any]]:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise TraceError(f"{path} cannot be read ({error.strerror}); check the path.") from error
    lines = []
    for number, line in enumerate(raw.splitlines(), 1):
        try:
            lines += [dict(json.loads(line))] if line.strip() else []
        except (ValueError, TypeError, RecursionError) as error:
            raise TraceError(f"{path} is cut off or broken at line {number}; export the run again.") from error
    return lines
