"""Whether later runs differ from earlier ones by more than chance, in what is asked and in how it scores."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from cragline.core.record import Record
from cragline.reports.questions import Asked, Meanings, Vectors, most_asked
from cragline.reports.rows import RunRow

T = TypeVar("T")

#: On each side. With fewer nothing can be told; past the most, an even sample is taken.
FEWEST, MOST = 20, 1000
#: The cosine from which two questions are on one subject.
RELATED = 0.5
SIGNIFICANT = 0.01
_SHUFFLES = 999


class Drift(Record):
    #: A score's mean; or the share of questions on a subject that no other earlier question was on.
    earlier: float
    later: float
    #: How often a shuffle of the runs gives two sides as different as these.
    p: float
    drifted: bool
    #: The most-asked of the later questions on new subjects.
    new: tuple[Asked, ...] = ()


def drift(earlier: Sequence[RunRow], later: Sequence[RunRow], meanings: Meanings) -> dict[str, Drift]:
    """For `questions` and each score that both sides have enough of."""
    found = {}
    before, after = (_sample([row for row in side if row.question]) for side in (earlier, later))
    if min(len(before), len(after)) >= FEWEST:
        found["questions"] = _of_questions(before, after, meanings)
    for name in dict.fromkeys(name for row in later for name in row.scores):
        old, new = (_sample([row.scores[name] for row in side if name in row.scores]) for side in (earlier, later))
        if min(len(old), len(new)) >= FEWEST:
            found[name] = _of_scores(old, new)
    return found


def _of_questions(earlier: Sequence[RunRow], later: Sequence[RunRow], meanings: Meanings) -> Drift:
    vectors, n = meanings.of([row.question for row in (*earlier, *later)]), len(earlier)
    nearness = vectors @ vectors[:n].T
    np.fill_diagonal(nearness, 0)
    is_new = nearness.max(axis=1) < RELATED
    new = [row for row, flagged in zip(later, is_new[n:], strict=True) if flagged]
    subjects = tuple(most_asked(new, meanings, 3, same=RELATED))
    return _tested(vectors, n, is_new[:n].mean(), is_new[n:].mean()).replace(new=subjects)


def _of_scores(earlier: Sequence[float], later: Sequence[float]) -> Drift:
    """Each score becomes the quantiles that it lies above, so that spread counts as well as level."""
    scores = np.array([*earlier, *later])
    above = scores[:, None] > np.quantile(scores, np.linspace(0, 1, 20, endpoint=False))
    return _tested(above.astype(np.float32), len(earlier), float(np.mean(earlier)), float(np.mean(later)))


def _tested(features: Vectors, n: int, earlier: float, later: float) -> Drift:
    """A permutation test of the distance between the mean of the first `n` rows and that of the rest."""
    sides = np.where(np.arange(len(features)) < n, 1 / n, -1 / (len(features) - n))
    shuffled = np.random.default_rng(0).permuted(np.tile(sides, (_SHUFFLES, 1)), axis=1)
    distances = np.linalg.norm(np.vstack([sides, shuffled]) @ features, axis=1)
    p = float(np.mean(distances >= distances[0] - 1e-9))
    return Drift(earlier=round(earlier, 4), later=round(later, 4), p=p, drifted=p <= SIGNIFICANT)


def _sample(items: list[T]) -> list[T]:
    return items if len(items) <= MOST else [items[n * len(items) // MOST] for n in range(MOST)]
