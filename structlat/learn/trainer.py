"""Training: stages of epochs of small batches, with early stopping on the dev task loss."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from structlat.cluster import Cluster
from structlat.learn import probit, shards
from structlat.learn.checkpoint import Checkpoint, Progress
from structlat.learn.optimiser import Optimiser
from structlat.learn.passes import Mixer, Pass
from structlat.learn.shards import Shards
from structlat.learn.surrogates import surrogate_named
from structlat.memory import return_free_memory
from structlat.parallel import batched, index_blocks, thread_map
from structlat.ragged import Floats, Ints
from structlat.search.structure import Structure
from structlat.values.stage import Stage
from structlat.values.trained import EpochRecord


def prediction_losses(structure: Structure, weights: Floats, block: int, jobs: int = 1) -> Floats:
    """Return (examples, 2): each prediction's errors and 1, or its terms of the metric's ratio."""

    def measure(examples: Ints) -> Floats:
        found = structure.score(examples, weights).best()
        if found.ratios is None:
            return np.column_stack([found.losses, np.ones(len(examples))])
        return found.ratios

    with thread_map(jobs) as mapper:
        return np.concatenate(
            [np.zeros((0, 2)), *mapper(measure, index_blocks(structure.size, block))]
        )


def mean_loss(structure: Structure, weights: Floats, block: int, jobs: int = 1) -> float:
    """Return the task loss of the predictions: errors an example, or the metric's own ratio."""
    errors, size = prediction_losses(structure, weights, block, jobs).sum(0)
    return float(errors / size) if size else 0.0


