"""A structure given as a user's class that answers the argmax questions itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from structlat.errors import StructlatError
from structlat.ragged import Array
from structlat.structures.questions import Noise, perturbed
from structlat.structures.singles import Found, Singles


def feature_vector(features: Any, dimension: int) -> Array:
    try:
        vector = np.asarray(features, np.float64)
    except (TypeError, ValueError):
        vector = np.zeros(())
    if vector.shape != (dimension,) or not np.isfinite(vector).all():
        raise StructlatError(f"features must be {dimension} finite numbers, not {features!r:.60}")
    return vector


@dataclass(frozen=True)
class Searched:
    problem: Any
    loss: Callable[[Any, Any], float]
    examples: Sequence[tuple[Any, Any]]

    @property
    def size(self) -> int:
        return len(self.examples)

    @property
    def dimension(self) -> int:
        return self.problem.dimension

    def score(self, examples: Array, weights: Array, noise: Noise | None = None) -> Singles:
        weights = perturbed(weights, noise).astype(np.float64)
        return Singles([_Asked(self, self.examples[i], weights) for i in examples])

    def loss_limits(self) -> Array:
        return np.ones(self.size)

    def extents(self) -> None:
        return None


class _Asked:
    def __init__(self, data: Searched, example: tuple[Any, Any], weights: Array) -> None:
        self._data, self._problem, self._weights = data, data.problem, weights
        self._x, self._truth = example

    def _ask(self, method: str, *more: Any) -> Any:
        if not hasattr(self._problem, method):
            raise StructlatError(
                f"this needs the structure's method `{method}`, which it does not have"
            )
        return getattr(self._problem, method)(self._weights, self._x, *more)

    def _found(self, pair: tuple[Any, Any] | None) -> Found:
        if pair is None:
            return Found(-np.inf, 0.0, None)
        features = feature_vector(self._problem.features(self._x, *pair), len(self._weights))
        return Found(
            float(features @ self._weights), self._data.loss(self._truth, pair[0]), features
        )

    def best(self, scale: float) -> Found:
        return self._found(
            self._ask("best_with_loss", self._truth, scale) if scale else self._ask("best")
        )

    def best_given(self) -> Found:
        return self._found(self._ask("best_given", self._truth))

    def total(self, given: bool) -> Found:
        log_total, expected = self._ask("total_given", self._truth) if given else self._ask("total")
        return Found(log_total, 0.0, feature_vector(expected, len(self._weights)))

    def difference(self, up: Array, down: Array) -> tuple[Array, Array]:
        indices = np.flatnonzero(up != down)
        return indices, (up - down)[indices]

    def touched(self) -> Array:
        return np.arange(len(self._weights))
