"""Conclusions from a rule in the sources and the user's own case, with the arithmetic done here and not by a model."""

import math
import re
from collections.abc import Iterator, Sequence

from cragline.policies.claims.claim import Claim
from cragline.policies.claims.faults import Fault
from cragline.policies.claims.kinds import clauses
from cragline.policies.claims.quantities import Quantity
from cragline.policies.claims.sources import Source
from cragline.policies.claims.terms import Term, Terms, keys, stems, terms

_BELOW = stems(
    "within inside under below less fewer short shorter before most maximum max up until innerhalb unter bis"
)
_ABOVE = stems("over above more past beyond outside exceed after longer older least minimum later über mindestens ab")
_STRICT = stems("under below less fewer before over above more past beyond exceed after longer older later unter über")
_MEETS = stems("meet satisfy reach")
_DENIES = stems("ineligible unable late expired closed missed passed")
_LEFT = stems("left remain another still need short extra additional over past late by difference save carry")
_TOTAL = stems("total altogether cost pay come would will be get receive together")
#: What a conclusion may say without the sources: the words of reasoning, which carry no fact about the world.
_REASONING = (_BELOW | _ABOVE | _MEETS | _DENIES | _LEFT | _TOTAL) | stems(
    """window period limit deadline threshold requirement required policy rule allowance allowed eligible qualify
    ago day old time fall mean case only already possible fine okay good news unfortunately therefore apply given
    buy purchase order arrive deliver receive use take work cover accept amount make today go ahead longer price
    liegt frist also daher noch tag"""
)
_OWN_CASE = re.compile(r"\b(?:i|my|me|we|our|ich|mein\w*)\b|\bday \d|我", re.IGNORECASE)
_HEARSAY = re.compile(
    r"\b(?:heard|read|told|said|says|think|thought|believe|right|true|correct|policy|window|limit)\b", re.I
)
_APPLIES = re.compile(
    r"(?i)\b(?:since|because|as|so|given|ago|day \d+|at \d+|with \d+|for \d+|after|your|you(?:'re|'ve| are| have been))\b"
)
_POSSESSION = re.compile(r"\b(?:my|our|(?:bought|ordered|got|received|return) (?:an?|the|these|this|some)) (\w+)", re.I)


def givens(question: str, german: bool) -> list[Term]:
    """The numbers that the user gives of their own case. What they have heard about the rules is not among them."""
    if not _OWN_CASE.search(question):
        return []
    own = [
        clause for clause, _ in clauses(question) if not _HEARSAY.search(clause) or re.search(r"\bago\b|day \d", clause)
    ]
    return [term for clause in own for term in terms(clause, german) if term.role == "number"]


def applied(claim: Claim, question: str) -> list[Term]:
    """The user's numbers that the claim sets against a limit, whether or not the sources happen to hold them too."""
    given = givens(question, claim.german) if _APPLIES.search(claim.text) else []
    mine = [term for term in claim.terms if _among(term, given) and limit_for(term, claim.sources)]
    stated = [t for t in claim.sources[0].own if t.quantity and not _bound(claim.sources[0].own, t)]
    return [
        term
        for term in mine[:1]
        if not _among(term, stated) and not _bound(claim.terms[: claim.terms.index(term) + 1], term)
    ]


