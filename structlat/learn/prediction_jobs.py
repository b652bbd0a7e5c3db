"""A stream of blocks to predict, shared among a model's jobs or its cluster's workers."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from structlat.cluster import parallel_map
from structlat.parallel import may_fork

if TYPE_CHECKING:
    from structlat.learn.estimator import Estimator

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    model: "Estimator", work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """The work is shared out here, so that whoever does it also reads and writes its rows."""
    jobs, scheduler = model.jobs, model.scheduler
    model.set_params(jobs=1, scheduler=None)
    if may_fork() and jobs > 1 and scheduler is None and model._survives_fork():
        from structlat.forks import forked_map  # which one job need not wait for

        return forked_map(work, items, jobs)
    return parallel_map(work, items, jobs, scheduler)
