"""Tells a type checker that a decoder returns one result for a sequence, and a list for a batch."""

from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

OneSequence = np.ndarray[tuple[int, int], np.dtype[Any]] | Sequence[Sequence[float]]
Batch = np.ndarray[tuple[int, int, int], np.dtype[Any]] | Sequence[OneSequence]
Emissions = ArrayLike | Batch

P = ParamSpec("P")  # a decoder's other parameters
R = TypeVar("R")  # its result for one sequence
Undecorated = Callable[Concatenate[Emissions, P], object]


class ChainDecoder(Protocol[P, R]):
    @overload
    def __call__(self, emissions: OneSequence, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, emissions: Batch, *args: P.args, **kwargs: P.kwargs) -> list[R]: ...
    @overload
    def __call__(self, emissions: Emissions, *args: P.args, **kwargs: P.kwargs) -> R | list[R]: ...


class CtcDecoder(Protocol[P, R]):
    @overload
    def __call__(self, log_probs: OneSequence, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, log_probs: Batch, *args: P.args, **kwargs: P.kwargs) -> list[R]: ...
    @overload
    def __call__(self, log_probs: Emissions, *args: P.args, **kwargs: P.kwargs) -> R | list[R]: ...


def chain_decoder(result: type[R]) -> Callable[[Undecorated[P]], ChainDecoder[P, R]]:
    """Return a decorator that changes only the type of a function of `emissions`."""
    return lambda function: function  # type: ignore[return-value]


def ctc_decoder(result: type[R]) -> Callable[[Undecorated[P]], CtcDecoder[P, R]]:
    """Return a decorator that changes only the type of a function of `log_probs`."""
    return lambda function: function  # type: ignore[return-value]