def conclude(case: Claim, novel: Sequence[Term], question: str) -> Fault | bool:
    """For a claim with numbers that its sources lack: True if it follows, a fault if not, False if it is no conclusion."""
    text, claim, chosen, german = case.text, case.terms, case.sources, case.german
    given = givens(question, german)
    mine = [term for term in novel if _among(term, given)]
    stated = [term for source in chosen for term in source.own if term.role == "number"]
    worked = [term for term in novel if term not in mine]
    if not given or not all(_is_worked_out(term, claim, given, stated) for term in worked):
        return False
    faults = [] if worked else list(_against_the_limit(text, claim, mine, chosen))
    if worked and _negated(claim) != _negated(chosen[0].own) and not keys(claim) & _DENIES:
        faults.append(Fault("the outcome does not follow from the numbers", certain=False))
    things = keys(terms(" ".join(_POSSESSION.findall(question)), german))
    allowed = _REASONING.union(things, *(source.about for source in chosen))
    own = {term.clause for term in mine}
    echoed = keys(
        t
        for clause, _ in clauses(question)
        if not _HEARSAY.search(clause)
        for t in terms(clause, german)
        if any(g.text in clause for g in given)
    )
    extra = [
        t
        for t in claim
        if t.role in ("word", "name")
        and t.key not in allowed
        and not (t.clause in own and t.key in echoed and t.key not in _LOADED)
    ]
    if extra:
        faults.append(Fault(f'the sources do not say "{extra[0].text}"', certain=False))
    return faults[0] if faults else True


_LOADED = stems("free full always guaranteed")


def _among(term: Term, others: Sequence[Term]) -> bool:
    return any(term.quantity and other.quantity and term.quantity.same(other.quantity) for other in others)


def _is_worked_out(term: Term, claim: Terms, given: Sequence[Term], stated: Sequence[Term]) -> bool:
    """Whether one step, of the kind that the claim's words call for, leads from the user's number and a source's."""
    said = {t.key for t in claim}
    results = (
        result
        for mine in given
        for theirs in stated
        if mine.quantity and theirs.quantity
        for result in _results(mine.quantity, theirs.quantity, said)
    )
    return any(term.quantity and term.quantity.same(result) for result in results)


def _results(mine: Quantity, theirs: Quantity, said: set[str]) -> Iterator[Quantity]:
    if theirs.unit == "percent":
        share = mine.value * theirs.value / 100
        yield from (Quantity(round(value, 2), mine.unit) for value in (share, mine.value - share, mine.value + share))
    elif mine.dimension == theirs.dimension:
        mine_in_theirs = mine.size / Quantity(1, theirs.unit).size
        spare = theirs.value - mine_in_theirs
        if said & (
            stems("left remain another need short more") if spare > 0 else stems("over past late beyond exceed")
        ):
            yield Quantity(round(abs(spare), 6), theirs.unit)
        if said & stems("total altogether together"):
            yield Quantity(round(theirs.value + mine_in_theirs, 6), theirs.unit)
    elif said & _TOTAL:
        yield Quantity(round(mine.value * theirs.value, 6), theirs.unit)


def _against_the_limit(text: str, claim: Terms, mine: Sequence[Term], chosen: Sequence[Source]) -> Iterator[Fault]:
    for term in mine:
        found = limit_for(term, chosen, claim)
        compared = _comparison(claim, term, found[1]) if found else None
        if not found or not (compared or _APPLIES.search(text)):
            yield Fault(f'"{term.text}" is in the question, but not in the sources')
            continue
        source, limit = found
        inside = is_inside(term, source, limit)
        if compared and compared[0] != _holds(compared[1], term, limit, inside):
            yield Fault(
                f'"{term.text}" is not {compared[1].text} "{limit.text}"'
                if compared[0]
                else f'"{term.text}" is {compared[1].text} "{limit.text}"'
            )
        outcome = [t for t in claim if not compared or t.clause != compared[1].clause]
        states_outcome = keys(t for t in outcome if t.clause != term.clause or not compared) & (
            source.about | stems("eligible qualify possible") | _DENIES
        )
        if (states_outcome or _negated(outcome)) and _negated(outcome) != (_denies(source, limit) == inside):
            yield Fault(f'that does not follow from "{term.text}" and the source\'s "{limit.text}"')
        elif not compared and not states_outcome:
            yield Fault(f'"{term.text}" is in the question, but not in the sources')


