"""Which of a question's words, and which titles, a text has."""

import re
import unicodedata
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache

from cragline.core.documents import Excerpt, Passage
from cragline.text.terms import Term, stems, terms

#: Words that belong to asking, and that an answer has no reason to repeat.
_ASKING = stems(
    "many much long often kind type sort name call mean meaning happen allow allowed permitted ok okay possible tell "
    "know want whats hi hello"
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_CODE = re.compile(r"\b(?=[\w.-]{0,40}(?:_|[a-z]-?\d))\w+(?:[.-]\w+)*", re.IGNORECASE | re.ASCII)


def key(term: Term) -> str:
    """A number goes without its unit, which a table or a question often leaves out."""
    return f"{term.quantity.value:.15g}" if term.quantity else term.key


@lru_cache(maxsize=512)
def said(text: str) -> frozenset[str]:
    return frozenset(key(term) for term in terms(text) if term.matters)


def asked(question: str) -> frozenset[str]:
    return said(question) - _ASKING or said(question)


def place(passage: Passage) -> str:
    """The title and headings, which a passage's sentences take for granted."""
    return " > ".join(dict.fromkeys(filter(None, (passage.title, *passage.headings))))


def whole(passage: Passage) -> str:
    return "\n".join(filter(None, (place(passage), passage.table_head, passage.text)))


def in_place(excerpt: Excerpt) -> str:
    return "\n".join(filter(None, (place(excerpt.passage), excerpt.shown)))


def is_guide(passage: Passage) -> bool:
    """Whether it is written to be acted on: it speaks to its reader, or shows code."""
    return passage.layout == "code" or bool(re.search(r"\byour?\b|(?:^|[.\n*] ?)Your?\b|```|`\w[^`]*`", passage.text))


def heading_for_reader(question: str, parts: Sequence[Excerpt]) -> str:
    """Nothing unless it adds words of the question, since the reader takes a title for an answer."""
    heading, text = place(parts[0].passage), " ".join(part.shown for part in parts)
    return f"{heading}\n" if covers(question, f"{heading}\n{text}") > covers(question, text) else ""


def share(wanted: Set[str], held: Set[str]) -> float:
    return len(wanted & held) / len(wanted) if wanted else 0.0


def covers(question: str, text: str) -> float:
    return share(asked(question), said(text))


def has_code(text: str) -> bool:
    return bool(_CODE.search(text))


def lacks_code(question: str, text: str) -> bool:
    """Whether an identifier of the question is not in the text. `ERR_4417` says nothing about `ERR_4471`."""
    spellings = (
        r"[\s_-]*".join(map(re.escape, re.findall(r"[^\W\d_]+|[\d.]+", code))) for code in _CODE.findall(question)
    )
    return not all(re.search(rf"(?<![a-z\d]){spelling}(?![a-z\d])", text, re.I) for spelling in spellings)


def shortfalls(question: str, quoted: str, context: str) -> dict[str, float]:
    """How far the quoted words, and the passages around them, fall short of the question."""
    wanted, near, far = asked(question), said(quoted), said(f"{quoted}\n{context}")
    missing = [term for term in terms(question) if key(term) in wanted - far]
    return {
        "covers": share(wanted, near),
        "passage_covers": share(wanted, far),
        "missing_words": min(len(wanted - far), 4),
        "missing_name": float(any(term.role == "name" for term in missing)),
        "missing_number": float(any(term.role == "number" for term in missing)),
        "missing_code": float(lacks_code(question, quoted)),
    }


def is_negated(text: str) -> bool:
    return any(term.role == "negation" for term in terms(text))


def has_number(text: str) -> bool:
    return any(term.quantity for term in terms(text))


def pieces(text: str) -> set[str]:
    """For any language: pairs of letters where words have no spaces, and runs of four within longer words."""
    text = unicodedata.normalize("NFKC", text).casefold()
    unspaced, spaced = re.findall(rf"[{_UNSPACED}]+", text), re.findall(rf"[^\W{_UNSPACED}]+", text)
    return {*_runs(unspaced, 2), *_runs(spaced, 4), *filter(str.isdigit, spaced)}


def _runs(words: Iterable[str], size: int) -> Iterable[str]:
    return (word[start : start + size] for word in words for start in range(len(word) - size + 1))


def subject(passage: Passage) -> str:
    return subject_of(passage.title)


def subject_of(title: str) -> str:
    """What a document is about: its title, less a remark such as "(film)" or ", Ohio"."""
    return re.sub(r"\s*\([^()]*\)$|, .*", "", title).strip()


def mentions(text: str, passage: Passage) -> bool:
    name = " ".join(re.findall(r"\w+", subject(passage)))
    words = " ".join(re.findall(r"\w+", text))
    # One word in lower case is more often the ordinary word than the name.
    return len(name) > 2 and (
        f" {name.casefold()} " in f" {words.casefold()} " if " " in name else name in words.split()
    )
