"""Platt scaling: from a model's own log-odds to how often it is right on held-out data."""

from collections.abc import Sequence

import numpy as np

from structlat.ragged import Bools, Floats

_PULL = 3.0  # the strength of L2 toward the prior, which matters for a small dev set


def logistic(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(values / 2)


def log_odds(chances: Floats) -> Floats:
    chances = chances.clip(1e-9, 1 - 1e-9)
    return np.log(chances / (1 - chances))


def platt_scaling(
    odds: Floats, is_right: Bools, prior: tuple[float, float]
) -> tuple[float, float, float]:
    """Return the loss, slope and intercept."""
    loss, (slope, intercept) = fit_logistic(
        np.column_stack([odds, np.ones(len(odds))]), is_right, prior
    )
    return loss, slope, intercept


def fit_logistic(
    inputs: Floats, is_right: Bools, prior: Sequence[float]
) -> tuple[float, list[float]]:
    """Return the loss and the weights. Newton's method from zero does not overshoot."""
    weights = np.zeros(len(prior))
    for _ in range(20):
        chances = logistic(inputs @ weights)
        gradient = inputs.T @ (chances - is_right) + _PULL * (weights - prior)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + _PULL * np.eye(len(prior))
        weights -= np.linalg.solve(curvature, gradient)
    loss = np.logaddexp(0, np.where(is_right, -1, 1) * (inputs @ weights)).sum()
    loss += _PULL / 2 * np.square(weights - prior).sum()
    return float(loss), [round(weight, 4) for weight in weights.tolist()]
