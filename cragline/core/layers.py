"""Reading settings from a TOML file, the environment and code, each overriding the one before."""

import difflib
import json
import math
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr, ValidationError

from cragline.core.errors import UsageError

M = TypeVar("M", bound=BaseModel)
Key = tuple[str, ...]
#: Nested values, by the name of where they came from.
Layer = dict[str, Mapping[str, Any]]

FILE = "cragline.toml"
PREFIX = "CRAGLINE_"
MOST_BYTES = 1 << 20

#: Those that belong to the process, those of the tests, and those that Kubernetes sets for a service named cragline.
_NO_SETTING = re.compile(
    r"CONFIG|CACHE|THREADS|DEVICE|PRECISION|(TEST|REQUIRE)_POSTGRES|(\w+_)?(SERVICE_(HOST|PORT)|PORT_\d+_)\w*"
)


def from_file(path: str | Path | None) -> Layer:
    """Read the settings file: `path`, or the one that CRAGLINE_CONFIG names, or cragline.toml if there is one."""
    named = path or os.environ.get(f"{PREFIX}CONFIG")
    file = Path(named or FILE).expanduser()
    if not named and not file.exists():
        return {}
    try:
        with file.open("rb") as opened:
            data = opened.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES:,} bytes")
        values = tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
        if isinstance(store := values.get("store"), str) and store.strip() and "://" not in store:
            values["store"] = str(file.parent / Path(store).expanduser())
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"The settings in {file} cannot be read ({error}); it must be TOML, in UTF-8.") from error
    return {str(file): values}


def from_environment(shape: type[BaseModel]) -> Layer:
    """Read the CRAGLINE_ variables.

    CRAGLINE_BUDGET__MAX_TOKENS is `budget.max_tokens`. An empty variable counts as unset.
    """
    layer: Layer = {}
    for variable, raw in sorted(os.environ.items()):
        # An env file that was saved on Windows leaves a carriage return after each value.
        name, text = variable.removeprefix(PREFIX), raw.strip()
        if name == variable or not text or _NO_SETTING.fullmatch(name) or text.startswith("tcp://"):
            continue
        key = tuple(name.lower().split("__"))
        kind = keys_of(shape).get(key)
        value: Any = raw if kind is SecretStr else text if kind is str else _parsed(text)
        for part in reversed(key):
            value = {part: value}
        layer[variable] = value
    return layer


def layered(shape: type[BaseModel], *layers: Layer) -> tuple[dict[str, Any], dict[Key, str]]:
    """Merge the layers, and return the values and the origin of each. An unknown key is a `UsageError`."""
    merged: dict[str, Any] = {}
    origins: dict[Key, str] = {}
    known = keys_of(shape)

    def lay(onto: dict[str, Any], values: Mapping[str, Any], under: Key, origin: str) -> None:
        for name, value in values.items():
            if (key := (*under, name)) not in known:
                raise UsageError(
                    f"There is no setting {'.'.join(key)}, which {origin} sets; {_hint(key, known, origin)}"
                )
            if known[key] in (int, float) and _only_passes_for_a_number(value):
                raise UsageError(f"The setting {'.'.join(key)}, from {origin}, is wrong: give a finite number.")
            origins[key] = origin
            if isinstance(value, Mapping) and _is_record(known[key]):
                earlier = onto.get(name)
                onto[name] = earlier if isinstance(earlier, dict) else {}
                lay(onto[name], value, key, origin)
            else:
                onto[name] = _over(onto.get(name), value) if value and get_origin(known[key]) is dict else value

    for origin, values in (item for layer in layers for item in layer.items()):
        lay(merged, values, (), origin)
    return merged, origins


def _over(earlier: Any, later: Any, depth: int = 2) -> Any:
    """Merge two tables of tables, such as `techniques`, keeping what `later` does not name. An empty one clears it."""
    if not (depth and isinstance(earlier, Mapping) and isinstance(later, Mapping)):
        return later
    return {**earlier, **{name: _over(earlier.get(name), value, depth - 1) for name, value in later.items()}}


def validated(shape: type[M], values: Mapping[str, Any], origins: Mapping[Key, str]) -> M:
    """Build `shape` from the values, or raise a `UsageError` that names the wrong setting and its origin."""
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        fault = max(error.errors(), key=lambda one: len(one["loc"]))  # of a union's, that of the member that was meant
        key = tuple(str(part) for part in fault["loc"] if str(part) == str(part).lower() and part != "str")
        origin = next(origins[key[:length]] for length in range(len(key), 0, -1) if key[:length] in origins)
        # Neither the value nor the cause is shown: it may be a secret.
        why = fault["msg"].removeprefix("Value error, ").replace("valid tuple", 'list, such as ["a", "b"]')
        raise UsageError(f"The setting {'.'.join(key)}, from {origin}, is wrong: {why[0].lower()}{why[1:]}.") from None


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def keys_of(shape: type[BaseModel], under: Key = ()) -> dict[Key, Any]:
    """Return every key of `shape` at any depth, with its type."""
    keys: dict[Key, Any] = {}
    for name, field in shape.model_fields.items():
        kind: Any = field.annotation
        if get_origin(kind) in (Union, UnionType):
            kind = max((one for one in get_args(kind) if one is not NoneType), key=_is_record)
        keys[*under, name] = kind
        keys |= keys_of(kind, (*under, name)) if _is_record(kind) else {}
    return keys


def _is_record(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def _only_passes_for_a_number(value: object) -> bool:
    """Return whether it is a bool or not finite. pydantic would read `max_cost_usd = true` as one dollar."""
    return isinstance(value, bool) or (isinstance(value, float) and not math.isfinite(value))


def _hint(key: Key, known: Mapping[Key, Any], origin: str) -> str:
    names = [".".join(one) for one in known]
    misplaced = [name for name in names if name.rpartition(".")[2] == key[-1] or name.replace(".", "_") == key[-1]]
    near = misplaced or difflib.get_close_matches(".".join(key), names, 1)
    if near and origin.startswith(PREFIX):
        near = [PREFIX + near[0].upper().replace(".", "__")]
    return f"did you mean {near[0]}?" if near else "`cragline settings` lists them all."
