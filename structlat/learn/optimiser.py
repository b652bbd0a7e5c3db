"""Weights in training, with what SGD, AdaGrad or AROW and averaging need to remember."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from structlat.kernels import update
from structlat.learn.stage import OPTIMISERS, Stage
from structlat.learn.surrogates import Step
from structlat.parallel import slices, workers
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


class Sparse(NamedTuple):
    """Vectors at the places where any is not zero: few weights move, and networks are slow."""

    indices: Array
    values: Array  # (vectors, indices)

    @classmethod
    def of(cls, *vectors: Array) -> Self:
        indices = np.flatnonzero(reduce(np.logical_or, (vector != 0 for vector in vectors)))
        return cls(indices.astype(np.uint32), np.array([vector[indices] for vector in vectors]))


class Trunk(NamedTuple):
    """What the optimisers of one round of mixing start from."""

    state: Sparse  # weights and SQUARES
    dimension: int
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

    def current(self, stage: Stage, jobs: int = 1) -> Array:
        """A copy of the weights that the stage would end with now."""
        if not stage.average or not self.clock:
            return self.weights.copy()
        mean = np.empty_like(self.weights)

        def fill(own: slice) -> None:
            np.multiply(self.memory[own, update.LAG], np.float32(-1 / self.clock**2), mean[own])
            mean[own] += self.weights[own]

        with workers(jobs) as mapper:
            list(mapper(fill, slices(len(mean), 1 << 18)))
        return mean

    def trunk(self, examples: int) -> Trunk:
        state = Sparse.of(self.weights, self.memory[:, update.SQUARES])
        return Trunk(state, len(self.weights), self._centre, self.clock, examples * self._tick)

    @classmethod
    def branch(cls, trunk: Trunk, examples: int) -> Self:
        """An optimiser whose clock covers the round's whole span in its own few examples."""
        branch = cls(np.zeros(trunk.dimension, np.float32), examples / trunk.span, trunk.centre)
        indices, (weights, squares) = trunk.state
        branch.weights[indices], branch.memory[indices, update.SQUARES] = weights, squares
        branch.clock = branch.shrunk_at = trunk.clock
        return branch

    def growth(self, trunk: Trunk) -> Sparse:
        """How far a branch's weights, SQUARES and LAG have moved. This uses the branch up."""
        indices, (weights, squares) = trunk.state
        self.weights[indices] -= weights
        self.memory[indices, update.SQUARES] -= squares
        return Sparse.of(self.weights, *(self.memory[:, c] for c in (update.SQUARES, update.LAG)))

    def mix(self, trunk: Trunk, growths: Sequence[Sparse]) -> None:
        """Move by the branches' mean. For a weight, each counts as much as it added to SQUARES.

        A plain mean would divide the steps of rare features, which one branch alone sees, by the
        number of branches.
        """
        evidence = np.full(len(self.weights), len(growths) * _LEAST_EVIDENCE, np.float32)
        for indices, (_, squares, _) in growths:
            evidence[indices] += squares
        for indices, (moved, squares, lag) in growths:
            share = (squares + np.float32(_LEAST_EVIDENCE)) / evidence[indices]
            self.weights[indices] += share * moved
            self.memory[indices, update.SQUARES] += squares
            self.memory[indices, update.LAG] += share * lag
        self.clock = self.shrunk_at = self.clock + trunk.span
