"""Conclusions from a rule in the sources and the user's own case, with the arithmetic done in code."""

import re
from collections.abc import Iterator, Sequence

from cragline.checker.claim import Claim
from cragline.checker.faults import Fault, misplaced
from cragline.checker.kinds import clauses
from cragline.checker.limits import ABOVE, BELOW, DENIALS, STRICT, Limit, bound_on, denies, limit_for
from cragline.text.quantities import Quantity
from cragline.text.terms import PROMISES, Term, Terms, keys, spelt, stems, terms

_MEETS = stems("meet satisfy reach")
_COMPARES = (BELOW | ABOVE | _MEETS) - stems("minimum maximum")
_LIMIT = stems("window limit period deadline threshold minimum maximum requirement")
_OUTCOMES = DENIALS | stems("eligible qualify possible")
_SPARE, _OVERDUE = stems("left remain another need short more"), stems("over past late beyond exceed")
_SUM, _PRODUCT = stems("total altogether together"), stems("total cost pay come would will get receive is")
#: What a conclusion may say without the sources: the words of reasoning, which carry no fact about the world.
_REASONING = stems(
    """required policy rule allowed ago day old time fall mean case only already fine okay good news apply given
    buy purchase order arrive deliver receive take work cover accept amount make today go ahead price save
    liegt frist daher noch tag"""
).union(BELOW, ABOVE, _MEETS, _LIMIT, _OUTCOMES, _SPARE, _SUM, _PRODUCT)

_OWN_CASE = re.compile(r"(?i)\b(?:i|my|me|we|our|ich|mein\w*)\b|\bday \d|\bago\b|我")
_HEARSAY = re.compile(r"(?i)\b(?:heard|read|told|said|says|think|thought|believe|true|correct|policy|window|limit)\b")
_APPLIES = re.compile(r"(?i)\b(?:since|because|as|so|given|ago|after|(?:day|at|with) \d+|your|you(?:'re|'ve| are))\b")
_POSSESSION = re.compile(r"(?i)\b(?:my|our|(?:bought|ordered|got|received|return) (?:an?|the|these|this|some)) (\w+)")


def applied(claim: Claim, question: str) -> list[Term]:
    """The user's numbers that the claim sets against a limit, even if the sources happen to hold them too."""
    if not _APPLIES.search(claim.text):
        return []
    nearest = claim.sources[0].own
    facts = [term for term in nearest if term.quantity and not bound_on(term, nearest)]
    givens = _givens(question, claim.german)
    mine = [term for term in claim.terms if _among(term, givens) and not _among(term, facts)][:1]
    return [term for term in mine if limit_for(term, claim.sources) and not bound_on(term, claim.terms)]


def conclude(claim: Claim, novel: Sequence[Term], question: str) -> Fault | None:
    """What is wrong with a claim whose `novel` numbers do not come from its sources, if anything is."""
    givens = _givens(question, claim.german)
    mine = [term for term in novel if _among(term, givens)]
    worked = [term for term in novel if term not in mine]
    if invented := [term for term in worked if not _is_worked_out(term, claim, givens)]:
        return Fault(f'the sources do not say "{spelt(invented)}"')
    if worked and denies(claim.terms) != denies(claim.sources[0].own) and not keys(claim.terms) & DENIALS:
        return Fault("the outcome does not follow from the numbers", certain=False)
    for term in [] if worked else mine:
        if fault := _against_its_limit(term, claim, question):
            return fault
    if extra := _unreasoned(claim, mine, question):
        return Fault(f'the sources do not say "{spelt(extra)}"', certain=False)
    return next(misplaced(claim, skip=novel), None)


def misapplied(claim: Claim, question: str) -> Iterator[Fault]:
    """Telling the user that they can, with no word of the limit that their own number breaks."""
    grants = re.search(r"(?i)\byou(?:'re|'ll| can| may| are| will)\b", claim.text) and not denies(claim.terms)
    flatly = not any(term.role == "number" for term in claim.terms)
    if grants and flatly and outcome_for(question, claim._replace(sources=claim.sources[:1])) is False:
        yield Fault("the user's own number is outside the source's limit", certain=False)


def outcome_for(question: str, claim: Claim) -> bool | None:
    """Yes or no, where the question sets the user's number against a limit in the sources."""
    givens = _givens(question, claim.german) if _OWN_CASE.search(question) else []
    limits = (limit_for(term, claim.sources) for term in givens)
    return next((limit.allows for limit in limits if limit), None)


