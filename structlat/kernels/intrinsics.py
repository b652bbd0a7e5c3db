"""Vector instructions that numba has no spelling for.

The bodies here say what each one does, and run when kernels are not compiled. In compiled code,
`intrinsics_llvm.py` replaces them. An array must be contiguous, and an index counts all its cells.
"""

import numpy as np

from structlat.ragged import Array, Bools, Floats, Ints

BLOCK_BYTES = 128  # the size of the blocks that whole rows are worked in
LANES = 32  # the number of float32 values in a block
NARROW = 16  # the number of float64 values in a block


def _pack_bits(flags: Bools) -> int:
    return sum(1 << int(place) for place in np.flatnonzero(flags))


def prefetch(array: Array, index: int) -> None:
    """Ask for the cache line of a cell. The index may be out of bounds."""


def lowest_bit(bits: int) -> int:
    """Return the place of the lowest 1."""
    return int(bits & -bits).bit_length() - 1


def bit_count(bits: int) -> int:
    """Return the number of 1s in a number that is not negative."""
    return int(bits).bit_count()


def equal_of_4(words: Ints, start: int, value: int) -> int:
    """Return 4 bits, of which bit i says that words[start + i] is the value."""
    return equal_of_32(words, start, value) & 0xF


def equal_of_8(words: Ints, start: int, value: int) -> int:
    return equal_of_32(words, start, value) & 0xFF


def equal_of_32(words: Ints, start: int, value: int) -> int:
    return _pack_bits(words.ravel()[start : start + 32] == np.int64(value).astype(words.dtype))


def reaching(scores: Floats, start: int, bonus: np.float32, floor: np.float32) -> int:
    """Return LANES bits, of which bit i says that scores[start + i] + bonus >= floor."""
    return _pack_bits(scores.ravel()[start : start + LANES] + bonus >= floor)


def expand_add(
    scores: Floats,
    place: int,
    mask: int,
    weights: Floats,
    start: int,
    noise: Floats,
    first_draw: int,
    sigma: np.float32,
) -> None:
    """Add weights + sigma * noise, each from its start, to the masked of LANES scores from `place`.

    Whatever the mask, compiled code may read LANES weights.
    """
    lanes = np.flatnonzero(mask >> np.arange(LANES) & 1)
    draws = noise[first_draw : first_draw + len(lanes)]
    scores.ravel()[place + lanes] += weights[start : start + len(lanes)] + sigma * draws


def add_rows_scaled(
    scores: Floats, width: int, weights: Floats, starts: Ints, factors: Floats
) -> None:
    """Add factors[i] * weights[starts[i]:] for each i, over a width that is rounded up to 8."""
    width += -width % 8
    for start, factor in zip(starts, factors, strict=False):
        scores[:width] += factor * weights[start : start + width]


def narrow_max_plus(row: Floats, scored: Floats, matrix: Floats, pointers: Ints) -> None:
    """row = max over i of row[i] + scored[i] + matrix[i]. `pointers` gets each first argmax.

    All but `scored` are NARROW wide. The scores are float64 and the pointers are bytes.
    """
    values = matrix[: len(scored)] + (row[: len(scored)] + scored)[:, None]
    row[:], pointers[:] = values.max(0), values.argmax(0)


# The rest take rows of whole blocks, in float32 or float64.


def max_plus(
    row: Floats, width: int, before: Floats, matrix: Floats, sources: Ints, bonus: Floats
) -> None:
    """row = bonus + max over sources i of before[i] + matrix[i], which is -inf past `width`."""
    row[:] = (before[sources, None] + matrix[sources]).max(0, initial=-np.inf) + bonus


def sum_product(row: Floats, masses: Floats, matrix: Floats) -> None:
    """row = masses @ matrix, for an even number of masses."""
    row[:] = masses @ matrix[: len(masses)]


def copy_blocks(sink: Floats, source: Floats) -> None:
    sink[:] = source[: len(sink)]


def add_to(row: Floats, amounts: Floats | float) -> None:
    """Add a number, or another row."""
    row += amounts


def first_equal(row: Floats, value: float) -> int:
    """Return the first place of the value, or 0."""
    return int((row == value).argmax())


def largest(row: Floats) -> float:
    return np.fmax.reduce(np.asarray(row), initial=-np.inf)
