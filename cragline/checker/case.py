"""The asker's own case, and the comparisons and sums that follow from it. An entailment model can do neither."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cragline.checker.sources import SourceUnit, words
from cragline.text.quantities import Quantity
from cragline.text.terms import Term, Terms, stems, terms

_BELOW = stems("within inside under below less fewer")
_ABOVE = stems("over above more past beyond outside")
_REDUCES = stems("discount off reduction reduced rebate save")
#: A claim with one of these speaks of the asker's own case, and a message with one of those of what they have heard.
OWN_CASE = re.compile(
    r"(?i)\b(?:since|because|so|given|ago|(?:day|at|with|from) \d+|is (?:within|past|outside|over|under)"
    r"|your|you(?:'re|'ve| \w+ed))\b"
)
_HEARSAY = re.compile(r"(?i)\b(?:heard|read|told|said|says|think|thought|believe|true|policy)\b")
#: The most figures of the asker's, and of one source's, that are set against each other.
_MOST_FIGURES = 4


class Working(NamedTuple):
    """One step of arithmetic, as a sentence for the model."""

    text: str
    result: Quantity


def account(question: str) -> list[str]:
    """The asker's sentences. What they have heard of the rules is not their case."""
    return [part for part in re.split(r"(?<=[.!?])\s+|\n", question) if not _HEARSAY.search(part)]


def figures_in(found: Terms) -> list[tuple[Term, Quantity]]:
    return [(term, term.quantity) for term in found if term.role == "number" and term.quantity]


def condition(rule: Terms) -> frozenset[str]:
    """The words of a rule's "if" or "unless" clause."""
    clauses = {term.clause for term in rule if term.key in ("if", "unless")}
    return words([term for term in rule if term.clause in clauses])


def case_of(said: Terms, sources: Sequence[SourceUnit], question: str, german: bool) -> str:
    """The two sentences of the asker's that a claim echoes most, if they tell something that bears on it.

    They do with a figure, a word of the claim that its sources lack, or a condition of its rule that it leaves out.
    Anything else only distracts the model.
    """
    told = {part: terms(part, german) for part in account(question)}
    held = frozenset().union(*(source.unit.about for source in sources))
    telling = (words(said) - held) | (sources[0].unit.own - words(said))
    echoed = [part for part, found in told.items() if words(found) & (words(said) | condition(sources[0].unit.terms))]
    best = sorted(echoed, key=lambda part: -len(words(told[part]) & words(said)))[:2]
    if not any(figures_in(told[part]) or words(told[part]) & telling for part in best):
        return ""
    return " ".join(part[:300] for part in echoed if part in best)


def keeps_to(figure: Quantity | None, bound: Sequence[Term]) -> bool | None:
    """Whether a figure keeps to a bound such as "within the 30 days". None if the terms set it no bound."""
    limit = next((term.quantity for term in bound if term.role == "number"), None)
    if not figure or not limit or figure.dimension != limit.dimension or bound[0].key not in _BELOW | _ABOVE:
        return None
    if figure.size == limit.size:
        return bound[0].key in stems("within inside")
    return (figure.size < limit.size) == (bound[0].key in _BELOW)


def breaks(figure: Quantity, rule: Terms) -> bool:
    """Whether a rule sets bounds for such a figure, and the figure keeps to none of them."""
    return {keeps_to(figure, rule[at : at + 4]) for at in range(len(rule))} == {None, False}


def comparisons(case: Terms, rule: Terms) -> Iterator[str]:
    """How the asker's figures stand to those of a rule."""
    grants = any(term.key in ("can", "may") for term in rule) and all(term.role != "negation" for term in rule)
    for mine, a in figures_in(case):
        for limit, b in figures_in(rule):
            if a.dimension != b.dimension or a.dimension in ("", "date", "clock") or a.size == b.size:
                continue
            if grants and a.size > b.size and breaks(a, rule):
                yield f"{mine.text} is not within {limit.text}: it is past the limit, so you cannot."
            else:
                yield f"{mine.text} is {'less' if a.size < b.size else 'more'} than {limit.text}."


def workings(said: Terms, sources: Sequence[SourceUnit], question: str, german: bool) -> list[Working]:
    """For each figure of a claim that is new, the step that gives it from one of the asker's and one of a source's."""
    given = figures_in(terms(" ".join(account(question)), german))[-_MOST_FIGURES:]
    stated = [figure for source in sources[:1] for figure in figures_in(source.unit.terms)]
    new = [figure for _, figure in figures_in(said) if not any(figure.same(old) for _, old in (*given, *stated))]
    steps = [
        step
        for source in (sources if new else ())
        for theirs in figures_in(source.unit.terms)[:_MOST_FIGURES]
        for mine in given
        for step in _steps(mine, theirs, source, said)
    ]
    found = (next((step for step in steps if figure.same(step.result)), None) for figure in new)
    return list(dict.fromkeys(filter(None, found)))


def _steps(
    asked: tuple[Term, Quantity], stated: tuple[Term, Quantity], source: SourceUnit, said: Terms
) -> Iterator[Working]:
    """A percentage, a difference or a sum of two like measures, or so many at a price."""
    (mine, a), (theirs, b) = asked, stated
    if {a.dimension, b.dimension} & {"date", "clock"}:
        return
    if b.unit == "percent" and a.unit != "percent":
        is_off = bool(_REDUCES & {term.key for term in source.unit.terms})
        share = a.value * b.value / 100
        whole, part = _like(mine, a.value - share if is_off else a.value + share), _like(mine, share)
        text = f"With {theirs.text} {'off' if is_off else 'added'}, {mine.text} comes to {whole.text}."
        yield Working(text, whole.result)
        if not is_off or _REDUCES & {term.key for term in said}:
            yield Working(f"The {'saving' if is_off else 'share'} of {theirs.text} is {part.text}.", part.result)
    elif a.dimension == b.dimension != "":
        converted = a.size / Quantity(1, b.unit).size
        gap, total = _like(theirs, abs(b.value - converted)), _like(theirs, b.value + converted)
        if converted < b.value:
            yield Working(f"{mine.text} is within {theirs.text}. You have {gap.text} left.", gap.result)
        else:
            yield Working(f"{mine.text} is {gap.text} over the limit of {theirs.text}.", gap.result)
        rule = source.unit.terms
        if all(keeps_to(a, rule[at : at + 4]) is None for at in range(len(rule))):  # nothing is added to a limit
            yield Working(f"{mine.text} and {theirs.text} together come to {total.text}.", total.result)
    elif b.unit:
        product = _like(theirs, a.value * b.value)
        yield Working(f"{mine.text} at {theirs.text} each come to {product.text}.", product.result)


def _like(figure: Term, value: float) -> Working:
    """`value` in the unit of `figure`, and written as that is."""
    assert figure.quantity
    digits = f"{value:.2f}".removesuffix(".00")
    text, replaced = re.subn(r"\d[\d.,]*", digits, figure.text, count=1)
    unit = figure.quantity.unit
    return Working(text if replaced else f"{digits} {figure.text.partition(' ')[2]}", Quantity(round(value, 2), unit))
