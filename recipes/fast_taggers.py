"""Taggers that need no network: with word vectors, taught by an encoder's tagger, and nested."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np

from corpora import fashion, genia, homographs
from recipes.spans import ENCODERS, SEEDS, words_only
from structlat import Document, StructlatWarning, Tagger

VECTORS = "sentence-transformers/all-mpnet-base-v2"
_RAW_SENTENCES = 8000


def _test_f1(corpus: str, tagger: Tagger, unlabelled: list[str] | None = None) -> float:
    if corpus == "fashion":
        return tagger.fit(fashion.documents("train")).evaluate(fashion.documents("test"))["f1"]
    splits = words_only(corpus)
    tagger.fit(*splits["train"], dev=splits["dev"], unlabelled=unlabelled)
    return tagger.evaluate(*splits["test"])["f1"]


def _show(title: str, scores: list[float], started: float) -> None:
    each, seconds = (
        ", ".join(f"{100 * score:.1f}" for score in scores),
        time.perf_counter() - started,
    )
    print(
        f"{title}: F1 {100 * np.mean(scores):.2f} ({each}), {seconds / len(scores):.0f} s a seed",
        flush=True,
    )


def vectors(name: str) -> None:
    for corpus in ("wikigold", "wnut17", "fashion"):
        for table in (None, name):
            started = time.perf_counter()
            scores = [_test_f1(corpus, Tagger(vectors=table, seed=seed)) for seed in range(SEEDS)]
            _show(f"{corpus}, vectors {table}", scores, started)


def teaching(name: str) -> None:
    """The raw text is sentences from Wikipedia, as wikigold's are."""
    sentences = [example.sentence for example in homographs.examples("train")]
    raw = [
        sentences[n] for n in np.random.default_rng(0).permutation(len(sentences))[:_RAW_SENTENCES]
    ]
    print(f"{sum(len(text.split()) for text in raw):,} unlabelled words")
    Path("out").mkdir(exist_ok=True)
    for table in (None, name):
        started = time.perf_counter()
        taggers = (
            Tagger(
                teacher=ENCODERS["wikigold"],
                encoder_cache="out/vectors.sqlite",
                vectors=table,
                seed=seed,
            )
            for seed in range(SEEDS)
        )
        _show(
            f"wikigold, taught, vectors {table}",
            [_test_f1("wikigold", t, raw) for t in taggers],
            started,
        )


def _outermost(document: Document) -> Document:
    kept: list[tuple[int, int, str]] = []
    spans = [(s.start, s.end, s.label) for s in document.spans if not isinstance(s, tuple)]
    for span in sorted(spans, key=lambda span: span[0] - span[1]):
        kept += [span] * all(span[1] <= other[0] or other[1] <= span[0] for other in kept)
    return Document(document.text, kept)


def nested(_: str) -> None:
    train, test = genia.documents("dev"), genia.documents("test")
    for title, documents in [("flat", list(map(_outermost, train))), ("nested", train)]:
        started = time.perf_counter()
        scores = [Tagger(seed=seed).fit(documents).evaluate(test)["f1"] for seed in range(SEEDS)]
        _show(f"GENIA, {title}", scores, started)


def main() -> None:
    jobs = {"vectors": vectors, "teaching": teaching, "nested": nested}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=list(jobs))
    parser.add_argument("--vectors", default=VECTORS)
    options = parser.parse_args()
    warnings.simplefilter("ignore", StructlatWarning)
    for job in options.jobs:
        jobs[job](options.vectors)


if __name__ == "__main__":
    main()
