"""One pass over some examples, in small batches, on one thread or several."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from structlat.learn import probit
from structlat.learn.optimiser import Optimiser, WeightUpdates
from structlat.learn.stage import Stage
from structlat.learn.surrogates import Step, surrogate_named
from structlat.parallel import pipeline, thread_map
from structlat.ragged import Array
from structlat.search.structure import Noise, Structure


@dataclass(frozen=True)
class Pass:
    """Examples of a batch are decoded under the same weights and then applied one by one.

    With J jobs, each thread has its own copy of the weights. Batch n is decoded under the weights
    as they were after batch n - J, while the batches in between are decoded and applied. Nothing
    depends on timing, so the same seed and number of jobs give the same model.
    """

    stage: Stage
    batch_size: int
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
        """Returns the sum of the surrogate, the steps counted in it, and how many were exact.

        `go_on` is told the size of each finished batch, and stops the pass by returning False.
        """
        stage, master = self.stage, optimiser.weights
        totals = np.zeros(3)
        batches = np.split(order, range(self.batch_size, len(order), self.batch_size))
        noises = [
            [pool.draw(self.sigma) for _ in range(stage.samples)] if pool else [None]
            for _ in batches
        ]
        lanes = min(self.jobs, len(batches))
        with thread_map(lanes) as mapper:
            copies = [master] if lanes == 1 else list(mapper(np.copy, [master] * lanes))
        # For each thread, the updates that its copy of the weights has yet to get.
        missed: list[list[WeightUpdates]] = [[] for _ in copies]
        recent: deque[list[WeightUpdates]] = deque(maxlen=lanes)

        def decode(number: int) -> list[Step]:
            weights = copies[number % lanes]
            for updates in missed[number % lanes]:
                updates.replay(weights)
            return [self._step(data, weights, batches[number], noise) for noise in noises[number]]

        def apply(number: int, steps: list[Step]) -> bool:
            updates = [optimiser.apply(stage, step, 1 / len(steps)) for step in steps]
            shrunk = optimiser.regularise(stage, now=number == len(batches) - 1)
            for step in steps:
                usable = step.values < np.inf
                totals[:] += step.values[usable].sum(), usable.sum(), step.exact[usable].sum()
            if lanes > 1:
                recent.append([WeightUpdates(None, master.copy())] if shrunk else updates)
                missed[number % lanes] = list(chain.from_iterable(recent))
            return go_on(len(batches[number]))

        pipeline(len(batches), lanes, decode, apply)
        return totals

    def _step(self, data: Structure, weights: Array, examples: Array, noise: Noise | None) -> Step:
        surrogate, loss_scale = surrogate_named(self.stage.surrogate), self.stage.loss_scale
        if noise is not None and surrogate.noisy_step is not None:
            return surrogate.noisy_step(data, examples, weights, noise, loss_scale)
        frozen = None if self.frozen is None else data.score(examples, self.frozen)
        return surrogate.step(data.score(examples, weights), loss_scale, frozen)
