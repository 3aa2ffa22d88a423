"""Any Python value as lines of text, in time that depends on how much text is wanted and not on the value."""

import dataclasses
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from decimal import Decimal
from enum import Enum
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

from pydantic import BaseModel

MAX_DEPTH = 16
#: pydantic dumps a model whole, so it is given only one that unfolds to no more values than this.
_MOST_DUMPED = 500
#: A number with a larger exponent is not written out.
_MOST_DIGITS = 400
_ELIDED = "..."
#: Of a record that is a key, or that is sorted in a set.
_MOST_NAMING = 20


class Masks(NamedTuple):
    """How credentials are hidden. The defaults hide nothing."""

    #: Gives a record's fields with their credentials masked.
    fields: Callable[[dict[str, Any]], dict[str, Any]] = dict
    text: Callable[[str], str] = str


def render(value: object, limit: int, masks: Masks = Masks()) -> tuple[str, bool]:
    """A line for each field of a record and each row of a list, and whether it stopped for passing `limit`."""
    copy = _Copy(limit, masks)
    return "\n".join(_lines(copy.of(value))), copy.is_cut


class _Copy:
    """Copies the start of a value into dicts, lists and strings. Each part takes its text's length from the room."""

    def __init__(self, limit: int, masks: Masks) -> None:
        self._room, self._masks = limit, masks
        self._enclosing: list[int] = []
        self.is_cut = False

    def of(self, value: object, *, shallow: bool = False) -> object:
        """A value that holds itself is shown once more, `shallow`: with only its plain fields, which name it."""
        is_elided = shallow or len(self._enclosing) >= MAX_DEPTH
        try:
            shape = _shape(value, 1 if is_elided else self._room + 1)
            if not isinstance(shape, dict | list):
                return self._text(_scalar(shape))
        except Exception:  # someone else's `__str__` or property, such as that of a row whose session is closed
            return self._text(f"({type(value).__name__})")
        if is_elided:
            return self._text(_ELIDED)
        shallow = id(value) in self._enclosing
        self._enclosing.append(id(value))
        self._room -= 1
        if isinstance(shape, dict):
            fields = self._while_room(self._masks.fields(shape).items())
            copied: object = {self._text(key): self.of(item, shallow=shallow) for key, item in fields}
        else:
            copied = [self.of(item, shallow=shallow) for item in self._while_room(self._pair(shape))]
        self._enclosing.pop()
        return copied

    def _pair(self, items: list[Any]) -> list[Any]:
        """Headers often come as a list of names and values."""
        if len(self._enclosing) > 1 and len(items) == 2 and isinstance(items[0], str):
            return [items[0], self._masks.fields({items[0]: items[1]})[items[0]]]
        return items

    def _while_room(self, items: Any) -> Iterator[Any]:
        for item in items:
            if self._room <= 0:
                self.is_cut = True
                return
            yield item

    def _text(self, text: str) -> str:
        """It is masked with some of what follows the cut, so that no credential is cut out of recognition."""
        most = max(self._room, 0) + 4000
        self.is_cut |= len(text) > most
        text = self._masks.text(text[:most])
        self._room -= len(text) + 1
        return text


def _lines(value: object, label: str = "") -> Iterator[str]:
    """A row of a list is one line, which then can be quoted alone."""
    if isinstance(value, dict) and (value or not label):
        for key, item in value.items():
            yield from _lines(item, f"{label} {key}".strip()[-200:])
    elif isinstance(value, list) and (not label or any(isinstance(item, dict) for item in value)):
        for item in value:
            yield f"{label}: {_inline(item)}" if label else _inline(item)
    else:
        yield f"{label}: {_inline(value)}" if label else str(value)


