"""What is drawn on a page: its words, without those that are struck out, and its ruling lines."""

import ctypes
import math
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import pypdfium2.raw as pdfium

from cragline.knowledge.readers import symbols
from cragline.knowledge.readers.pdf.annotations import annotations, with_values
from cragline.knowledge.readers.pdf.direction import RIGHT_TO_LEFT, in_reading_direction
from cragline.knowledge.readers.pdf.runs import Layer, RuledLine, TextRun, upright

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
#: The joined forms of Arabic letters, and Hebrew's with points.
_SHAPED = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")
#: What comes out of a font that does not say which letters its shapes are, or says it wrongly.
_UNNAMED = re.compile("[\x01-\x08\x0e-\x1b\ue000-\uf8ff]+")
_MISNAMED = re.compile("[a-zß-ÿ][À-Þ]|[À-Þ]{2}(?=[À-Þ]*[a-z])|[|™][À-Þ]")
_THICKEST_RULE = 3

#: The points of straight lines that are joined up, and whether the lines themselves are drawn.
_Figure = tuple[list[tuple[float, float]], bool]


def read_page(page: Any) -> list[Layer]:
    """A layer for each way that text runs on the page, the main one first. The others are stamps or turned tables."""
    text = page.get_textpage()
    words = list(_words(text.raw, text.count_chars()))
    turns = [turn for turn, _ in Counter(turn for turn, _ in words).most_common()] or [0]
    figures, over = list(_figures(page)), list(annotations(page))
    strokes = [box for points, is_outlined in figures for box in _edges(points, is_outlined)]
    rules = {turn: _rules(upright(box, turn) for box in strokes) for turn in turns}
    struck = [mark.box for mark in over if not mark.text]
    for turn, (across, _) in rules.items():
        striking = _striking(across, [word for own, word in words if own == turn])
        struck += [_in_file(rule, turn, reach) for rule, reach in striking.items()]
        across[:] = [rule for rule in across if rule not in striking]
    if struck:
        words = list(_words(text.raw, text.count_chars(), struck))
    text.close()
    icons, layers = list(_icons(page, figures)), []
    for turn in turns:
        _, top, _, bottom = upright(page.get_bbox(), turn)
        middles = [upright((x, y, x, y), turn)[:2] for x, y in icons]
        own_words = [word for own, word in words if own == turn]
        if turn == turns[0] and (values := [mark for mark in over if mark.text]):
            own_words = with_values(own_words, values, turn)
        layers.append(in_reading_direction(Layer(own_words, *rules[turn], top, bottom, middles)))
    return layers


def _striking(across: Sequence[RuledLine], words: Sequence[TextRun]) -> dict[RuledLine, float]:
    """The rules that run through the middle of words, each with half the size of their type.

    Such a rule ends near its words, unlike a chart's grid line or a border that happens to cross a label.
    """
    heights = [rule.at for rule in across]
    crossed: dict[RuledLine, list[TextRun]] = {}
    for word in words if across else ():
        first, last = (bisect_left(heights, word.baseline - share * word.size) for share in (0.5, 0.15))
        for rule in across[first:last]:
            if min(rule.end, word.right) - max(rule.start, word.left) > 0.3 * word.size:
                crossed.setdefault(rule, []).append(word)
    return {
        rule: own[0].size / 2
        for rule, own in crossed.items()
        if sum(word.right - word.left + word.size for word in own)
        > (0.2 if len(own) > 1 else 0.6) * (rule.end - rule.start)
    }


def _in_file(rule: RuledLine, turn: int, reach: float) -> Sequence[float]:
    """The band along a rule, in the file's own coordinates."""
    left, top, right, bottom = rule.start, rule.at - reach, rule.end, rule.at + reach
    return (
        (left, -bottom, right, -top),
        (top, left, bottom, right),
        (-right, top, -left, bottom),
        (-bottom, -right, -top, -left),
    )[turn]


def _words(text: Any, count: int, struck: Sequence[Sequence[float]] = ()) -> Iterator[tuple[int, TextRun]]:
    rect, word, turn, foot, raised = pdfium.FS_RECTF(), None, 0, 0.0, False
    last_box, ligature, is_backward = None, 0, False
    for index in range(count):
        code = pdfium.FPDFText_GetUnicode(text, index)
        if not 0 < code < 0x110000 or (letter := chr(code)).isspace():
            if word:
                yield turn, _spelled(word)
            word = None
            continue
        pdfium.FPDFText_GetLooseCharBox(text, index, rect)
        box = rect.left, rect.bottom, rect.right, rect.top
        if struck and _is_under(box, struck):
            continue
        if 0xF020 <= code <= 0xF0FF:
            letter = symbols.shown(letter, _font(text, index).decode("latin-1"))
        left, _, right, bottom = upright(box, turn)
        is_level = word is not None and abs(bottom - foot) < 0.6 * word.size
        if word and is_backward:
            if unicodedata.combining(letter) or (is_level and _goes_on_leftwards(word, letter, right)):
                # PDFium reverses the letters of a ligature along with those of the line.
                ligature = ligature if box == last_box else len(word.text)
                word.text = word.text[:ligature] + letter + word.text[ligature:]
                word.left, last_box = min(word.left, left), box
                continue
        elif (
            word
            and is_level
            and word.left - 1 <= left <= word.right + 0.4 * word.size
            and (code < 0x590 or not RIGHT_TO_LEFT.match(letter))
        ):
            # A footnote's mark or a power must not run into the number before it.
            was_raised, raised = (
                raised,
                foot - bottom > 0.25 * word.size and _word(text, index, box, letter)[1].size < 0.85 * word.size,
            )
            word.text += f"^{letter}" if raised and not was_raised and not letter.isalpha() else letter
            word.right = max(word.right, right)
            continue
        if word:
            yield turn, _spelled(word)
        turn, word = _word(text, index, box, letter)
        foot, raised, last_box, ligature = upright(box, turn)[3], False, box, 0
        is_backward = code >= 0x590 and bool(RIGHT_TO_LEFT.match(letter))
    if word:
        yield turn, _spelled(word)


