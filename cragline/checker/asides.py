"""What a courtesy, a question, a gap or a block of code may not carry in with it."""

import re
from collections.abc import Iterator, Sequence

from cragline.checker.faults import Fault, unknown_numbers
from cragline.checker.kinds import asserted
from cragline.checker.sentences import Sentence
from cragline.checker.sources import title_of
from cragline.core.documents import Excerpt, Passage
from cragline.core.excerpts import excerpts
from cragline.text.terms import PROMISES, Terms, is_german, keys, spelt, stems, terms

#: The words with which a heading or a lead-in speaks of the answer itself.
_SIGNPOSTS = stems(
    """step steps detail summary overview option way point key main note example answer information list know find
    happen work help use try run command code short quick brief important thing general guide instruction process
    procedure rule policy requirement condition apply say source document next first below go take look breakdown
    few several available start want relevant consider mind keep tip reason factor type benefit feature include
    hier folgende schritte 如 下 以 步 骤"""
)

_ASSENT = re.compile(r"(?i)\W*(?:sure|certainly|absolutely|of course|correct|(?:that's|you're) (?:right|correct))\W*$")
_YES_OR_NO = re.compile(r"(?i)(?:^|[.,!] )(?:is|are|was|does|do|did|will|(?:can|could|may)(?! you))\b|right\?")


def smuggled(sentence: Sentence, evidence: Sequence[Passage], question: str) -> Iterator[Fault]:
    if sentence.is_row:
        return  # a table's headings are checked with each of its rows, and shown only above one
    texts = [f"{title_of(passage)}; {passage.table_head}; {passage.text}" for passage in evidence]
    german = is_german(" ".join([sentence.text, *(text[:300] for text in texts)]))
    held = tuple(term for text in texts for term in terms(text, german))
    known = held + terms(question, german)
    if sentence.kind == "code":
        yield from _in_code(sentence.text, texts, known, german)
        return
    if _ASSENT.match(sentence.text) and _YES_OR_NO.search(question):
        yield Fault("it says yes to the question and gives no grounds")
    said = terms(re.sub(r"(?i)\bfeel free\b|^\W*step \d+", "", sentence.text), german)
    counted = [t for t in unknown_numbers(said, known) if not (asserted(sentence.text) and t.text.isalpha())]
    unknown = [term for term in said if term.matters and term.key not in keys(known)]
    if asserted(sentence.text):
        unknown = [t for t in said if t.role in ("word", "name") and (t in unknown or t.key in PROMISES - keys(held))]
        unknown = [term for term in unknown if term.key not in _SIGNPOSTS]
    else:
        unknown = [term for term in unknown if term.role == "name" or term.key in PROMISES]
    if counted or unknown:
        yield Fault(f'the sources do not say "{spelt(counted or unknown)}"')


def copied(block: str, evidence: Sequence[Passage]) -> tuple[Excerpt, ...]:
    """Where a passage has every line of this code, and the sentence that introduces it there."""
    lines = [line.strip() for line in block.splitlines()[1:] if line.strip("`~ \t")]
    for passage in evidence:
        if lines and all(line in passage.text for line in lines):
            parts = excerpts(passage)
            held = [i for i, part in enumerate(parts) if any(line in part.quote for line in lines)]
            above = [parts[i - 1] for i in held[:1] if i and parts[i - 1].shown.endswith((":", "："))]
            return (*(parts[i] for i in held), *above)
    return ()


def _in_code(block: str, texts: Sequence[str], known: Terms, german: bool) -> Iterator[Fault]:
    """Code may be the writer's own, but not the figures in it, nor the prose."""
    written = " ".join(" ".join(texts).split())
    for line in block.splitlines():
        if " ".join(line.split()) in written:
            continue
        figures = unknown_numbers(terms(re.sub(r"\[[-\d:, ]+\]", " ", line), german), known)
        if figures := [t for t in figures if t.quantity and (t.quantity.unit or t.key not in ("0", "1", "2", "-1"))]:
            yield Fault(f'the sources do not hold the "{figures[0].text}" in the code')
        for prose in re.findall(r"(?:[^\W\d_]+,? ){3,}[^\W\d_]+|[\u3400-\u9fff]{6,}", line):
            novel = keys(terms(prose, german)) - keys(known) - _SIGNPOSTS
            states = re.search(r"\b(?:is|are|will|can|gets?|have|has|ist|sind)\b|[\u3400-\u9fff]", prose)
            if novel & PROMISES or (novel and states and not re.match(r"(?:el)?if |while |assert ", prose)):
                yield Fault(f'the sources do not say "{prose}"')
