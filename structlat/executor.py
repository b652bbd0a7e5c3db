"""Where work runs: on threads, in forked processes, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from structlat.parallel import thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Executor:
    jobs: int = 1
    scheduler: str | None = None
    # Only the command sets this: another program may have threads or libraries that a fork breaks.
    may_fork: bool = False

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results in order. `items` is read only as fast as the results are used."""
        if self.scheduler is not None:
            from structlat.cluster import connected

            with connected(self.scheduler) as cluster:
                yield from cluster.map(work, items)
        elif self.may_fork and self.jobs > 1:
            from structlat.forks import forked_map

            yield from forked_map(work, items, self.jobs)
        else:
            with thread_map(self.jobs) as mapper:
                yield from mapper(work, items)
