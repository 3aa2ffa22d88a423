"""A company's own terms and abbreviations."""

import re
from typing import Annotated

from pydantic import StringConstraints

from cragline.extending import Step, Technique, Turn, node, search
from cragline.policies import grading
from cragline.policies.calibration import probability
from cragline.text import overlap

Wording = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]

#: Each costs a search.
MOST_TRIED = 4
#: In characters. A question that has a term thousands of times is left as it is.
LONGEST_QUESTION = 8_000
#: A letter or digit of a script that puts spaces between words.
_LETTER = r"[^\W\u0e00-\u9fff]"
#: A term may be plural, and is not the start of an identifier such as PTO-123.
_END = rf"(?=s?(?!{_LETTER}|-\d))"


class Glossary(Technique):
    """`Glossary(terms={"PTO": "paid holiday"})` puts a question that has either wording into the documents' own.

    Adding the other wording to the search would not do: the grader and the reader would still miss the asker's. So
    each is tried, the better one becomes the question, and the answer's `cuts` say so. It needs no chat model.
    """

    #: Every trace records them, so leave out what some askers may not know.
    terms: dict[Wording, Wording]

    @node(before="retrieve")
    async def glossary(self, turn: Turn, step: Step) -> Turn:
        if turn.search.searched or turn.has_results or not (swaps := self._swaps(turn.question)):
            return turn
        best, _ = await _fit(turn, step, turn.question)
        for said, meant in swaps[:MOST_TRIED]:
            question = _swapped(turn.question, said, meant)
            if question == turn.question or len(question) > LONGEST_QUESTION:
                continue
            chance, text = await _fit(turn, step, question)
            if chance > best and _pattern(meant, text).search(text):
                queries = tuple(_swapped(query, said, meant) for query in turn.queries)
                best, turn = chance, turn.but(question=question, queries=queries).cut(f'I read "{said}" as "{meant}".')
        return turn

    def _swaps(self, question: str) -> list[tuple[str, str]]:
        """Longest first. A question that has both wordings is about the words themselves."""

        def has(text: str, wording: str) -> bool:
            return wording.lower() in text.lower() and bool(_pattern(wording, question).search(text))

        both_ways = (pair for pair in self.terms.items() for pair in (pair, pair[::-1]) if has(question, pair[0]))
        swaps = [(said, meant) for said, meant in both_ways if not has(_swapped(question, said, ""), meant)]
        return sorted(swaps, key=lambda swap: -len(swap[0]))


async def _fit(turn: Turn, step: Step, question: str) -> tuple[float, str]:
    """The chance that the documents are about the question as it is worded, and the best passages' text."""
    if not (hits := grading.with_relevance(await search(turn, step, question, k=3))):
        return 0.0, ""
    return probability(*grading.topic(question, hits)), "\n".join(map(overlap.whole, hits))


def _pattern(wording: str, text: str) -> re.Pattern[str]:
    """ "IT" and "SAFe" are not "it" and "safe", unless a longer one is typed in a text with no capitals."""
    is_cased = any(map(str.isupper, wording.split()[0][1:])) and not (text.islower() and len(wording) > 2)
    return re.compile(rf"(?<!{_LETTER}){re.escape(wording)}{_END}", 0 if is_cased else re.IGNORECASE)


def _swapped(text: str, said: str, meant: str) -> str:
    return _pattern(said, text).sub(lambda _: meant, text)
