"""Before a write: the rules in the documents that bear on it. They can stop the call, and never make or change one."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from cragline.checker.verifier import Quotations
from cragline.core.answer import Citation
from cragline.core.documents import Excerpt, Passage
from cragline.core.errors import CallError
from cragline.core.evidence import Evidence, Statement
from cragline.core.tools import Arguments, ToolCard
from cragline.graph import prompts
from cragline.graph.chat import decide
from cragline.graph.extensions import kept_by
from cragline.graph.grounds import HISTORY_CHARACTERS, Grounds
from cragline.graph.nodes.retrieve import room
from cragline.graph.turn import Draft, Ending, Turn
from cragline.graph.visit import Visit, unless_it_fails
from cragline.graph.writer import prompt_for
from cragline.policies.citing import Cited
from cragline.policies.editing import quotation
from cragline.policies.effects import described
from cragline.policies.fencing import fence
from cragline.policies.grading import is_unrelated, with_relevance
from cragline.runtime import calls
from cragline.runtime.gate import Step

PURPOSE = "policy"
#: For each of the two searches, and for the approver when no model has picked out the rules.
HITS, HITS_FOR_THE_APPROVER = 4, 2
RULING_TOKENS = 400


class PolicyRuling(BaseModel):
    quotes: list[str] = []
    forbids: bool
    reason: str = ""


class Ruled(NamedTuple):
    turn: Turn
    #: The rules that bear on the call, for whoever approves it.
    policy: tuple[Citation, ...] = ()


async def under_the_policy(turn: Turn, step: Visit, card: ToolCard, arguments: Arguments) -> Ruled:
    """A write goes on unless the model finds it forbidden and quotes the rule."""
    if not turn.opening.setup.has_documents:
        return Ruled(turn)
    unchecked = turn.cut("The documents' rules could not be applied before acting.")
    if (rules := await _rules(turn, step, card)) is None:
        return Ruled(unchecked)
    whole = [Excerpt(passage=rule, start=0, end=len(rule.text), shown=rule.text) for rule in rules]
    if not rules or (turn.model and PURPOSE in turn.model.skips):
        return Ruled(turn, _cited(whole[:HITS_FOR_THE_APPROVER]))
    evidence = turn.acting.with_earlier(
        [*(Evidence(passage=rule, excerpts=()) for rule in rules), *turn.acting.evidence]
    )
    if (ruling := await _ruling(turn, step, evidence, card, arguments)) is None:
        return Ruled(unchecked, _cited(whole[:HITS_FOR_THE_APPROVER]))
    quotations = Quotations(rules)
    quoted = [part for quote in ruling.quotes for part in quotations.find([quote]) or ()]
    if not (ruling.forbids and quoted):
        return Ruled(turn, _cited(quoted))
    rule = [quotation(part) for part in {part.quote: part for part in quoted}.values()]
    stopped = Ending("abstained", "against_policy", rule, _not_done(turn))
    draft = Draft(ruling.reason, True, prompt_for(turn, evidence), evidence)
    return Ruled(turn.but(draft=draft).with_writing(stopped=stopped).because(f"a rule forbids {card.name}"))


def _not_done(turn: Turn) -> str:
    """The writes that were to follow are not made, since they may count on this one."""
    wording, writes = turn.settings.wording, {card.name for card in turn.tools if card.effect == "write"}
    has_more = any(call.name in writes for call in turn.acting.queue[1:])
    return f"{wording.against_policy} {wording.rest_not_done}" if has_more else wording.against_policy


async def _rules(turn: Turn, step: Visit, card: ToolCard) -> Sequence[Passage] | None:
    """What is found for what the tool does, and for what the asker has lately said. None if a search fails."""
    lately = [*(message.content for message in turn.history if message.role == "user"), turn.opening.question][-3:]
    queries = dict.fromkeys([card.description[:300], " ".join(lately)[-600:]])
    scope = {"principal": turn.principal, "where": turn.opening.where, "effort": turn.settings.search}
    results = await step.gather([calls.search(query, k=HITS, max_bytes=room(step, 2), **scope) for query in queries])  # type: ignore[arg-type]
    found: dict[str, Passage] = {}
    for result in results:
        if isinstance(result, CallError):
            return None
        found |= {hit.id: hit for hit in with_relevance(result.hits) if not is_unrelated(hit)}
    return kept_by(step.policies, turn.question, list(found.values()))


async def _ruling(
    turn: Turn, step: Step, evidence: Sequence[Evidence], card: ToolCard, arguments: Arguments
) -> PolicyRuling | None:
    call = fence("call", f"{described(card.name, arguments)}\n{card.description}")
    for kept, history in (evidence, HISTORY_CHARACTERS), (evidence[: 2 * HITS], HISTORY_CHARACTERS // 8):
        shown = Grounds(turn, kept).shown(history)
        asked = prompts.conversation(turn.settings.prompts.policy, shown, prompts.question(turn.opening.question), call)
        before = step.spent.model_calls
        ruling = await unless_it_fails(decide(turn, step, PURPOSE, asked, PolicyRuling, RULING_TOKENS))
        if step.spent.model_calls > before:
            break
    return ruling


def _cited(excerpts: Sequence[Excerpt]) -> tuple[Citation, ...]:
    return Cited([Statement(text="", excerpts=tuple(excerpts))]).citations
