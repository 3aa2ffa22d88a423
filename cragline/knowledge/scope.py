"""What a search may look at: the asker's rights and a filter on metadata.

A document is indexed under labels, and a scope asks for labels. They are hashes, because Qdrant leaves deleted
payloads on disk.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import digest
from cragline.policies.access import Access, granted, held

#: A metadata key to a value, a list of values (any of them), or bounds such as `{"gte": "2025-01-01"}`.
Where = Mapping[str, Any]
Bounds = Mapping[str, float | str]

_BOUNDS: dict[str, Callable[[float, float], bool]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


class Labels(NamedTuple):
    """How a document looks to a filter."""

    tenant: str
    names: list[str]
    numbers: dict[str, float]


class Scope(NamedTuple):
    tenant: str
    #: The asker's grants. A document must carry one of them.
    grants: list[str]
    #: It must also carry one label of each of these lists.
    choices: list[list[str]]
    ranges: dict[str, dict[str, float]]

    @property
    def is_filtered(self) -> bool:
        return bool(self.choices or self.ranges)

    def admits(self, labels: Labels) -> bool:
        names = set(labels.names)
        return all(names.intersection(choice) for choice in (self.grants, *self.choices)) and all(
            _is_within(labels.numbers.get(field), limits) for field, limits in self.ranges.items()
        )

    def unfiltered(self) -> "Scope":
        """Everything that the asker may read."""
        return self._replace(choices=[], ranges={})


def labels_of(tenant: str, doc_id: str, access: Access, metadata: Mapping[str, Any]) -> Labels:
    fields = dict(_flattened({**metadata, "doc_id": doc_id}))
    values = [_equals(key, value) for key, listed in fields.items() for value in _listed(listed)]
    numbers = {_label(key): number for key, value in fields.items() if (number := as_number(value)) is not None}
    rights = rights_of(tenant, access)
    return Labels(rights.tenant, rights.names + values, numbers)


def rights_of(tenant: str, access: Access) -> Labels:
    """The labels that a scope with no filter looks at."""
    return Labels(_label(tenant), list(map(_label, granted(tenant, access))), {})


def scope_of(principal: Principal, where: Where | None = None) -> Scope:
    if not isinstance(where, Mapping | None):
        raise UsageError(f'`where` is a {type(where).__name__}; give a mapping, such as {{"team": "billing"}}.')
    scope = Scope(_label(principal.tenant), list(map(_label, held(principal))), [], {})
    for key, wanted in (where or {}).items():
        if isinstance(wanted, Mapping):
            scope.ranges[_label(key)] = _bounds(key, wanted)
        else:
            scope.choices.append([_equals(key, value) for value in _listed(wanted)])
    return scope


def narrowed(where: Where | None, bounds: Mapping[str, Bounds]) -> Where | None:
    """A filter that admits only what `where` does, and of that only what is within the bounds."""
    if not bounds:
        return where
    both = dict(where or {})
    for key, added in bounds.items():
        limits = _bounds(key, added)
        if isinstance(given := both.get(key, {}), Mapping):
            standing = _bounds(key, given) if key in both else {}
            tighter = (b for b, limit in limits.items() if b not in standing or _BOUNDS[b](limit, standing[b]))
            both[key] = {**given, **{bound: added[bound] for bound in tighter}}
        else:
            both[key] = [value for value in _listed(given) if _is_within(as_number(value), limits)]
    return both


def _is_within(number: float | None, limits: Mapping[str, float]) -> bool:
    return number is not None and all(_BOUNDS[bound](number, limit) for bound, limit in limits.items())


def _bounds(key: str, wanted: Mapping[str, Any]) -> dict[str, float]:
    bounds = {bound: number for bound in _BOUNDS if (number := as_number(wanted.get(bound))) is not None}
    if not bounds or len(bounds) < len(wanted):
        raise UsageError(f"The filter on {key} cannot be used; give gt, gte, lt or lte with a number or an ISO date.")
    return bounds


def value_of(metadata: Mapping[str, Any], field: str) -> Any:
    """None if there is none. A dot in the field reaches into a nested mapping."""
    value: Any = metadata
    for key in [field] if field in metadata else field.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _flattened(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in metadata.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _equals(key: str, value: Any) -> str:
    """Values are compared as they are written, so that `--where year=2025` finds both 2025 and "2025"."""
    if isinstance(value, date):
        value = value.isoformat()
    elif isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return _label((key, str(value)))


def as_number(value: Any) -> float | None:
    """A number or a date as a point on one line. A date with no zone is in UTC."""
    if isinstance(value, bool) or not isinstance(value, int | float | str | date):
        return None
    try:
        return number if math.isfinite(number := float(str(value))) else None
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _label(value: object) -> str:
    return digest(value)[:24]
