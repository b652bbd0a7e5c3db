"""Training the networks of `network.py` on aligned words. G2P needs PyTorch only here."""

import sys
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from structlat.g2p.candidates import CandidateBatch, CandidateList, by_length
from structlat.g2p.model import TransducerModel
from structlat.g2p.network import EMBEDDING, LAYERS, ReadingNetwork, allowed_readings
from structlat.parallel import thread_map

_ADAM_RATE, _MUON_RATE = 4e-3, 0.02
_DECAY = 3e-4  # of each weight, in a step at the full rate
_WARM_UP = 0.05  # the share of the steps in which the rate rises. It then falls to zero.


class Schedule(NamedTuple):
    units: int
    epochs: int
    batch_size: int  # words
    dropout: float
    uses_muon: bool  # which pays for its time only over large batches

    @classmethod
    def for_letters(cls, letters: int, most_epochs: int | None) -> Self:
        """Interpolate between the settings that suit 30,000 letters and a million."""
        growth = max(letters, 1) / 30_000
        epochs = round(np.clip(16 * growth**-0.28, 3, 30))
        return cls(
            units=32 if letters < 3000 else 128 if letters < 200_000 else 192,
            epochs=min(epochs, most_epochs or epochs),
            batch_size=round(np.clip(64 * growth**0.4, 8, 256)),
            dropout=float(np.clip(0.3 * growth**-0.3, 0.1, 0.3)),
            uses_muon=letters >= 200_000,
        )


class _Module(nn.Module):
    """`ReadingNetwork` in PyTorch, for one path a word. Readings also learn from their phones."""

    def __init__(self, model: TransducerModel, units: int) -> None:
        super().__init__()
        readings, phones = len(model.readings), len(model.alphabet.phones)
        self.letters = nn.Embedding(len(model.slots), EMBEDDING)
        self.capitals = nn.Embedding.from_pretrained(torch.zeros(2, EMBEDDING), freeze=False)
        self.readings = nn.Embedding(readings + 1, EMBEDDING)
        self.encoder = nn.ModuleList(
            nn.LSTM(2 * units if layer else EMBEDDING, units, bidirectional=True)
            for layer in range(LAYERS)
        )
        self.decoder = nn.LSTM(2 * units + EMBEDDING, units)
        self.output = nn.Linear(3 * units, readings)
        self.phones = nn.Parameter(0.6 * torch.randn(2, phones + 1, EMBEDDING))
        self.readings.weight.data *= 0.6
        ends = [(r[0], r[-1]) if r else (phones, phones) for r in [(), *model.readings]]
        self._end_phones = torch.tensor(ends).T
        self._forbidden = torch.from_numpy(~allowed_readings(model.slots, readings))

    def _reading_vectors(self) -> Tensor:
        first, last = map(nn.functional.embedding, self._end_phones, self.phones)
        return self.readings.weight + first + last

    def loss(self, batch: Sequence[Tensor], drop: Callable[[Tensor, float], Tensor]) -> Tensor:
        """Return the loss summed over the letters. `drop` takes a share of the dropout rate."""
        letters, capitals, readings = batch
        states = drop(self.letters(letters) + self.capitals(capitals), 0.3)
        for layer in self.encoder:
            states = drop(layer(states)[0], 1)
        previous = torch.cat([torch.zeros_like(readings[:1]), readings[:-1] + 1])
        history = drop(nn.functional.embedding(previous, self._reading_vectors()), 0.3)
        decoded = drop(self.decoder(torch.cat([states, history], 2))[0], 1)
        logits = self.output(torch.cat([states, decoded], 2))
        logits = logits.masked_fill(self._forbidden[letters], -torch.inf).flatten(0, 1)
        return nn.functional.cross_entropy(logits, readings.flatten(), reduction="sum")

    @torch.no_grad()
    def continue_from(self, network: ReadingNetwork) -> None:
        """Copy an earlier network's weights. Its letters and readings are the first rows here."""
        self.phones.zero_()
        for name, weights in network.weights.items():
            self.get_parameter(name)[: len(weights)] = torch.from_numpy(weights)

    @torch.no_grad()
    def network(self, from_start: bool) -> ReadingNetwork:
        """Return the trained network, rounded as a model file holds it."""
        weights = self.state_dict() | {"readings.weight": self._reading_vectors()}
        del weights["phones"]
        return ReadingNetwork(
            {name: w.half().float().numpy() for name, w in weights.items()}, from_start
        )


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Bring a tall matrix's singular values near 1, by Muon's iteration (Jordan et al., 2024).

    PyTorch's own Muon works in bfloat16, which most processors only emulate.
    """
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix.T @ matrix
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, matrix, polynomial, beta=3.4445)
    return matrix


class _Optimiser:
    """AdamW, or Muon for the LSTMs' matrices."""

    def __init__(self, module: _Module, uses_muon: bool) -> None:
        self._module, by_adam = module, []
        self._momenta: list[tuple[Tensor, Tensor]] = []
        for name, weights in module.named_parameters():
            if uses_muon and ".weight_" in name:
                self._momenta.append((weights, torch.zeros_like(weights)))
            else:
                by_adam.append(weights)
        decay = _DECAY / _ADAM_RATE
        self._adam = torch.optim.AdamW(by_adam, betas=(0.9, 0.98), weight_decay=decay, foreach=True)

    @torch.no_grad()
    def step(self, share_of_rate: float) -> None:
        nn.utils.clip_grad_norm_(self._module.parameters(), 1.0, foreach=True)
        self._adam.param_groups[0]["lr"] = _ADAM_RATE * share_of_rate
        self._adam.step()
        for weights, momentum in self._momenta:
            momentum.lerp_(weights.grad, 0.1)
            direction = _orthogonalise(weights.grad.lerp(momentum, 0.9))
            size = _MUON_RATE * share_of_rate * (weights.shape[0] / weights.shape[1]) ** 0.5
            weights.mul_(1 - _DECAY * share_of_rate).sub_(direction, alpha=size)
        self._module.zero_grad()


