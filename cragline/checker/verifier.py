"""The reply to a verifying call, and what code makes of it. A ruling counts only if its quotations are found."""

import ast
import html
import operator
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Literal

from pydantic import BaseModel, JsonValue

from cragline.checker import Sentence, Verdict, unknown_figures
from cragline.core.documents import Excerpt, Passage
from cragline.text.excerpts import excerpts

Kind = Literal["fact", "action", "neither"]

#: The metadata key of a source that shows a write to have succeeded. Its value is the id of that call.
DONE = "cragline.done"
LONGEST_SUM = 2000

_TEXTS: JsonValue = {"type": "array", "items": {"type": "string"}}
_FIELDS: dict[str, JsonValue] = {
    "n": {"type": "integer"},
    "kind": {"type": "string", "enum": ["fact", "action", "neither"]},
    "quotes": _TEXTS,
    "sums": _TEXTS,
    "fault": {"type": "string"},
    "supported": {"type": "boolean"},
}
_RULING: JsonValue = {"type": "object", "properties": _FIELDS, "required": [*_FIELDS], "additionalProperties": False}
SCHEMA: dict[str, JsonValue] = {
    "type": "object",
    "properties": {"claims": {"type": "array", "items": _RULING}},
    "required": ["claims"],
    "additionalProperties": False,
}

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
#: What a judge may leave out when it copies: a link's target, a footnote, a tag, an escaped line end.
_MARKUP = re.compile(r"(?<=\])\([^()\s]*\)|\[\^?\d{1,3}\]|</?\w[^<>\n]{0,200}>|\\[nrt]")
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class ClaimRuling(BaseModel):
    """The judge's view of one numbered sentence."""

    n: int
    kind: Kind
    quotes: list[str] = []
    #: The arithmetic behind each figure that the sources do not hold.
    sums: list[str | float] = []
    fault: str | None = ""
    supported: bool


class Rulings(BaseModel):
    claims: list[ClaimRuling]


class Quotations:
    """Finds a judge's quotations in the sources, word for word. Case, spacing and punctuation may differ."""

    def __init__(self, sources: Sequence[Passage]) -> None:
        self._sources = [_Indexed(passage) for passage in sources]

    def find(self, quotes: Sequence[str], cited: Sequence[int] = ()) -> tuple[Excerpt, ...] | None:
        """The sentences or rows that hold the quotations, or None if any is in no source.

        Where several sources hold one, those with the numbers `cited` are preferred.
        """
        order = [source for n, source in enumerate(self._sources, 1) if n in cited]
        found: dict[tuple[str, int], Excerpt] = {}
        for piece in (piece for quote in quotes for piece in re.split(r"\.{3}|…", html.unescape(quote))):
            if not _WORD.search(piece):
                continue
            likely = (*order, *(source for source in self._sources if piece in source.text), *self._sources)
            if (holder := next((source for source in likely if source.holding(piece)), None)) is None:
                return None
            order.insert(0, holder)  # a short quotation most likely stands beside the one before it
            found |= {(part.passage.id, part.start): part for part in holder.holding(piece)}
        return tuple(found.values()) or None


def verdict_of(
    ruling: ClaimRuling, sentence: Sentence, quotations: Quotations, sources: Sequence[Passage], question: str
) -> Verdict | None:
    """The verdict that a trusted judge's ruling earns. None if its quotations are not in the sources."""
    if ruling.kind == "neither" and sentence.kind != "code":
        return Verdict(label="supported", support=1)
    if not ruling.supported:
        return _unsupported(" ".join((ruling.fault or "the sources do not say this").split())[:300])
    if (found := quotations.find(ruling.quotes, sentence.markers)) is None:
        return None
    if ruling.kind == "action" and not any(DONE in part.passage.metadata for part in found):
        return _unsupported("no tool has done this")
    results = list(_results(ruling.sums))
    for figure in unknown_figures(sentence, evidence=sources, question=question):
        if not any(_is_rounded(figure.value, result) for result in results):
            return _unsupported(f'the sources do not give the figure "{figure.text}"')
    return Verdict(label="supported", support=1, excerpts=found)


def _unsupported(why: str) -> Verdict:
    return Verdict(label="unsupported", support=0, why=why)


def _results(sums: Sequence[str | float]) -> Iterator[float]:
    for written in map(str, sums):
        plain = written.partition("=")[0].translate(str.maketrans("×÷−", "*/-"))
        plain = re.sub(r"\b(?<!\.)0+(?=\d)", "", re.sub(r"[^\d.+\-*/() ]", "", plain)).strip()
        with suppress(SyntaxError, ValueError, ArithmeticError, RecursionError):
            yield _evaluate(ast.parse(plain[:LONGEST_SUM], mode="eval").body)


def _evaluate(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
    raise ValueError("not arithmetic")


def _is_rounded(figure: float, result: float) -> bool:
    return any(abs(abs(figure) - round(abs(result), digits)) < 1e-9 for digits in range(5))


class _Words:
    """A text as one string of its words, in which a quotation is looked for."""

    def __init__(self, text: str) -> None:
        matches = list(_WORD.finditer(text))
        words = [unicodedata.normalize("NFKC", match[0]).casefold() for match in matches]
        self.joined = f" {' '.join(words)} "
        self._spans = [match.span() for match in matches]
        self._starts = list(accumulate((len(word) + 1 for word in words), initial=0))

    def span_of(self, quote: "_Words") -> tuple[int, int] | None:
        if not quote._spans or (at := self.joined.find(quote.joined)) < 0:
            return None
        first, after = bisect_left(self._starts, at), bisect_left(self._starts, at + len(quote.joined) - 1)
        return self._spans[first][0], self._spans[after - 1][1]


class _Indexed:
    def __init__(self, passage: Passage) -> None:
        self._passage, self.text = passage, passage.text

    def holding(self, quote: str) -> list[Excerpt]:
        passage, plain = self._passage, _Words(_without_markup(quote))
        if span := self._raw.span_of(_Words(quote)) or self._plain.span_of(plain):
            overlapping = [part for part in self._parts if part.start < span[1] and span[0] < part.end]
            return overlapping or [
                Excerpt(passage=passage, start=span[0], end=span[1], shown=passage.text[slice(*span)])
            ]
        # A row is also shown with its column headings, and any passage under its title.
        labelled = [part for part, words in self._labelled if words.span_of(plain)]
        return labelled[:1] or (self._parts[:1] if self._head.span_of(plain) else [])

    @cached_property
    def _parts(self) -> list[Excerpt]:
        return excerpts(self._passage)

    @cached_property
    def _raw(self) -> _Words:
        return _Words(self._passage.text)

    @cached_property
    def _plain(self) -> _Words:
        return _Words(_without_markup(self._passage.text))

    @cached_property
    def _labelled(self) -> list[tuple[Excerpt, _Words]]:
        return [(part, _Words(part.shown)) for part in self._parts if part.shown != part.quote]

    @cached_property
    def _head(self) -> _Words:
        passage = self._passage
        return _Words("\n".join([passage.doc_id, passage.title, *passage.headings, passage.table_head, passage.text]))


def _without_markup(text: str) -> str:
    """At the same length, so that offsets hold."""
    return _MARKUP.sub(lambda markup: " " * len(markup[0]), text)
