"""How likely a predicted label or chunk is to be right, as held-out sentences show."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from structlat.parallel import thread_map
from structlat.ragged import Floats, Ints
from structlat.search.structure import Structure
from structlat.tagging.structure import ScoredSentences
from structlat.values.calibration import log_odds, logistic, platt_scaling

_TEMPERATURES = 1.4, 1.0, 0.7, 0.5, 0.35, 0.25, 0.18
_MOST_SENTENCES = 2000
_LEAST = 1e-4  # probability under the chain, below which a threshold lists no chunk


def _score_first(held_out: Structure, weights: Floats, most: int) -> ScoredSentences:
    scored = held_out.score(np.arange(min(held_out.size, most)), weights)
    assert isinstance(scored, ScoredSentences)
    return scored


def score_held_out(folds: Sequence[tuple[Structure, Floats]]) -> list[ScoredSentences]:
    return [_score_first(*fold, _MOST_SENTENCES) for fold in folds]


def fit_temperature(held_out: Structure, weights: Floats) -> float:
    """Return the temperature at which marginals best predict the labels."""
    scored = _score_first(held_out, weights, 100)
    is_right = scored.constrained_emission() > -np.inf

    def negative_log_likelihood(temperature: float) -> float:
        marginals = scored.marginals(temperature)
        right = (marginals * is_right[:, : marginals.shape[1]]).sum(1)
        return -float(np.log(right + 1e-4).sum())

    return min((2.0 ** (n / 2) for n in range(2, -7, -1)), key=negative_log_likelihood)


class SpanCalibration(NamedTuple):
    """A chunk's log-odds under the chain at a temperature, through Platt's logistic function."""

    temperature: float
    slope: float = 1.0
    intercept: float = 0.0

    def confidences(self, scored: ScoredSentences, chunks: Ints) -> Floats:
        return self._calibrate(scored.chunk_posteriors(chunks, self.temperature))

    def _calibrate(self, posteriors: Floats) -> Floats:
        return logistic(self.slope * log_odds(posteriors) + self.intercept)

    def find_chunks(self, scored: ScoredSentences, threshold: float | None) -> tuple[Ints, Floats]:
        """Return the best path's chunks, or all with this confidence, and their confidences."""
        if threshold is None:
            return (chunks := scored.best_chunks()), self.confidences(scored, chunks).round(4)
        odds = (log_odds(np.array(threshold - 5e-5)) - self.intercept) / max(self.slope, 1e-3)
        chunks = scored.likely_chunks(self.temperature, max(0.99 * float(logistic(odds)), _LEAST))
        posteriors = scored.chunk_posteriors(chunks, self.temperature)
        confidences = self._calibrate(posteriors).round(4)
        is_kept = (confidences >= threshold) & (posteriors >= _LEAST)
        return chunks[is_kept], confidences[is_kept]

    @classmethod
    def fit(cls, folds: Sequence[tuple[Structure, Floats]], jobs: int) -> Self | None:
        """Fit on held-out sentences, each fold with its weights. With no chunks, give None."""
        held_out = score_held_out(folds)
        judged = [(scored, *scored.judged_chunks()) for scored in held_out]
        is_right = np.concatenate([right for _, _, right in judged])
        if not len(is_right):
            return None

        def fit_at(temperature: float) -> tuple[float, float, float, float]:
            chances = [scored.chunk_posteriors(chunks, temperature) for scored, chunks, _ in judged]
            odds = log_odds(np.concatenate(chances))
            return *platt_scaling(odds, is_right, prior=(1.0, 0.0)), temperature

        with thread_map(jobs) as mapper:
            _, slope, intercept, temperature = min(mapper(fit_at, _TEMPERATURES))
        return cls(temperature, slope, intercept)