def limit_for(term: Term, chosen: Sequence[Source], claim: Terms = ()) -> tuple[Source, Term] | None:
    """The bound in the sources that the user's number is measured against: the one that the claim names, if any."""
    limits = [
        (source, other)
        for source in chosen
        for other in source.own
        if other.role == "number" and _sizes(term, other) and _bound(source.own, other)
    ]
    return max(limits, key=lambda found: _among(found[1], claim), default=None)


def _sizes(a: Term, b: Term) -> tuple[float, float] | None:
    """Both in one unit. Months have no fixed length, so they compare with days only when the gap is wider than that."""
    if not a.quantity or not b.quantity or "date" in (a.quantity.dimension, b.quantity.dimension):
        return None
    if a.quantity.dimension == b.quantity.dimension:
        return a.quantity.size, b.quantity.size
    if not a.quantity.unit and b.quantity.unit == "year":
        return a.quantity.value, b.quantity.value
    if {a.quantity.dimension, b.quantity.dimension} != {"time", "months"}:
        return None
    x, y = (q.size * (30.4 * 86400 if q.dimension == "months" else 1) for q in (a.quantity, b.quantity))
    return None if math.isclose(x, y, rel_tol=0.08) else (x, y)


def _bound(found: Terms, limit: Term) -> tuple[bool, bool] | None:
    """Whether the source's number is a ceiling, and whether the number itself is left out."""
    at = found.index(limit)
    for i in (at - 1, at - 2, at - 3, at + 2):
        if 0 <= i < len(found) and found[i].key in _BELOW | _ABOVE and (i < at or found[i - 1].key == "or"):
            negated = i > 0 and found[i - 1].role == "negation"
            return (found[i].key in _BELOW) != negated, found[i].key in _STRICT and i < at and not negated
    return (True, False) if keys(found) & stems("window limit deadline maximum warranty valid allowance") else None


def is_inside(term: Term, source: Source, limit: Term) -> bool:
    """Whether the user's number meets the condition that the source's number sets."""
    (mine, theirs), (ceiling, strict) = _sizes(term, limit) or (0, 0), _bound(source.own, limit) or (True, False)
    return not strict if mine == theirs else (mine < theirs) == ceiling


def _comparison(claim: Terms, term: Term, limit: Term) -> tuple[bool, Term] | None:
    """The word by which the claim compares the two, and whether it affirms it."""
    at = claim.index(term)
    named = next((i for i, t in enumerate(claim) if t is not term and _among(t, [limit])), None)
    ends = [
        i for i, t in enumerate(claim) if i > at and t.key in stems("window limit period deadline threshold minimum")
    ]
    end = named if named is not None and named > at else ends[0] if ends else None
    for i in reversed(range(at + 1, end or 0)):
        if claim[i].key in _BELOW | _ABOVE | _MEETS and claim[i].key not in stems("minimum maximum"):
            return not _negated([t for t in claim[:i] if t.clause == claim[i].clause]), claim[i]
    return None


def _holds(word: Term, term: Term, limit: Term, inside: bool) -> bool:
    mine, theirs = _sizes(term, limit) or (0, 0)
    if word.key in _MEETS:
        return inside
    if mine == theirs:
        return word.key not in _STRICT | stems("outside short")
    return (mine < theirs) == (word.key in _BELOW)


def _negated(found: Sequence[Term]) -> bool:
    return any(term.role == "negation" or term.key in _DENIES for term in found)


def _denies(source: Source, limit: Term) -> bool:
    """Whether meeting the source's condition means "no", as in "no refunds after 30 days"."""
    own = source.own
    at = own.index(limit)
    return _negated(
        [
            t
            for i, t in enumerate(own)
            if t.clause == limit.clause and not (at - 3 <= i < at and own[i + 1].key in _STRICT)
        ]
    )


def outcome_for(question: str, chosen: Sequence[Source], german: bool) -> bool | None:
    """Yes or no, where the question sets the user's number against a limit in the sources."""
    for term in givens(question, german):
        if found := limit_for(term, chosen):
            return is_inside(term, *found) != _denies(*found)
    return None
