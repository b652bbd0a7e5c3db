"""A user's problem: what its structure gives and takes, the checks of it, and its weights."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from structlat.arguments import as_list
from structlat.errors import StructlatError
from structlat.io.models.model_file import Contents
from structlat.ragged import Floats
from structlat.values.options import TrainingOptions

# The user chooses these, and structlat only passes them on.
Input = Any
Output = Any
Latent = Any

Listed = tuple[Output, Latent, ArrayLike]  # with its features
Enumerator = Callable[[Input], Iterable[Listed]]


@runtime_checkable
class Searcher(Protocol):
    """A structure that searches for itself. docs/custom.md lists its optional methods."""

    dimension: int

    def features(self, x: Input, y: Output, z: Latent) -> ArrayLike: ...

    def best(self, weights: Floats, x: Input) -> tuple[Output, Latent]: ...


def list_pairs(enumerate_pairs: Enumerator, x: Input) -> list[Listed]:
    pairs = list(enumerate_pairs(x))
    if not pairs or any(len(pair) != 3 for pair in pairs):
        raise StructlatError(f"the structure must give one or more (y, z, features) for {x!r:.60}")
    return pairs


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


@dataclass(eq=False)
class CustomOptions(TrainingOptions):
    """The options of `StructuredModel`, which describes them."""

    structure: Enumerator | Searcher | None = None


def check_structure(structure: object) -> Enumerator | Searcher:
    if isinstance(structure, Searcher):
        return structure
    if hasattr(structure, "best") or not callable(structure):
        raise StructlatError(
            "the structure must be a function that lists (y, z, features), "
            "or have `dimension`, `features` and `best`"
        )
    return structure


def check_loss(given: object, bounded: bool) -> Callable[[Output, Output], float]:
    """Return the loss as a function that refuses a value out of its range."""
    if given is not None and not callable(given):
        raise StructlatError("the loss must be a function of (truth, prediction)")
    if bounded:
        largest, rule = 1.0, "a certificate needs a loss in [0, 1]"
    else:
        largest, rule = 1e30, "a loss must be finite and not negative"

    def loss(truth: Output, predicted: Output) -> float:
        value = float(not is_same(truth, predicted) if given is None else given(truth, predicted))
        if not 0 <= value <= largest:
            raise StructlatError(
                f"{rule}, but it is {value} for {truth!r:.40} against {predicted!r:.40}"
            )
        return value

    return loss


def pair_up(inputs: Iterable[Input], outputs: Iterable[Output]) -> list[tuple[Input, Output]]:
    inputs, outputs = as_list(inputs, "inputs"), as_list(outputs, "outputs")
    if not inputs or len(inputs) != len(outputs):
        raise StructlatError(
            f"{len(inputs)} inputs and {len(outputs)} outputs: give as many of each, and some"
        )
    return list(zip(inputs, outputs, strict=True))
