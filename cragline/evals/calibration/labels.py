"""A question with its right answers, and whether a quoted answer is one of them."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from cragline.core.chat import Message
from cragline.core.errors import UsageError
from cragline.core.record import Record
from cragline.graph.question import Question

#: A reference of more words than this is someone's own sentence, which no quotation will repeat word for word.
LONGEST_EXACT = 8
#: The share of such a reference's words that an answer must have.
OVERLAP = 0.6

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")


class Labelled(Record):
    text: str
    #: Any one of these is right. With none, the right thing is to refuse.
    answers: tuple[str, ...] = ()
    history: tuple[Message, ...] = ()

    @classmethod
    def of(cls, row: Mapping[str, Any], place: str) -> "Labelled":
        """The labels may stand in the row or in its `metadata`. Sentences under `evidence` are right answers too."""
        labels = {**(row["metadata"] if isinstance(row.get("metadata"), dict) else {}), **row}
        try:
            question = Question.of(labels.get("text", ""), history=labels.get("history") or None)
        except UsageError as error:
            raise UsageError(f'{place} needs mending in its "text" or "history". {error}') from error
        if labels.get("answerable") is False:
            return cls(text=question.question, history=question.history or ())
        given = labels.get("answers", labels.get("answer"))
        answers = given if isinstance(given, list) else [given]
        is_usable = all(isinstance(one, str | int | float) and str(one).strip() for one in answers)
        if not is_usable or (labels.get("answerable") and not answers):
            raise UsageError(f'{place} has no usable "answers"; list the right ones, or give [] if there is none.')
        evidence = labels["evidence"] if answers and isinstance(labels.get("evidence"), list) else []
        references = tuple({True: "yes", False: "no"}[a] if isinstance(a, bool) else str(a) for a in answers + evidence)
        return cls(text=question.question, answers=references, history=question.history or ())

    def accepts(self, answer: str) -> bool:
        said = _words(re.sub(r"\[\d+\]", "", answer))
        return any(self._matches(said, _words(reference)) for reference in self.answers)

    def _matches(self, said: list[str], reference: list[str]) -> bool:
        if len(reference) > LONGEST_EXACT:
            return len(set(reference) & set(said)) >= OVERLAP * len(set(reference))
        # A quotation about two choices names both, and "no" is a common word: only a verdict up front counts.
        if reference in (["yes"], ["no"]) or ("or" in _words(self.text) and _holds(_words(self.text), reference)):
            return _holds(said[: len(reference)], reference)
        return _holds(said, reference)


def _words(text: str) -> list[str]:
    folded = re.sub(r"(?<=\d),(?=\d{3})", "", unicodedata.normalize("NFKC", text).casefold())
    return [word for word in _WORD.findall(folded) if word not in ("a", "an", "the")]


def _holds(words: list[str], part: list[str]) -> bool:
    return bool(part) and any(words[start : start + len(part)] == part for start in range(len(words)))
