"""Checking a draft's sentences: the exact checks, then the verifying call, or the local check in its place."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from cragline.checker import Sentence, Verdict, check, exact_fault, parse, verbatim
from cragline.checker.verifier import Kind
from cragline.core.record import digest
from cragline.core.signals import Entailment
from cragline.graph.action_claims import action_claims, may_write
from cragline.graph.grounds import Grounds
from cragline.graph.turn import Draft, Turn
from cragline.graph.verifier import Distrust, rulings, verifier
from cragline.policies.editing import Judged
from cragline.runtime import calls
from cragline.runtime.gate import Step

_RAW_RECORD = re.compile(r"""\{\s*["'][\w -]+["']\s*:|^[\w -]{1,40}: [^;]{1,200}; [\w -]{1,40}: """)


class CheckResult(NamedTuple):
    judged: tuple[Judged, ...]
    #: What became of the verifying call, where one was due: `trusted`, or the code of the `distrust`.
    verifier: str | None = None
    distrust: Distrust | None = None


class _Unreadable(Exception):
    """No entailment model can be had for this sentence."""


@dataclass
class Repeats:
    """Leaves out a sentence that its paragraph already has, as when a small model goes round in a circle."""

    count: int = 0
    _paragraph: set[str] = field(default_factory=set)

    def without(self, sentences: Iterable[Sentence]) -> list[Sentence]:
        kept = []
        for sentence in sentences:
            if "\n" in sentence.lead:
                self._paragraph.clear()
            if sentence.text.casefold() in self._paragraph:
                self.count += 1
            else:
                self._paragraph.add(sentence.text.casefold())
                kept.append(sentence)
        return kept


def sentences_of(draft: Draft, repeats: Repeats) -> list[Judged | Sentence]:
    """The draft's sentences, with the verdicts that they have so far."""
    return [*draft.judged, *repeats.without(parse(draft.text, complete=draft.complete))[len(draft.judged) :]]


async def checked(
    step: Step, grounds: Grounds, draft: Sequence[Judged | Sentence], *, locally: bool = False
) -> CheckResult:
    """Give a verdict to each sentence that has none."""
    if locally or not verifier(grounds.turn):
        return CheckResult(await _by_the_local_check(step, grounds, draft))
    if any(isinstance(item, Sentence) for item in draft):
        draft = await asyncio.to_thread(_by_code, grounds, draft)
    if not any(isinstance(item, Sentence) for item in draft):
        return CheckResult(tuple(item for item in draft if isinstance(item, Judged)))
    found = await rulings(step, grounds, draft)
    if isinstance(found, Distrust):
        return CheckResult(await _by_the_local_check(step, grounds, draft), found.code, found)
    ruled = [found.get(at, item) for at, item in enumerate(draft)]
    # What is left are the sentences whose quotations were not found.
    return CheckResult(await _by_the_local_check(step, grounds, ruled), "trusted")


def by_code(grounds: Grounds, sentence: Sentence, before: Sequence[Sentence], *, may_pass: bool) -> Judged | None:
    """A certain fault, or with `may_pass` a verbatim quotation. None if it takes a model to tell."""
    verdict = _internals(grounds, sentence) or exact_fault(
        sentence, before=before, evidence=grounds.passages, question=grounds.askers_words
    )
    if verdict is None and may_pass:
        verdict = verbatim(sentence, evidence=grounds.current)
    return Judged(sentence=sentence, verdict=verdict, kind="fact", by="code") if verdict else None


def passes_quotations(turn: Turn) -> bool:
    """A document's "Your refund has been sent" would be a false claim of an effect, however exactly it is copied."""
    return not (may_write(turn) or turn.settings.editing.judge_checks_all)


async def by_the_local_check(step: Step, grounds: Grounds, sentence: Sentence, before: Sequence[Sentence]) -> Judged:
    async def entail(pairs: Sequence[tuple[str, str]]) -> Sequence[Entailment]:
        # Named by content: after a crash the model writes other sentences, which must not meet these records.
        views = await step.branch(f"entail-{digest(list(pairs))[:12]}").call(calls.entail(pairs, "draft_checker"))
        if views is None:
            raise _Unreadable
        return views

    turn = grounds.turn
    against = partial(
        check,
        sentence,
        before=before,
        evidence=grounds.current,
        question=grounds.askers_words,
        settings=turn.settings.checking,
    )
    try:
        verdict = _internals(grounds, sentence) or await against(entail=entail)
    except _Unreadable:
        verdict = await against(entail=None)
    kind: Kind = "fact" if verdict.excerpts or verdict.label != "supported" else "neither"
    return action_claims(turn).marked(Judged(sentence=sentence, verdict=verdict, kind=kind, by="local"))


async def _by_the_local_check(step: Step, grounds: Grounds, draft: Sequence[Judged | Sentence]) -> tuple[Judged, ...]:
    judged: list[Judged] = []
    before: list[Sentence] = []
    for item in draft:
        judged.append(item if isinstance(item, Judged) else await by_the_local_check(step, grounds, item, before))
        before.append(judged[-1].sentence)
    return tuple(judged)


def _by_code(grounds: Grounds, draft: Sequence[Judged | Sentence]) -> list[Judged | Sentence]:
    """Only an unbroken run of quotations from the start passes, since other words can change what one means."""
    items: list[Judged | Sentence] = []
    before: list[Sentence] = []
    may_pass = passes_quotations(grounds.turn)
    for item in draft:
        if isinstance(item, Sentence):
            item = by_code(grounds, item, before, may_pass=may_pass) or item
        may_pass = may_pass and isinstance(item, Judged) and item.by == "code"
        items.append(item)
        before.append(item.sentence if isinstance(item, Judged) else item)
    return items


def _internals(grounds: Grounds, sentence: Sentence) -> Verdict | None:
    """The fault of showing a tool's name, or a record as the tool gave it."""
    turn = grounds.turn
    if not turn.tools or turn.settings.editing.quote_tools:
        return None
    names = {card.name for card in turn.tools if "_" in card.name} & set(re.findall(r"[\w-]+", sentence.text))
    documents = (passage.text for passage in grounds.passages if passage.kind != "tool")
    if names and not any(name in text for text in documents for name in names):
        return Verdict(label="unsupported", support=0, why="it names a tool; say it in plain words")
    results = [" ".join(passage.text.split()) for passage in grounds.passages if passage.kind == "tool"]
    for line in (line for line in sentence.text.splitlines() if _RAW_RECORD.search(line)):
        fields = " ".join(line[max(line.find("{"), 0) :].split()).rstrip(".`")
        if any(fields in result or fields.replace("; ", " ") in result for result in results):
            return Verdict(label="unsupported", support=0, why="it is a raw record; say it in plain words")
    return None
