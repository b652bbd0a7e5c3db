"""A user's problem: what its structure gives and takes, and the checks of it."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from structlat import losses
from structlat.arguments import as_list
from structlat.custom.features import Features
from structlat.errors import StructlatError, option

# The user chooses these, and structlat only passes them on.
Input = Any
Output = Any
Latent = Any
WeightsToRead = Any  # a vector, or a mapping from names, as the structure's features are

Pair = tuple[Output, Latent]
Listed = tuple[Output, Latent, Features]
Enumerator = Callable[[Input], Iterable[Listed]]
LossFunction = Callable[[Output, Output], float]

_NAMED_LOSSES = losses.AcceptedLosses("hamming", (losses.Loss,))


@runtime_checkable
class Searcher(Protocol):
    """A structure that searches for itself. docs/custom.md lists its optional members."""

    def features(self, x: Input, y: Output, z: Latent) -> Features: ...

    def best(self, weights: WeightsToRead, x: Input, /) -> Pair: ...


def is_same(first: Output, second: Output) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return bool(first == second)


def refuse_lost_function(loss: object) -> None:
    if isinstance(loss, str) and loss == losses.Function.__name__:
        raise StructlatError(
            f"a model file holds no code, so give the loss again, by set_params({option('loss')})"
        )


def check_loss(given: object, bounded: bool) -> LossFunction:
    """Return the loss as a function that refuses a value out of its range."""
    refuse_lost_function(given)
    function = _NAMED_LOSSES.resolve(given) if isinstance(given, str) else given
    if function is not None and not callable(function):
        raise StructlatError("the loss must be a function of (truth, prediction)")
    if bounded:
        largest, rule = 1.0, "a certificate needs a loss in [0, 1]"
    else:
        largest, rule = 1e30, "a loss must be finite and not negative"

    def loss(truth: Output, predicted: Output) -> float:
        value = function(truth, predicted) if function else not is_same(truth, predicted)
        if not 0 <= value <= largest:
            raise StructlatError(
                f"{rule}, but it is {value} for {truth!r:.40} against {predicted!r:.40}"
            )
        return float(value)

    return loss


def pair_up(inputs: Iterable[Input], outputs: Iterable[Output]) -> list[tuple[Input, Output]]:
    inputs, outputs = as_list(inputs, "inputs"), as_list(outputs, "outputs")
    if not inputs or len(inputs) != len(outputs):
        raise StructlatError(
            f"{len(inputs)} inputs and {len(outputs)} outputs: give as many of each, and some"
        )
    return list(zip(inputs, outputs, strict=True))
