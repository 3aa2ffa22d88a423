"""The tags with which a chat model says how its reply is meant, or asks for more evidence."""

import re
from typing import Literal, NamedTuple, cast

from cragline.checker.markers import blank_code

#: `documents` comes from the model that chooses tools, and the others from the writer.
Tag = Literal["not found", "conflict", "unclear", "documents"]
RequestKind = Literal["search", "read", "sql"]

_TAG = re.compile(r"(?i)\**\[(not found|conflict|unclear|documents)\](?!\()[*:]*[ \t]*")
_REQUEST = re.compile(r"(?is)\[(search|read|sql):\s*(.{1,5000}?)\][*`.]*[ \t]*(?=\n|\Z|\[(?:search|read|sql):)")
_OPENING = re.compile(r"(?i)\[(?:not found\]|conflict\]|unclear\]|documents\]|search:|read:|sql:)")


class Request(NamedTuple):
    kind: RequestKind
    text: str


class Tagged(NamedTuple):
    #: The reply without its tags and requests.
    text: str
    #: The tag that it opens with, or a `documents` tag anywhere in it.
    tag: Tag | None
    requests: tuple[Request, ...]


def untagged(reply: str) -> Tagged:
    if not has_tag(reply):
        return Tagged(reply, None, ())
    reply = reply.strip()
    if _OPENING.match(bare := reply.strip("`").strip()) and bare.endswith("]"):
        reply = bare
    found = [match for match in _REQUEST.finditer(reply) if _is_prose(reply, match)]
    requests = tuple(Request(cast(RequestKind, match[1].lower()), match[2].strip()) for match in found)
    reply = _without(reply, found)
    found = [match for match in _TAG.finditer(reply) if _is_prose(reply, match)]
    tags = [cast(Tag, match[1].lower()) for match in found if not match.start() or match[1].lower() == "documents"]
    return Tagged(_without(reply, found), tags[0] if tags else None, requests)


def has_tag(text: str) -> bool:
    return bool(_OPENING.search(text))


def _is_prose(reply: str, match: re.Match[str]) -> bool:
    """In code, the same brackets may be a table of a settings file."""
    return blank_code(reply)[match.start()] == reply[match.start()]


def _without(reply: str, matches: list[re.Match[str]]) -> str:
    for match in reversed(matches):
        reply = reply[: match.start()] + reply[match.end() :]
    return reply.strip()
