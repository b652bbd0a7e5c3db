"""Machine instructions that numba has no spelling for. Only kernels can call them."""

from collections.abc import Callable

import numpy as np

from structlat.kernels.callees import Intrinsic
from structlat.ragged import Array

BLOCK_BYTES = 128  # of the blocks that whole rows are worked in
LANES = 32  # the float32 values of a block
NARROW = 16  # and the float64 values

# (array, flat index): ask for that cache line; never faults
prefetch: Callable[[Array, int], None] = Intrinsic("prefetch")
# (bits): the place of the lowest 1, and the number of 1s
lowest_bit: Callable[[int], int] = Intrinsic("lowest_bit")
bit_count: Callable[[int], int] = Intrinsic("bit_count")
# (words, start, value): bit i says that words[start + i] is the value
equal_of_4: Callable[[Array, int, int], int] = Intrinsic("equal_of_4")
equal_of_8: Callable[[Array, int, int], int] = Intrinsic("equal_of_8")
equal_of_32: Callable[[Array, int, int], int] = Intrinsic("equal_of_32")
# (scores, start, bonus, floor): bit i of LANES says that scores[start + i] + bonus >= floor
reaching: Callable[[Array, int, np.float32, np.float32], int] = Intrinsic("reaching")
# (scores, place, mask, weights, noise, start, sigma): to the masked of LANES scores from `place`,
# add consecutive weights + sigma * noise from `start`. Whatever the mask, it may read LANES.
expand_add: Callable[[Array, int, int, Array, Array, int, np.float32], None] = Intrinsic(
    "expand_add"
)
# (scores, width, weights, starts, factors): scores += factors[i] * weights[starts[i]:] for each i,
# over a width that is rounded up to 8
add_rows_scaled: Callable[[Array, int, Array, Array, Array], None] = Intrinsic("add_rows_scaled")
# (array): `ravel` of a contiguous array, which compiles much sooner
flat: Callable[[Array], Array] = Intrinsic("flat")

# (row, scored, matrix, pointers): row = max over i of row[i] + scored[i] + matrix[i], and pointers
# gets each first argmax as a byte. All but `scored` are NARROW wide, and the scores are float64.
narrow_max_plus: Callable[[Array, Array, Array, Array], None] = Intrinsic("narrow_max_plus")

# These take rows of whole blocks, in float32 or float64.
# (row, width, before, matrix, sources, bonus): row = bonus + max over sources i of before[i] +
# matrix[i], where the matrix is -inf past `width`
max_plus: Callable[[Array, int, Array, Array, Array, Array], None] = Intrinsic("max_plus")
# (row, masses, matrix): row = masses @ matrix, for an even number of masses
sum_product: Callable[[Array, Array, Array], None] = Intrinsic("sum_product")
# (sink, source)
copy_blocks: Callable[[Array, Array], None] = Intrinsic("copy_blocks")
# (row, a number or another row)
add_to: Callable[[Array, Array | float], None] = Intrinsic("add_to")
# (row, value): its first place, or 0
first_equal: Callable[[Array, float], int] = Intrinsic("first_equal")
# (row)
largest: Callable[[Array], float] = Intrinsic("largest")
