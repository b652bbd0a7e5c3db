"""How kernels are compiled and cached.

Kernels never allocate: callers pass every buffer. That lets numba's reference counting be switched
off, which shortens compilation and makes array views free.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache

from structlat.errors import note
from structlat.kernels.compiler import QuickCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf": -inf marks what is forbidden. No "reassoc": a traceback repeats the sums of
# the pass before it and must get the same bits.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "pipeline_class": QuickCompiler,
}


# Casts. numba would compile a callee once more for each literal or integer width passed to it.
int64: Callable[[Any], int] = cast(Any, np.int64)
boolean: Callable[[Any], bool] = cast(Any, np.bool_)
# As an index, this spares the test for a negative one.
unsigned: Callable[[Any], int] = cast(Any, np.uint64)


@functools.cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


@functools.cache
def _announce_compilation() -> None:
    note("Compiling kernels for this machine (first run only)...")


class _DigestCache(FunctionCache):
    """numba's cache, keyed on every kernel source: it does not itself notice a changed callee."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), _source_digest())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # The public method first imports all that numba can compile, which takes half a second.
            compiled = self._load_overload(sig, target_context)
        except Exception:  # A damaged cache costs a compilation, not the run.
            if not hasattr(self, "_load_overload"):  # numba has changed
                raise
            compiled = None
            with contextlib.suppress(OSError):
                self.flush()
        # Two first runs at once can file one signature's code under another's name.
        if compiled is None or tuple(compiled.signature.args) != tuple(sig):
            _announce_compilation()
            return None
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _NoCache(NullCache):
    def load_overload(self, sig: Any, target_context: Any) -> None:
        _announce_compilation()


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    try:
        dispatcher._cache = _DigestCache(function)
    except RuntimeError:  # nowhere to write
        dispatcher._cache = _NoCache()
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """As `inner`, for a small function in a hot loop."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


@inline
def mix(seed: int, value: int) -> int:
    """Fold a value into a 64-bit hash. Saved models depend on these exact bits."""
    mixed = (seed ^ value) * -0x61C8864680B583EB
    return (mixed ^ ((mixed >> 29) & 0x7FFFFFFFF)) + 0x2545F4914F6CDD1D
