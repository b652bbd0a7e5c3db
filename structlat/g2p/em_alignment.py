"""A first alignment of a lexicon by EM, from which each letter's candidate readings are read."""

from functools import partial

import numpy as np

from structlat.kernels import em_alignment as kernels
from structlat.parallel import Map
from structlat.ragged import Floats, Ints, Ragged

LONGEST_READING = 12
_USUAL_READING = 3
_PASSES = 8
_BLOCK = 8192  # words for one thread at a time
# A reading of n phones is discounted by this to the power |n - 1|. Without it, EM drifts toward
# silent letters beside long, rare readings.
_LENGTH_DISCOUNT = 0.3


def reading_lengths(letters: Ragged, phones: Ragged, mapper: Map) -> Ints:
    """Return how many phones each letter emits. No word may need over LONGEST_READING a letter."""
    needed = -(-phones.lengths // np.maximum(letters.lengths, 1))
    limits = np.maximum(needed + (needed > 2), _USUAL_READING)
    choices = np.empty(int((letters.lengths * (phones.lengths + 1) * (limits + 1)).sum()), np.int32)
    starts = np.empty(len(limits), np.int64)
    capacity, count = 1 << 16, -1
    while count < 0:  # until the table holds every distinct (letter, reading)
        capacity *= 4
        buckets, pairs = np.zeros((2 * capacity, 2), np.int64), np.empty((capacity, 2), np.int32)
        count = kernels.number_choices(*letters, *phones, limits, buckets, pairs, choices, starts)
    letter, length = pairs[:count].T
    discount = _LENGTH_DISCOUNT ** np.abs(length - 1.0)
    probabilities, lengths = discount, np.zeros(len(letters.values), np.int64)
    shape = (letters.lengths.max() + 1, phones.lengths.max() + 2)

    def e_step(probabilities: Floats, hard: bool, first: int) -> Floats:
        counts, edges = np.zeros(count), slice(first, first + _BLOCK + 1)
        kernels.e_step(
            letters.offsets[edges],
            phones.offsets[edges],
            limits[first : first + _BLOCK],
            choices[starts[first] :],
            probabilities,
            hard,
            np.zeros(shape),
            np.zeros(shape),
            counts,
            lengths,
        )
        return counts

    for done in range(_PASSES + 1):
        one_pass = partial(e_step, probabilities, done == _PASSES)  # the last one is Viterbi's
        counts = sum(mapper(one_pass, range(0, len(limits), _BLOCK)), np.full(count, 1e-9))
        probabilities = discount * counts / np.bincount(letter, counts)[letter]
    return lengths
