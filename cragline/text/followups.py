"""Completing a follow-up from the conversation, with no chat model."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from cragline.core.chat import Message
from cragline.text.overlap import asked, said
from cragline.text.terms import Term, stems, terms

#: How much of its weight a turn keeps for each turn that follows it.
FADING = 0.6
#: How many of the latest messages are read, and how much of each.
MESSAGES, CHARACTERS = 12, 2000
TOPIC_WORDS = 15

_CHAT = stems(
    "thanks thank sound interesting great good cool wow think heard hear learn more make use go take give say said "
    "talk mention sure really maybe lot thing way help information example one else let try look mean work"
)
_PRONOUN = re.compile(
    r"\b(?:(?P<whose>its|their|his)|it(?!['’]s| (?:is )?(?:possible|true|ok|okay|allowed|necessary|take)\b)"
    r"|they|them|he|she|him|(?:this|that|these|those)(?: ones?)?(?=\s*(?:[?.!,]|$|(?:is|are|be|mean|work|cost)\b)))\b",
    re.I,
)
_ELLIPSIS = re.compile(r"(?:(?:and|ok|okay|so|but),? )?(?:what|how) about (?P<a>[^?.]+)|and (?P<b>[^?.]+)", re.I)
_POINTS_BACK = re.compile(
    r"\b(?:this|these|those|ones?|others?|else|both|same|there(?=\W*$)|instead|too|also|then|meant?)\b", re.I
)
_QUESTION_WORD = re.compile(r"\b(?:what|which|who|when|where|why|how|is|are|do|does|can|must|will)\b", re.I)


class Completed(NamedTuple):
    #: In words that stand alone, as far as rules can make them. A complete question is unchanged.
    question: str
    #: Words of the conversation that lean a search towards its topic.
    topic: str = ""


def complete(question: str, history: Sequence[Message]) -> Completed:
    recent = _standing_alone([m.replace(content=m.content[:CHARACTERS]) for m in history[-MESSAGES:]])
    if not any(message.role == "user" for message in recent):
        return Completed(question)
    weights = _weights(recent)
    topic = " ".join(word for word, _ in sorted(weights.values(), key=lambda pair: -pair[1])[:TOPIC_WORDS])
    return Completed(_filled_in(question, recent), topic)


def leans(question: str) -> bool:
    """Whether it seems to need the conversation."""
    is_fragment = len(asked(question)) <= 2 and not _QUESTION_WORD.search(question)
    points = _pronoun(question) or _ELLIPSIS.match(question) or _POINTS_BACK.search(question)
    return bool(points) or is_fragment or not _content(question)


def has_content(text: str) -> bool:
    """Whether it has words besides those of asking and of chat."""
    return bool(_content(text))


def has_loose_pronoun(question: str) -> bool:
    return _pronoun(question) is not None


def summarised(history: Sequence[Message], characters: int) -> list[Message]:
    """The conversation in about this many characters: the last two turns, after a line on what was asked before."""
    share = characters // 5
    earlier = [message.content for message in history[:-4] if message.role == "user"]
    phrases = dict.fromkeys(phrase for question in reversed(earlier) for phrase in _phrases(question[:share]))
    summary = [Message(role="user", content=f"(Earlier topics: {'; '.join(phrases)[:share]})")] if phrases else []
    return [*summary, *(message.replace(content=message.content[:share]) for message in history[-4:])]


def keeps_the_point(question: str, reworded: str) -> bool:
    """Whether a model's rewording is still the question. A small one often answers it, or repeats an older one."""
    wanted = {term.key for term in _content(question)}
    return 0 < len(reworded) <= len(question) + 300 and 2 * len(wanted & said(reworded)) >= len(wanted)


def _standing_alone(history: Sequence[Message]) -> list[Message]:
    """With each earlier follow-up completed in its turn, so that a topic is carried through a chain of them."""
    done: list[Message] = []
    for message in history:
        done.append(message.replace(content=_filled_in(message.content, done)) if message.role == "user" else message)
    return done


