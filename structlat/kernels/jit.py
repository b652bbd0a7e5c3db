"""What kernels are written with. None of it imports numba, which only a first run needs.

Kernels never allocate: callers pass every buffer. That lets numba's reference counting be switched
off, which shortens compilation, makes array views free and leaves code that runs without numba.
"""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from structlat.kernels import cache
from structlat.kernels.callees import Inner

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts. numba would compile a callee once more for each literal or integer width passed to it.
int64: Callable[[Any], int] = cast(Any, np.int64)
boolean: Callable[[Any], bool] = cast(Any, np.bool_)
# As an index, this spares the test for a negative one.
unsigned: Callable[[Any], int] = cast(Any, np.uint64)

_loading = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A fork waits for any compilation. Its child would inherit the lock, but not the thread.
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def _describe(value: object) -> str:
    """All that decides the type that numba gives to an argument."""
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return f"{value.dtype.str} {value.ndim}{layout} {value.flags.writeable}"
    if isinstance(value, tuple):
        return f"{type(value).__name__}({', '.join(map(_describe, value))})"
    return np.asarray(value).dtype.str


def _types_in(value: object) -> Iterator[object]:
    """What an entry compares its arguments with, in the order in which it does."""
    yield type(value)
    if isinstance(value, np.ndarray):
        yield value.dtype
    elif isinstance(value, tuple):
        for item in value:
            yield from _types_in(item)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on its first use with each set of types."""
    versions: list[tuple[cache.Entry, tuple[object, ...]]] = []

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        for entry, expected in versions:
            if (result := entry(arguments, expected)) is not expected:
                return result
        with _loading:
            entry = cache.entry_of(function, _describe(arguments), arguments)
            versions.append((entry, tuple(itertools.chain(*map(_types_in, arguments)))))
        return call(*arguments)

    return cast(Function, call)


def inner(function: Function) -> Function:
    """Mark a function that only kernels call."""
    return cast(Function, Inner(function, inlined=False))


def inline(function: Function) -> Function:
    """As `inner`, for a small function in a hot loop."""
    return cast(Function, Inner(function, inlined=True))


@inline
def mix(seed: int, value: int) -> int:
    """Fold a value into a 64-bit hash. Saved models depend on these exact bits."""
    mixed = (seed ^ value) * -0x61C8864680B583EB
    return (mixed ^ ((mixed >> 29) & 0x7FFFFFFFF)) + 0x2545F4914F6CDD1D
