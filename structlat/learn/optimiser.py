"""Weights in training, with what SGD, AdaGrad or AROW and averaging need to remember."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from structlat.kernels import update
from structlat.learn.surrogates import Step
from structlat.parallel import slices, thread_map
from structlat.ragged import Floats, Ints
from structlat.values.stage import OPTIMISERS, Stage

_SHRINKS_AN_EPOCH = 32
_LEAST_EVIDENCE = 1e-6  # where no worker has any, as with SGD, all count alike


class WeightUpdates(NamedTuple):
    """New values of weights: of those at `indices`, or of all."""

    indices: Ints | None
    weights: Floats

    def replay(self, copy: Floats) -> None:
        if self.indices is None:
            copy[:] = self.weights
        else:
            update.replay(self.indices, self.weights, copy)


class Sparse(NamedTuple):
    """Vectors, kept only where one of them is not zero, so that less is sent to a cluster."""

    indices: Ints
    values: Floats  # (vectors, indices)

    @classmethod
    def of(cls, *vectors: Floats) -> Self:
        indices = np.flatnonzero(reduce(np.logical_or, (vector != 0 for vector in vectors)))
        return cls(indices.astype(np.uint32), np.array([vector[indices] for vector in vectors]))


class Snapshot(NamedTuple):
    """What the optimisers of one round of mixing start from."""

    vectors: Sparse  # weights and SQUARES
    dimension: int
    centre: Floats
    clock: float
    span: float  # the share of an epoch that the round stands for


class Optimiser:
    def __init__(self, weights: Floats, examples: float, centre: Floats | None = None) -> None:
        """`centre` is the point that L2 pulls the weights toward. It is zero if None."""
        self.weights = weights.astype(np.float32)
        self.state = np.zeros((len(weights), 2), np.float32)
        self.clock = 0.0  # epochs since the stage began
        self._tick = 1 / examples
        self._centre = np.zeros(0, np.float32) if centre is None else centre
        self.shrunk_at = 0.0

    def restart(self, weights: Floats, jobs: int = 1) -> None:
        """Begin a stage. Step sizes carry over, so weights that are well known stay steady."""

        def reset(part: slice) -> None:
            self.weights[part], self.state[part, update.LAG] = weights[part], 0

        self._in_parts(reset, jobs)
        self.clock = self.shrunk_at = 0.0

    def apply(self, stage: Stage, step: Step, share: float = 1.0) -> WeightUpdates:
        """Take a step that stands for `share` of a visit to each of its examples."""
        moved = np.empty_like(step.directions.indices)
        moved_to = np.empty_like(step.directions.values)
        longest = int(np.diff(step.directions.offsets).max(initial=0))
        count = update.apply_steps(
            OPTIMISERS.index(stage.optimiser),
            float(stage.rate),
            self.clock,
            share * self._tick,
            *step.directions,
            step.factors * share,
            step.margins,
            self.weights,
            self.state,
            np.empty(max(4 << longest.bit_length(), 64), np.int32),
            moved,
            moved_to,
        )
        self.clock += share * self._tick * len(step.factors)
        return WeightUpdates(moved[:count], moved_to[:count])

    def regularise(self, stage: Stage, now: bool = False) -> bool:
        """Apply L2 if it is due, and say whether it was. It touches every weight, so it is rare."""
        owed = self.clock - self.shrunk_at  # epochs since L2 was last applied
        due = bool(stage.l2) and (now or owed * _SHRINKS_AN_EPOCH >= 1)
        if due:
            rule, rate = OPTIMISERS.index(stage.optimiser), float(stage.rate)
            update.shrink(
                rule, rate, self.clock, stage.l2 * owed, self._centre, self.weights, self.state
            )
            self.shrunk_at = self.clock
        return due

    def current(self, stage: Stage, jobs: int = 1) -> Floats:
        """Return a copy of the weights that the stage would end with now."""
        if not stage.average or not self.clock:
            return self.weights.copy()
        mean = np.empty_like(self.weights)

        def fill(part: slice) -> None:
            np.multiply(self.state[part, update.LAG], np.float32(-1 / self.clock**2), mean[part])
            mean[part] += self.weights[part]

        self._in_parts(fill, jobs)
        return mean

    def copy_of_weights(self, jobs: int) -> Floats:
        copy = np.empty_like(self.weights)
        self._in_parts(lambda part: np.copyto(copy[part], self.weights[part]), jobs)
        return copy

    def _in_parts(self, work: Callable[[slice], None], jobs: int) -> None:
        parts = slices(len(self.weights), 1 << 19)
        with thread_map(min(jobs, max(len(parts), 1))) as mapper:
            list(mapper(work, parts))

    def snapshot(self, examples: int) -> Snapshot:
        vectors = Sparse.of(self.weights, self.state[:, update.SQUARES])
        return Snapshot(vectors, len(self.weights), self._centre, self.clock, examples * self._tick)

    @classmethod
    def for_worker(cls, snapshot: Snapshot, examples: int) -> Self:
        """Make an optimiser whose clock covers the round's whole span in its own few examples."""
        worker = cls(
            np.zeros(snapshot.dimension, np.float32), examples / snapshot.span, snapshot.centre
        )
        indices, (weights, squares) = snapshot.vectors
        worker.weights[indices], worker.state[indices, update.SQUARES] = weights, squares
        worker.clock = worker.shrunk_at = snapshot.clock
        return worker

    def change_since(self, snapshot: Snapshot) -> Sparse:
        """Return how far a worker's weights, SQUARES and LAG moved. This uses its optimiser up."""
        indices, (weights, squares) = snapshot.vectors
        self.weights[indices] -= weights
        self.state[indices, update.SQUARES] -= squares
        return Sparse.of(self.weights, *(self.state[:, c] for c in (update.SQUARES, update.LAG)))

    def mix(self, snapshot: Snapshot, changes: Sequence[Sparse]) -> None:
        """Move by the workers' mean. For a weight, each counts as much as it added to SQUARES.

        A plain mean would divide the steps of rare features, which one worker alone sees, by the
        number of workers.
        """
        evidence = np.full(len(self.weights), len(changes) * _LEAST_EVIDENCE, np.float32)
        for indices, (_, squares, _) in changes:
            evidence[indices] += squares
        for indices, (moved, squares, lag) in changes:
            share = (squares + np.float32(_LEAST_EVIDENCE)) / evidence[indices]
            self.weights[indices] += share * moved
            self.state[indices, update.SQUARES] += squares
            self.state[indices, update.LAG] += share * lag
        self.clock = self.shrunk_at = self.clock + snapshot.span
