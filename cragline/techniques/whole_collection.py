"""A small collection goes whole into the prompt."""

from pydantic import Field

from cragline.extending import Evidence, Move, Step, Technique, Turn, node, read_everything
from cragline.policies.grading import relevance
from cragline.text.excerpts import excerpts
from cragline.text.hops import needs_a_hop

#: A threshold that all evidence passes, unless a policy grades it "incorrect". It also marks the turn as ours.
_ANY_CHANCE = 1e-9


class WholeCollection(Technique):
    """When all that the asker may read fits `max_bytes`, the chat model is given all of it, and nothing is searched.

    The passages still go by way of the grader, which refuses none. That keeps evidence policies, and puts the
    best first, so that a prompt which must be cut loses the least.
    """

    #: Of text, in UTF-8. The writer and the judge both read it, so leave room in `max_tokens` and the window.
    max_bytes: int = Field(default=10_000, ge=1, le=200_000)

    # Last, since it leaves the way: a filter or a glossary must have had its say.
    @node(before="retrieve", exits=["grade"], order=1)
    async def whole_collection(self, turn: Turn, step: Step) -> Turn | Move:
        if turn.model is None or turn.found or turn.search.searched or turn.has_results:
            return turn
        if (whole := await read_everything(turn, step, self.max_bytes)) is None:
            return turn
        lenient = turn.settings.grading.replace(incorrect=_ANY_CHANCE, correct=_ANY_CHANCE)
        whole = whole.but(settings=turn.settings.replace(grading=lenient))
        return whole.go("grade", f"all {len(whole.found)} passages fit")

    # First, since other techniques cut, order or write from the evidence.
    @node(before="generate", order=-1)
    async def whole_prompt(self, turn: Turn, step: Step) -> Turn:
        if turn.settings.grading.correct != _ANY_CHANCE or not turn.is_unwritten:
            return turn
        best = {kept.passage.id: kept.excerpts for kept in turn.evidence}
        passages = [kept.passage for kept in turn.evidence]
        passages += sorted((one for one in turn.found if one.id not in best), key=relevance, reverse=True)
        evidence = []
        for passage in passages:
            first = best.get(passage.id, ())
            if parts := (*first, *(part for part in excerpts(passage) if part not in first)):
                evidence.append(Evidence(passage=passage, excerpts=parts))
        return turn.but(evidence=tuple(evidence)).with_search(hops=2 if needs_a_hop(turn.question) else 1)
