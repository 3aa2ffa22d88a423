"""Where a replay left the recorded run, in words that a person can act on."""

import difflib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cragline.core.answer import Answer
from cragline.graph.turn import FINISH
from cragline.graph.wiring import NodeTable
from cragline.policies.effects import described
from cragline.runtime.call import Call
from cragline.runtime.entries import RESUME, Called, Decided, Opening, Setup, is_of_this_release
from cragline.runtime.trace import Trace
from cragline.traces.recorded import Departure
from cragline.traces.stand_in import StandIn

MOST_LINES = 24
MOST_SETTINGS = 6
#: Of a long line, this much is shown around the first character that differs.
LINE_CHARACTERS = 200


@dataclass(frozen=True)
class Difference:
    node: str
    text: str


def first_difference(
    recorded: Sequence[Decided],
    replayed: Sequence[Decided],
    departure: Departure | None,
    unused: Sequence[Called],
    ending: str | None,
) -> Difference | None:
    """The earliest of: another call, a paid call left out, another decision, and another `ending`.

    A reason in other words is no difference by itself, as a release may reword one. Before a real difference it is
    most likely the cause: passages graded `ambiguous` and `incorrect` both go to `rewrite`.
    """
    before = {(one.node, one.visit): one for one in recorded}
    cause: Difference | None = None
    for now in replayed:
        visit, was = (now.node, now.visit), before.get((now.node, now.visit))
        if departure and (departure.place.node, departure.place.visit) == visit:
            break
        if was and was.to != now.to:
            return _after(cause, _decision(was, now))
        if left_out := next((one for one in unused if (one.place.node, one.place.visit) == visit and _paid(one)), None):
            return _after(cause, Difference(now.node, f"{left_out.place} no longer makes its {_name(left_out)}."))
        if was and cause is None and (was.why != now.why or _verdicts(was) != _verdicts(now)):
            cause = _decision(was, now)
    if departure:
        return _after(cause, Difference(departure.place.node, _other_call(departure)))
    return _after(cause, Difference(replayed[-1].node if replayed else FINISH, ending)) if ending else None


def _other_call(departure: Departure) -> str:
    place, asked, recorded = departure.place, departure.asked, departure.recorded
    name = call_name(asked.kind, asked.request_data)
    if departure.obstacle:
        return f"{place} cannot reuse its recorded {name}: {departure.obstacle}."
    if recorded and recorded.kind == asked.kind:
        return _with_lines(f"{place} asks for another {name}:", _diff(recorded.request, asked.request_data))
    found = f"a {_name(recorded)}" if recorded else "none"
    return _with_lines(f"{place} asks for a {name}, where the trace has {found}:", _diff({}, asked.request_data), 6)


def other_answer(was: Answer, now: Answer) -> str | None:
    """Time is left out: the calls that a dead worker made in vain took some."""
    old, new = (one.model_dump(mode="json", exclude={"usage": {"seconds"}}) for one in (was, now))
    if not (fields := [name for name in old | new if old.get(name) != new.get(name)]):
        return None
    shown = [name for name in fields if name in ("status", "reason", "text")] or fields
    lines = _diff(*({name: one[name] for name in shown if name in one} for one in (old, new)))
    return _with_lines(f"The answer differs in {', '.join(fields)}:", lines)


def told(answer: Answer) -> dict[str, Any]:
    """What must be equal for two answers to be the same."""
    effects = [f"{described(effect.tool, effect.arguments)}: {effect.outcome}" for effect in answer.effects]
    return {"status": answer.status, "text": answer.text, "documents": sorted(answer.documents), "effects": effects}


def across_releases(trace: Trace, world: StandIn, answer: Answer) -> Iterator[str]:
    """A summary of all that went otherwise. The first difference alone would say little, as there are many."""
    opening, was = trace.opening, trace.answer
    if is_of_this_release(opening) and any(decision.node == RESUME for decision in trace.decisions):
        yield "The run was resumed with other code or models, so the trace stood in for the world."
    elif is_of_this_release(opening):
        yield f"Recorded by another build of cragline {opening.version}, so the trace stood in for the world."
    else:
        yield f"Recorded by another release, cragline {opening.version}, so the trace stood in for the world."
    if was is None:
        yield "The recorded run had not ended, so there is no answer to compare."
    elif lines := _diff(told(was), told(answer)):
        yield _with_lines("The answer differs:", lines)
    if was and was.path != answer.path:
        yield _with_lines("The path differs:", [f"- {' → '.join(was.path)}", f"+ {' → '.join(answer.path)}"])
    calls = {
        "Asked otherwise, and given the recorded result": [_asked(call) for call in world.substituted],
        "Not in the trace, and so unavailable": [_asked(call) for call in world.unavailable],
        "No longer made": [_name(record) for record in world.unused.values() if _paid(record)],
    }
    for heading, names in calls.items():
        if counted := [name + f" × {count}" * (count > 1) for name, count in Counter(names).items()]:
            yield f"{heading}: {', '.join(counted)}."


def call_name(kind: str, request: dict[str, Any]) -> str:
    detail = request.get("purpose") or request.get("tool") or ("whole passages" if "wholes" in request else "")
    return f"{kind} call ({detail})" if detail else f"{kind} call"


