"""The questions in a message, apart from the situation, courtesies and instructions around them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cragline.text import followups
from cragline.text.question_forms import is_personal, is_question, question_starts
from cragline.text.sentences import sentences

MOST_QUESTIONS = 3

#: What front ends put around the asker's words: a tag, a heading's marks, or a label such as "Question:".
_WRAPPING = re.compile(r"</?\w[\w-]{0,30}>|^#+ |(?:^|(?<=[.!?] ))[A-Z]\w+(?: \w+)?:\s", re.MULTILINE)


class AskedQuestion(NamedTuple):
    """One question of a message."""

    question: str
    #: What to search for. Each is tried, since only the documents can tell whether the words around a question matter.
    wordings: tuple[str, ...]


@lru_cache(maxsize=64)
def asks(message: str) -> tuple[AskedQuestion, ...]:
    """The last few questions of a message. A message that asks nothing in so many words counts as one."""
    unwrapped = _WRAPPING.sub("\n\n", message)
    parts = [" ".join(unwrapped[start:end].split()) for start, end in sentences(unwrapped)]
    situation = [part for part in parts if not is_question(part)]
    clauses = (clause for part in parts if is_question(part) for clause in _clauses(part))
    questions = list(dict.fromkeys(filter(followups.has_content, clauses)))  # "Any ideas?" asks nothing of its own
    if len(questions) > 1:
        told = [part for part in situation if followups.has_content(part)] if any(map(is_personal, situation)) else []
        return tuple(_in_turn(questions, told))[-MOST_QUESTIONS:]
    if len(parts) < 2:
        return (AskedQuestion(message, (message,)),)
    if questions:
        is_complete = not followups.leans(questions[0])
        return (AskedQuestion(questions[0], (message, questions[0]) if is_complete else (message,)),)
    # A request such as "Tell me the hotel limit." comes before or after what is wrapped around it.
    ends = [] if any(map(is_personal, parts)) else filter(followups.has_content, (parts[0], parts[-1]))
    return (AskedQuestion(message, tuple(dict.fromkeys((message, *ends)))),)


def wordings(message: str) -> tuple[str, ...]:
    """All that is searched for, the message itself first."""
    return tuple(dict.fromkeys((message, *(wording for ask in asks(message) for wording in ask.wordings))))


def _clauses(sentence: str) -> list[str]:
    """Cut where "and" or "also" leads from one question to the next."""
    clauses, start = [], 0
    for joint in question_starts(sentence):
        if is_question(before := sentence[start : joint.start()]) and followups.has_content(before):
            clauses.append(f"{before.rstrip('?')}?")
            start = joint.end()
    return [*clauses, sentence[start:]]


def _in_turn(questions: list[str], told: list[str]) -> Iterator[AskedQuestion]:
    """Each with the asker's situation, and with the question before it if it has a pronoun that stands for nothing."""
    for at, question in enumerate(questions):
        before = questions[max(at - 1, 0) : at] if followups.has_loose_pronoun(question) else []
        yield AskedQuestion(question, (" ".join([*told, *before, question]),))
