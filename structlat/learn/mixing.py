"""Iterative parameter mixing (McDonald, Hall and Mann, 2010) on a cluster."""

from itertools import repeat

import numpy as np

from structlat.cluster import Cluster
from structlat.learn.optimiser import Optimiser, Sparse, Trunk
from structlat.learn.passes import Pass
from structlat.learn.shards import Part
from structlat.ragged import Array
from structlat.structures.questions import Structure


def _train_part(
    template: Structure, start: tuple[Pass, Trunk], part: Part, rng: np.random.Generator
) -> tuple[Sparse, Array]:
    plan, trunk = start
    optimiser = Optimiser.branch(trunk, len(part.examples))
    pool = plan.noise(template.dimension, rng)
    tally = plan.run(part.structure(template), part.examples, optimiser, pool)
    return optimiser.growth(trunk), tally


class Mixer:
    def __init__(self, cluster: Cluster, template: Structure) -> None:
        self._cluster, self._template = cluster, cluster.share(template)
        self.ways = cluster.workers  # fixed, so that the model stays the same if one is lost

    def round(
        self, plan: Pass, parts: list[Part], optimiser: Optimiser, rng: np.random.Generator
    ) -> Array:
        """Train on each part from the same weights, and mix. Returns what `Pass.run` does."""
        trunk = optimiser.trunk(sum(len(part.examples) for part in parts))
        start, rngs = self._cluster.share((plan, trunk)), rng.spawn(len(parts))
        results = self._cluster.map(_train_part, repeat(self._template), repeat(start), parts, rngs)
        growths, tallies = zip(*results, strict=True)
        optimiser.mix(trunk, growths)
        return np.sum(tallies, 0)
