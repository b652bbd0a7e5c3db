"""Stand-ins for what only kernels call. `compiler.py` tells numba what each stands for."""

from collections.abc import Callable
from typing import NoReturn


class _Callee:
    def __call__(self, *arguments: object) -> NoReturn:
        raise TypeError("only a kernel can call this")


class Inner(_Callee):
    """A Python function, to be compiled."""

    def __init__(self, function: Callable[..., object], inlined: bool) -> None:
        self.function, self.inlined = function, inlined


class Intrinsic(_Callee):
    """A function of `intrinsics_llvm.py`."""

    def __init__(self, name: str) -> None:
        self.name = name
