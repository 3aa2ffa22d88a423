"""Answering with no chat model: the sources' own sentences or table row, with the chance that they are right."""

from collections.abc import Sequence

from cragline.core.documents import Passage
from cragline.core.evidence import Extract
from cragline.graph.extracting.comparisons import compared
from cragline.graph.extracting.passages import across, within
from cragline.graph.extracting.tables import looked_up
from cragline.graph.turn import Turn
from cragline.policies.evidence.comparing import comparison
from cragline.policies.evidence.grading import relevance, worth_reading
from cragline.policies.evidence.linking import strongest_link
from cragline.runtime.gate import Step


async def extract(turn: Turn, step: Step, passages: Sequence[Passage]) -> Extract | None:
    """The likeliest answer in these passages, however unlikely."""
    return (await with_extracts(turn.but(extracts={}), step, passages)).extract


async def with_extracts(turn: Turn, step: Step, passages: Sequence[Passage]) -> Turn:
    """Reads the cheapest and likeliest things first, nothing twice, and no more once one answer is settled."""
    ranked = sorted(passages, key=relevance, reverse=True)
    if asking := comparison(turn.question, ranked):
        # No single passage answers a comparison, however sure the reader is of it.
        return _with_best(turn.but(extracts={"comparison": await compared(turn, step, asking)}))
    tried = dict(turn.extracts)

    def is_open(key: str) -> bool:
        return key not in tried and all(one.chance < turn.settings.grading.settled for one in tried.values() if one)

    if tables := [passage for passage in passages if passage.layout == "table"]:
        tried["tables"] = await looked_up(turn, step, tables)
    link = strongest_link(turn.question, ranked, expected=turn.hops > 1)
    if link and (key := f"{link.first.id}+{link.second.id}") not in tried:
        tried[key] = await across(turn, step, link)
    for passage in worth_reading(passages):
        if is_open(passage.id):
            tried[passage.id] = await within(turn, step, passage, ranked)
    return _with_best(turn.but(extracts=tried))


def _with_best(turn: Turn) -> Turn:
    best = max(filter(None, turn.extracts.values()), key=lambda one: one.chance, default=None)
    return turn.but(extract=best)
