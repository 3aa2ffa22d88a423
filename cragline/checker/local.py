"""The verdict on one sentence. The exact checks go first, and no score can overrule them."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence

from cragline.checker import faults, quotes
from cragline.checker.asides import copied, smuggled
from cragline.checker.claim import Claim, claim_of
from cragline.checker.conclusions import applied, conclude, misapplied, outcome_for
from cragline.checker.faults import Fault
from cragline.checker.kinds import is_bare_reply, reply_in
from cragline.checker.limits import reversed_bound
from cragline.checker.links import invented_address
from cragline.checker.markers import embeds
from cragline.checker.polarity import reversed_meaning
from cragline.checker.sentences import Sentence, parse
from cragline.checker.support import Checking, held, is_vetoed, pairs, signals
from cragline.checker.verdict import Verdict
from cragline.core.answer import Label
from cragline.core.documents import Passage
from cragline.core.signals import Entailment
from cragline.text.terms import PROMISES, keys, spelt, terms

Entail = Callable[[Sequence[tuple[str, str]]], Awaitable[Sequence[Entailment]]]

#: Characters, and words. Aligning a claim with its source takes time that grows faster than its length.
LONGEST_QUOTE, LONGEST_CLAIM = 4000, 200


async def check(
    sentence: Sentence,
    *,
    before: Sequence[Sentence],
    evidence: Sequence[Passage],
    question: str,
    entail: Entail | None,
    settings: Checking = Checking(),
) -> Verdict:
    """Marker n is `evidence[n - 1]`. With no `entail`, only a sentence in its source's own words is supported."""
    if sentence.kind != "code" and len(sentence.text) > LONGEST_QUOTE:
        why = f"it is longer than the {LONGEST_QUOTE} characters that can be checked as one sentence"
        return Verdict(label="unsupported", support=0, why=why, unsafe=True)
    if danger := _danger(sentence.text, evidence):
        return Verdict(label="unsupported", support=0, why=danger, unsafe=True)
    if sentence.kind != "claim" and (fault := next(smuggled(sentence, evidence, question), None)):
        return Verdict(label="unsupported", support=0, why=fault.why)
    if sentence.kind == "code":
        return Verdict(label="supported", support=1, excerpts=copied(sentence.text, evidence))
    if sentence.kind != "claim":
        return Verdict(label="supported", support=1)
    if is_bare_reply(sentence.text):
        grounds = claim_of(Sentence(text=question.rstrip("?？ ")), before, evidence)
        grounds = grounds._replace(alone=f"{question} {sentence.text}")
        return _failed(grounds, Fault("a bare yes or no gives no grounds", certain=False), settings)
    claim = claim_of(sentence, before, evidence, question)
    found = examine(claim, question, reply=reply_in(sentence.text)[0])
    if isinstance(found, Fault):
        return _failed(claim, found, settings)
    if found:
        return _verdict(claim, "supported", 1)
    if entail is None and quotes.is_abridged(claim):
        return _verdict(claim, "supported", settings.supported)
    if entail is None:
        return _failed(claim, Fault("it is not in the source's own words", certain=False), settings)
    return _weighed(claim, await entail(pairs(claim)), settings)


async def check_all(
    text: str, *, evidence: Sequence[Passage], question: str, entail: Entail | None, settings: Checking = Checking()
) -> Verdict:
    """The verdict on the weakest sentence of `text`. A text that asserts nothing is not supported."""
    draft = parse(text, complete=True)
    if not any(sentence.kind in ("claim", "code") for sentence in draft):
        draft = [Sentence(text=text.strip())]
    verdicts = [
        await check(sentence, before=draft[:i], evidence=evidence, question=question, entail=entail, settings=settings)
        for i, sentence in enumerate(draft)
    ]
    return min(verdicts, key=lambda verdict: (verdict.support, not verdict.excerpts))


def _danger(text: str, evidence: Sequence[Passage]) -> str | None:
    if embeds(text):
        return "an answer may not hold an image or active HTML"
    address = invented_address(text, evidence)
    return address and f"the sources do not hold the address {address}"