def other_settings(was: dict[str, Any], now: dict[str, Any]) -> str | None:
    """Whether by choice or by a new default. A setting that only one of the two has tells nothing."""
    old, new = dict(_leaves(was, "")), dict(_leaves(now, ""))
    changed = {name: f" ({old[name]} → {new[name]})" for name in old if old[name] != new.get(name, old[name])}
    listed = [name + change * (len(change) < 40) for name, change in changed.items()]
    more = f" and {len(listed) - MOST_SETTINGS} more" * (len(listed) > MOST_SETTINGS)
    return f"Not as recorded: {', '.join(listed[:MOST_SETTINGS])}{more}." if listed else None


def is_same_choice(opening: Opening, chosen: dict[str, Any], now: dict[str, Any]) -> bool:
    """Whether each of the settings `now` is as it was recorded, or as `chosen` has it under today's defaults."""
    was, today = dict(_leaves(opening.settings, "")), dict(_leaves(chosen, ""))
    settings = dict(_leaves(now, ""))
    return all(settings.get(name) in (was.get(name, today.get(name)), today.get(name)) for name in {*settings, *today})


def is_same_setup(was: Setup, now: Setup) -> bool:
    """In what an application chooses. The rest of a model's or a tool's card is cragline's, and may grow."""

    def choices(setup: Setup) -> object:
        tools = [(card.tool_schema, card.effect, card.approval, card.roles) for card in setup.tools]
        return {job: card.name for job, card in setup.chat_models.items()}, tools, setup.hooks

    return choices(was) == choices(now)


def other_extensions(was: Setup, now: NodeTable) -> str | None:
    if (was.extensions, was.techniques) == (now.names, now.techniques):
        return None
    options = f", with the options {json.dumps(was.techniques)}" if any(was.techniques.values()) else ""
    return f"The run had other extensions: {'; '.join(was.extensions) or 'none'}{options:.{LINE_CHARACTERS}}."


def signals(decision: Decided) -> list[str]:
    """The figures that a threshold was held against, and what was left out of a prompt."""
    notes: Any = decision.notes
    chances = [one["chance"] for one in notes.get("extracts", [])]
    found = (
        "topic" in notes and f"on topic {notes['topic']['chance']:.2f}",
        chances and f"best quote {max(chances):.2f}",
        "packed" in notes and f"passages: {len(notes['packed'])} packed, {len(notes['dropped'])} dropped",
    )
    return [signal for signal in found if isinstance(signal, str)]


def _diff(was: Any, now: Any) -> list[str]:
    """The lines of two JSON values that differ, each under the path to it: `- ` recorded, `+ ` replayed."""
    old, new = dict(_leaves(was, "")), dict(_leaves(now, ""))
    lines = []
    for path in (path for path in {**old, **new} if old.get(path) != new.get(path)):
        removed, added = _changed_lines(old.get(path), new.get(path))
        start = _first_change(removed[0], added[0]) if removed and added else 0
        for sign, texts in ("-", removed), ("+", added):
            lines += [f"{sign} {path}: {_around(text, 0 if n else start)}" for n, text in enumerate(texts)]
    return lines


def _decision(was: Decided, now: Decided) -> Difference:
    lines = [f"- {was.node} → {was.to}: {was.why}", f"+ {now.node} → {now.to}: {now.why}"]
    given = f", given {' and '.join(signals(now))}" if "topic" in now.notes else ""
    headline = f"{now.node} (visit {now.visit}) decides otherwise{given}:"
    return Difference(now.node, _with_lines(headline, [*lines, *_diff(_verdicts(was), _verdicts(now))]))


def _verdicts(decision: Decided) -> dict[str, Any]:
    claims: Any = decision.notes.get("claims") or []
    return {json.dumps(claim["text"], ensure_ascii=False): claim["verdict"] for claim in claims}


def _after(cause: Difference | None, found: Difference) -> Difference:
    return Difference(cause.node, f"{cause.text}\n{found.text}") if cause else found


def _paid(record: Called) -> bool:
    return bool(record.spend.model_calls or record.spend.tool_calls)


def _asked(call: Call[Any]) -> str:
    return call_name(call.kind, call.request_data)


def _name(record: Called) -> str:
    return call_name(record.kind, record.request)


def _with_lines(headline: str, lines: Sequence[str], most: int = MOST_LINES) -> str:
    more = [f"and {len(lines) - most} more lines"] if len(lines) > most else []
    return "\n  ".join((headline, *lines[:most], *more))


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]")
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)


def _changed_lines(was: str | None, now: str | None) -> tuple[list[str], list[str]]:
    old, new = ([] if text is None else text.split("\n") for text in (was, now))
    changes = [change for change in difflib.SequenceMatcher(None, old, new).get_opcodes() if change[0] != "equal"]
    return (
        [line for _, start, end, _, _ in changes for line in old[start:end]],
        [line for _, _, _, start, end in changes for line in new[start:end]],
    )


def _first_change(was: str, now: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), min(len(was), len(now)))


def _around(line: str, at: int) -> str:
    start = max(at - LINE_CHARACTERS // 4, 0) if at > LINE_CHARACTERS // 2 else 0
    end = start + LINE_CHARACTERS
    return "…" * bool(start) + line[start:end] + "…" * (len(line) > end)
