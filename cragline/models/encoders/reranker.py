"""How well a text answers a query, judged by a model that reads both together."""

from collections.abc import Sequence

from cragline.models.encoders.encoder import LocalModel
from cragline.models.encoders.runtime import Floats
from cragline.models.encoders.vocabulary import shortened, windows

_OVERLAP = 64


class LocalReranker(LocalModel):
    role = "reranker"

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """One logit for each text. A long text scores as its best window."""
        vocabulary, window = self._encoder.vocabulary, self._encoder.card.window
        asked = shortened(vocabulary.ids(query), window // 2)
        room = window - vocabulary.overhead(2) - len(asked)
        groups = [
            [vocabulary.frame(asked, ids[part]) for part in windows(len(ids), room, _OVERLAP)]
            for ids in map(vocabulary.ids, texts)
        ]
        return [max(map(_relevance, outputs)) for outputs in self._encoder.run(groups)]


def _relevance(logits: Floats) -> float:
    return float(logits[0] if len(logits) == 1 else logits[1] - logits[0])
