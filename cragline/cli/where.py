"""The --where option."""

import re
from typing import Annotated, Any

from typer import Option

Where = Annotated[list[str] | None, Option(help="Filter on metadata: team=billing, or date>=2025-01-01. Repeatable.")]

_BOUNDS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}


def parse_where(conditions: list[str] | None) -> dict[str, Any] | None:
    """Several values for one key are alternatives; everything else must hold together."""
    from cragline.core.errors import UsageError

    values: dict[str, list[str]] = {}
    bounds: dict[str, dict[str, str]] = {}
    for condition in conditions or ():
        if not (parts := re.fullmatch(r"([^<>=]+)([<>]=?|=)(.+)", condition)):
            raise UsageError(f"--where {condition!r} cannot be read; write KEY=VALUE, KEY>=VALUE or KEY<VALUE.")
        key, sign, value = (part.strip() for part in parts.groups())
        if sign == "=":
            values.setdefault(key, []).append(value)
        else:
            bounds.setdefault(key, {})[_BOUNDS[sign]] = value
    if both := values.keys() & bounds.keys():
        raise UsageError(f"--where gives {min(both)} both a value and a bound; keep one of them.")
    return {**values, **bounds} or None
