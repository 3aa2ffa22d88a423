"""A draft as sentences, whole or while it is still being written."""

import re

from cragline.checker.kinds import Kind, is_bare_reply, is_heading, kind_of
from cragline.checker.markers import blank_code, marker_runs, take_markers
from cragline.checker.sources import LEANS_BACK
from cragline.core.record import Record
from cragline.text.sentences import sentences

#: Characters. A longer sentence is not checked, and not shown.
LONGEST_SENTENCE = 4000
_STRIDE = 256
_BULLETS = r"[ \t]*(?:(?:[-*+•>]|\d{1,2}[.)]|#{1,6})[ \t]+)+"
_LEAD = re.compile(rf"(?:\s*\n{_BULLETS})?\s*")
_FIRST_LEAD = re.compile(rf"(?:(?:\s*\n)?{_BULLETS})?\s*")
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


class Splitter:
    """Reads a draft piece by piece, in time that is linear in its length however it is cut."""

    def __init__(self) -> None:
        #: What follows the last final sentence.
        self._rest = ""
        self._length_when_read = 0
        self._at_start = True
        self._in_table = False

    def feed(self, piece: str) -> list[Sentence]:
        """Return the sentences that `piece` makes final."""
        final: list[Sentence] = []
        for at in range(0, len(piece), _STRIDE):
            self._rest += piece[at : at + _STRIDE]
            # A long unfinished block is read again only once it has grown by an eighth.
            if len(self._rest) < 2 * _STRIDE or len(self._rest) >= self._length_when_read * 9 / 8:
                final += self._take(complete=False)
        return final

    def finish(self, complete: bool) -> list[Sentence]:
        """Return the remaining sentences. A draft that is not `complete` loses its unfinished last one."""
        return self._take(complete)

    def _take(self, complete: bool) -> list[Sentence]:
        draft = self._rest if complete else _settled(self._rest)
        taken, at = [], 0
        while found := self._next(draft, at, complete):
            sentence, at = found
            self._at_start, self._in_table = False, sentence.is_row
            if sentence.text.strip(" .。"):
                taken.append(sentence)
        self._rest = self._rest[at:]
        self._length_when_read = len(self._rest)
        return taken

    def _next(self, draft: str, at: int, complete: bool) -> tuple[Sentence, int] | None:
        """The sentence that follows `at` and where it ends, if it is final."""
        start = _after_lead(draft, at, self._at_start)
        if start >= len(draft):
            return None
        lead = draft[at:start]
        fence = _FENCE.match(draft, start) if self._at_start or "\n" in lead else None
        end = _end_of_code(draft, fence) if fence else _end_of_sentence(draft, start)
        if not complete and not _is_final(draft, end):
            return None
        if fence:
            return Sentence(lead=lead, text=draft[start:end], kind="code"), end
        text, markers = take_markers(draft[start:end])
        kind = kind_of(text, lead)
        if text.startswith("|") and not (self._in_table and lead.count("\n") == 1):
            below_ends = draft.find("\n", end + 1)
            if not complete and below_ends < 0:
                return None
            below = draft[end + 1 : below_ends if below_ends >= 0 else None]
            kind = "aside" if "|" in below and _RULE.fullmatch(below) else kind
        return Sentence(lead=lead, text=text, markers=markers, kind=kind), end


def parse(draft: str, *, complete: bool) -> list[Sentence]:
    """The sentences of `draft`. Until it is `complete`, only those that no further text can change."""
    splitter = Splitter()
    return splitter.feed(draft) + splitter.finish(complete)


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


def _is_final(draft: str, end: int) -> bool:
    may_be_wrapped = draft[end:] == "\n" and re.match(r"[\w,]", draft[end - 1])
    return end < len(draft) and not may_be_wrapped


def _after_lead(draft: str, at: int, at_start: bool) -> int:
    lead = (_FIRST_LEAD if at_start else _LEAD).match(draft, at)
    return lead.end() if lead else at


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
    masked = _mask(line[: 2 * LONGEST_SENTENCE])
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
