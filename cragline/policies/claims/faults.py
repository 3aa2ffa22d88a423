"""The exact checks: the one-word errors that overlap cannot see and a small model often misses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from cragline.policies.claims.claim import Claim
from cragline.policies.claims.sources import Source
from cragline.policies.claims.terms import Term, Terms, in_terms_of, keys, spelt, stems, terms


class Fault(NamedTuple):
    why: str
    #: False where a faithful paraphrase could look the same, so that a judge may still pass the claim.
    certain: bool = True


class Edit(NamedTuple):
    """A place where the claim departs from a source, with the same words on either side."""

    wrote: Terms
    source: Terms


_QUOTATION = re.compile(r'"([^"]+)"|“([^“”]+)”|„([^„“]+)“|「([^「」]+)」|«([^«»]+)»')
_ABOUT = stems("about around approximately roughly nearly almost some etwa rund 约")
_OVER, _UNDER = stems("over more above"), stems("under less fewer below")
_CONDITIONS = stems("if unless except provided wenn falls sofern außer")


def is_quote(claim: Claim) -> bool:
    """A whole source sentence, or the opening clauses of one where nothing that was cut could change their meaning."""
    said, source = [term.key for term in claim.terms], claim.sources[0].own
    held = [term.key for term in source]
    cut = source[len(said) :]
    if held[: len(said)] != said or (cut and cut[0].clause == source[len(said) - 1].clause):
        return False
    return not any(term.role == "negation" or term.key in _CHANGES_MEANING for term in cut)


def is_abridged(claim: Claim) -> bool:
    """Whether each clause has only words of one source, in that source's order."""

    def within(clause: Iterable[Term], source: Source) -> bool:
        remaining = (term.key for term in source.statement)
        context = source.about - keys(source.statement)
        return all(term.key in context or term.key in remaining for term in clause if term.role != "filler")

    clauses = [list(clause) for _, clause in groupby(claim.terms, key=lambda term: term.clause)]
    return all(any(within(clause, source) for source in claim.sources) for clause in clauses)


def edits(claim: Terms, source: Terms) -> list[Edit]:
    matcher = SequenceMatcher(None, [t.key for t in claim], [t.key for t in source], autojunk=False)
    steps = matcher.get_opcodes()
    found = []
    for i, (tag, a, b, c, d) in enumerate(steps):
        anchors = [step[2] - step[1] for step in steps[max(0, i - 1) : i + 2] if step[0] == "equal"]
        if tag != "equal" and sum(anchors) >= min(3, max(1, len(claim) - 1)):
            # A claim may begin or end in the middle of its source.
            c = max(c, d - (b - a)) if i == 0 and len(source) > len(claim) + 3 else c
            d = min(d, c + (b - a)) if i == len(steps) - 1 and len(source) > len(claim) + 3 else d
            found.append(Edit(claim[a:b], source[c:d]))
    return found


def unknown_numbers(claim: Terms, known: Terms) -> list[Term]:
    """The claim's numbers that the sources' passages do not hold, in that unit or an equal one."""
    return [t for i, t in enumerate(claim) if t.role == "number" and not any(_agrees(claim, i, k) for k in known)]


def _agrees(claim: Terms, i: int, known: Term) -> bool:
    said, true = claim[i].quantity, known.quantity
    if not said or not true:
        return False
    if said.same(true):
        return True
    hedges = {term.key for term in claim[max(0, i - 2) : i]}
    if said.unit != true.unit or not _is_rounded(said.value, true.value):
        return False
    return bool(hedges & (_ABOUT | (_OVER if true.value > said.value else _UNDER)))


def _is_rounded(said: float, true: float) -> bool:
    digits = f"{said:.6f}".rstrip("0")
    whole, _, fraction = digits.partition(".")
    step = 10.0 ** (-len(fraction) if fraction else len(whole) - len(whole.rstrip("0")))
    is_year = true % 1 == 0 and 1000 < true < 2100
    return not is_year and abs(said - true) < min(step, 0.1 * abs(true))


