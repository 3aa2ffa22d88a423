"""Only the ledger may say that something was done. No model's word is taken for it."""

from collections.abc import Sequence

from cragline.graph.turn import Turn
from cragline.policies.actions import ActionClaims
from cragline.policies.editing import Judged


def may_write(turn: Turn) -> bool:
    return bool(_writes(turn))


def action_claims(turn: Turn) -> ActionClaims:
    made = [result.tool for result in (*turn.acting.earlier, *turn.acting.results) if result.is_write]
    return ActionClaims(turn.opening.question, _writes(turn), made)


def must_say_nothing_was_done(turn: Turn, draft: Sequence[Judged], *, is_talk: bool) -> bool:
    """Whether a turn that could have written, and did not, has a reply that may read as if it had.

    A judge tells which sentences claim an action. The local check cannot, so whatever it passed must plainly be none.
    """
    if not may_write(turn) or turn.acting.written or turn.settings.editing.observe_only:
        return False
    claims = action_claims(turn)
    doubtful = (judged for judged in draft if judged.by == "local" and not judged.failed)
    is_refuted = any(one.failed and (one.kind == "action" or (is_talk and one.by == "local")) for one in draft)
    return is_refuted or not all(map(claims.is_plainly_none, doubtful))


def _writes(turn: Turn) -> list[str]:
    return [card.name for card in turn.opening.setup.tools if card.effect == "write" and not card.hands_off]
