"""From tokens to numbered attributes, without building a string for each."""

import numpy as np

from structlat.kernels.intrinsics import prefetch
from structlat.kernels.jit import inline, int64, kernel, mix
from structlat.kernels.layouts import PREFIX, RAW, SHAPE, SHORT_SHAPE, SUFFIX
from structlat.ragged import Array


@kernel
def hash_views(
    points: Array,
    starts: Array,
    ends: Array,
    lower: Array,
    shape: Array,
    view: int,
    size: int,
    hashes: Array,
) -> None:
    """Hash one view of each string, as `templates.apply_view` spells it; 0 if it has none."""
    for index in range(len(hashes)):
        first, last = starts[index], ends[index]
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
    atoms: Array,
    atom_start: Array,
    seeds: Array,
    hashes: Array,
    anchors: Array,
    spans: Array,
    keys: Array,
) -> None:
    """keys[token, template] joins its atoms: (row of `hashes`, offset, row of `anchors`).

    The key is 0 where an atom has no anchor or no value.
    """
    for sentence in range(len(spans) - 1):
        first, last = spans[sentence], spans[sentence + 1]
        for template in range(len(seeds)):
            column = keys[first - spans[0] : last - spans[0], template]
            column[:] = mix(int64(1), seeds[template]) | 1
            for atom in range(atom_start[template], atom_start[template + 1]):
                row, offset = hashes[atoms[atom, 0]], atoms[atom, 1]
                origins = anchors[atoms[atom, 2], first:last]
                for token in range(len(origins)):
                    place = origins[token] + offset
                    if first <= place < last:
                        value = row[np.uint64(place)]
                    else:
                        value = 2 * (place - first if place < first else place - last + 1)
                    present = (column[token] != 0) & (value != 0) & (origins[token] >= 0)
                    column[token] = mix(column[token], value) | 1 if present else 0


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
