"""Bytes to text, however an editor saved them."""

import codecs
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from cragline.knowledge.readers.failures import Unreadable

SAMPLE_BYTES = 1 << 16

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OTHER_SCRIPTS = ["gb18030", "big5", "cp932", "cp949", "euc_jp", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256"]
#: UTF-8 accents and punctuation that some program read as Latin-1 and saved again.
_GARBLED = re.compile("[ÂÃ][\x80-\x9f\xa1-\xba\xbc-\xbf]|â[\x80-\x9f][\x80-\xbf]")
_CONTROL = re.compile("[\x00-\x07\x0e-\x19]")
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff\ufffe\ud800-\udfff]")


def read_text(path: Path) -> str:
    return decode(path.read_bytes())


def decode(data: bytes, declared: str | None = None) -> str:
    text = data.decode(encoding_of(data, declared), errors="replace")
    sample = text[:SAMPLE_BYTES].rstrip("\x00")
    if len(_CONTROL.findall(sample)) > 2 + len(sample) / 100:
        raise Unreadable("holds binary data and not text; give it the extension of its real format")
    return clean(_GARBLED.sub(lambda found: found[0].encode("latin-1").decode(), text))


def clean(text: str) -> str:
    """One spelling for text that looks the same: line ends, accents, hard spaces and invisible marks."""
    text = re.sub(r"\r{1,2}\n|[\r\x0b\x0c\u2028\u2029]", "\n", text)
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text).replace("\xa0", " "))


def encoding_of(data: bytes, declared: str | None = None) -> str:
    if wide := wide_encoding(data):
        return wide
    if _is_utf8(data):
        return "utf-8"
    with suppress(LookupError, UnicodeError):
        if (
            declared
            and b"a".decode(declared) == "a"
            and codecs.lookup(declared).name not in ("utf-8", "iso8859-1", "ascii")
        ):
            return declared
    return _legacy_encoding(data[: 16 * SAMPLE_BYTES])


def wide_encoding(data: bytes) -> str | None:
    """UTF-16 or UTF-32, by the byte-order mark or by zeros in every second byte."""
    for mark, name in _MARKS.items():
        if data.startswith(mark):
            return name
    even, odd = data[:SAMPLE_BYTES:2].count(0), data[1:SAMPLE_BYTES:2].count(0)
    if max(even, odd) > min(len(data), SAMPLE_BYTES) / 8 and min(even, odd) <= max(even, odd) / 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _is_utf8(data: bytes) -> bool:
    """A few stray bytes among good sequences do not make it another encoding."""
    text = data.decode(errors="replace")
    broken = text.count("\ufffd") - data.count("\ufffd".encode())
    return broken * 5 <= len(text) - len(text.encode("ascii", errors="ignore"))


def _legacy_encoding(data: bytes) -> str:
    """Western text has a high byte here and there. Other scripts have runs of them, which a detector can tell apart."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data)]
    if sum(run for run in runs if run > 3) * 3 <= sum(runs):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=_OTHER_SCRIPTS).best()
    return best.encoding if best else "cp1252"
