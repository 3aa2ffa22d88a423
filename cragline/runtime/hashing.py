"""The hash by which a recorded call is recognised, over a written-out list of its request's fields.

A field that is added to a message, a principal or a group of settings is not in the list, so it changes no stored hash.
Add a field here only if requests that do not use it leave it out.
"""

from collections.abc import Mapping
from typing import Any

from cragline.core.record import digest

#: By name, the fields that count. With None, all of the value counts.
Fields = Mapping[str, "Fields | None"]


def _fields(names: str, **nested: Fields) -> Fields:
    return {**dict.fromkeys(names.split()), **nested}


_PRINCIPAL = _fields("id tenant roles")

#: By kind of call. The request of any other kind counts whole.
FIELDS: Mapping[str, Fields] = {
    "chat": _fields(
        "model purpose max_output_tokens reply_schema logprobs",
        messages=_fields("role content tool_call_id", tool_calls=_fields("id name arguments error")),
        tools=_fields("name description parameters"),
    ),
    # Not `room` or `spare_bytes`, so that a replay with another model's window still has the recorded passages.
    "search": _fields(
        "query k rerank topic where plain breadth whole wholes required document outline joined max_bytes",
        principal=_PRINCIPAL,
        effort=_fields("depth rerank_depth rerank_tokens clear_lead ef"),
    ),
    "spelling": _fields("question", principal=_PRINCIPAL),
    "faq": _fields("question where by_meaning", principal=_PRINCIPAL),
    "cache": _fields("question where", principal=_PRINCIPAL),
    "rerank": _fields("texts"),
    "read": _fields("texts"),
    "entail": _fields("texts"),
    "hook": _fields("purpose texts"),
    "look_up": _fields("function arguments"),
    "clearance": _fields("tool arguments"),
    "approval": _fields("id"),
    "tool": _fields("tool arguments effect"),
    "reconcile": _fields("tool arguments"),
    "ledger": _fields("key"),
}


def request_hash(kind: str, request: Mapping[str, Any]) -> str:
    """Return the hash of a request's listed fields. `request` is JSON data."""
    return digest([kind, _listed(request, FIELDS.get(kind))])


def _listed(value: Any, fields: Fields | None) -> Any:
    if fields is None or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [_listed(item, fields) for item in value]
    return {name: _listed(item, fields[name]) for name, item in value.items() if name in fields}
