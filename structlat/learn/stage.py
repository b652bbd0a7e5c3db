"""One stage of training, and the stages that a surrogate's name stands for."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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
    tolerance: float = 0.0  # a later epoch is kept if its dev loss is within this share of the best

    def __post_init__(self) -> None:
        check_choice("surrogate", self.surrogate, SURROGATES)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        if self.optimiser == "arow" and self.surrogate in _MARGINLESS:
            raise StructlatError(f"arow needs a margin, which {self.surrogate} does not have")
        for name in ("epochs", "rate", "loss_scale", "noise", "sigma", "samples", "patience"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise StructlatError(f"{name} must be a positive number, not {value}")
        for name in ("l2", "cccp", "tolerance"):
            if isinstance(getattr(self, name), str) or not 0 <= getattr(self, name) < math.inf:
                raise StructlatError(f"{name} must be zero or more, not {getattr(self, name)}")


class Defaults(NamedTuple):
    """A task's tuned stages, from which those of every other surrogate follow."""

    warm: Stage | None  # None where the task makes its own warm start
    final: Stage
    gradient_rate: float  # AdaGrad's, for surrogates without a margin
    unbiased_rate: float | None = None  # for `probit-unbiased`; by default far smaller


def plan(defaults: Defaults, surrogate: str | None) -> list[Stage]:
    """The stages that train a surrogate well; the ramp and probit families need a warm start."""
    warm, final = [defaults.warm] if defaults.warm else [], defaults.final
    surrogate = surrogate or final.surrogate
    check_choice("surrogate", surrogate, SURROGATES)
    changes: dict[str, Any] = {"surrogate": surrogate}
    if surrogate in _MARGINLESS:
        changes |= {"optimiser": "adagrad", "rate": defaults.gradient_rate}
    if surrogate == "probit-unbiased":
        changes["rate"] = defaults.unbiased_rate or defaults.gradient_rate / 200
    if surrogate == "direct":
        changes["loss_scale"] = final.loss_scale / 2
    if surrogate in _COLD:
        return [replace(final, epochs=sum(stage.epochs for stage in [*warm, final]), **changes)]
    return [*warm, replace(final, **changes)]
