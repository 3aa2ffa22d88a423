"""Each visit and its calls along the run's time. A call opens to show what was asked and what came back."""

import json
from collections.abc import Sequence
from typing import Any

from cragline.runtime.entries import Called
from cragline.traces.viewer.markup import Markup, tag
from cragline.traces.viewer.story import LOST, NodeVisit, summary

_COLOURS = {"chat": "chat", "search": "search", "tool": "tool", "reconcile": "tool"}
_STAGES = ("dense", "bm25", "fused", "retriever", "rerank", "hosted")


def timeline(visits: Sequence[NodeVisit], seconds: float) -> Markup:
    ticks = tag("div", [tag("span", f"{seconds * n / 4:.2f} s") for n in range(5)], class_="ticks")
    rows = [_visit(number, visit, seconds or 1.0) for number, visit in enumerate(visits, 1)]
    return tag("div", tag("div", tag("span"), ticks, class_="call"), rows, class_="timeline")


def _visit(number: int, visit: NodeVisit, seconds: float) -> Markup:
    way = tag("b", visit.node), tag("span", f" → {visit.to}" if visit.to else "", class_="muted")
    signals = [tag("span", signal, class_="pill") for signal in visit.signals]
    heading = tag("h3", tag("span", number, class_="number"), tag("span", way), tag("span", visit.why), signals)
    calls = [_call(call, seconds) for call in sorted(visit.calls, key=lambda call: call.started)]
    lost = [tag("div", tag("span", LOST), _bar(one.at, one.at, seconds, "failed"), class_="call") for one in visit.lost]
    return tag("div", heading, calls, lost, class_="visit")


def _call(call: Called, seconds: float) -> Markup:
    kind = "failed" if call.failure else _COLOURS.get(call.kind, "local")
    row = tag(
        "summary", tag("span", f"{summary(call):.300}"), _bar(call.started, call.at, seconds, kind), class_="call"
    )
    failures = [_field(failure.code, failure.message) for failure in (*call.retried, call.failure) if failure]
    return tag("details", row, tag("div", _exchange(call), failures, class_="exchange"))


def _bar(start: float, end: float, seconds: float, kind: str) -> Markup:
    place = f"left:{min(100 * start / seconds, 99.6):.2f}%;width:{100 * (end - start) / seconds:.2f}%"
    return tag("span", tag("i", class_=kind, style=place, title=f"{1000 * (end - start):,.0f} ms"), class_="track")


def _exchange(call: Called) -> list[Markup]:
    request: Any = call.request
    result: Any = call.result
    if call.kind == "chat":
        said = [_field(one["role"], one["content"] or one["tool_calls"]) for one in request["messages"]]
        reply = (result["text"] or result["tool_calls"] or result["data"]) if result else call.streamed
        return [*said, _field(f"{request['model']} replies", reply)]
    if call.kind == "search" and result:
        return [_candidates(result)]
    return [_field("request", request), _field("result", result)]


def _candidates(found: dict[str, Any]) -> Markup:
    hits = {hit["id"]: hit for hit in found["hits"]}
    others = [candidate for candidate in found["candidates"] if candidate["id"] not in hits]
    stages = [stage for stage in _STAGES if any(stage in one["scores"] for one in (*hits.values(), *others))]
    head = tag("tr", [tag("th", name) for name in ("document", *stages, "text of a hit")])
    rows = [
        tag(
            "tr",
            tag("td", one["doc_id"] or f"chunk {one['id']}"),
            [tag("td", f"{one['scores'][stage]:.3f}" if stage in one["scores"] else "") for stage in stages],
            tag("td", one.get("text"), dir="auto"),
        )
        for one in (*hits.values(), *others)
    ]
    return tag("table", head, rows)


def _field(name: str, value: object) -> Markup:
    text = value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)
    return tag("div", tag("div", name, class_="label"), tag("pre", text))
