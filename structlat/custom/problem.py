"""What a user's structure gives and takes, and the weights that are learned for it."""

from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from structlat.errors import StructlatError
from structlat.io.models.model_file import Contents
from structlat.ragged import Floats

# The user chooses these, and structlat only passes them on.
Input = Any
Output = Any
Latent = Any


@runtime_checkable
class Searcher(Protocol):
    """A structure that searches for itself. docs/custom.md lists its optional methods."""

    dimension: int

    def features(self, x: Input, y: Output, z: Latent) -> ArrayLike: ...

    def best(self, weights: Floats, x: Input) -> tuple[Output, Latent]: ...


def feature_vector(features: ArrayLike, dimension: int) -> Floats:
    try:
        vector = np.asarray(features, np.float64)
    except (TypeError, ValueError):
        vector = np.zeros(())
    if vector.shape != (dimension,) or not np.isfinite(vector).all():
        raise StructlatError(f"features must be {dimension} finite numbers, not {features!r:.60}")
    return vector


def is_same(first: Output, second: Output) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return bool(first == second)


@dataclass(frozen=True)
class Weights:
    """All that is learned for such a structure."""

    weights: Floats  # (features,)

    def with_weights(self, weights: Floats) -> Self:
        return type(self)(weights)

    def to_contents(self) -> Contents:
        return Contents({}, {"weights": self.weights})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        return cls(contents.arrays["weights"])
