"""Where tools change the course of the nodes that know only documents.

With a tool's result in hand there is something to say whatever the documents hold. Without one, a refusal goes first
to the web search and then to a person, where the agent has them.
"""

from dataclasses import replace
from functools import wraps

from cragline.core.evidence import Evidence
from cragline.graph import prompts
from cragline.graph.choosing import only_asks
from cragline.graph.escalate import late_escalation
from cragline.graph.turn import Draft, Ending, Move, Node, Turn
from cragline.policies.claims import parse
from cragline.runtime.gate import Step

#: Where a node that searches may be sent instead.
DETOURS = ["generate", "verify_citations", "search_web", "escalate"]

_SEARCHING = ("retrieve", "grade", "rewrite")


def with_detours(node: Node) -> Node:
    @wraps(node)
    async def visit(turn: Turn, step: Step) -> Move:
        move = await node(turn, step)
        detour = _with_results(move, step.node) if move.turn.acting.results else _without_results(move, step.node)
        detour = (detour.ending and late_escalation(detour.turn, detour.ending)) or detour
        if detour is move:
            return move
        return replace(detour, why=f"{move.why}; {detour.why}", notes={**move.notes, **detour.notes})

    return visit


def after_tools(turn: Turn, why: str) -> Move:
    """The model has made its calls. The documents are searched too, unless a write has settled the matter."""
    acting, writes = turn.acting, [card.name for card in turn.opening.setup.tools if card.effect == "write"]
    if only_asks(acting.reply) and not acting.written:
        return _check_reply(turn, acting.evidence, why)
    if unmended := next((name for name in writes if name in acting.failures), None):
        # No model gets to describe a write that did not happen.
        return turn.end(Ending("failed", acting.failures[unmended], notice=""), f"{why}, and {unmended} was not made")
    if acting.written and _is_whole(acting.reply):
        return _check_reply(turn, acting.evidence, why)
    if acting.written and not _admits_gap(acting.reply):
        return turn.end(Ending("answered", None, acting.quoted, basis="evidence"), why)
    return turn.but(queries=(turn.question,)).go("retrieve", why)


def _with_results(move: Move, node: str) -> Move:
    turn, acting = move.turn, move.turn.acting
    refuses = move.ending is not None and move.ending.status == "abstained"
    if node in _SEARCHING and (refuses or move.to in ("rewrite", "generate")):
        evidence = tuple({kept.passage.id: kept for kept in (*acting.evidence, *turn.evidence)}.values())
        has_read_all = turn.grade != "correct" and not any(result.returned.passages for result in acting.results)
        if has_read_all and _is_whole(acting.reply):
            return _check_reply(turn, evidence, "the tools have answered")
        return turn.but(evidence=evidence).go("generate", "there are results of tools") if evidence else move
    if move.ending and move.ending.status != "answered" and node in ("generate", "verify_citations"):
        if acting.written or (move.ending.reason == "unsupported" and acting.quoted):
            return turn.end(Ending("answered", None, acting.quoted, basis="evidence"), "the tools are quoted")
        if move.ending.status == "out_of_budget":
            return turn.end(replace(move.ending, statements=acting.quoted), "the tools are quoted")
    return move


def _without_results(move: Move, node: str) -> Move:
    turn, ending = move.turn, move.ending
    if ending is None or ending.status != "abstained" or node in ("act", "approval", "search_web", "escalate"):
        return move
    if code := next(iter(turn.acting.failures.values()), None):
        # The question was one for a tool, so neither "no documents" nor the web is its answer.
        return turn.end(Ending("abstained" if code == "not_found" else "failed", code, notice=""), "a tool failed")
    if turn.web_search and not turn.acting.searched_web and node in _SEARCHING:
        return turn.go("search_web", "the web may know")
    return move


def _check_reply(turn: Turn, evidence: tuple[Evidence, ...], why: str) -> Move:
    """The model's last reply is the draft. The prompt is the one that a repair of it would start from."""
    system = "\n\n".join(filter(None, (turn.settings.instructions, turn.settings.prompts.generate)))
    messages = prompts.conversation(system, prompts.sources(evidence), prompts.question(turn.question))
    draft = Draft(turn.acting.reply, True, messages, evidence)
    return turn.but(evidence=evidence, draft=draft).go("verify_citations", why)


def _is_whole(reply: str) -> bool:
    """Whether it states something, and admits no gap."""
    return any(sentence.kind == "claim" for sentence in parse(reply, complete=True)) and not _admits_gap(reply)


def _admits_gap(reply: str) -> bool:
    return any(sentence.kind == "gap" for sentence in parse(reply, complete=True))
