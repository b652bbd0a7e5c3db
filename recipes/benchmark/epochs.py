"""A perceptron epoch beside CRFsuite's on CoNLL-2000, and the cost of default training."""

import time
from pathlib import Path

import structlat
from corpora import nltk_corpora
from recipes.benchmark.measure import STRUCTLAT, heading, row, run
from recipes.benchmark.tagging import peer_trainer
from recipes.crfpp import TEMPLATE

EPOCHS = 10


def main(folder: Path) -> None:
    data = nltk_corpora.folder("conll2000") / "train.txt"
    train, peer, ours, theirs = structlat.read_columns(data), peer_trainer(data, "ap"), [], []
    stages = [structlat.Stage("perceptron", EPOCHS, patience=None)]
    for _ in range(3):
        model = structlat.Tagger(template=TEMPLATE, chunk_ends=False, stages=stages).fit(*train)
        ours.append(sum(record["seconds"] for record in model.history_) / EPOCHS)
        marks = []
        for count in (1, 1 + EPOCHS):  # the difference leaves out the peer's set-up
            peer.set("max_iterations", count)
            started = time.perf_counter()
            peer.train(str(folder / "perceptron.crfsuite"))
            marks.append(time.perf_counter() - started)
        theirs.append((marks[1] - marks[0]) / EPOCHS)
    heading("Perceptron, CoNLL-2000", "CRFsuite")
    row("an epoch, seconds", min(ours), min(theirs))

    command = [*STRUCTLAT, "train", "tag", data, "-o", folder / "default.model"]
    run([*command, "--epochs", "1"])  # fills the cache
    done = run(command)
    print(f"\nDefault features and settings: {done.seconds:.0f} s, {done.mebibytes:.0f} MiB")
