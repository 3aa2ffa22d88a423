"""Addresses: an answer shows none that the sources do not hold, to the letter."""

import re
from collections.abc import Sequence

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


def addresses(text: str) -> list[str]:
    return [(found["target"] or found[0]).rstrip(".,;:!?)*_") for found in _ADDRESS.finditer(text)]


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)


def invented_address(text: str, evidence: Sequence[Passage]) -> str | None:
    shown = addresses(text)
    if not shown:
        return None
    held = [address for p in evidence for address in (*addresses(f"{p.title} {p.table_head} {p.text}"), p.uri or "")]
    known = {form for address in held for form in (_plain(address), _plain(address).partition("/")[0])}
    return next((address for address in shown if _plain(address) not in known), None)


def _plain(address: str) -> str:
    host, slash, path = re.sub(r"(?i)^(?:https?://|mailto:)?(?:www\.)?", "", address).partition("/")
    return (host.lower() + slash + path).rstrip("/")
