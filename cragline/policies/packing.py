"""Fitting evidence to a window and a budget."""

from collections.abc import Iterator, Sequence

from cragline.core.evidence import Evidence
from cragline.text.excerpts import excerpts

#: Below this many tokens a reply is cut off more often than it is finished.
SHORTEST_REPLY = 64


def packings(evidence: Sequence[Evidence], reply_tokens: int) -> Iterator[tuple[tuple[Evidence, ...], int]]:
    """Evidence and an output cap, from the whole down to one excerpt and the shortest reply.

    Room to write goes first, then the weakest passages, then the weakest sentences of the best one.
    """

    def share(parts: int) -> int:
        return max(reply_tokens // parts, min(SHORTEST_REPLY, reply_tokens))

    kept = tuple(evidence)
    yield kept, reply_tokens
    yield kept, share(2)
    for count in range(len(kept), 0, -1):
        yield kept[:count], share(4)
    if kept:
        parts = kept[0].excerpts or tuple(excerpts(kept[0].passage))
        while len(parts) > 1:
            parts = parts[: len(parts) * 3 // 4]
            yield (kept := (kept[0].replace(excerpts=parts),)), share(4)
    yield kept[:1], share(12)
