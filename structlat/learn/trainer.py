"""Training: stages of epochs of small batches, with early stopping on the dev task loss."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from structlat.learn import probit, surrogates
from structlat.learn.checkpoint import Checkpoint, Progress
from structlat.learn.optimiser import Optimiser
from structlat.learn.stage import Stage
from structlat.learn.surrogates import Step
from structlat.ragged import Array
from structlat.structures.questions import Noise, Structure

Map = Callable[..., Iterator[Any]]
Record = dict[str, Any]


@contextmanager
def workers(jobs: int) -> Iterator[Map]:
    """An ordered `map` over `jobs` threads. Kernels release the GIL."""
    if jobs == 1:
        yield map
    else:
        with ThreadPoolExecutor(jobs) as pool:
            yield pool.map


def blocks(count: int, size: int) -> list[Array]:
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


def mean_loss(structure: Structure, weights: Array, block: int, mapper: Map = map) -> float:
    """The task loss of the predictions, in errors an example."""

    def errors(examples: Array) -> float:
        return float(structure.score(examples, weights).best().losses.sum())

    return sum(mapper(errors, blocks(structure.size, block))) / structure.size


@dataclass
class Trainer:
    """Examples of a batch are decoded under the same weights and then applied one by one."""

    data: Structure
    dev: Structure | None
    batch: int
    seed: int = 0
    jobs: int = 1
    progress: bool = False
    centre: Array | None = None
    checkpoint: Checkpoint | None = None
    history: list[Record] = field(default_factory=list)
    interrupted: bool = field(default=False, init=False)

    def run(self, stages: Sequence[Stage], weights: Array) -> Array:
        """The best weights of the last stage; after Ctrl-C, the best so far."""
        optimiser, saver = Optimiser(weights, self.data.size, self.centre), self.checkpoint
        progress = (saver and saver.restore(optimiser)) or Progress(weights)
        self.history = progress.history
        with workers(self.jobs) as mapper, self._catching_interrupts():
            while progress.stage < len(stages) and not self.interrupted:
                self._advance(stages[progress.stage], progress, optimiser, mapper)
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

    def _advance(self, stage: Stage, progress: Progress, optimiser: Optimiser, mapper: Map) -> None:
        """One epoch, and the choice of whether its stage goes on."""
        started, epoch = time.perf_counter(), progress.epoch + 1
        if epoch == 1:
            optimiser.restart(progress.best)
            progress.best_loss, progress.frozen, progress.sigma = None, None, 0.0
            if stage.surrogate.startswith("probit"):
                progress.sigma = stage.sigma or probit.sigma_for(
                    self.data, optimiser.weights, stage.noise, stage.loss_scale
                )
        if stage.cccp and (epoch - 1) % stage.cccp == 0:
            progress.frozen = optimiser.current(stage)
        title, loss = f"{stage.surrogate} {epoch}/{stage.epochs}", None
        with tqdm(
            desc=title, total=self.data.size, unit="", file=sys.stderr, disable=not self.progress
        ) as bar:
            rng = np.random.default_rng([self.seed, progress.stage, epoch])
            record = self._epoch(
                stage, optimiser, progress.sigma, progress.frozen, rng, mapper, bar.update
            )
            if self.interrupted:
                progress.best = progress.best if self.history else optimiser.current(stage)
                return
            weights = optimiser.current(stage)
            if self.dev is not None:
                loss = mean_loss(self.dev, weights, self.batch, mapper)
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
        stage: Stage,
        optimiser: Optimiser,
        sigma: float,
        frozen: Array | None,
        rng: np.random.Generator,
        mapper: Map,
        advance: Callable[[int], object],
    ) -> Record:
        order = rng.permutation(self.data.size)
        pool = probit.NoisePool(self.data.dimension, rng) if sigma else None
        total, counted, exact = 0.0, 0, 0
        for start in range(0, len(order), self.batch):
            examples = order[start : start + self.batch]
            noises = [pool.draw(sigma) for _ in range(stage.samples)] if pool else [None]
            parts = np.array_split(examples, min(self.jobs, len(examples)))
            work = [(part, noise) for noise in noises for part in parts]
            find_step = partial(self._step, stage, optimiser.weights, frozen)
            for step in list(mapper(find_step, *zip(*work, strict=True))):
                optimiser.apply(stage, step, 1 / len(noises))
                usable = step.values < np.inf
                total += step.values[usable].sum()
                counted += int(usable.sum())
                exact += int(step.exact[usable].sum())
            optimiser.regularise(stage, now=start + self.batch >= len(order))
            advance(len(examples))
            if self.interrupted:
                break
        return {
            "objective": float(total / max(counted, 1)),
            "exact": exact / max(counted, 1),
        }

    def _step(
        self,
        stage: Stage,
        weights: Array,
        frozen: Array | None,
        examples: Array,
        noise: Noise | None,
    ) -> Step:
        if noise is None:
            anchor = None if frozen is None else self.data.score(examples, frozen)
            scored = self.data.score(examples, weights)
            return surrogates.step(
                surrogates.TABLE[stage.surrogate], scored, stage.loss_scale, anchor
            )
        if stage.surrogate == "probit":
            return probit.direct_step(self.data, examples, weights, noise, stage.loss_scale)
        return probit.unbiased_step(self.data, examples, weights, noise)
