"""For writing nodes, policies, techniques and hooks of your own.

A node reaches the outside world only through the functions here. Each passes the gate, so it is budgeted, retried,
recorded and replayed like the calls of ours.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.errors import Blocked, OutOfBudget, Unavailable
from cragline.core.evidence import Evidence
from cragline.core.signals import Reading
from cragline.graph import chat, prompts
from cragline.graph.chat import Decision
from cragline.graph.extensions import Extension, Technique, node, policy
from cragline.graph.extent import Extent
from cragline.graph.nodes.grade import as_evidence
from cragline.graph.nodes.retrieve import room
from cragline.graph.nodes.rewrite import new_queries
from cragline.graph.turn import Draft, Move, Turn
from cragline.graph.visit import if_possible
from cragline.graph.writer import draft
from cragline.knowledge.notes import Annotator
from cragline.policies.fencing import fence
from cragline.runtime import calls
from cragline.runtime.call import Attempt, Call
from cragline.runtime.credentials import masked
from cragline.runtime.gate import Step
from cragline.runtime.hooks import Hooks
from cragline.tools.attempt import attempt

__all__ = [
    "Annotator",
    "Blocked",
    "Draft",
    "Evidence",
    "Extension",
    "Hooks",
    "Move",
    "Step",
    "Technique",
    "Turn",
    "as_evidence",
    "decide",
    "draft",
    "if_possible",
    "look_up",
    "new_queries",
    "node",
    "policy",
    "read",
    "read_everything",
    "rerank",
    "search",
    "search_again",
    "spelling",
]

#: After this long, a look-up is given up and tried again.
LOOK_UP_SECONDS = 10.0


async def search(
    turn: Turn, step: Step, query: str, *, k: int | None = None, keywords: bool = False
) -> tuple[Passage, ...]:
    """Return the best passages for `query`, under the asker's rights and filter.

    With `keywords`, only the keyword index is searched, and nothing is reranked.
    """
    how: dict[str, Any] = (
        {"mode": "keyword", "rerank": False} if keywords else {"effort": turn.settings.search.thorough()}
    )
    call = calls.search(
        query, k=k or turn.settings.k, principal=turn.principal, where=turn.where, max_bytes=room(step), **how
    )
    return (await step.call(call)).hits


async def read_everything(turn: Turn, step: Step, max_bytes: int) -> Turn | None:
    """Return the turn with all that the asker may read as its `found`, or None if that is more than `max_bytes`."""
    size = min(max_bytes, room(step))
    call = calls.everything(turn.question, principal=turn.principal, where=turn.where, max_bytes=size)
    if not (found := (await step.call(call)).hits):
        return None
    passages = {first.doc_id: frozenset(hit.id for hit in found if hit.doc_id == first.doc_id) for first in found}
    extent = Extent(shares=dict.fromkeys(passages, 1.0), passages=passages)
    return turn.but(found=found, queries=()).with_search(extent=extent, hopping=False, hops=0)


async def spelling(turn: Turn, step: Step) -> dict[str, str]:
    """Return each word of the question that looks misspelt, with the word of the documents that was likely meant."""
    return dict((await step.call(calls.spelling(turn.question, turn.principal))).words)


def search_again(turn: Turn, step: Step, queries: Iterable[str], why: str) -> Move | None:
    """Back to `retrieve` for what is still missing. None with no iteration or time to spare, or no new query."""
    new = new_queries(turn, queries)
    if not (new and turn.is_unwritten and step.iterations_left and step.has_time_to_spare):
        return None
    return turn.to_search(new, hopping=True, spare_hits=len(turn.found)).go("retrieve", why, queries=[*new])


async def rerank(step: Step, query: str, texts: Sequence[str]) -> list[float] | None:
    """The local reranker's logit for each text, or None where it does not read the language."""
    return await step.call(calls.rerank(query, texts)) if texts else []


async def read(step: Step, question: str, texts: Sequence[str]) -> list[Reading] | None:
    """Return the span of each text that the local reader takes for the answer, or None in a language it cannot read."""
    return await step.call(calls.read(question, texts)) if texts else []


async def decide(
    turn: Turn, step: Step, instructions: str, text: str, shape: type[Decision], *, evidence: Sequence[Evidence] = ()
) -> Decision | None:
    """The chat model's view of `text`, or None when there is no model, no room to ask, or no sound reply."""
    asked = prompts.conversation(instructions, prompts.sources(evidence), fence("text", text))
    return await if_possible(step, chat.decide(turn, step, step.node, asked, shape))


async def look_up(step: Step, function: Callable[..., Any], /, **arguments: Any) -> Any:
    """What a function, sync or async, returns, as JSON data. It counts as a tool call, and may raise a tool's errors.

    It may be called more than once, so it must change nothing. A write belongs in a tool.
    """
    name = getattr(function, "__qualname__", type(function).__name__)
    most = room(step)

    async def perform(_: Attempt) -> JsonValue:
        late = Unavailable(f"{name} gave no reply in {LOOK_UP_SECONDS:g} s.")
        data: JsonValue = to_jsonable_python(await attempt(partial(function, **arguments), LOOK_UP_SECONDS, late))
        if (size := cost(data).bytes) > most:
            raise OutOfBudget(f"{name} gave {size:,} bytes, and there is room for {most:,}.", code="max_bytes")
        return data

    def cost(data: JsonValue) -> Spend:
        return Spend(tool_calls=1, bytes=len(json.dumps(data, ensure_ascii=False).encode(errors="replace")))

    request: dict[str, object] = {"function": name, "arguments": masked(to_jsonable_python(arguments))}
    return await step.call(Call("look_up", request, JsonValue, perform, Spend(tool_calls=1, bytes=most), cost))
