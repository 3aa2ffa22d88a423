"""The local check: the exact checks, then an entailment model. It needs no chat model."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing

from cragline.checker.claim import Assertion, claim_of, premises
from cragline.checker.doubts import doubts, is_in_own_words
from cragline.checker.exact import exact_fault, verbatim
from cragline.checker.figures import Figure, unknown_figures
from cragline.checker.kinds import asserted, is_bare_reply, main_clauses, promises, reply_in
from cragline.checker.sentences import Sentence, parse
from cragline.checker.sources import closest, sources, words, written
from cragline.checker.support import Checking, Signals, new_terms, signals
from cragline.checker.verdict import Verdict
from cragline.core.answer import Label
from cragline.core.documents import Excerpt, Passage
from cragline.core.signals import Entailment
from cragline.text.excerpts import excerpts
from cragline.text.quantities import Quantity
from cragline.text.terms import is_german, spelt, terms

Entail = Callable[[Sequence[tuple[str, str]]], Awaitable[Sequence[Entailment]]]

_NO_CLAIM = Verdict(label="supported", support=1)
#: What the model is asked of a sentence that the sources do not support, and how sure it must be.
_SMALL_TALK = ("The speaker asks for information or confirmation.", "The speaker wishes someone well.")
_SURE = 0.9
_ADDRESSES_THE_ASKER = re.compile(r"(?i)\b(?:please|kindly|(?<!let )me|I|your?)\b|!$")
_POLITE = re.compile(r"(?i)\b(?:please|bitte|por favor|veuillez|per favore)\b(?! note| beachten)|^请(?!注意)")
_ASSENT = re.compile(r"(?i)\W*(?:sure|certainly|absolutely|of course|correct|(?:that's|you're) (?:right|correct))\W*$")
_OFFERS = re.compile(r"(?i)\b(?:would you like|do you want|(?:shall|can|may) (?:I|we) (?:give|send|add|offer))\b")
_YES_OR_NO = re.compile(
    r"(?i)(?:^|[.,!] )(?:is|are|was|does|do|did|will|(?:can|could|may)(?! you))\b(?!.*\bhelp\b).*\?$"
)


async def check(
    sentence: Sentence,
    *,
    before: Sequence[Sentence],
    evidence: Sequence[Passage],
    question: str,
    entail: Entail | None,
    settings: Checking = Checking(),
) -> Verdict:
    """The local verdict on a sentence. One that is supported and has no excerpts is no claim.

    Marker n is `evidence[n - 1]`. With no `entail`, only a sentence in its source's own words is supported.
    """
    claim = await asyncio.to_thread(examine, sentence, before, evidence, question, settings)
    if isinstance(claim, Verdict):
        return claim
    if not claim.sources or not claim.words:
        verdict = Verdict(label="unsupported", support=0, why="the sources say nothing of this", claim=claim.text)
    elif entail:
        verdict = await _weigh(claim, entail, settings)
    elif is_in_own_words(claim):
        verdict = _verdict(claim, "supported", settings.supported)
    else:
        verdict = _verdict(claim, "doubtful", settings.doubtful, "it is not in the source's own words")
    return _NO_CLAIM if verdict.label != "supported" and await _is_small_talk(sentence, entail) else verdict


async def check_all(
    text: str, *, evidence: Sequence[Passage], question: str, entail: Entail | None, settings: Checking = Checking()
) -> Verdict:
    """The verdict on the weakest sentence of `text`. A text that asserts nothing is not supported."""
    draft = parse(text, complete=True)
    verdicts = [
        await check(sentence, before=draft[:i], evidence=evidence, question=question, entail=entail, settings=settings)
        for i, sentence in enumerate(draft)
    ]
    claims = [verdict for verdict in verdicts if verdict is not _NO_CLAIM]
    nothing = Verdict(label="unsupported", support=0, why="it states nothing that could be checked")
    return min(claims, key=lambda verdict: (verdict.support, not verdict.excerpts), default=nothing)


def examine(
    sentence: Sentence, before: Sequence[Sentence], evidence: Sequence[Passage], question: str, settings: Checking
) -> Verdict | Assertion:
    """The verdict, if code alone can give it, and otherwise the claim to put to a model."""
    fault = exact_fault(sentence, before=before, evidence=evidence, question=question)
    if fault and fault.unsafe:
        return fault
    if figures := _unexplained_figures(sentence, before, evidence, question):
        fault = fault or Verdict(label="unsupported", support=0, why=f'the sources do not say "{figures[0].text}"')
    if sentence.kind == "code" and not fault:
        if not (prose := _prose_in(sentence.text, evidence)):
            return Verdict(label="supported", support=1, excerpts=_copied(sentence.text, evidence))
        sentence = Sentence(text=prose)
    if sentence.kind != "claim":
        return fault or _aside(sentence, evidence, question)
    if not fault and (quoted := verbatim(sentence, evidence=evidence)):
        return quoted
    if is_bare_reply(sentence.text):
        return _bare_reply(sentence, evidence, question, settings)
    claim = claim_of(sentence, before, evidence, question)
    if fault:
        return _verdict(claim, "unsupported", 0, fault.why)
    if claim.sources and (why := next(doubts(claim, reply_in(sentence.text)[0], question), None)):
        return _verdict(claim, "doubtful", settings.doubtful, why)
    return claim


def _unexplained_figures(
    sentence: Sentence, before: Sequence[Sentence], evidence: Sequence[Passage], question: str
) -> list[Figure]:
    """The figures that nobody gave, and that one step from the asker's does not give either."""
    unknown = unknown_figures(sentence, evidence=evidence, question=question)
    worked = claim_of(sentence, before, evidence, question).workings if unknown and sentence.kind == "claim" else ()
    return [figure for figure in unknown if not any(Quantity(figure.value, figure.unit).same(w.result) for w in worked)]


