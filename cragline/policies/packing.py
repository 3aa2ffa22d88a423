"""Fitting evidence to a window and a budget."""

from collections.abc import Iterator, Sequence

from cragline.core.evidence import Evidence

#: Below this many tokens a reply is cut off more often than it is finished.
SHORTEST_REPLY = 64


def packings(evidence: Sequence[Evidence], reply_tokens: int) -> Iterator[tuple[tuple[Evidence, ...], int]]:
    """Evidence and an output cap, from the whole down to one excerpt and the shortest reply.

    Room to write goes first, then the weakest passages, then the weakest sentences of the best one.
    """
    kept, shorter = tuple(evidence), max(reply_tokens // 2, min(SHORTEST_REPLY, reply_tokens))
    yield kept, reply_tokens
    for count in range(len(kept), 0, -1):
        yield kept[:count], shorter
    best = kept[0]
    for count in range(len(best.excerpts) - 1, 0, -1):
        yield (best.replace(excerpts=best.excerpts[:count]),), shorter
    yield (best.replace(excerpts=best.excerpts[:1]),), max(shorter // 3, min(SHORTEST_REPLY, shorter))
