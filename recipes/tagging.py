"""Test F1 or accuracy with the default settings."""

import argparse
import resource
import time
from collections.abc import Callable

import structlat
from corpora import nltk_corpora

CORPORA: dict[str, Callable[[], dict[str, nltk_corpora.Split]]] = {
    "conll2000": nltk_corpora.conll2000,
    "spanish": lambda: nltk_corpora.conll2002("esp"),
    "dutch": lambda: nltk_corpora.conll2002("ned"),
    "treebank": nltk_corpora.treebank,
    "brown": nltk_corpora.brown,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", choices=list(CORPORA))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--epochs", type=int, help="the most for each stage")
    options = parser.parse_args()
    for name in options.corpora:
        splits, started = CORPORA[name](), time.perf_counter()
        tagger = structlat.Tagger(jobs=options.jobs, epochs=options.epochs).fit(
            *splits["train"], dev=splits.get("dev")
        )
        seconds, result = time.perf_counter() - started, tagger.evaluate(*splits["test"])
        measure, score = (
            ("f1", result["f1"]) if "f1" in result else ("accuracy", result["accuracy"])
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{name:10} {measure} {100 * score:.2f}  {len(tagger.classes_)} labels, "
            f"{seconds:.0f} s, peak so far {peak:.0f} MiB",
            flush=True,
        )


if __name__ == "__main__":
    main()