def examine(claim: Claim, question: str, reply: bool | None = None) -> Fault | bool:
    """What code alone can tell: a fault, True for a quote or a sound conclusion, or False if it takes a model."""
    if not claim.sources:
        return Fault("the sources say nothing of this")
    if reply is not None and not _agrees(reply, claim, question):
        return Fault(f'the sources do not bear out its "{"yes" if reply else "no"}"', certain=False)
    if quotes.is_quote(claim) and not claim.topic:
        return True
    if len(claim.terms) > LONGEST_CLAIM:
        return Fault(f"it is longer than the {LONGEST_CLAIM} words that can be checked as one", certain=False)
    if novel := faults.unknown_numbers(claim.terms, claim.known) or applied(claim, question):
        return conclude(claim, novel, question) or True
    return max(_faults(claim, question), key=lambda fault: fault.certain, default=None) or quotes.is_quote(claim)


def _faults(claim: Claim, question: str) -> Iterator[Fault]:
    yield from quotes.misquoted(claim)
    yield from faults.swapped(claim)
    yield from faults.misplaced(claim)
    yield from faults.grafted(claim)
    yield from faults.wrong_cell(claim)
    yield from reversed_meaning(claim.terms, claim.sources)
    yield from reversed_bound(claim)
    yield from quotes.reversed_sign(claim)
    yield from misapplied(claim, question)
    yield from quotes.dropped_condition(claim, question)
    yield from quotes.dropped_limit(claim)
    yield from faults.spliced(claim)
    unknown = faults.unknown_names(claim.terms, claim.known)
    if names := [name for name in unknown if not faults.is_shorthand(name, claim.text)]:
        yield Fault(f'the sources do not name "{spelt(names)}"', certain=False)


def _agrees(reply: bool, claim: Claim, question: str) -> bool:
    """Whether nothing in the sources speaks against a "Yes" or a "No" to this question."""
    if (outcome := outcome_for(question, claim)) is not None:
        return outcome == reply
    asked = terms(re.split(r"(?<=[.!])\s+", question.strip())[-1], claim.german)
    if any(term.role == "negation" for term in asked):
        return True
    differs = bool(
        any(reversed_meaning(asked, claim.sources))
        or faults.unknown_numbers(asked, claim.known)
        or faults.unknown_names(asked, claim.known)
        or keys(asked) & PROMISES - keys(claim.known)
    )
    holds_back = any(term.role == "negation" or term.text == "only" for term in claim.terms)
    restates = keys(asked) <= keys(claim.terms) and not holds_back
    return not differs if reply else differs or not restates


def _weighed(claim: Claim, entailments: Sequence[Entailment], settings: Checking) -> Verdict:
    measured = signals(claim, entailments)
    support = settings.support(measured)
    if is_vetoed(claim, measured):
        support = min(support, (settings.supported + settings.doubtful) / 2)
    if support >= settings.supported:
        return _verdict(claim, "supported", support)
    novel = [term for term in claim.terms if term.matters and term.key not in keys(claim.known)]
    why = f'the sources do not say "{spelt(novel[:6])}"' if novel else "it does not follow from the sources"
    return _verdict(claim, "doubtful" if support >= settings.doubtful else "unsupported", support, why)


def _failed(claim: Claim, fault: Fault, settings: Checking) -> Verdict:
    """A doubt is worth a judge's time, or the source's sentence in its place, only if the two are about one thing."""
    claim = claim._replace(sources=sorted(claim.sources, key=lambda source: source is not fault.source))
    if fault.certain or not claim.sources or held(claim) < 0.4:
        return _verdict(claim, "unsupported", 0, fault.why)
    return _verdict(claim, "doubtful", settings.doubtful, fault.why)


def _verdict(claim: Claim, label: Label, support: float, why: str = "") -> Verdict:
    excerpts = tuple(source.excerpt for source in claim.sources)
    return Verdict(label=label, support=round(support, 4), why=why, excerpts=excerpts, claim=claim.alone)
