"""Ordered, lazy maps over threads. Kernels release the GIL, so threads use every core."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from structlat.errors import check_count
from structlat.ragged import Array

Item = TypeVar("Item")
Map = Callable[..., Iterator[Any]]


def blocks(count: int, size: int) -> list[Array]:
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


def chunked(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def in_order(futures: Iterable[Any], window: int) -> Iterator[Any]:
    """The futures, each handed on before the one `window` places later is asked for.

    So a stream is read no faster than it is used. If reading fails, what was begun still comes out.
    """
    pending: deque[Any] = deque()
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
def _native_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def workers(jobs: int, window: int | None = None) -> Iterator[Map]:
    """A `map` over `jobs` threads, with at most `window` items under way."""
    check_count("jobs", jobs)
    if jobs == 1:
        yield map
        return

    def mapper(function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        futures = map(functools.partial(pool.submit, function), *columns)
        return (future.result() for future in in_order(futures, window or 2 * jobs))

    # BLAS's own threads would fight with these.
    with _native_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(jobs) as pool:
        yield mapper
