"""Ordered, lazy maps over threads. Kernels release the GIL, so threads use every core."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from itertools import islice, pairwise
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from structlat.arguments import check_count
from structlat.ragged import Ints

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Map = Callable[..., Iterator[Any]]  # called as the built-in `map` is


def index_blocks(count: int, size: int) -> list[Ints]:
    """Return the numbers below `count`, in consecutive arrays of at most `size`."""
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def even_slices(offsets: Ints, size: int) -> list[slice]:
    """Cut ragged rows into runs of about as many values: `size` or fewer, give or take a row."""
    count = max(-(-offsets[-1] // size), 1)
    starts = offsets.searchsorted(np.arange(count) * offsets[-1] // count).tolist()
    return [slice(*ends) for ends in pairwise(sorted({*starts, len(offsets) - 1}))]


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def in_order(futures: Iterable[Item], window: int) -> Iterator[Item]:
    """Yield each future before the one that is `window` places later is asked for.

    So a stream is read no faster than it is used. If reading fails, what was begun still comes out.
    """
    pending: deque[Item] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) == window:
                yield pending.popleft()
    except Exception:
        yield from pending
        raise
    yield from pending


@functools.cache
def _native_pools() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread, since its own threads would fight with ours."""
    return _native_pools().limit(limits=1, user_api="blas")


@contextmanager
def thread_map(jobs: int) -> Iterator[Map]:
    """Give a `map` that runs over `jobs` threads."""
    check_count("jobs", jobs)
    if jobs == 1:
        yield map
        return

    def mapper(function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        futures = map(functools.partial(pool.submit, function), *columns)
        return (future.result() for future in in_order(futures, 2 * jobs))

    with one_blas_thread(), ThreadPoolExecutor(jobs) as pool:
        try:
            yield mapper
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C or an error, begin no more work


def pipeline(
    count: int,
    lanes: int,
    prepare: Callable[[int], Item],
    follow: Callable[[int, Result], object],
    finish: Callable[[int, Item], Result | None],
) -> None:
    """Call finish(n, prepare(n)) for each n below `count`, until that returns None.

    Lane k, a thread, takes every n with n % lanes == k. Lanes prepare at once, and finish in the
    order of n. Before it finishes, a lane calls follow(n, result) for each that other lanes have
    finished since it last did. Handing the work to a further thread would cost two more wake-ups.
    """
    inboxes = [SimpleQueue[Result | None]() for _ in range(lanes)]

    def stop() -> None:
        for inbox in inboxes:
            inbox.put(None)

    def run(lane: int) -> None:
        try:
            for number in range(lane, count, lanes):
                prepared = prepare(number)
                for _ in range(min(number, lanes - 1)):
                    if (earlier := inboxes[lane].get()) is None:
                        return
                    follow(number, earlier)
                if (result := finish(number, prepared)) is None:
                    return stop()
                for step in range(1, lanes):  # the next lane last, so that none is overtaken
                    inboxes[lane - step].put(result)
        except BaseException:
            stop()
            raise

    with thread_map(lanes) as mapper:
        try:
            list(mapper(run, range(lanes)))
        finally:
            stop()
