"""A hash table from a context to the weights of the outputs that were seen in it.

A cell is (key, mask, start). Bit i of the mask says that output slot i has a weight; those weights
lie in order from `start`. A cell covers PAGE slots, and its top bit says that another follows under
the next page's key. Key 0 marks an empty cell.
"""

import numpy as np

from structlat.kernels.intrinsics import (
    bit_count,
    expand_add,
    has_expand_load,
    lowest_bit,
    prefetch,
)
from structlat.kernels.jit import inline, int64, kernel
from structlat.ragged import Array

PAGE = 31
MORE = 1 << PAGE
PAGE_STRIDE = 0x3C6EF372  # even, so that the lowest bit of a key stays
SPILL = 1024  # cells past the last home cell, so that probing never wraps


@inline
def row_key(context: int, flag: bool) -> int:
    """31 bits of a hash, and a flag that marks a kind of row; 0 for context 0."""
    return max((context >> 32) & 0xFFFFFFFE, 2) | flag if context else 0


@inline
def home(table: Array, key: int) -> int:
    return (key * (len(table) - SPILL)) >> 32


@inline
def find(table: Array, key: int) -> int:
    """The cell of a key, or -1. Cells are in key order, so a miss ends at the first larger key."""
    cell = home(table, key)
    while 0 < table[cell, 0] < key:
        cell += 1
    return cell if table[cell, 0] == key else -1


@inline
def next_page(table: Array, cell: int) -> int:
    if table[cell, 1] < MORE:
        return -1
    return find(table, (int64(table[cell, 0]) + PAGE_STRIDE) & 0xFFFFFFFF)


@inline
def weight_index(table: Array, cell: int, slot: int) -> int:
    """Where a row keeps a slot's weight, or -1."""
    while slot >= PAGE and cell >= 0:
        cell, slot = next_page(table, cell), slot - PAGE
    if cell < 0 or not (table[cell, 1] >> slot) & 1:
        return -1
    return table[cell, 2] + bit_count(table[cell, 1] & ((1 << slot) - 1))


@inline
def _add_bit_by_bit(scores: Array, mask: int, weights: Array, factor: float) -> None:
    index = 0
    while mask:
        scores[np.uint64(lowest_bit(mask))] += np.float32(factor) * weights[index]
        mask &= mask - 1
        index += 1


_add_page = expand_add if has_expand_load() else _add_bit_by_bit


@inline
def add_row(table: Array, cell: int, weights: Array, factor: float, scores: Array) -> None:
    """`scores` is float32, with one spare entry after its last whole page."""
    base = 0
    while cell >= 0 and base + PAGE < len(scores):
        mask = int64(table[cell, 1]) & (MORE - 1)
        _add_page(scores[base:], mask, weights[table[cell, 2] :], factor)
        cell, base = next_page(table, cell), base + PAGE


@inline
def find_all(table: Array, weights: Array, noise: Array, cells: Array) -> None:
    """Replace keys by their cells (key 0 by -1), overlapping the cache misses."""
    for i in range(len(cells)):
        prefetch(table, 3 * home(table, cells[i]))
    for i in range(len(cells)):
        cells[i] = find(table, cells[i]) if cells[i] else -1
        if cells[i] >= 0:
            start, mask = table[cells[i], 2], table[cells[i], 1]
            for index in (int64(start), start + bit_count(mask) - 1):
                prefetch(weights, index)
                prefetch(noise, index)


@kernel
def fill_table(keys: Array, masks: Array, table: Array) -> int:
    """Place rows, given in key order, in a zeroed table. Returns the weight count, or -1."""
    cell, start = -1, 0
    for row in range(len(keys)):
        cell = max(cell + 1, home(table, int64(keys[row])))
        if cell >= len(table) - 1:
            return -1
        table[cell, 0], table[cell, 1], table[cell, 2] = keys[row], masks[row], start
        start += bit_count(masks[row] & (MORE - 1))
    return start


@kernel
def copy_weights(table: Array, weights: Array, new_table: Array, new_weights: Array) -> None:
    """Copy every weight that both tables have."""
    for cell in range(len(table)):
        if table[cell, 0] == 0:
            continue
        new_cell = find(new_table, int64(table[cell, 0]))
        mask, index = int64(table[cell, 1]) & (MORE - 1), int64(table[cell, 2])
        while mask:
            new_index = weight_index(new_table, new_cell, lowest_bit(mask))
            if new_index >= 0:
                new_weights[new_index] = weights[index]
            mask &= mask - 1
            index += 1


@kernel
def keep_bits(masks: Array, keep: Array) -> None:
    """Clear the bit of each weight that is not to be kept."""
    index = 0
    for row in range(len(masks)):
        mask = int64(masks[row]) & (MORE - 1)
        while mask:
            if not keep[index]:
                masks[row] ^= mask & -mask
            mask &= mask - 1
            index += 1


@kernel
def locate(table: Array, keys: Array, slots: Array, indices: Array) -> None:
    for pair in range(len(keys)):
        indices[pair] = weight_index(table, find(table, int64(keys[pair])), slots[pair])
