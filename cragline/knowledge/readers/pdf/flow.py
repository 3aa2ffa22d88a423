"""From lines to paragraphs: running headers dropped, hyphenation mended, headings told from text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from cragline.knowledge.readers.pdf.runs import TextRun

_WORD = re.compile(r"[^\W\d]+(?:-[^\W\d]+)*")
_ITEM = re.compile(r"[•◦▪‣●■]|[-–*]\s|\(?\d{1,2}[.)]\s+[A-Z]")
_CLOSED = re.compile(r"[.!?:。！？][\"”’)]*(?:\[[\d,]+\])?$")
_PAGE_NUMBER = re.compile(r"\W*(?:page|seite)?\s*(?:\d{1,4}|[ivx]{1,5})(?:\s*(?:of|von|/)\s*\d+)?\W*", re.IGNORECASE)
_UNSPACED = re.compile("[\u3000-\u9fff\uff00-\uffef]{2}")
_FIELD = re.compile(r"[☐☑☒]|[^\W\d][^:.;]{0,40}: \S")
_MARGIN = 0.1


class Spelling:
    """Joins lines. Whether a hyphen at a line's end belongs to the word is read from the rest of the document."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._words = Counter(word for text in texts for word in _WORD.findall(text.lower()))

    def join(self, lines: Sequence[str]) -> str:
        return "".join(self._ending(line, following) for line, following in pairwise(lines)) + "".join(lines[-1:])

    def _seen(self, word: str) -> int:
        return self._words[word.removesuffix("s")] + self._words[word.removesuffix("s") + "s"]

    def _ending(self, line: str, following: str) -> str:
        if re.search(r"\S[-–—/]$", line[-2:]) is None:
            return line if _UNSPACED.match(line[-1:] + following[:1]) else f"{line} "
        start, rest = re.search(r"[^\W\d]+(?=-$)", line[-40:]), re.match(r"[^\W\d]+", following)
        if not (start and rest) or (rest[0][0].isupper() and not start[0].isupper()):
            return line
        if rest[0] in ("and", "or", "und", "oder"):
            return f"{line} "
        first, second = start[0].lower(), rest[0].lower()
        whole, hyphenated = self._seen(first + second), self._seen(f"{first}-{second}")
        # Each half has been counted once, where it stands broken.
        is_compound = (
            not whole and min(len(first), len(second)) > 2 and min(self._words[first], self._words[second]) > 1
        )
        return line if hyphenated > whole or is_compound else line[:-1]


class Typesetting:
    """The size and line spacing of a document's ordinary text."""

    def __init__(self, pages: Sequence[Sequence[TextRun]]) -> None:
        letters: Counter[int] = Counter()
        steps: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for lines in pages:
            for line in lines:
                letters[round(line.size)] += len(line.text)
            for above, line in pairwise(lines):
                if 0.8 * line.size < line.baseline - above.baseline < 3 * line.size and not _CLOSED.search(above.text):
                    steps[round(line.size)][round(line.baseline - above.baseline)] += len(above.text)
        # Notes and tables in small type can outweigh the text, so the largest common size is taken.
        self.size = max((size for size, count in letters.items() if count * 2 >= max(letters.values())), default=10)
        self._steps = {size: counts.most_common(1)[0][0] for size, counts in steps.items()}

    def paragraphs(self, lines: Sequence[TextRun]) -> list[list[TextRun]]:
        """A sentence that is broken by footnotes at the foot of a column goes on after them."""
        found: list[list[TextRun]] = []
        body: list[TextRun] = []
        for line in lines:
            if found and self._continues(found[-1], line):
                found[-1].append(line)
            elif (
                body
                and found[-1][0].size < 0.9 * self.size
                and line.baseline < body[-1].baseline
                and self._continues(body, line)
            ):
                body.append(line)
                found.append(found.pop(found.index(body)))
            else:
                found.append([line])
            body = found[-1] if line.size >= 0.9 * self.size else body
        return sorted(found, key=lambda paragraph: paragraph[0].order)

    def heading_level(self, lines: Sequence[TextRun], text: str) -> int | None:
        size = lines[0].size
        stands_out = size >= 1.15 * self.size or (size >= 0.9 * self.size and all(line.bold for line in lines))
        if (
            stands_out
            and len(lines) <= 3
            and len(text) <= 150
            and text[-1] not in ".,;"
            and re.search(r"[^\W\d]{2}", text)
        ):
            return 1 if size >= 1.4 * self.size else 2 if size >= 1.15 * self.size else 3
        return None

    def _continues(self, paragraph: Sequence[TextRun], line: TextRun) -> bool:
        above, step = paragraph[-1], line.baseline - paragraph[-1].baseline
        if line.is_level_with(above):
            return True
        if line.text[0] in "☐☑☒":
            return False
        if _FIELD.match(line.text) and _FIELD.match(above.text) and not line.text[0].islower():
            return False
        is_open = not _CLOSED.search(above.text)
        change = abs(line.size - above.size) / line.size
        if _ITEM.match(line.text) or change > (
            0.25 if is_open and 0 < step < 1.3 * max(line.size, above.size) else 0.1
        ):
            return False
        if (change > 0.1 or line.bold != above.bold) and not line.text[0].islower():
            return False
        if step < 0:
            return is_open and line.left > above.left + line.size and len(above.text) > 15
        if step > 1.25 * self._steps.get(round(line.size), 1.3 * line.size) + 1:
            return is_open and line.text[0].islower() and step < 3 * line.size
        next_word = (line.right - line.left) * len(line.text.split()[0]) / len(line.text)
        had_room = max(line.right, *(run.right for run in paragraph[-5:])) - above.right > next_word + 2 * line.size
        if is_open:
            return not had_room or line.text[0].islower() or above.text[-1] in ",-–/" or line.bold
        return not had_room and line.left < above.left + 0.6 * line.size


def without_furniture(pages: Sequence[tuple[list[TextRun], float, float]]) -> list[list[TextRun]]:
    """Drop page numbers, and lines in a margin that recur at one height. Each page gives its top and bottom."""
    marks = [
        [set(_marks(line, number, top, bottom)) for line in lines] for number, (lines, top, bottom) in enumerate(pages)
    ]
    times = Counter(mark for page in marks for mark in set[object]().union(*page))
    enough = 2 if len(pages) <= 5 else 3
    kept = []
    for (lines, top, bottom), page in zip(pages, marks, strict=True):
        edges = [min(lines, key=_height), max(lines, key=_height)] if lines else []
        numbers = [
            line for line in edges if _PAGE_NUMBER.fullmatch(line.text) and _in_margin(line, top, bottom, 1.5 * _MARGIN)
        ]
        running = [any(times[mark] >= enough for mark in own) for own in page]
        kept.append([line for line, recurs in zip(lines, running, strict=True) if not recurs and line not in numbers])
    return kept


def _height(line: TextRun) -> float:
    return line.baseline


def _in_margin(line: TextRun, top: float, bottom: float, share: float) -> bool:
    return min(line.baseline - top, bottom - line.baseline) < share * (bottom - top)


def _marks(line: TextRun, page: int, top: float, bottom: float) -> Iterator[object]:
    """What a running line has in common with its fellows: its text, or its words and a number that counts pages."""
    if _in_margin(line, top, bottom, _MARGIN):
        height = round((line.baseline - top) / 4)
        yield height, line.text
        words = frozenset(_WORD.findall(line.text))
        yield from ((height, words, int(number) - page) for number in re.findall(r"\d{1,6}", line.text))
