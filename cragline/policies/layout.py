"""Closing up a draft's Markdown around the sentences that were dropped from it."""

import re
from collections.abc import Iterator, Sequence

from cragline.checker import Sentence
from cragline.core.evidence import Statement

_NUMBER = re.compile(r"(?P<indent>[ \t]*)(?P<n>\d+)(?=[.)]\s)")
_BULLET = re.compile(r"[-*+•.)]\s+$")

#: A sentence of the draft, and what is shown in its place.
Edited = tuple[Sentence, Statement | None]


def close_up(draft: Sequence[Edited]) -> list[tuple[int, Statement]]:
    """What is shown, by its place in the draft. A longer draft only adds to the list."""
    shown: list[tuple[int, Statement]] = []
    for index, statement in _without_empty_openers(draft, _with_leads(draft)):
        lead = _spaced(statement.lead, shown[-1][1]) if shown else statement.lead
        shown.append((index, statement.replace(lead=lead)))
    return shown


def _with_leads(draft: Sequence[Edited]) -> Iterator[tuple[int, Statement]]:
    """A dropped sentence hands on its paragraph break, bullet or row, and a list is counted without it."""
    gap: Sentence | None = None
    skipped: dict[str, int] = {}
    for index, (sentence, statement) in enumerate(draft):
        if gap is None or "\n" in sentence.lead:
            lead = sentence.lead
            if gap and (number := _NUMBER.search(gap.lead)):
                skipped[number["indent"]] = skipped.get(number["indent"], 0) + 1
            if gap and "\n\n" in gap.lead and "\n\n" not in lead:
                lead = f"\n{lead}"
            if (number := _NUMBER.search(lead)) and number["n"] == "1":
                skipped[number["indent"]] = 0
            gap = sentence.replace(lead=lead)
        if statement:
            yield index, _in_place_of(gap, statement, skipped)
            gap = None


def _in_place_of(place: Sentence, statement: Statement, skipped: dict[str, int]) -> Statement:
    def recounted(number: re.Match[str]) -> str:
        return f"{number['indent']}{max(1, int(number['n']) - skipped.get(number['indent'], 0))}"

    if statement.text.startswith(("```", "~~~")):
        return statement if place.kind == "code" and statement.lead == place.lead else statement.replace(lead="\n\n")
    if place.is_row and not statement.text.startswith("|"):
        statement = statement.replace(text="| " + statement.text.replace("|", r"\|") + " |")
    return statement.replace(lead=_NUMBER.sub(recounted, place.lead))


def _without_empty_openers(
    draft: Sequence[Edited], kept: Iterator[tuple[int, Statement]]
) -> Iterator[tuple[int, Statement]]:
    """A heading, a lead-in or the head of a table waits until something is shown under it."""
    waiting: list[tuple[int, Statement]] = []
    for index, statement in kept:
        sentence = draft[index][0]
        while waiting and waiting[-1][0] < index - 1 and not _is_under(draft[waiting[-1][0]][0], sentence, statement):
            waiting.pop()
        waiting.append((index, statement))
        if not _opens(sentence, statement):
            yield from waiting
            waiting = []


def _opens(sentence: Sentence, statement: Statement) -> bool:
    is_frame = sentence.kind == "aside" and (sentence.is_heading or sentence.is_row or sentence.is_rule)
    return is_frame or statement.text.rstrip("*_ ").endswith((":", "："))


def _is_under(opener: Sentence, sentence: Sentence, statement: Statement) -> bool:
    """Whether a sentence still belongs to an opener, now that what stood between them is gone."""
    if opener.is_row:
        return statement.text.startswith("|") and sentence.kind != "aside"
    if opener.is_heading:
        return (
            0 < opener.lead.count("#") < sentence.lead.count("#") if sentence.is_heading else sentence.kind != "aside"
        )
    is_item = _BULLET.search(statement.lead) or statement.text.startswith(("|", "```", "~~~"))
    return bool(is_item or opener.is_rule or (sentence.kind == "claim" and "\n\n" not in statement.lead))


def _spaced(lead: str, previous: Statement) -> str:
    """Code and rows keep their lines to themselves. Chinese and Japanese sentences follow without a space."""
    if "\n" not in lead and (lead.strip() or previous.text.endswith(("```", "~~~", "|"))):
        return "\n" + lead.lstrip() if lead.strip() else "\n\n"
    return lead if lead or previous.text.endswith(("。", "！", "？")) else " "
