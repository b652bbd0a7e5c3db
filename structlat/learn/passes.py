"""One pass over some examples, in small batches, on one thread or several."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from structlat.learn import probit, surrogates
from structlat.learn.optimiser import Optimiser
from structlat.learn.stage import Stage
from structlat.learn.surrogates import Step
from structlat.parallel import workers
from structlat.ragged import Array
from structlat.structures.questions import Noise, Structure

Change = tuple[Array | slice, Array]  # weights, and their new values


@dataclass(frozen=True)
class Pass:
    """Examples of a batch are decoded under the same weights and then applied one by one.

    With J jobs, each thread has its own copy of the weights. Batch n is decoded under the weights
    as they were after batch n - J, while the batches in between are decoded and applied. Nothing
    depends on timing, so the same seed and number of jobs give the same model.
    """

    stage: Stage
    batch: int
    jobs: int
    sigma: float  # probit's noise, or 0
    frozen: Array | None  # CCCP's weights

    def noise(self, dimension: int, rng: np.random.Generator) -> probit.NoisePool | None:
        return probit.NoisePool(dimension, rng, self.jobs) if self.sigma else None

    def run(
        self,
        data: Structure,
        order: Array,
        optimiser: Optimiser,
        pool: probit.NoisePool | None,
        go_on: Callable[[int], bool] = lambda done: True,
    ) -> Array:
        """Returns the sum of the surrogate, the steps counted in it, and how many were exact."""
        stage, master, tally = self.stage, optimiser.weights, np.zeros(3)
        starts = range(0, len(order), self.batch)
        copies = [master] if self.jobs == 1 else [master.copy() for _ in range(self.jobs)]
        recent: deque[list[Change]] = deque(maxlen=self.jobs)

        def batches() -> Iterator[Any]:
            for number, start in enumerate(starts):
                noises = [pool.draw(self.sigma) for _ in range(stage.samples)] if pool else [None]
                missed = [change for changes in recent for change in changes]
                yield copies[number % self.jobs], missed, order[start : start + self.batch], noises

        def decode(batch: tuple[Array, list[Change], Array, list[Noise | None]]) -> list[Step]:
            weights, missed, examples, noises = batch
            for where, values in missed:
                weights[where] = values
            return [self._step(data, weights, examples, noise) for noise in noises]

        with workers(self.jobs, window=self.jobs) as mapper:
            for start, steps in zip(starts, mapper(decode, batches()), strict=True):
                for step in steps:
                    optimiser.apply(stage, step, 1 / len(steps))
                    usable = step.values < np.inf
                    tally += step.values[usable].sum(), usable.sum(), step.exact[usable].sum()
                shrunk = optimiser.regularise(stage, now=start == starts[-1])
                if self.jobs > 1:
                    moved = (step.directions.indices for step in steps)
                    recent.append(
                        [(slice(None), master.copy())]
                        if shrunk
                        else [(indices, master.take(indices)) for indices in moved]
                    )
                if not go_on(len(steps[0].values)):
                    break
        return tally

    def _step(self, data: Structure, weights: Array, examples: Array, noise: Noise | None) -> Step:
        stage = self.stage
        if noise is None:
            anchor = None if self.frozen is None else data.score(examples, self.frozen)
            surrogate, scored = surrogates.TABLE[stage.surrogate], data.score(examples, weights)
            return surrogates.step(surrogate, scored, stage.loss_scale, anchor)
        if stage.surrogate == "probit":
            return probit.direct_step(data, examples, weights, noise, stage.loss_scale)
        return probit.unbiased_step(data, examples, weights, noise)
