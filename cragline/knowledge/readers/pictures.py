"""Files that are pictures: scans and screenshots are read by OCR, and logos are told from them."""

import re
from pathlib import Path

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from cragline.core.documents import Document
from cragline.knowledge.readers import limits, ocr
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.failures import NoDocument, UnreadPicture

_ORNAMENT = re.compile(r"(?<![a-z])(?:logo|(?:fav)?icon|avatar|banner|background)s?(?![a-z])", re.IGNORECASE)
#: In pixels, on the longer side.
_SMALLEST = 300
_FEWEST_LETTERS = 12


def read(path: Path) -> Document:
    no_document = NoDocument(f"{path} is a picture with no text to read; give a scan or a screenshot of a page.")
    try:
        source = Image.open(path)
    except UnidentifiedImageError:
        raise NoDocument(f"{path} is of a kind that cannot be read; save it as PDF, PNG or JPEG.") from None
    with source:
        if max(source.size) < _SMALLEST or _ORNAMENT.search(path.stem):
            raise no_document
        if not ocr.is_installed():
            raise UnreadPicture(f"{path} is a picture, and its words were not read; {ocr.HOW_TO_GET}.")
        from cragline.knowledge.readers.pdf import write_scan

        draft = DocumentDraft()
        # Only a TIFF file's frames are pages.
        for number, page in enumerate(ImageSequence.Iterator(source) if source.format == "TIFF" else [source], 1):
            limits.at_most(number, limits.PAGES, "pages")
            draft.go_to(page=number)
            write_scan(ImageOps.exif_transpose(page), draft)
    document = draft.document()
    if sum(map(str.isalnum, document.text)) < _FEWEST_LETTERS:
        raise no_document
    return document
