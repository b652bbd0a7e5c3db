"""A structure that lists every pair (y, z), for small models whose features are few and dense."""

from dataclasses import dataclass

import numpy as np

from structlat.ragged import Bools, Floats, Ints
from structlat.search.structure import Answer, Directions, Noise, perturbed


@dataclass(frozen=True)
class Enumerated:
    features: Floats  # (examples, pairs, dimension), padded
    present: Bools  # (examples, pairs): False for padding
    losses: Floats
    correct: Bools  # whether the pair's y is the reference

    @classmethod
    def zeros(cls, examples: int, pairs: int, dimension: int) -> "Enumerated":
        """Return a structure that is all padding, for the caller to fill in."""
        shape = examples, pairs
        present, correct = np.zeros((2, *shape), bool)
        return cls(np.zeros((*shape, dimension)), present, np.zeros(shape), correct)

    @property
    def size(self) -> int:
        return len(self.features)

    @property
    def dimension(self) -> int:
        return self.features.shape[2]

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> "ScoredPairs":
        return ScoredPairs(self, examples, perturbed(weights, noise))

    def loss_limits(self) -> Floats:
        return np.ones(self.size)

    def extents(self) -> tuple[Floats, Floats]:
        return np.linalg.norm(self.features, axis=2).max(1), np.log(self.present.sum(1))


class ScoredPairs:
    """A batch of enumerated examples. An answer's parts are its expected features."""

    def __init__(self, data: Enumerated, examples: Ints, weights: Floats) -> None:
        self._features, self._losses = data.features[examples], data.losses[examples]
        self._correct, self._rows = data.correct[examples], np.arange(len(examples))
        self.scores = np.where(data.present[examples], self._features @ weights, -np.inf)

    def _best(self, scores: Floats, scale: float) -> Answer:
        chosen = self._rows, (scores + scale * self._losses).argmax(1)
        return Answer(scores[chosen], self._losses[chosen], self._features[chosen])

    def best(self, scale: float = 0.0) -> Answer:
        return self._best(self.scores, scale)

    def best_given(self) -> Answer:
        return self._best(np.where(self._correct, self.scores, -np.inf), 0.0)

    def total(self, given: bool) -> Answer:
        scores = np.where(self._correct, self.scores, -np.inf) if given else self.scores
        totals = np.logaddexp.reduce(scores, 1)
        probabilities = np.exp(scores - np.where(totals > -np.inf, totals, 0)[:, None])
        return Answer(
            totals, np.zeros(len(totals)), (probabilities[:, None] @ self._features)[:, 0]
        )

    def difference(self, up: Answer, down: Answer) -> Directions:
        return as_directions(up.parts - down.parts)

    def touched(self) -> Directions:
        return as_directions(np.abs(self._features).max(1))


def as_directions(rows: Floats) -> Directions:
    examples, indices = np.nonzero(rows)
    offsets = examples.searchsorted(np.arange(len(rows) + 1))
    return Directions(offsets, indices.copy(), rows[examples, indices].astype(np.float32))
