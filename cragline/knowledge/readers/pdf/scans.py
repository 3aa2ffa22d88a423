"""Pictures on a page: which pages are scans, and the words and ruling lines that OCR finds in them."""

from itertools import groupby
from statistics import median
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pypdfium2.raw as pdfium

from cragline.knowledge.readers import ocr
from cragline.knowledge.readers.pdf.runs import Layer, RuledLine, TextRun, level_lines, renumbered

if TYPE_CHECKING:
    from PIL.Image import Image

#: A page that a picture covers is a scan unless it has more letters than a stamp and a footer have.
_MOST_STAMPED_LETTERS = 400
#: In points. A picture that is smaller either way is an icon or a logo.
_SMALLEST_PICTURE = (120, 45)


def pictured(page: Any, layer: Layer, seen: set[object]) -> Literal["scan", "picture"] | None:
    """Whether the page is a scan, or has a picture that is not among those `seen` on earlier pages."""
    letters = sum(len(word.text) for word in layer.words)
    pictures = list(page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_IMAGE]))
    if not pictures:
        # Text that was turned into outlines has no letters either.
        return "scan" if not letters and pdfium.FPDFPage_CountObjects(page.raw) > 20 else None
    sizes = [_size(picture) for picture in pictures]
    is_covered = sum(width * height for width, height in sizes) > 0.5 * page.get_width() * page.get_height()
    if is_covered and letters and _has_ocr_layer(page):
        return None
    if not letters or (is_covered and letters < _MOST_STAMPED_LETTERS):
        return "scan" if _is_paper(page) else "picture"
    large = {
        (picture.get_px_size(), pdfium.FPDFImageObj_GetImageDataRaw(picture.raw, None, 0))
        for picture, (width, height) in zip(pictures, sizes, strict=True)
        if width >= _SMALLEST_PICTURE[0] and height >= _SMALLEST_PICTURE[1]
    }
    is_new = bool(large - seen)
    seen |= large
    return "picture" if is_new else None


def without_text(page: Any) -> "Image":
    """The page as it looks without its typed text, which is read anyway."""
    for text in page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_TEXT]):
        pdfium.FPDFPageObj_SetIsActive(text.raw, False)
    picture: Image = page.render(
        scale=ocr.LONGEST_SIDE / max(page.get_size()), draw_annots=False, may_draw_forms=False
    ).to_pil()
    return picture


def recognised(picture: "Image") -> tuple[Layer, int]:
    """What OCR finds, at the scale of ten-point type, and the number of lines that it could not read."""
    found = ocr.recognise(picture)
    usual = median([line[0].bottom - line[0].top for line in found.lines] or [13])
    scale = 13 / usual
    words = []
    for line in found.lines:
        height = line[0].bottom - line[0].top
        # A line's height depends on its letters, so only a much taller one is in larger type.
        size = 10 * height / usual if height > 1.45 * usual else 10
        baseline = (line[0].top + line[0].bottom) / 2 * scale + 0.3 * size
        words += [TextRun(word.text, word.left * scale, word.right * scale, baseline, size, False, 0) for word in line]
    in_order = [
        word
        for line in level_lines(sorted(words, key=lambda word: word.baseline))
        for word in line
        if not _is_echo(word, line)
    ]
    dark = np.asarray(found.page.convert("L")) < 170
    across, down = _rules(dark, int(5 * usual), scale), _rules(dark.T, int(1.8 * usual), scale)
    return Layer(renumbered(in_order), across, down, -1e4, 1e4), found.unread


def _is_echo(word: TextRun, line: list[TextRun]) -> bool:
    """Where two boxes overlap, the end of one's text is also read as the start of the other's."""
    return any(
        other.left < word.middle < other.right + 1 and word.text != other.text and other.text.endswith(word.text)
        for other in line
    )


def _rules(dark: Any, shortest: int, scale: float) -> list[RuledLine]:
    """The long, thin runs of dark pixels along the rows."""
    steps = np.diff(np.pad(dark, ((0, 0), (1, 1))).astype(np.int8))
    (rows, starts), (_, ends) = np.nonzero(steps == 1), np.nonzero(steps == -1)
    long = ends - starts >= shortest
    runs = sorted(
        zip((starts[long] // 8).tolist(), rows[long].tolist(), starts[long].tolist(), ends[long].tolist(), strict=True)
    )
    rules = []
    for _, group in groupby(enumerate(runs), key=lambda numbered: (numbered[1][0], numbered[1][1] - numbered[0])):
        stack = [run for _, run in group]
        if len(stack) * scale <= 3:
            _, row, start, end = stack[len(stack) // 2]
            rules.append(RuledLine(row * scale, start * scale, end * scale))
    return rules


def _size(picture: Any) -> tuple[float, float]:
    matrix, container = picture.get_matrix(), picture.container
    while container is not None:
        matrix, container = matrix.multiply(container.get_matrix()), container.container
    left, low, right, high = matrix.on_rect(0, 0, 1, 1)
    return right - left, high - low


def _has_ocr_layer(page: Any) -> bool:
    texts = page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_TEXT])
    return any(pdfium.FPDFTextObj_GetTextRenderMode(text.raw) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE for text in texts)


def _is_paper(page: Any) -> bool:
    """A cover or a slide's background is seldom mostly pale and without colour."""
    pixels = np.asarray(page.render(scale=40 / max(page.get_size())).to_pil().convert("RGB"), dtype=int)
    return bool(np.mean((pixels.min(axis=2) > 130) & (np.ptp(pixels, axis=2) < 60)) > 0.7)
