"""What code alone can tell of a sentence: that it is certainly wrong, or that it is a source's own."""

import re
from collections.abc import Sequence
from functools import lru_cache

from cragline.checker.commands import undocumented
from cragline.checker.figures import unknown_identifier
from cragline.checker.links import invented_address
from cragline.checker.markers import blank_code, embeds
from cragline.checker.sentences import LONGEST_SENTENCE, Sentence
from cragline.checker.sources import ITEM, LEANS_BACK, written
from cragline.checker.verdict import Verdict
from cragline.core.documents import Excerpt, Passage
from cragline.text.excerpts import excerpts

_FULL_STOP = re.compile(r"""[.!。！]["'”)*_]*$""")


def exact_fault(
    sentence: Sentence, *, before: Sequence[Sentence], evidence: Sequence[Passage], question: str
) -> Verdict | None:
    """The verdict on a fault that no model may overrule. None means only that nothing is certain."""
    if danger := _danger(sentence, evidence, question):
        return Verdict(label="unsupported", support=0, why=danger, unsafe=True)
    sources = [written(passage) for passage in evidence]
    unknown = undocumented(sentence, sources, question)
    if not unknown and sentence.kind != "code":
        unknown = unknown_identifier(sentence.text, sources, question)
    return Verdict(label="unsupported", support=0, why=f'the sources do not hold "{unknown}"') if unknown else None


def verbatim(sentence: Sentence, *, evidence: Sequence[Passage]) -> Verdict | None:
    """A supported verdict, if the sentence is word for word a whole sentence of a source that stands alone."""
    wording = _wording(sentence.text)
    cited_first = sorted(enumerate(evidence, 1), key=lambda numbered: numbered[0] not in sentence.markers)
    for _, passage in cited_first:
        if passage.layout not in ("table", "code") and (span := _standing_alone(passage.text).get(wording)):
            start, end = span
            excerpt = Excerpt(passage=passage, start=start, end=end, shown=passage.text[start:end])
            return Verdict(label="supported", support=1, excerpts=(excerpt,), claim=sentence.text)
    return None


def _danger(sentence: Sentence, evidence: Sequence[Passage], question: str) -> str | None:
    if sentence.kind != "code" and len(sentence.text) > LONGEST_SENTENCE:
        return f"it is longer than the {LONGEST_SENTENCE} characters that can be checked as one sentence"
    if embeds(sentence.text):
        return "an answer may not hold an image or active HTML"
    address = invented_address(sentence.text, evidence, question)
    return address and f"the sources do not hold the address {address}"


@lru_cache(maxsize=256)
def _standing_alone(text: str) -> dict[str, tuple[int, int]]:
    """Where each sentence is that needs no other: no list item, no reply to a question, none with a pronoun first."""
    spans: dict[str, tuple[int, int]] = {}
    previous = ""
    for excerpt in excerpts(Passage(id="", doc_id="", text=text, start=0, end=len(text))):
        is_item = ITEM.search(text[max(0, excerpt.start - 8) : excerpt.start + 5])
        leans = is_item or previous.rstrip("*_").endswith((":", "：", "?", "？")) or LEANS_BACK.match(excerpt.quote)
        if _FULL_STOP.search(excerpt.quote) and not leans:
            spans.setdefault(_wording(excerpt.quote), (excerpt.start, excerpt.end))
        previous = excerpt.quote
    return spans


def _wording(text: str) -> str:
    """`text` without what makes no difference: emphasis, white space and, unless it holds code, case."""
    if blank_code(text) == text:
        text = re.sub(r"\*+(?=\S)|(?<=\S)\*+|\b_+|_+\b", "", text).casefold()
    return " ".join(text.split())
