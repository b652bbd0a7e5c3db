"""The optimisers' sparse steps."""

import math

from structlat.kernels.intrinsics import prefetch
from structlat.kernels.jit import inline, int64, kernel, unsigned
from structlat.ragged import Floats, Ints

SGD, ADAGRAD, AROW = range(3)
SQUARES, LAG = range(2)  # the columns of `state`, which has a row for each weight
ADAGRAD_FLOOR = 0.01


@inline
def _merge_repeats(
    indices: Ints,
    values: Floats,
    table: Ints,
    distinct: Ints,
    sums: Floats,
    weights: Floats,
    state: Floats,
) -> int:
    """List each index once with the sum of its values, and fetch its weight. Returns their number.

    `table` is a power of two long, and at least four times as long as `indices`.
    """
    size, count = 64, 0
    while size < 4 * len(indices):
        size *= 2
    table[:size] = -1
    for entry in range(len(indices)):
        index = int64(indices[entry])
        cell = index * 0x9E3779B1 >> 12 & (size - 1)
        while table[unsigned(cell)] >= 0 and distinct[unsigned(table[unsigned(cell)])] != index:
            cell = (cell + 1) & (size - 1)
        if table[unsigned(cell)] < 0:
            table[unsigned(cell)], distinct[count], sums[count] = count, index, values[entry]
            count += 1
            prefetch(weights, index)
            prefetch(state, 2 * index)
        else:
            sums[unsigned(table[unsigned(cell)])] += values[entry]
    return count


@kernel
def apply_steps(
    rule: int,
    rate: float,
    clock: float,
    tick: float,
    offsets: Ints,
    indices: Ints,
    values: Floats,
    factors: Floats,
    margins: Floats,
    weights: Floats,
    state: Floats,
    table: Ints,
    moved: Ints,
    moved_to: Floats,
) -> int:
    """Move along each example's direction in turn. Lists each move, and returns their number.

    A direction may name a weight many times; see `_merge_repeats` for `table`. LAG holds the sum
    of clock^2 * change, so that weights - LAG / clock^2 is the mean of the weights so far, each
    counted in proportion to its time.

    AROW (Crammer, Kulesza and Dredze, 2009, with a diagonal covariance) steps by
    shortfall / (variance of the margin + 1 / rate), where a weight's variance is
    1 / (1 + rate * SQUARES). The shortfall is taken at the present weights, so a direction that
    was found a few examples earlier does not overshoot.
    """
    count = 0
    for example in range(len(factors)):
        now = clock + example * tick
        if factors[example] == 0:
            continue
        entries = slice(offsets[example], offsets[example + 1])
        distinct, sums = moved[count:], moved_to[count:]
        length = _merge_repeats(
            indices[entries], values[entries], table, distinct, sums, weights, state
        )
        size = rate * factors[example]
        if rule == AROW:
            shortfall, variance = margins[example], 1.0 / rate
            for entry in range(length):
                index, value = unsigned(distinct[entry]), sums[entry]
                shortfall -= weights[index] * value
                variance += value * value / (1.0 + rate * state[index, SQUARES])
            size = max(shortfall, 0.0) / variance
        for entry in range(length):
            index, value = unsigned(distinct[entry]), sums[entry]
            cell = state[index]
            if value == 0 or size == 0:
                continue
            change = size * value
            if rule == AROW:
                change /= 1.0 + rate * cell[SQUARES]
                cell[SQUARES] += value * value
            elif rule == ADAGRAD:
                cell[SQUARES] += (factors[example] * value) ** 2
                change /= math.sqrt(ADAGRAD_FLOOR + cell[SQUARES])
            weights[index] += change
            cell[LAG] += now * now * change
            moved[count], moved_to[count] = index, weights[index]
            count += 1
    return count


@kernel
def replay(moved: Ints, moved_to: Floats, weights: Floats) -> None:
    """Make the moves of `apply_steps` on a copy of the weights."""
    for entry in range(len(moved)):
        prefetch(weights, moved[min(entry + 24, len(moved) - 1)])
        weights[moved[entry]] = moved_to[entry]


@kernel
def shrink(
    rule: int,
    rate: float,
    clock: float,
    pull: float,
    centre: Floats,
    weights: Floats,
    state: Floats,
) -> None:
    """Take the proximal step of pull / 2 * |weights - centre|^2, at each weight's step size."""
    for index in range(len(weights)):
        size = rate
        if rule == AROW:
            size = 1.0 / (1.0 / rate + state[index, SQUARES])
        elif rule == ADAGRAD:
            size /= math.sqrt(ADAGRAD_FLOOR + state[index, SQUARES])
        excess = weights[index] - (centre[index] if len(centre) else 0.0)
        change = -excess * size * pull / (1.0 + size * pull)
        weights[index] += change
        state[index, LAG] += clock * clock * change
