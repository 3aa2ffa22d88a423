"""How a run ends when the documents or the writer give no answer, in the light of what its tools have done."""

from dataclasses import replace

from pydantic import JsonValue

from cragline.core.answer import Status
from cragline.core.evidence import Statement
from cragline.graph.turn import Ending, Turn


def unanswered(turn: Turn, ending: Ending, why: str, **notes: JsonValue) -> Turn:
    """End the turn with `ending`, or with what matters more: that a write was made, or that a tool failed."""
    acting, quoted = turn.acting, quoted_tools(turn)
    if turn.has_results:
        if not ending.statements and (acting.written or (ending.reason == "unsupported" and quoted)):
            turn = turn.cut(f"The chat model's reply is not given, because of {ending.reason}.")
            ending, why = Ending("answered", None, quoted), f"{why}; only the tools speak"
        elif not ending.statements and ending.status == "out_of_budget":
            ending = replace(ending, statements=quoted)
    elif found_nothing(ending):
        if code := next(iter(acting.failures.values()), None):
            # The question was one for a tool, so neither "no documents" nor the web is its answer.
            status: Status = "abstained" if code == "not_found" else "failed"
            ending, why = Ending(status, code, ending.statements, notice=""), f"{why}; a tool failed"
        elif acting.unfit:
            ending, why = Ending("out_of_budget", acting.unfit), f"{why}; the tools could not be offered"
        else:
            ending = replace(ending, unless="search_web")
    return turn.ended(ending, why, **notes)


def found_nothing(ending: Ending) -> bool:
    return ending.status == "abstained" and ending.reason != "conflicting_evidence"


def quoted_tools(turn: Turn) -> tuple[Statement, ...]:
    """The tools' own words, if the application lets the asker see those."""
    return turn.acting.quoted if turn.settings.editing.quote_tools else ()
