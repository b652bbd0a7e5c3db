"""Keeping a process's memory near what it uses."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def return_free_memory() -> None:
    """Hand back the pages of freed arrays, between two phases of work.

    glibc keeps them for reuse, but the next phase's arrays are of other sizes and do not fit.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would search many new small objects in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
