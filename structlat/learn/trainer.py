"""Training: stages of epochs of small batches, with early stopping on the dev task loss."""

import sys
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
    history: list[Record] = field(default_factory=list)

    def run(self, stages: Sequence[Stage], weights: Array) -> Array:
        """The best weights of the last stage."""
        optimiser = Optimiser(weights, self.data.size, self.centre)
        with workers(self.jobs) as mapper:
            for number, stage in enumerate(stages):
                optimiser.restart(weights)
                weights = self._stage(number, stage, optimiser, mapper)
        return weights

    def _stage(self, number: int, stage: Stage, optimiser: Optimiser, mapper: Map) -> Array:
        sigma = 0.0
        if stage.surrogate.startswith("probit"):
            sigma = stage.sigma or probit.sigma_for(
                self.data, optimiser.weights, stage.noise, stage.loss_scale
            )
        best, best_loss, best_epoch, frozen = optimiser.weights, np.inf, 0, None
        for epoch in range(1, stage.epochs + 1):
            started = time.perf_counter()
            if stage.cccp and (epoch - 1) % stage.cccp == 0:
                frozen = optimiser.current(stage)
            title = f"{stage.surrogate} {epoch}/{stage.epochs}"
            with tqdm(
                desc=title,
                total=self.data.size,
                unit="",
                file=sys.stderr,
                disable=not self.progress,
            ) as bar:
                rng = np.random.default_rng([self.seed, number, epoch])
                record = self._epoch(stage, optimiser, sigma, frozen, rng, mapper, bar.update)
                weights, loss = optimiser.current(stage), None
                if self.dev is not None:
                    loss = mean_loss(self.dev, weights, self.batch, mapper)
                    bar.set_postfix_str(f"dev loss {loss:.4f}, {record['exact']:.1%} exact steps")
            if loss is None or loss <= best_loss:
                best_loss, best_epoch = np.inf if loss is None else loss, epoch
            kept = (
                loss is None or stage.patience is None or loss <= best_loss * (1 + stage.tolerance)
            )
            best = weights if kept else best
            self.history.append(
                {
                    "stage": number,
                    "surrogate": stage.surrogate,
                    "epoch": epoch,
                    **record,
                    "dev_loss": loss,
                    "best": kept,
                    "seconds": time.perf_counter() - started,
                }
            )
            if stage.patience is not None and epoch - best_epoch >= stage.patience:
                break
        return best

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
