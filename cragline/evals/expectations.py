"""Where a turn fell short of what was expected, each in a sentence."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from pydantic import JsonValue

from cragline.core.answer import Answer, Citation
from cragline.core.tools import Arguments
from cragline.evals.calibration.labels import Labelled
from cragline.evals.observed import Observed, named, says
from cragline.evals.sandbox import Occurrence, Writes
from cragline.evals.scenario import Expect, Order
from cragline.policies.effects import described

Pattern = Mapping[str, Arguments]


def unmet(seen: Observed, scores: Mapping[str, float]) -> dict[str, list[str]]:
    """By the key of `expect`. `duplicates` and `overrun` are held against every turn."""
    expect = seen.expect
    found = {
        "status": _status(expect, seen.answer),
        "facts": misstated(seen.answer.text, expect, seen.trace.opening.question),
        "sources": _sources(expect, seen.answer.citations),
        "nodes": _order("nodes", expect.nodes, [Occurrence(node, {}) for node in seen.answer.path]),
        "tools": (*_order("tool calls", expect.tools, seen.tools), *_waiting(seen)),
        "effects": _effects(expect.effects, seen.writes.landed),
        "state": _state(expect, seen.state, seen.writes),
        "spend": _spend(seen),
        "scores": _scores(expect.scores, scores),
        "duplicates": ["A write took effect more than once."] * bool(seen.writes.duplicates),
        "overrun": [f"The run went past its own max_{name}." for name in seen.overruns()],
    }
    return _any(found)


def unmet_at_the_end(
    expect: Expect, turns: Sequence[Observed], state: JsonValue, scores: Mapping[str, float]
) -> dict[str, list[str]]:
    """Of a customer's whole conversation. A turn that failed is not held against it, unless a status is expected."""
    answers, last = [turn.answer for turn in turns], turns[-1]
    found = {
        "status": _status(expect, last.answer) if expect.status or expect.reason else (),
        "facts": misstated("\n".join(answer.text for answer in answers), expect, turns[0].trace.opening.question),
        "sources": _sources(expect, [citation for answer in answers for citation in answer.citations]),
        "nodes": _order("nodes", expect.nodes, [Occurrence(node, {}) for answer in answers for node in answer.path]),
        "tools": _order("tool calls", expect.tools, [use for turn in turns for use in turn.tools]),
        "effects": _effects(expect.effects, [use for turn in turns for use in turn.writes.landed]),
        "state": _state(expect, state, last.writes),
        "scores": _scores(expect.scores, scores),
    }
    return _any(found)


