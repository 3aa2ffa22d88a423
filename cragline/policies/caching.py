"""When an earlier answer may be given again."""

from pydantic import Field

from cragline.core.record import Record


class Caching(Record):
    """The settings of the answer cache, and of matching questions by their meaning."""

    enabled: bool = False
    #: How long an answer is kept.
    max_seconds: float = Field(default=86_400, gt=0, allow_inf_nan=False)
    #: For each tenant. The oldest go first.
    max_entries: int = Field(default=10_000, ge=1)
    #: Also match a question that is put in other words, in the FAQ and in the cache.
    by_meaning: bool = False
    #: The least cosine between two such questions, and the least chance that each entails the other.
    similarity: float = Field(default=0.85, ge=0, le=1)
    entailment: float = Field(default=0.8, ge=0, le=1)
