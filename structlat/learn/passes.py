"""One pass over some examples, in small batches, on one thread or several."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from structlat.learn import probit, surrogates
from structlat.learn.optimiser import Moves, Optimiser
from structlat.learn.stage import Stage
from structlat.learn.surrogates import Step
from structlat.parallel import relay, workers
from structlat.ragged import Array
from structlat.structures.questions import Noise, Structure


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
        batches = np.split(order, range(self.batch, len(order), self.batch))
        noises = [
            [pool.draw(self.sigma) for _ in range(stage.samples)] if pool else [None]
            for _ in batches
        ]
        lanes = min(self.jobs, len(batches))
        with workers(lanes) as mapper:
            copies = [master] if lanes == 1 else list(mapper(np.copy, [master] * lanes))
        missed: list[list[Moves]] = [[] for _ in copies]
        recent: deque[list[Moves]] = deque(maxlen=lanes)

        def decode(number: int) -> list[Step]:
            weights = copies[number % lanes]
            for moves in missed[number % lanes]:
                moves.replay(weights)
            return [self._step(data, weights, batches[number], noise) for noise in noises[number]]

        def apply(number: int, steps: list[Step]) -> bool:
            moves = [optimiser.apply(stage, step, 1 / len(steps)) for step in steps]
            shrunk = optimiser.regularise(stage, now=number == len(batches) - 1)
            for step in steps:
                usable = step.values < np.inf
                tally[:] += step.values[usable].sum(), usable.sum(), step.exact[usable].sum()
            if lanes > 1:
                recent.append([Moves(None, master.copy())] if shrunk else moves)
                missed[number % lanes] = list(chain.from_iterable(recent))
            return go_on(len(batches[number]))

        relay(len(batches), lanes, decode, apply)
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
