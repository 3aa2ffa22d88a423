"""WebVTT and SubRip transcripts: what each speaker said, cited by time."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cragline.core.documents import Document
from cragline.knowledge.readers.decoding import read_text
from cragline.knowledge.readers.draft import DocumentDraft

_CUE = re.compile(r"^ *((?:\d+:)?\d+:\d+)[.,]\d+ *-->.*\n((?:(?!.*-->).*\S.*\n?)*)", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
#: In characters. A new place begins at the first end of a sentence after this many, or else after twice as many.
_STRETCH = 600


class _Speech(NamedTuple):
    time: str
    speaker: str
    text: str


def read(path: Path) -> Document:
    draft = DocumentDraft()
    turn: list[_Speech] = []
    length = None
    for speech in _speeches(read_text(path)):
        is_new_place = length is None or length > _STRETCH * (1 if turn[-1].text[-1] in ".!?。" else 2)
        if turn and (is_new_place or speech.speaker != turn[0].speaker):
            _write(turn, draft)
            turn = []
        if is_new_place:
            draft.go_to(location=f"from {speech.time}")
            length = 0
        turn.append(speech)
        length = (length or 0) + len(speech.text)
    if turn:
        _write(turn, draft)
    return draft.document()


def _write(turn: list[_Speech], draft: DocumentDraft) -> None:
    said = " ".join(speech.text for speech in turn)
    draft.paragraph(f"{turn[0].speaker}: {said}" if turn[0].speaker else said)


def _speeches(text: str) -> Iterator[_Speech]:
    """A line for each. Rolling captions show a line again in the next cue, and it counts once."""
    last = None
    for time, lines in _CUE.findall(text):
        speaker = ""
        for index, line in enumerate(lines.splitlines()):
            speaker = voice[1].strip() if (voice := _VOICE.search(line)) else speaker
            said = html.unescape(re.sub(r"</?\w[^<>]*>|\{\\[^{}]*\}", "", line)).strip()
            if said and (index or (speaker, said) != last):
                yield _Speech(time, speaker, said)
            last = (speaker, said) if said else last
