"""A corpus for each task, as the files that the commands read."""

import json
from pathlib import Path
from typing import NamedTuple

from corpora import cmudict, nltk_corpora, timit
from recipes.benchmark.measure import STRUCTLAT, run


class Workload(NamedTuple):
    task: str
    train: Path
    test: Path
    measure: str  # the name of the error
    key: str  # its place in `evaluate --json`

    def error(self, model: Path) -> float:
        fold = ["--fold", "timit39"] if self.task == "speech" else []
        result = json.loads(run([*STRUCTLAT, "evaluate", model, self.test, "--json", *fold]).output)
        return 100 * (1 - result[self.key] if self.task in ("tag", "aligner") else result[self.key])

    def repeated(self, source: Path, times: int, target: Path) -> Path:
        """A file, or a folder of speakers, so many times over."""
        if source.is_dir():
            target.mkdir()
            for copy in range(times):
                for speaker in source.iterdir():
                    (target / f"{speaker.name}-{copy}").symlink_to(speaker)
        else:
            text = source.read_text("utf-8")
            if self.task == "g2p":
                text = "".join(line.split()[0] + "\n" for line in text.splitlines())
            target.write_text(text * times, "utf-8")
        return target


def g2p() -> Workload:
    files = cmudict.files()
    return Workload("g2p", files["train"], files["test"], "WER", "wer")


def tagging() -> Workload:
    folder = nltk_corpora.folder("conll2000")
    return Workload("tag", folder / "train.txt", folder / "test.txt", "100 - F1", "f1")


def brown(folder: Path) -> Workload:
    for split, (sentences, labels) in nltk_corpora.brown().items():
        rows = (
            "\n".join(map("\t".join, zip(*pair, strict=True)))
            for pair in zip(sentences, labels, strict=True)
        )
        (folder / split).write_text("\n\n".join(rows) + "\n", "utf-8")
    return Workload("tag", folder / "train", folder / "test", "100 - accuracy", "accuracy")


def speech(folder: Path) -> Workload:
    splits = timit.with_48_phones(timit.sample())
    for split, recordings in [("train", splits["train"] + splits["dev"]), ("test", splits["test"])]:
        for recording in recordings:
            stem = folder / split / str(recording.speaker) / Path(recording.name).stem
            stem.parent.mkdir(parents=True, exist_ok=True)
            stem.with_suffix(".wav").write_bytes(Path(recording.name).read_bytes())
            timed = zip(recording.times or [], recording.tokens or [], strict=True)
            stem.with_suffix(".lab").write_text("".join(f"{a} {b} {p}\n" for (a, b), p in timed))
    return Workload("speech", folder / "train", folder / "test", "PER", "rate")
