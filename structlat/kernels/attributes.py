"""From tokens to numbered attributes, without building a string for each."""

import numpy as np

from structlat.features.token_templates import PREFIX, RAW, SHAPE, SHORT_SHAPE, SUFFIX
from structlat.kernels.intrinsics import prefetch
from structlat.kernels.jit import inline, int64, kernel, mix
from structlat.ragged import Array


@kernel
def hash_views(
    points: Array,
    offsets: Array,
    lower: Array,
    shape: Array,
    view: int,
    size: int,
    hashes: Array,
) -> None:
    """Hash one view of each string, as `token_templates.viewed` spells it; 0 if it has none."""
    for index in range(len(hashes)):
        first, last = offsets[index], offsets[index + 1]
        key, previous, run = int64(1), -1, 0
        if view in (PREFIX, SUFFIX) and last - first < size:
            hashes[index] = 0
            continue
        if view == PREFIX:
            last = first + size
        elif view == SUFFIX:
            first = last - size
        for place in range(first, last):
            point = int64(points[place])
            if view in (SHAPE, SHORT_SHAPE):
                point = int64(shape[point])
                run, previous = run + 1 if point == previous else 1, point
                if run > (1 if view == SHORT_SHAPE else 4):
                    continue
            elif view != RAW:
                point = int64(lower[point])
            key = mix(key, point)
        hashes[index] = key | 1


@kernel
def template_keys(
    atoms: Array, atom_start: Array, hashes: Array, spans: Array, keys: Array
) -> None:
    """keys[token, template] joins the template's atoms (row of `hashes`, offset); 0 if one is 0."""
    for sentence in range(len(spans) - 1):
        first, last = spans[sentence], spans[sentence + 1]
        for template in range(len(atom_start) - 1):
            seed = mix(int64(1), template) | 1
            for token in range(first, last):
                keys[np.uint64(token - spans[0]), template] = seed
            for atom in range(atom_start[template], atom_start[template + 1]):
                row, offset = hashes[atoms[atom, 0]], atoms[atom, 1]
                for token in range(first, last):
                    place, at = token + offset, np.uint64(token - spans[0])
                    if first <= place < last:
                        value = row[np.uint64(place)]
                    else:
                        value = 2 * (place - first if place < first else place - last + 1)
                    key = keys[at, template]
                    keys[at, template] = mix(key, value) | 1 if key and value else 0


@inline
def _home(table: Array, key: int) -> int:
    return (key >> 24) & (len(table) - 1)


@kernel
def number_keys(table: Array, count: int, grow: bool, keys: Array, numbers: Array) -> int:
    """Look keys up in a table of (key, number), adding new ones if `grow`. Returns the new count.

    The table's length is a power of two, with room for every key. Key 0 and missing keys get -1.
    """
    for index in range(len(keys)):
        if index + 16 < len(keys):
            prefetch(table, 2 * _home(table, keys[index + 16]))
        key = keys[index]
        cell = np.uint64(_home(table, key))
        while table[cell, 0] != key and table[cell, 0] != 0:
            cell = np.uint64((int64(cell) + 1) & (len(table) - 1))
        if grow and key != 0 and table[cell, 0] == 0:
            table[cell, 0], table[cell, 1] = key, count
            count += 1
        numbers[index] = table[cell, 1] if table[cell, 0] == key and key != 0 else -1
    return count
