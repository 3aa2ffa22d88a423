"""`Record`, the immutable base of the package's data, and helpers to hash, store and read such data."""

import copy
import hashlib
import json
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


class Record(BaseModel):
    """An immutable model that is equal to itself after a trip through JSON, so that a journal can store it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def replace(self, **changes: object) -> Self:
        """Return a copy with these fields changed. The new values are not validated."""
        return self.model_copy(update=changes)


class Chosen(Record):
    """A record that an application writes, whose changes are validated."""

    def replace(self, **changes: object) -> Self:
        """Return a validated copy with these changes. A dict changes only the keys of a group that it names."""
        return self.model_validate(_with(self, changes))


def _with(record: Record, changes: Mapping[str, object]) -> dict[str, object]:
    values = {name: getattr(record, name) for name in record.model_fields_set}
    for name, change in changes.items():
        group = getattr(record, name, None)
        values[name] = _with(group, change) if isinstance(group, Record) and isinstance(change, Mapping) else change
    return values


def once_for_each(work: Callable[[Model], T]) -> Callable[[Model], T]:
    """Keep what `work` makes of a record for as long as that record lives. The result must not refer to the record."""
    made: dict[int, T] = {}

    @wraps(work)
    def remembering(record: Model) -> T:
        if (key := id(record)) not in made:
            made[key] = work(record)
            weakref.finalize(record, made.pop, key, None)
        return made[key]

    return remembering


def salvaged(model: type[Model], stored: Mapping[str, Any]) -> tuple[Model, list[str]]:
    """Read what another release stored, leaving out the fields that `model` no longer takes. Also gives their names."""
    with suppress(ValidationError):
        return model.model_validate(stored), []
    data = copy.deepcopy(dict(stored))
    dropped: list[str] = []
    while True:
        try:
            return model.model_validate(data), dropped
        except ValidationError as error:
            if not (path := _remove(data, error.errors()[0]["loc"])):
                raise
            dropped.append(".".join(path))


def _remove(data: object, path: Sequence[int | str]) -> list[str]:
    """Delete the deepest key on `path` that `data` has, and return the way to it."""
    if not (path and isinstance(data, dict) and path[0] in data):
        return []
    if not (below := _remove(data[path[0]], path[1:])):
        del data[path[0]]
    return [str(path[0]), *below]


def digest(value: object) -> str:
    """Return a hash of JSON data that does not depend on the order of keys."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]


def first_fault(error: ValidationError) -> str:
    """Describe the first validation error as part of a sentence that names the field and its value."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}={fault['input']!r:.60} ({fault['msg'][:1].lower()}{fault['msg'][1:]})"


def storable(text: str) -> str:
    """Return `text`, at the same length, without what a database refuses: NUL and unpaired surrogates."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def storable_data(data: Any) -> Any:
    """Apply `storable` to every string in nested dicts, lists and tuples."""
    if isinstance(data, dict):
        return {storable_data(key): storable_data(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(map(storable_data, data))
    return storable(data) if isinstance(data, str) else data