def _told(question: str, german: bool) -> list[Terms]:
    """The clauses in which the user gives a number of their own. What they have heard of the rules is not one."""
    own = [text for text, _ in clauses(question) if not _HEARSAY.search(text) or re.search(r"\bago\b|day \d", text)]
    read = [terms(text, german) for text in own]
    return [clause for clause in read if any(term.role == "number" for term in clause)]


def _givens(question: str, german: bool) -> list[Term]:
    return [term for clause in _told(question, german) for term in clause if term.role == "number"]


def _among(term: Term, others: Sequence[Term]) -> bool:
    return any(term.quantity and other.quantity and term.quantity.same(other.quantity) for other in others)


def _is_worked_out(term: Term, claim: Claim, givens: Sequence[Term]) -> bool:
    """Whether one step, of the kind that the claim's words call for, leads from a user's number and a source's."""
    said = {term.key for term in claim.terms}
    named = [t for source in claim.sources for t in source.own if t.key in said]
    stated = [t.quantity for t in (*claim.sources[0].own, *named) if t.quantity and t.role == "number"]
    results = (r for given in givens if given.quantity for s in stated for r in _results(given.quantity, s, said))
    return any(term.quantity and term.quantity.same(Quantity(round(r.value, 2), r.unit)) for r in results)


def _results(mine: Quantity, theirs: Quantity, said: set[str]) -> Iterator[Quantity]:
    if theirs.unit == "percent":
        share = mine.value * theirs.value / 100
        yield from (Quantity(value, mine.unit) for value in (share, mine.value - share, mine.value + share))
    elif mine.dimension == theirs.dimension:
        converted = mine.size / Quantity(1, theirs.unit).size
        if said & (_SPARE if converted < theirs.value else _OVERDUE):
            yield Quantity(abs(theirs.value - converted), theirs.unit)
        if said & _SUM:
            yield Quantity(theirs.value + converted, theirs.unit)
    elif said & _PRODUCT:
        yield Quantity(mine.value * theirs.value, theirs.unit)


def _against_its_limit(term: Term, claim: Claim, question: str) -> Fault | None:
    applies = bool(_APPLIES.search(claim.text) and _OWN_CASE.search(question))
    only_asked = Fault(f'"{term.text}" is in the question, but not in the sources', certain=not applies)
    limit = limit_for(term, claim.sources, claim.terms)
    word = _comparison(claim.terms, term, limit) if limit else None
    if not limit or not (word or applies):
        return only_asked
    if word:
        affirmed = not any(t.role == "negation" and t.clause == word.clause for t in claim.terms)
        if affirmed != _holds(word, limit):
            return Fault(f'"{term.text}" is {"not " * affirmed}{word.text} "{limit.number.text}"')
    outcome = [t for t in claim.terms if not word or t.clause not in (word.clause, term.clause)]
    if not denies(outcome) and not keys(outcome) & (limit.source.about | _OUTCOMES):
        return None if word else only_asked
    follows = denies(outcome) != limit.allows
    return None if follows else Fault(f'that does not follow from "{term.text}" and "{limit.number.text}"')


def _comparison(claim: Terms, term: Term, limit: Limit) -> Term | None:
    """The word between the user's number and the limit by which the claim compares them."""
    after = claim[claim.index(term) + 1 :]
    end = next((i for i, t in enumerate(after) if _among(t, [limit.number]) or t.key in _LIMIT), 0)
    return next((t for t in reversed(after[:end]) if t.key in _COMPARES), None)


def _holds(word: Term, limit: Limit) -> bool:
    if word.key in _MEETS:
        return limit.is_met
    return (limit.excess < 0) == (word.key in BELOW) if limit.excess else word.key not in STRICT


def _unreasoned(claim: Claim, mine: Sequence[Term], question: str) -> list[Term]:
    """The words that come from neither the rule, nor the user's account of their case, nor reasoning."""
    limits = [limit.source for term in mine if (limit := limit_for(term, claim.sources, claim.terms))]
    rules = [source for source in claim.sources if source in (limits or claim.sources[:1]) or not denies(source.own)]
    things = keys(terms(" ".join(_POSSESSION.findall(question)), claim.german))
    allowed = _REASONING.union(things, *(source.about for source in rules))
    echoed = keys(term for clause in _told(question, claim.german) for term in clause) - PROMISES
    retelling = {term.clause for term in mine}
    words = [term for term in claim.terms if term.role in ("word", "name") and term.key not in allowed]
    return [term for term in words if not (term.clause in retelling and term.key in echoed)]
