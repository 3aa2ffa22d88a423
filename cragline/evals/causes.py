"""The first thing that went wrong in a turn that failed.

`not_indexed`, `not_retrieved`, `graded_out` and `not_packed` follow the expected sources and facts from the index to
the prompt. The other causes are `generated_wrongly`, `wrong_tool`, `tool_failure`, `model_failure`, `loop` and
`budget`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from cragline.core.documents import Passage
from cragline.evals.observed import Observed, named, says
from cragline.knowledge import Knowledge

Cause = Literal[
    "not_indexed",
    "not_retrieved",
    "graded_out",
    "not_packed",
    "generated_wrongly",
    "wrong_tool",
    "tool_failure",
    "model_failure",
    "loop",
    "budget",
]


def first_cause(seen: Observed, unmet: Collection[str], knowledge: Knowledge | None) -> Cause:
    """`unmet` holds the keys of `expect` that were not met."""
    if set(unmet) <= {"spend", "overrun"}:
        return "budget"
    return next(_causes(seen, unmet, knowledge), "generated_wrongly")


def cause_at_the_end(turns: Sequence[Observed], unmet: Collection[str]) -> Cause:
    """Of a customer's conversation: what first broke a turn, or else what kind of expectation was not met."""
    for turn in turns:
        if turn.answer.status in ("failed", "out_of_budget"):
            return next(_of_calls(turn), "budget" if turn.answer.status == "out_of_budget" else "model_failure")
    if not {"tools", "effects", "state"}.isdisjoint(unmet):
        return "wrong_tool"
    return "loop" if "turns" in unmet else "generated_wrongly"


def _causes(seen: Observed, unmet: Collection[str], knowledge: Knowledge | None) -> Iterator[Cause]:
    indexed, status = _indexed(seen, knowledge), seen.answer.status
    lacks_evidence = not {"status", "facts", "sources"}.isdisjoint(unmet)
    if lacks_evidence and not _has_sources(seen, indexed):
        yield "not_indexed"
    yield from _of_calls(seen)
    if status == "out_of_budget":
        yield "budget"
    if not {"tools", "effects", "state", "duplicates"}.isdisjoint(unmet) or status == "needs_approval":
        yield "wrong_tool"
    if lacks_evidence and (seen.expect.gold or "facts" in unmet):
        yield from _of_evidence(seen, indexed)
    if "status" in unmet and status != "answered" and "generate" not in seen.answer.path:
        yield "graded_out" if seen.passages else "not_retrieved"


def _of_calls(seen: Observed) -> Iterator[Cause]:
    """In the order in which they were made. A call that was mended later, or was meant to fail, is no cause."""
    calls = seen.calls("chat", "search", "clearance", "tool", "reconcile")
    meant = {*seen.expect.reason, *(["not_found", "forbidden"] if "abstained" in seen.expect.status else [])}
    asked: list[str] = []
    for index, call in enumerate(calls):
        if call.kind == "clearance" and call.request_hash in asked:
            yield "loop"
        asked = [] if call.request.get("effect") == "write" and not call.failure else asked
        asked.append(call.request_hash)
        if call.failure is None or call.failure.code in meant:
            continue
        tool, later = call.request.get("tool"), calls[index + 1 :]
        if tool and any(one.kind == "tool" and one.request["tool"] == tool and not one.failure for one in later):
            continue
        if call.failure.error == "OutOfBudget":
            yield "budget"
        elif call.failure.error in ("InvalidArguments", "NotFound", "Forbidden"):
            yield "wrong_tool"
        else:
            yield "tool_failure" if tool else "model_failure" if call.kind == "chat" else "not_retrieved"


def _of_evidence(seen: Observed, indexed: Sequence[Passage]) -> Iterator[Cause]:
    """Follows the expected sources, and those expected words that they hold, from the index to the prompt."""
    expect, known = seen.expect, _text(indexed if seen.expect.gold else seen.passages)
    facts = [fact for fact in expect.facts if says(known, fact)]
    answers = [answer for answer in expect.answers if says(known, answer)]

    def has_words(text: str) -> bool:
        return all(says(text, fact) for fact in facts) and (not answers or any(says(text, one) for one in answers))

    def suffices(passages: Sequence[Passage]) -> bool:
        return _has_sources(seen, passages) and has_words(_text(passages))

    if not suffices(seen.passages) or ((expect.facts or expect.answers) and not (expect.gold or facts or answers)):
        yield "not_retrieved"
    if not {"generate", "verify_citations"} & set(seen.answer.path):
        yield "graded_out"
    prompted = seen.prompted
    results = [passage for passage in seen.passages if passage.kind == "tool"]
    if prompted and not suffices([*results, *seen.noted("packed", "dropped")]):
        yield "graded_out"
    if prompted and not (suffices([*results, *seen.noted("packed")]) and has_words("\n".join(prompted))):
        yield "not_packed"


def _indexed(seen: Observed, knowledge: Knowledge | None) -> list[Passage]:
    """The passages of the expected sources, as far as the asker may read them. A tool needs no index."""
    gold, opening = seen.expect.gold, seen.trace.opening
    tools = [card.name for card in opening.setup.tools if card.name in gold]
    found = [Passage(id=name, kind="tool", doc_id=name, text="", start=0, end=0) for name in tools]
    for listing in knowledge.documents(tenant=opening.principal.tenant) if knowledge and gold else ():
        if knowledge and named(listing.id, gold) in gold:
            found += knowledge.passages(listing.id, principal=opening.principal)
    return found


def _has_sources(seen: Observed, passages: Iterable[Passage]) -> bool:
    expect = seen.expect
    found = {named(passage.doc_id, expect.gold) for passage in passages}
    return found >= set(expect.sources) and not (expect.relevant and found.isdisjoint(expect.relevant))


def _text(passages: Iterable[Passage]) -> str:
    return "\n".join(passage.text for passage in passages)
