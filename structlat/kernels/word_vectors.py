"""Sums of word vectors."""

import numpy as np

from structlat.kernels.jit import int64, kernel
from structlat.ragged import Floats, Ints

LEVELS = 16  # of a value, so that a byte holds two


@kernel
def add_packed_rows(codes: Ints, scales: Floats, rows: Ints, offsets: Ints, sums: Floats) -> None:
    """Add to sums[word] each of its rows of `codes`, with levels centred on 0, times its scale."""
    middle = np.float32((LEVELS - 1) / 2)
    for word in range(len(sums)):
        total = sums[word]
        for row in rows[offsets[word] : offsets[word + 1]]:
            pairs, scale = codes[row], scales[row]
            for index in range(len(pairs)):
                total[2 * index] += scale * (np.float32(pairs[index] >> 4) - middle)
                total[2 * index + 1] += scale * (np.float32(pairs[index] & 15) - middle)


@kernel
def sum_windows(vectors: Floats, kinds: Ints, before: Ints, after: Ints, sums: Floats) -> None:
    """Add to sums[step] the vectors[kinds[other]] of so many other steps before and after it."""
    for step in range(len(kinds)):
        total = sums[step]
        for other in range(step - int64(before[step]), step + int64(after[step]) + 1):
            if other != step:
                vector = vectors[kinds[other]]
                for index in range(len(total)):
                    total[index] += vector[index]
