"""Steps on the probit loss, E[L] under weights + sigma * noise (McAllester and Keshet, 2011)."""

from dataclasses import replace

import numpy as np

from structlat import bounds
from structlat.learn.surrogates import BEST, RAMP_BOTH, Step
from structlat.parallel import thread_map
from structlat.ragged import Floats, Ints, Ragged
from structlat.search.structure import Directions, Noise, Structure

_SHIFTS = 1 << 18


class NoisePool:
    """Standard normal draws, one for each weight, at the cost of one random shift into a pool.

    Within a draw the weights' noises are independent, and a weight has the same noise wherever an
    example uses it.
    """

    def __init__(self, dimension: int, rng: np.random.Generator, jobs: int = 1) -> None:
        self._pool = np.empty(dimension + _SHIFTS, np.float32)
        self._dimension, self._rng = dimension, rng

        def fill(part: Floats, source: np.random.Generator) -> None:
            source.standard_normal(dtype=np.float32, out=part)

        with thread_map(jobs) as mapper:
            list(mapper(fill, np.array_split(self._pool, jobs), [rng, *rng.spawn(jobs - 1)]))

    def draw(self, sigma: float) -> Noise:
        shift = self._rng.integers(_SHIFTS)
        return Noise(self._pool[shift : shift + self._dimension], float(sigma))


def _add_directions(parts: list[Directions], dimension: int) -> Directions:
    """Add up directions, so that each example has each index once."""
    cells = [
        Ragged(part.indices, part.offsets).row_indices() * dimension + part.indices
        for part in parts
    ]
    unique, where = np.unique(np.concatenate(cells), return_inverse=True)
    values = np.bincount(where, np.concatenate([part.values for part in parts]), len(unique))
    offsets = unique.searchsorted(np.arange(len(parts[0].offsets)) * dimension)
    return Directions(offsets, unique % dimension, values.astype(np.float32))


def sigma_for(structure: Structure, weights: Floats, noise: float, loss_scale: float) -> float:
    """Return the weights' deviation that gives the margin of one error a deviation of `noise`."""
    sample = np.arange(0, structure.size, structure.size // 64 + 1)
    squares = errors = 0.0
    for examples in np.array_split(sample, -(-len(sample) // 8)):
        step = RAMP_BOTH.step(structure.score(examples, weights), 4 * loss_scale)
        squares += float(
            np.square(_add_directions([step.directions], structure.dimension).values).sum()
        )
        errors += float(step.margins.sum()) / (4 * loss_scale)
    return noise * loss_scale * float(np.sqrt(errors / squares if squares and errors > 0 else 0.01))


def direct_step(
    structure: Structure, examples: Ints, weights: Floats, noise: Noise, loss_scale: float
) -> Step:
    """Take the two-sided direct-loss step at noisy weights. It is steady, but biased."""
    step = RAMP_BOTH.step(structure.score(examples, weights, noise), loss_scale)
    offsets, indices, values = step.directions
    from_noise = noise.sigma * Ragged(noise.of_weights(indices) * values, offsets).sums()
    return step._replace(
        factors=step.factors / (2 * loss_scale),
        margins=step.margins - from_noise,
        values=step.values / (2 * loss_scale),
    )


def unbiased_step(
    structure: Structure, examples: Ints, weights: Floats, noise: Noise, loss_scale: float
) -> Step:
    """Estimate the gradient E[draw * L(w + sigma * draw)] / sigma by a draw and its negative."""
    pair = [
        structure.score(examples, weights, Noise(noise.draws, sign * noise.sigma))
        for sign in (1, -1)
    ]
    plus, minus = (scored.best().losses for scored in pair)
    offsets, indices, _ = _add_directions(
        [scored.touched() for scored in pair], structure.dimension
    )
    return Step(
        Directions(offsets, indices, noise.of_weights(indices)),
        factors=(minus - plus) / (2 * noise.sigma),
        margins=np.zeros(len(examples)),
        values=(plus + minus) / 2,
        exact=np.ones(len(examples), bool),
    )


PROBIT = replace(
    RAMP_BOTH, noisy_step=direct_step, l2_schedule=bounds.probit_schedule, has_theorem=True
)
PROBIT_UNBIASED = replace(
    PROBIT,
    push_down=BEST,
    pull_up=BEST,
    noisy_step=unbiased_step,
    has_margin=False,
    high_variance=True,
)
