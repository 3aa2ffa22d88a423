"""A draft as sentences, whole or while it is still being written."""

import re
from collections.abc import Iterator

from cragline.checker.kinds import Kind, is_bare_reply, is_heading, kind_of
from cragline.checker.markers import blank_code, marker_runs, take_markers
from cragline.checker.sources import LEANS_BACK
from cragline.core.record import Record
from cragline.core.sentences import sentences

_LEAD = re.compile(r"(?:(?:\A|\s*\n)[ \t]*(?:(?:[-*+•>]|\d{1,2}[.)]|#{1,6})[ \t]+)+)?\s*")
_FENCE = re.compile(r"`{3,}(?![^\n]*`)|~{3,}")
#: A line that stops mid-sentence and goes on in lower case was wrapped, not ended.
_LINE_END = re.compile(r"(?<![\w,])\n|\n(?![a-z])|\Z")
#: A full stop, what closes with it, and then the next word, which is all that may decide whether a sentence ended.
_STOP = re.compile(
    r"""[.!?…]+["'”’)*_\0]*(?=\s+(?P<word>[\u3400-\u9fff]|[^\s\0\u3400-\u9fff]+))"""
    r"""|[。！？]+[”’」）*\0]*(?=\s*(?P<sign>[^\s。！？”’」）*\0]))"""
)
_LOOK_BACK = 80
_UNFINISHED = re.compile(r"[\[［【][^\]］】\n]*\Z|\]\([^\s()]*\Z")
_RULE = re.compile(r"[ \t|:]*(?:---|\*\*\*|___|-[ :]*\|)[-*_ \t\r|:]*")


class Sentence(Record):
    #: The white space, bullet, number or heading mark before it.
    lead: str = ""
    #: Without its markers.
    text: str
    markers: tuple[int, ...] = ()
    #: `aside`: a courtesy, a question, headings, or a lead-in with no facts. `gap`: "the sources don't say".
    kind: Kind = "claim"

    @property
    def leans_back(self) -> bool:
        """Whether it opens with a pronoun."""
        return self.kind == "claim" and bool(LEANS_BACK.match(self.text))

    @property
    def is_heading(self) -> bool:
        return self.kind == "aside" and is_heading(self.text, self.lead)

    @property
    def is_row(self) -> bool:
        return self.text.startswith("|")

    @property
    def is_rule(self) -> bool:
        """A line across the page, or under a table's headings."""
        return bool(_RULE.fullmatch(self.text))


def parse(draft: str, *, complete: bool) -> list[Sentence]:
    """The sentences of `draft`. Until it is `complete`, only those that no further text can change."""
    return list(_read(draft if complete else _settled(draft), complete))


def _settled(draft: str) -> str:
    """`draft` without a last word, marker or piece of code that may still grow."""
    head, newline, line = draft.rpartition("\n")
    while True:
        blanked = blank_code(line)
        still_open = _UNFINISHED.search(blanked) or re.search("`", blanked) or re.search("``", line)
        shorter = line[: still_open.start()] if still_open else line
        shorter = re.sub(r"(?<![^\s\u3400-\u9fff])[^\s\u3400-\u9fff]+\Z", "", shorter)
        if shorter == line:
            return head + newline + line
        line = shorter


def _read(draft: str, complete: bool) -> Iterator[Sentence]:
    at, in_table = 0, False
    while (start := _after_lead(draft, at)) < len(draft):
        lead = draft[at:start]
        in_table = in_table and lead.count("\n") == 1
        fence = _FENCE.match(draft, start) if at == 0 or "\n" in lead else None
        end = _end_of_code(draft, fence) if fence else _end_of_sentence(draft, start)
        if not complete and not _is_final(draft, end):
            return
        text, markers = (draft[start:end], ()) if fence else take_markers(draft[start:end])
        kind = "code" if fence else kind_of(text, lead)
        if text.startswith("|") and not in_table:
            below, line_end, _ = draft[end + 1 :].partition("\n")
            if not complete and not line_end:
                return
            kind = "aside" if "|" in below and _RULE.fullmatch(below) else kind
        if text.strip(" .。"):
            yield Sentence(lead=lead, text=text, markers=markers, kind=kind)
        in_table = text.startswith("|")
        at = end


def _is_final(draft: str, end: int) -> bool:
    may_be_wrapped = draft[end:] == "\n" and re.match(r"[\w,]", draft[end - 1])
    return end < len(draft) and not may_be_wrapped


def _after_lead(draft: str, at: int) -> int:
    return lead.end() if (lead := _LEAD.match(draft, at)) else at


def _end_of_code(draft: str, fence: re.Match[str]) -> int:
    closing = re.compile(rf"\n[ \t]*{fence[0]}{fence[0][0]}*(?=[ \t\r]*(?:\[\d+\])*(?:\n|\Z))").search(
        draft, fence.end()
    )
    return closing.end() if closing and (closing.end() == len(draft) or "\n" in draft[closing.end() :]) else len(draft)


def _end_of_sentence(draft: str, start: int) -> int:
    line_end = _LINE_END.search(draft, start)
    line = draft[start : line_end.start() if line_end else None]
    if line.startswith("|"):
        return start + len(line)
    masked = _mask(line)
    for stop in _STOP.finditer(masked):
        seen = masked[max(0, stop.start() - _LOOK_BACK) : stop.end(stop.lastgroup or 0)].replace("\0", "")
        following = len(seen) - len(stop["word"] or stop["sign"])
        # "Yes." stays with the sentence that gives its grounds, and stands or falls with it.
        if any(a == following for a, _ in sentences(seen)) and not is_bare_reply(seen[:following]):
            return start + stop.end()
    return start + len(line)


def _mask(line: str) -> str:
    masked = blank_code(line)
    for run in marker_runs(line):
        masked = masked[: run.start()] + "\0" * len(run[0]) + masked[run.end() :]
    return masked
