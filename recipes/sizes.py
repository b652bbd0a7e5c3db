"""Error against the size of a model's file, for hinge, log, ramp and probit loss."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import structlat
from corpora import cmudict, nltk_corpora
from recipes.intervals import Counts, chunk_counts, paired_interval, rate, shown

SURROGATES = "hinge", "log", "ramp-both", "probit"


class Outcome(NamedTuple):
    dev: float  # the error, in percent
    test: Counts
    size: int


class Task(NamedTuple):
    train: Callable[[str, float, str], Outcome]  # takes a surrogate, a rate and a size
    sizes: tuple[str, ...]  # the rate is tuned at the first
    rates: tuple[float, ...]


def file_size(model: structlat.Tagger | structlat.G2P) -> int:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return Path(folder, "model").stat().st_size


def conll2000() -> Task:
    """The last 900 training sentences are dev. The error is 100 - F1."""
    splits = nltk_corpora.conll2000()
    (sentences, labels), test = splits["train"], splits["test"]
    dev = sentences[-900:], labels[-900:]

    def train(surrogate: str, step: float, size: str) -> Outcome:
        tagger = structlat.Tagger(surrogate=surrogate, rate=step, max_size=size)
        tagger.fit(sentences[:-900], labels[:-900], dev=dev)
        found = [list(map(str, row)) for row in tagger.predict(test[0])]
        error = 100 - 100 * tagger.evaluate(*dev)["f1"]
        return Outcome(error, chunk_counts(test[1], found, 1.0), file_size(tagger))

    return Task(train, ("30kB", "15kB", "100kB", "500kB"), (0.01, 0.03, 0.1, 0.3))


def pronunciations() -> Task:
    """The error is the WER on CMUdict. Each model also keeps the words that it gets wrong."""
    train_words, dev, test = map(structlat.read_lexicon, cmudict.files().values())

    def train(surrogate: str, step: float, size: str) -> Outcome:
        model = structlat.G2P(surrogate=surrogate, rate=step, max_size=size)
        model.fit(train_words, dev=dev)
        pairs = zip(model.predict(test), test.values(), strict=True)
        counts = np.array([(phones not in references, 1) for phones, references in pairs], float)
        return Outcome(100 * model.evaluate(dev)["wer"], counts, file_size(model))

    return Task(train, ("500kB", "250kB", "2MB"), (0.018, 0.035, 0.07, 0.14, 0.28, 0.56, 1.1))


def climb(task: Task, surrogate: str) -> dict[float, Outcome]:
    """Try the middle rate, and then each untried neighbour of the best so far."""
    tried: dict[float, Outcome] = {}
    best = len(task.rates) // 2
    while untried := [r for r in task.rates[max(best - 1, 0) : best + 2] if r not in tried]:
        tried |= {step: task.train(surrogate, step, task.sizes[0]) for step in untried}
        best = task.rates.index(min(tried, key=lambda step: tried[step].dev))
    return tried


def compare(task: Task) -> None:
    outcomes: dict[str, dict[str, Outcome]] = {size: {} for size in task.sizes}
    for surrogate in SURROGATES:
        tried = climb(task, surrogate)
        best = min(tried, key=lambda step: tried[step].dev)
        print(
            f"{surrogate}: dev errors by rate",
            {r: round(o.dev, 2) for r, o in tried.items()},
            flush=True,
        )
        for size, row in outcomes.items():
            row[surrogate] = (
                tried[best] if size == task.sizes[0] else task.train(surrogate, best, size)
            )
        print("  dev errors by size", {s: round(r[surrogate].dev, 2) for s, r in outcomes.items()})
    print(
        "| size | largest file |",
        " | ".join(SURROGATES),
        "| chosen on dev | against hinge | against log |",
    )
    for size, row in outcomes.items():
        ours = min(SURROGATES[2:], key=lambda surrogate: row[surrogate].dev)
        pairs = (
            (row[ours].test[np.newaxis], row[rival].test[np.newaxis]) for rival in SURROGATES[:2]
        )
        cells = [size, f"{max(own.size for own in row.values()):,}"]
        cells += [f"{rate(own.test):.2f}" for own in row.values()]
        print(
            "|", " | ".join([*cells, ours, *(shown(paired_interval(*pair)) for pair in pairs)]), "|"
        )


def main() -> None:
    tasks = {"conll2000": conll2000, "cmudict": pronunciations}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=list(tasks))
    compare(tasks[parser.parse_args().task]())


if __name__ == "__main__":
    main()
