"""The optimisers' sparse steps."""

import math

from structlat.kernels.intrinsics import prefetch
from structlat.kernels.jit import kernel
from structlat.ragged import Floats, Ints

SGD, ADAGRAD, AROW = range(3)
PENDING, SQUARES, LAG = range(3)  # the columns of `state`, which has a row for each weight
ADAGRAD_FLOOR = 0.01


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
    moved: Ints,
    moved_to: Floats,
) -> int:
    """Move along each example's direction in turn. Lists each move, and returns their number.

    A direction may name a weight many times; it is summed in the PENDING column first. LAG holds
    the sum of clock^2 * change, so that weights - LAG / clock^2 is the mean of the weights so far,
    each counted in proportion to its time.

    AROW (Crammer, Kulesza and Dredze, 2009, with a diagonal covariance) steps by
    shortfall / (variance of the margin + 1 / rate), where a weight's variance is
    1 / (1 + rate * SQUARES). The shortfall is taken at the present weights, so a direction that
    was found a few examples earlier does not overshoot.
    """
    count = 0
    for example in range(len(factors)):
        start, end, now = offsets[example], offsets[example + 1], clock + example * tick
        if factors[example] == 0:
            continue
        shortfall = margins[example]
        for entry in range(start, end):
            if entry + 24 < offsets[-1]:
                prefetch(state, 3 * indices[entry + 24])
                prefetch(weights, indices[entry + 24])
            state[indices[entry], PENDING] += values[entry]
            shortfall -= weights[indices[entry]] * values[entry]
        size = rate * factors[example]
        if rule == AROW:
            variance = 1.0 / rate
            for entry in range(start, end):
                cell = state[indices[entry]]
                variance += values[entry] * cell[PENDING] / (1.0 + rate * cell[SQUARES])
            size = max(shortfall, 0.0) / variance
        for entry in range(start, end):
            cell = state[indices[entry]]
            value = cell[PENDING]
            cell[PENDING] = 0.0
            if value == 0 or size == 0:
                continue
            change = size * value
            if rule == AROW:
                change /= 1.0 + rate * cell[SQUARES]
                cell[SQUARES] += value * value
            elif rule == ADAGRAD:
                cell[SQUARES] += (factors[example] * value) ** 2
                change /= math.sqrt(ADAGRAD_FLOOR + cell[SQUARES])
            weights[indices[entry]] += change
            cell[LAG] += now * now * change
            moved[count], moved_to[count] = indices[entry], weights[indices[entry]]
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
