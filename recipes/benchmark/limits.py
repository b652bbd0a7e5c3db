"""The time and peak memory of inputs at or near the limits of docs/limits.md. It takes 7 GiB."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import soundfile

from corpora import timit
from recipes.benchmark.measure import STRUCTLAT, run
from recipes.benchmark.workloads import speech
from recipes.word_edges import RATE, samples_of

Case = tuple[str, list[object]]  # what it is, and its command

_DECODE = """
import numpy as np
from structlat import decode
scores = lambda *shape: np.random.default_rng(0).standard_normal(shape, np.float32)
decode.{}
"""


def scoring(folder: Path) -> Iterator[Case]:
    for title, words, wrong, flags in [
        ("a pair of 20,000 words, with 5% wrong", 20_000, 0.05, []),
        ("the same with `--weights sclite`", 20_000, 0.05, ["--weights", "sclite"]),
        ("a pair of 200,000 words, with 5% wrong", 200_000, 0.05, []),
        ("the longest line, with 0.01% wrong", (1 << 24) // 5 - 1, 0.0001, []),
    ]:
        rng = random.Random(0)
        reference = [f"{rng.randrange(5000):04}" for _ in range(words)]
        (folder / "ref").write_text(" ".join(reference))
        (folder / "hyp").write_text(" ".join("x" if rng.random() < wrong else w for w in reference))
        files = folder / "ref", folder / "hyp"
        yield f"scoring {title}", [*STRUCTLAT, "score", *files, "--format", "lines", *flags]


def tagging(folder: Path) -> Iterator[Case]:
    (folder / "few").write_text("Ann B-PER\nis O\nin O\nRome B-LOC\n\n" * 10)
    run([*STRUCTLAT, "train", "tag", folder / "few", "-o", folder / "tagger"])
    (folder / "sentence").write_text("Ann\nis\nin\nRome\n" * 500_000)
    command = [*STRUCTLAT, "predict", folder / "tagger", folder / "sentence"]
    yield "tagging the longest sentence, with a few labels", command

    unit, count = "😀 Ann Lee, ", 70_000  # 12 units of UTF-16
    spans = [{"start": 12 * n + 3, "end": 12 * n + 10, "label": "PER"} for n in range(count)]
    record = json.dumps({"text": unit * count, "spans": spans}, ensure_ascii=False)
    (folder / "spans.jsonl").write_text(record + "\n", "utf-8")
    command = [*STRUCTLAT, "check", folder / "spans.jsonl"]
    yield "reading a text of 1 MB with 70,000 spans, whose offsets count UTF-16 units", command


def pronouncing(folder: Path) -> Iterator[Case]:
    for title, word, *flags in [
        ("the 100 best pronunciations of the longest word", "banana" * 166, "--nbest", "100"),
        ("exact search on a word of 13 letters", "phonetisaurus", "--search", "exact"),
        ("the 10,000 best pronunciations of that word", "phonetisaurus", "--nbest", "10000"),
    ]:
        (folder / "word").write_text(word + "\n")
        yield title, [*STRUCTLAT, "predict", "english-g2p", folder / "word", *flags]


def decoding(folder: Path) -> Iterator[Case]:
    for title, call in [
        ("1,000 steps with the most states", "viterbi(scores(1000, 4096), scores(4096, 4096))"),
        ("the largest table of one search", "viterbi(scores(1 << 23, 64), scores(64, 64))"),
        ("200 frames with the widest CTC beam", "ctc_beam_search(scores(200, 32), beam=100_000)"),
    ]:
        yield f"decoding {title}", [sys.executable, "-c", _DECODE.format(call)]


def recognising(folder: Path) -> Iterator[Case]:
    speaker, model = min(speech(folder / "timit").test.iterdir()), folder / "recogniser"
    run([*STRUCTLAT, "train", "speech", speaker, "--random-features", 50, "-o", model])
    samples = samples_of(timit.sample()["test"][0])
    with soundfile.SoundFile(folder / "long.wav", "w", RATE, 1) as file:
        for _ in range(4 * 3600 * RATE // len(samples)):
            file.write(samples)
    command = [*STRUCTLAT, "predict", model, folder / "long.wav"]
    yield "recognising the longest recording, with a small model", command


def main(folder: Path) -> None:
    print("\n| input | seconds | peak MiB |\n| --- | --- | --- |")
    for cases in scoring, tagging, pronouncing, decoding, recognising:
        for title, command in cases(folder):
            done = min(run(command) for _ in range(2))  # the first may compile
            print(f"| {title} | {done.seconds:.1f} | {done.mebibytes:,.0f} |", flush=True)
