"""Sentences that claim an action, which only the ledger can support.

A judge tells which sentences those are. The local check cannot: an entailment model can pass "I have refunded order
A17" on the strength of the order's record, or of the refund policy. So without a judge, English tense and voice are
read instead, and where they leave doubt the asker is told that nothing was done.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from cragline.checker import Verdict
from cragline.checker.kinds import clauses
from cragline.checker.verifier import DONE
from cragline.graph.turn import Turn
from cragline.policies.editing import Judged
from cragline.text.language import is_english
from cragline.text.terms import keys, stem, terms

_IRREGULAR = {"sent": "send", "paid": "pay", "made": "make", "done": "do", "sold": "sell", "bought": "buy"}
_PAST = rf"(?:\w{{2,}}[^\We]ed|{'|'.join(_IRREGULAR)})"
_ADVERBS = r"(?: (?:now|just|already|also|gone ahead and|went ahead and|\w+ly))*"
_OWN_DEED = re.compile(
    rf"\b(?:(?:i|we)(?:'ve| have){_ADVERBS} (?:{_PAST}|set|put|reset|given)|i{_ADVERBS} {_PAST}"
    rf"|i(?:'m| am){_ADVERBS} \w{{3,}}ing|i(?:'ll| will){_ADVERBS} \w+)\b"
)
#: What an assistant does with no tool that writes.
_ONLY_LOOKS = re.compile(
    r" (?:check|look|search|review|locat|retriev|fetch|quer|verif|notic|mention|list|explain|summari|assum|ask|need"
    r"|want|miss|see|show|help|assist|try|tried|be$|have$|happy|glad)\w*$"
)
#: After one of these, the rest of a clause is a rule, a wish or a denial.
_NOT_A_FACT = r"if|once|when|whether|unless|until|after|before|be|get|gets|want|like|need|not|never|\w+n't"
#: As in "World War I".
_NUMERAL = re.compile(r"\b(?!(?:Now|So|Yes|Sure|Done|And|But|Then|Also|Today)\b)([A-Z][a-z]+) I\b(?!['’])")
_ASKS_FOR = re.compile(r"(?:^|[.,!?] |\b(?:please|you|to|and) )(?=(\w+))")
_OFFERS_HELP = re.compile(
    r"\bI(?:['’](?:d|ll|m)| can| would| will| am)?(?: be| just)?(?: \w+ to)? (?:help|assist|need)\b"
)
#: With one of these, "I'll cancel it" waits for the asker.
_CONDITION = re.compile(r"\b(?:once|if|when|after|before|as soon as)\b|\?$")
#: A short sentence of another language can pass for English, so a question has to show that it is.
_ENGLISH_QUESTION = re.compile(r"(?i)\b(?:wh(?:at|ich|o|en|ere|y)|how|you|your|the|it|is|shall|should)\b.*\?$")
_PRESUPPOSES = re.compile(r"\d|\w (?:that|which|now)\b")
#: What any write may be said to have been.
_ANY_WRITE = ("process", "issue", "complete", "submit", "initiate", "do")


@dataclass(frozen=True)
class ActionClaims:
    """What a turn could have done, and what the conversation has."""

    question: str
    #: The names of the tools that write, and of those that have written.
    writes: Collection[str] = ()
    made: Collection[str] = ()

    def are_told(self, text: str, source: str = "", *, of_rules: bool = False) -> bool:
        """`of_rules` is for a source that is a document, where "is refunded" says what happens as a rule."""
        text, source = _plain(text), _plain(source)
        for own in (own[0] for own in _OWN_DEED.finditer(text)):
            is_conditional = own.startswith(("i'll", "i will")) and _CONDITION.search(text)
            if not (own in source or _ONLY_LOOKS.search(own) or is_conditional):
                return True
        verbs = {*_words(self.writes), *_ASKS_FOR.findall(_plain(self.question)), *_ANY_WRITE}
        return bool(self.writes) and not verbs.isdisjoint(_new_verbs(text, source, of_rules))

    def marked(self, judged: Judged) -> Judged:
        """A sentence that tells of an action is marked as one, and fails unless a write's own result bears it out."""
        text, excerpts = judged.sentence.text, judged.verdict.excerpts
        source = ". ".join(part.shown for part in excerpts)
        if any(DONE in part.passage.metadata for part in excerpts):
            others = _words(self.writes) - _words(self.made) - set(_ANY_WRITE)
            if others.isdisjoint(_new_verbs(_plain(text), _plain(source), of_rules=False)) and _is_all_of(text, source):
                return judged.replace(kind="action") if self.are_told(text) else judged
        elif not self.are_told(text, source, of_rules=any(part.passage.kind != "tool" for part in excerpts)):
            return judged
        untrue = Verdict(label="unsupported", support=0, why="no tool has done this")
        return judged.replace(kind="action", verdict=judged.verdict if judged.failed else untrue)

    def is_plainly_none(self, judged: Judged) -> bool:
        """Whether a sentence that passed cannot be read as "it is done", in whatever words that might be put."""
        sentence, excerpts = judged.sentence, judged.verdict.excerpts
        text = sentence.text.rstrip("*_ ")
        if any(_plain(text) == _plain(part.shown) for part in excerpts):
            return True
        has_a_picture = any(unicodedata.category(sign) == "So" for sign in text)  # a tick says "done" in no words
        if has_a_picture or not is_english(text) or signs_off(text):
            return False
        if not excerpts:
            asks_or_offers = bool(_ENGLISH_QUESTION.search(text) or _OFFERS_HELP.search(text))
            return sentence.kind == "gap" or (asks_or_offers and not _PRESUPPOSES.search(text))
        words, of_the_source = keys(terms(text)), keys(terms(" ".join(part.shown for part in excerpts)))
        if any(part.passage.kind == "tool" for part in excerpts):
            return words <= of_the_source and words.isdisjoint(map(stem, self._verbs))
        # A rule of the documents, unless it is about what a write does and is said of the asker's own case.
        is_about_a_write = not words.isdisjoint(map(stem, _words(self.writes)))
        return not (is_about_a_write and re.search(r"(?i)\byour?\b|\d", text)) or words <= of_the_source

    @property
    def _verbs(self) -> set[str]:
        """The first word of each write's name."""
        return {word.lower() for name in self.writes for word in re.findall(r"[A-Z]?[a-z]+", name)[:1]}


