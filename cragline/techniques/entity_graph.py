"""Further hops along the entity graph, to the documents that the question and its best passages name.

The second half of an answer often shares no word with the question, so no score finds it, and only the name leads
there. It needs no chat model and no iteration: one keyword search for each round, which `Entities` makes exact.
"""

from collections.abc import Sequence

from pydantic import Field

from cragline.core.documents import Passage
from cragline.extending import Step, Technique, Turn, if_possible, node, rerank, search
from cragline.knowledge.chunking import ranked_text
from cragline.policies.fusion import updated
from cragline.policies.grading import TRAILING, in_order, is_unjudged, relevance, standing
from cragline.techniques.entities import HITS, keys, names, query_for
from cragline.text.overlap import mentions

#: How many of the best passages lead on.
LEADING = 2


class EntityGraph(Technique):
    """Also retrieves the documents that the question and its best passages name."""

    #: How many linked passages are ranked straight after the best.
    links: int = Field(default=3, ge=1)

    @node(before="grade")
    async def follow_links(self, turn: Turn, step: Step) -> Turn:
        if not turn.search.new:
            return turn
        ranked = in_order(turn.found)
        first = {ranked[0].id, turn.found[0].id}  # these go first whatever their scores
        reached = await if_possible(step, _linked(turn, step)) or ()
        linked = [one for one in reached if one.id not in first][: self.links]
        placed = first | {one.id for one in linked}
        # A linked passage is lifted just over all the others, and over the least that the grader keeps.
        bar = max([relevance(ranked[0]) - TRAILING, *(standing(one) for one in ranked if one.id not in placed)])
        lifted = (
            one if standing(one) > bar else one.replace(scores={**one.scores, "lifted": bar + 0.01 / place})
            for place, one in enumerate(linked, 1)
        )
        return turn.but(found=updated(turn.found, lifted))


async def _linked(turn: Turn, step: Step) -> list[Passage]:
    """Best first, by the relevance of both ends of the link."""
    leading = sorted(turn.found, key=relevance, reverse=True)[:LEADING]
    sources = [(turn.question, None, relevance(leading[0])), *((p.text, p.doc_id, relevance(p)) for p in leading)]

    def leads(hit: Passage) -> list[float]:
        """The relevance of each text that names the hit's subject."""
        return [score for text, doc_id, score in sources if doc_id != hit.doc_id and mentions(text, hit)]

    hits = await _about(turn, step, [name for text, _, _ in sources for name in names(text)])
    judged = {one.id: one for one in turn.found if not is_unjudged(one)}
    new = [hit for hit in hits if hit.id not in judged and leads(hit)]
    if logits := await rerank(step, turn.question, [ranked_text(hit) for hit in new]):
        new = [hit.replace(scores={**hit.scores, "relevance": logit}) for hit, logit in zip(new, logits, strict=True)]
    return sorted(filter(leads, (*judged.values(), *new)), key=lambda one: -max(leads(one)) - relevance(one))


async def _about(turn: Turn, step: Step, named: Sequence[str]) -> Sequence[Passage]:
    if not (wanted := keys("is", named)):
        return ()
    return await search(turn, step, query_for(wanted, turn.question), k=HITS, keywords=True)
