"""What Compression and MMR share: they change what searches found, and leave what tools gave."""

from cragline.extending import Evidence, Turn


def evidence_by_origin(turn: Turn) -> tuple[tuple[Evidence, ...], tuple[Evidence, ...]]:
    """What tools gave, and what searches found."""
    found = {passage.id for passage in turn.found}
    of_tools = tuple(kept for kept in turn.evidence if kept.passage.id not in found)
    return of_tools, tuple(kept for kept in turn.evidence if kept.passage.id in found)
