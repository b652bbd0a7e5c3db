"""What `learn/budget.py` needs to know of a G2P: which weights matter, and how to drop them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from structlat.g2p.alphabet import Spellings
from structlat.g2p.model import TransducerModel
from structlat.g2p.pronouncing import G2PModel
from structlat.g2p.templates import LONGEST_NGRAM
from structlat.g2p.weight_choice import count_row_uses, find_ngram_paths
from structlat.g2p.weight_table import Rows
from structlat.learn.budget import round_weights
from structlat.parallel import Map
from structlat.ragged import Bools, Floats, Ints

_COUNT_POWER = 0.35  # a weight matters by its size, times its row's count to this power
_ROW_BITS, _SHARED_BITS = 2, 3  # significant ones, of each weight that is saved
_BYTES_A_SHARED_WEIGHT = 32  # of the budget. Those weights need no keys, and all stay.
_FEWEST_SHARED = 256


@dataclass(frozen=True)
class PrunableG2P:
    g2p: G2PModel
    usage: Floats  # by row weight: what a weight of 1 is worth there
    parents: Ints  # by row weight: that of the shorter n-gram which leads to its row, or -1

    @classmethod
    def of(cls, g2p: G2PModel, spellings: Spellings, alignment: Ints, mapper: Map) -> Self:
        model = g2p.transducer
        row_of = Rows.of(model.table).row_of_weights()
        # The rows of an initial model's other words count as seen once.
        counts = count_row_uses(model, spellings, alignment, mapper).clip(1)
        parents = np.full(len(counts), -1, np.int32)
        for shorter, longer in pairwise(find_ngram_paths(model, spellings, alignment, mapper)):
            letters = np.flatnonzero(longer >= 0)
            parents[row_of[longer[letters]]] = shorter[letters - 1]
        return cls(g2p, (counts**_COUNT_POWER).astype(np.float32)[row_of], parents[row_of])

    @property
    def model(self) -> TransducerModel:
        return self.g2p.transducer

    def with_weights(self, weights: Floats) -> Self:
        transducer = replace(self.model, weights=weights)
        return replace(self, g2p=replace(self.g2p, transducer=transducer))

    def importance(self) -> Floats:
        """An n-gram tells a state what to remember, so it outranks those that it leads to."""
        importance = np.abs(self.model.weights[self.model.shared_size :]) * self.usage
        led = np.flatnonzero((self.parents >= 0) & (importance > 0))
        for _ in range(LONGEST_NGRAM - 1):
            np.maximum.at(importance, self.parents[led], np.float32(1.0001) * importance[led])
            led = np.unique(self.parents[led])
            led = led[self.parents[led] >= 0]
        return importance

    def pruned(self, keep: Bools) -> Self:
        shared, rows = np.split(self.model.weights, [self.model.shared_size])
        table, _ = Rows.of(self.model.table).pruned(keep).table()
        model = replace(self.model, table=table, weights=np.append(shared, rows[keep]))
        new_index = np.append(np.where(keep, keep.cumsum(dtype=np.int32) - 1, -1), -1)
        g2p = replace(self.g2p, transducer=model)
        return type(self)(g2p, self.usage[keep], new_index[self.parents[keep]])

    def packed(self) -> G2PModel:
        shared, rows = np.split(self.model.weights.clip(-5e4, 5e4), [self.model.shared_size])
        weights = np.append(round_weights(shared, _SHARED_BITS), round_weights(rows, _ROW_BITS))
        return self.g2p.with_weights(weights)


def with_shared_weights_for(model: TransducerModel, size: int) -> TransducerModel:
    """Fold the hashed region of shared weights down to what a file of this size can afford."""
    count = 1 << max(size // _BYTES_A_SHARED_WEIGHT, _FEWEST_SHARED).bit_length() - 1
    if count >= model.shared_size:
        return model
    shared, rows = np.split(model.weights, [model.shared_size])
    weights = np.append(shared.reshape(-1, count).sum(0), rows)
    return replace(model, shared_size=count, weights=weights)
