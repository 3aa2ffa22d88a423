"""Where tools change the course of the nodes that know only documents.

With a tool's result in hand there is something to say whatever the documents hold. Without one, a refusal goes first
to the web search and then to a person, where the agent has them.
"""

import re
from dataclasses import replace
from functools import wraps

from cragline.checker import parse
from cragline.core.evidence import Evidence
from cragline.graph.choosing import question_back
from cragline.graph.escalate import late_escalation
from cragline.graph.turn import Draft, Ending, Move, Node, Turn
from cragline.graph.writer import prompt_for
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
    """The model has made its calls. The documents are searched too, unless a write has settled the matter."""
    acting, writes = turn.acting, [card.name for card in turn.opening.setup.tools if card.effect == "write"]
    if not acting.written and (question := question_back(turn, acting.reply)):
        return _check_reply(turn.acts(reply=question), acting.evidence, why)
    if unmended := next((name for name in writes if name in acting.failures), None):
        # No model gets to describe a write that did not happen.
        return turn.end(Ending("failed", acting.failures[unmended], notice=""), f"{why}, and {unmended} was not made")
    if acting.written and acting.evidence and _is_whole(acting.reply):
        return _check_reply(turn, acting.evidence, why)
    if acting.written and not _admits_gap(acting.reply):
        return turn.end(Ending("answered", None, acting.quoted), why)
    return turn.but(queries=(turn.question,)).go("retrieve", why)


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
    if ending is None or ending.status == "answered" or node not in (*SEARCHING, *_WRITING):
        return move
    if has_results:
        return _after_writing(move, ending)
    return _before_refusing(move, node) if _found_nothing(ending) else move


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
    # The model never saw the passages that a tool returned, so it has not answered from them.
    has_answered = _is_whole(acting.reply) and not any(result.returned.passages for result in acting.results)
    if ending and not _found_nothing(ending):
        return _check_reply(turn, acting.evidence, "the tools have answered") if has_answered else move
    evidence = tuple({kept.passage.id: kept for kept in (*acting.evidence, *turn.evidence)}.values())
    if has_answered and turn.grade != "correct":
        return _check_reply(turn, evidence, "the tools have answered")
    return turn.but(evidence=evidence).go("generate", "there are results of tools") if evidence else move


def _after_writing(move: Move, ending: Ending) -> Move:
    """When no model's words can be shown, the tools' own can."""
    turn, quoted = move.turn, move.turn.acting.quoted
    if turn.acting.written or (ending.reason == "unsupported" and quoted):
        turn = turn.cut(f"Only the tools' own words are given, because of {ending.reason}.")
        return turn.end(Ending("answered", None, quoted), "the tools are quoted")
    if ending.status == "out_of_budget":
        return turn.end(replace(ending, statements=quoted), "the tools are quoted")
    return move


def _before_refusing(move: Move, node: str) -> Move:
    turn = move.turn
    if code := next(iter(turn.acting.failures.values()), None):
        # The question was one for a tool, so neither "no documents" nor the web is its answer.
        return turn.end(Ending("abstained" if code == "not_found" else "failed", code, notice=""), "a tool failed")
    if turn.web_search and not turn.acting.searched_web and node in SEARCHING:
        return turn.go("search_web", "the web may know")
    return move


def _found_nothing(ending: Ending) -> bool:
    return ending.status == "abstained" and ending.reason != "conflicting_evidence"


def _check_reply(turn: Turn, evidence: tuple[Evidence, ...], why: str) -> Move:
    """The model's last reply is the draft. The prompt is the one that a repair of it would start from."""
    draft = Draft(turn.acting.reply, True, prompt_for(turn, evidence), evidence)
    return turn.but(evidence=evidence, draft=draft).go("verify_citations", why)


def _is_whole(reply: str) -> bool:
    """Whether it states something, and admits no gap."""
    return any(sentence.kind == "claim" for sentence in parse(reply, complete=True)) and not _admits_gap(reply)


def _admits_gap(reply: str) -> bool:
    return any(sentence.kind == "gap" for sentence in parse(reply, complete=True))
