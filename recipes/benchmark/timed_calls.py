"""Prints the seconds of one call into whichever structlat is on the path, for `regression`."""

import random
import sys
import time
from collections.abc import Callable
from typing import cast

import numpy as np

import structlat
from structlat import decode, metrics


def quickest(call: Callable[[], object], rounds: int) -> float:
    seconds = []
    for _ in range(rounds):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def tag(model: str, data: str) -> float:
    tagger, (sentences, _) = structlat.load(model), structlat.read_columns(data)
    return quickest(lambda: tagger.predict(sentences), 10)


def epoch(template: str, data: str) -> float:
    stages = [structlat.Stage("perceptron", 10, patience=None)]
    tagger = structlat.Tagger(template=template, chunk_ends=False, stages=stages)
    return sum(r["seconds"] for r in tagger.fit(*structlat.read_columns(data)).history_) / 10


def cluster(data: str) -> float:
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as workers:
        tagger = structlat.Tagger(scheduler=workers.scheduler_address)
        return quickest(lambda: tagger.fit(*structlat.read_columns(data)), 1)


def recognise(model: str, folder: str) -> float:
    recognizer = structlat.load(model)
    return quickest(lambda: recognizer.predict(folder), 3)


def align(model: str, folder: str) -> float:
    import soundfile

    recognizer, recordings = structlat.load(model), structlat.read_recordings(folder) * 6
    assert isinstance(recognizer, structlat.Recognizer)
    audio = np.concatenate([soundfile.read(recording.source)[0] for recording in recordings])
    phones = [phone for recording in recordings for phone in recording.tokens or []]
    return quickest(lambda: recognizer.align([audio], [phones]), 2)


def english(folder: str) -> float:
    aligner = structlat.load("english")
    assert isinstance(aligner, structlat.Aligner)
    return quickest(lambda: aligner.align(folder), 2)


def score() -> float:
    rng = random.Random(0)
    references = [[f"word{rng.randrange(5000)}" for _ in range(20)] for _ in range(20_000)]
    hypotheses = [[word for word in words if rng.random() > 0.2] for words in references]
    texts = [list(map(" ".join, side)) for side in (references, hypotheses)]
    return quickest(lambda: metrics.error_rates(*texts), 5)


def viterbi(labels: str, sequences: str, steps: str) -> float:
    rng, size = np.random.default_rng(0), int(labels)
    emissions = rng.standard_normal((int(sequences), int(steps), size), np.float32)
    transitions = rng.standard_normal((size, size), np.float32)
    return quickest(lambda: decode.viterbi(emissions, transitions), 2000 // int(sequences))


def spans(data: str) -> float:
    sentences, labels = structlat.read_columns(data)
    words = [[cast(tuple[str, ...], token)[0] for token in sentence] for sentence in sentences]
    tagger = structlat.Tagger(epochs=1, loss="hamming").fit(words, labels)
    texts = list(map(" ".join, words))
    return quickest(lambda: tagger.predict_spans(texts), 10)


def _log_probs(*shape: int) -> np.ndarray:
    logits = 4 * np.random.default_rng(0).standard_normal(shape, np.float32)
    return logits - np.logaddexp.reduce(logits, -1, keepdims=True)


def ctc_align(frames: str, length: str) -> float:
    scores, target = _log_probs(int(frames), 32), 1 + np.arange(int(length)) % 31
    return quickest(lambda: decode.ctc_align(scores, target), 500_000 // int(frames))


def beam(width: str) -> float:
    scores = _log_probs(2000, 32)
    return quickest(lambda: decode.ctc_beam_search(scores, beam=int(width)), 30)


def ctc_loss(frames: str, length: str) -> float:
    import torch

    from structlat import torch as layers

    scores = torch.tensor(_log_probs(int(frames), 16, 32), requires_grad=True)
    targets = 1 + torch.arange(int(length)).repeat(16, 1) % 31
    given = scores, targets, [int(frames)] * 16, [int(length)] * 16
    return quickest(lambda: layers.ctc_loss(*given).backward(), 100)


def crf(labels: str) -> float:
    import torch

    from structlat import torch as layers

    scores = torch.tensor(_log_probs(100, 32, int(labels)), requires_grad=True)
    layer, tags = layers.CRF(int(labels)), scores.argmax(2)
    return quickest(lambda: layer(scores, tags).backward(), 200)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
