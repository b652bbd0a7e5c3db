"""Time and memory at ten times the data."""

import json
import zlib
from pathlib import Path

from recipes.benchmark import workloads
from recipes.benchmark.measure import STRUCTLAT, quickest, run


def report(what: str, tenth: float, whole: float) -> None:
    print(f"| {what} | {tenth:,.2f} | {whole:,.2f} | {whole / tenth:.1f}x |", flush=True)


def tenth_of(work: workloads.Workload, target: Path) -> Path:
    gap = "\n\n" if work.task == "tag" else "\n"
    examples = work.train.read_text("utf-8").strip().split(gap)
    # A word's pronunciations stay together.
    kept = [
        e for e in examples if work.task == "g2p" and zlib.crc32(e.split()[0].encode()) % 10 == 5
    ]
    target.write_text(gap.join(kept or examples[::10]) + gap, "utf-8")
    return target


def epoch_seconds(work: workloads.Workload, data: Path, dev: Path, model: Path) -> float:
    """The quickest of three."""
    curve = model.with_suffix(".jsonl")
    options = ["--surrogate", "hinge", "--epochs", 1, "--dev", dev, "--curve", curve]
    if work.task == "tag":  # by default, the smaller corpus would be trained on another loss
        options += ["--loss", "hamming"]
    seconds = []
    for _ in range(3):
        run([*STRUCTLAT, "train", work.task, data, "-o", model, *options])
        seconds.append(json.loads(curve.read_text())["seconds"])
    return min(seconds)


def main(folder: Path) -> None:
    print("\n| at ten times the data | 1x | 10x | growth |\n| --- | --- | --- | --- |")
    model, tagging = folder / "growth.model", workloads.tagging()
    for work in (workloads.g2p(), tagging):
        tenth = tenth_of(work, folder / "tenth")
        dev = tenth_of(work._replace(train=work.test), folder / "dev")
        dev.write_text("".join(dev.read_text("utf-8").splitlines(True)[:40]), "utf-8")
        epochs = [epoch_seconds(work, data, dev, model) for data in (tenth, work.train)]
        report(f"{work.task}: an epoch on a tenth of the corpus, and on all; seconds", *epochs)
        inputs = (work.repeated(work.test, times, folder / f"input{times}") for times in (2, 20))
        few, many = quickest(*([*STRUCTLAT, "predict", model, path] for path in inputs), rounds=2)
        report(f"{work.task}: predicting; seconds", few.seconds, many.seconds)
        report(f"{work.task}: predicting; peak MiB", few.mebibytes, many.mebibytes)

    corpora = [tagging.repeated(tagging.train, n, folder / f"corpus{n}") for n in (2, 20)]
    options = ["-o", model, "--epochs", 1, "--shards", folder]
    few, many = (run([*STRUCTLAT, "train", "tag", corpus, *options]) for corpus in corpora)
    report("tag: `--shards`, on 2 and 20 copies of the corpus; seconds", few.seconds, many.seconds)
    report("tag: the same; peak MiB", few.mebibytes, many.mebibytes)
    few, many = (run([*STRUCTLAT, "score", path, path, "--format", "lines"]) for path in corpora)
    report("score: those files as utterances; peak MiB", few.mebibytes, many.mebibytes)
