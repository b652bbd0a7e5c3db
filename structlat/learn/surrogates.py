"""Every surrogate but probit, as the difference of two answers of a structure."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from structlat.ragged import Array
from structlat.structures.questions import Answer, Directions, Scored


class Question(NamedTuple):
    ask: Callable[[Scored, float], Answer]
    sign: int = 0  # of the loss inside the argmax

    def answer(self, scored: Scored, scale: float) -> Answer:
        return self.ask(scored, self.sign * scale)


BEST = Question(lambda scored, scale: scored.best(scale))
BAD, GOOD = BEST._replace(sign=1), BEST._replace(sign=-1)
GIVEN = Question(lambda scored, _: scored.best_given())
SUM = Question(lambda scored, _: scored.total(given=False))
SUM_GIVEN = Question(lambda scored, _: scored.total(given=True))


class Surrogate(NamedTuple):
    down: Question
    up: Question
    factor: Callable[[Array, float], Array | float] = lambda losses, scale: 1.0


TABLE = {
    "perceptron": Surrogate(BEST, GIVEN),
    "hinge": Surrogate(BAD, GIVEN),
    "log": Surrogate(SUM, SUM_GIVEN),
    "ramp": Surrogate(BAD, BEST),
    "ramp-good": Surrogate(BEST, GOOD),
    "ramp-both": Surrogate(BAD, GOOD),
    "direct": Surrogate(BAD, BEST, lambda losses, scale: 1 / scale),
    "orbit": Surrogate(BEST, GIVEN, lambda losses, scale: losses),
}


class Step(NamedTuple):
    """What one batch asks of the optimiser. `factors * directions` is the negative gradient."""

    directions: Directions
    factors: Array
    margins: Array  # the least that weights.direction should be, for AROW
    values: Array  # the surrogate; inf where the reference is out of reach
    exact: Array


def _compared(
    surrogate: Surrogate, scored: Scored, scale: float, frozen: Scored | None
) -> tuple[Answer, Answer, Array, Array]:
    """The two answers, the factors of the step, and the surrogate's values."""
    down = surrogate.down.answer(scored, scale)
    up = surrogate.up.answer(frozen or scored, scale)
    usable = np.isfinite(up.scores) & np.isfinite(down.scores)
    factors = usable * np.float64(surrogate.factor(down.losses, scale))
    gap = np.subtract(down.scores, up.scores, out=np.zeros(len(usable)), where=usable)
    gap += scale * (surrogate.down.sign * down.losses - surrogate.up.sign * up.losses)
    return up, down, factors, np.where(usable, factors * gap, np.inf)


def value(surrogate: Surrogate, scored: Scored, scale: float) -> Array:
    """The surrogate. Where a search gave up, its proven gap is added, so this is an upper bound."""
    _, down, _, values = _compared(surrogate, scored, scale, None)
    return values if down.gaps is None else values + down.gaps


def step(surrogate: Surrogate, scored: Scored, scale: float, frozen: Scored | None = None) -> Step:
    """With `frozen`, the "pull up" term is answered under other weights, as CCCP does."""
    up, down, factors, values = _compared(surrogate, scored, scale, frozen)
    exact = np.ones(len(values), bool)
    for answer in (up, down):
        if answer.gaps is not None:
            exact &= answer.gaps == 0
    margins = scale * (down.losses - up.losses)
    return Step(scored.difference(up, down), factors, margins, values, exact)
