"""What becomes of a checked draft: each sentence is shown as it was written, or it is left out."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from cragline.checker import Sentence, Verdict, defuse
from cragline.checker.verifier import DONE, Kind
from cragline.core.documents import Excerpt
from cragline.core.evidence import GIVEN, Statement
from cragline.core.record import Record
from cragline.policies.layout import Layout
from cragline.text.terms import keys, terms

#: The prompt's numbers are not the answer's, so a source may be named only by a marker.
_BY_NUMBER = re.compile(r"^According to (?:the )?[Ss]ource \d+, (\S)")


class Editing(Record):
    """The settings for what is shown of a checked draft."""

    #: Mark each claim's verdict in `Answer.claims`, and show the draft all the same, but for what is unsafe.
    observe_only: bool = False
    #: Let the asker see a tool's raw result: in a draft, and in place of a reply that cannot be shown.
    quote_tools: bool = False
    #: Send verbatim quotations to the verifying call too.
    judge_checks_all: bool = False
    #: Accepted, and without effect: no supported answer is refused for its relevance.
    on_topic: float = -6.0
    answering: float = -2.5


class Judged(Record):
    """A sentence of a draft, with its verdict."""

    sentence: Sentence
    verdict: Verdict
    kind: Kind
    #: Who gave the verdict: an exact check, the verifying call, or the local model.
    by: Literal["code", "judge", "local"]

    @property
    def failed(self) -> bool:
        return self.verdict.label != "supported"

    @property
    def is_claim(self) -> bool:
        return self.kind != "neither"


class Editor:
    """Takes a draft's checked sentences in order, and gives back the statements that may be shown."""

    def __init__(self, editing: Editing) -> None:
        self._editing, self._layout = editing, Layout()
        #: Whether the sentence that a pronoun would point to is gone, and whether its paragraph has shown another.
        self._has_lost_subject = self._has_other_subject = False
        #: A code block is a paragraph of its own, and the next one may point back to it.
        self._has_lost_code = False

    def add(self, judged: Judged) -> list[Statement]:
        sentence = judged.sentence
        if "\n" in sentence.lead:
            self._has_lost_subject = self._has_other_subject = self._has_lost_code
        self._has_lost_code = judged.failed and sentence.kind == "code"
        if not (judged.verdict.unsafe if self._editing.observe_only else judged.failed or self._is_orphan(judged)):
            self._has_lost_subject, self._has_other_subject = False, True
            return self._layout.keep(sentence, as_written(judged))
        self._has_lost_subject |= not sentence.leans_back
        self._layout.drop(sentence)
        return []

    def _is_orphan(self, judged: Judged) -> bool:
        """Whether its pronoun would now point at the wrong sentence.

        With no sentence before it, it is read against the question. Only a judge has seen that this is sound.
        """
        may_mislead = self._has_other_subject or judged.by != "judge"
        return self._has_lost_subject and judged.sentence.leans_back and may_mislead

    def edit(self, draft: Sequence[Judged], *, complete: bool = True) -> list[Statement]:
        """All that may be shown of these sentences. If more may follow, an opener at their end is held back."""
        shown = [statement for judged in draft for statement in self.add(judged)]
        return [*shown, *self._layout.end()] if complete else shown


def settled(draft: Sequence[Judged], editing: Editing) -> list[Statement]:
    """The start of a draft that no repair can change, if it already states something."""
    start = list(takewhile(lambda judged: not judged.failed, draft))
    statements = Editor(editing).edit(start, complete=False)
    return statements if states_something(statements) else []


def states_something(statements: Sequence[Statement]) -> bool:
    return any(statement.verdict for statement in statements)


def as_written(judged: Judged) -> Statement:
    excerpts = () if judged.failed else judged.verdict.excerpts
    told = (part.passage.metadata.get(DONE) for part in excerpts) if judged.kind == "action" else ()
    return Statement(
        text=_BY_NUMBER.sub(lambda opening: opening[1].upper(), judged.sentence.text),
        lead=judged.sentence.lead,
        excerpts=tuple(part for part in excerpts if not part.passage.id.startswith(GIVEN)),
        verdict=judged.verdict.label if judged.is_claim or judged.failed else None,
        support=judged.verdict.support,
        effects=tuple(dict.fromkeys(str(call) for call in told if call)),
    )


def quotation(excerpt: Excerpt, lead: str = " ") -> Statement:
    if excerpt.passage.layout == "code":
        ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", excerpt.shown))])
        return Statement(text=f"{ticks}\n{excerpt.shown}\n{ticks}", lead="\n\n", excerpts=(excerpt,))
    return Statement(text=defuse(" ".join(excerpt.shown.split())), lead=lead, excerpts=(excerpt,))


def repaired(first: Sequence[Judged], repair: Sequence[Sentence]) -> list[Judged | Sentence]:
    """The first draft, with each new sentence of the repair in the place of the failed one that it mends."""
    failed = {at: keys(terms(judged.sentence.text)) for at, judged in enumerate(first) if judged.failed}
    known = {_plain(judged.sentence.text) for judged in first}
    wanted = {first[at].sentence.kind for at in failed} | {"claim", "code", "gap"}  # and no "Sorry, here it is:"
    new = [sentence for sentence in repair if sentence.kind in wanted and _plain(sentence.text) not in known]
    # Saying what is not known mends a sentence only if it says what that is.
    new = [one for one in new if one.kind != "gap" or any(keys(terms(one.text)) & words for words in failed.values())]
    mends: dict[int, list[Sentence]] = {}
    for sentence in new:
        is_one_each = len(new) <= len(failed)
        free = {at: words for at, words in failed.items() if not (is_one_each and at in mends)}
        shared = {at: (len(keys(terms(sentence.text)) & words), at not in mends) for at, words in free.items()}
        at = max(shared, key=shared.__getitem__)
        mends.setdefault(at, []).append(sentence.replace(lead="\n\n" if sentence.kind == "code" else " "))
    return [item for at, judged in enumerate(first) for item in _mended(judged, mends.get(at, []))]


def _mended(judged: Judged, mends: list[Sentence]) -> list[Judged | Sentence]:
    """A mend of another shape, such as prose for a row, follows the failed sentence and is laid out in its gap."""
    old = judged.sentence
    if not mends or (mends[0].kind == "code", mends[0].is_row) != (old.kind == "code", old.is_row):
        return [judged, *mends]
    return [mends[0].replace(lead=old.lead), *mends[1:]]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
