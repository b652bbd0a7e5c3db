"""`LinearChain` beside the tagger on the same features, and the memory of sparse features."""

import sys
from pathlib import Path

import structlat
from corpora import nltk_corpora
from recipes.benchmark.measure import heading, interleaved, row, run
from recipes.crfpp import WINDOWS

# Each example lists 10 labels, with 30 of 10,000 words joined to each: 100,000 features in all.
_TRAIN_SPARSE = """
import sys
import numpy as np
from structlat import StructuredModel
rng = np.random.default_rng(0)
labels = rng.integers(10, size=int(sys.argv[1])).tolist()
texts = [[*rng.integers(10_000, size=27).tolist(), *range(y, 10_000, 10)[n % 50 :: 400]]
         for n, y in enumerate(labels)]
listing = lambda text: [(y, None, {(word, y): 1.0 for word in text}) for y in range(10)]
assert StructuredModel(listing).fit(texts, labels).score(texts[:100], labels[:100]) > 0.9
"""


def name_attributes(sentence: list[tuple[str, ...]]) -> list[dict[str, str]]:
    edge = [("<edge>", "<edge>")] * 2
    rows = [*edge, *sentence, *edge]
    return [
        {
            f"U{number}": "/".join(rows[t + offset][column] for offset in offsets)
            for number, (column, offsets) in enumerate(WINDOWS)
        }
        for t in range(2, len(rows) - 2)
    ]


def compare_chains(size: int) -> None:
    splits = nltk_corpora.conll2000()
    (train, labels), (test, truth) = (
        ([name_attributes(list(map(tuple, s))) for s in splits[part][0]], splits[part][1])
        for part in ("train", "test")
    )
    train, labels = train[:size], labels[:size]
    chain = structlat.LinearChain({label for row in labels for label in row})
    models = structlat.StructuredModel(chain), structlat.Tagger()
    for model in models:
        model.fit(train[:50], labels[:50])  # loads the kernels

    def fit(number: int) -> object:
        return models[number].fit(train, labels)

    ours, theirs = interleaved(lambda: fit(0), lambda: fit(1), rounds=2)
    row(f"training on {len(train):,} sentences, seconds", ours, theirs)
    scores = (structlat.metrics.tagging_scores(truth, model.predict(test)) for model in models)
    ours, theirs = (100 * score["f1"] for score in scores)
    row("F1", ours, theirs, None)


def main(folder: Path) -> None:
    heading("CoNLL-2000, CRF++'s attributes as dicts, the defaults", "Tagger", "LinearChain")
    for size in 1000, 10_000:
        compare_chains(size)
    print()
    for size in 100, 10_000, 20_000, 40_000:
        done = run([sys.executable, "-c", _TRAIN_SPARSE, size])
        print(f"{size:,} listed examples: {done.seconds:.0f} s, {done.mebibytes:.0f} MiB")
