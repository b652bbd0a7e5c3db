"""The best model that fits in so many bytes: drop the weights that matter least, and train again.

Sizes are measured by packing the file, and never estimated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from structlat.errors import StructlatError, note, option
from structlat.ragged import Bools, Floats
from structlat.values.trained import EpochRecord, Model, Trained

ModelT = TypeVar("ModelT", bound=Model)

_STEP = 3.0  # the largest factor by which one round cuts the number of weights
_BYTES_A_WEIGHT = 3.0  # a first guess
_CLOSE = 0.995  # the search ends once a model fills this share of the budget
_MOST_TRIES = 8


class Prunable(Protocol[ModelT]):  # type: ignore[misc]
    """A model that can rank its weights, and drop some."""

    def importance(self) -> Floats:
        """Return the importance of each weight that may be dropped. At 0 it is always dropped."""

    def pruned(self, keep: Bools) -> Self:
        """Return the model with only the kept weights. `keep` is indexed as `importance` is."""

    def packed(self) -> ModelT:
        """Return the model as its file should hold it."""


Candidate = TypeVar("Candidate", bound=Prunable)


@dataclass(frozen=True)
class Budget(Generic[ModelT]):
    size: int  # in bytes
    measure: Callable[[Trained[ModelT]], int]  # the size of a model's file
    reserved: int = 0  # bytes, for something that the caller will add

    def prune(
        self, model: Candidate, retrain: Callable[[Candidate], Candidate]
    ) -> Candidate | None:
        """Return a model that fits, or None if this one needs no pruning.

        It prunes in rounds, so that the weights that are left can take over from those that went.
        """
        importance = model.importance()
        count = int(np.count_nonzero(importance))
        target = self._count_fitting(model, importance, [])
        if count == target:
            return None
        for rounds_left in range(math.ceil(math.log(count / max(target, 1), _STEP)), 1, -1):
            count = round(count * (max(target, 1) / count) ** (1 / rounds_left))
            note(f"Pruning to {count:,} weights.")
            model = retrain(model.pruned(_keep_best(importance, count)))
            importance = model.importance()
        count = self._count_fitting(model, importance, [], guess=target)
        note(f"Pruning to {count:,} weights, which fit in {self.size:,} bytes.")
        return model.pruned(_keep_best(importance, count))

    def finish(self, model: Prunable[ModelT], trained: Trained[ModelT]) -> Trained[ModelT]:
        """Put the packed model in `trained`, without any weights that training left no room for."""
        importance = model.importance()
        guess = min(int(np.count_nonzero(importance)), self.size)
        count = self._count_fitting(model, importance, trained.history, guess)
        return replace(trained, model=model.pruned(_keep_best(importance, count)).packed())

    def _count_fitting(
        self,
        model: Prunable[ModelT],
        importance: Floats,
        history: list[EpochRecord],
        guess: int | None = None,
    ) -> int:
        """Find how many weights fit, by false position. The count that it returns was measured."""

        def size_of(count: int) -> int:
            packed = model.pruned(_keep_best(importance, count)).packed()
            return self.measure(Trained(packed, history)) + self.reserved

        available = int(np.count_nonzero(importance))
        low, low_size, high, high_size = 0, size_of(0), math.inf, math.inf
        if low_size > self.size:
            raise StructlatError(
                f"{option('max_size')} leaves {self.size:,} bytes, and this model takes "
                f"{low_size:,} before it has any weights"
            )
        least, aim = low_size, self.size * (1 + _CLOSE) / 2
        count = guess or round((self.size - least) / _BYTES_A_WEIGHT)
        for _ in range(_MOST_TRIES):
            count = int(min(max(count, low + 1), high - 1, available))
            if count <= low or low_size >= _CLOSE * self.size:
                break
            if (size := size_of(count)) <= self.size:
                low, low_size = count, size
            else:
                high, high_size = count, size
            if high == math.inf:
                count = round(low * (aim - least) / max(low_size - least, 1))
            else:
                count = round(low + (high - low) * (aim - low_size) / (high_size - low_size))
        return low


def _keep_best(importance: Floats, count: int) -> Bools:
    """Mark the `count` most important weights. A tie goes to the earlier weight."""
    if not 0 < count < len(importance):
        return (importance > 0) & (count > 0)
    least = np.partition(importance, -count)[-count]
    keep = importance > least
    keep[np.flatnonzero(importance == least)[: count - np.count_nonzero(keep)]] = True
    return keep & (importance > 0)


def round_weights(weights: Floats, bits: int) -> Floats:
    """Keep so many significant bits of each weight. Few distinct values pack into few bytes."""
    fractions, exponents = np.frexp(weights)
    return np.ldexp(np.rint(np.ldexp(fractions, bits)), exponents - bits).astype(np.float32)
