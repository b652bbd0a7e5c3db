"""One run of a task's stages: hold some examples out, train, and train again on all of them."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from structlat.cluster import connected
from structlat.errors import StructlatError, note
from structlat.io.outputs import checkpoint_outputs
from structlat.learn.checkpoint import Checkpoint
from structlat.learn.planning import as_in_the_theorems
from structlat.learn.shards import Shards
from structlat.learn.trainer import Trainer
from structlat.learn.training_set import TrainingSet
from structlat.memory import return_free_memory
from structlat.ragged import Floats, Ints
from structlat.search.structure import Structure
from structlat.values.options import TrainingOptions
from structlat.values.stage import Stage
from structlat.values.trained import EpochRecord

Result = TypeVar("Result")

_FEWEST_TO_HOLD_OUT = 40
_MOST_HELD_OUT = 1000


class Unseen(NamedTuple):
    """Examples, with weights that were not trained on them. Confidences are calibrated on these."""

    data: Structure
    weights: Floats


@dataclass(frozen=True)
class Run:
    """What training has given so far."""

    weights: Floats
    history: list[EpochRecord]
    interrupted: bool = False  # by Ctrl-C
    dev: Unseen | None = None  # the user's dev set, or else the examples that were held out
    folds: Sequence[Unseen] = ()  # those of a stacking stage that had no dev set

    @property
    def unseen(self) -> Sequence[Unseen]:
        return self.folds or ([self.dev] if self.dev else [])


def train(
    options: TrainingOptions, stages: list[Stage], examples: TrainingSet, dev: Structure | None
) -> Run:
    """Run the stages. Without `dev`, some examples are held out to choose when to stop."""
    held_out, kept = choose_held_out(stages, examples, dev is not None, options.seed)
    if len(held_out):
        note(f"Holding out {len(held_out):,} of {examples.size:,} examples to choose when to stop.")
    data, held_out_data, initial, batch_size = examples.split(held_out, kept)
    dev, seed, scheduler = dev or held_out_data, options.seed, options.scheduler
    if options.l2 == "theorem":
        size = data.size if isinstance(data, Shards) else examples.size
        stages = [*stages[:-1], as_in_the_theorems(stages[-1], size)]
    checkpoints: Sequence[Checkpoint | None] = [None, None]
    if options.checkpoint:
        hashed = (data.template, data.parts.checksum) if isinstance(data, Shards) else data
        digest = Checkpoint.digest(stages, initial, hashed, dev, batch_size, seed)
        checkpoints = [Checkpoint(p, digest) for p, _ in checkpoint_outputs(options.checkpoint)]

    with nullcontext() if scheduler is None else connected(scheduler) as cluster:
        trainer = Trainer(data, dev, batch_size, seed, options.jobs, options.progress)
        trainer.checkpoint, trainer.cluster = checkpoints[0], cluster
        weights = trainer.run(stages, initial)
        unseen = None if dev is None else Unseen(dev, weights)
        run = Run(weights, trainer.history, trainer.interrupted, unseen)
        if examples.refit and len(held_out) and not run.interrupted:
            try:
                note("Training again on all the examples.")
                data, _, initial, _ = examples.split(np.arange(0), np.arange(examples.size))
                again = replace(trainer, data=data, dev=None, checkpoint=checkpoints[1])
                run = replace(run, weights=again.run_again(stages, run.history, initial))
            except KeyboardInterrupt:
                run = replace(run, interrupted=True)
    if not np.isfinite(run.weights).all():
        raise StructlatError("training diverged: lower the rate, or scale the features down")
    return run


def train_for_pruning(
    options: TrainingOptions,
    stages: list[Stage],
    examples: TrainingSet,
    has_dev: bool,
    stage: Stage,
) -> Floats:
    """Run one stage, without the examples that `train` will hold out from `stages`."""
    parts = choose_held_out(stages, examples, has_dev, options.seed)
    data, _, weights, batch_size = examples.split(*parts)
    trainer = Trainer(data, None, batch_size, options.seed, options.jobs, options.progress)
    return trainer.run_whole([stage], weights)


def choose_held_out(
    stages: list[Stage], examples: TrainingSet, has_dev: bool, seed: int
) -> list[Ints]:
    """Return the indices of the examples to hold out, which may be none, and of the others."""
    count, size = 0, examples.size
    stops_early = any(stage.patience for stage in stages)
    if not has_dev and stops_early and size >= _FEWEST_TO_HOLD_OUT:
        count = min(size // (10 if examples.refit else 20), _MOST_HELD_OUT)
    return np.split(np.random.default_rng(seed).permutation(size), [count])


def calibrate(run: Run, fit: Callable[[Run], Result]) -> tuple[Run, Result | None]:
    """Call `fit`, so that a first Ctrl-C costs only its result, and not the trained weights."""
    return_free_memory()
    try:
        return run, fit(run)
    except KeyboardInterrupt:
        if run.interrupted:
            raise
        return replace(run, interrupted=True), None
