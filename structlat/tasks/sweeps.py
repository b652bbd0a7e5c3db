"""Training once for each setting of a grid, and keeping the best model."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any, TypeVar

from structlat.errors import StructlatError, warn
from structlat.tasks.estimator import RUN_OPTIONS, Estimator, listed

Model = TypeVar("Model", bound=Estimator)

_INCOMPARABLE = ("loss", "tau", "seed")  # these change the dev loss itself, or what is held out


def sweep(estimator: Model, grid: Mapping[str, Sequence[Any]], *data: Any, **options: Any) -> Model:
    """Of copies fitted with each combination in `grid`, the one with the lowest dev loss.

    `data` and `options` are as `fit` takes them. The result's `sweep_` lists each combination with
    its dev loss. If the estimator has a `scheduler`, each copy is trained on one of its workers.
    """
    best = best_of(estimator, grid, lambda model: model.fit(*data, **options))
    if best._interrupted:
        raise KeyboardInterrupt
    return best


def best_of(
    estimator: Model, grid: Mapping[str, Sequence[Any]], fit: Callable[[Any], object]
) -> Model:
    """After Ctrl-C, the best of those that were finished, marked as interrupted."""
    for name in grid:
        if name in (*_INCOMPARABLE, *RUN_OPTIONS):
            raise StructlatError(f"cannot sweep over {name}: dev losses would not rank its values")
    values = [listed(own, f"values of {name}") for name, own in grid.items()]
    settings = [dict(zip(grid, row, strict=True)) for row in product(*values)]
    if not grid or not settings:
        raise StructlatError("a sweep needs a parameter, and at least one value for each")
    blank = type(estimator)(**estimator.get_params()).set_params(scheduler=None, checkpoint=None)
    blank.progress &= estimator.scheduler is None
    candidates = (copy.copy(blank).set_params(**setting) for setting in settings)

    def trained(candidate: Model) -> Model | StructlatError:
        try:
            fit(candidate)
        except StructlatError as error:
            return error
        return candidate

    outcomes = (map if estimator.scheduler is None else estimator._map)(trained, candidates)
    best, least, table, errors = None, math.inf, [], []
    try:
        for setting, model in zip(settings, outcomes, strict=True):
            if isinstance(model, StructlatError):
                errors.append((setting, model))
                continue
            table.append((setting, loss := _dev_loss(model)))
            estimator._say(f"{described(setting)}: dev loss {loss:.4f}")
            best, least = (model, loss) if loss < least else (best, least)
    except KeyboardInterrupt:
        if best is None:
            raise
        best._interrupted = True
    if best is None:
        raise errors[0][1]
    for setting, error in errors:
        warn(f"left {described(setting)} out of the sweep: {error}")
    best.sweep_ = table
    return best


def _dev_loss(model: Estimator) -> float:
    loss = [record["dev_loss"] for record in model.history_ if record["best"]][-1]
    if loss is None:
        raise StructlatError("too few examples to hold some out: give a sweep its dev data")
    return loss


def described(setting: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in setting.items())
