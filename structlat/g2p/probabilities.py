"""How likely each of a word's candidates is to be right, as held-out words show."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from structlat.ragged import Bools, Floats
from structlat.values.calibration import log_odds, logistic, platt_scaling

_TEMPERATURES = (2 ** np.arange(-5, 5, 0.125)).round(4).tolist()
_POWERS = 0.8, 1.0, 1.25, 1.5, 2.0
_FEWEST_WORDS = 20
_PULL = 2.0  # toward the default temperature and power, which matters where errors are few


class ListCalibration(NamedTuple):
    """P(candidate) = softmax(-(its gap to the leader / temperature) ^ power) * P(covered).

    A power above 1 keeps near rivals likely while far ones fall away, which suits a margin loss.
    A list is covered if it holds a right answer. That is a logistic function of the leader's
    log-odds, since a word that puzzles the model is the likelier to be missed.
    """

    temperature: float = 0.25
    slope: float = 0.6
    intercept: float = 2.4
    power: float = 1.0

    def log_probabilities(self, scores: Floats) -> Floats:
        within = self._within_list(scores)
        leader = log_odds(np.exp(within.max()))
        return within + np.log(logistic(self.slope * leader + self.intercept))

    def _within_list(self, scores: Floats) -> Floats:
        logits = -(((scores.max(-1, keepdims=True) - scores) / self.temperature) ** self.power)
        return logits - np.log(np.exp(logits).sum(-1, keepdims=True))

    @classmethod
    def fitted(cls, scores: Sequence[Floats], is_right: Sequence[Bools]) -> Self | None:
        """Fit a calibration on each held-out word's list. Return None if there are too few."""
        if len(scores) < _FEWEST_WORDS:
            return None
        table = np.full((len(scores), max(map(len, scores))), -np.inf)
        right, default = np.zeros(table.shape, bool), cls()
        for row, values in enumerate(scores):
            table[row, : len(values)], right[row, : len(values)] = values, is_right[row]
        is_covered = np.count_nonzero(right, 1) > 0

        def cost(tried: Self) -> float:
            chances = (np.exp(tried._within_list(table)) * right).sum(1)[is_covered]
            moved = np.log([tried.temperature / default.temperature, tried.power])
            return _PULL * np.square(moved).sum() - np.log(chances + 1e-3).sum()

        grid = (cls(temperature, power=power) for temperature in _TEMPERATURES for power in _POWERS)
        best = min(grid, key=cost)
        leaders = log_odds(np.exp(best._within_list(table).max(1)))
        _, slope, intercept = platt_scaling(leaders, is_covered, (default.slope, default.intercept))
        return best._replace(slope=slope, intercept=intercept)
