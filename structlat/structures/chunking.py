"""A first alignment of a lexicon by EM, from which each letter's candidate chunks are read."""

from functools import partial

import numpy as np

from structlat.kernels import chunking as kernels
from structlat.parallel import Map
from structlat.ragged import Array, Ragged

LONGEST_CHUNK = 12
_USUAL_CHUNK = 3
_PASSES = 8
_BLOCK = 8192  # words for one thread at a time
# A chunk of n phones is discounted by this to the power |n - 1|. Without it, EM drifts toward
# silent letters beside long, rare chunks.
_LENGTH_DISCOUNT = 0.3


def chunk_lengths(letters: Ragged, phones: Ragged, mapper: Map) -> Array:
    """How many phones each letter emits. No word may need over LONGEST_CHUNK phones a letter."""
    needed = -(-phones.lengths // np.maximum(letters.lengths, 1))
    limits = np.maximum(needed + (needed > 2), _USUAL_CHUNK)
    choices = np.empty(int((letters.lengths * (phones.lengths + 1) * (limits + 1)).sum()), np.int32)
    room, count, starts = 1 << 16, -1, np.empty(len(limits), np.int64)
    while count < 0:
        room *= 4
        buckets, owners = np.zeros((2 * room, 2), np.int64), np.empty((room, 2), np.int32)
        count = kernels.number_choices(*letters, *phones, limits, buckets, owners, choices, starts)
    letter, length = owners[:count].T
    discount = _LENGTH_DISCOUNT ** np.abs(length - 1.0)
    chances, lengths = discount, np.zeros(len(letters.values), np.int64)
    shape = (letters.lengths.max() + 1, phones.lengths.max() + 2)

    def sweep(chances: Array, hard: bool, first: int) -> Array:
        counts, edges = np.zeros(count), slice(first, first + _BLOCK + 1)
        kernels.sweep(
            letters.offsets[edges],
            phones.offsets[edges],
            limits[first : first + _BLOCK],
            choices[starts[first] :],
            chances,
            hard,
            np.zeros(shape),
            np.zeros(shape),
            counts,
            lengths,
        )
        return counts

    for done in range(_PASSES + 1):
        one_pass = partial(sweep, chances, done == _PASSES)
        counts = sum(mapper(one_pass, range(0, len(limits), _BLOCK)), np.full(count, 1e-9))
        chances = discount * counts / np.bincount(letter, counts)[letter]
    return lengths
