"""From tokens to numbered attributes, without building a string for each."""

import numpy as np

from structlat.kernels.intrinsics import equal_of_8, lowest_bit, prefetch
from structlat.kernels.jit import inline, int64, kernel, mix, unsigned
from structlat.kernels.layouts import PREFIX, RAW, SHAPE, SHORT_SHAPE, SUFFIX
from structlat.ragged import Array

BUCKET = 8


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


@inline
def _fill_values(row: Array, offset: int, behind: Array, ahead: Array, values: Array) -> None:
    """Each token's view of the one `offset` away. Past a sentence's edge, it is how far past."""
    start = min(max(-offset, 0), len(values))
    source, sink = row[max(offset, 0) :], values[start:]
    for token in range(min(len(source), len(sink))):
        sink[token] = source[token]
    for token in range(len(values)):
        before, after = behind[token] + offset, offset - ahead[token]
        values[token] = 2 * before if before < 0 else 2 * after if after > 0 else values[token]


@kernel
def template_keys(
    atoms: Array,
    atom_start: Array,
    seeds: Array,
    hashes: Array,
    anchors: Array,
    spans: Array,
    work: Array,
    keys: Array,
) -> None:
    """keys[template, token] joins its atoms: (row of `hashes`, offset, row of `anchors`).

    The key is 0 where an atom has no anchor or no value. Anchor 0 is the token itself, and a token
    has all the others or none. `work` has four numbers a token, so that whole columns are vectors.
    """
    behind, ahead, anchored, values = work[0], work[1], work[2], work[3]
    base, count = spans[0], 0
    for sentence in range(len(spans) - 1):
        for token in range(spans[sentence], spans[sentence + 1]):
            behind[token - base] = token - spans[sentence]
            ahead[token - base] = spans[sentence + 1] - 1 - token
            anchored[count] = token - base
            count += anchors[-1, token] >= 0
    for template in range(len(seeds)):
        seed, column = mix(int64(1), seeds[template]) | 1, keys[template]
        for token in range(len(column)):
            column[token] = seed
        for atom in range(atom_start[template], atom_start[template + 1]):
            row, offset = hashes[atoms[atom, 0]][base : spans[-1]], int64(atoms[atom, 1])
            if atoms[atom, 2] == 0:
                _fill_values(row, offset, behind, ahead, values)
            else:
                for token in range(len(values)):
                    values[token] = 0
                for token in anchored[:count]:
                    away = anchors[atoms[atom, 2], base + token] - base - token + offset
                    before, after = behind[token] + away, away - ahead[token]
                    inside = row[unsigned(min(max(token + away, 0), len(row) - 1))]
                    values[token] = 2 * before if before < 0 else 2 * after if after > 0 else inside
            for token in range(len(column)):
                is_present = (column[token] != 0) & (values[token] != 0)
                column[token] = (mix(column[token], values[token]) | 1) * is_present


@inline
def _home(table: Array, key: int) -> int:
    return (key >> 24 & (len(table) // BUCKET - 1)) * BUCKET


@kernel
def number_keys(table: Array, count: int, grow: bool, keys: Array, numbers: Array) -> int:
    """Look keys up, adding new ones if `grow`. Returns the new count. Absent keys, and 0, get -1.

    The table is a power of two of buckets, with room for every key. A bucket is a cache line: four
    keys, and then their numbers plus 1.
    """
    for index in range(len(keys)):
        prefetch(table, _home(table, keys[unsigned(min(index + 32, len(keys) - 1))]))
        key = keys[index]
        bucket = _home(table, key)
        # Keys fill a bucket from its front, so the first match is the key or else a free cell.
        matches = (equal_of_8(table, bucket, key) | equal_of_8(table, bucket, 0)) & 15
        while not matches:
            bucket = (bucket + BUCKET) & (len(table) - 1)
            matches = (equal_of_8(table, bucket, key) | equal_of_8(table, bucket, 0)) & 15
        cell = bucket + lowest_bit(matches)
        if grow and key != 0 and table[unsigned(cell)] == 0:
            count += 1
            table[cell], table[cell + 4] = key, count
        numbers[index] = table[unsigned(cell + 4)] - 1
    return count