def swapped(claim: Terms, chosen: Sequence[Source], topic: set[str]) -> Iterator[Fault]:
    """A number or a name in the place of another, even if the sources hold it somewhere else."""
    best = chosen[0]
    for wrote, source in edits(claim, best.own):
        for role in ("number", "name"):
            new = [t for t in wrote if _plays(t, role) and not _is_form_of(t, source)]
            old = [t for t in source if _plays(t, role) and not _is_form_of(t, wrote)]
            if new and old and _is_swap(new, old, Edit(wrote, source), claim, chosen):
                yield Fault(f'the source says "{spelt(old)}", not "{spelt(new)}"')
    yield from _misplaced(claim, chosen, topic)


def _plays(term: Term, role: str) -> bool:
    return bool(term.quantity) if role == "number" else term.matters and term.text[0].isupper()


def _is_form_of(term: Term, others: Sequence[Term]) -> bool:
    if term.quantity:
        return any(o.quantity and term.quantity.same(o.quantity) for o in others)
    return term.key in keys(others) or (bool(_letters(term)) and _letters(term) in _initials(others))


def _is_swap(new: list[Term], old: list[Term], edit: Edit, claim: Terms, chosen: Sequence[Source]) -> bool:
    only_that = len(keys(edit.wrote)) <= min(len(new), 3) + 1 and len(keys(edit.source)) <= min(len(old), 3) + 1
    if not only_that or (
        all(term.role == "word" for term in (*new, *old)) and not new[0].quantity and not _runs_on(claim, new)
    ):
        return False
    if new[0].quantity and old[0].quantity and new[0].quantity.dimension != old[0].quantity.dimension:
        return len(edit.wrote) == len(edit.source) == 1
    at = claim.index(new[0])
    if _is_form_of(old[0], new) or _agrees(claim, at, old[0]):
        return False
    # Another source may say just this, of something else that the claim also speaks of.
    around = keys(claim[max(0, at - 3) : at + len(new) + 3]) - keys(new)
    if any(keys(new) <= keys(s.own) and (around & keys(s.own)) - chosen[0].about for s in chosen[1:]):
        return False
    # "Curie" may stand for a title's "Marie Curie" where the source goes on with "Marie".
    title = keys(terms(chosen[0].excerpt.passage.title))
    stands_alone = not any(t.key in title for t in (*claim[max(0, at - 1) : at], *claim[at + len(new) :][:1]))
    return not (keys(new) | keys(old) <= title and stands_alone)


def _runs_on(claim: Terms, opening: list[Term]) -> bool:
    """A sentence's first word has a capital anyway, but is a name if another follows it."""
    return any(term.role == "name" for term in claim[claim.index(opening[-1]) + 1 :][:1])


def _misplaced(claim: Terms, chosen: Sequence[Source], topic: set[str]) -> Iterator[Fault]:
    """A number taken from a sentence about something else, while the sentence about this gives another."""
    words = keys(t for t in claim if t.role != "number") | topic
    for term in claim:
        holders = [s for s in chosen if term.role == "number" and _is_form_of(term, s.statement)]
        for source in chosen if holders and term.quantity else ():
            labelled = [t for label, t in zip(source.own, source.own[1:], strict=False) if label.key in words]
            rivals = [t for t in source.own if _are_rivals(term, t, t in labelled) and not _is_form_of(t, claim)]
            if rivals and source not in holders and all(words & h.about < words & source.about for h in holders):
                yield Fault(f'the source says "{spelt(rivals[:1])}" of this, not "{term.text}"', certain=False)


def _are_rivals(said: Term, other: Term, labelled: bool) -> bool:
    """Whether both could measure one thing. A bare number is `labelled` by a word of the claim, as in "Seats: 8"."""
    if not said.quantity or not other.quantity or other.role != "number":
        return False
    if said.quantity.unit:
        return said.quantity.dimension == other.quantity.dimension or (labelled and not other.quantity.unit)
    return not other.quantity.unit and (labelled or len(said.text) == len(other.text) == 4)


