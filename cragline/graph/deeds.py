"""Only the ledger and a write's own result may say that something was done. No model's word is taken for it."""

from collections.abc import Sequence
from dataclasses import replace

from cragline.core.evidence import Statement
from cragline.graph.turn import Ending, Move, Turn
from cragline.policies.deeds import Deeds, signs_off


def deeds(turn: Turn) -> Deeds:
    writes = [card.name for card in turn.opening.setup.tools if card.effect == "write" and not card.hands_off]
    made = [result.card.name for result in turn.acting.results if result.card.effect == "write"]
    return Deeds(turn.opening.question, writes, made)


def truthful(turn: Turn, statements: Sequence[Statement]) -> Sequence[Statement]:
    if turn.model is None or turn.settings.editing.observe_only:
        return statements
    return deeds(turn).left_out(statements)


def with_true_ending(move: Move) -> Move:
    turn, ending = move.turn, move.ending
    if ending is None:
        return move
    kept, asks = truthful(turn, ending.statements), ending.status == "needs_clarification"
    has_not_acted = bool(deeds(turn).writes) and not turn.acting.written
    hints = asks and has_not_acted and any(signs_off(one.text) for one in kept if not one.excerpts)
    if list(kept) == list(ending.statements) and not hints:
        return move
    ending = Ending("abstained", "unsupported") if asks else replace(ending, statements=kept)
    if ending.status == "answered" and has_not_acted:
        ending = replace(ending, notice=turn.settings.wording.nothing_done)
    turn = turn.cut("The chat model told of something as done that no tool did, and that was left out.")
    return replace(move, turn=turn, ending=ending)
