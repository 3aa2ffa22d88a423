"""A passage's sentences, in the order of how well they fit a question."""

from collections.abc import Sequence
from typing import NamedTuple

from cragline.core.documents import Excerpt
from cragline.text.overlap import covers, in_place, lacks_code, pieces, share

#: What it is worth, in the reranker's logits, to have all of the question's words, and to lack one of its codes.
WORDS, CODE = 3.0, 8.0


class Ranked(NamedTuple):
    #: Best first.
    parts: list[Excerpt]
    #: The reranker's logit for each, or None where it does not read the language.
    scores: list[float] | None

    def score(self, part: Excerpt) -> float:
        return self.scores[self.parts.index(part)] if self.scores else 0.0


def ranked(question: str, parts: Sequence[Excerpt], scores: Sequence[float] | None) -> Ranked:
    if scores is None:
        return Ranked(sorted(parts, key=lambda part: -share(pieces(question), pieces(part.shown))), None)

    def fit(pair: tuple[Excerpt, float]) -> float:
        text = in_place(pair[0])
        return pair[1] + WORDS * covers(question, text) - CODE * lacks_code(question, text)

    pairs = sorted(zip(parts, scores, strict=True), key=fit, reverse=True)
    return Ranked([part for part, _ in pairs], [score for _, score in pairs])
