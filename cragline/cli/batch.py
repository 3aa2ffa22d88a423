"""The rows of a `--batch` file. Labels in `metadata` are never read, so they cannot reach an answer."""

from pathlib import Path
from typing import Any, NamedTuple

from cragline.core.errors import UsageError
from cragline.core.files import read_objects


class BatchRow(NamedTuple):
    """A question has `text` and perhaps `history`; a claim has `claim` and `evidence`."""

    id: str | int
    text: str = ""
    history: tuple[dict[str, str], ...] = ()
    claim: str = ""
    evidence: str = ""


def questions(path: Path) -> list[BatchRow]:
    return _rows(path, "text")


def claims(path: Path) -> list[BatchRow]:
    return _rows(path, "claim", "evidence")


def _rows(path: Path, *fields: str) -> list[BatchRow]:
    """Every row is checked before any is used, so that a broken line costs no work."""
    rows = [_row(row, number, f"Line {number} of {path}", fields) for number, row in read_objects(path).items()]
    if not rows:
        raise UsageError(f"{path} has no rows; write one JSON object a line.")
    return rows


def _row(row: dict[str, Any], number: int, place: str, fields: tuple[str, ...]) -> BatchRow:
    for field in fields:
        if not isinstance(row.get(field), str) or (field != "evidence" and not row[field].strip()):
            raise UsageError(f'{place} has no "{field}"; give it one, as a string.')
    given = {field: row[field] for field in fields}
    row_id: Any = row.get("_id", row.get("id", number))
    return BatchRow(id=row_id, history=_history(row.get("metadata"), place), **given)


def _history(metadata: Any, place: str) -> tuple[dict[str, str], ...]:
    turns = (metadata.get("history") if isinstance(metadata, dict) else None) or []
    if not isinstance(turns, list) or not all(map(_is_turn, turns)):
        raise UsageError(f'{place} has a history that cannot be read; make it a list of {{"role", "content"}}.')
    return tuple({"role": turn["role"], "content": turn["content"]} for turn in turns)


def _is_turn(turn: object) -> bool:
    return isinstance(turn, dict) and isinstance(turn.get("role"), str) and isinstance(turn.get("content"), str)
