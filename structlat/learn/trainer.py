"""Training: stages of epochs of small batches, with early stopping on the dev task loss."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from structlat.cluster import Cluster
from structlat.learn import probit, shards
from structlat.learn.checkpoint import Checkpoint, Progress
from structlat.learn.mixing import Mixer
from structlat.learn.optimiser import Optimiser
from structlat.learn.passes import Pass
from structlat.learn.shards import Shards
from structlat.learn.stage import Stage
from structlat.parallel import blocks, chunked, workers
from structlat.ragged import Array
from structlat.structures.questions import Structure

Record = dict[str, Any]


def mean_loss(structure: Structure, weights: Array, block: int, jobs: int = 1) -> float:
    """The task loss of the predictions, in errors an example."""

    def errors(examples: Array) -> float:
        return float(structure.score(examples, weights).best().losses.sum())

    with workers(jobs) as mapper:
        return sum(mapper(errors, blocks(structure.size, block))) / structure.size


@dataclass
class Trainer:
    data: Structure | Shards
    dev: Structure | None
    batch: int
    seed: int = 0
    jobs: int = 1
    progress: bool = False
    centre: Array | None = None
    checkpoint: Checkpoint | None = None
    cluster: Cluster | None = None
    history: list[Record] = field(default_factory=list)
    interrupted: bool = field(default=False, init=False)

    def run(self, stages: Sequence[Stage], weights: Array) -> Array:
        """The best weights of the last stage; after Ctrl-C, the best so far."""
        optimiser, saver = Optimiser(weights, self.data.size, self.centre), self.checkpoint
        progress = (saver and saver.restore(optimiser)) or Progress(weights)
        self.history = progress.history
        mixer = Mixer(self.cluster, shards.template_of(self.data)) if self.cluster else None
        with self._catching_interrupts():
            while progress.stage < len(stages) and not self.interrupted:
                self._advance(stages[progress.stage], progress, optimiser, mixer)
                if saver and not self.interrupted:
                    saver.offer(progress, optimiser)
        return progress.best

    @contextmanager
    def _catching_interrupts(self) -> Iterator[None]:
        """Note the first Ctrl-C, to stop between batches. A second one is not caught."""

        def note(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        ours = threading.current_thread() is threading.main_thread()
        ours &= signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if ours:
            signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    def _advance(
        self, stage: Stage, progress: Progress, optimiser: Optimiser, mixer: Mixer | None
    ) -> None:
        """One epoch, and the choice of whether its stage goes on."""
        started, epoch = time.perf_counter(), progress.epoch + 1
        if epoch == 1:
            optimiser.restart(progress.best)
            progress.best_loss, progress.frozen, progress.sigma = None, None, 0.0
            if stage.surrogate.startswith("probit"):
                progress.sigma = stage.sigma or probit.sigma_for(
                    shards.sample_of(self.data), optimiser.weights, stage.noise, stage.loss_scale
                )
        if stage.cccp and (epoch - 1) % stage.cccp == 0:
            progress.frozen = optimiser.current(stage)
        title, loss = f"{stage.surrogate} {epoch}/{stage.epochs}", None
        with tqdm(
            desc=title, total=self.data.size, unit="", file=sys.stderr, disable=not self.progress
        ) as bar:
            rng = np.random.default_rng([self.seed, progress.stage, epoch])
            plan = Pass(stage, self.batch, self.jobs, progress.sigma, progress.frozen)
            record = self._epoch(plan, optimiser, mixer, rng, bar.update)
            if self.interrupted:
                progress.best = progress.best if self.history else optimiser.current(stage)
                return
            weights = optimiser.current(stage, self.jobs)
            if self.dev is not None:
                loss = mean_loss(self.dev, weights, self.batch, self.jobs)
                bar.set_postfix_str(f"dev loss {loss:.4f}, {record['exact']:.1%} exact steps")
        if loss is None or progress.best_loss is None or loss <= progress.best_loss:
            progress.best_loss, progress.best_epoch = loss, epoch
        kept = stage.patience is None or (loss or 0) <= (progress.best_loss or 0) * (
            1 + stage.tolerance
        )
        progress.best, progress.epoch = weights if kept else progress.best, epoch
        place = {"stage": progress.stage, "surrogate": stage.surrogate, "epoch": epoch}
        self.history.append(
            place
            | record
            | {"dev_loss": loss, "best": kept, "seconds": time.perf_counter() - started}
        )
        if epoch == stage.epochs or epoch - progress.best_epoch >= (stage.patience or np.inf):
            progress.stage, progress.epoch = progress.stage + 1, 0

    def _epoch(
        self,
        plan: Pass,
        optimiser: Optimiser,
        mixer: Mixer | None,
        rng: np.random.Generator,
        advance: Callable[[int], object],
    ) -> Record:
        def go_on(done: int) -> bool:
            advance(done)
            return not self.interrupted

        ways, tally = mixer.ways if mixer else 1, np.zeros(3)
        parts, template = shards.shuffled_parts(self.data, ways, rng), shards.template_of(self.data)
        pool = None if mixer else plan.noise(self.data.dimension, rng)
        for own in chunked(parts, ways):
            if mixer:
                tally += mixer.round(plan, own, optimiser, rng)
                advance(sum(len(part.examples) for part in own))
            else:
                tally += plan.run(
                    own[0].structure(template), own[0].examples, optimiser, pool, go_on
                )
            own.clear()  # before the next shards are read
            if self.interrupted:
                break
        total, counted, exact = tally.tolist()
        return {"objective": total / max(counted, 1), "exact": exact / max(counted, 1)}
