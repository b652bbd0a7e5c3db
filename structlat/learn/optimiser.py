"""Weights in training, with what SGD, AdaGrad or AROW and averaging need to remember."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from structlat.kernels import update
from structlat.learn.stage import OPTIMISERS, Stage
from structlat.learn.surrogates import Step
from structlat.ragged import Array

_SHRINKS_AN_EPOCH = 32
_LEAST_EVIDENCE = 1e-6  # where no branch has any, as with SGD, all count alike


class Moves(NamedTuple):
    """New values of weights: of those at `indices`, or of all."""

    indices: Any
    weights: Array

    def replay(self, copy: Array) -> None:
        if self.indices is None:
            copy[:] = self.weights
        else:
            update.replay(self.indices, self.weights, copy)


class Trunk(NamedTuple):
    """What the optimisers of one round of mixing start from."""

    weights: Array
    squares: Array
    centre: Array
    clock: float
    span: float  # the share of an epoch that the round stands for


class Optimiser:
    def __init__(self, weights: Array, examples: float, centre: Array | None = None) -> None:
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

    def apply(self, stage: Stage, step: Step, share: float = 1.0) -> Moves:
        """Take a step that stands for `share` of a visit to each of its examples."""
        moves = Moves(*(np.empty_like(own) for own in step.directions[1:]))
        count = update.apply_steps(
            OPTIMISERS.index(stage.optimiser),
            float(stage.rate),
            self.clock,
            share * self._tick,
            *step.directions,
            step.factors * share,
            step.margins,
            self.weights,
            self.memory,
            *moves,
        )
        self.clock += share * self._tick * len(step.factors)
        return Moves(moves.indices[:count], moves.weights[:count])

    def regularise(self, stage: Stage, now: bool = False) -> bool:
        """L2 touches every weight, so it is applied a few times an epoch. Says whether it was."""
        owed = self.clock - self.shrunk_at
        due = bool(stage.l2) and (now or owed * _SHRINKS_AN_EPOCH >= 1)
        if due:
            rule, rate = OPTIMISERS.index(stage.optimiser), float(stage.rate)
            update.shrink(
                rule, rate, self.clock, stage.l2 * owed, self._centre, self.weights, self.memory
            )
            self.shrunk_at = self.clock
        return due

    def current(self, stage: Stage) -> Array:
        """A copy of the weights that the stage would end with now."""
        if not stage.average or not self.clock:
            return self.weights.copy()
        mean = self.memory[:, update.LAG] * np.float32(-1 / self.clock**2)
        mean += self.weights
        return mean

    def trunk(self, examples: int) -> Trunk:
        squares = self.memory[:, update.SQUARES].copy()
        return Trunk(self.weights, squares, self._centre, self.clock, examples * self._tick)

    @classmethod
    def branch(cls, trunk: Trunk, examples: int) -> Self:
        """An optimiser whose clock covers the round's whole span in its own few examples."""
        branch = cls(trunk.weights, examples / trunk.span, trunk.centre)
        branch.memory[:, update.SQUARES] = trunk.squares
        branch.clock = branch.shrunk_at = trunk.clock
        return branch

    def growth(self, trunk: Trunk) -> Array:
        """(3, weights): how far a branch's weights, SQUARES and LAG have moved."""
        squares = self.memory[:, update.SQUARES] - trunk.squares
        return np.array([self.weights - trunk.weights, squares, self.memory[:, update.LAG]])

    @contextmanager
    def mixing(self, trunk: Trunk) -> Iterator[Callable[[Array], None]]:
        """Take in the growth of each branch, and then move by their mean.

        For each weight a branch counts as much as it added to SQUARES. A plain mean would divide
        the steps of rare features, which one branch alone sees, by the number of branches.
        """
        moved, squares, lag, evidence = np.zeros((4, len(self.weights)), np.float32)

        def add(growth: Array) -> None:
            share = growth[1] + np.float32(_LEAST_EVIDENCE)
            moved[:] += share * growth[0]
            squares[:] += growth[1]
            lag[:] += share * growth[2]
            evidence[:] += share

        yield add
        self.weights += moved / evidence
        self.memory[:, update.SQUARES] += squares
        self.memory[:, update.LAG] += lag / evidence
        self.clock = self.shrunk_at = self.clock + trunk.span
