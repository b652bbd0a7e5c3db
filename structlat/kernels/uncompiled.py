"""Runs a kernel as plain Python, so that a debugger can step through it."""

from collections.abc import Callable
from typing import Any

import numpy as np


class _WideningArray(np.ndarray):
    """An array whose integers are read as 64 bits, since numba computes with that many."""

    def __getitem__(self, index: Any) -> Any:
        value = super().__getitem__(index)
        return np.int64(value) if isinstance(value, np.integer) else value


def _widen(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.view(_WideningArray)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_widen, value))
    return np.float64(value) if isinstance(value, float) else value


def _to_python(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_to_python, value))
    return value.item() if isinstance(value, np.generic) else value


def run_uncompiled(function: Callable[..., object], *arguments: object) -> object:
    """Call a kernel with the arithmetic of compiled code, in which hashes wrap round silently."""
    with np.errstate(all="ignore"):
        return _to_python(function(*map(_widen, arguments)))
