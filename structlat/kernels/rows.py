"""A hash table from a context to the weights of the outputs that were seen in it.

A row is a key, a mask and a start. Bit i of the mask says that output slot i has a weight; those
weights lie in order from `start`. A row covers PAGE slots, and its top bit says that another
follows under the next page's key.

A bucket is one cache line: the keys of CELLS rows, their starts, their masks, and a zero. Rows lie
in key order, each in its home bucket or the first later one with room. Key 0 marks an empty cell.
"""

import numpy as np

from structlat.kernels.intrinsics import (
    LANES,
    bit_count,
    equal_of_8,
    expand_add,
    lowest_bit,
    prefetch,
)
from structlat.kernels.jit import inline, inner, int64, kernel, unsigned
from structlat.ragged import Bools, Floats, Ints

PAGE = 31
MORE = 1 << PAGE
PAGE_STRIDE = 0x3C6EF372  # even, so that the lowest bit of a key stays
BUCKET, CELLS = 16, 5
START, MASK = CELLS, 2 * CELLS  # how far each lies from its key
SPILL = 256  # buckets past the last home, so that probing never wraps
FOUND = 4  # the lines of `lookups` before those of the rows found
_AHEAD = 96  # rows between asking for memory and using it


@inline
def row_key(context: int, flag: int) -> int:
    """Return 31 bits of a hash and a flag that marks a kind of row, or 0 for context 0."""
    return max((context >> 32) & 0xFFFFFFFE, 2) | flag if context else 0


@inline
def _home(table: Ints, key: int) -> int:
    return ((key * (len(table) // BUCKET - SPILL)) >> 32) * BUCKET


@inline
def _find(table: Ints, key: int) -> int:
    """Return a key's row as start << 32 | mask, or 0. A miss reads the bucket's zero."""
    bucket = _home(table, key)
    while unsigned(table[unsigned(bucket + CELLS - 1)] - 1) < unsigned(int64(key) - 1):
        bucket += BUCKET
    cell = bucket + lowest_bit(equal_of_8(table, bucket, key) | 1 << CELLS)
    mask = int64(table[unsigned(cell + MASK)])
    return (int64(table[unsigned(cell + START)]) << 32 | mask) * (mask != 0)


@inline
def fetch_row(table: Ints, key: int) -> None:
    prefetch(table, _home(table, key))


@inline
def _next_page(key: int, row: int) -> int:
    return (key + PAGE_STRIDE) & 0xFFFFFFFF if row & MORE else 0


@inline
def weight_index(table: Ints, key: int, slot: int) -> int:
    """Return where a key's row keeps a slot's weight, or -1."""
    while True:
        row = _find(table, key)
        if slot < PAGE:
            return (row >> 32) + bit_count(row & ((1 << slot) - 1)) if row >> slot & 1 else -1
        key, slot = _next_page(key, row), slot - PAGE


@inner
def add_rows(
    table: Ints,
    count: int,
    weights: Floats,
    noise: Floats,
    sigma: float,
    lookups: Ints,
    scores: Floats,
) -> int:
    """For i below `count`, add the row of key lookups[0, i] to flat `scores` from lookups[1, i] on.

    Returns how many pages were read, and leaves their rows in `lookups[FOUND + page]`. Rows of one
    weight, which most are, are added without vectors, which would fetch a second cache line. So are
    the last few, where a vector would pass the end of the weights or the noise, which may repeat.
    """
    keys, places, by_scalar, by_vector = lookups[0], lookups[1], lookups[2], lookups[3]
    spread, pages = np.float32(sigma), len(lookups) - FOUND
    wrap = -1 if len(noise) == len(weights) else len(noise) - 1
    for page in range(pages):
        rows, more, scalars, vectors = lookups[FOUND + page], 0, 0, 0
        for index in range(min(_AHEAD, count)):
            fetch_row(table, keys[index])
        for index in range(count):
            fetch_row(table, keys[unsigned(min(index + _AHEAD, count - 1))])
            row = rows[index] = _find(table, keys[index])
            size, more = bit_count(row & (MORE - 1)), more | row
            last = (row >> 32) + (min(size, 16) + 15) * (size > 1)
            prefetch(weights, row >> 32)
            prefetch(weights, last)
            prefetch(noise, row >> 32 & wrap)
            by_scalar[unsigned(scalars)] = by_vector[unsigned(vectors)] = index
            as_vector = (size > 1) & ((row >> 32) + LANES <= len(weights))
            as_vector &= (row >> 32 & wrap) + LANES <= len(noise)
            scalars, vectors = scalars + (size > 0) - as_vector, vectors + as_vector
        for entry in range(vectors):
            row, place = rows[unsigned(by_vector[entry])], places[unsigned(by_vector[entry])]
            place, mask = place + page * PAGE, row & (MORE - 1)
            expand_add(scores, place, mask, weights, row >> 32, noise, row >> 32 & wrap, spread)
        for entry in range(scalars):
            row, place = rows[unsigned(by_scalar[entry])], places[unsigned(by_scalar[entry])]
            place, mask, at = place + page * PAGE, row & (MORE - 1), row >> 32
            while mask:
                weight = weights[unsigned(at)] + spread * noise[unsigned(at & wrap)]
                scores[unsigned(place + lowest_bit(mask))] += weight
                mask, at = mask & (mask - 1), at + 1
        if not more & MORE:
            return page + 1
        for index in range(count):
            keys[index] = _next_page(keys[index], rows[index])
    return pages


@kernel
def fill_table(keys: Ints, masks: Ints, table: Ints) -> int:
    """Place rows, given in key order, in a zeroed table. Returns the weight count, or -1."""
    rank, start = -1, 0
    for row in range(len(keys)):
        rank = max(rank + 1, _home(table, int64(keys[row])) // BUCKET * CELLS)
        cell = rank // CELLS * BUCKET + rank % CELLS
        if cell >= len(table) - BUCKET:
            return -1
        table[cell], table[cell + START], table[cell + MASK] = keys[row], start, masks[row]
        start += bit_count(masks[row] & (MORE - 1))
    return start


@kernel
def locate(table: Ints, keys: Ints, slots: Ints, indices: Ints) -> None:
    for pair in range(len(keys)):
        indices[pair] = weight_index(table, int64(keys[pair]), slots[pair])


@kernel
def copy_weights(
    keys: Ints, masks: Ints, weights: Floats, table: Ints, new_weights: Floats
) -> None:
    """Copy each weight of these rows to its place in another table, if it has one."""
    index = 0
    for row in range(len(keys)):
        mask = int64(masks[row]) & (MORE - 1)
        while mask:
            new_index = weight_index(table, int64(keys[row]), lowest_bit(mask))
            if new_index >= 0:
                new_weights[new_index] = weights[index]
            mask &= mask - 1
            index += 1


@kernel
def keep_bits(masks: Ints, keep: Bools) -> None:
    """Clear the bit of each weight that is not to be kept."""
    index = 0
    for row in range(len(masks)):
        mask = int64(masks[row]) & (MORE - 1)
        while mask:
            if not keep[index]:
                masks[row] ^= mask & -mask
            mask &= mask - 1
            index += 1