def _train(
    module: _Module,
    groups: Sequence[CandidateBatch],
    schedule: Schedule,
    rng: np.random.Generator,
    go_on: Callable[[int], bool],
) -> None:
    """Train on batches of words of one length, which need no padding. `go_on` gets each size."""

    def drop(values: Tensor, share: float) -> Tensor:
        rate = share * schedule.dropout  # PyTorch's own generator is shared between threads
        is_kept = rng.random(values.shape, np.float32) >= rate
        return values * torch.from_numpy(is_kept * np.float32(1 / (1 - rate)))

    batches = []
    for _ in range(schedule.epochs):
        epoch = [
            (group, words)
            for group in groups
            for size in [len(group.word_of)]
            for words in np.array_split(rng.permutation(size), -(-size // schedule.batch_size))
        ]
        batches += [epoch[index] for index in rng.permutation(len(epoch))]
    usual_letters = np.mean([len(group.letters) * len(words) for group, words in batches])
    optimiser = _Optimiser(module, schedule.uses_muon)
    for step, (group, words) in enumerate(batches):
        batch = [torch.from_numpy(rows[:, words].astype(np.int64)) for rows in group[:3]]
        (module.loss(batch, drop) / usual_letters).backward()
        done = (step + 0.5) / len(batches)
        optimiser.step(min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)))
        if not go_on(len(words)):
            return


def train_networks(
    model: TransducerModel,
    aligned: Sequence[CandidateList],
    schedule: Schedule,
    initial: Sequence[ReadingNetwork] | None,
    seed: int,
    jobs: int,
    progress: bool,
) -> list[ReadingNetwork]:
    """Train a network that reads words from the end and one from the start, on a thread each."""
    groups = [CandidateBatch.of([aligned[word] for word in words]) for words in by_length(aligned)]
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(int(seed))
        modules = [_Module(model, initial[0].units if initial else schedule.units) for _ in "12"]
    for module, network in zip(modules, initial or (), strict=False):
        module.continue_from(network)
    stopped, threads = threading.Event(), torch.get_num_threads()
    total = 2 * schedule.epochs * sum(len(group.word_of) for group in groups)

    def go_on(words: int) -> bool:
        bar.update(words)
        return not stopped.is_set()

    def train(module: _Module, from_start: bool) -> ReadingNetwork:
        torch.set_num_threads(max(jobs // 2, 1))
        oriented = [group.from_start() if from_start else group for group in groups]
        with torch.enable_grad():
            _train(module, oriented, schedule, np.random.default_rng([seed, from_start]), go_on)
        return module.network(from_start)

    with (
        tqdm(desc="networks", total=total, unit="", file=sys.stderr, disable=not progress) as bar,
        thread_map(min(jobs, 2)) as mapper,
    ):
        try:
            return list(mapper(train, modules, (False, True)))
        finally:
            stopped.set()
            torch.set_num_threads(threads)
