"""The decorators and casts that kernels are written with.

Importing numba takes longer than a short command does, so it waits for the first call of a kernel.
Kernels never allocate: their callers pass every buffer.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from structlat.kernels.compiler_thread import run_undisturbed

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts. numba compiles a callee once more for each width of integer that is passed to it.
int64: Callable[[Any], int] = cast(Any, np.int64)
# Uncompiled, a Python float and a float32 would add up to a float32.
float64: Callable[[Any], float] = cast(Any, np.float64)
# As an index, this spares the test for a negative one.
unsigned: Callable[[Any], int] = cast(Any, np.uint64)

# The functions that numba has yet to be told of, each with whether it must be inlined.
_new_callees: list[tuple[Callable[..., object], bool]] = []


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. It is compiled on its first use with each set of types."""
    runnable: Callable[..., object] | None = None

    def prepare() -> Callable[..., object]:
        nonlocal runnable
        from structlat.kernels.compiling import make_runnable

        runnable = runnable or make_runnable(function, _new_callees)
        return runnable

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        return (runnable or run_undisturbed(prepare))(*arguments)

    return cast(Function, call)


def inner(function: Function) -> Function:
    """Mark a function that only kernels call."""
    _new_callees.append((function, False))
    return function


def inline(function: Function) -> Function:
    """Mark a small function that kernels call in a hot loop."""
    _new_callees.append((function, True))
    return function


@inline
def mix(seed: int, value: int) -> int:
    """Fold a value into a 64-bit hash. Saved models depend on these exact bits."""
    mixed = (int64(seed) ^ value) * -0x61C8864680B583EB
    return (mixed ^ ((mixed >> 29) & 0x7FFFFFFFF)) + 0x2545F4914F6CDD1D
