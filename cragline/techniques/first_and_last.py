"""The best evidence first and last, since models heed the middle of a long prompt least (Liu et al., 2023)."""

from cragline.extending import Step, Technique, Turn, node


class FirstAndLast(Technique):
    @node(before="generate")
    async def first_and_last(self, turn: Turn, step: Step) -> Turn:
        if not (turn.model and turn.is_unwritten):
            return turn
        # The rank keeps the second best from being the first to go when the prompt must shrink.
        ranked = [kept.replace(rank=rank) for rank, kept in enumerate(turn.evidence)]
        return turn.but(evidence=(*ranked[::2], *reversed(ranked[1::2])))
