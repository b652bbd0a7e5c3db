"""Named entities by F-beta, and from incomplete labels. Test precision, recall, F1 and F2."""

import argparse
import time

import structlat
from corpora import nltk_corpora, wikigold, wnut17
from corpora.nltk_corpora import Split


def show(name: str, tagger: structlat.Tagger, splits: dict[str, Split]) -> None:
    started = time.perf_counter()
    tagger.fit(*splits["train"], dev=splits.get("dev"))
    seconds, result = time.perf_counter() - started, tagger.evaluate(*splits["test"])
    precision, recall = result["precision"], result["recall"]
    f2 = 5 * precision * recall / (4 * precision + recall or 1)
    scores = " | ".join(f"{100 * x:.2f}" for x in (precision, recall, result["f1"], f2))
    print(f"| {name} | {scores} | {seconds:.0f} s |", flush=True)


def f_beta(seed: int) -> None:
    corpora = {
        "WNUT-17": wnut17.splits(),
        "wikigold": wikigold.splits(),
        "Spanish": nltk_corpora.conll2002("esp"),
    }
    for name, splits in corpora.items():
        for loss in ("hamming", "f0.5", "f1", "f2"):
            show(f"{name} | {loss}", structlat.Tagger(loss=loss, seed=seed), splits)
    without_dev = {split: corpora["WNUT-17"][split] for split in ("train", "test")}
    show("WNUT-17, no dev | f1", structlat.Tagger(loss="f1", seed=seed), without_dev)


def incomplete(seed: int) -> None:
    splits = wikigold.splits()
    sentences, labels = splits["train"]
    hidden = splits | {"train": (sentences, wikigold.with_hidden_entities(labels, 0.5, seed))}
    distant = splits | {"train": (sentences, wikigold.distant_labels())}
    for name, data in [("half hidden", hidden), ("distant", distant)]:
        show(f"{name} | hamming", structlat.Tagger(loss="hamming", seed=seed), data)
        show(f"{name} | f1", structlat.Tagger(loss="f1", seed=seed), data)
        show(f"{name} | incomplete", structlat.Tagger(incomplete=True, seed=seed), data)
    del hidden["dev"]
    show("half hidden, no dev | hamming", structlat.Tagger(loss="hamming", seed=seed), hidden)
    for share in (0.4, 0.5, 0.6):
        tagger = structlat.Tagger(incomplete=share, seed=seed)
        show(f"half hidden, no dev | a missed share of {share}", tagger, hidden)


def main() -> None:
    jobs = {"f-beta": f_beta, "incomplete": incomplete}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=list(jobs))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    jobs[options.job](options.seed)


if __name__ == "__main__":
    main()
