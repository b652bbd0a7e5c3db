"""Every surrogate on one task, on clean labels and with 20% of them corrupted.

Each gets the same number of settings, chosen on dev with seed 0, and the chosen one is run with
three seeds. Dev is corrupted as training is; test is clean. Intervals are 95% bootstrap intervals,
over test items, of the difference from hinge in the mean over seeds.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import structlat
from corpora import nltk_corpora, sigmorphon2020, timit
from recipes.crfpp import TEMPLATE
from recipes.paper.output import publish
from structlat import Stage, metrics

COLD = ("perceptron", "orbit", "hinge", "log")
WARM = ("ramp", "ramp-good", "ramp-both", "direct", "probit", "probit-unbiased")
WITH_L2 = "ramp-both, L2"  # for the slides' claim: L2 in place of early stopping
SEEDS = 3


@dataclass
class Task:
    measure: str
    run: Callable[
        [list[Stage], int], Callable[[str], Any]
    ]  # gives (errors, size) of a split's items
    warm: list[Stage]  # for the ramp and probit families; the others get its epochs instead
    last: Stage
    rates: tuple[float, ...]  # AdaGrad's, for every surrogate

    def stages(self, name: str, setting: int) -> list[Stage]:
        last = replace(self.last, rate=self.rates[setting])
        if name == WITH_L2:
            middle = self.rates[len(self.rates) // 2]
            return [*self.warm, replace(last, rate=middle, l2=0.3 * 3**setting, patience=None)]
        last = replace(last, surrogate=name)
        if name in COLD:
            return [replace(last, epochs=sum(stage.epochs for stage in [*self.warm, last]))]
        if name in ("direct", "probit"):
            last = replace(last, loss_scale=last.loss_scale / 2)
        if name == "probit-unbiased":
            last = replace(last, rate=last.rate / 50, epochs=1)  # one epoch costs as much as ten
        return [*self.warm, last]


def corrupted(rows: list[Any], share: float) -> list[list[str]]:
    """Each label is replaced, with the given chance, by one drawn evenly from all."""
    rng, labels = np.random.default_rng(len(rows)), sorted({label for row in rows for label in row})
    return [
        [labels[rng.integers(len(labels))] if rng.random() < share else x for x in row]
        for row in rows
    ]


def chunking(share: float) -> Task:
    splits = nltk_corpora.conll2000()
    sentences, labels = splits["train"][0], corrupted(splits["train"][1], share)
    splits |= {"train": (sentences[:-900], labels[:-900]), "dev": (sentences[-900:], labels[-900:])}

    def run(stages: list[Stage], seed: int) -> Callable[[str], Any]:
        tagger = structlat.Tagger(template=TEMPLATE, scheme=None, stages=stages, seed=seed)
        tagger.fit(*splits["train"], dev=splits["dev"])

        def items(split: str) -> Any:
            pairs = zip(splits[split][1], tagger.predict(splits[split][0]), strict=True)
            scores = [metrics.tagging_scores([gold], [found]) for gold, found in pairs]
            sizes = [s.get("predicted_chunks", 0) + s.get("reference_chunks", 0) for s in scores]
            return [
                (n - 2 * s.get("correct_chunks", 0), n) for s, n in zip(scores, sizes, strict=True)
            ]

        return items

    last = Stage("ramp-both", 8, noise=0.5, patience=2, tolerance=0.002)
    return Task("100 - F1", run, [Stage("hinge", 1, rate=0.02)], last, (0.025, 0.05, 0.1))


def g2p(share: float) -> Task:
    splits = {
        split: structlat.read_lexicon(path) for split, path in sigmorphon2020.files("dut").items()
    }
    splits["train"] = dict(list(splits["train"].items())[::4])  # to keep the 88 runs to minutes
    for split in ("train", "dev"):
        sounds = corrupted([variants[0] for variants in splits[split].values()], share)
        splits[split] = {word: [phones] for word, phones in zip(splits[split], sounds, strict=True)}

    def run(stages: list[Stage], seed: int) -> Callable[[str], Any]:
        model = structlat.G2P(stages=stages, seed=seed).fit(splits["train"], dev=splits["dev"])
        return lambda split: _edits(
            [v[0] for v in splits[split].values()], model.predict(splits[split])
        )

    last = Stage("ramp-both", 3, noise=0.5, patience=2)
    return Task("PER", run, [Stage("hinge", 1, rate=0.03)], last, (0.03, 0.08))


def phones(share: float) -> Task:
    splits = timit.with_48_phones(timit.sample())
    splits["train"] = splits["train"][::2]  # to keep the 88 runs to a few minutes
    for split in ("train", "dev"):
        tokens = corrupted([r.tokens for r in splits[split]], share)
        splits[split] = [
            replace(r, tokens=text) for r, text in zip(splits[split], tokens, strict=True)
        ]
    idle = [Stage("perceptron", 1, rate=1e-9, patience=None)]
    start = structlat.Recognizer(random_features=1000, stages=idle).fit(splits["train"])

    def run(stages: list[Stage], seed: int) -> Callable[[str], Any]:
        model = structlat.Recognizer(stages=stages, seed=seed).fit(
            splits["train"], dev=splits["dev"], init=start
        )
        return lambda split: _edits(
            [r.tokens for r in splits[split]], model.predict(splits[split]), "timit39"
        )

    return Task("PER", run, [], Stage("ramp-both", 1, loss_scale=4.0), (0.01, 0.04))


def _edits(references: list[Any], found: list[Any], fold: str | None = None) -> Any:
    scores = (
        metrics.error_rates([a], [b], fold=fold) for a, b in zip(references, found, strict=True)
    )
    return [(score["errors"], score["reference_length"]) for score in scores]


def rate(items: Any) -> Any:
    totals = np.sum(items, -2)
    return 100 * totals[..., 0] / totals[..., 1]


def tuned(task: Task, name: str) -> Any:
    """Each test item's errors and size, averaged over seeds."""
    best = min(
        ((f, task.run(task.stages(name, f), 0)) for f in range(len(task.rates))),
        key=lambda pair: rate(pair[1]("dev")),
    )
    runs = [best[1], *(task.run(task.stages(name, best[0]), seed) for seed in range(1, SEEDS))]
    items = np.mean([run("test") for run in runs], 0)
    print(f"{name}: {rate(items):.2f} with setting {best[0]}", flush=True)
    return items


