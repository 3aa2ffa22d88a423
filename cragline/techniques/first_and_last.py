"""The best evidence first and last, since models heed the middle of a long prompt least (Liu et al., 2023)."""

from cragline.extending import Step, Technique, Turn, node


class FirstAndLast(Technique):
    """Puts the best passages at the start and the end of the prompt, and the weakest in the middle."""

    @node(before="generate")
    async def first_and_last(self, turn: Turn, step: Step) -> Turn:
        last = len(turn.evidence) - 1
        placed = (kept.replace(place=last - n // 2 if n % 2 else n // 2) for n, kept in enumerate(turn.evidence))
        return turn.but(evidence=tuple(placed))
