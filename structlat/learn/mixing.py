"""Iterative parameter mixing (McDonald, Hall and Mann, 2010) on a cluster."""

from itertools import repeat

import numpy as np

from structlat.cluster import Cluster
from structlat.learn.optimiser import Optimiser, Snapshot, Sparse
from structlat.learn.passes import Pass
from structlat.learn.shards import Shard
from structlat.ragged import Floats
from structlat.search.structure import Structure


def _train_part(
    template: Structure, start: tuple[Pass, Snapshot], part: Shard, rng: np.random.Generator
) -> tuple[Sparse, Floats]:
    plan, snapshot = start
    optimiser = Optimiser.for_worker(snapshot, len(part.examples))
    pool = plan.noise(template.dimension, rng)
    totals = plan.run(part.structure(template), part.examples, optimiser, pool)
    return optimiser.change_since(snapshot), totals


class Mixer:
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
