"""Logistic regression, by Newton's method."""

from collections.abc import Sequence

import numpy as np


def fit(
    rows: Sequence[Sequence[float]], labels: Sequence[bool], *, prior: Sequence[float], stiffness: Sequence[float]
) -> list[float]:
    """One weight for each column. Each is pulled towards its `prior`, so that few rows change little."""
    x, y, pull = np.array(rows, float).reshape(-1, len(prior)), np.array(labels, float), np.diag(stiffness)
    weights = np.zeros(len(prior))
    for _ in range(200):
        chances = (1 + np.tanh(x @ weights / 2)) / 2
        slope = x.T @ (chances - y) + pull @ (weights - prior)
        move = np.linalg.solve(x.T * (chances * (1 - chances)) @ x + pull, slope)
        # A full step can overshoot where the chances are extreme.
        weights -= move / max(1.0, np.abs(move).max())
        if np.abs(move).max() < 1e-8:
            break
    return [float(weight) for weight in weights]
