"""Keeping the training text out of a saved tagger.

An attribute that only one example had is *rare*. It is saved as a hash, and never as text.
Attributes are first numbered in the order of the text, so they are also put in another order.
"""

import hashlib
from dataclasses import replace

import numpy as np

from structlat.kernels.tagging import Tokens
from structlat.parallel import even_slices
from structlat.ragged import Bools, Ints
from structlat.tagging.features.combined_encoder import CombinedEncoder
from structlat.tagging.features.encoders import Encoder, NamedEncoder, TokenFeatures
from structlat.tagging.features.template_encoder import TemplateEncoder

_BLOCK = 1 << 13  # tokens


class AttributeUse:
    """How often each attribute occurs in a corpus, and whether two examples share it."""

    def __init__(self) -> None:
        # Each has a first place for -1, which is no attribute.
        self._counts, self._example = np.zeros((2, 1), np.int64)
        self._is_shared = np.zeros(1, bool)

    @property
    def counts(self) -> Ints:
        return self._counts[1:]

    def add(self, tokens: Tokens, spans: Ints, size: int, texts: list[int]) -> None:
        """Count some sentences, whose encoder has `size` attributes.

        An example is a sentence or, if `texts` gives a number for each sentence, a text.
        """
        self._counts, self._example, self._is_shared = (
            np.pad(array, (0, size + 1 - len(array)))
            for array in (self._counts, self._example, self._is_shared)
        )
        for block in even_slices(spans, _BLOCK):
            edges = tokens.offsets[spans[block.start : block.stop + 1]]
            places = tokens.attributes[edges[0] : edges[-1]].astype(np.int64) + 1
            edges -= edges[0]
            np.add.at(self._counts, places, 1)
            if texts:
                numbers = np.array(texts[block], np.int64)
            else:  # a sum over its attributes, so that a repeated sentence is no new example
                numbers = np.diff(np.append(0, (places * places).cumsum())[edges])
            unsettled = np.flatnonzero(~self._is_shared.take(places))  # soon only a few
            places = places[unsettled]
            examples = np.repeat(numbers + 1, np.diff(unsettled.searchsorted(edges)))
            is_new = self._example[places] == 0
            self._example[places[is_new]] = examples[is_new]
            self._is_shared[places[self._example[places] != examples]] = True

    def mark(self, encoder: Encoder) -> Encoder:
        """Return the encoder, told which of its attributes may be saved as text."""
        return _mark(encoder, self._is_shared)  # type: ignore[return-value]

    def order(self, new_numbers: Ints, dense_size: int) -> Ints:
        """List the attributes by their new numbers: a vector's first, and then the commonest.

        Ties are shuffled. The shuffle depends on the corpus, and so cannot be undone without it.
        """
        seed = int.from_bytes(hashlib.sha256(self._example.data).digest())
        kept = np.random.default_rng(seed).permutation(np.flatnonzero(new_numbers >= 0))
        counts = self.counts[kept].clip(max=np.iinfo(np.int16).max).astype(np.int16)
        order = new_numbers[kept[np.argsort(-counts, kind="stable")]]
        return np.append(np.arange(dense_size), order[order >= dense_size]).astype(np.int32)


def _mark(features: TokenFeatures, is_shared: Bools) -> TokenFeatures:
    """`is_shared` has a first place for attributes that were dropped."""
    if isinstance(features, CombinedEncoder):
        parts = [
            part._replace(features=_mark(part.features, is_shared[np.append(0, part.numbers + 1)]))
            for part in features.parts
        ]
        return replace(features, parts=parts)
    if isinstance(features, TemplateEncoder | NamedEncoder):
        return features.share(is_shared[1:])
    return features
