"""What a task hands to training: its encoded examples, of which some may then be held out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from structlat.learn.shards import Shards
from structlat.ragged import Floats, Ints
from structlat.search.structure import Structure, Subset


class Split(NamedTuple):
    train: Structure | Shards
    held_out: Structure | None
    initial_weights: Floats  # found without the held-out examples
    batch_size: int


class TrainingSet(Protocol):
    @property
    def size(self) -> int:
        """The number of examples that could be held out."""

    @property
    def refit(self) -> bool:
        """Whether to run the chosen epochs again on everything, once held-out data chose them."""

    def split(self, held_out: Ints, kept: Ints) -> Split:
        """Divide the examples by their indices. `held_out` may be empty."""


@dataclass(frozen=True)
class InMemory:
    data: Structure
    initial_weights: Floats | Callable[[Ints], Floats]  # or a warm start on the given examples
    batch_size: int
    refit: bool
    for_scoring: Structure | None = None  # the same examples, if held-out ones are scored otherwise
    taught: int = 0  # how many examples, at the end, a teacher labelled; they are never held out

    @property
    def size(self) -> int:
        return self.data.size - self.taught

    def split(self, held_out: Ints, kept: Ints) -> Split:
        if not len(held_out):
            return Split(self.data, None, self._weights(np.arange(self.data.size)), self.batch_size)
        kept = np.append(kept, np.arange(self.size, self.data.size))
        dev = Subset(self.for_scoring or self.data, held_out)
        return Split(Subset(self.data, kept), dev, self._weights(kept), self.batch_size)

    def _weights(self, examples: Ints) -> Floats:
        if callable(self.initial_weights):
            return self.initial_weights(examples)
        return self.initial_weights
