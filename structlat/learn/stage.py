"""One stage of training, and the stages that a surrogate's name stands for."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from structlat.errors import StructlatError, check_choice

SURROGATES = (
    "perceptron",
    "hinge",
    "log",
    "ramp",
    "ramp-good",
    "ramp-both",
    "direct",
    "orbit",
    "probit",
    "probit-unbiased",
)
OPTIMISERS = ("sgd", "adagrad", "arow")
# AROW steps until a margin is met, and these surrogates have none.
_MARGINLESS = ("perceptron", "orbit", "log", "probit-unbiased")
_COLD = ("perceptron", "orbit", "log", "hinge")


@dataclass(frozen=True)
class Stage:
    """A run of epochs on one surrogate. It starts from the best weights of the stage before."""

    surrogate: str
    epochs: int = 10
    optimiser: str = "adagrad"
    rate: float = 0.1
    l2: float = 0.0  # lambda in  sum of losses + lambda / 2 * |w|^2
    loss_scale: float = 1.0  # the score that one error is worth; epsilon for `direct` and `probit`
    noise: float = 0.3  # probit's deviation of the margin of one error
    sigma: float | None = None  # probit's deviation of each weight, in place of `noise`
    samples: int = 1  # probit's draws for each example; antithetic pairs if unbiased
    cccp: int = 0  # epochs for which the "pull up" term stays frozen
    average: bool = True
    patience: int | None = 3  # epochs without a better dev loss; None keeps the last epoch

    def __post_init__(self) -> None:
        check_choice("surrogate", self.surrogate, SURROGATES)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        if self.optimiser == "arow" and self.surrogate in _MARGINLESS:
            raise StructlatError(f"arow needs a margin, which {self.surrogate} does not have")
        for name in ("epochs", "rate", "loss_scale", "noise", "sigma", "samples", "patience"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise StructlatError(f"{name} must be a positive number, not {value}")
        for name in ("l2", "cccp"):
            if not 0 <= getattr(self, name) < math.inf:
                raise StructlatError(f"{name} must be zero or more, not {getattr(self, name)}")


class Defaults(NamedTuple):
    """A task's tuned stages, from which those of every other surrogate follow."""

    warm: Stage
    final: Stage
    gradient_rate: float  # AdaGrad's, for surrogates without a margin


def plan(defaults: Defaults, surrogate: str | None, warm_start: bool) -> list[Stage]:
    """The stages that train a surrogate well; the ramp and probit families need a warm start."""
    surrogate = surrogate or defaults.final.surrogate
    check_choice("surrogate", surrogate, SURROGATES)
    if surrogate in _COLD:
        epochs = defaults.warm.epochs + defaults.final.epochs
        if surrogate in (defaults.warm.surrogate, "hinge"):
            like = defaults.warm if surrogate == defaults.warm.surrogate else defaults.final
            return [replace(like, surrogate=surrogate, epochs=epochs)]
        return [Stage(surrogate, epochs, "adagrad", defaults.gradient_rate)]
    if surrogate == "probit-unbiased":
        last = Stage(surrogate, defaults.final.epochs, "adagrad", defaults.gradient_rate / 200)
    else:
        last = replace(defaults.final, surrogate=surrogate)
    if surrogate == "direct":
        last = replace(last, loss_scale=last.loss_scale / 2)
    return [defaults.warm, last] if warm_start else [last]