@dataclass
class Trainer:
    data: Structure | Shards
    dev: Structure | None
    batch_size: int
    seed: int = 0
    jobs: int = 1
    progress: bool = False
    centre: Floats | None = None  # what L2 pulls toward; zero if None
    checkpoint: Checkpoint | None = None
    cluster: Cluster | None = None
    expected_loss: float | None = None  # stands for the dev loss, where there is none
    history: list[EpochRecord] = field(default_factory=list)
    interrupted: bool = field(default=False, init=False)
    _is_whole: bool = field(default=False, init=False)  # whether only a finished run is of use

    def run(
        self, stages: Sequence[Stage], weights: Floats, optimiser: Optimiser | None = None
    ) -> Floats:
        """Return the best weights of the last stage or, after Ctrl-C, the best so far.

        The `optimiser` of an earlier run brings its step sizes with it.
        """
        return_free_memory()
        optimiser = optimiser or Optimiser(weights, self.data.size, self.centre)
        restored = self.checkpoint.restore(optimiser) if self.checkpoint else None
        progress = restored or Progress(weights)
        self.history = progress.history
        mixer = None
        if self.cluster:
            self.cluster.is_cancelled = lambda: self.interrupted
        with self._catching_interrupts():
            while progress.stage < len(stages) and not self.interrupted:
                changed = self._suit_costs_to_dev_loss()
                if self.cluster and (changed or mixer is None):
                    mixer = Mixer(self.cluster, shards.template_of(self.data))
                self._advance(stages[progress.stage], progress, optimiser, mixer)
                if self.checkpoint and not self.interrupted:
                    self.checkpoint.write_if_due(progress, optimiser)
        return progress.best

    def run_whole(self, stages: Sequence[Stage], weights: Floats) -> Floats:
        """Call `run`, and raise after Ctrl-C, for a caller with no use for part of a run."""
        self._is_whole = True
        weights = self.run(stages, weights)
        if self.interrupted:
            raise KeyboardInterrupt
        return weights

    def run_again(
        self, stages: Sequence[Stage], history: Sequence[EpochRecord], weights: Floats
    ) -> Floats:
        """Call `run_whole` for the epochs that an earlier run of these stages kept."""
        kept = {record["stage"]: record for record in history if record["best"]}
        self.expected_loss = kept[len(stages) - 1]["dev_loss"]
        stages = [replace(stage, epochs=kept[n]["epoch"]) for n, stage in enumerate(stages)]
        return self.run_whole(stages, weights)

    @property
    def _keeps_epochs(self) -> bool:
        """Whether an epoch before a stage's last could be the result."""
        return self.dev is not None or not self._is_whole

    def _suit_costs_to_dev_loss(self) -> bool:
        """Take Dinkelbach's step for a metric that is a ratio. Say whether the costs changed."""
        loss = self.history[-1]["dev_loss"] if self.history else None
        loss, before = self.expected_loss if loss is None else loss, self.data
        if loss is not None:
            self.data = shards.expecting(self.data, loss)
        return self.data is not before

    @contextmanager
    def _catching_interrupts(self) -> Iterator[None]:
        """Note the first Ctrl-C, to stop between batches. A second one is not caught."""

        def on_interrupt(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        ours = threading.current_thread() is threading.main_thread()
        ours &= signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if ours:
            signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    def _advance(
        self, stage: Stage, progress: Progress, optimiser: Optimiser, mixer: Mixer | None
    ) -> None:
        """Run one epoch, and choose whether its stage goes on."""
        from tqdm import tqdm  # which `predict` need not wait for

        started, epoch = time.perf_counter(), progress.epoch + 1
        if epoch == 1:
            self._begin_stage(stage, progress, optimiser)
        if stage.cccp and (epoch - 1) % stage.cccp == 0:
            progress.frozen = optimiser.current(stage)
        rng = np.random.default_rng([self.seed, progress.stage, epoch])
        plan = Pass(stage, self.batch_size, self.jobs, progress.sigma, progress.frozen)
        title, dev_loss = f"{stage.surrogate} {epoch}/{stage.epochs}", None
        with tqdm(
            desc=title, total=self.data.size, unit="", file=sys.stderr, disable=not self.progress
        ) as bar:
            objective, exact = self._epoch(plan, optimiser, mixer, rng, bar.update)
            if self.interrupted:
                if not self.history:  # no epoch has ended, so part of one is the best there is
                    progress.best = optimiser.current(stage)
                return
            is_needed = self._keeps_epochs or epoch == stage.epochs
            weights = optimiser.current(stage, self.jobs) if is_needed else progress.best
            if self.dev is not None:
                dev_loss = mean_loss(self.dev, weights, self.batch_size, self.jobs)
                bar.set_postfix_str(f"dev loss {dev_loss:.4f}, {exact:.1%} exact steps")
        progress.epoch = epoch
        kept = _keep_if_good(weights, dev_loss, stage, progress)
        self.history.append(
            EpochRecord(
                stage=progress.stage,
                surrogate=stage.surrogate,
                epoch=epoch,
                objective=objective,
                exact=exact,
                dev_loss=dev_loss,
                best=kept,
                seconds=time.perf_counter() - started,
            )
        )
        if epoch == stage.epochs or epoch - progress.best_epoch >= (stage.patience or np.inf):
            progress.stage, progress.epoch = progress.stage + 1, 0

    def _begin_stage(self, stage: Stage, progress: Progress, optimiser: Optimiser) -> None:
        optimiser.restart(progress.best, self.jobs)
        if not self._keeps_epochs:  # which saves the memory of one copy of the weights
            progress.best = progress.best[:0].copy()
        progress.best_loss = progress.frozen = None
        progress.sigma = 0.0
        if surrogate_named(stage.surrogate).noisy_step is not None:
            progress.sigma = stage.sigma or probit.sigma_for(
                shards.sample_of(self.data), optimiser.weights, stage.noise, stage.loss_scale
            )

    def _epoch(
        self,
        plan: Pass,
        optimiser: Optimiser,
        mixer: Mixer | None,
        rng: np.random.Generator,
        advance_bar: Callable[[int], object],
    ) -> tuple[float, float]:
        """Return the mean of the surrogate, and the share of steps whose searches were exact."""

        def go_on(done: int) -> bool:
            advance_bar(done)
            return not self.interrupted

        workers = mixer.workers if mixer else 1
        shuffled = shards.shuffled_parts(self.data, workers, rng)
        template = shards.template_of(self.data)
        pool = None if mixer else plan.noise(template, rng)
        totals = np.zeros(3)
        for parts in batched(shuffled, workers):
            if mixer:
                try:
                    totals += mixer.round(plan, parts, optimiser, rng)
                except KeyboardInterrupt:  # the cluster gave up the round, and mixed none of it
                    self.interrupted = True
                advance_bar(sum(len(part.examples) for part in parts))
            else:
                totals += plan.run(
                    parts[0].structure(template), parts[0].examples, optimiser, pool, go_on
                )
            parts.clear()  # frees these shards before the next are read
            if self.interrupted:
                break
        objective, steps, exact_steps = totals.tolist()
        return objective / max(steps, 1), exact_steps / max(steps, 1)


def _keep_if_good(
    weights: Floats, dev_loss: float | None, stage: Stage, progress: Progress
) -> bool:
    """Note an epoch's dev loss, and say whether its weights replace those kept so far."""
    if dev_loss is None or progress.best_loss is None or dev_loss <= progress.best_loss:
        progress.best_loss, progress.best_epoch = dev_loss, progress.epoch
    elif stage.patience is not None and dev_loss > progress.best_loss * (1 + stage.tolerance):
        return False
    progress.best = weights
    return True
