"""What is drawn on a page: words and ruling lines, in points from the top left of the upright text."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

_BOLD = re.compile(rb"bold|black|heavy|demi|medi\b|cmbx|-bd", re.IGNORECASE)
#: PDFium's marks for a hyphen at the end of a line, ligatures, and the bullets of symbol fonts.
_SPELLING = str.maketrans(
    {
        "\x02": "-",
        "\ufffe": "-",
        "\xad": "-",
        "ﬀ": "ff",
        "ﬁ": "fi",
        "ﬂ": "fl",
        "ﬃ": "ffi",
        "ﬄ": "ffl",
        "\uf0b7": "•",
        "\uf0a7": "•",
    }
)
_THICKEST_RULE = 3


@dataclass(slots=True)
class Run:
    """Text on one baseline: a word, a cell or a line."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool
    #: Its place in the order of drawing, which is the order of reading in nearly all files.
    order: int

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2

    def is_level_with(self, other: "Run") -> bool:
        return abs(self.baseline - other.baseline) < 0.55 * max(self.size, other.size)


class Rule(NamedTuple):
    at: float
    start: float
    end: float


class Page(NamedTuple):
    words: list[Run]
    #: Stamps and axis labels that run another way than the page's text.
    turned: str
    across: list[Rule]
    down: list[Rule]
    top: float
    bottom: float
    is_picture: bool


def joined(runs: Sequence[Run]) -> Run:
    main = max(runs, key=lambda run: len(run.text))
    text = " ".join(run.text for run in runs)
    left, right = min(run.left for run in runs), max(run.right for run in runs)
    bold = all(run.bold for run in runs)
    return Run(text, left, right, main.baseline, main.size, bold, min(run.order for run in runs))


def read_page(page: Any) -> Page:
    text = page.get_textpage()
    words = list(_words(text.raw, text.count_chars()))
    text.close()
    turn = Counter(turn for turn, _ in words).most_common(1)[0][0] if words else 0
    _, top, _, bottom = _upright(page.get_bbox(), turn)
    across, down = _rules(_upright(box, turn) for box in _strokes(page))
    upright = [word for own, word in words if own == turn]
    turned = " ".join(word.text for own, word in words if own != turn)
    return Page(upright, turned, across, down, top, bottom, not words and _has_picture(page))


def _upright(box: Sequence[float], turn: int) -> tuple[float, float, float, float]:
    left, low, right, high = box
    return (
        (left, -high, right, -low),
        (low, left, high, right),
        (-right, low, -left, high),
        (-high, -right, -low, -left),
    )[turn]


def _words(text: Any, count: int) -> Iterator[tuple[int, Run]]:
    rect, word, turn, foot, raised = pdfium.FS_RECTF(), None, 0, 0.0, False
    for index in range(count):
        code = pdfium.FPDFText_GetUnicode(text, index)
        if not 0 < code < 0x110000 or (letter := chr(code)).isspace():
            if word:
                yield turn, _spelled(word)
            word = None
            continue
        pdfium.FPDFText_GetLooseCharBox(text, index, rect)
        box = rect.left, rect.bottom, rect.right, rect.top
        left, _, right, bottom = _upright(box, turn)
        if word and abs(bottom - foot) < 0.6 * word.size and word.left - 1 <= left <= word.right + 0.4 * word.size:
            # A footnote's mark or a power must not run into the number before it.
            was_raised, raised = (
                raised,
                foot - bottom > 0.25 * word.size and _word(text, index, box)[1].size < 0.85 * word.size,
            )
            word.text += f"^{letter}" if raised and not was_raised and not letter.isalpha() else letter
            word.right = max(word.right, right)
            continue
        if word:
            yield turn, _spelled(word)
        turn, word = _word(text, index, box)
        word.text, foot, raised = letter, _upright(box, turn)[3], False
    if word:
        yield turn, _spelled(word)


def _word(text: Any, index: int, box: Sequence[float]) -> tuple[int, Run]:
    matrix, x, y, font = pdfium.FS_MATRIX(), ctypes.c_double(), ctypes.c_double(), ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetMatrix(text, index, matrix)
    pdfium.FPDFText_GetCharOrigin(text, index, x, y)
    pdfium.FPDFText_GetFontInfo(text, index, font, len(font), None)
    turn = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
    left, top, right, bottom = _upright(box, turn)
    size = abs(pdfium.FPDFText_GetFontSize(text, index)) * math.hypot(matrix.c, matrix.d)
    baseline = _upright((x.value, y.value) * 2, turn)[1]
    size = size if size >= 2 else max(bottom - top, 2)  # Bitmap fonts declare no true size.
    return turn, Run("", left, right, baseline, round(size, 1), bool(_BOLD.search(font.value)), index)


def _spelled(word: Run) -> Run:
    text = word.text.translate(_SPELLING).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    word.text = re.sub(r"(?<=[.,;:)”’])\^([\d,]+)$", r"[\1]", text)
    return word


def _strokes(page: Any) -> Iterator[Sequence[float]]:
    """The box of each straight segment of each visible path."""
    x, y, fill, stroke = ctypes.c_float(), ctypes.c_float(), ctypes.c_int(), ctypes.c_int()
    for path in page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_PATH], max_depth=3):
        count, matrix, container = pdfium.FPDFPath_CountSegments(path.raw), path.get_matrix(), path.container
        while container is not None:
            matrix, container = matrix.multiply(container.get_matrix()), container.container
        pdfium.FPDFPath_GetDrawMode(path.raw, fill, stroke)
        figure: list[tuple[float, float]] = []
        for index in range(count):
            segment = pdfium.FPDFPath_GetPathSegment(path.raw, index)
            pdfium.FPDFPathSegment_GetPoint(segment, x, y)
            if pdfium.FPDFPathSegment_GetType(segment) != pdfium.FPDF_SEGMENT_LINETO:
                yield from _edges(figure, bool(stroke.value))
                figure = []
            figure.append(matrix.on_point(x.value, y.value))
        yield from _edges(figure, bool(stroke.value))


def _edges(points: list[tuple[float, float]], is_outlined: bool) -> Iterator[Sequence[float]]:
    """A filled shape counts as a whole, so that a thin one is a rule and a cell's shading is not."""
    for part in [points[index : index + 2] for index in range(len(points) - 1)] if is_outlined else [points]:
        if len(part) > 1:
            xs, ys = zip(*part, strict=True)
            yield min(xs), min(ys), max(xs), max(ys)


def _rules(boxes: Iterable[Sequence[float]]) -> tuple[list[Rule], list[Rule]]:
    across, down = [], []
    for left, top, right, bottom in boxes:
        if bottom - top <= _THICKEST_RULE < right - left:
            across.append(Rule((top + bottom) / 2, left, right))
        elif right - left <= _THICKEST_RULE < bottom - top:
            down.append(Rule((left + right) / 2, top, bottom))
    return _merged(across), _merged(down)


def _merged(rules: list[Rule]) -> list[Rule]:
    """Rules are often drawn a cell at a time."""
    snapped, at = [], -math.inf
    for rule in sorted(rules):
        at = rule.at if rule.at - at > 1.5 else at
        snapped.append(rule._replace(at=at))
    merged: list[Rule] = []
    for rule in sorted(snapped):
        if merged and merged[-1].at == rule.at and rule.start <= merged[-1].end + _THICKEST_RULE:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, rule.end))
        else:
            merged.append(rule)
    return merged


def _has_picture(page: Any) -> bool:
    return next(page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_IMAGE]), None) is not None
