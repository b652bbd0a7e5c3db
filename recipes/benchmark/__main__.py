"""Run each job beside its peer, and print ratios, peak memory and quality."""

import argparse
import compileall
import importlib
import os
import tempfile
from pathlib import Path

import structlat
from recipes.benchmark.measure import ONE_THREAD

JOBS = (
    "g2p",
    "running_text",
    "tagging",
    "epochs",
    "spans",
    "encoder",
    "speech",
    "aligning",
    "scoring",
    "normalising",
    "viterbi",
    "crf",
    "ctc",
    "beam",
    "structures",
    "cores",
    "growth",
    "cluster",
    "startup",
    "limits",
)
ON_REQUEST = ("mfa",)  # its peer is installed by conda


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m recipes.benchmark", description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", metavar="JOB", help=f"by default {', '.join(JOBS)}; also {ON_REQUEST[0]}"
    )
    chosen = parser.parse_args().jobs or JOBS
    if unknown := set(chosen) - {*JOBS, *ON_REQUEST}:
        parser.error(f"unknown job: {', '.join(unknown)}")
    os.environ.update(ONE_THREAD)
    # pip does this for the peers. Python may be set not to, which would add 0.2 s to each command.
    compileall.compile_dir(Path(structlat.__file__).parent, quiet=1)
    for job in chosen:
        with tempfile.TemporaryDirectory() as folder:
            importlib.import_module(f"recipes.benchmark.{job}").main(Path(folder))


if __name__ == "__main__":
    main()
