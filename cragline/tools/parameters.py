"""A tool's parameters: their schema, and one canonical form for each call's arguments.

An approval and an idempotency key are bound to the canonical form, so calls that mean the same must have the same one.
"""

import inspect
import json
import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Protocol, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from cragline.core.errors import InvalidArguments, UsageError
from cragline.core.principal import Principal
from cragline.core.tools import Arguments
from cragline.tools.rules import CONTEXT, ToolContext

MAX_CHARACTERS = 100_000
MAX_DEPTH = 32
MAX_PROBLEMS = 5


class Parameters(Protocol):
    @property
    def schema(self) -> dict[str, Any]: ...

    def canonical(self, arguments: Arguments) -> Arguments:
        """Raises InvalidArguments."""

    def values(self, arguments: Arguments) -> dict[str, Any]:
        """Canonical arguments as the function takes them."""


class ModelParameters:
    """Parameters that a pydantic model describes."""

    def __init__(self, model: type[BaseModel]) -> None:
        self._model = model
        schema = model.model_json_schema(schema_generator=_Untitled)
        self.schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
        self.schema["additionalProperties"] = False

    def canonical(self, arguments: Arguments) -> Arguments:
        parsed = self._parse(arguments)
        canonical: Arguments = _plain(parsed.model_dump(by_alias=True, round_trip=True, warnings=False))
        if dict(self._parse(canonical)) != dict(parsed):
            raise UsageError(
                f"The arguments of {self._model.__name__} change each time they are validated, so what is approved "
                "would not be what is sent; convert them inside the function, not in a validator."
            )
        return canonical

    def values(self, arguments: Arguments) -> dict[str, Any]:
        parsed = self._parse(arguments)
        return {field.alias or name: getattr(parsed, name) for name, field in self._model.model_fields.items()}

    def _parse(self, arguments: Arguments) -> BaseModel:
        try:
            return self._model.model_validate_json(json.dumps(arguments), extra="forbid")
        except ValidationError as error:
            raise _invalid(((e["loc"], e["msg"]) for e in error.errors()), self.schema) from error


class SchemaParameters:
    """Parameters that a JSON Schema describes."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry

        composed = not {"allOf", "anyOf", "oneOf", "$ref"}.isdisjoint(schema)
        self.schema = {"type": "object", "properties": {}, "additionalProperties": composed, **schema}
        dialect = validators.validator_for(self.schema, default=Draft202012Validator)
        try:
            dialect.check_schema(self.schema)
        except SchemaError as error:
            raise UsageError(f"A tool's schema is not valid JSON Schema ({error.message}); mend it.") from error
        # The default registry would fetch any URL that a `$ref` names.
        self._validator = dialect(self.schema, registry=Registry())

    def canonical(self, arguments: Arguments) -> Arguments:
        properties = self.schema["properties"].items()
        defaults = {n: p["default"] for n, p in properties if isinstance(p, dict) and p.get("default") is not None}
        canonical: Arguments = _plain(defaults | arguments)
        if problems := [(e.absolute_path, e.message) for e in self._validator.iter_errors(canonical)]:
            raise _invalid(problems, self.schema)
        return canonical

    def values(self, arguments: Arguments) -> dict[str, Any]:
        return dict(self.canonical(arguments))


def from_signature(function: Callable[..., Any], name: str, notes: Mapping[str, str]) -> tuple[Parameters, list[str]]:
    """The parameters that a model fills in, and the names of those that take the context."""
    try:
        # What a partial has bound, such as a key or a tenant, is not for the model to see or change.
        bound = function.keywords if isinstance(function, partial) else {}
        declared = [p for p in inspect.signature(function, eval_str=True).parameters.values() if p.name not in bound]
        contexts = [p.name for p in declared if p.name == CONTEXT or _mentions(p.annotation, ToolContext)]
        # Fields go by alias, because a parameter may be called `schema`, `copy` or `_id`, and a field may not.
        fields: dict[str, Any] = {
            f"field_{n}": _field(name, p, notes.get(p.name)) for n, p in enumerate(declared) if p.name not in contexts
        }
        config = ConfigDict(extra="forbid", allow_inf_nan=False, validate_default=True)
        return ModelParameters(create_model(name, __config__=config, **fields)), contexts
    except (NameError, PydanticUserError) as error:
        cause = str(error).splitlines()[0].partition(". ")[0]
        raise UsageError(
            f"No schema can be made for {name} ({cause}); use JSON types or pydantic models defined at module level."
        ) from error


def check_json(arguments: object) -> Arguments:
    """Refuse what is not a JSON object of a sane size, before any validator recurses into it."""
    if not isinstance(arguments, Mapping):
        raise InvalidArguments("The arguments must be one JSON object.")
    plain: Arguments = _plain(arguments)
    if len(json.dumps(plain, ensure_ascii=False)) > MAX_CHARACTERS:
        raise InvalidArguments(f"The arguments are longer than {MAX_CHARACTERS:,} characters; send less.")
    return plain


def _field(tool: str, p: inspect.Parameter, note: str | None) -> tuple[Any, Any]:
    if p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
        raise UsageError(f"{tool} takes `{p}`, which a model cannot fill in by name; give each parameter a keyword.")
    if _mentions(p.annotation, Principal):
        raise UsageError(f"{tool} would let the model say who is asking; take `ctx` and read `ctx.principal` instead.")
    annotation = Any if p.annotation is p.empty else p.annotation
    if p.default is None:
        annotation = annotation | None
    about = Field(alias=p.name, description=note) if note else Field(alias=p.name)
    return Annotated[annotation, about], ... if p.default is p.empty else p.default


def _mentions(annotation: object, kind: type) -> bool:
    return annotation is kind or any(_mentions(inner, kind) for inner in get_args(annotation))


def _plain(value: Any, depth: int = 0) -> Any:
    """JSON with keys and sets in order, and one spelling for each number."""
    if depth > MAX_DEPTH:
        raise InvalidArguments(f"The arguments are nested more than {MAX_DEPTH} deep; flatten them.")
    match value:
        case Mapping():
            items = {_plain(str(_plain(key))): _plain(item, depth + 1) for key, item in value.items()}
            return dict(sorted(items.items()))
        case list() | tuple():
            return [_plain(item, depth + 1) for item in value]
        case set() | frozenset():
            return sorted((_plain(item, depth + 1) for item in value), key=json.dumps)
        case float() | Decimal():
            return _number(value)
        case str() if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
            raise InvalidArguments("The arguments hold a NUL or half of a surrogate pair; send plain text.")
    plain: JsonValue = to_jsonable_python(value)
    return plain


def _number(value: float | Decimal) -> JsonValue:
    if not math.isfinite(value):
        raise InvalidArguments(f"{value} is not a finite number; send one that is.")
    near = float(value)
    if isinstance(value, Decimal) and Decimal(repr(near)) != value:
        digits = str(value)  # more than a float holds
        return digits.rstrip("0").rstrip(".") if "." in digits and "E" not in digits else digits
    return int(near) if near.is_integer() and abs(near) < 2**53 else near


def _invalid(problems: Iterable[tuple[Iterable[object], str]], schema: Mapping[str, Any]) -> InvalidArguments:
    said = [f"{'.'.join(map(str, place)) or 'arguments'}: {problem}"[:200] for place, problem in problems]
    names = ", ".join(schema.get("properties", ())) or "none"
    return InvalidArguments(f"{'; '.join(said[:MAX_PROBLEMS])}. The arguments of this tool are: {names}.")


class _Untitled(GenerateJsonSchema):
    """A title only repeats the field's name, and costs tokens in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
