"""Addresses: an answer shows none that the sources do not hold, to the letter."""

import re
from collections.abc import Sequence
from functools import lru_cache

from cragline.checker.markers import blank_code
from cragline.checker.sources import written
from cragline.core.documents import Passage

_ADDRESS = re.compile(
    r"(?<=\]\()\s*<?(?P<target>[^\s()<>]+)"
    r"|(?:\b(?:[a-z][a-z\d+]{1,12}://|mailto:|tel:|javascript:|data:\w+/|www\.)|(?<![\w:/])//(?=[\w-]+\.\w))"
    r"""[^\s<>"'`\[\]，。；）]+"""
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    r"|(?<![a-z\d.-])(?:[a-z\d-]+\.)+(?:(?:com|org|net|io|gov|edu|co|ai|dev|de|uk|cn|ru|ly|xyz|example|test|invalid)"
    r"""(?![\w(]|\.\w)|[a-z]{2,}(?=/\w*[?=]))(?:[/?][^\s<>"'`\[\]，。；）]*)?""",
    re.IGNORECASE | re.ASCII,
)
_EMAIL_OR_HOST = re.compile(r"(?:[\w.+-]+@)?[\w.-]+")


def addresses(text: str) -> list[str]:
    return [(found["target"] or found[0]).rstrip(".,;:!?)*_") for found in _ADDRESS.finditer(text)]


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)


def invented_address(text: str, evidence: Sequence[Passage], question: str = "") -> str | None:
    """The first address in `text` that no source holds. The asker may give an email, a host and values for code."""
    shown = addresses(text)
    if not shown:
        return None
    known = {form for passage in evidence for form in _held(f"{written(passage)} {passage.uri or ''}")}
    known |= {_plain(passage.uri) for passage in evidence if passage.uri}
    known |= {_plain(address) for address in addresses(question) if _EMAIL_OR_HOST.fullmatch(address)}
    in_prose = addresses(blank_code(text))
    for address in shown:
        if _plain(address) not in known and (address in in_prose or not _is_filled_in(address, known, question)):
            return address
    return None


@lru_cache(maxsize=256)
def _held(text: str) -> frozenset[str]:
    """Each address in `text`, and its host, and each without its query or fragment."""
    whole = [_plain(address) for address in addresses(text)]
    return frozenset([*whole, *(re.split(cut, address)[0].rstrip("/") for address in whole for cut in ("/", "[?#]"))])


def _is_filled_in(address: str, known: set[str], question: str) -> bool:
    """Whether an address in code is the asker's, a stand-in, or a documented one with the asker's value in its path."""
    if _plain(address) in _held(question) or re.match(r"(?:[\w.-]+[.@])?example\.(?:com|org)(?:/|$)", _plain(address)):
        return True
    host, *path = _plain(address).split("/")
    values = {word.strip("`'\".,?!") for word in question.split()}
    for their_host, *theirs in (other.split("/") for other in known):
        changed = {mine for mine, other in zip(path, theirs, strict=False) if mine != other}
        if their_host == host and len(theirs) == len(path) and changed <= values:
            return True
    return False


def _plain(address: str) -> str:
    host, slash, path = re.sub(r"(?i)^(?:https?://|mailto:)?(?:www\.)?", "", address).partition("/")
    return (host.lower() + slash + path).rstrip("/")
