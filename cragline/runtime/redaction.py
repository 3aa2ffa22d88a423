"""Passing a trace's text through a hook, and leaving its structure alone."""

from collections.abc import Callable
from typing import Any

from cragline.core.errors import UsageError
from cragline.runtime.hashing import request_hash

#: Fields whose values are words of cragline's own, or ids that it made up.
_STRUCTURE = frozenset(
    "type version first_version run_id prompt_versions place node to path kind purpose role layout finish effect "
    "outcome state status reason basis verdict code error key extensions".split()
)
#: Fields that hold other people's data, where any name may be used and may itself tell something.
_DATA = frozenset({"arguments", "metadata", "where"})


def redacted(lines: list[dict[str, Any]], redact: Callable[[str], str]) -> list[dict[str, Any]]:
    """Return a trace's lines with `redact` applied to all text, and its request hashes worked out again."""

    def text(value: str) -> str:
        if not isinstance(changed := redact(value), str):
            raise UsageError(f"A redaction hook returns the text to keep, and this one returned {changed!r:.40}.")
        return changed

    def walk(value: Any, *, is_data: bool = False) -> Any:
        if isinstance(value, list):
            return [walk(item, is_data=is_data) for item in value]
        if not isinstance(value, dict):
            return text(value) if isinstance(value, str) else value
        if is_data:
            return {text(key): walk(item, is_data=True) for key, item in value.items()}
        # A model's reasoning is in its provider's own form, which cannot be changed in part.
        kept = {key: item for key, item in value.items() if not (key == "state" and isinstance(item, dict))}
        return {key: item if key in _STRUCTURE else walk(item, is_data=key in _DATA) for key, item in kept.items()}

    opening, *rest = walk(lines)
    # The names of techniques and options are structure. Their values are data, such as a glossary keyed by its terms.
    for name, options in lines[0]["setup"]["techniques"].items():
        opening["setup"]["techniques"][name] = {key: walk(value, is_data=True) for key, value in options.items()}
    for call in (line for line in rest if line["type"] == "call"):
        call["request_hash"] = request_hash(call["kind"], call["request"])
    return [{**opening, "redacted": True}, *rest]
