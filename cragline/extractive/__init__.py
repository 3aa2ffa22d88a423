"""Answering with no chat model: the sources' own sentences or table row, with the chance that they are right."""

from collections.abc import Mapping, Sequence

from cragline.core.documents import Passage
from cragline.core.evidence import Extract
from cragline.extractive.comparisons import compared
from cragline.extractive.links import strongest_link
from cragline.extractive.pairs import comparison
from cragline.extractive.passages import across, within
from cragline.extractive.signals import Inquiry
from cragline.extractive.tables import looked_up
from cragline.policies.grading import relevance, worth_reading
from cragline.runtime.gate import Step


async def extracts(
    inquiry: Inquiry, step: Step, passages: Sequence[Passage], before: Mapping[str, Extract | None] = {}
) -> dict[str, Extract | None]:
    """The quotation that each passage or pair gives, added to those from `before`.

    The cheapest and likeliest are read first, nothing twice, and no more once one answer is settled.
    """
    ranked = sorted(passages, key=relevance, reverse=True)
    if asking := comparison(inquiry.question, ranked):
        # No single passage answers a comparison, however sure the reader is of it.
        return {"comparison": await compared(inquiry, step, asking)}
    tried = dict(before)

    def is_open(key: str) -> bool:
        return key not in tried and all(one.chance < inquiry.grading.settled for one in tried.values() if one)

    if tables := [passage for passage in passages if passage.layout == "table"]:
        tried["tables"] = await looked_up(inquiry, step, tables)
    link = strongest_link(inquiry.question, ranked, expected=inquiry.hops > 1)
    if link and (key := f"{link.first.id}+{link.second.id}") not in tried:
        tried[key] = await across(inquiry, step, link)
    for passage in worth_reading(passages):
        if is_open(passage.id):
            tried[passage.id] = await within(inquiry, step, passage, ranked)
    return tried
