"""The decorators and casts that kernels are written with.

Importing numba takes longer than a short command does, so it waits for the first call of a kernel.
Kernels never allocate: their callers pass every buffer.
"""

import functools
import mmap
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar, cast

import numpy as np

from structlat.errors import note

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Casts. numba compiles a callee once more for each width of integer that is passed to it.
int64: Callable[[Any], int] = cast(Any, np.int64)
# Uncompiled, a Python float and a float32 would add up to a float32.
float64: Callable[[Any], float] = cast(Any, np.float64)
# As an index, this spares the test for a negative one.
unsigned: Callable[[Any], int] = cast(Any, np.uint64)

# The functions that numba has yet to be told of, each with whether it must be inlined.
new_callees: list[tuple[Callable[..., object], bool]] = []

_announced = mmap.mmap(-1, 1)  # a flag that forked workers share
_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A fork waits for any compilation. Its child would inherit numba's locks, but not the thread.
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def announce_compilation() -> None:
    if not _announced[0]:
        _announced[0] = True
        note("Compiling kernels for this machine (first run only)...")


def run_undisturbed(work: Callable[..., Result], *arguments: object) -> Result:
    """Do numba's work in a thread of its own, which no fork or signal can interrupt.

    Ctrl-C would otherwise be raised inside one of LLVM's callbacks, which prints and loses it.
    """
    outcome: SimpleQueue[Result | BaseException] = SimpleQueue()

    def run() -> None:
        try:
            with _compiling:
                outcome.put(work(*arguments))
        except BaseException as error:
            outcome.put(error)

    (thread := threading.Thread(target=run, name="structlat-compiler")).start()
    result = outcome.get()
    thread.join()
    if isinstance(result, BaseException):
        raise result
    return result


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. It is compiled on its first use with each set of types."""
    runnable: Callable[..., object] | None = None

    def prepare() -> Callable[..., object]:
        nonlocal runnable
        from structlat.kernels.compiling import make_runnable

        runnable = runnable or make_runnable(function)
        return runnable

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        return (runnable or run_undisturbed(prepare))(*arguments)

    return cast(Function, call)


def inner(function: Function) -> Function:
    """Mark a function that only kernels call."""
    new_callees.append((function, False))
    return function


def inline(function: Function) -> Function:
    """Mark a small function that kernels call in a hot loop."""
    new_callees.append((function, True))
    return function


@inline
def mix(seed: int, value: int) -> int:
    """Fold a value into a 64-bit hash. Saved models depend on these exact bits."""
    mixed = (int64(seed) ^ value) * -0x61C8864680B583EB
    return (mixed ^ ((mixed >> 29) & 0x7FFFFFFFF)) + 0x2545F4914F6CDD1D
