"""What becomes of a checked draft: which sentences stay, which give way to their source, and which go."""

import re
from collections.abc import Sequence
from itertools import takewhile

from cragline.core.documents import Excerpt
from cragline.core.evidence import Statement
from cragline.core.record import Record
from cragline.policies.claims import Sentence, Verdict, defuse


class Editing(Record):
    #: Mark each claim's verdict in `Answer.claims`, and show the draft all the same.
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
    shown: list[Statement] = []
    gap = ""
    for judged in draft:
        statement = _as_written(judged) if editing.observe_only else _made_safe(judged, editing)
        if statement is None or (statement.verdict and any(_repeats(statement, earlier) for earlier in shown)):
            gap = gap or judged.sentence.lead
            continue
        # A dropped sentence hands on its paragraph break or bullet.
        keeps_lead = "\n" in statement.lead or not (gap.strip() or "\n" in gap)
        lead = statement.lead if keeps_lead else gap
        shown.append(statement.replace(lead=lead if lead[:1].isspace() or not shown or _joins(shown) else f" {lead}"))
        gap = ""
    return shown


def repaired(first: Sequence[Judged], repair: Sequence[Judged]) -> list[Judged]:
    """The first draft, with the repair's claims where its first failure stood."""
    at = next(index for index, judged in enumerate(first) if judged.failed)
    return [*first[: at + 1], *(judged for judged in repair if judged.is_claim), *first[at + 1 :]]


def answers(draft: Sequence[Judged], editing: Editing) -> bool:
    """Whether what survives of a finished draft answers the question."""
    if editing.observe_only:
        return any(judged.is_claim for judged in draft)
    whole = all(judged.verdict.label == "supported" and judged.sentence.kind != "gap" for judged in draft)
    return _any_above(draft, editing.on_topic if whole else editing.answering)


def settled(draft: Sequence[Judged], editing: Editing, *, has_judge: bool) -> list[Statement]:
    """The start of an unfinished draft that nothing to come can change, once it is sure to be part of an answer."""
    may_change = {"supported": False, "doubtful": has_judge, "unsupported": not editing.observe_only}
    start = list(takewhile(lambda judged: not may_change[judged.verdict.label], draft))
    sure = (
        answers(start, editing) if editing.observe_only else _any_above(start, max(editing.answering, editing.on_topic))
    )
    return edit(start, editing) if sure else []


def _any_above(draft: Sequence[Judged], relevance: float) -> bool:
    kept = (judged for judged in draft if judged.is_claim and not judged.failed)
    return any(judged.reaches(relevance) for judged in kept)


def _as_written(judged: Judged) -> Statement:
    return Statement(
        text=judged.sentence.text,
        lead=judged.sentence.lead,
        excerpts=() if judged.failed else judged.verdict.excerpts,
        verdict=judged.verdict.label if judged.is_claim or judged.failed else None,
        support=judged.verdict.support,
    )


def _made_safe(judged: Judged, editing: Editing) -> Statement | None:
    match judged.verdict.label:
        case "supported":
            return _as_written(judged)
        case "doubtful" if judged.reaches(editing.answering):
            return quotation(judged.verdict.excerpts[0], judged.sentence.lead)
        case _:
            return None


def _repeats(statement: Statement, earlier: Statement) -> bool:
    return statement.text.casefold().split() == earlier.text.casefold().split()


def _joins(shown: Sequence[Statement]) -> bool:
    """Whether the next sentence follows without a space, as in Chinese and Japanese."""
    return shown[-1].text.endswith(("。", "！", "？"))
