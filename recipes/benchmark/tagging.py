"""Chunking beside python-crfsuite on CoNLL-2000, both with CRF++'s 19 attributes a token."""

import sys
from pathlib import Path
from typing import Any

import pycrfsuite

from recipes.benchmark.measure import STRUCTLAT, heading, interleaved, quickest, row, run
from recipes.crfpp import TEMPLATE, WINDOWS

COPIES = 100  # of the test set, in the file that is tagged


def attributes(sentence: list[Any]) -> list[tuple[str, ...]]:
    """The peer's features, built a column at a time, which is the quickest way found in Python."""
    padded = [["_B-2", "_B-1", *column, "_B+1", "_B+2"] for column in zip(*sentence, strict=True)]
    size, built = len(sentence), []
    for index, (column, offsets) in enumerate(WINDOWS):
        shifted = [padded[column][2 + offset : 2 + offset + size] for offset in offsets]
        built.append(map("/".join, zip([str(index)] * size, *shifted, strict=True)))
    return list(zip(*built, strict=True))


def peer_trainer(path: str | Path, algorithm: str) -> Any:
    trainer = pycrfsuite.Trainer(algorithm, verbose=False)
    for block in Path(path).read_text("utf-8").strip().split("\n\n"):
        rows = [line.split() for line in block.splitlines()]
        trainer.append(attributes([cells[:2] for cells in rows]), [cells[2] for cells in rows])
    return trainer


def peer_labels_file(model: str, path: str) -> None:
    """What `structlat predict` does: each row is printed with its label."""
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    for block in Path(path).read_text("utf-8").strip().split("\n\n"):
        lines = block.split("\n")
        labels = tagger.tag(attributes([line.split()[:2] for line in lines]))
        sys.stdout.write("\n".join(map(" ".join, zip(lines, labels, strict=True))) + "\n\n")


def main(folder: Path) -> None:
    import structlat
    from corpora import nltk_corpora

    splits, data = nltk_corpora.conll2000(), nltk_corpora.folder("conll2000") / "train.txt"
    ours, theirs, template = folder / "tag.model", folder / "tag.crfsuite", folder / "template"
    template.write_text(TEMPLATE)
    train = [*STRUCTLAT, "train", "tag", data, "-o", ours]
    run([*train, "--template", template, "--epochs", "1"])  # fills the cache
    quick = run([*train, "--template", template, "--epochs", "2"])
    quick_tags = structlat.load(ours).predict(splits["test"][0])
    whole = run([*train, "--template", template])
    peer = run([sys.executable, "-m", __name__, "train", data, theirs])

    sentences, labels = splits["test"]
    tagger, peer_tagger = structlat.load(ours), pycrfsuite.Tagger()
    peer_tagger.open(str(theirs))

    def peer_tags() -> list[list[str]]:
        return [peer_tagger.tag(attributes(sentence)) for sentence in sentences]

    tagging = interleaved(lambda: tagger.predict(sentences), peer_tags, rounds=5)
    found = tagger.predict(sentences), quick_tags, peer_tags()
    scores = (structlat.metrics.tagging_scores(labels, tags) for tags in found)
    f1, quick_f1, peer_f1 = (100 * score["f1"] for score in scores)

    tokens = sum(map(len, sentences))
    heading("Tagging, CoNLL-2000", "CRFsuite")
    row("file to model, with each one's default training, seconds", whole.seconds, peer.seconds)
    row("test F1 of those models", f1, peer_f1, None)
    row("file to model, with our `--epochs 2`, seconds", quick.seconds, peer.seconds)
    row("test F1 of those models", quick_f1, peer_f1, None)
    row("tokens a second, from tokens", tokens / tagging[0], tokens / tagging[1], "higher")

    many = folder / "many.txt"
    many.write_text(COPIES * data.with_name("test.txt").read_text("utf-8"), "utf-8")
    run(train)
    commands = [*STRUCTLAT, "predict"], [sys.executable, "-m", __name__, "predict"]
    piped = quickest([*commands[0], ours, many], [*commands[1], theirs, many], rounds=2)
    assert piped[0].output.count("\n") == piped[1].output.count("\n")
    speeds = (COPIES * tokens / done.seconds for done in piped)
    row(
        "tokens a second, file to pipe, with our default model",
        next(speeds),
        next(speeds),
        "higher",
    )


if __name__ == "__main__":
    job, source, target = sys.argv[1:]
    if job == "train":
        peer_trainer(source, "lbfgs").train(target)
    else:
        peer_labels_file(source, target)
