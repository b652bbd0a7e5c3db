"""The options of training. They are an estimator's parameters, and training only reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

from structlat.arguments import check_count
from structlat.errors import StructlatError
from structlat.io.text import PathLike
from structlat.values.stage import Stage

# These say how to run, and are not part of a model.
RUN_OPTIONS = ("jobs", "scheduler", "progress", "checkpoint")


@dataclass(kw_only=True, eq=False)
class TrainingOptions:
    """The options of every task. An option that is left as None takes the task's tuned default.

    Args:
        surrogate: What the last stage minimises. A warm start is added where one is needed.
        loss: The task loss, as an object of `structlat.losses` or by its name.
        epochs: The most epochs for each stage.
        optimiser: The last stage's optimiser. See `Stage` for this and the next three.
        rate: The last stage's step size.
        l2: The last stage's L2 strength, or "theorem" for the schedules of the paper's
            Theorems 1 and 3.
        cccp: The number of epochs for which the last stage freezes the answer that it raises.
        stages: Stages of your own, in place of `surrogate` and its warm start.
        seed: The same seed and `jobs` give the same model.
        jobs: The number of threads.
        scheduler: The address of a Dask scheduler to run on.
        progress: Whether to show progress bars.
        checkpoint: A file from which a killed run goes on.
    """

    surrogate: str | None = None
    loss: object = None  # each task narrows this
    epochs: int | None = None
    optimiser: str | None = None
    rate: float | None = None
    l2: float | str | None = None
    cccp: int | None = None
    stages: Sequence[Stage] | None = None
    seed: int = 0
    jobs: int = 1
    scheduler: str | None = None
    progress: bool = False
    checkpoint: PathLike | None = None


@dataclass(kw_only=True, eq=False)
class StackingOptions(TrainingOptions):
    """The further options of the tasks that can end in a stacking stage. See docs/training.md.

    Args:
        stacking: Whether training ends in the stacking stage. By default it does where that helps.
        folds: The stacking stage is fitted on `dev` and on this many folds of the training data;
            with 0, on `dev` alone. By default it takes as many folds as give it enough examples.
    """

    stacking: bool | None = None
    folds: int | None = None


def wants_stacking(options: StackingOptions, by_default: bool) -> bool:
    if options.folds is None:
        return by_default if options.stacking is None else bool(options.stacking)
    if options.folds != 0:
        check_count("folds", options.folds, 2)
    if options.stacking is False:
        raise StructlatError("folds are for the stacking stage, which is turned off")
    return True