def _filled_in(question: str, history: Sequence[Message]) -> str:
    last = next((message.content for message in reversed(history) if message.role == "user"), None)
    if last is None:
        return question
    if (ellipsis := _ELLIPSIS.fullmatch(question.strip().rstrip("?. "))) and not _QUESTION_WORD.search(
        fragment := ellipsis["a"] or ellipsis["b"]
    ):
        bare = re.sub(r"^(?:in|for|at|on|with) (?:the )?", "", fragment)
        # "And on Windows?" takes the place of what followed "on".
        placed = (phrase for phrase in _phrases(last) if f" {fragment.removesuffix(bare)}{phrase}" in last)
        old = (bare != fragment and next(placed, None)) or _counterpart(bare, last, history)
        return last.replace(old, bare, 1) if old else question
    pronoun = _pronoun(question)
    if pronoun and (subject := _subject(last, history)) and not said(subject) <= said(question):
        return f"{question[: pronoun.start()]}{subject}{'’s' * bool(pronoun['whose'])}{question[pronoun.end() :]}"
    return question


def _pronoun(question: str) -> re.Match[str] | None:
    """One that comes before the question has named anything that it could stand for."""
    found = next((one for one in _PRONOUN.finditer(question) if one[0] != "IT"), None)
    return found if found and len(_content(question[: found.start()])) < 3 else None


def _counterpart(fragment: str, last: str, history: Sequence[Message]) -> str | None:
    """What "Manchester" takes the place of in "What is the limit in London?"."""
    kinds = {term.role for term in terms(f"a {fragment}")} & {"name", "number"}
    alike = _phrases(last, kinds) if kinds else []
    sharing = [phrase for phrase in _phrases(last) if said(phrase) & said(fragment)]
    return next(iter(sharing or alike[::-1]), None) or _subject(last, history)


def _subject(last: str, history: Sequence[Message]) -> str | None:
    """The phrase of the last question that the conversation has most to say about."""
    weights = _weights(history)

    def weight(phrase: str) -> float:
        found = [weights.get(key, ("", 0.0))[1] for key in sorted(said(phrase))]
        return sum(found) / math.sqrt(len(found) or 1)

    return max(_phrases(last), key=weight, default=None)


def _phrases(text: str, roles: Collection[str] | None = None) -> list[str]:
    """Unbroken runs of words with content, as the text spells them."""
    content = {term.key for term in _content(text) if roles is None or term.role in roles}

    def counts(word: re.Match[str]) -> bool:
        return bool(said(word[0]) & content)

    # "How many weeks" and "which team" name the kind of answer wanted, and not what is being talked about.
    # In "how much annual leave", the word after "much" is a part of that.
    asking = re.finditer(r"(?i)\b(?:how( many| much)?|which) (\w+)(?=( \w+)?)", text)
    wanted = [found.span(2) for found in asking if not (found[1] and said(found[3] or "") & content)]
    words = re.finditer(r"\w+(?:[-.'’]\w+)*|[^\w\s]", text)
    runs = [list(run) for kept, run in groupby(words, lambda word: counts(word) and word.span() not in wanted) if kept]
    return [_without_participle(text[run[0].start() : run[-1].end()]) for run in runs]


def _without_participle(phrase: str) -> str:
    return re.sub(r" [a-z]{3,}ed$", "", phrase)


def _weights(history: Sequence[Message]) -> dict[str, tuple[str, float]]:
    """By term: how it was spelt, and how much the conversation has been about it lately."""
    spelt, weights, fading = {}, defaultdict[str, float](float), 1.0
    for message in reversed(history):
        counts = defaultdict[str, int](int)
        for term in _content(message.content):
            counts[term.key] += 1
            spelt[term.key] = term.text
        for key, count in counts.items():
            weights[key] += fading * (1.0 if message.role == "user" else min(count, 4) / 4)
        fading *= FADING if message.role == "user" else 1.0
    return {key: (spelt[key], weight) for key, weight in weights.items()}


def _content(text: str) -> list[Term]:
    wanted = asked(text) - _CHAT
    return [term for term in terms(text) if term.key in wanted]
