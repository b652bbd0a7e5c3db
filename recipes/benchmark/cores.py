"""Whole commands with `--jobs 2` on two cores, beside `--jobs 1` on one."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from recipes.benchmark import workloads
from recipes.benchmark.measure import STRUCTLAT, heading, quickest, row, run


def two_at_once(*commands: list[object]) -> float:
    """Half of the time that two separate commands take together, in one try."""
    with ThreadPoolExecutor(2) as pool:
        return max(done.seconds for done in pool.map(partial(run, cores=2), commands)) / 2


def compare(work: workloads.Workload, copies: int, folder: Path) -> None:
    models = {jobs: folder / f"{work.task}-{jobs}.model" for jobs in (2, 1)}
    train = [*STRUCTLAT, "train", work.task]
    run([*train, work.test, "-o", models[2], "--epochs", 1, "--jobs", 2])  # fills the cache
    commands = ([*train, work.train, "-o", model, "--jobs", jobs] for jobs, model in models.items())
    trained = quickest(*commands, rounds=3, cores=list(models))
    many = work.repeated(work.test, copies, folder / f"{work.task}-many")
    predict = [*STRUCTLAT, "predict", models[1], many]
    if work.task == "aligner":
        predict = [*STRUCTLAT, "align", models[1], many, "-o", folder / "aligned"]
    predicted = quickest([*predict, "--jobs", 2], predict, rounds=5, cores=list(models))
    assert predicted[0].output == predicted[1].output
    apart = two_at_once(predict, predict)

    heading(work.task, "one core", "two cores")
    row("training, seconds", trained[0].seconds, trained[1].seconds)
    row("training, peak MiB", trained[0].mebibytes, trained[1].mebibytes, None)
    row(f"test {work.measure}", work.error(models[2]), work.error(models[1]), None)
    row(
        f"predicting the test set {copies} times, seconds",
        predicted[0].seconds,
        predicted[1].seconds,
    )
    row("a half of two such commands at once", apart, predicted[1].seconds)


def main(folder: Path) -> None:
    compare(workloads.tagging(), 80, folder)
    compare(workloads.g2p(), 25, folder)
    speech = workloads.speech(folder / "timit")
    compare(speech, 25, folder)
    marks = speech._replace(task="aligner", measure="beyond 20 ms", key="within_20ms")
    compare(marks, 10, folder)
