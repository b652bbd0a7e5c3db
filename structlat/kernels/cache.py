"""Compiled kernels on disk, as object files that LLVM loads without numba."""

import contextlib
import ctypes
import functools
import hashlib
import mmap
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from structlat.errors import note

Entry = Callable[[tuple[object, ...], tuple[object, ...]], object]  # see `entry.py`

_ENTRY = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)
_SOURCES = Path(__file__).parent
_SETTINGS = "BOUNDSCHECK", "CPU_FEATURES", "CPU_NAME", "ENABLE_AVX", "OPT"  # those that change code
_loaded: dict[str, Entry] = {}
_announced = mmap.mmap(-1, 1)  # a flag that forked workers share


@functools.cache
def _sources() -> bytes:
    """A digest of them all, since a kernel holds the code of its callees."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_SOURCES.glob("*.py"))))).digest()


@functools.cache
def _platform() -> str:
    """All else that the code depends on. Machines and installations may share a folder."""
    settings = [os.environ.get(f"NUMBA_{name}") for name in _SETTINGS]
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name()
    with contextlib.suppress(RuntimeError):  # LLVM cannot list them on every system
        settings.append(llvm.get_host_cpu_features().flatten())
    return repr([_SOURCES, sys.version, llvmlite.__version__, processor, settings])


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
        return
    yield _SOURCES / "__pycache__"
    from platformdirs import user_cache_path

    yield user_cache_path("structlat")


def _seal(code: bytes) -> bytes:
    return hashlib.sha256(_sources() + code).digest()


def _read(name: str) -> bytes | None:
    """Stale, damaged or half-written code costs a compilation, not the run."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            sealed = (folder / name).read_bytes()
            if sealed[:32] == _seal(sealed[32:]):
                return sealed[32:]
    return None


def _write(name: str, code: bytes) -> None:
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(_seal(code) + code)
            return


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.add_symbol("_Py_NoneStruct", id(None))
    llvm.add_symbol("PyExc_IndexError", id(IndexError))  # numba's code takes it as the object
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


def _announce_compilation() -> None:
    if not _announced[0]:
        _announced[0] = True
        note("Compiling kernels for this machine (first run only)...")


def entry_of(function: Callable[..., object], types: str, arguments: tuple[object, ...]) -> Entry:
    """A kernel's code for arguments of these types, compiled if the cache lacks it."""
    key = f"{function.__module__} {function.__qualname__} {types} {_platform()}"
    symbol = f"{function.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if symbol not in _loaded:
        if not (code := _read(f"{symbol}.kernel")):
            _announce_compilation()
            from structlat.kernels.compiler import object_code

            _write(f"{symbol}.kernel", code := object_code(function, arguments, symbol))
        _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
        _engine().finalize_object()
        _loaded[symbol] = _ENTRY(_engine().get_function_address(symbol))
    return _loaded[symbol]
