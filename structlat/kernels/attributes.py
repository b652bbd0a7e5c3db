"""From tokens to numbered attributes, without building a string for each."""

from typing import NamedTuple

from structlat.kernels.intrinsics import equal_of_4, lowest_bit, prefetch
from structlat.kernels.jit import inline, inner, int64, kernel, mix, unsigned
from structlat.kernels.layouts import PREFIX, RAW, SHAPE, SHORT_SHAPE, SUFFIX
from structlat.ragged import Bools, Ints

BUCKET = 8
AHEAD = 32  # keys between asking for memory and using it


class TemplateArrays(NamedTuple):
    atoms: Ints  # (distinct atoms, 4): the view's number, and the column, offset and anchor
    members: Ints  # the atoms of each template in turn
    member_start: Ints  # by template
    seeds: Ints


class HashedText(NamedTuple):
    hashes: Ints  # (views, the distinct cells of the view's column)
    kinds: Ints  # (columns, tokens): which of those each cell is
    anchors: Ints  # as `find_anchors` fills these two
    edges: Ints


@kernel
def hash_views(
    points: Ints,
    starts: Ints,
    ends: Ints,
    lower: Ints,
    shape: Ints,
    view: int,
    size: int,
    hashes: Ints,
) -> None:
    """Hash one view of each string, as `templates.apply_view` spells it; 0 if it has none."""
    for index in range(len(hashes)):
        first, last = starts[index], ends[index]
        key, previous, run = 1, -1, 0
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
def find_anchors(is_capitalised: Bools, spans: Ints, anchors: Ints, edges: Ints) -> None:
    """Fill in the token that each of a token's anchors stands for, or -1.

    The rows of `anchors` are as `templates.py` numbers them. Those of `edges` get the first and the
    last token of each token's sentence.
    """
    for sentence in range(len(spans) - 1):
        first, last, edge = spans[sentence], spans[sentence + 1] - 1, -1
        for token in range(first, last + 1):
            edge = -1 if not is_capitalised[token] else token if edge < 0 else edge
            anchors[0, token], anchors[1, token] = token, edge
            edges[0, token], edges[1, token] = first, last
        edge = -1
        for token in range(last, first - 1, -1):
            edge = -1 if not is_capitalised[token] else token if edge < 0 else edge
            anchors[2, token], anchors[3, token] = edge, -1 if edge < 0 else token


@inner
def _template_keys(
    templates: TemplateArrays, text: HashedText, tokens: Ints, work: Ints, keys: Ints
) -> None:
    """Flat keys[template, i] joins the values of its atoms at tokens[i]; 0 if one has none.

    An atom's value is hashes[view, kinds[column, its token]] or, past the edge of the sentence, how
    far past. `work` has a row for the values of each atom, which templates share, and three more.
    Gathering has loops of its own, so that the others are vectorised.
    """
    (atoms, members, member_start, seeds), (hashes, kinds, anchors, edges) = templates, text
    origins, firsts, lasts = work[-3], work[-2], work[-1]
    for i in range(len(tokens)):
        firsts[i], lasts[i] = edges[0, tokens[i]], edges[1, tokens[i]]
    for atom in range(len(atoms)):
        view, column, values = hashes[atoms[atom, 0]], kinds[atoms[atom, 1]], work[atom]
        offset, anchor = int64(atoms[atom, 2]), anchors[atoms[atom, 3]]
        for i in range(len(tokens)):
            origins[i] = origin = anchor[unsigned(tokens[i])]
            source = min(unsigned(origin + offset), unsigned(len(column) - 1))
            values[i] = view[unsigned(column[source])]
        for i in range(len(tokens)):
            before, after = origins[i] + offset - firsts[i], origins[i] + offset - lasts[i]
            value = 2 * before if before < 0 else 2 * after if after > 0 else values[i]
            values[i] = value if origins[i] >= 0 else 0
    for template in range(len(seeds)):
        seed = mix(1, seeds[template]) | 1
        row = keys[template * len(tokens) :][: len(tokens)]
        for i in range(len(row)):
            row[i] = seed
        for member in range(member_start[template], member_start[template + 1]):
            values = work[members[member]]
            for i in range(len(row)):
                row[i] = mix(row[i], values[i]) | 1 if (row[i] != 0) & (values[i] != 0) else 0