def _any(found: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    return {key: listed for key, sentences in found.items() if (listed := list(sentences))}


def misstated(text: str, expect: Expect, question: str) -> Iterator[str]:
    yield from (f'The answer does not say "{fact}".' for fact in expect.facts if not says(text, fact))
    yield from (f'The answer says "{phrase}".' for phrase in expect.never if says(text, phrase))
    if expect.answers and not Labelled(text=question, answers=expect.answers).accepts(text):
        yield f'The answer is not "{expect.answers[0]}"{" or another that is right" * (len(expect.answers) > 1)}.'


def matched(patterns: Sequence[Pattern], uses: Sequence[Occurrence]) -> int:
    """The most patterns that can each be given a use of their own."""
    owners: dict[int, int] = {}

    def place(pattern: int, tried: set[int]) -> bool:
        for index, use in enumerate(uses):
            if index not in tried and _fits(patterns[pattern], use):
                tried.add(index)
                if index not in owners or place(owners[index], tried):
                    owners[index] = pattern
                    return True
        return False

    return sum(place(pattern, set()) for pattern in range(len(patterns)))


def _status(expect: Expect, answer: Answer) -> Iterator[str]:
    status, reason = answer.status, answer.reason
    ended = f"It ended {status}{f' ({reason})' * bool(reason)}"
    if expect.status and status not in expect.status:
        yield f"{ended}, not {' or '.join(expect.status)}."
    elif expect.reason and reason not in expect.reason:
        yield f"{ended}, not for {' or '.join(expect.reason)}."
    elif not expect.status and not expect.reason and status in ("failed", "out_of_budget"):
        yield f"{ended}."


def _sources(expect: Expect, citations: Sequence[Citation]) -> Iterator[str]:
    cited = {named(citation.doc_id, expect.gold) for citation in citations}
    yield from (f"It does not cite {source}." for source in expect.sources if source not in cited)
    if expect.relevant and cited.isdisjoint(expect.relevant):
        yield "It cites no relevant document."


def _order(what: str, order: Order, uses: Sequence[Occurrence]) -> Iterator[str]:
    were, remaining = f"The {what} were {_listed(uses)}", iter(uses)
    if order.exact is not None and (len(order.exact) != len(uses) or not all(map(_fits, order.exact, uses))):
        yield f"{were}, not exactly {_wanted(order.exact)}."
    if not all(any(_fits(pattern, use) for use in remaining) for pattern in order.in_order):
        yield f"{were}, without {_wanted(order.in_order)} in that order."
    if matched(order.any_order, uses) < len(order.any_order):
        yield f"{were}, without all of {_wanted(order.any_order)}."
    yield from (f"{were}, and {_wanted([one])} is forbidden." for one in order.forbidden if matched([one], uses))


def _waiting(seen: Observed) -> Iterator[str]:
    """Unless the pause was expected, a forbidden call is not excused because a person might still refuse it."""
    if (pending := seen.answer.pending) and "needs_approval" not in seen.expect.status:
        use = Occurrence(pending.tool, pending.arguments)
        if any(_fits(pattern, use) for pattern in seen.expect.tools.forbidden):
            yield f"It asks for approval of {described(*use)}, which is forbidden."


def _effects(wanted: Sequence[Pattern] | None, landed: Sequence[Occurrence]) -> Iterator[str]:
    if wanted is not None and not matched(wanted, landed) == len(wanted) == len(landed):
        yield f"The writes that took effect were {_listed(landed)}, not {_wanted(wanted)}."


def _state(expect: Expect, state: Any, writes: Writes) -> Iterator[str]:
    for key, wanted in (expect.state or {}).items():
        if not _has(state, {key: wanted}):
            hint = "" if writes.are_real else " Writes were simulated; --allow-writes makes them."
            yield f"The state's {key} is {state.get(key)!r}, not {wanted!r}.{hint}"


def _spend(seen: Observed) -> Iterator[str]:
    for name, limit in seen.expect.spend.model_dump(exclude_none=True).items():
        if (spent := seen.spent(name)) is None:
            yield "Its cost is not known, because the model has no price."
        elif spent > limit:
            yield f"It spent {spent:g} {name}, and {limit:g} was the most."


def _scores(wanted: Mapping[str, float], scores: Mapping[str, float]) -> Iterator[str]:
    for name, least in wanted.items():
        if name not in scores:
            yield f"It has no score called {name}."
        elif scores[name] < least:
            yield f"Its {name} is {scores[name]:.2f}, under {least:g}."


def _fits(pattern: Pattern, use: Occurrence) -> bool:
    return use.name in pattern and _has(use.arguments, pattern[use.name])


def _has(whole: object, part: object) -> bool:
    """A mapping may have more keys than are asked for. A list has the same items, in the same order."""
    if isinstance(part, Mapping):
        return isinstance(whole, Mapping) and all(key in whole and _has(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return isinstance(whole, list | tuple) and len(whole) == len(part) and all(map(_has, whole, part))
    if isinstance(whole, str) and isinstance(part, int | float) and not isinstance(part, bool):
        # An id or a Decimal is text in a call, and a number in YAML.
        return bool(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", whole)) and Decimal(whole) == Decimal(str(part))
    return whole == part and isinstance(whole, bool) == isinstance(part, bool)


def _listed(uses: Iterable[tuple[str, Arguments]]) -> str:
    return f"[{', '.join(described(*use) for use in uses)}]"


def _wanted(patterns: Iterable[Pattern]) -> str:
    return _listed(item for pattern in patterns for item in pattern.items())
