"""Our techniques from their names and options, as cragline.toml and a trace hold them."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from cragline import techniques
from cragline.core.errors import UsageError
from cragline.core.record import first_fault
from cragline.extending import Technique


def named(options: Mapping[str, Mapping[str, Any]]) -> list[Technique]:
    """Case, hyphens and underscores in a name do not matter, so a later spelling adds to an earlier one's options."""
    kinds: dict[type[Technique], dict[str, Any]] = {}
    for name, given in options.items():
        kinds.setdefault(kind_of(name), {}).update(given)
    return [_made(kind, given) for kind, given in kinds.items()]


def spelling(name: str) -> str | None:
    return next((known for known in techniques.__all__ if _plain(known) == _plain(name)), None)


def kind_of(name: str) -> type[Technique]:
    if (spelt := spelling(name)) is None:
        raise UsageError(f"There is no technique {name!r}; cragline.techniques has {', '.join(techniques.__all__)}.")
    kind = getattr(techniques, spelt)
    if not (isinstance(kind, type) and issubclass(kind, Technique)):
        raise UsageError(f"{spelt} belongs to the knowledge base, so it cannot be named here; pass it in your code.")
    return kind


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def _made(kind: type[Technique], options: Mapping[str, Any]) -> Technique:
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        if (fault := error.errors()[0])["type"] == "missing":
            raise UsageError(f"{kind.__name__} needs the option {fault['loc'][0]}; give it.") from error
        known = ", ".join(kind.model_fields) or "none"
        raise UsageError(f"{kind.__name__} cannot have {first_fault(error)}; its options are {known}.") from error
