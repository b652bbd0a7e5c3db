"""Compare `StructuredModel`'s default with tuned hinge loss and a baseline, on the two recipes."""

import argparse
import warnings
from collections.abc import Sequence

import numpy as np

from recipes import exercises, spelling
from recipes.intervals import Counts, edit_counts, paired_interval, rate, shown
from structlat import StructlatWarning, StructuredModel, sweep

SEEDS = range(3)
_L2 = [0.0, 0.1, 1.0]  # hinge's optimiser, rate and epochs are tuned for each


def fit_both(
    structure: object, train: tuple[Sequence[object], Sequence[object]]
) -> dict[str, list[StructuredModel]]:
    def blank(seed: int) -> StructuredModel:
        return StructuredModel(seed=seed).set_params(structure=structure)

    hinges = (blank(seed).set_params(surrogate="hinge") for seed in SEEDS)
    return {
        "default": [blank(seed).fit(*train) for seed in SEEDS],
        "tuned hinge": [sweep(hinge, {"l2": _L2}, *train) for hinge in hinges],
    }


def report(models: dict[str, list[StructuredModel]], counts: dict[str, Counts]) -> None:
    print("The default ended in:", [model.history_[-1]["surrogate"] for model in models["default"]])
    for name, own in counts.items():
        interval = "" if name == "default" else shown(paired_interval(counts["default"], own))
        print(f"| {name} | {rate(own):.2f} | {interval} |", flush=True)


def compare_spelling() -> None:
    inputs, words = spelling.load("test")
    models = fit_both(spelling.STRUCTURE, spelling.load("train"))
    found = {name: [model.predict(inputs) for model in own] for name, own in models.items()}
    found["baseline"] = [spelling.baseline(inputs)] * len(SEEDS)
    wrong = {name: np.not_equal(runs, words) for name, runs in found.items()}
    report(models, {name: np.stack([x, np.ones(x.shape)], 2) for name, x in wrong.items()})


def compare_exercises() -> None:
    train, (traces, orders) = exercises.load("train"), exercises.load("test")
    models = fit_both(exercises.STRUCTURE, train)
    found = {name: [model.predict(traces) for model in own] for name, own in models.items()}
    found["baseline"] = [exercises.baseline(*train, traces)] * len(SEEDS)
    counts = {name: [edit_counts(orders, run) for run in runs] for name, runs in found.items()}
    report(models, {name: np.array(runs) for name, runs in counts.items()})


def main() -> None:
    tasks = {"spelling": compare_spelling, "exercises": compare_exercises}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=list(tasks))
    warnings.simplefilter("ignore", StructlatWarning)  # of words that are not among the candidates
    tasks[parser.parse_args().task]()


if __name__ == "__main__":
    main()
