"""A trace in the order that a person reads it: each visit of a node, with its calls and its decision."""

from dataclasses import dataclass, field
from typing import Any

from cragline.core.answer import Usage
from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.policies.effects import described
from cragline.runtime.entries import Called, Decided, Reserved
from cragline.runtime.trace import Trace
from cragline.traces.differences import signals

_NODE_WIDTH = 30
UNENDED = "The run has not ended: it crashed, or is still going."
LOST = "a paid call began, and no outcome was recorded"


@dataclass
class NodeVisit:
    node: str
    calls: list[Called] = field(default_factory=list)
    #: Paid calls that began, and of which no more is known.
    lost: list[Reserved] = field(default_factory=list)
    #: None where the run paused or died.
    decision: Decided | None = None

    @property
    def to(self) -> str | None:
        return self.decision.to if self.decision else None

    @property
    def at(self) -> float:
        entries: list[Called | Reserved | Decided | None] = [*self.calls, *self.lost, self.decision]
        return max(entry.at for entry in entries if entry)

    @property
    def why(self) -> str:
        if self.decision:
            return self.decision.why
        return "waits for a decision" if self.node == "approval" else "the trace ends here"

    @property
    def claims(self) -> list[dict[str, Any]]:
        claims: Any = self.decision and self.decision.notes.get("claims")
        return claims or []

    @property
    def signals(self) -> list[str]:
        return signals(self.decision) if self.decision else []


def visits(trace: Trace) -> list[NodeVisit]:
    found: dict[tuple[str, int], NodeVisit] = {}
    latest = {entry.place: entry for entry in trace.entries if not isinstance(entry, Decided)}
    for entry in trace.entries:
        where = entry if isinstance(entry, Decided) else entry.place
        if where.node == "finish":
            continue
        visit = found.setdefault((where.node, where.visit), NodeVisit(where.node))
        if isinstance(entry, Decided):
            visit.decision = entry
        elif latest[entry.place] is entry and isinstance(entry, Called):
            visit.calls.append(entry)
        elif latest[entry.place] is entry and isinstance(entry, Reserved):
            visit.lost.append(entry)
    return list(found.values())


def passages(trace: Trace, *, grown: bool = True) -> list[Passage]:
    """What searches and tools gave, in order: the first search's best hit comes first.

    A hit is given as it grew for the writer, or without `grown` as the search found it.
    """
    found: dict[str, Passage] = {}
    calls = [call for call in trace.calls if call.kind in ("search", "tool") or _queries_a_table(call)]
    calls = [call for call in calls if grown or "wholes" not in call.request]
    # A journal has parallel calls in the order that they ended.
    steps = list(dict.fromkeys(call.place.replace(ordinal=0) for call in calls))
    for call in sorted(calls, key=lambda call: (steps.index(call.place.replace(ordinal=0)), call.place.ordinal)):
        result: Any = call.result or {}
        listed = [Passage.model_validate(one) for one in result.get("hits", result.get("passages", ()))]
        if result and _queries_a_table(call):
            listed = [Passage.model_validate(result)]
        if not listed and (text := result.get("text")):
            name = str(call.request["tool"])
            listed = [Passage(id=str(call.place), kind="tool", doc_id=name, text=text, start=0, end=len(text))]
        found |= {passage.id: passage for passage in listed if passage.id not in found or "covers" in result}
    return list(found.values())


def _queries_a_table(call: Called) -> bool:
    return call.kind == "look_up" and call.request["function"] == "cragline.table_query"


def usage(trace: Trace) -> Usage:
    if trace.answer:
        return trace.answer.usage
    spent = sum({entry.place: entry.spend for entry in trace.entries if entry.type != "decision"}.values(), Spend())
    seconds = max((entry.at for entry in trace.entries), default=0.0)
    rounds = sum(visit.node == "retrieve" for visit in visits(trace))
    return Usage(**spent.model_dump(include=set(Usage.model_fields)), seconds=seconds).replace(iterations=rounds)


def status(trace: Trace) -> str:
    answer = trace.answer
    return "unfinished" if answer is None else answer.status + (f" ({answer.reason})" if answer.reason else "")


def summary(call: Called) -> str:
    """What was asked, what came of it, and the failures on the way."""
    retries = f"after {', '.join(failure.code for failure in call.retried)}" if call.retried else ""
    outcome = f"{call.failure.code}: {call.failure.message}" if call.failure else _result(call)
    return " · ".join(" ".join(part.split()) for part in (_asked(call), outcome, retries) if part)


def as_text(trace: Trace, *, every_call: bool = False) -> str:
    opening, spent = trace.opening, usage(trace)
    lines = [opening.question, ""]
    for visit in visits(trace):
        way = f"{visit.node} → {visit.to}" if visit.to else visit.node
        why = " ".join(visit.why.split()) + (f" ({'; '.join(visit.signals)})" if visit.signals else "")
        details = [summary(call) for call in visit.calls if every_call or _matters(call)]
        details += [LOST for _ in visit.lost]
        details += [
            f"{claim['verdict']}: {claim['text']} ({claim['why']})".removesuffix(" ()") for claim in visit.claims
        ]
        lines += [f"{visit.at:6.2f} s  {way:<{_NODE_WIDTH}}{why}", *(f"{'':12}{line:.200}" for line in details)]
    lines += ["", trace.answer.text if trace.answer else UNENDED]
    lines += trace.answer.cuts if trace.answer else ()
    cost = f" · ${spent.cost_usd:.4f}" if spent.cost_usd else ""
    totals = f"{spent.seconds:.1f} s · {spent.input_tokens + spent.output_tokens:,} tokens{cost}"
    return "\n".join([*lines, "", f"{status(trace)} · {totals} · run {opening.run_id}"])


def as_data(trace: Trace) -> dict[str, object]:
    path = [
        {
            "node": visit.node,
            "to": visit.to,
            "why": visit.why,
            "at": visit.at,
            "notes": visit.decision.notes if visit.decision else {},
            "calls": [call.model_dump(mode="json", exclude={"type"}) for call in visit.calls],
        }
        for visit in visits(trace)
    ]
    answer = trace.answer and trace.answer.model_dump(mode="json")
    return {**trace.opening.model_dump(mode="json", exclude={"type"}), "path": path, "answer": answer}


def _matters(call: Called) -> bool:
    is_outside = call.kind in ("search", "chat", "tool", "reconcile") or _queries_a_table(call)
    return is_outside or bool(call.failure or call.retried)


def _asked(call: Called) -> str:
    request: Any = call.request
    if "tool" in request:
        return f"{call.kind} {described(request['tool'], request['arguments'])}"
    if "wholes" in request:
        return f"{call.kind} for what {len(request['wholes'])} passages cut"
    if "query" in request:
        return f"{call.kind} “{request['query']}”"
    return f"{call.kind} {request.get('purpose', '')}"


def _result(call: Called) -> str:
    result: Any = call.result
    match call.kind:
        case "search" if "covers" in result:
            return f"{len(result['hits'])} passages grown or added"
        case "search":
            return f"{len(result['hits'])} hits of {len(result['candidates'])} candidates"
        case "chat":
            return f"{call.spend.input_tokens:,} tokens in, {call.spend.output_tokens:,} out"
        case "tool":
            return str(result["text"])
        case "approval" | "reconcile":
            return result["state"] if result else "waiting"
    return f"{len(result)} scored" if call.kind in ("rerank", "read", "entail") and result else ""
