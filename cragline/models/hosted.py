"""A reranker that runs elsewhere."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from cragline.core.errors import CallError, UsageError
from cragline.core.log import logger
from cragline.core.screening import screened
from cragline.models.foreign import call_foreign, checked_timeout


class HostedReranker:
    """`rerank` is a LangChain document compressor, or a function from a query and texts to one score for each text.

    After a failure it is left alone for `rest` seconds, so that an outage does not cost every question its `timeout`.
    """

    stage = "hosted"
    may_hang = True

    def __init__(self, rerank: Any, *, timeout: float = 5.0, rest: float = 30.0) -> None:
        if not (callable(rerank) or hasattr(rerank, "compress_documents")):
            raise UsageError(
                f"`reranker` is a {type(rerank).__name__}; give a function or a LangChain compressor, "
                "or name a local model with Models(reranker=...)."
            )
        self._rerank, self._timeout, self._rest = rerank, checked_timeout(timeout), rest
        self._resting_until = 0.0

    def scores(self, query: str, texts: Sequence[str]) -> dict[int, float] | None:
        """By position, on the service's own scale, without the texts that a compressor dropped. None if it cannot."""
        if time.monotonic() < self._resting_until:
            return None
        try:
            query, *texts = screened([query, *texts])
        except CallError:  # text that may not leave can still be reranked here
            return None
        compresses = hasattr(self._rerank, "compress_documents")
        work = partial(_compressed, self._rerank) if compresses else self._rerank
        try:
            reply = call_foreign("reranker", partial(work, query, texts), self._timeout)
            return reply if compresses else _one_each(reply, len(texts))
        except (CallError, TypeError, ValueError):
            logger().warning("hosted_reranker_failed", exc_info=True)
            self._resting_until = time.monotonic() + self._rest
            return None

    def warm(self) -> None:
        """Nothing is called: warming is off a run's clock, and outside its journal."""


def _one_each(reply: Any, count: int) -> dict[int, float]:
    scores = [float(score) for score in reply]
    if isinstance(reply, dict | str) or len(scores) != count or not all(map(math.isfinite, scores)):
        raise ValueError(f"The reranker must give a list of {count} finite numbers, one for each text in order.")
    return dict(enumerate(scores))


def _compressed(compressor: Any, query: str, texts: list[str]) -> dict[int, float]:
    """Only its choice and order count. Text that it rewrote could not be quoted."""
    from langchain_core.documents import Document

    kept = compressor.compress_documents([Document(t, metadata={"position": n}) for n, t in enumerate(texts)], query)
    places = [one.metadata["position"] if "position" in one.metadata else texts.index(one.page_content) for one in kept]
    return {range(len(texts))[place]: 1 / rank for rank, place in enumerate(dict.fromkeys(places), 1)}
