"""One pass over some examples, in small batches: on one thread, on several, or on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from structlat.cluster import Cluster
from structlat.learn import probit
from structlat.learn.optimiser import Optimiser, Snapshot, Sparse, WeightUpdates
from structlat.learn.shards import Shard
from structlat.learn.surrogates import Step, surrogate_named
from structlat.parallel import pipeline
from structlat.ragged import Floats, Ints
from structlat.search.structure import Noise, Structure, noise_period
from structlat.values.stage import Stage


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
    frozen: Floats | None  # CCCP's weights

    def noise(self, data: Structure, rng: np.random.Generator) -> probit.NoisePool | None:
        return probit.NoisePool(noise_period(data), rng, self.jobs) if self.sigma else None

    def run(
        self,
        data: Structure,
        order: Ints,
        optimiser: Optimiser,
        pool: probit.NoisePool | None,
        go_on: Callable[[int], bool] = lambda done: True,
    ) -> Floats:
        """Return the sum of the surrogate, the steps counted in it, and how many were exact.

        `go_on` is told the size of each finished batch, and stops the pass by returning False.
        """
        stage, totals = self.stage, np.zeros(3)
        batches = np.split(order, range(self.batch_size, len(order), self.batch_size))
        noises = [
            [pool.draw(self.sigma) for _ in range(stage.samples)] if pool else [None]
            for _ in batches
        ]
        lanes = min(self.jobs, len(batches))
        copies = [optimiser.weights, *(optimiser.copy_of_weights(lanes) for _ in range(lanes - 1))]

        def decode(number: int) -> list[Step]:
            weights = copies[number % lanes]
            return [self._step(data, weights, batches[number], noise) for noise in noises[number]]

        def catch_up(number: int, missed: list[WeightUpdates]) -> None:
            for updates in missed:
                updates.replay(copies[number % lanes])

        def apply(number: int, steps: list[Step]) -> list[WeightUpdates] | None:
            optimiser.weights = copies[number % lanes]  # up to date, and in this core's cache
            updates = [optimiser.apply(stage, step, 1 / len(steps)) for step in steps]
            if optimiser.regularise(stage, now=number == len(batches) - 1) and lanes > 1:
                updates = [WeightUpdates(None, optimiser.weights.copy())]
            for step in steps:
                usable = step.values < np.inf
                totals[:] += step.values[usable].sum(), usable.sum(), step.exact[usable].sum()
            return updates if go_on(len(batches[number])) else None

        pipeline(len(batches), lanes, decode, catch_up, apply)
        return totals

    def _step(self, data: Structure, weights: Floats, examples: Ints, noise: Noise | None) -> Step:
        surrogate, loss_scale = surrogate_named(self.stage.surrogate), self.stage.loss_scale
        if noise is not None and surrogate.noisy_step is not None:
            return surrogate.noisy_step(data, examples, weights, noise, loss_scale)
        frozen = None if self.frozen is None else data.score(examples, self.frozen)
        return surrogate.step(data.score(examples, weights), loss_scale, frozen)


def _train_part(
    template: Structure, start: tuple[Pass, Snapshot], part: Shard, rng: np.random.Generator
) -> tuple[Sparse, Floats]:
    plan, snapshot = start
    optimiser = Optimiser.for_worker(snapshot, len(part.examples))
    pool = plan.noise(template, rng)
    totals = plan.run(part.structure(template), part.examples, optimiser, pool)
    return optimiser.change_since(snapshot), totals


class Mixer:
    """Iterative parameter mixing (McDonald, Hall and Mann, 2010) on a cluster."""

    def __init__(self, cluster: Cluster, template: Structure) -> None:
        self._cluster, self._template = cluster, cluster.share(template)
        self.workers = cluster.workers  # fixed, so that the model stays the same if one is lost

    def round(
        self, plan: Pass, parts: list[Shard], optimiser: Optimiser, rng: np.random.Generator
    ) -> Floats:
        """Train on each part from the same weights, and mix. Returns what `Pass.run` does."""
        snapshot = optimiser.snapshot(sum(len(part.examples) for part in parts))
        start = self._cluster.share((plan, snapshot))
        rngs = rng.spawn(len(parts))
        results = self._cluster.map(_train_part, repeat(self._template), repeat(start), parts, rngs)
        changes, totals = zip(*results, strict=True)
        optimiser.mix(snapshot, changes)
        return np.sum(totals, 0)