def _inline(value: object, *, is_nested: bool = False) -> str:
    if isinstance(value, dict):
        fields = "; ".join(f"{key}: {_inline(item, is_nested=True)}" for key, item in value.items())
        return f"({fields})" if is_nested and fields else fields or "none"
    if isinstance(value, list):
        return ", ".join(_inline(item, is_nested=True) for item in value) or "none"
    return " ".join(str(value).splitlines())  # a line break in a field must not pass for another row


def _scalar(value: object) -> str:
    match value:
        case None:
            return "none"
        case bool() as truth:
            return "yes" if truth else "no"
        case float() as number:
            return format(Decimal(f"{number:.15g}"), "f")  # a sum of prices is 0.3, not 0.30000000000000004
        case Decimal() as number if abs(number.adjusted()) <= _MOST_DIGITS:
            return re.sub(r"(\.\d\d+?)0+$", r"\1", format(number, "f"))  # 9.50 stays; 9.5000000 does not
        case BaseException() if is_large(value):
            return _name(value)
        case bytes() | bytearray() | memoryview() as data:
            return f"({len(data)} bytes)"
    return str(value)


def _shape(value: object, most: int) -> object:
    """Every kind of record as a dict, and every kind of collection as a list, of the first `most` parts."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, BaseModel):
        value = _dumped(value)
    if (fields := _fields(value)) is not None:
        return {_name(key): item for key, item in islice(fields.items(), max(most, 1))}
    if isinstance(value, set | frozenset):
        return sorted(islice(value, max(most, 1)), key=_name)
    return list(islice(value, max(most, 1))) if _is_collection(value) else value  # type: ignore[call-overload]


def _name(value: object) -> str:
    """As `str`, which would follow every path through the records that a record holds."""
    if isinstance(value, str) or (parts := _parts(value)) is None:
        return str(value)
    named = [(part, _parts(part) is None) for part in islice(parts, _MOST_NAMING + 1)]
    if len(named) <= _MOST_NAMING and all(is_plain for _, is_plain in named):
        return str(value)
    return f"({', '.join(str(part) if is_plain else _ELIDED for part, is_plain in named)})"


def _parts(value: Any) -> Iterable[Any] | None:
    """What a record, a collection or an exception holds. Any other value is plain."""
    if isinstance(value, BaseException):
        return value.args
    fields = dict(value) if isinstance(value, BaseModel) else _fields(value)
    return fields.values() if fields is not None else value if _is_collection(value) else None


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    if hasattr(type(value), "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in value.__attrs_attrs__ if field.repr is True}
    if hasattr(value, "_asdict"):  # a named tuple, or a row from SQLAlchemy
        return dict(value._asdict())
    return vars(value) if isinstance(value, SimpleNamespace) else None


def _is_collection(value: object) -> bool:
    is_text = isinstance(value, str | bytes | bytearray | memoryview)
    return isinstance(value, Sequence | AbstractSet | ValuesView | deque) and not is_text


def _dumped(model: BaseModel) -> object:
    """As pydantic dumps it, so that excluded fields stay out. A field that is large or holds itself is left raw."""
    kind = type(model)
    large = {name: value for name, value in model if is_large(value)}
    if not large:
        return model.model_dump(warnings=False)
    if kind.__pydantic_root_model__:
        return large["root"]
    dumped = model.model_dump(exclude=set(large), warnings=False)
    hidden = {name for name, field in kind.model_fields.items() if field.exclude}
    hidden.update(*(decorator.info.fields for decorator in kind.__pydantic_decorators__.field_serializers.values()))
    return dumped | {name: value for name, value in large.items() if name not in hidden}


def is_large(value: object) -> bool:
    """Whether it unfolds to many values, as one that holds itself does."""
    waiting, room = [value], _MOST_DUMPED
    while waiting and room > 0:
        part = waiting.pop()
        inner = _parts(part)
        keys = part if isinstance(part, Mapping) else ()
        parts = [] if inner is None else [*islice(inner, room), *(key for key in islice(keys, room) if _parts(key))]
        waiting += parts
        room -= len(parts)
    return room <= 0
