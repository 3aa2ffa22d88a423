"""A trace: one run's journal, exported as JSON Lines."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from cragline.core.answer import Answer
from cragline.core.errors import TraceError, UsageError
from cragline.core.record import Record, digest
from cragline.runtime.entries import FORMAT, Called, Decided, Entry, Opening
from cragline.runtime.journal import ENTRIES
from cragline.runtime.redaction import redacted
from cragline.storage.runs import Runs, no_run


class Closing(Record):
    """The last line of a trace."""

    type: Literal["closing"] = "closing"
    #: None when the run had not ended: it crashed, or is still going.
    answer: Answer | None
    #: Of all the lines, this field aside. It shows accidents; it is not a signature.
    digest: str = ""


@dataclass(frozen=True)
class Trace:
    """The record of one run: its opening, every call and decision, and its answer.

    Example:
        agent.trace(answer.run_id).save("traces/refund.jsonl")
        assert replay("traces/refund.jsonl").same
    """

    opening: Opening
    entries: tuple[Entry, ...]
    answer: Answer | None

    @classmethod
    def load(cls, path: str | Path) -> "Trace":
        """Read a trace from a file. Raises `TraceError` if it is cut off, edited, or in a newer format."""
        lines = _read(Path(path))
        if not lines or lines[0].get("type") != "opening" or not isinstance(lines[0].get("format"), int):
            raise TraceError(f"{path} is not a trace; write one with `cragline trace export RUN -o FILE`.")
        if lines[0]["format"] > FORMAT:
            raise TraceError(f"{path} has format {lines[0]['format']} and this cragline reads {FORMAT}; upgrade it.")
        if lines[-1].get("type") != "closing":
            raise TraceError(f"{path} is cut off after line {len(lines)}; export the run again.")
        if lines[-1].get("digest") != _digest(lines):
            raise TraceError(f"{path} was edited after it was exported; export the run again.")
        try:
            return cls._of(lines)
        except ValidationError as error:
            raise TraceError(f"{path} holds a record that this cragline cannot read; upgrade it.") from error

    @classmethod
    def _of(cls, lines: list[dict[str, Any]]) -> "Trace":
        opening, closing = Opening.model_validate(lines[0]), Closing.model_validate(lines[-1])
        return cls(opening, tuple(ENTRIES.validate_python(lines[1:-1])), closing.answer)

    @cached_property
    def calls(self) -> list[Called]:
        """The calls, in order. One that a resumed run made again has its last record."""
        return list({entry.place: entry for entry in self.entries if isinstance(entry, Called)}.values())

    @cached_property
    def decisions(self) -> list[Decided]:
        """Where each node sent the run, in order."""
        return [entry for entry in self.entries if isinstance(entry, Decided)]

    def redacted(self, redact: Callable[[str], str]) -> "Trace":
        """Return a copy with every piece of text passed through `redact`."""
        return self._of(redacted(self._lines(), redact))

    def dumps(self) -> str:
        """Return the trace as JSON Lines."""
        lines = self._lines()
        lines[-1]["digest"] = _digest(lines)
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)

    def save(self, path: str | Path, *, redact: Callable[[str], str] | None = None) -> None:
        """Write the trace to a JSON Lines file, with its text passed through `redact` if that is given."""
        write(Path(path), (self.redacted(redact) if redact else self).dumps())

    def _lines(self) -> list[dict[str, Any]]:
        return [record.model_dump(mode="json") for record in (self.opening, *self.entries, Closing(answer=self.answer))]


def stored_trace(runs: Runs, run_id: str) -> Trace:
    """Read a run's trace from the store."""
    run = runs.get(run_id)
    if run is None or run.state == "erased":
        raise no_run(run_id)
    if run.opening["format"] > FORMAT:
        raise TraceError(
            f"Run {run_id} has format {run.opening['format']} and this cragline reads {FORMAT}; upgrade it."
        )
    answer = Answer.model_validate(run.answer) if run.answer else None
    return Trace(Opening.model_validate(run.opening), tuple(ENTRIES.validate_python(runs.entries(run_id))), answer)


def trace_files(paths: Iterable[str | Path]) -> list[Path]:
    """List the trace files at `paths`. A folder stands for the `.jsonl` files in it, at any depth."""
    files = []
    for path in map(Path, paths):
        if not (found := sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]):
            raise TraceError(f"{path} holds no .jsonl file; write traces with `cragline trace export RUN -o FILE`.")
        files += found
    return files


def write(path: Path, text: str) -> None:
    """Write a UTF-8 file, making its folder. Raises `UsageError` if it cannot."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A lone surrogate comes out as the escape that JSON has for it.
        path.write_bytes(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise UsageError(f"{path} cannot be written ({error.strerror}); name another file.") from error


def _digest(lines: list[dict[str, Any]]) -> str:
    return digest([*lines[:-1], {**lines[-1], "digest": ""}])


def _read(path: Path) -> list[dict[str, Any]]:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise TraceError(f"{path} cannot be read ({error.strerror}); check the path.") from error
    if raw.startswith((b"\xff\xfe", b"\xfe\xff")):  # what PowerShell's `>` writes
        raw = raw.decode("utf-16", errors="replace").encode()
    lines: list[dict[str, Any]] = []
    for number, line in enumerate(raw.splitlines(), 1):
        try:
            lines += [dict(json.loads(line))] if line.strip() else []
        except (ValueError, TypeError, RecursionError) as error:
            if not lines and not line.lstrip(b"\xef\xbb\xbf ").startswith(b'{"type"'):
                break  # it never was a trace
            raise TraceError(f"{path} is cut off or broken at line {number}; export the run again.") from error
    return lines
