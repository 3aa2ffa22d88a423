"""Using a source's own words: when that settles a claim, and when what was left out changes the meaning."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from cragline.checker.claim import Claim
from cragline.checker.faults import Fault
from cragline.checker.sources import Source
from cragline.text.terms import Term, Terms, in_terms_of, keys, stems, terms

_QUOTATION = re.compile(r'"([^"]+)"|“([^“”]+)”|„([^„“]+)“|「([^「」]+)」|«([^«»]+)»')
_CONDITIONS = stems("if unless except provided wenn falls sofern außer 如 除")
_QUALIFIERS = stems("when whenever only long case depending certain some sometimes usually generally once")
_RESERVATIONS = _CONDITIONS | _QUALIFIERS | stems("but although claim allege say false myth according aber 但")
_LIMITS = stems("over above under below within after")


def is_quote(claim: Claim) -> bool:
    """A whole source sentence, or its opening clauses where nothing that was cut could change their meaning."""
    source = claim.sources[0]
    kept, cut = source.own[: len(claim.terms)], source.own[len(claim.terms) :]
    if [term.key for term in kept] != [term.key for term in claim.terms] or (cut and cut[0].clause == kept[-1].clause):
        return False
    return not any(term.role == "negation" or term.key in _RESERVATIONS for term in cut) and not any(
        reversed_sign(claim)
    )


def reversed_sign(claim: Claim) -> Iterator[Fault]:
    """Signs are not terms, so "< 5" and "> 5" would pass for each other."""
    source = claim.sources[0].excerpt.shown.replace(" ", "")
    for sign, number in re.findall(r"([<>≤≥]) ?(\d[\d.]*\d|\d)", claim.text):
        if sign + number not in source and any(other + number in source for other in "<>≤≥"):
            yield Fault(f'the source does not say "{sign} {number}"')


def is_abridged(claim: Claim) -> bool:
    """Whether each clause has only the words of one source, in that source's order."""
    clauses = [list(clause) for _, clause in groupby(claim.terms, key=lambda term: term.clause)]
    return all(any(_is_within(clause, source) for source in claim.sources) for clause in clauses)


def _is_within(clause: Iterable[Term], source: Source) -> bool:
    remaining = (term.key for term in source.statement)
    context = source.about - keys(source.statement)
    return all(term.key in context or term.key in remaining for term in clause if term.role != "filler")


def misquoted(claim: Claim) -> Iterator[Fault]:
    for quotation in _QUOTATION.finditer(claim.text):
        for part in re.split(r"\.\.\.|…|\[[^\]]*\]", quotation[quotation.lastindex or 0]):
            quoted = terms(part, claim.german)
            is_title = not claim.german and not re.search(r"\b[a-z]{4}|[\u3400-\u9fff]", part)  # checked as names
            if not is_title and _joined(quoted) not in _joined(in_terms_of(quoted, claim.known)):
                yield Fault(f"the sources do not hold the quotation {quotation[0]}", certain=len(quoted) > 3)


def _joined(found: Terms) -> str:
    return "".join(f" {term.key}" for term in found) + " "


def dropped_condition(claim: Claim, question: str) -> Iterator[Fault]:
    """The claim states flatly what its source says only under a condition, which the user has not mentioned."""
    own, said = claim.sources[0].own, keys(claim.terms)
    if any(term.key in _CONDITIONS | _QUALIFIERS for term in claim.terms):
        return
    mentioned = said | keys(terms(question, claim.german))
    for i in (i for i in range(len(own)) if _opens_condition(own, i)):
        clause = [term for term in own[i:] if term.clause == own[i].clause]
        rest = keys(term for term in own if term not in clause)
        condition = keys(clause[1:]) - rest
        if condition and not condition & mentioned and len(said & rest) >= 0.6 * len(said):
            yield Fault(f'it leaves out the condition "{" ".join(term.text for term in clause)}"', certain=False)


def _opens_condition(source: Terms, i: int) -> bool:
    before, word, after = (source[j].text.lower() if 0 <= j < len(source) else "" for j in (i - 1, i, i + 1))
    if word == "provided":
        return after in ("that", "it", "they", "you", "the")
    if word == "if":
        return before not in ("even", "as", "see", "check", "determine", "ask", "asked") and after != "necessary"
    return word in ("unless", "except", "wenn", "sofern", "außer") or word + after in ("onlywhen", "如果", "除非")


def dropped_limit(claim: Claim) -> Iterator[Fault]:
    """The claim is its source cut short before a limit, as "shipping is free" is of "... on orders over $60"."""
    source, said = claim.sources[0], keys(claim.terms)
    if not said <= source.about or any(term.role == "number" or term.key in _QUALIFIERS for term in claim.terms):
        return
    last = max((i for i, term in enumerate(source.own) if term.key in said), default=len(source.own))
    for bound, number in pairwise(term for term in source.own[last:] if term.clause == source.own[last].clause):
        if bound.key in _LIMITS and number.role == "number" and number.quantity and number.quantity.unit:
            yield Fault(f'it leaves out the limit "{bound.text} {number.text}"', certain=False)
