"""Sharing out work on recordings. A group holds whole speakers, who are normalised together."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.executor import Executor
from structlat.io.speech.recordings import OnError, Recording, report_or_raise
from structlat.parallel import thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")

_GROUP = 4  # recordings


def attempt(work: Callable[[Item], Result], item: Item) -> Result | InputError:
    try:
        return work(item)
    except InputError as error:
        return error


def try_each(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int, on_error: OnError
) -> list[Result]:
    """Return the results of the items that have one. A fault in an item goes to `on_error`."""
    results = []
    with thread_map(jobs if len(items) > 1 else 1) as mapper:
        for outcome in mapper(partial(attempt, work), items):
            if isinstance(outcome, InputError):
                report_or_raise(outcome, on_error)
            else:
                results.append(outcome)
    return results


def group_by_speaker(
    recordings: Sequence[Recording],
    sizes: Sequence[float],
    most: float,
    rng: np.random.Generator | None = None,
) -> list[list[int]]:
    """Return groups of indices, whose `sizes` sum to at most `most` unless they have one speaker.

    With `rng`, the speakers come in a random order.
    """
    by_speaker: dict[str | int, list[int]] = {}
    for index, recording in enumerate(recordings):
        by_speaker.setdefault(recording.speaker or index, []).append(index)
    speakers, groups, total = list(by_speaker.values()), list[list[int]](), 0.0
    for speaker in range(len(speakers)) if rng is None else rng.permutation(len(speakers)):
        size = sum(sizes[index] for index in speakers[speaker])
        if not groups or total + size > most:
            groups.append([])
            total = 0.0
        groups[-1] += speakers[speaker]
        total += size
    return groups


def map_speakers(
    work: Callable[[list[Recording], int, OnError], Sequence[Result | None]],
    recordings: list[Recording],
    executor: Executor,
    on_error: OnError,
    groups: list[list[int]] | None = None,
) -> Iterator[Result]:
    """Yield results in the recordings' order.

    `work` takes a group and a number of threads, and gives None for each recording that failed.
    """
    groups = groups or group_by_speaker(recordings, [1] * len(recordings), _GROUP)
    jobs_within_group = 1
    if executor.scheduler is not None:
        recordings = list(map(_with_absolute_path, recordings))
    elif len(groups) < 4 * executor.jobs:  # too few to share out
        executor, jobs_within_group = Executor(), executor.jobs

    def run(group: dict[int, Recording]) -> tuple[dict[int, Result | None], list[StructlatError]]:
        errors: list[StructlatError] = []
        results = work(list(group.values()), jobs_within_group, errors.append)
        return dict(zip(group, results, strict=True)), errors

    parts = ({index: recordings[index] for index in group} for group in groups)
    waiting: dict[int, Result | None] = {}
    next_index = 0
    for results, errors in executor.map(run, parts):
        for error in errors:
            report_or_raise(error, on_error)
        waiting |= results
        while next_index in waiting:
            if (result := waiting.pop(next_index)) is not None:
                yield result
            next_index += 1


def _with_absolute_path(recording: Recording) -> Recording:
    """A cluster's workers each have their own working folder."""
    if isinstance(recording.source, str | os.PathLike):
        return replace(recording, source=Path(recording.source).absolute())
    return recording
