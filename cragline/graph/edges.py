"""Where a run goes after each node. An edge reads the turn and the budget, and its type lists where it can lead."""

from typing import Literal

from cragline.core.budget import Spend
from cragline.graph.turn import Turn
from cragline.runtime.conversation import is_refusal
from cragline.runtime.gate import Step

End = Literal["escalate", "finish"]
LastResort = Literal["search_web", End]


def after_route(turn: Turn, step: Step) -> Literal["act", "verify_citations", "retrieve", End]:
    if turn.ending:
        return end(turn)
    if turn.acting.queue:
        return "act"
    return "verify_citations" if turn.draft else "retrieve"


def after_retrieve(turn: Turn, step: Step) -> Literal["grade", LastResort]:
    return last_resort(turn) if turn.ending else "grade"


def after_grade(turn: Turn, step: Step) -> Literal["rewrite", "verify_citations", "generate", LastResort]:
    if turn.ending:
        return last_resort(turn)
    if not why_searching_is_over(turn, step):
        return "rewrite"
    return "verify_citations" if turn.draft else "generate"  # the reply of a model with tools may stand as it is


def after_rewrite(turn: Turn, step: Step) -> Literal["retrieve", "generate", LastResort]:
    if turn.ending:
        return last_resort(turn)
    return "retrieve" if turn.search.is_due else "generate"


def after_generate(turn: Turn, step: Step) -> Literal["retrieve", "verify_citations", End]:
    if turn.ending:
        return end(turn)
    return "retrieve" if turn.search.is_due else "verify_citations"


def after_verify_citations(turn: Turn, step: Step) -> Literal["retrieve", "generate", LastResort]:
    if turn.ending:
        return last_resort(turn)
    return "retrieve" if turn.search.is_due else "generate"


def after_act(turn: Turn, step: Step) -> Literal["verify_citations", "approval", "act", "retrieve", "generate", End]:
    if turn.ending:
        return end(turn)
    if turn.draft:
        return "verify_citations"
    if turn.acting.pending:
        return "approval"
    if turn.acting.queue:
        return "act"
    return "retrieve" if turn.search.is_due else "generate"


def after_approval(turn: Turn, step: Step) -> Literal["act", "finish"]:
    return "finish" if turn.ending else "act"


def after_search_web(turn: Turn, step: Step) -> Literal["grade", End]:
    return end(turn) if turn.ending else "grade"


def after_escalate(turn: Turn, step: Step) -> Literal["finish"]:
    return "finish"


def after_own_node(turn: Turn, step: Step) -> str:
    """An application's node names where it goes."""
    return last_resort(turn) if turn.ending else str(turn.outcome.to)


def why_searching_is_over(turn: Turn, step: Step) -> str | None:
    """Return the reason why no further round of retrieval is made, or None if one should be."""
    search = turn.search
    if turn.has_results:
        return "there are results of tools"
    if not search.new:
        return "the rewrite brought nothing new"
    if (turn.grade == "correct" and step.spent.iterations >= search.hops) or (turn.model and search.is_further):
        return "that is enough"
    return "no iterations are left" if step.broken_limit(Spend(iterations=1)) else None


def last_resort(turn: Turn) -> LastResort:
    """The web is searched once before the documents' "I don't know" stands."""
    may_search = turn.web_search and not turn.search.searched_web
    return "search_web" if may_search and turn.ending and turn.ending.unless == "search_web" else end(turn)


def end(turn: Turn) -> End:
    """A person gets what is meant for one, a write in doubt, and one refusal too many."""
    ending = turn.ending
    if turn.hand_off is None or ending is None:
        return "finish"
    is_in_doubt = ending.reason in ("outcome_unknown", "earlier_outcome_unknown")
    is_stuck = is_refusal(ending.status, ending.reason) and _refusals(turn) + 1 >= turn.settings.escalation.refusals
    return "escalate" if ending.unless == "escalate" or is_in_doubt or is_stuck else "finish"


def _refusals(turn: Turn) -> int:
    """How many of the last answers in a row were refusals. In a caller's history, only their words tell."""
    if turn.memory.refusals is not None:
        return turn.memory.refusals
    wording, count = turn.settings.wording, 0
    for answer in (message.content for message in reversed(turn.history) if message.role == "assistant"):
        if not answer.startswith(wording.refusals) or wording.escalated in answer:
            break
        count += 1
    return count
