"""The chain as a structure whose weights are its scores, such as a neural network gives."""

from dataclasses import dataclass

import numpy as np

from structlat.ragged import Floats, Ints, Ragged, offsets_of
from structlat.search.chain import END, START, ChainMarginals, Transitions, padded
from structlat.search.structure import Answer, Directions, Noise, perturbed
from structlat.tagging.chain_search import ChainReferences, ChainSearch


@dataclass(frozen=True)
class GivenChain(ChainReferences):
    """The weights are rows of a score for each label: those of `Transitions`, then each token's."""

    @property
    def labels(self) -> int:
        return len(self.label_states.labels)

    @property
    def dimension(self) -> int:
        return (self.labels + 2 + len(self.gold.values)) * self.labels

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> "ScoredChains":
        return ScoredChains(self, examples, perturbed(weights, noise).reshape(-1, self.labels))


class ScoredChains(ChainSearch):
    def __init__(self, data: GivenChain, examples: Ints, rows: Floats) -> None:
        super().__init__(data, examples)
        self._labels, self._rows = data.labels, self._positions + data.labels + 2
        self._emission = padded(rows[self._rows])
        self._transitions = Transitions(rows[: data.labels + 2])

    def difference(self, up: Answer, down: Answer) -> Directions:
        if isinstance(up.parts, ChainMarginals):
            states = up.parts.states - down.parts.states
            return self._every_score(states, up.parts.transitions - down.parts.transitions)
        (ups, offsets), (downs, _) = (self._path_features(a.parts) for a in (up, down))
        differ = np.flatnonzero(ups != downs)
        return Directions(
            2 * differ.searchsorted(offsets),
            np.column_stack([ups[differ], downs[differ]]).ravel(),
            np.tile(np.array([1, -1], np.float32), len(differ)),
        )

    def _path_features(self, path: Ints) -> Ragged:
        """List each token's label, the transition into it, and the end if it is the last."""
        labels, is_first = self._labels, np.zeros(len(path) + 1, bool)
        is_first[self.spans] = True
        sources = np.where(is_first[:-1], labels + 2 + START, np.roll(path, 1))
        ends = np.where(is_first[1:], (labels + 2 + END) * labels + path, 0)
        cells = np.column_stack([self._rows * labels + path, sources * labels + path, ends])
        return Ragged(cells.ravel(), 3 * self.spans)

    def touched(self) -> Directions:
        transitions = np.ones((len(self._examples), *self._transitions.scores.shape))
        return self._every_score(np.ones((len(self._rows), self._labels)), transitions)

    def _every_score(self, states: Floats, transitions: Floats) -> Directions:
        shared, at = self._labels + 2, self.spans[:-1].repeat(self._labels + 2)
        rows = np.insert(self._rows, at, np.tile(np.arange(shared), len(transitions)))
        values = np.insert(states, at, transitions.reshape(-1, self._labels), 0)
        return Directions(
            offsets_of((np.diff(self.spans) + shared) * self._labels),
            (rows[:, None] * self._labels + np.arange(self._labels)).ravel(),
            values.ravel().astype(np.float32),
        )
