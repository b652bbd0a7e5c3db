"""An ordered, lazy map over forked processes, for work that holds the GIL too much for threads."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

from structlat.errors import HeldWarning, StructlatError, collected_warnings, warn
from structlat.parallel import in_order, one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

_work: Callable[[Any], Any]  # a worker's


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start(work: Callable[[Item], Result]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _call(item: object) -> tuple[Any, list[HeldWarning]]:
    with collected_warnings() as held:
        return _work(item), held


def forked_map(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """Items and results are pickled. `work` is inherited, and its warnings are given here."""
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start, (work,))
    try:
        with one_blas_thread():
            for future in in_order((pool.submit(_call, item) for item in items), 2 * jobs):
                result, held = future.result()
                for message, subject in held:
                    warn(message, subject)
                yield result
    except BrokenProcessPool:
        raise StructlatError("a worker was killed: if memory ran out, use fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)
