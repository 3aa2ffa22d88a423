"""Finds the words of a text that answer a question."""

from collections.abc import Sequence

import numpy as np

from cragline.core.signals import Reading
from cragline.models.encoders.encoder import LocalModel
from cragline.models.encoders.runtime import Floats
from cragline.models.encoders.vocabulary import shortened, windows

_OVERLAP = 96
_LONGEST_ANSWER = 40
#: Lower than any model's logits, and finite so that it survives JSON.
_NOTHING = Reading(start=0, end=0, margin=-50.0, logit=-50.0)


class Reader(LocalModel):
    role = "reader"

    def read(self, question: str, texts: Sequence[str]) -> list[Reading]:
        """The best answer in each text, as offsets into it. A long text is read in overlapping windows."""
        vocabulary, window = self._encoder.vocabulary, self._encoder.card.window
        asked = shortened(vocabulary.ids(question), window // 3)
        room = window - vocabulary.overhead(2) - len(asked)
        start = vocabulary.frame(asked, []).start
        encodings = [vocabulary.encode(text) for text in texts]
        parts = [windows(len(encoding), room, _OVERLAP) for encoding in encodings]
        groups = [
            [vocabulary.frame(asked, ids[part]) for part in own]
            for ids, own in zip((encoding.ids for encoding in encodings), parts, strict=True)
        ]
        readings = []
        for text, encoding, own, outputs in zip(texts, encodings, parts, self._encoder.run(groups), strict=True):
            offsets = encoding.offsets
            found = (_best(text, offsets[part], logits, start) for part, logits in zip(own, outputs, strict=True))
            readings.append(max(found, key=lambda reading: reading.margin))
        return readings


def _best(text: str, offsets: Sequence[tuple[int, int]], logits: Floats, start: int) -> Reading:
    """The first token's logits stand for "no answer", and those from `start` on for the tokens at `offsets`."""
    inked = np.flatnonzero([bool(text[begin:end].strip()) for begin, end in offsets])
    if not len(inked):
        return _NOTHING
    starts, ends = logits[start + inked].T
    length = inked - inked[:, None]
    spans = np.where((length >= 0) & (length < _LONGEST_ANSWER), starts[:, None] + ends, -np.inf)
    first, last = np.unravel_index(spans.argmax(), spans.shape)
    begin, end = offsets[inked[first]][0], offsets[inked[last]][1]
    begin = end - len(text[begin:end].lstrip())
    end = begin + len(text[begin:end].rstrip())
    logit = float(spans[first, last])
    return Reading(start=begin, end=end, margin=logit - float(logits[0].sum()), logit=logit)
