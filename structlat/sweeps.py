"""Training once for each setting of a grid, and keeping the best model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from structlat.arguments import as_list
from structlat.errors import StructlatError, note, warn
from structlat.estimator import Estimator
from structlat.executor import Executor

Model = TypeVar("Model", bound=Estimator[Any])
Grid = Mapping[str, Sequence[object]]

_INCOMPARABLE = ("loss", "tau", "seed")  # these change the dev loss itself, or what is held out


def sweep(estimator: Model, grid: Grid, *data: object, **options: object) -> Model:
    """Fit a copy of the estimator for each combination of parameters, and keep the best.

    Args:
        estimator: Gives the parameters that are not swept, and is left as it is. If it has a
            `scheduler`, each copy is trained on one of that cluster's workers.
        grid: The values to try for each parameter.
        *data: The arguments of `fit`. They are read once for each combination.
        **options: The keyword arguments of `fit`, such as `dev`.

    Returns:
        The copy with the lowest dev loss. Its `sweep_` lists each combination with its dev loss.

    Example:
        >>> from structlat import Tagger
        >>> data = [["a", "b"], ["b"]] * 30, [["x", "y"], ["y"]] * 30
        >>> len(sweep(Tagger(), {"surrogate": ["hinge", "log"]}, *data).sweep_)
        2
    """
    best = best_so_far(estimator, grid, *data, **options)
    if best.interrupted_:
        raise KeyboardInterrupt
    return best


def best_so_far(estimator: Model, grid: Grid, *data: object, **options: object) -> Model:
    """Do as `sweep` does, but after Ctrl-C return the best finished model as `interrupted_`."""
    settings = _combinations(grid, estimator._run_options)
    shows_progress = estimator.progress and estimator.scheduler is None
    blank = replace(estimator, scheduler=None, checkpoint=None, progress=shows_progress)
    candidates = (replace(blank).set_params(**setting) for setting in settings)

    def train(candidate: Model) -> Model | StructlatError:
        try:
            return candidate.fit(*data, **options)
        except StructlatError as error:
            return error

    outcomes = Executor(1, estimator.scheduler).map(train, candidates)
    best, lowest_loss, interrupted = None, math.inf, False
    results, failures = [], []
    try:
        for setting, model in zip(settings, outcomes, strict=True):
            if isinstance(model, StructlatError):
                failures.append((setting, model))
                continue
            loss = _dev_loss(model)
            results.append((setting, loss))
            note(f"{describe(setting)}: dev loss {loss:.4f}")
            if loss < lowest_loss:
                best, lowest_loss = model, loss
    except KeyboardInterrupt:
        if best is None:
            raise
        interrupted = True
    if best is None:
        raise failures[0][1]
    for setting, error in failures:
        warn(f"left {describe(setting)} out of the sweep: {error}")
    best._trained = replace(best._fitted(), sweep=results, interrupted=interrupted)
    return best


def _combinations(grid: Grid, run_options: Sequence[str]) -> list[dict[str, object]]:
    for name in grid:
        if name in (*_INCOMPARABLE, *run_options):
            raise StructlatError(f"cannot sweep over {name}: dev losses would not rank its values")
    axes = [as_list(values, f"values of {name}") for name, values in grid.items()]
    if not axes or not all(axes):
        raise StructlatError("a sweep needs a parameter, and at least one value for each")
    return [dict(zip(grid, values, strict=True)) for values in product(*axes)]


def _dev_loss(model: Estimator[Any]) -> float:
    loss = [None, *(record["dev_loss"] for record in model.history_ if record["best"])][-1]
    if loss is None:
        raise StructlatError("too few examples to hold some out: give a sweep its dev data")
    return loss


def describe(setting: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in setting.items())
