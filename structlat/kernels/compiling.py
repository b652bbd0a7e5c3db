"""Hands kernels to `numba.njit`, and looks after the files that numba caches them in."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import llvmlite.binding as llvm
import numba
from numba.extending import register_jitable

from structlat.kernels import intrinsics_llvm  # noqa: F401 (it registers the intrinsics)
from structlat.kernels.compiler_thread import announce_compilation, run_undisturbed
from structlat.kernels.uncompiled import run_uncompiled

_OPTIONS = {
    # No "nnan" or "ninf": -inf marks what is forbidden. No "reassoc": a traceback repeats the sums
    # of the pass before it and must get the same bits.
    "fastmath": {"nsz", "arcp"},
    "error_model": "numpy",
    # Kernels allocate nothing, so they need not count references to arrays. Counting makes the
    # edit, k-best and beam searches 40% to 75% slower. `register_jitable` documents this option.
    "_nrt": False,
}
_SETTINGS = "BOUNDSCHECK", "CPU_FEATURES", "CPU_NAME", "ENABLE_AVX", "OPT"  # those that change code


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


# A kernel holds the code of its callees, but numba watches only the kernel's own file.
_SOURCES = _digest(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
# Machines and installations may share a folder.
_PLATFORM = _digest(
    text.encode()
    for text in [numba.__version__, llvm.get_host_cpu_name()]
    + [f"{name}={os.environ.get(f'NUMBA_{name}')}" for name in _SETTINGS]
)


class _CachedFiles:
    """The files of one kernel. numba would run damaged code, so a checksum lies beside them."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._pattern = Path(folder), f"*.{name}-*.nb[ci]"
        self._checksum = self._folder / f"{name}.nbsum"

    def _compute_checksum(self) -> bytes:
        return _digest(map(Path.read_bytes, sorted(self._folder.glob(self._pattern)))).encode()

    def are_intact(self) -> bool:
        with contextlib.suppress(OSError):
            return self._checksum.read_bytes() == self._compute_checksum()
        return False

    def remove(self) -> None:
        """Remove these files, and those of every kernel whose sources have changed."""
        stale = [path for path in self._folder.glob("*.nb*") if _SOURCES not in path.name]
        for path in [*stale, *self._folder.glob(self._pattern)]:
            with contextlib.suppress(OSError):
                path.unlink()

    def seal(self) -> None:
        self._checksum.write_bytes(self._compute_checksum())


def make_runnable(
    function: Callable[..., object], new_callees: list[tuple[Callable[..., object], bool]]
) -> Callable[..., object]:
    """Return a kernel as numba's dispatcher, or as plain Python under NUMBA_DISABLE_JIT.

    numba is first told of `new_callees`, which is emptied.
    """
    if numba.config.DISABLE_JIT:
        return functools.partial(run_uncompiled, function)
    while new_callees:
        callee, is_inlined = new_callees.pop()
        register_jitable(forceinline=is_inlined, **_OPTIONS)(callee)
    # numba names a function's files after it.
    name = function.__qualname__ = f"{function.__name__}_{_SOURCES}_{_PLATFORM}"
    try:
        dispatcher = numba.njit(function, cache=True, nogil=True, **_OPTIONS)
        files = _CachedFiles(dispatcher.stats.cache_path, name)
    except RuntimeError:  # there is no folder to write to
        dispatcher, files = numba.njit(function, nogil=True, **_OPTIONS), None
    compile_types = dispatcher.compile

    def load_or_compile(types: tuple[numba.types.Type, ...]) -> object:
        if not (files and files.are_intact()):
            announce_compilation()
            if files:
                files.remove()
        with contextlib.suppress(OSError):  # a full disk costs only the cache
            compile_types(types)
            # Two processes that save at once can leave the code of other types under these.
            if files and types not in dispatcher.signatures:
                files.remove()
                compile_types(types)
            if files and dispatcher.stats.cache_misses[types]:
                files.seal()
        return compile_types(types)

    # The dispatcher calls this method whenever it meets arguments of new types.
    dispatcher.compile = functools.partial(run_undisturbed, load_or_compile)
    return dispatcher
