"""One stage of training, and the records of a task's tuned stages."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from structlat import registry
from structlat.arguments import check_choice
from structlat.errors import StructlatError

OPTIMISERS = ("sgd", "adagrad", "arow")


@dataclass(frozen=True)
class Stage:
    """A run of epochs on one surrogate. It starts from the best weights of the stage before.

    Args:
        surrogate: The name of what is minimised, such as "hinge", "ramp" or "probit".
        epochs: The most passes over the data.
        optimiser: "sgd", "adagrad", or "arow" for a surrogate that has a margin.
        rate: The step size; for AROW, 1 / r.
        l2: Lambda in: sum of losses + lambda / 2 * |w|^2.
        loss_scale: The score that one error is worth; epsilon for `direct` and `probit`.
        noise: For probit, the deviation that the noise gives to the margin of one error.
        sigma: For probit, the deviation of each weight, in place of `noise`.
        samples: For probit, the draws for each example.
        cccp: The epochs for which the answer that is pulled up stays frozen; 0 for none.
        average: End with the mean of the stage's weights, and not the last.
        patience: The epochs without a better dev loss before stopping. None keeps the last epoch.
        tolerance: A later epoch is kept if its dev loss is within this share of the best.

    Example:
        >>> from structlat import Tagger
        >>> tagger = Tagger(stages=[Stage("hinge", epochs=2), Stage("ramp", epochs=4, rate=0.01)])
    """

    surrogate: str
    epochs: int = 10
    optimiser: str = "adagrad"
    rate: float = 0.1
    l2: float = 0.0
    loss_scale: float = 1.0
    noise: float = 0.3
    sigma: float | None = None
    samples: int = 1
    cccp: int = 0
    average: bool = True
    patience: int | None = 3
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        check_choice("surrogate", self.surrogate, registry.SURROGATES)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        for name in ("epochs", "rate", "loss_scale", "noise", "sigma", "samples", "patience"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise StructlatError(f"{name} must be a positive number, not {value}")
        for name in ("l2", "cccp", "tolerance"):
            value = getattr(self, name)
            if isinstance(value, str) or not 0 <= value < math.inf:
                raise StructlatError(f"{name} must be zero or more, not {value}")
        for name in ("epochs", "samples", "patience", "cccp"):
            if (value := getattr(self, name)) and value % 1:
                raise StructlatError(f"{name} must be a whole number, not {value}")


class TunedStages(NamedTuple):
    """A task's tuned stages, from which those of every other surrogate follow."""

    warm: Stage | None  # None where the task makes its own warm start
    final: Stage
    gradient_rate: float  # AdaGrad's, for surrogates without a margin
    high_variance_rate: float | None = None  # by default, far smaller


class TunedStacking(NamedTuple):
    """A task's tuned stacking stage."""

    stage: Stage
    folds: int  # unless the user chooses
    enough: int  # the most held-out examples that are worth scoring
