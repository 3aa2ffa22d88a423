"""Bytes to text, and one spelling for text that looks the same."""

import re
import unicodedata
from pathlib import Path

import chardet

from cragline.knowledge.readers.failures import Unreadable

SAMPLE_BYTES = 1 << 16

#: A few signs such as £ and µ are no evidence of any encoding, and most such files are Western.
_LEAST_CONFIDENCE = 0.2
#: UTF-8 accents and punctuation that some program read as Latin-1 and saved again.
_GARBLED = re.compile("[ÂÃ][\x80-\x9f\xa1-\xba\xbc-\xbf]|â[\x80-\x9f][\x80-\xbf]")
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ufffe\ud800-\udfff]")


def read_text(path: Path) -> str:
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    text = data.decode(encoding_of(data), errors="replace")
    return clean(_GARBLED.sub(lambda found: found[0].encode("latin-1").decode(), text))


def encoding_of(data: bytes) -> str:
    guess = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True)
    if guess["encoding"] is None:
        raise Unreadable("holds binary data and not text; give it the extension of its real format")
    return guess["encoding"] if guess["confidence"] >= _LEAST_CONFIDENCE else "cp1252"


def clean(text: str) -> str:
    """Normalise line ends, accents and hard spaces, and remove invisible marks."""
    text = re.sub(r"\r{1,2}\n|[\r\x0b\x0c\u2028\u2029]", "\n", text)
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text).replace("\xa0", " "))
