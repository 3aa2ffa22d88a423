"""From named signals to a probability, and from that to one that holds for a team's own documents."""

import math
from collections.abc import Mapping
from typing import Literal

from cragline.core.record import Record
from cragline.policies.weights import WEIGHTS

Signals = dict[str, float]
#: The local models whose outputs are signals. A probability means something only for the ones it was fitted with.
JOBS = ("reranker", "reader", "checker")
#: The default reader and the one that it was distilled from, whose logits are on one scale.
_ALIKE = {"deepset/tinyroberta-squad2", "deepset/roberta-base-squad2"}


class Calibration(Record):
    """What `cragline calibrate` learned: a line through the shipped log-odds, and where to start answering."""

    format: Literal[1] = 1
    models: dict[str, str]
    slope: float
    intercept: float
    threshold: float

    def fits(self, models: Mapping[str, str]) -> bool:
        return not differing(self.models, models)

    def apply(self, shipped: float) -> float:
        return sigmoid(self.slope * log_odds(shipped) + self.intercept)


def probability(method: str, signals: Signals) -> float:
    """The chance that what `method` found is right. A signal that could not be had adds nothing."""
    weights = WEIGHTS[method]
    return sigmoid(weights["bias"] + sum(weights.get(name, 0.0) * value for name, value in signals.items()))


def differing(fitted_for: Mapping[str, str], models: Mapping[str, str]) -> list[str]:
    """The jobs for which another model is in use than was fitted for."""
    return [job for job in JOBS if (pair := {fitted_for.get(job), models.get(job)}) != _ALIKE and len(pair) > 1]


def sigmoid(odds: float) -> float:
    """Rounded, so that a replay on another machine takes the same turns."""
    return round(1 / (1 + math.exp(-clamp(odds, -12, 12))), 6)


def log_odds(chance: float) -> float:
    chance = clamp(chance, 1e-6, 1 - 1e-6)
    return math.log(chance / (1 - chance))


def clamp(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))
