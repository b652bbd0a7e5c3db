"""The types of arrays, and sequences of unequal length in two flat arrays."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]  # for code that takes any dtype
Seconds = float


def offsets_of(lengths: Ints | Bools | Sequence[int]) -> Ints:
    """Return where each row starts, and then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concatenated_ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Return the ranges `starts[i] : starts[i] + lengths[i]` end to end, and their offsets."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths), offsets


def cache_aligned(
    shape: tuple[int, ...], dtype: DTypeLike, make: Callable[..., Array] = np.empty
) -> Array:
    """Make an array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = make(size + 64, np.uint8)
    start = -buffer.__array_interface__["data"][0] % 64
    return buffer[start : start + size].view(dtype).reshape(shape)


class Ragged(NamedTuple):
    """Row i is `values[offsets[i] : offsets[i + 1]]`."""

    values: Array
    offsets: Ints

    @classmethod
    def of(cls, rows: Iterable[Sequence[int] | Ints]) -> "Ragged":
        rows = list(rows)
        offsets = offsets_of([len(row) for row in rows])
        return cls(np.fromiter(chain.from_iterable(rows), np.int32, offsets[-1]), offsets)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def row(self, index: int) -> Array:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def positions(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return where the given rows lie in `values`, and their offsets once gathered."""
        starts = self.offsets[rows]
        return concatenated_ranges(starts, self.offsets[rows + 1] - starts)

    def take(self, rows: Ints) -> "Ragged":
        positions, offsets = self.positions(rows)
        return Ragged(self.values[positions], offsets)

    def row_indices(self) -> Ints:
        """Return the row of each value."""
        return np.arange(self.size).repeat(self.lengths)

    def sums(self) -> Floats:
        return np.bincount(self.row_indices(), self.values, self.size).astype(np.float64)

    def lists(self) -> list[list[Any]]:
        values = self.values.tolist()
        return [values[start:end] for start, end in pairwise(self.offsets.tolist())]
