"""Keeps compilation safe from forks and from Ctrl-C, and tells the user that it is under way."""

import mmap
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeVar

from structlat.errors import note

Result = TypeVar("Result")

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