def _goes_on_leftwards(word: TextRun, letter: str, right: float) -> bool:
    is_own = bool(RIGHT_TO_LEFT.match(letter)) or not letter.isalnum()
    return is_own and word.left - 0.2 * word.size <= right <= word.right + 1


def _is_under(box: Sequence[float], marks: Sequence[Sequence[float]]) -> bool:
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return any(left <= x <= right and low <= y <= high for left, low, right, high in marks)


def _font(text: Any, index: int) -> bytes:
    name = ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetFontInfo(text, index, name, len(name), None)
    return name.value


def _word(text: Any, index: int, box: Sequence[float], letter: str) -> tuple[int, TextRun]:
    matrix, x, y, font = pdfium.FS_MATRIX(), ctypes.c_double(), ctypes.c_double(), _font(text, index)
    pdfium.FPDFText_GetMatrix(text, index, matrix)
    pdfium.FPDFText_GetCharOrigin(text, index, x, y)
    turn = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
    left, top, right, bottom = upright(box, turn)
    size = abs(pdfium.FPDFText_GetFontSize(text, index)) * math.hypot(matrix.c, matrix.d)
    baseline = upright((x.value, y.value) * 2, turn)[1]
    size = size if size >= 2 else max(bottom - top, 2)  # Bitmap fonts declare no true size.
    if b"dings" in font:
        letter = symbols.shown(letter, font.decode("latin-1"))
    return turn, TextRun(letter, left, right, baseline, round(size, 1), bool(_BOLD.search(font)), index)


def _spelled(word: TextRun) -> TextRun:
    text = word.text
    if not text.isascii() or not text.isprintable():
        text = text.translate(_SPELLING).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        text = _SHAPED.sub(lambda shaped: unicodedata.normalize("NFKC", shaped[0]), text)
        text = symbols.UNKNOWN if len(_MISNAMED.findall(text)) > 1 else _UNNAMED.sub(symbols.UNKNOWN, text)
    word.text = re.sub(r"(?<=[.,;:)”’])\^([\d,]+)$", r"[\1]", text) if "^" in text else text
    return word


def _icons(page: Any, figures: Iterable[_Figure]) -> Iterator[tuple[float, float]]:
    """The middles of pictures, and of shapes with a slant or a curve, that are about as large as a letter."""
    boxes = [picture.get_bounds() for picture in page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_IMAGE], max_depth=1)]
    for points, _ in figures:
        if any(abs(x - next_x) > 1 < abs(y - next_y) for (x, y), (next_x, next_y) in pairwise(points)):
            xs, ys = zip(*points, strict=True)
            boxes.append((min(xs), min(ys), max(xs), max(ys)))
    for left, low, right, high in boxes:
        if 4 < right - left < 30 and 4 < high - low < 30:
            yield (left + right) / 2, (low + high) / 2


def _figures(page: Any) -> Iterator[_Figure]:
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
                yield figure, bool(stroke.value)
                figure = []
            figure.append(matrix.on_point(x.value, y.value))
        yield figure, bool(stroke.value)


def _edges(points: list[tuple[float, float]], is_outlined: bool) -> Iterator[Sequence[float]]:
    """A filled shape counts as a whole, so that a thin one is a rule and a cell's shading is not."""
    for part in [points[index : index + 2] for index in range(len(points) - 1)] if is_outlined else [points]:
        if len(part) > 1:
            xs, ys = zip(*part, strict=True)
            yield min(xs), min(ys), max(xs), max(ys)


def _rules(boxes: Iterable[Sequence[float]]) -> tuple[list[RuledLine], list[RuledLine]]:
    across, down = [], []
    for left, top, right, bottom in boxes:
        if bottom - top <= _THICKEST_RULE < right - left:
            across.append(RuledLine((top + bottom) / 2, left, right))
        elif right - left <= _THICKEST_RULE < bottom - top:
            down.append(RuledLine((left + right) / 2, top, bottom))
    return _merged(across), _merged(down)


def _merged(rules: list[RuledLine]) -> list[RuledLine]:
    """Rules are often drawn a cell at a time."""
    snapped, at = [], -math.inf
    for rule in sorted(rules):
        at = rule.at if rule.at - at > 1.5 else at
        snapped.append(rule._replace(at=at))
    merged: list[RuledLine] = []
    for rule in sorted(snapped):
        if merged and merged[-1].at == rule.at and rule.start <= merged[-1].end + _THICKEST_RULE:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, rule.end))
        else:
            merged.append(rule)
    return merged
