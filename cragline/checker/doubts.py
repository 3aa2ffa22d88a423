"""Errors that an entailment model is blind to. A faithful sentence can look the same, so they bind no judge."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from cragline.checker.claim import Claim
from cragline.checker.kinds import promises
from cragline.checker.sources import Unit, words
from cragline.text.quantities import Quantity
from cragline.text.terms import Term, stems, terms

_BELOW = stems("within inside under below less fewer")
_ABOVE = stems("over above more past beyond outside")
_CONDITIONS = stems("if unless except only wenn falls sofern außer nur 如 除")


def doubts(claim: Claim, reply: bool | None, question: str) -> Iterator[str]:
    """What is wrong with a claim, which opened with a yes or a no if `reply` is not None."""
    yield from _false_comparisons(claim)
    yield from _broken_limits(claim)
    yield from _blank_fields(claim)
    asked = re.split(r"(?<=[.!])\s+|\n", question.strip())[-1]
    if reply is not None and not _bears_out(claim, reply, asked):
        yield f'the sources do not bear out its "{"yes" if reply else "no"}"'


def _false_comparisons(claim: Claim) -> Iterator[str]:
    """As in "day 45 is within the 30 days"."""
    for at, term in enumerate(claim.terms):
        link = [earlier.key for earlier in claim.terms[max(0, at - 2) : at] if earlier.clause == term.clause]
        subject = next((t for t in reversed(claim.terms[max(0, at - 4) : at]) if t.role == "number"), None)
        if subject and subject.clause == term.clause and {"is", "are", "was"} & set(link):
            holds = _compare(subject.quantity, claim.terms[at : at + 4])
            if holds is not None and holds == ("not" in link):
                yield f'its comparison of "{subject.text}" is wrong'


def _broken_limits(claim: Claim) -> Iterator[str]:
    """Telling the asker that they can, when their own figure is outside the limit that the source sets."""
    rule = claim.sources[0].unit.terms
    if _is_negated([*claim.terms, *rule]) or not re.search(r"(?i)\byou can\b|\bso\b", claim.text):
        return
    for term in terms(claim.case, claim.german):
        kept = {_compare(term.quantity, rule[at : at + 4]) for at in range(len(rule))}
        if term.role == "number" and term.quantity and term.quantity.unit and kept == {None, False}:
            yield f'the asker\'s "{term.text}" is outside the limit that the source sets'


def _compare(figure: Quantity | None, bound: Sequence[Term]) -> bool | None:
    """Whether a figure keeps to a bound such as "within the 30 days". None if the terms set it no bound."""
    limit = next((term.quantity for term in bound if term.role == "number"), None)
    if not figure or not limit or figure.dimension != limit.dimension or bound[0].key not in _BELOW | _ABOVE:
        return None
    if figure.size == limit.size:
        return bound[0].key in stems("within inside")
    return (figure.size < limit.size) == (bound[0].key in _BELOW)


def _blank_fields(claim: Claim) -> Iterator[str]:
    """A field with no value means that nobody knows, which a writer takes for "no"."""
    held = frozenset().union(*(source.unit.own for source in claim.sources))
    for name in (name for source in claim.evidence for name in source.unit.blanks):
        named = words(terms(name, claim.german))
        if named and named <= claim.words and not named <= held:
            yield f'the record gives no value for "{name}"'


def _bears_out(claim: Claim, reply: bool, question: str) -> bool:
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


def _allows(claim: Claim, figure: Quantity | None) -> bool:
    """Whether a claim has no figure that rivals the asker's, or gives it as a bound that theirs keeps to."""
    if not figure or not figure.unit:
        return True
    bounds = [_compare(figure, claim.terms[at : at + 4]) for at in range(len(claim.terms))]
    has_rival = any(term.quantity and term.quantity.dimension == figure.dimension for term in claim.terms)
    is_capped = re.search(r"(?i)\b(?:up to|least|most|maximum|minimum)\b", claim.text)
    return True in bounds or bool(is_capped) or not has_rival


def _is_negated(found: Sequence[Term]) -> bool:
    return any(term.role == "negation" for term in found)


def is_in_own_words(claim: Claim) -> bool:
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
