"""Timing whole commands on one core, and printing comparisons."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

STRUCTLAT = [sys.executable, "-m", "structlat"]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# A child's peak memory starts at its parent's, so a small process stands between.
_RELAY = """
import os, sys, time
cores, *command = sys.argv[1:]
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores):])
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
print("", status, time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr)
"""


class Run(NamedTuple):
    seconds: float  # by the clock: CPU time misses processes that a peer does not wait for
    mebibytes: float  # peak resident memory of the largest process
    output: str


def run(command: Sequence[object], stdin: str = "", cores: int = 1) -> Run:
    done = subprocess.run(
        [sys.executable, "-S", "-c", _RELAY, str(cores), *map(str, command)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | ONE_THREAD,
    )
    status, seconds, kibibytes = map(float, done.stderr.split()[-3:])
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return Run(seconds, kibibytes / 1024, done.stdout)


def quickest(
    *commands: Sequence[object], rounds: int, stdin: str = "", cores: Sequence[int] = ()
) -> list[Run]:
    """The best run of each command, taking turns. Each has one core unless `cores` says more."""
    with_cores = list(zip(commands, cores or [1] * len(commands), strict=True))
    runs = [[run(command, stdin, count) for command, count in with_cores] for _ in range(rounds)]
    return list(map(min, zip(*runs, strict=True)))


def interleaved(*calls: Callable[[], object], rounds: int = 3, repeats: int = 1) -> list[float]:
    """The least CPU time of each call, taking turns so that the machine's moods hit all alike.

    A call that takes little longer than reading the clock needs `repeats`.
    """
    least = [float("inf")] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            started = time.process_time()
            for _ in range(repeats):
                call()
            least[index] = min(least[index], (time.process_time() - started) / repeats)
    return least


def heading(job: str, peer: str, ours: str = "structlat") -> None:
    print(f"\n| {job} | {ours} | {peer} | advantage |\n| --- | --- | --- | --- |", flush=True)


def row(what: str, ours: float, theirs: float, better: str | None = "lower") -> None:
    ratio = {"lower": f"{theirs / ours:.2f}x", "higher": f"{ours / theirs:.2f}x", None: ""}[better]
    print(f"| {what} | {_figure(ours)} | {_figure(theirs)} | {ratio} |", flush=True)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.4g}"