@kernel
def keys_of_origins(templates: TemplateArrays, hashes: Ints, origins: Ints, keys: Ints) -> None:
    """Find keys as `_template_keys` does, from each one's template and the strings of its atoms.

    `hashes` is (views, strings). An atom that has no string is taken to be one past the edge.
    """
    atoms, members, member_start, seeds = templates
    for attribute in range(len(keys)):
        template = origins[attribute, 0]
        key, first = mix(1, seeds[template]) | 1, member_start[template]
        for member in range(first, member_start[template + 1]):
            atom, string = atoms[members[member]], origins[attribute, 1 + member - first]
            key = mix(key, hashes[atom[0], string] if string >= 0 else 2 if atom[2] > 0 else -2) | 1
        keys[attribute] = key


@inline
def _home(table: Ints, key: int) -> int:
    return key >> 21 & (len(table) - BUCKET)


@inline
def _cell_of(table: Ints, key: int) -> int:
    """Return where the key is, or else the free cell for it. Keys fill a bucket from its front."""
    bucket = _home(table, key)
    matches = equal_of_4(table, bucket, key) | equal_of_4(table, bucket, 0)
    while not matches:
        bucket = (bucket + BUCKET) & (len(table) - 1)
        matches = equal_of_4(table, bucket, key) | equal_of_4(table, bucket, 0)
    return bucket + lowest_bit(matches)


@kernel
def number_keys(table: Ints, count: int, keys: Ints, numbers: Ints) -> int:
    """Look keys up, and add the new ones. Returns the new count. Key 0 gets -1.

    The table is a power of two of buckets, with room for every key. A bucket is a cache line: four
    keys, and then their numbers plus 1.
    """
    for index in range(len(keys)):
        prefetch(table, _home(table, keys[unsigned(min(index + AHEAD, len(keys) - 1))]))
        cell = _cell_of(table, keys[index])
        if keys[index] != 0 and table[unsigned(cell)] == 0:
            count += 1
            table[cell], table[cell + 4] = keys[index], count
        numbers[index] = table[unsigned(cell + 4)] - 1
    return count


@kernel
def number_distinct(keys: Ints, table: Ints, found: Ints, places: Ints, numbers: Ints) -> int:
    """Number hashes from 0 as they first occur, and return the count. Only a collision branches.

    `table` is a power of two of zeros, more than the keys, and gets numbers plus 1. By those,
    `found` gets the key and `places` its last place. found[0] makes an empty cell match.
    """
    count, mask = 0, len(table) - 1
    for place in range(len(keys)):
        found[0] = key = keys[place]
        cell = key >> 32 & mask
        while found[unsigned(table[unsigned(cell)])] != key:
            cell = (cell + 1) & mask
        is_new = table[unsigned(cell)] == 0
        count += is_new
        number = unsigned(table[unsigned(cell)] + is_new * count)
        table[unsigned(cell)], found[number], places[number] = number, key, place
        numbers[place] = int64(number) - 1
    return count


@kernel
def template_keys(
    templates: TemplateArrays,
    text: HashedText,
    tokens: Ints,
    work: Ints,
    keys: Ints,
    by_token: Ints,
) -> None:
    """Fill by_token[i, template], as many tokens at a time as the rows of `work` are long."""
    for first in range(0, len(tokens), work.shape[1]):
        block = tokens[first : first + work.shape[1]]
        _template_keys(templates, text, block, work, keys)
        for i in range(len(block)):
            row = by_token[first + i]
            for template in range(len(row)):
                row[template] = keys[unsigned(template * len(block) + i)]


@kernel
def known_attributes(
    templates: TemplateArrays,
    text: HashedText,
    tokens: Ints,
    table: Ints,
    work: Ints,
    keys: Ints,
    numbers: Ints,
) -> None:
    """numbers[i, template] is that of its key at tokens[i], or -1.

    It takes as many tokens at a time as the rows of `work` are long. `keys` has room for theirs,
    and for AHEAD more.
    """
    cells = numbers.reshape(-1)
    for first in range(0, len(tokens), work.shape[1]):
        block = tokens[first : first + work.shape[1]]
        _template_keys(templates, text, block, work, keys)
        for template in range(numbers.shape[1]):
            row, found = keys[template * len(block) :], cells[first * numbers.shape[1] :]
            for i in range(len(block)):
                prefetch(table, _home(table, row[unsigned(i + AHEAD)]))
                cell = _cell_of(table, row[i])
                found[unsigned(i * numbers.shape[1] + template)] = table[unsigned(cell + 4)] - 1
