"""Whether one text follows from another."""

from collections.abc import Sequence

import numpy as np

from cragline.core.signals import Entailment
from cragline.models.encoders.encoder import LocalModel
from cragline.models.encoders.runtime import Floats
from cragline.models.encoders.vocabulary import EncoderInput, windows

_OVERLAP = 128


class Checker(LocalModel):
    role = "checker"

    def entail(self, pairs: Sequence[tuple[str, str]]) -> list[Entailment]:
        """For each (premise, hypothesis): some window of the premise must entail every part of the hypothesis."""
        plans = [self._parts(premise, hypothesis) for premise, hypothesis in pairs]
        outputs = iter(self._encoder.run([part for plan in plans for part in plan]))
        return [self._verdict([next(outputs) for _ in plan]) for plan in plans]

    def may_be_a_name(self, word: str) -> bool:
        """Whether the word is rare, or commoner with a capital. A vocabulary lists its commonest pieces first."""
        small, capital = (self._encoder.vocabulary.ids(f" {form}") for form in (word.lower(), word.capitalize()))
        return len(small) != 1 or (len(capital) == 1 and capital < small)

    def _parts(self, premise: str, hypothesis: str) -> list[list[EncoderInput]]:
        vocabulary = self._encoder.vocabulary
        given, claimed = vocabulary.ids(premise), vocabulary.ids(hypothesis)
        room = self._encoder.card.window - vocabulary.overhead(2)
        claims = [claimed[part] for part in windows(len(claimed), max(room // 2, room - len(given)))]
        return [
            [vocabulary.frame(given[part], claim) for part in windows(len(given), room - len(claim), _OVERLAP)]
            for claim in claims
        ]

    def _verdict(self, parts: Sequence[Sequence[Floats]]) -> Entailment:
        chances = [_softmax(np.stack(logits)) for logits in parts]
        entails = min(self._highest(part, "entail") for part in chances)
        contradicts = max(self._highest(part, "contradict") for part in chances)
        return Entailment(entails=entails, contradicts=min(contradicts, 1 - entails))

    def _highest(self, chances: Floats, label: str) -> float:
        """Zero if the model has no such class, as one with only "entailment" and "not_entailment" has not."""
        return float(chances[:, [name.startswith(label) for name in self._encoder.card.labels]].max(initial=0))


def _softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))
