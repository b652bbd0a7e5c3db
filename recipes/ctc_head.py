"""A CTC head on frozen wav2vec 2.0 features: CTC loss, and then each surrogate on edit distance.

The TIMIT sample is cross-validated over its speakers. Dev chooses each second step's rate and its
epoch. The second step by CTC loss is the control.
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import Wav2Vec2Model

from corpora import data_home, timit
from recipes import wav2vec
from recipes.intervals import Counts, by_speaker, edit_counts, paired_interval, rate, shown
from structlat import Recording, decode
from structlat.torch import ctc_loss

SECOND_STEPS = "log", "ramp-both", "probit"
_RATES = 1e-4, 3e-4, 1e-3
_BATCH = 8


class Batch(NamedTuple):
    features: torch.Tensor  # (batch, frames, width)
    frames: list[int]
    phones: list[list[str]]


def as_frames(splits: timit.Splits, cache: Path) -> timit.Splits:
    """Return recordings whose sources are .npy files of the network's hidden layer."""

    def path(recording: Recording) -> Path:
        return cache / f"{recording.speaker}-{Path(recording.name).stem}.npy"

    if missing := [r for split in splits.values() for r in split if not path(r).exists()]:
        network = Wav2Vec2Model.from_pretrained(wav2vec.MODEL).eval()
        network.encoder.layers = network.encoder.layers[: wav2vec.LAYER]
        cache.mkdir(parents=True, exist_ok=True)
        for recording in missing:
            samples = soundfile.read(recording.source, dtype="float32")[0]
            # The padding centres frame i on the times from i to i + 1 shifts.
            samples = np.pad((samples - samples.mean()) / samples.std(), (40, 200))
            with torch.no_grad():
                found = network(torch.from_numpy(samples)[None], output_hidden_states=True)
            np.save(path(recording), found.hidden_states[wav2vec.LAYER][0].numpy())
    return {split: [replace(r, source=path(r)) for r in own] for split, own in splits.items()}


def batch_of(recordings: list[Recording]) -> Batch:
    rows = [torch.from_numpy(np.load(str(recording.source))) for recording in recordings]
    rows = [(row - row.mean(0)) / row.std(0) for row in rows]
    phones = [list(recording.tokens or []) for recording in recordings]
    return Batch(pad_sequence(rows, batch_first=True), list(map(len, rows)), phones)


class Head(torch.nn.Module):
    """A linear map of three frames. The blank is label 0."""

    def __init__(self, width: int, phones: list[str]) -> None:
        super().__init__()
        self.labels = ["", *phones]
        self.linear = torch.nn.Conv1d(width, len(self.labels), 3, padding=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Logits, (frames, batch, labels)."""
        kept = torch.nn.functional.dropout(features, 0.4, self.training)
        return self.linear(kept.transpose(1, 2)).permute(2, 0, 1)

    def loss(self, batch: Batch, surrogate: str) -> torch.Tensor:
        targets = torch.tensor([self.labels.index(phone) for row in batch.phones for phone in row])
        lengths = batch.frames, list(map(len, batch.phones))
        return ctc_loss(self(batch.features), targets, *lengths, surrogate=surrogate, loss_scale=2)

    @torch.no_grad()
    def errors(self, speakers: list[Batch]) -> Counts:
        self.eval()
        counts = []
        for batch in speakers:
            best = decode.ctc_best_path(self(batch.features).transpose(0, 1), lengths=batch.frames)
            found = [[self.labels[label] for label in item.labels] for item in best]
            counts.append(edit_counts(batch.phones, found, "timit39").sum(0))
        return np.array(counts)


def trained(
    head: Head, train: list[Batch], dev: list[Batch], surrogate: str, step: float, epochs: int
) -> tuple[float, Head]:
    """A copy at its best epoch, with its dev PER."""
    head, kept = copy.deepcopy(head), []
    optimiser = torch.optim.Adam(head.parameters(), step)
    for _ in range(epochs):
        head.train()
        for number in torch.randperm(len(train)):
            optimiser.zero_grad()
            head.loss(train[number], surrogate).backward()
            optimiser.step()
        kept.append((rate(head.errors(dev)), copy.deepcopy(head)))
    return min(reversed(kept), key=lambda pair: pair[0])


def fold_errors(splits: timit.Splits, phones: list[str]) -> dict[str, Counts]:
    size = -(-len(splits["train"]) // _BATCH)
    train = [batch_of(splits["train"][first::size]) for first in range(size)]
    dev, test = (list(map(batch_of, by_speaker(splits[split]))) for split in ("dev", "test"))
    _, first = trained(Head(train[0].features.shape[2], phones), train, dev, "log", 2e-3, 25)
    counts = {"first": first.errors(test)}
    for surrogate in SECOND_STEPS:
        runs = [trained(first, train, dev, surrogate, step, 5) for step in _RATES]
        print(surrogate, "dev PER:", *(f"{error:.2f}" for error, _ in runs), flush=True)
        counts[surrogate] = min(runs, key=lambda pair: pair[0])[1].errors(test)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=data_home() / "wav2vec")
    cache = parser.parse_args().cache
    splits = as_frames(timit.with_48_phones(timit.sample()), cache / str(wav2vec.LAYER))
    phones = sorted({phone for part in splits.values() for r in part for phone in r.tokens or []})
    torch.manual_seed(0)
    folds = [fold_errors(fold, phones) for fold in timit.speaker_folds(splits)]
    counts = {name: np.concatenate([fold[name] for fold in folds])[None] for name in folds[0]}
    print(f"CTC loss: PER {rate(counts['first']):.2f}")
    for surrogate in SECOND_STEPS:
        change = shown(paired_interval(counts[surrogate], counts["first"]))
        print(f"then {surrogate}: PER {rate(counts[surrogate]):.2f}, {change}")


if __name__ == "__main__":
    main()
