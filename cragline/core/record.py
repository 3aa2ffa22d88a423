"""The base of every value that crosses the gate."""

import hashlib
import json
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    """Immutable, and equal to itself after a trip through JSON, which is what lets a journal stand in for a call."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


def digest(value: object) -> str:
    """A hash of JSON data that does not depend on the order of keys."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]


def first_fault(error: ValidationError) -> str:
    """One of pydantic's complaints, as part of a sentence that names the field and its value."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}={fault['input']!r:.60} ({fault['msg'][:1].lower()}{fault['msg'][1:]})"


def storable(text: str) -> str:
    """`text`, at the same length, without what a database refuses: NUL and unpaired surrogates."""
    return text.encode(errors="replace").decode().replace("\0", " ")