def _aside(sentence: Sentence, evidence: Sequence[Passage], question: str) -> Verdict:
    """What is no claim passes, unless it amounts to one: an "Of course!", or a heading or an offer with a promise."""
    if _ASSENT.match(sentence.text) and _YES_OR_NO.search(question.rpartition("\n")[2]):
        return Verdict(label="unsupported", support=0, why="it says yes to the question and gives no grounds")
    for word in promises(sentence.text if _OFFERS.search(sentence.text) else asserted(sentence.text)):
        if not any(word in written(passage).lower() for passage in evidence):
            return Verdict(label="unsupported", support=0, why=f'the sources do not say "{word}"')
    return _NO_CLAIM


def _bare_reply(sentence: Sentence, evidence: Sequence[Passage], question: str, settings: Checking) -> Verdict:
    asked, why = question.rpartition("\n")[2], "a bare yes or no gives no grounds"
    german = is_german(asked)
    grounds = tuple(
        source.excerpt for source in closest(terms(asked, german), words([]), sources(evidence, german), ())
    )
    if not grounds:
        return Verdict(label="unsupported", support=0, why=why)
    return Verdict(
        label="doubtful", support=settings.doubtful, why=why, excerpts=grounds, claim=f"{asked} {sentence.text}"
    )


def _prose_in(block: str, evidence: Sequence[Passage]) -> str:
    """The lines of a code block that are plain statements, and no source's."""
    lines = re.findall(r"(?m)^[A-Z][a-z]*(?:,? [^\W_]+){3,}[.!]?$", block)
    return " ".join(line for line in lines if not any(line in passage.text for passage in evidence))


def _copied(block: str, evidence: Sequence[Passage]) -> tuple[Excerpt, ...]:
    """Where a passage has every line of this code, and the sentence that introduces it there."""
    lines = [line.strip() for line in block.splitlines()[1:] if line.strip("`~ \t")]
    for passage in evidence:
        if lines and all(line in passage.text for line in lines):
            parts = excerpts(passage)
            held = [i for i, part in enumerate(parts) if any(line in part.quote for line in lines)]
            above = [parts[i - 1] for i in held[:1] if i and parts[i - 1].shown.endswith((":", "："))]
            return (*(parts[i] for i in held), *above)
    return ()


async def measured(claim: Assertion, entail: Entail) -> AsyncGenerator[Signals]:
    """A claim's signals beside each premise in turn. The model reads a premise only when its signals are asked for."""
    for premise in await asyncio.to_thread(premises, claim):
        views = await entail([(premise, hypothesis) for hypothesis in claim.hypotheses])
        found = signals(claim, min(views, key=lambda view: view.entails))
        yield found
        if found.swapped:
            return  # it is a copy of its nearest source, so the neighbours could only distract


async def _weigh(claim: Assertion, entail: Entail, settings: Checking) -> Verdict:
    support = 0.0
    async with aclosing(measured(claim, entail)) as each:
        async for found in each:
            support = max(support, settings.support(found))
            if support >= settings.supported:
                return _verdict(claim, "supported", support)
    new = new_terms(claim)
    why = f'the sources do not say "{spelt(new[:6])}"' if new else "it does not follow from the sources"
    return _verdict(claim, "doubtful" if support >= settings.doubtful else "unsupported", support, why)


async def _is_small_talk(sentence: Sentence, entail: Entail | None) -> bool:
    """Whether each clause only asks the asker for something or wishes them well, which no source could support."""
    text = asserted(sentence.text)
    if promises(text) or reply_in(sentence.text)[0] is not None or any(map(str.isdigit, text)):
        return False
    if entail is None:
        return bool(_POLITE.search(text))
    if not _ADDRESSES_THE_ASKER.search(text):
        return False
    for clause in main_clauses(text):
        views = await entail([(clause, hypothesis) for hypothesis in _SMALL_TALK])
        if max(view.entails for view in views) < _SURE:
            return False
    return True


def _verdict(claim: Assertion, label: Label, support: float, why: str = "") -> Verdict:
    quoted = tuple(source.excerpt for source in claim.sources)
    return Verdict(label=label, support=round(support, 4), why=why, excerpts=quoted, claim=claim.text)
