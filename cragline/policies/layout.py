"""Closing up a draft's Markdown around the sentences that were dropped from it."""

import re

from cragline.checker import Sentence
from cragline.core.evidence import Statement

_NUMBER = re.compile(r"(?P<indent>[ \t]*)(?P<n>\d+)(?=[.)]\s)")
#: A step that is numbered in its own words, and not by a Markdown list.
_STEP = re.compile(r"^(?P<before>[*_]*(?:Step )?)(?P<n>(?<=Step )\d+\b|\d+(?=、))")
_BULLET = re.compile(r"[-*+•.)]\s+$")


class Layout:
    """Takes a draft's sentences in order, and gives back what can be shown. Nothing that it gave is changed later.

    A dropped sentence hands on its paragraph break or bullet, and a list is counted without it. A heading, a lead-in or
    the head of a table waits until something is shown under it.
    """

    def __init__(self) -> None:
        #: The first of the dropped sentences whose place the next one may take.
        self._gap: Sentence | None = None
        #: By indent, how many numbered items have been dropped.
        self._skipped: dict[str, int] = {}
        self._waiting: list[tuple[Sentence, Statement]] = []
        self._after_drop = self._has_dropped = False
        self._last_step = 0
        self._last: Statement | None = None

    def drop(self, sentence: Sentence) -> None:
        self._gap, self._after_drop, self._has_dropped = self._place(sentence), True, True

    def keep(self, sentence: Sentence, statement: Statement) -> list[Statement]:
        place = self._place(sentence)
        while self._after_drop and self._waiting:
            if _is_under(self._waiting[-1][0], sentence, self._in_place_of(place, statement)):
                break
            self._skip(self._waiting.pop()[0])
        statement = self._in_place_of(place, statement)
        self._gap, self._after_drop = None, False
        self._waiting.append((sentence, statement))
        return [] if _opens(sentence, statement) else self.end()

    def end(self) -> list[Statement]:
        """The openers that still wait, unless what stood under them was dropped."""
        shown = []
        for _, statement in () if self._after_drop else self._waiting:
            statement = statement.replace(text=_STEP.sub(self._next_step, statement.text))
            self._last = statement.replace(lead=_spaced(statement.lead, self._last)) if self._last else statement
            shown.append(self._last)
        self._waiting = []
        return shown

    def _place(self, sentence: Sentence) -> Sentence:
        gap, lead = self._gap, sentence.lead
        if gap and "\n" not in lead:
            return gap
        if gap:
            self._skip(gap)
        if gap and "\n\n" in gap.lead and "\n\n" not in lead:
            lead = f"\n{lead}"
        if (number := _NUMBER.search(lead)) and number["n"] == "1":
            self._skipped[number["indent"]] = 0
        return sentence.replace(lead=lead)

    def _skip(self, item: Sentence) -> None:
        if number := _NUMBER.search(item.lead):
            self._skipped[number["indent"]] = self._skipped.get(number["indent"], 0) + 1

    def _next_step(self, step: re.Match[str]) -> str:
        self._last_step = min(int(step["n"]), self._last_step + 1) if self._has_dropped else int(step["n"])
        return f"{step['before']}{self._last_step}"

    def _in_place_of(self, place: Sentence, statement: Statement) -> Statement:
        def recounted(number: re.Match[str]) -> str:
            skipped = self._skipped.get(number["indent"], 0)
            return f"{number['indent']}{max(1, int(number['n']) - skipped)}" if skipped else number[0]

        if statement.text.startswith(("```", "~~~")):
            is_in_place = place.kind == "code" and statement.lead == place.lead
            return statement if is_in_place else statement.replace(lead="\n\n")
        if place.is_row and not statement.text.startswith("|"):
            statement = statement.replace(text="| " + statement.text.replace("|", r"\|") + " |")
        return statement.replace(lead=_NUMBER.sub(recounted, place.lead))


def _opens(sentence: Sentence, statement: Statement) -> bool:
    is_frame = sentence.kind == "aside" and (sentence.is_heading or sentence.is_row or sentence.is_rule)
    is_label = statement.verdict is None and re.fullmatch(r"\*\*[^*]+\*\*", statement.text) is not None
    return is_frame or is_label or statement.text.rstrip("*_ ").endswith((":", "："))


def _is_under(opener: Sentence, sentence: Sentence, statement: Statement) -> bool:
    """Whether a sentence still belongs to an opener, now that what stood between them is gone."""
    if opener.is_row:
        return statement.text.startswith("|") and sentence.kind != "aside"
    if opener.is_heading:
        return (
            0 < opener.lead.count("#") < sentence.lead.count("#") if sentence.is_heading else sentence.kind != "aside"
        )
    if _BULLET.search(opener.lead) and "\n" in statement.lead and _indent(statement.lead) <= _indent(opener.lead):
        return False  # the next item of the opener's own list
    is_item = _BULLET.search(statement.lead) or statement.text.startswith(("|", "```", "~~~"))
    return bool(is_item or opener.is_rule or (sentence.kind == "claim" and "\n\n" not in statement.lead))


def _indent(lead: str) -> int:
    line = lead.rpartition("\n")[2]
    return len(line) - len(line.lstrip())


def _spaced(lead: str, previous: Statement) -> str:
    """Code and rows keep their lines to themselves. Chinese and Japanese sentences follow without a space."""
    if "\n" not in lead and (lead.strip() or previous.text.endswith(("```", "~~~", "|"))):
        return "\n" + lead.lstrip() if lead.strip() else "\n\n"
    return lead if lead or previous.text.endswith(("。", "！", "？")) else " "
