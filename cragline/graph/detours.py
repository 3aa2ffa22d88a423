"""Where tools change the course of the nodes that know only documents.

With a tool's result in hand there is something to say whatever the documents hold. Without one, a refusal goes first
to the web search and then to a person, where the agent has them.
"""

import re
from dataclasses import replace
from functools import wraps

from cragline.core.answer import Status
from cragline.core.evidence import Evidence, Statement
from cragline.graph.choosing import asks, has_documents, talk, wants_documents
from cragline.graph.escalate import late_escalation
from cragline.graph.turn import Ending, Move, Node, Turn
from cragline.runtime.gate import Step

#: Where a node that searches may be sent instead.
DETOURS = ["generate", "verify_citations", "search_web", "escalate"]

SEARCHING = ("retrieve", "grade", "rewrite")
_WRITING = ("generate", "verify_citations")


def with_detours(node: Node) -> Node:
    @wraps(node)
    async def visit(turn: Turn, step: Step) -> Move:
        move = await node(turn, step)
        detour = _detour(move, step.node)
        detour = (detour.ending and late_escalation(detour.turn, detour.ending)) or detour
        if detour.why == move.why:
            return detour
        return replace(detour, why=f"{move.why}; {detour.why}", notes={**move.notes, **detour.notes})

    return visit


def after_tools(turn: Turn, why: str) -> Move:
    """The model has made its calls. Its reply is checked, unless it has left the answer to the documents."""
    acting, writes = turn.acting, [card.name for card in turn.opening.setup.tools if card.effect == "write"]
    asks_back = asks(acting.reply)
    if not asks_back and (unmended := next((name for name in writes if name in acting.failures), None)):
        # No model gets to describe a write that did not happen.
        return turn.end(Ending("failed", acting.failures[unmended], notice=""), f"{why}, and {unmended} was not made")
    if not asks_back and _has_passages(turn) and not has_documents(turn):
        return turn.but(evidence=acting.evidence).go("generate", why)
    is_open = _has_passages(turn) or (turn.model is not None and "tags" in turn.model.skips)
    if wants_documents(turn) or (has_documents(turn) and is_open and not (asks_back or acting.written)):
        return turn.but(queries=(turn.question,)).go("retrieve", why)
    if acting.written and not acting.reply:
        return turn.end(Ending("answered", None, quoted_tools(turn)), why)
    if acting.results and not acting.reply:
        return turn.but(evidence=acting.evidence).go("generate", why)
    return talk(turn, acting.evidence, why)


def quoted_tools(turn: Turn) -> tuple[Statement, ...]:
    """The tools' own words, if the application lets the asker see those."""
    return turn.acting.quoted if turn.settings.editing.quote_tools else ()


def evidence_by_origin(turn: Turn) -> tuple[tuple[Evidence, ...], tuple[Evidence, ...]]:
    """What tools gave, and what searches found."""
    found = {passage.id for passage in turn.found}
    of_tools = tuple(kept for kept in turn.evidence if kept.passage.id not in found)
    return of_tools, tuple(kept for kept in turn.evidence if kept.passage.id in found)


def _detour(move: Move, node: str) -> Move:
    ending, has_results = move.ending, move.turn.has_results
    if has_results and node in SEARCHING:
        if move.to == "grade":
            return replace(move, turn=move.turn.but(question=_for_the_documents(move.turn)))
        return _after_searching(replace(move, turn=move.turn.but(question=move.turn.opening.question)))
    if ending is None or ending.status == "answered" or node not in (*SEARCHING, *_WRITING) or move.turn.stopped:
        return move
    if has_results:
        return _after_writing(move, ending)
    return _before_refusing(move, ending) if _found_nothing(ending) else move


def _for_the_documents(turn: Turn) -> str:
    """The question without what a tool looked up and no passage names. No policy is off topic for lacking "A17"."""
    question, found = turn.question, "\n".join(f"{passage.title}\n{passage.text}" for passage in turn.found)
    for result in (result for result in turn.acting.results if not result.returned.passages):
        for value in (value for value in map(str, result.arguments.values()) if len(value.split()) == 1):
            named = re.compile(rf"(?i) ?#?(?<!\w){re.escape(value)}(?!\w)")
            question = question if named.search(found) else named.sub("", question)
    return question.strip() if re.search(r"\w", question) else turn.question


def _after_searching(move: Move) -> Move:
    """One round is enough: the tools' results go to the answer, with whatever the documents add."""
    turn, acting, ending = move.turn, move.turn.acting, move.ending
    has_answered = bool(acting.reply) and not (wants_documents(turn) or _has_passages(turn))
    if ending and not _found_nothing(ending):
        return talk(turn, acting.evidence, "the tools have answered") if has_answered else move
    evidence = tuple({kept.passage.id: kept for kept in (*acting.evidence, *turn.evidence)}.values())
    if has_answered and turn.grade != "correct":
        return talk(turn, evidence, "the tools have answered")
    return turn.but(evidence=evidence).go("generate", "there are results of tools") if evidence else move


def _after_writing(move: Move, ending: Ending) -> Move:
    """When no model's words can be shown, a write is still told. So are the tools' own words, where that is wanted."""
    turn, quoted = move.turn, quoted_tools(move.turn)
    if ending.statements:
        return move
    if turn.acting.written or (ending.reason == "unsupported" and quoted):
        turn = turn.cut(f"The chat model's reply is not given, because of {ending.reason}.")
        return turn.end(Ending("answered", None, quoted), "only the tools speak")
    return turn.end(replace(ending, statements=quoted), move.why) if ending.status == "out_of_budget" else move


def _before_refusing(move: Move, ending: Ending) -> Move:
    turn = move.turn
    if code := next(iter(turn.acting.failures.values()), None):
        # The question was one for a tool, so neither "no documents" nor the web is its answer.
        status: Status = "abstained" if code == "not_found" else "failed"
        return turn.end(Ending(status, code, ending.statements, notice=""), "a tool failed")
    if turn.acting.unfit:
        return turn.end(Ending("out_of_budget", turn.acting.unfit), "the tools could not be offered")
    if turn.web_search and not turn.acting.searched_web and turn.fallback is None:
        return turn.but(draft=None, first_draft=None, graded=None).go("search_web", "the web may know")
    return move


def _found_nothing(ending: Ending) -> bool:
    return ending.status == "abstained" and ending.reason != "conflicting_evidence"


def _has_passages(turn: Turn) -> bool:
    """The model never saw the passages that a tool returned, so it has not answered from them."""
    return any(result.returned.passages for result in turn.acting.results)
