"""Whether a model's sentence tells of something as done that no source says was done.

The claim checker weighs shared words, so "I have refunded order A17" can pass on the strength of the order's record,
or of the refund policy. This looks at tense and voice instead. It reads English only.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from cragline.checker.kinds import clauses
from cragline.core.evidence import Statement
from cragline.policies.editing import quotation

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
#: What any write may be said to have been.
_ANY_WRITE = ("process", "issue", "complete", "submit", "initiate", "do")


@dataclass(frozen=True)
class Deeds:
    """What a turn could have done, and did."""

    question: str
    #: The names of the tools that write, and of those that have written in this turn.
    writes: Collection[str] = ()
    made: Collection[str] = ()

    def are_told(self, text: str, source: str = "", *, of_rules: bool = False) -> bool:
        """`of_rules` is for a source that is a document, where "is refunded" says what happens as a rule."""
        text, source = _plain(text), _plain(source)
        if any(own[0] not in source and not _ONLY_LOOKS.search(own[0]) for own in _OWN_DEED.finditer(text)):
            return True
        verbs = {*_words(self.writes), *_ASKS_FOR.findall(_plain(self.question)), *_ANY_WRITE}
        return bool(self.writes) and not verbs.isdisjoint(_new_verbs(text, source, of_rules))

    def left_out(self, statements: Sequence[Statement]) -> list[Statement]:
        """A sentence that tells of a deed gives way to its source. A longer list only adds to the result."""
        kept: list[Statement] = []
        for statement in statements:
            if not self._is_untrue(statement):
                kept.append(statement)
            elif statement.excerpts:
                quoted = quotation(statement.excerpts[0], statement.lead)
                kept += [] if any(quoted.text == earlier.text for earlier in kept) else [quoted]
        return kept

    def _is_untrue(self, statement: Statement) -> bool:
        passages = [excerpt.passage for excerpt in statement.excerpts]
        source = ". ".join(excerpt.shown for excerpt in statement.excerpts)
        if any(passage.kind == "tool" and passage.doc_id in self.made for passage in passages):
            others = _words(self.writes) - _words(self.made) - set(_ANY_WRITE)
            return not others.isdisjoint(_new_verbs(_plain(statement.text), _plain(source), of_rules=False))
        return self.are_told(statement.text, source, of_rules=any(one.kind != "tool" for one in passages))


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