def unknown_names(claim: Terms, known: Terms) -> list[Term]:
    """The claim's names that the passages hold neither as they are, nor abbreviated, nor spelt out."""
    held = {term.key for term in known}
    unknown = [term for term in claim if term.role == "name" and term.key not in held]
    spelt_out = "".join(short for term in known if (short := _letters(term)) and short in _initials(claim))
    return [t for t in unknown if not _abbreviates(t, claim, known) and (_letters(t) or t.text[0] not in spelt_out)]


def _abbreviates(term: Term, claim: Terms, known: Terms) -> bool:
    short = _letters(term)
    # Two letters are the initials of some pair of words in any text, so those must be names.
    among = known if len(short) > 2 else tuple(t for t in known if t.text[0].isupper())
    at = claim.index(term)
    return bool(short) and (short in _initials(among) or short in _initials(claim[max(0, at - 6) : at]))


def _letters(term: Term) -> str:
    """The letters of an abbreviation, or nothing if it is none."""
    return re.sub(r"[.s]", "", term.text) if re.fullmatch(r"(?:[A-Z]\.?){2,}s?", term.text) else ""


def _initials(found: Sequence[Term]) -> str:
    return "".join(term.text[0].upper() for term in found if term.matters)


def misquoted(text: str, known: Terms, german: bool) -> Iterator[Fault]:
    held = f" {' '.join(term.key for term in in_terms_of(terms(text, german), known))} "
    for quotation in _QUOTATION.finditer(text):
        for part in re.split(r"\.\.\.|…|\[[^\]]*\]", quotation[quotation.lastindex or 0]):
            quoted = [term.key for term in terms(part, german)]
            is_title = not german and not re.search(r"\b[a-z]{4}|[\u3400-\u9fff]", part)  # its names are checked
            if not is_title and f" {' '.join(quoted)} " not in held:
                yield Fault(f"the sources do not hold the quotation {quotation[0]}", certain=len(quoted) > 3)


def dropped_condition(claim: Terms, source: Source, context: set[str]) -> Iterator[Fault]:
    """The claim states flatly what its source says only under a condition."""
    if any(term.key in _CONDITIONS | _QUALIFIERS for term in claim):
        return
    for i, term in enumerate(source.own):
        if _opens_condition(source.own, i):
            clause = [t for t in source.own[i:] if t.clause == term.clause]
            rest = keys(t for t in source.own if t not in clause)
            condition = keys(clause[1:]) - rest
            if (
                condition
                and not condition & (keys(claim) | context)
                and len(keys(claim) & rest) >= 0.6 * len(keys(claim))
            ):
                yield Fault(f'it leaves out the condition "{" ".join(t.text for t in clause)}"', certain=False)


def dropped_limit(claim: Terms, source: Source) -> Iterator[Fault]:
    """The claim is its source cut short before a limit, as "shipping is free" is of "... on orders over $60"."""
    own, said = source.own, keys(claim)
    last = max((i for i, term in enumerate(own) if term.key in said), default=len(own))
    cut = [term for term in own[last:] if term.clause == own[last].clause]
    for bound, number in zip(cut, cut[1:], strict=False):
        is_limit = bound.key in _LIMITS and number.role == "number" and number.quantity and number.quantity.unit
        if is_limit and said <= source.about and not any(t.role == "number" or t.key in _QUALIFIERS for t in claim):
            yield Fault(f'it leaves out the limit "{bound.text} {number.text}"', certain=False)


_LIMITS = stems("over above under below within after")
_QUALIFIERS = stems("when whenever only long case cases depending certain some sometimes usually generally once")


def _opens_condition(source: Terms, i: int) -> bool:
    before, word, after = (source[j].text.lower() if 0 <= j < len(source) else "" for j in (i - 1, i, i + 1))
    if word == "provided":
        return after in ("that", "it", "they", "you", "the")
    if word == "if":
        return (
            before not in ("even", "as", "see", "check", "determine", "ask", "asked", "know") and after != "necessary"
        )
    return word in ("unless", "except", "wenn", "falls", "sofern", "außer") or word + after in (
        "onlywhen",
        "如果",
        "除非",
    )


_CHANGES_MEANING = _CONDITIONS | _QUALIFIERS | stems("but although claim allege say false myth according aber 但 如 除")
