"""Keeping a process's memory near what it uses."""

import ctypes
import sys


def return_free_memory() -> None:
    """Hand back the pages of freed arrays, between two phases of work.

    glibc keeps them for reuse, but the next phase's arrays are of other sizes and do not fit.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
