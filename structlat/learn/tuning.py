"""Trying stages on held-out data, for a problem that has no tuned defaults."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structlat.errors import note
from structlat.learn.optimiser import Optimiser
from structlat.learn.trainer import Trainer, prediction_losses
from structlat.ragged import Floats
from structlat.search.structure import Structure, Subset
from structlat.values.options import TrainingOptions
from structlat.values.stage import Stage
from structlat.values.trained import EpochRecord, SweepResult

FEWEST_TO_TUNE = 10  # examples
_SHARE, _MOST_FOLDS = 5, 3  # a fold is one example in five
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 200, 1000
_RATE_STEP, _MOST_RATE_STEPS = 4.0, 5


class TuningFold(NamedTuple):
    train: Structure
    held_out: Structure


def make_folds(data: Structure, dev: Structure | None, seed: int) -> list[TuningFold]:
    """Hold out a fifth of the examples, and up to two more in turn while those are too few."""
    if dev is not None:
        return [TuningFold(data, dev)]
    order = np.random.default_rng(seed).permutation(data.size)
    size = min(data.size // _SHARE, _MOST_HELD_OUT)
    edges = np.arange(min(-(-_ENOUGH_HELD_OUT // size), _MOST_FOLDS) + 1) * size
    return [
        TuningFold(Subset(data, np.delete(order, slice(*part))), Subset(data, order[slice(*part)]))
        for part in pairwise(edges)
    ]


@dataclass(frozen=True)
class Trial:
    stages: list[Stage]  # with as many epochs as proved best
    losses: Floats  # (held-out examples, 2): the numerator and denominator of each one's loss
    history: list[EpochRecord]  # of the first fold

    @property
    def loss(self) -> float:
        return float(self.losses[:, 0].sum() / (self.losses[:, 1].sum() or 1))

    def clearly_beats(self, other: "Trial") -> bool:
        """Say whether the gain is more than its paired standard error."""
        ours, theirs = (
            (trial.losses[:, 0] - trial.loss * trial.losses[:, 1]) / (trial.losses[:, 1].sum() or 1)
            for trial in (self, other)
        )
        return bool(other.loss - self.loss > np.linalg.norm(ours - theirs))


def best_of(trials: Iterable[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.loss)


class _Reached(NamedTuple):
    """Where a trial ended on one fold."""

    weights: Floats
    optimiser: Optimiser


@dataclass
class Tuner:
    options: TrainingOptions
    folds: list[TuningFold]
    initial: Floats
    batch_size: int
    trials: dict[Stage, Trial] = field(default_factory=dict)
    best_weights: Floats | None = None  # of the best trial's first fold, in case of Ctrl-C
    _best: list[_Reached] = field(default_factory=list)
    _warm: tuple[Trial, list[_Reached]] | None = None

    def go_on_from_best(self) -> Trial:
        """Return the best trial so far, and make it the warm start of all that follow."""
        self._warm = best_of(self.trials.values()), self._best
        return self._warm[0]

    def attempt(self, stage: Stage) -> Trial:
        if stage in self.trials:
            return self.trials[stage]
        options, reached, histories, losses = self.options, [], [], []
        for number, (train, held_out) in enumerate(self.folds):
            weights, optimiser = (
                deepcopy(self._warm[1][number])
                if self._warm
                else (self.initial, Optimiser(self.initial, train.size))
            )
            trainer = Trainer(
                train, held_out, self.batch_size, options.seed, options.jobs, options.progress
            )
            reached.append(_Reached(trainer.run([stage], weights, optimiser), optimiser))
            if trainer.interrupted:
                self.best_weights = self.best_weights if self.trials else reached[0].weights
                raise KeyboardInterrupt
            losses.append(prediction_losses(held_out, reached[-1].weights, self.batch_size))
            histories.append(trainer.history)
        trial = self.trials[stage] = self._summarise(stage, np.concatenate(losses), histories)
        note(
            f"{stage.surrogate} by {stage.optimiser} at {stage.rate:.2g}: dev loss {trial.loss:.4f}"
        )
        if trial is best_of(self.trials.values()):
            self._best, self.best_weights = reached, reached[0].weights
        return trial

    def _summarise(self, stage: Stage, losses: Floats, histories: list[list[EpochRecord]]) -> Trial:
        epochs = [max(r["epoch"] for r in history if r["best"]) for history in histories]
        stage = replace(stage, epochs=round(float(np.mean(epochs))), patience=None)
        if self._warm is None:
            return Trial([stage], losses, histories[0])
        history = [record | {"stage": 1} for record in histories[0]]
        return Trial([*self._warm[0].stages, stage], losses, [*self._warm[0].history, *history])

    def climb(self, stage_at: Callable[[float], Stage], rate: float) -> Trial:
        """Lower the rate while that clearly helps, or else raise it while that does."""
        tried = [self.attempt(stage_at(rate))]
        for factor in 1 / _RATE_STEP, _RATE_STEP:
            before = tried[0]
            for steps in range(1, _MOST_RATE_STEPS + 1) if before.loss else ():
                tried.append(self.attempt(stage_at(rate * factor**steps)))
                if not tried[-1].clearly_beats(before):
                    break
                before = tried[-1]
            if before is not tried[0]:
                break
        return best_of(tried)

    @property
    def results(self) -> list[SweepResult]:
        names = "surrogate", "optimiser", "rate", "epochs"
        return [
            ({name: getattr(trial.stages[-1], name) for name in names}, trial.loss)
            for trial in self.trials.values()
        ]
