"""Words in pictures and scans, through RapidOCR when the `ocr` extra is installed."""

import os
import threading
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from cragline.models.encoders.settings import threads

if TYPE_CHECKING:
    from PIL.Image import Image

HOW_TO_GET = "install cragline's `ocr` extra"

#: In pixels. The time goes with the area, and ten-point type on a page of this size is still read well.
LONGEST_SIDE = 1600

_LEAST_SCORE = 0.8
#: The engine keeps the options of a call on itself.
_ENGINE = threading.Lock()


class Word(NamedTuple):
    """In pixels from the top left."""

    text: str
    left: float
    top: float
    right: float
    bottom: float


class Recognised(NamedTuple):
    #: The picture, turned upright.
    page: "Image"
    lines: list[list[Word]]
    #: The number of lines that were found but could not be read.
    unread: int


def is_installed() -> bool:
    return find_spec("rapidocr") is not None


def recognise(picture: "Image") -> Recognised:
    """The text of a picture, which is turned upright first if it lies on its side or its head."""
    from PIL import Image

    sheet = Image.new("RGBA", picture.size, "white")
    sheet.alpha_composite(picture.convert("RGBA"))
    found = _read(sheet.convert("RGB"))
    is_sideways = sum(not _is_level(line) for line in found.lines) * 2 > len(found.lines)
    if is_sideways or found.unread * 2 > len(found.lines):
        turned = [_read(found.page.rotate(angle, expand=True)) for angle in (90, 180, 270)]
        found = max([found, *turned], key=_level_letters)
    return found


def _is_level(line: list[Word]) -> bool:
    return 2 * (line[-1].right - line[0].left) > line[-1].bottom - line[0].top


def _level_letters(found: Recognised) -> float:
    letters = sum(len(word.text) for line in found.lines if _is_level(line) for word in line)
    return letters / (1 + found.unread)


def _read(page: "Image") -> Recognised:
    with _ENGINE:
        found = _engine()(page, return_word_box=True)
    if not getattr(found, "txts", None):
        return Recognised(page, [], 0)
    lines = zip(found.txts, found.boxes.tolist(), found.word_results, found.scores, strict=True)
    sure = [_words(text, box, words) for text, box, words, score in lines if score >= _LEAST_SCORE and text.strip()]
    return Recognised(page, sure, len(found.txts) - len(sure))


def _words(text: str, corners: list[list[float]], words: Any) -> list[Word]:
    """A line's words, all at the height of its middle. A line in a script without spaces is one word."""
    (left, top), (right, top_right), (_, bottom_right), (_, bottom) = corners
    top, bottom = (top + top_right) / 2, (bottom + bottom_right) / 2
    if [word[0] for word in words] != text.split():
        return [Word(text.strip(), left, top, right, bottom)]
    # A word's box is narrower than the word, which would part the words of a line like the cells of a row.
    inner = [(before[2][1][0] + after[2][0][0]) / 2 for before, after in pairwise(words)]
    edges = pairwise([words[0][2][0][0], *inner, words[-1][2][1][0]])
    return [Word(word[0], start, top, end, bottom) for word, (start, end) in zip(words, edges, strict=True)]


@cache
def _engine() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, at import
    from rapidocr import RapidOCR

    settings = {
        "Global.log_level": "critical",
        "Global.use_cls": False,
        "Global.text_score": 0.0,
        "Global.max_side_len": LONGEST_SIDE,
        "Det.limit_type": "max",
        "EngineConfig.onnxruntime.intra_op_num_threads": threads(),
    }
    return RapidOCR(params=settings)
