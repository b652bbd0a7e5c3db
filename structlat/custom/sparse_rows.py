"""Rows of sparse features: their scores, and the features of weighted sums of them."""

from typing import NamedTuple

import numpy as np

from structlat.kernels.sparse import add_row_scores
from structlat.ragged import Floats, Ints, Ragged
from structlat.search.structure import Directions, Noise

_NEGLIGIBLE = 1e-6  # differences of marginals below this give no gradient


class Parts(NamedTuple):
    """An answer for a batch: how often each example uses each part, a row under one label."""

    owners: Ints  # places in the batch
    parts: Ints  # row * labels + label
    amounts: Floats

    @classmethod
    def once_each(cls, owners: Ints, parts: Ints) -> "Parts":
        return cls(owners, parts, np.ones(len(parts)))

    @classmethod
    def joined(cls, many: "list[Parts]") -> "Parts":
        none = cls.once_each(np.zeros(0, np.int64), np.zeros(0, np.int64))
        return cls(*map(np.concatenate, zip(none, *many, strict=True)))

    def less(self, other: "Parts") -> "Parts":
        return Parts.joined([self, other._replace(amounts=-other.amounts)])


class SparseRows(NamedTuple):
    offsets: Ints
    indices: Ints
    values: Floats

    def scores(self, rows: Ints, labels: int, weights: Floats, noise: Noise | None) -> Floats:
        """Return the scores (rows, labels), where each index has a weight for each label."""
        scores = np.zeros((len(rows), labels))
        add_row_scores(*self, rows, np.asarray(weights, np.float32), 1.0, scores)
        if noise is not None:
            add_row_scores(*self, rows, noise.draws, float(noise.sigma), scores)
        return scores

    def norms(self) -> Floats:
        return np.sqrt(Ragged(np.square(self.values, dtype=np.float64), self.offsets).sums())

    def directions(self, used: Parts, labels: int, examples: int) -> Directions:
        """Return the features of each example's parts. Parts that cancel are never expanded."""
        count = max(len(self.offsets) - 1, 1) * labels
        keys, where = np.unique(used.owners * count + used.parts, return_inverse=True)
        amounts = np.bincount(where, used.amounts, len(keys))
        kept = np.abs(amounts) > _NEGLIGIBLE
        owners, parts = np.divmod(keys[kept], count)
        entries, ends = Ragged(self.indices, self.offsets).positions(parts // labels)
        sizes = np.diff(ends)
        return Directions(
            ends[owners.searchsorted(np.arange(examples + 1))],
            self.indices[entries] * np.int64(labels) + (parts % labels).repeat(sizes),
            self.values[entries] * amounts[kept].astype(np.float32).repeat(sizes),
        )
