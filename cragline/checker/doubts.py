"""Errors that an entailment model is blind to. A faithful sentence can look the same, so they bind no judge."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from cragline.checker.case import account, breaks, condition, figures_in, keeps_to
from cragline.checker.claim import Assertion
from cragline.checker.kinds import promises
from cragline.checker.records import is_record
from cragline.checker.sources import Unit, bigrams, triples, words
from cragline.text.quantities import Quantity
from cragline.text.terms import Term, stems, terms

_CONDITIONS = stems("if unless except only wenn falls sofern außer nur 如 除")
#: The least share of a close copy's pairs of adjacent words that its source holds.
_CLOSE_COPY = 0.8


def doubts(claim: Assertion, reply: bool | None, question: str) -> Iterator[str]:
    """What is wrong with a claim, which opened with a yes or a no if `reply` is not None."""
    yield from _false_comparisons(claim)
    yield from _broken_limits(claim, question)
    yield from _dropped_conditions(claim, question)
    yield from _dropped_qualifiers(claim)
    yield from _blank_fields(claim)
    asked = re.split(r"(?<=[.!])\s+|\n", question.strip())[-1]
    if reply is not None and not _bears_out(claim, reply, asked):
        yield f'the sources do not bear out its "{"yes" if reply else "no"}"'


def _false_comparisons(claim: Assertion) -> Iterator[str]:
    """As in "day 45 is within the 30 days"."""
    for at, term in enumerate(claim.terms):
        link = [earlier.key for earlier in claim.terms[max(0, at - 2) : at] if earlier.clause == term.clause]
        subject = next((t for t in reversed(claim.terms[max(0, at - 4) : at]) if t.role == "number"), None)
        if subject and subject.clause == term.clause and {"is", "are", "was"} & set(link):
            holds = keeps_to(subject.quantity, claim.terms[at : at + 4])
            if holds is not None and holds == ("not" in link):
                yield f'its comparison of "{subject.text}" is wrong'


def _broken_limits(claim: Assertion, question: str) -> Iterator[str]:
    """Telling the asker that they can, when their own figure is outside the limit that the source sets."""
    rule = claim.sources[0].unit.terms
    if _is_negated([*claim.terms, *rule]) or not re.search(r"(?i)\byou can\b|\bso\b", claim.text):
        return
    # With no figure of its own, a claim does not even state the limit.
    told = claim.case if figures_in(claim.terms) else " ".join(account(question)[-3:])
    for term, figure in figures_in(terms(told, claim.german)):
        if figure.unit and breaks(figure, rule):
            yield f'the asker\'s "{term.text}" is outside the limit that the source sets'


def _dropped_conditions(claim: Assertion, question: str) -> Iterator[str]:
    """A copy of a source's sentence that stops short of its "if" or "unless"."""
    rule = claim.sources[0].unit.terms
    at = next((at for at, term in enumerate(rule) if term.key in ("if", "unless")), 0)
    is_cut = at and words(rule[:at]) == claim.words and not any(term.key in _CONDITIONS for term in claim.terms)
    left_out = condition(rule) - claim.words
    if is_cut and len(left_out) > 1 and not left_out & words(terms(question, claim.german)):
        clause = " ".join(term.text for term in rule[at:] if term.clause == rule[at].clause)
        yield f'it leaves out the condition "{clause}"'


def _dropped_qualifiers(claim: Assertion) -> Iterator[str]:
    """A close copy that says "unused leave" where its source says "unused sick leave"."""
    nearest, adjacent = claim.sources[0], bigrams(claim.terms)
    is_copy = len(adjacent & bigrams(nearest.unit.terms)) >= _CLOSE_COPY * len(adjacent)
    if not is_copy or claim.words - nearest.unit.own or is_record(nearest.passage.text):
        return
    for a, b, c in triples(nearest.unit.terms):
        is_phrase = a.matters and b.matters and c.matters and a.clause == c.clause and not b.text.endswith("ly")
        if is_phrase and (a.key, c.key) in adjacent and not words([b]) & claim.words:
            yield f'it leaves "{b.text}" out of "{a.text} {b.text} {c.text}"'


def _blank_fields(claim: Assertion) -> Iterator[str]:
    """A field with no value means that nobody knows, which a writer takes for "no"."""
    held = frozenset().union(*(source.unit.own for source in claim.sources))
    said = {term.key for term in claim.terms}
    valued = frozenset().union(*(source.unit.own for source in claim.evidence))
    blanks = {name: terms(name, claim.german) for source in claim.evidence for name in source.unit.blanks}
    openings = Counter(named[0].key for named in blanks.values() if named)
    for name, named in blanks.items():
        # A prefix that other fields have too, as in "order date" and "order status", is not what a writer calls it by.
        if len(named) > 1 and (openings[named[0].key] > 1 or named[0].key in valued):
            named = named[1:]
        if words(named) - held and {term.key for term in named} <= said:
            yield f'the record gives no value for "{name}"'


def _bears_out(claim: Assertion, reply: bool, question: str) -> bool:
    """Whether the grounds that follow a "Yes" or a "No" do not plainly say otherwise."""
    asked = terms(question, claim.german)
    if _is_negated(asked):
        return True
    restates = words(asked) <= claim.words
    if not reply:
        return not restates or _is_negated(claim.terms) or any(term.key in _CONDITIONS for term in claim.terms)
    if restates:
        return not _is_negated([term for term in claim.terms if term.clause == claim.terms[0].clause])
    if set(promises(question)) - set(promises(claim.text)):
        return False
    return all(_allows(claim, term.quantity) for term in asked if term.role == "number" and words([term]) - claim.words)


def _allows(claim: Assertion, figure: Quantity | None) -> bool:
    """Whether a claim has no figure that rivals the asker's, or gives it as a bound that theirs keeps to."""
    if not figure or not figure.unit:
        return True
    bounds = [keeps_to(figure, claim.terms[at : at + 4]) for at in range(len(claim.terms))]
    has_rival = any(term.quantity and term.quantity.dimension == figure.dimension for term in claim.terms)
    is_capped = re.search(r"(?i)\b(?:up to|least|most|maximum|minimum)\b", claim.text)
    return True in bounds or bool(is_capped) or not has_rival


def _is_negated(found: Sequence[Term]) -> bool:
    return any(term.role == "negation" for term in found)


def is_in_own_words(claim: Assertion) -> bool:
    """Whether each clause keeps to one source's words and their order, with its negations and conditions."""
    clauses = [list(clause) for _, clause in groupby(claim.terms, key=lambda term: term.clause)]
    conditions = {term.key for term in claim.sources[0].unit.terms} & _CONDITIONS
    return conditions <= {term.key for term in claim.terms} and all(
        any(_is_within(clause, source.unit) for source in claim.sources) for clause in clauses
    )


def _is_within(clause: Sequence[Term], unit: Unit) -> bool:
    remaining = iter(unit.terms)
    own = [term for term in clause if term.role != "filler" and not words([term]) & (unit.about - unit.own)]
    met = [next((theirs for theirs in remaining if _is_same(term, theirs)), None) for term in own]
    touched = {theirs.clause for theirs in met if theirs}
    negations = [term for term in unit.terms if term.role == "negation" and term.clause in touched]
    return None not in met and all(term in met for term in negations) and not _is_negated(terms(unit.context))


def _is_same(term: Term, other: Term) -> bool:
    return term.quantity.same(other.quantity) if term.quantity and other.quantity else term.key == other.key
