"""Surrogate losses. Each step pushes the features of one answer down and pulls another's up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from structlat import bounds, registry
from structlat.arguments import check_choice
from structlat.ragged import Bools, Floats, Ints
from structlat.search.structure import Answer, Directions, Noise, Scored, Structure


class Query(NamedTuple):
    """One question for a structure."""

    ask: Callable[[Scored, float], Answer]  # takes the signed scale of the loss
    user_method: str  # the method that a `StructuredModel`'s structure needs to answer it
    loss_sign: int = 0  # of the loss inside the argmax

    def answer(self, scored: Scored, loss_scale: float) -> Answer:
        return self.ask(scored, self.loss_sign * loss_scale)


BEST = Query(lambda scored, scale: scored.best(scale), "best")
LOSS_AUGMENTED = Query(BEST.ask, "best_with_loss", loss_sign=1)
LOSS_DIMINISHED = Query(BEST.ask, "best_with_loss", loss_sign=-1)
CONSTRAINED = Query(lambda scored, _: scored.best_given(), "best_given")
SUM = Query(lambda scored, _: scored.total(given=False), "total")
CONSTRAINED_SUM = Query(lambda scored, _: scored.total(given=True), "total_given")


class Step(NamedTuple):
    """What one batch asks of the optimiser. `factors * directions` is the negative gradient."""

    directions: Directions
    factors: Floats
    margins: Floats  # the least that weights.direction should be, for AROW
    values: Floats  # the surrogate; inf where the reference is out of reach
    exact: Bools


@dataclass(frozen=True)
class Surrogate:
    """All that the trainer and the tasks know of a surrogate."""

    push_down: Query
    pull_up: Query
    # Multiplies each example's step. It takes the losses of `push_down`'s answers, and loss_scale.
    step_factor: Callable[[Floats, float], Floats | float] = lambda losses, loss_scale: 1.0
    # True if at zero weights nothing pulls toward the reference.
    needs_warm_start: bool = False
    # AROW steps until a margin is met, so it cannot train a surrogate that has none.
    has_margin: bool = True
    # Multiplies a task's tuned `loss_scale`.
    relative_loss_scale: float = 1.0
    # For `l2="theorem"`: the L2 strength for a number of examples.
    l2_schedule: Callable[[int], float] | None = None
    # Whether the paper's theorem is about this very surrogate, and not only about its kin.
    has_theorem: bool = False
    # False if the task loss plays no part in a step.
    uses_task_loss: bool = True
    # Takes the place of `step`, for a surrogate that is an expectation over noisy weights.
    # Its arguments are (structure, examples, weights, noise, loss_scale).
    noisy_step: Callable[[Structure, Ints, Floats, Noise, float], Step] | None = None
    # True if the gradient estimate is so noisy that the rate must be tiny.
    high_variance: bool = False

    def value(self, scored: Scored, loss_scale: float) -> Floats:
        """Return each example's value. Where a search gave up, its proven gap is added."""
        _, down, _, values = self._compare(scored, loss_scale, None)
        return values if down.gaps is None else values + down.gaps

    def step(self, scored: Scored, loss_scale: float, frozen: Scored | None = None) -> Step:
        """Return a batch's step. With `frozen`, as in CCCP, other weights answer `pull_up`."""
        up, down, factors, values = self._compare(scored, loss_scale, frozen)
        exact = np.ones(len(values), bool)
        for answer in (up, down):
            if answer.gaps is not None:
                exact &= answer.gaps == 0
        margins = loss_scale * (down.losses - up.losses)
        return Step(scored.difference(up, down), factors, margins, values, exact)

    def _compare(
        self, scored: Scored, loss_scale: float, frozen: Scored | None
    ) -> tuple[Answer, Answer, Floats, Floats]:
        """Return the two answers, the factors of the step, and the surrogate's values."""
        down = self.push_down.answer(scored, loss_scale)
        up = self.pull_up.answer(frozen or scored, loss_scale)
        usable = np.isfinite(up.scores) & np.isfinite(down.scores)
        factors = usable.astype(np.float64) * self.step_factor(down.losses, loss_scale)
        gap = np.subtract(down.scores, up.scores, out=np.zeros(len(usable)), where=usable)
        loss_terms = self.push_down.loss_sign * down.losses - self.pull_up.loss_sign * up.losses
        values = np.where(usable, factors * (gap + loss_scale * loss_terms), np.inf)
        return up, down, factors, values


PERCEPTRON = Surrogate(BEST, CONSTRAINED, has_margin=False, uses_task_loss=False)
ORBIT = replace(PERCEPTRON, step_factor=lambda losses, loss_scale: losses, uses_task_loss=True)
HINGE = Surrogate(LOSS_AUGMENTED, CONSTRAINED)
LOG = Surrogate(SUM, CONSTRAINED_SUM, has_margin=False, uses_task_loss=False)
RAMP = Surrogate(
    LOSS_AUGMENTED, BEST, needs_warm_start=True, l2_schedule=bounds.ramp_schedule, has_theorem=True
)
RAMP_GOOD = replace(RAMP, push_down=BEST, pull_up=LOSS_DIMINISHED, has_theorem=False)
RAMP_BOTH = replace(RAMP, pull_up=LOSS_DIMINISHED, has_theorem=False)
DIRECT = Surrogate(
    LOSS_AUGMENTED,
    BEST,
    step_factor=lambda losses, loss_scale: 1 / loss_scale,
    needs_warm_start=True,
    relative_loss_scale=0.5,
)


def surrogate_named(name: str) -> Surrogate:
    check_choice("surrogate", name, registry.SURROGATES)
    return registry.resolve(registry.SURROGATES[name])
