"""What lies on top of a page: the values in a form's fields, typed notes, and marks that strike text out."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from cragline.knowledge.readers.pdf.runs import TextRun, renumbered, upright

_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_PASSWORD = 1 << 13
#: A value's place in the order of drawing, until all are in place.
_VALUE = -1
_TICKED, _UNTICKED = "☑", "☐"


class Annotation(NamedTuple):
    #: Empty for a mark that strikes out what is under it.
    text: str
    box: Sequence[float]
    #: Whether it is a form's field, and not a note that was typed onto the page.
    is_field: bool = False


def annotations(page: Any) -> Iterator[Annotation]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(page.raw, index)
        try:
            if not pdfium.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
                yield from _read(annotation, page.formenv)
        finally:
            pdfium.FPDFPage_CloseAnnot(annotation)


def with_values(words: list[TextRun], values: Sequence[Annotation], turn: int) -> list[TextRun]:
    """Each value follows its label, which is on its left or else above it. A ticked box goes before its label."""
    for value in values:
        _insert(value.text, upright(value.box, turn), words, is_field=value.is_field)
    return renumbered(words)


def _insert(text: str, box: Sequence[float], words: list[TextRun], *, is_field: bool) -> None:
    left, top, right, bottom = box
    level = [word for word in words if top - 2 < word.baseline - 0.3 * word.size < min(bottom, top + 24) + 2]
    if text in " ".join(word.text for word in level if left < word.middle < right):
        return  # The page has the value drawn on it as well.
    before = max((word for word in level if word.left < left), key=lambda word: word.left, default=None)
    after = min((word for word in level if word.left > left), key=lambda word: word.left, default=None)
    is_followed = after is not None and after.left - right < 2.5 * after.size
    over = [word for word in words if top - 30 < word.baseline < top + 3 and left - 5 < word.middle < right]
    above = max(
        (word for word in over if word.order != _VALUE),
        key=lambda word: (round(word.baseline), word.left),
        default=None,
    )
    is_box = text in (_TICKED, _UNTICKED)
    if is_box and after and is_followed:
        words.insert(words.index(after), TextRun(text, left, after.left - 2, after.baseline, after.size, False, _VALUE))
        return
    # In a row of boxes that each have a label above, the word on the left is the neighbouring value.
    is_beside = before is not None and before.order != _VALUE and left - before.right < 20 * before.size
    if (label := before if is_beside or not above else above) is None:
        words.append(TextRun(text, left, right, bottom, 10, False, _VALUE))
        return
    if (
        is_field
        and label.order != _VALUE
        and not is_followed
        and (label.text[-1].isalpha() or label.text.endswith(")"))
    ):
        label.text += ":"
    start = left if label is before else label.right + label.size / 3
    end = min(right, start + label.size * len(text) / 2) if label is before else start + label.size
    words.insert(words.index(label) + 1, TextRun(text, start, end, label.baseline, label.size, False, _VALUE))


def _read(annotation: Any, form: Any) -> Iterator[Annotation]:
    kind, rect = pdfium.FPDFAnnot_GetSubtype(annotation), pdfium.FS_RECTF()
    pdfium.FPDFAnnot_GetRect(annotation, rect)
    box = _box((rect.left, rect.right), (rect.bottom, rect.top))
    if kind == pdfium.FPDF_ANNOT_STRIKEOUT:
        count, quad = pdfium.FPDFAnnot_CountAttachmentPoints(annotation), pdfium.FS_QUADPOINTSF()
        for index in range(count):
            pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
            yield Annotation("", _box((quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)))
        yield from [] if count else [Annotation("", box)]
    elif kind == pdfium.FPDF_ANNOT_FREETEXT:
        if text := _string(partial(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")):
            yield Annotation(text, box)
    elif kind == pdfium.FPDF_ANNOT_WIDGET and (text := _value(annotation, form)):
        yield Annotation(text, box, is_field=True)


def _box(xs: Sequence[float], ys: Sequence[float]) -> Sequence[float]:
    return min(xs), min(ys), max(xs), max(ys)


def _value(field: Any, form: Any) -> str:
    if form is None:  # Some programs copy a form's pages without its list of fields.
        return _string(partial(pdfium.FPDFAnnot_GetStringValue, field, b"V"))
    kind = pdfium.FPDFAnnot_GetFormFieldType(form.raw, field)
    if kind in _BOXES:
        return _TICKED if pdfium.FPDFAnnot_IsChecked(form.raw, field) else _UNTICKED
    if kind in _CHOICES:
        options = range(pdfium.FPDFAnnot_GetOptionCount(form.raw, field))
        chosen = (index for index in options if pdfium.FPDFAnnot_IsOptionSelected(form.raw, field, index))
        if labels := [_string(partial(pdfium.FPDFAnnot_GetOptionLabel, form.raw, field, index)) for index in chosen]:
            return ", ".join(labels)
    elif kind != pdfium.FPDF_FORMFIELD_TEXTFIELD or pdfium.FPDFAnnot_GetFormFieldFlags(form.raw, field) & _PASSWORD:
        return ""
    return _string(partial(pdfium.FPDFAnnot_GetFormFieldValue, form.raw, field))


def _string(get: Callable[[Any, int], int]) -> str:
    buffer = ctypes.create_string_buffer(get(None, 0))
    get(ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), len(buffer))
    return " ".join(buffer.raw.decode("utf-16-le", "ignore").rstrip("\0").split())
