"""What becomes of a checked draft: which sentences stay, which give way to their source, and which go."""

import re
from collections.abc import Sequence
from itertools import takewhile

from cragline.checker import Sentence, Verdict, defuse
from cragline.core.documents import Excerpt
from cragline.core.evidence import Statement
from cragline.core.record import Record
from cragline.policies.layout import close_up
from cragline.text.terms import keys, terms

#: The prompt's numbers are not the answer's, so a source may be named only by a marker.
_BY_NUMBER = re.compile(r"^According to (?:the )?[Ss]ource \d+, (\S)")


class Editing(Record):
    #: Mark each claim's verdict in `Answer.claims`, and show the draft all the same, but for what is unsafe.
    observe_only: bool = False
    #: Ask the judge model about every claim, in place of the local entailment model.
    judge_checks_all: bool = False
    #: Bounds on `Judged.relevance`. A draft that passed whole needs one claim above `on_topic`. One that did not needs
    #: one above `answering`, and so does each source sentence that stands in for a doubtful claim.
    on_topic: float = -6.0
    answering: float = -2.5


class Judged(Record):
    sentence: Sentence
    verdict: Verdict
    #: How well it answers the question, apart from whether it is true: the reranker's logit for its source, less that
    #: for the best sentence of the evidence. None when that cannot be scored.
    relevance: float | None = None

    @property
    def failed(self) -> bool:
        return self.verdict.label == "unsupported"

    def reaches(self, relevance: float) -> bool:
        return self.relevance is None or self.relevance >= relevance

    @property
    def is_claim(self) -> bool:
        return self.sentence.kind == "claim" or bool(self.verdict.excerpts)


def quotation(excerpt: Excerpt, lead: str = " ") -> Statement:
    if excerpt.passage.layout == "code":
        ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", excerpt.shown))])
        return Statement(text=f"{ticks}\n{excerpt.shown}\n{ticks}", lead="\n\n", excerpts=(excerpt,))
    return Statement(text=defuse(" ".join(excerpt.shown.split())), lead=lead, excerpts=(excerpt,))


def edit(draft: Sequence[Judged], editing: Editing) -> list[Statement]:
    """The statements that may be shown. A longer draft only adds to the list."""
    if editing.observe_only:
        return [as_written(judged) for judged in draft if not judged.verdict.unsafe]
    return [statement for _, statement in _kept(draft, editing)]


def repaired(first: Sequence[Judged], repair: Sequence[Judged]) -> list[Judged]:
    """The first draft, with each new claim of the repair after the failed sentence that is most like it."""
    failed = [index for index, judged in enumerate(first) if judged.failed]
    stood = [judged.sentence.text for judged in first if judged.verdict.label == "supported"]
    mends: dict[int, list[Judged]] = {}
    for new in (one for one in repair if one.is_claim and not any(_same(one.sentence.text, text) for text in stood)):
        words = keys(terms(new.sentence.text))
        at = max(failed, key=lambda index: len(words & keys(terms(first[index].sentence.text))))
        lead = "\n\n" if new.sentence.kind == "code" else " "
        mends.setdefault(at, []).append(new.replace(sentence=new.sentence.replace(lead=lead)))
    return [one for index, judged in enumerate(first) for one in (judged, *mends.get(index, ()))]


def answers(draft: Sequence[Judged], editing: Editing) -> bool:
    """Whether what survives of a finished draft answers the question."""
    if editing.observe_only:
        return any(judged.is_claim and not judged.verdict.unsafe for judged in draft)
    whole = all(judged.verdict.label == "supported" and judged.sentence.kind != "gap" for judged in draft)
    return _any_above(draft, editing, editing.on_topic if whole else editing.answering)


def settled(draft: Sequence[Judged], editing: Editing, *, has_judge: bool) -> list[Statement]:
    """The start of an unfinished draft that nothing to come can change, once it is sure to be part of an answer."""
    may_change = {"supported": False, "doubtful": has_judge, "unsupported": not editing.observe_only}
    start = list(takewhile(lambda judged: not may_change[judged.verdict.label], draft))
    surely = max(editing.answering, editing.on_topic)
    sure = answers(start, editing) if editing.observe_only else _any_above(start, editing, surely)
    return edit(start, editing) if sure else []


def _any_above(draft: Sequence[Judged], editing: Editing, relevance: float) -> bool:
    return any(judged.is_claim and judged.reaches(relevance) for judged, _ in _kept(draft, editing))


def _kept(draft: Sequence[Judged], editing: Editing) -> list[tuple[Judged, Statement]]:
    safe: list[Statement | None] = []
    for judged in draft:
        statement = _made_safe(judged, editing, orphaned=judged.sentence.leans_back and None in safe[-1:])
        safe.append(None if statement and _repeats(statement, safe) else statement)
    laid_out = close_up([(judged.sentence, statement) for judged, statement in zip(draft, safe, strict=True)])
    return [(draft[index], statement) for index, statement in laid_out]


def as_written(judged: Judged) -> Statement:
    return Statement(
        text=_BY_NUMBER.sub(lambda opening: opening[1].upper(), judged.sentence.text),
        lead=judged.sentence.lead,
        excerpts=() if judged.failed else judged.verdict.excerpts,
        verdict=judged.verdict.label if judged.is_claim or judged.failed else None,
        support=judged.verdict.support,
    )


def _made_safe(judged: Judged, editing: Editing, *, orphaned: bool) -> Statement | None:
    """`orphaned`: its pronoun would now point at the wrong sentence, or at none."""
    if judged.verdict.label == "supported" and not orphaned:
        return as_written(judged)
    if judged.failed or not judged.reaches(editing.answering):
        return None
    source = quotation(judged.verdict.excerpts[0], judged.sentence.lead)
    return None if orphaned and Sentence(text=source.text).leans_back else source


def _repeats(statement: Statement, earlier: Sequence[Statement | None]) -> bool:
    return bool(statement.verdict) and any(one and _same(one.text, statement.text) for one in earlier)


def _same(text: str, other: str) -> bool:
    return text.casefold().split() == other.casefold().split()
