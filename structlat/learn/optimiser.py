"""Weights in training, with what SGD, AdaGrad or AROW and averaging need to remember."""

import numpy as np

from structlat.kernels import update
from structlat.learn.stage import OPTIMISERS, Stage
from structlat.learn.surrogates import Step
from structlat.ragged import Array

_SHRINKS_AN_EPOCH = 32


class Optimiser:
    def __init__(self, weights: Array, examples: int, centre: Array | None = None) -> None:
        """`centre` is what L2 pulls toward; zero if None."""
        self.weights = weights.astype(np.float32)
        self.memory = np.zeros((len(weights), 3), np.float32)
        self.clock = 0.0  # epochs since the stage began
        self._tick = 1 / examples
        self._centre = np.zeros(0, np.float32) if centre is None else centre
        self.shrunk_at = 0.0

    def restart(self, weights: Array) -> None:
        """Begin a stage. Step sizes carry over, so weights that are well known stay steady."""
        self.weights[:] = weights
        self.memory[:, update.LAG] = 0
        self.clock = self.shrunk_at = 0.0

    def apply(self, stage: Stage, step: Step, share: float = 1.0) -> None:
        """Take a step that stands for `share` of a visit to each of its examples."""
        update.apply_steps(
            OPTIMISERS.index(stage.optimiser),
            float(stage.rate),
            self.clock,
            share * self._tick,
            *step.directions,
            step.factors * share,
            step.margins,
            self.weights,
            self.memory,
        )
        self.clock += share * self._tick * len(step.factors)

    def regularise(self, stage: Stage, now: bool = False) -> None:
        """L2 touches every weight, so it is saved up and applied a few times an epoch."""
        owed = self.clock - self.shrunk_at
        if stage.l2 and (now or owed * _SHRINKS_AN_EPOCH >= 1):
            rule, rate = OPTIMISERS.index(stage.optimiser), float(stage.rate)
            update.shrink(
                rule, rate, self.clock, stage.l2 * owed, self._centre, self.weights, self.memory
            )
            self.shrunk_at = self.clock

    def current(self, stage: Stage) -> Array:
        """A copy of the weights that the stage would end with now."""
        if not stage.average or not self.clock:
            return self.weights.copy()
        mean = self.memory[:, update.LAG] * np.float32(-1 / self.clock**2)
        mean += self.weights
        return mean
