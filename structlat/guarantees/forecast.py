"""Planning the tests of a threshold from the pilot. A poor plan costs power, but never validity."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structlat.guarantees.betting import BOLDEST
from structlat.guarantees.evidence import Outputs
from structlat.ragged import Floats, Ints

_TRUST = 1000  # the model's own confidences weigh as much as this many outputs of the pilot
_ROOM = 1.5  # times the growth that would only just pass
_PRICE = 0.005  # the share of the outputs that must be gained, to raise the limit by a quarter
# Shares of the main start, each with its share of delta. The start itself has the rest.
_STRICTER_STARTS = {0.2: 0.05, 0.4: 0.05, 0.7: 0.1}
_FOR_ALL = 0.5  # the share of delta for accepting everything, where the pilot suggests that


class Plan(NamedTuple):
    limit: int  # the most outputs that one unit counts for
    shares: Floats  # the share of delta that starts at each threshold


def plan_tests(
    pilot: Outputs, units: int, tested: int, thresholds: Sequence[float], error: float, delta: float
) -> Plan:
    """Choose the limit on one unit's outputs, and the thresholds at which the tests start.

    The pilot has `units` units, numbered from 0. `tested` is the number of the other units.

    A higher limit lets more outputs in, but forces smaller stakes. This takes the limit that is
    expected to accept the most, and starts where the gambler's wealth is expected to grow fastest.
    """
    trust = _TRUST / (_TRUST + len(pilot.units))
    chances = trust * (1 - pilot.confidences.clip(0, 1)) + (1 - trust) * ~pilot.is_right
    steps = np.negative(thresholds).searchsorted(-pilot.confidences)  # the first that accepts each
    ranks, largest = pilot.ranks(), int(np.bincount(pilot.units).max(initial=1))

    def forecast(limit: int) -> tuple[Floats, Floats]:
        """Return the outputs that each threshold accepts, and the log wealth that it would give."""
        is_in = (ranks < limit) | (not pilot.can_limit)

        def total(values: Floats) -> Floats:
            cells = (steps * units + pilot.units)[is_in]
            size = (len(thresholds) + 1) * units
            return np.bincount(cells, values[is_in], size).reshape(-1, units).cumsum(0)[:-1]

        counts = total(np.ones(len(chances)))
        weights = limit / np.maximum(counts, limit)
        gains = weights * total(error - chances)
        squares = (gains**2 + weights**2 * total(chances * (1 - chances))).mean(1) + 1e-9
        stakes = (gains.mean(1) / squares).clip(0, BOLDEST / limit)
        return counts.sum(1), tested * (stakes * gains.mean(1) - stakes**2 * squares / 2)

    def worth(limit: int) -> tuple[bool, float]:
        accepted, growth = forecast(limit)
        if not (passes := growth >= -_ROOM * math.log(delta)).any():
            return False, float(growth.max())
        return True, accepted[passes].max() / len(chances) - _PRICE * math.log(limit, 1.25)

    limit = max(_list_limits(largest).tolist(), key=worth)
    shares = _share_delta(*forecast(limit))
    if np.count_nonzero(~pilot.is_right) < error * len(chances):
        # The model may be good enough as a whole, whatever its confidences say.
        shares *= 1 - _FOR_ALL
        shares[-1] += _FOR_ALL
    return Plan(limit, shares)


def _list_limits(largest: int) -> Ints:
    return np.unique(np.minimum(1.25 ** np.arange(60), largest).round().astype(int))


def _share_delta(accepted: Floats, growth: Floats) -> Floats:
    # Of thresholds that look alike, take the lowest. If none looks good, start at a fifth of all.
    start = len(growth) - 1 - int(growth[::-1].argmax())
    start = start if growth[start] > 0 else int(accepted.searchsorted(accepted[-1] / 5))
    shares = np.zeros(len(growth))
    for part, share in _STRICTER_STARTS.items():
        shares[min(int(accepted.searchsorted(part * accepted[start])), start)] += share
    shares[start] += 1 - shares.sum()
    return shares
