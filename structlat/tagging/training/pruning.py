"""What `learn/budget.py` needs to know of a tagger: which weights matter, and how to drop them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from structlat.kernels.tagging import PADDING, Layout
from structlat.learn.budget import round_weights
from structlat.ragged import Bools, Floats, Ints, offsets_of
from structlat.tagging.features.combined_encoder import CombinedEncoder
from structlat.tagging.features.encoders import NamedEncoder, TokenFeatures
from structlat.tagging.features.template_encoder import TemplateEncoder
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.model import ChainModel
from structlat.tagging.training.weight_choice import compact_chain

COUNT_POWER = 0.25  # a weight matters by its size, times its attribute's count to this power
_SPARSE_BITS, _DENSE_BITS = 2, 6  # significant ones, of each weight that is saved


@dataclass(frozen=True)
class PrunableTagger:
    """Pruning keeps the attributes' numbers, so that the encoded corpus still serves.

    The transitions, and the weights of vectors, always stay.
    """

    tagger: TaggerModel
    usage: Floats  # what a weight of 1 is worth to each attribute

    @property
    def chain(self) -> ChainModel:
        return self.tagger.chain

    @property
    def _fixed(self) -> int:
        return self.chain.transitions.size + self.chain.dense_rows.size

    def with_chain(self, chain: ChainModel) -> Self:
        return replace(self, tagger=replace(self.tagger, chain=chain))

    def importance(self) -> Floats:
        layout, dense = self.chain.layout, self.chain.encoder.dense_size
        in_full_rows = self.usage[dense : layout.full_rows].repeat(layout.states)
        in_others = self.usage[layout.full_rows :].repeat(np.diff(layout.row_start))
        sizes = np.abs(self.chain.weights[self._fixed : -PADDING])
        return sizes * np.append(in_full_rows, in_others)

    def pruned(self, keep: Bools) -> Self:
        chain, dense = self.chain, self.chain.encoder.dense_size
        attributes, states = chain.locate(chain.dense_rows.size + np.flatnonzero(keep))
        lengths = np.bincount(attributes - dense, minlength=chain.encoder.size - dense)
        layout = Layout(chain.layout.states, dense, offsets_of(lengths), states.astype(np.uint16))
        is_kept = np.concatenate([np.ones(self._fixed, bool), keep, np.ones(PADDING, bool)])
        return self.with_chain(replace(chain, layout=layout, weights=chain.weights[is_kept]))

    def restarted(self, start: ChainModel) -> ChainModel:
        """Return this pruned model's layout, with the weights that the unpruned `start` has."""
        attributes, states, values = start.nonzero()
        pairs, own = attributes * start.layout.states + states, self.chain.partial_pairs()
        weights = np.zeros_like(self.chain.weights)
        weights[: self._fixed] = start.weights[: self._fixed]
        _, places, found = np.intersect1d(own, pairs, assume_unique=True, return_indices=True)
        weights[self._fixed + places] = values[found]
        return replace(self.chain, weights=weights)

    def packed(self) -> TaggerModel:
        weights = round_weights(self.chain.weights, _SPARSE_BITS)
        weights[: self._fixed] = round_weights(self.chain.weights[: self._fixed], _DENSE_BITS)
        chain = replace(self.chain, weights=weights)
        chain = compact_chain(chain, np.arange(chain.encoder.size), has_full_rows=False)
        chain = compact_chain(chain, _packing_order(chain.encoder), has_full_rows=False)
        return replace(self.tagger, chain=chain)


def _packing_order(features: TokenFeatures) -> Ints:
    """Sorted attributes pack well, and tell nothing of the order of the training text."""
    if isinstance(features, CombinedEncoder):
        order = np.concatenate([p.numbers[_packing_order(p.features)] for p in features.parts])
        return order[order >= 0]
    if isinstance(features, TemplateEncoder | NamedEncoder):
        return features.sorted_order()
    return np.arange(features.size)
