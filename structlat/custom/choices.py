"""Choosing among each example's few alternatives, where each has a score and a loss."""

from typing import NamedTuple

import numpy as np

from structlat.ragged import Bools, Floats, Ints, Ragged


class Choices(NamedTuple):
    """A batch's alternatives. Example b has those at `spans[b] : spans[b + 1]`, at least one."""

    spans: Ints
    losses: Floats
    is_right: Bools

    @property
    def owners(self) -> Ints:
        return Ragged(self.losses, self.spans).row_indices()

    def only_right(self, scores: Floats) -> Floats:
        return np.where(self.is_right, scores, -np.inf)

    def argmax(self, values: Floats) -> Ints:
        """Return the place of each example's first largest value."""
        largest = np.maximum.reduceat(values, self.spans[:-1])
        places = np.flatnonzero(~(values < largest[self.owners]))
        return places[places.searchsorted(self.spans[:-1])]

    def softmax(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return each example's log-partition, and each alternative's probability."""
        totals = np.logaddexp.reduceat(scores, self.spans[:-1])
        return totals, np.exp(scores - np.where(totals > -np.inf, totals, 0)[self.owners])
