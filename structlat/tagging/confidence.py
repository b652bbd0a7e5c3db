"""How likely a predicted label or chunk is to be right, as held-out sentences show."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from structlat.ragged import Array
from structlat.search.structure import Structure
from structlat.tagging.structure import ScoredSentences

_TEMPERATURES = 1.4, 1.0, 0.7, 0.5, 0.35, 0.25, 0.18
_MOST_SENTENCES = 2000
_PRIOR = 3.0  # the pull of the slope toward 1 and the intercept toward 0, for a small dev set


def _scored(held_out: Structure, weights: Array, most: int) -> ScoredSentences:
    scored = held_out.score(np.arange(min(held_out.size, most)), weights)
    assert isinstance(scored, ScoredSentences)
    return scored


def token_temperature(held_out: Structure, weights: Array) -> float:
    """The temperature at which marginals best predict the labels."""
    scored = _scored(held_out, weights, 100)
    is_right = scored.constrained_emission() > -np.inf

    def negative_log_likelihood(temperature: float) -> float:
        marginals = scored.marginals(temperature)
        right = (marginals * is_right[:, : marginals.shape[1]]).sum(1)
        return -float(np.log(right + 1e-4).sum())

    return min((2.0 ** (n / 2) for n in range(2, -7, -1)), key=negative_log_likelihood)


class Calibration(NamedTuple):
    """A chunk's log-odds under the chain at a temperature, through Platt's logistic function."""

    temperature: float
    slope: float = 1.0
    intercept: float = 0.0

    def confidences(self, scored: ScoredSentences, chunks: Array) -> Array:
        return _logistic(self.slope * _log_odds(scored, chunks, self.temperature) + self.intercept)

    @classmethod
    def fitted(cls, folds: Sequence[tuple[Structure, Array]]) -> Self | None:
        """From held-out sentences, each lot with its weights. None if no chunk is predicted."""
        held_out = [_scored(*fold, _MOST_SENTENCES) for fold in folds]
        judged = [(scored, *scored.judged_chunks()) for scored in held_out]
        is_right = np.concatenate([right for _, _, right in judged])
        if not len(is_right):
            return None
        fits = []
        for temperature in _TEMPERATURES:
            odds = np.concatenate([_log_odds(s, chunks, temperature) for s, chunks, _ in judged])
            fits.append((*_logistic_regression(odds, is_right), temperature))
        _, slope, intercept, temperature = min(fits)
        return cls(temperature, slope, intercept)


def _log_odds(scored: ScoredSentences, chunks: Array, temperature: float) -> Array:
    chances = scored.chunk_posteriors(chunks, temperature).clip(1e-9, 1 - 1e-9)
    return np.log(chances / (1 - chances))


def _logistic(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(values / 2)


def _logistic_regression(odds: Array, is_right: Array) -> tuple[float, float, float]:
    """The loss, slope and intercept, by Newton's method, which from zero does not overshoot."""
    inputs, prior = np.column_stack([odds, np.ones(len(odds))]), np.array([1.0, 0.0])
    weights = np.zeros(2)
    for _ in range(20):
        chances = _logistic(inputs @ weights)
        gradient = inputs.T @ (chances - is_right) + _PRIOR * (weights - prior)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + _PRIOR * np.eye(2)
        weights -= np.linalg.solve(curvature, gradient)
    loss = np.logaddexp(0, np.where(is_right, -1, 1) * (inputs @ weights)).sum()
    loss += _PRIOR / 2 * np.square(weights - prior).sum()
    return float(loss), round(float(weights[0]), 4), round(float(weights[1]), 4)
