"""Two test sentences for a verifying call: one that its sources state, and one that they do not.

Both are chosen from the content, so a replay asks the same question.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from cragline.checker.markers import defuse
from cragline.checker.sentences import Sentence
from cragline.core.documents import Passage
from cragline.core.record import digest
from cragline.text.excerpts import excerpts

#: How many of the sources' first plain sentences are chosen among.
MOST_CANDIDATES = 20
#: For sources that hold no plain sentence. Today's date is always a source.
_WRONG_DATE = "Today is Saturday, 14 March 1998."
_PLAIN = re.compile(r"[^\W\d_][^\n|`<>{}\[\]*#\"“”]{30,200}[.。]")
#: A quantity in running text. The number of a step or a footnote can change and leave its sentence true.
_FIGURE = re.compile(r"(?:(?<=[^\W\d_] )|(?<=[$£€]))(?!1\b)\d{1,4}(?![\w:/)-]|[.,]\d|\.? [A-Z])")
#: A number in a tool's record.
_FIELD = re.compile(r"""(?m)(?:^|[;{,] ?)["']?([a-z][a-z_ ]{2,30})["']?: (\d{1,4})(?=[;,}]|$)""")
_VERB = re.compile(r"\b(?:is|are|must|will|should)(?= [a-z])")
#: A sentence with one of these may stay true when a figure or its verb is changed.
_HEDGED = re.compile(r"(?i)\b(?:not|no|never|if|unless|when|may|might|example|e\.g)\b|n['’]t\b")


class Canaries(NamedTuple):
    true: str
    false: str
    #: Where each goes among the draft's sentences.
    places: tuple[int, int]


def canaries(sources: Sequence[Passage], today: str, draft: Sequence[Sentence]) -> Canaries:
    """Choose the sentences from `sources`, and their places between the draft's paragraphs."""
    seed = int(digest([sentence.text for sentence in draft]), 16)
    plain = list(islice(_plain_sentences(sources), MOST_CANDIDATES))
    fields = [f"The {name} is {value}." for passage in sources for name, value in _FIELD.findall(passage.text)]
    changed = _with_other_figures(plain, sources) or _negated(plain) or _with_other_figures(fields, sources)
    changed = changed or {"": _WRONG_DATE}
    original, false = list(changed.items())[seed % len(changed)]
    others = [text for text in plain if text != original] or [today]
    places = [0, *(at for at in range(1, len(draft)) if _starts_paragraph(draft[at - 1], draft[at])), len(draft)]
    chosen = places[(seed >> 32) % len(places)], places[(seed >> 48) % len(places)]
    return Canaries(others[(seed >> 16) % len(others)], false, chosen)


def _plain_sentences(sources: Sequence[Passage]) -> Iterator[str]:
    texts = (defuse(" ".join(part.shown.split())) for passage in sources for part in excerpts(passage))
    return (text for text in texts if _PLAIN.fullmatch(text) and not Sentence(text=text).leans_back)


def _with_other_figures(plain: Sequence[str], sources: Sequence[Passage]) -> dict[str, str]:
    """Each sentence that has a figure, and its copy with a figure that no source has."""
    used = {number for passage in sources for number in re.findall(r"\d+", passage.text)}
    changed = {}
    for text in plain:
        if (figure := _FIGURE.search(text)) and not _HEDGED.search(text):
            other = int(figure[0]) + 7
            while str(other) in used:
                other += 1
            changed[text] = f"{text[: figure.start()]}{other}{text[figure.end() :]}"
    return changed


def _negated(plain: Sequence[str]) -> dict[str, str]:
    simple = (text for text in plain if len(_VERB.findall(text)) == 1 and not _HEDGED.search(text))
    return {text: _VERB.sub(r"\g<0> not", text) for text in simple}


def _starts_paragraph(before: Sentence, sentence: Sentence) -> bool:
    is_introduced = before.is_heading or before.text.rstrip("*_ ").endswith((":", "："))
    return sentence.lead.isspace() and "\n\n" in sentence.lead and not (is_introduced or sentence.leans_back)
