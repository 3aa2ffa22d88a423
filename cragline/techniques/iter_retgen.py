"""ITER-RETGEN (Shao et al., 2023): the last draft, with the question, is the next query.

A draft that is wrong still names what a right one needs. With no chat model, the best quotation is the draft.
"""

from pydantic import Field

from cragline.extending import Move, Step, Technique, Turn, draft, node, search_again


class IterRetGen(Technique):
    """Drafts an answer, searches for the question together with that draft, and drafts again."""

    #: Drafts, the last of which is the answer. Each after the first takes an iteration.
    rounds: int = Field(default=2, ge=2, le=10)

    @node(before="generate", exits=["retrieve", "verify_citations"], order=1)
    async def iterate(self, turn: Turn, step: Step) -> Turn | Move:
        if not turn.is_unwritten:
            return turn
        if written := await draft(turn, step):
            turn = turn.but(drafts=(*turn.drafts, written))
        elif turn.drafts:
            return turn.but(draft=turn.drafts[-1]).go("verify_citations", "no new draft")
        said = written.claims if written else turn.extract.statements if turn.extract else ()
        queries = [" ".join((turn.question, *(one.text for one in said)))] if step.visit < self.rounds else []
        if move := search_again(turn, step, queries, "the draft is the next query"):
            return move
        return turn.but(draft=written).go("verify_citations", "the last draft") if written else turn
