"""FAQ entries, as people write them in a spreadsheet or a data file."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cragline.core.errors import ReadError, UsageError
from cragline.core.record import storable
from cragline.knowledge.catalogue import storable_json
from cragline.text.paraphrases import LONGEST, plain

LONGEST_ANSWER = 20_000
LARGEST_FILE = 20_000_000

_FIELDS = ("question", "answer", "also", "roles")
#: In an entry's metadata these would look like rights, and close it to nobody.
_NOT_METADATA = {"also", "roles", "users", "allowed_roles", "allowed_users"}


class FaqEntry(NamedTuple):
    """A question and its curated answer."""

    question: str
    answer: str
    #: Other wordings of the question.
    also: tuple[str, ...]
    #: Who may read it. With none, the whole tenant.
    roles: tuple[str, ...]
    #: What a `where` filter is matched against.
    metadata: dict[str, Any]


def entry_of(fields: Any) -> FaqEntry:
    if not isinstance(fields, Mapping):
        raise UsageError("An FAQ entry needs a `question` and an `answer`.")
    # A misspelt `roles` would open the entry to everyone.
    if unknown := [name for name in fields if name not in (*_FIELDS, "metadata")]:
        raise UsageError(f"An FAQ entry has no field {unknown[0]!r}; it takes {', '.join(_FIELDS)} and metadata.")
    metadata = fields.get("metadata") or {}
    if not isinstance(metadata, Mapping) or _NOT_METADATA & {str(name).lower() for name in metadata}:
        raise UsageError("An FAQ entry's metadata is a mapping, without `also` or rights; give those as `roles`.")
    return FaqEntry(
        _text("question", fields.get("question"), LONGEST),
        _text("answer", fields.get("answer"), LONGEST_ANSWER),
        tuple(_text("also", one, LONGEST) for one in _listed(fields.get("also"), r"[|\n]")),
        tuple(sorted({_text("roles", one, LONGEST) for one in _listed(fields.get("roles"), r"[,;|\n]")})),
        storable_json(dict(metadata)),
    )


def _text(name: str, value: object, longest: int) -> str:
    if value is not None and not isinstance(value, str):
        raise UsageError(f"An FAQ entry's `{name}` was read as {value!r:.40}; put quotation marks around its text.")
    if not plain(text := storable(value or "").strip()) or len(text) > longest:
        raise UsageError(f"An FAQ entry's `{name}` is {text!r:.40}; give a text of 1 to {longest:,} characters.")
    return text


def _listed(value: object, separator: str) -> list[object]:
    if isinstance(value, str):
        return [part for part in re.split(separator, value) if part.strip()]
    return list(value) if isinstance(value, Iterable) else [] if value is None else [value]


def read_entries(path: Path) -> list[FaqEntry]:
    entries = []
    for place, fields in _rows(path):
        try:
            entries.append(entry_of(fields))
        except UsageError as error:
            raise ReadError(f"{path}, {place}: {error}") from error
    if not entries:
        raise ReadError(f"{path} holds no FAQ entries; to remove them all, delete them by their ids.")
    return entries


def _rows(path: Path) -> list[tuple[str, Any]]:
    import yaml

    from cragline.knowledge.readers.decoding import read_text
    from cragline.knowledge.readers.delimited import read_cells
    from cragline.knowledge.readers.failures import Unreadable

    kind = path.suffix.lower()
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise Unreadable(f"is over {LARGEST_FILE:,} bytes; ingest it as documents")
        if kind in (".csv", ".tsv"):
            return list(_under_headings(read_cells(path)[0]))
        if kind == ".jsonl":
            return list(_json_lines(read_text(path)))
        if kind not in (".json", ".yaml", ".yml"):
            raise Unreadable("is not a CSV, TSV, YAML, JSON or JSON Lines file; save it as one")
        listed = json.loads(read_text(path)) if kind == ".json" else _yaml(read_text(path))
        if not isinstance(listed, list):
            raise Unreadable("is not a list of entries; give each a `question` and an `answer`")
        return [(f"entry {number}", fields) for number, fields in enumerate(listed, 1)]
    except Unreadable as error:
        raise ReadError(f"{path} {error}.") from error
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise ReadError(f"{path} cannot be read: {' '.join(str(error).split())}") from error


def _json_lines(text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except json.JSONDecodeError as error:
            raise ValueError(f"{error.msg}: line {number} column {error.colno}") from error


def _yaml(text: str) -> Any:
    """PyYAML lets a repeated key win, so a forgotten dash would drop an entry and pass its roles to the next."""
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            names = [key.value for key, _ in node.value]
            for at, (key, _) in enumerate(node.value):
                if key.value in names[:at]:
                    raise ValueError(f"line {key.start_mark.line + 1} repeats `{key.value}`; begin each entry with -")
            return super().construct_mapping(node, deep)

    return yaml.load(text, Loader)


def _under_headings(grid: list[list[str]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A title may stand above the headings. A column headed `metadata.team` fills that field of the metadata."""
    from cragline.knowledge.readers.failures import Unreadable

    rows = ((number, row) for number, row in enumerate(grid, 1) if any(row))
    headings = next((row for _, row in rows if {"question", "answer"} <= set(map(str.casefold, row))), None)
    if headings is None:
        raise Unreadable("has no row of headings; name its columns `question` and `answer`")
    if len(named := [name.casefold() for name in headings if name]) > len(set(named)):
        raise Unreadable("has two columns of one name; keep one of them")
    for number, row in rows:
        if any(row[len(headings) :]):
            raise Unreadable(f"has more cells than headings in row {number}; put quotation marks around its text")
        cells = {name: cell for name, cell in zip(headings, row, strict=False) if cell}
        about = {name[9:]: cells.pop(name) for name in list(cells) if name.casefold().startswith("metadata.")}
        if row != headings:
            yield f"row {number}", {name.casefold(): cell for name, cell in cells.items()} | {"metadata": about}