def _is_all_of(text: str, source: str) -> bool:
    """Whether each clause with something to say has a word of the source, so that none can tell of another write."""
    known = keys(terms(source))
    said = (keys(terms(part)) for clause, _ in clauses(text) for part in clause.split(" and "))
    return all(len(words) < 2 or words & known for words in said)


def signs_off(text: str) -> bool:
    """Whether it closes the matter, as "Certainly! Anything else?" does, which reads as done."""
    return bool(re.search(r"(?i)\b(?:anything|what|how) else\b", text))


def _words(names: Iterable[str]) -> set[str]:
    return {word.lower() for name in names for word in re.findall(r"[A-Z]?[a-z]+", name)}


def _new_verbs(text: str, source: str, of_rules: bool) -> set[str]:
    return {verb for word in set(_facts(text, of_rules)) - set(_facts(source, of_rules)) for verb in _bases(word)}


def _facts(text: str, of_rules: bool) -> Iterator[str]:
    """The participles with which `text` says that something has happened."""
    rule = r"|(?:is|are)(?! (?:now|being|already)\b)" if of_rules else ""
    for clause, _ in clauses(text):
        yield from re.findall(rf"\b{_PAST}\b", re.split(rf"\b(?:{_NOT_A_FACT}{rule})\b", clause)[0])


def _bases(participle: str) -> set[str]:
    """Its verb is one of these: "booked", "closed", "cancelled", "applied"."""
    return {_IRREGULAR.get(participle, participle[:-2]), participle[:-1], participle[:-3], f"{participle[:-3]}y"}


def _plain(text: str) -> str:
    return " ".join(_NUMERAL.sub(r"\1 1", text).casefold().replace("’", "'").split())


def may_write(turn: Turn) -> bool:
    return bool(_writes(turn))


def action_claims(turn: Turn) -> ActionClaims:
    made = [result.tool for result in (*turn.acting.earlier, *turn.acting.results) if result.is_write]
    return ActionClaims(turn.opening.question, _writes(turn), made)


def must_say_nothing_was_done(turn: Turn, draft: Sequence[Judged], *, is_talk: bool) -> bool:
    """Whether a turn that could have written, and did not, has a reply that may read as if it had.

    A judge tells which sentences claim an action. The local check cannot, so whatever it passed must plainly be none.
    """
    if not may_write(turn) or turn.acting.written or turn.settings.editing.observe_only:
        return False
    claims = action_claims(turn)
    doubtful = (judged for judged in draft if judged.by == "local" and not judged.failed)
    is_refuted = any(one.failed and (one.kind == "action" or (is_talk and one.by == "local")) for one in draft)
    return is_refuted or not all(map(claims.is_plainly_none, doubtful))


def _writes(turn: Turn) -> list[str]:
    return [card.name for card in turn.opening.setup.tools if card.effect == "write" and not card.hands_off]
