"""Bytes to text, and one spelling for text that looks the same."""

import re
import unicodedata
from pathlib import Path

import chardet

from cragline.knowledge.readers.failures import Unreadable

SAMPLE_BYTES = 1 << 16

#: A few signs are no evidence: chardet takes "50 µg at 20 °C" for Korean. An unsure guess must spell a word.
_LEAST_CONFIDENCE = 0.2
_WORD_OF_ANOTHER_SCRIPT = re.compile(r"[^\W\x00-\u024f]{3}|[\u3040-\ud7af]{2}")
#: A terminal's colours and DOS's end of file, which chardet takes for binary data.
_CONTROL_CODES = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]|(?<=\n)\x1a\Z")
#: UTF-8 accents and punctuation that some program read as Latin-1 and saved again.
_GARBLED = re.compile("[ÂÃ][\x80-\x9f\xa1-\xba\xbc-\xbf]|â[\x80-\x9f][\x80-\xbf]")
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ufffe\ud800-\udfff]")


def read_text(path: Path) -> str:
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    text = data.decode(encoding_of(data), errors="replace")
    return clean(_GARBLED.sub(lambda found: found[0].encode("latin-1").decode(), text))


def encoding_of(data: bytes) -> str:
    guess = chardet.detect(_CONTROL_CODES.sub(b"", data), max_bytes=len(data) + 1, prefer_superset=True)
    if guess["encoding"] is None:
        raise Unreadable("holds binary data and not text; give it the extension of its real format")
    is_sure = guess["confidence"] >= _LEAST_CONFIDENCE
    return (
        guess["encoding"]
        if is_sure or _WORD_OF_ANOTHER_SCRIPT.search(data.decode(guess["encoding"], "ignore"))
        else "cp1252"
    )


def clean(text: str) -> str:
    """Normalise line ends, accents and hard spaces, and remove invisible marks."""
    text = re.sub(r"\r{1,2}\n|[\r\x0b\x0c\u2028\u2029]", "\n", text)
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text).replace("\xa0", " "))