def interval(first: Any, second: Any) -> str:
    picks = np.random.default_rng(0).integers(len(first), size=(1000, len(first)))
    low, high = np.percentile(rate(first[picks]) - rate(second[picks]), [2.5, 97.5])
    return f"{low:+.2f} to {high:+.2f}"


def main() -> None:
    tasks = {"chunking": chunking, "g2p": g2p, "phones": phones}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=list(tasks))
    chosen, names, figure = (
        parser.parse_args().task,
        [*COLD, *WARM, WITH_L2],
        Figure((10, 4), layout="constrained"),
    )
    claims = {
        "ramp-good less ramp": ("ramp-good", "ramp"),
        "early stopping less L2": ("ramp-both", WITH_L2),
    }
    rows: list[list[str]] = [[name] for name in [*names, *claims]]
    for share, axes in zip((0.2, 0.0), figure.subplots(1, 2, sharey=True)[::-1], strict=True):
        task = tasks[chosen](share)
        found = {name: tuned(task, name) for name in names}
        cells = [
            [f"{rate(found[name]):.2f}", interval(found[name], found["hinge"])] for name in names
        ]
        cells += [["", interval(found[a], found[b])] for a, b in claims.values()]
        rows = [[row[0], *pair, *row[1:]] for row, pair in zip(rows, cells, strict=True)]
        axes.plot([rate(found[name]) for name in names], names, "o")
        axes.set(xlabel=task.measure, title=f"{chosen}, {share:.0%} corrupted")
    publish(
        f"surrogates_{chosen}",
        [task.measure, "clean", "less hinge", "corrupted", "less hinge"],
        rows,
        figure,
    )


if __name__ == "__main__":
    main()
