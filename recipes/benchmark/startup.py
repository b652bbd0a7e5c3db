"""Compilation on a first run, and then the time to predict one word or sentence."""

import shutil
import sys
from pathlib import Path

from recipes.benchmark import workloads
from recipes.benchmark.measure import STRUCTLAT, quickest, run

IMPORTS = [sys.executable, "-c", "import numba, scipy.linalg"]


def compiling(what: str, arguments: list[object], cache: Path) -> None:
    """The same command with an empty cache of kernels, and again."""
    shutil.rmtree(cache, ignore_errors=True)
    command = ["env", f"NUMBA_CACHE_DIR={cache}", *STRUCTLAT, *arguments]
    print(f"| `{what}` | {run(command).seconds - run(command).seconds:.1f} |", flush=True)


def head(source: Path, lines: int, target: Path) -> Path:
    target.write_text("".join(source.read_text("utf-8").splitlines(True)[:lines]), "utf-8")
    return target


def main(folder: Path) -> None:
    g2p, tagging, model = workloads.g2p(), workloads.tagging(), folder / "small.model"
    speaker = min(workloads.speech(folder / "timit").test.iterdir())
    small: dict[str, list[object]] = {
        "g2p": [head(g2p.test, 200, folder / "lexicon")],
        "tag": [head(tagging.test, 2000, folder / "columns")],
        "speech": [speaker, "--random-features", 50],
        "aligner": [speaker, "--random-features", 50],
    }
    print("\n| a first run | seconds of compiling |\n| --- | --- |")
    for task, data in small.items():
        compiling(f"train {task}", ["train", task, *data, "-o", model], folder / "cache")
        guessing = ["--no-known-words"] if task == "g2p" else []
        compiling(f"predict, {task}", ["predict", model, data[0], *guessing], folder / "cache")
    certify = ["certify", "g2p", *small["g2p"], "-o", model, "--draws", 100]
    compiling("certify g2p", certify, folder / "cache")

    print("\n| with a full-sized model | seconds | the imports alone | ratio |")
    print("| --- | --- | --- | --- |")
    for work, what, lines in [(g2p, "one word", 1), (tagging, "one sentence", 28)]:
        run([*STRUCTLAT, "train", work.task, work.train, "-o", model, "--epochs", 1])
        predict = [*STRUCTLAT, "predict", model, head(work.test, lines, folder / "one")]
        if work.task == "g2p":
            work.repeated(folder / "one", 1, folder / "one")
        ours, theirs = (done.seconds for done in quickest(predict, IMPORTS, rounds=7))
        print(f"| {what} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f}x |", flush=True)
