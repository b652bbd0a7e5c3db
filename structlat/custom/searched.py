"""A structure given as a user's class that answers the argmax questions itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from structlat.custom.problem import Input, Latent, Output, Searcher, feature_vector
from structlat.errors import StructlatError
from structlat.ragged import Floats, Ints
from structlat.search.singles import SingleAnswer, Singles
from structlat.search.structure import Noise, perturbed


@dataclass(frozen=True)
class Searched:
    problem: Searcher
    loss: Callable[[Output, Output], float]
    examples: Sequence[tuple[Input, Output]]

    @property
    def size(self) -> int:
        return len(self.examples)

    @property
    def dimension(self) -> int:
        return self.problem.dimension

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> Singles:
        weights = perturbed(weights, noise).astype(np.float64)
        return Singles([_ScoredInput(self, self.examples[i], weights) for i in examples])

    def loss_limits(self) -> Floats:
        return np.ones(self.size)

    def extents(self) -> None:
        return None


class _ScoredInput:
    """An answer's parts are its features, or their expectation."""

    def __init__(self, data: Searched, example: tuple[Input, Output], weights: Floats) -> None:
        self._data, self._problem, self._weights = data, data.problem, weights
        self._x, self._truth = example

    def _ask(self, method: str, *more: object) -> Any:
        if not hasattr(self._problem, method):
            raise StructlatError(
                f"this needs the structure's method `{method}`, which it does not have"
            )
        return getattr(self._problem, method)(self._weights, self._x, *more)

    def _answer(self, pair: tuple[Output, Latent] | None) -> SingleAnswer:
        if pair is None:
            return SingleAnswer(-np.inf, 0.0, None)
        features = feature_vector(self._problem.features(self._x, *pair), len(self._weights))
        loss = self._data.loss(self._truth, pair[0])
        return SingleAnswer(float(features @ self._weights), loss, features)

    def best(self, scale: float) -> SingleAnswer:
        if scale:
            return self._answer(self._ask("best_with_loss", self._truth, scale))
        return self._answer(self._ask("best"))

    def best_given(self) -> SingleAnswer:
        return self._answer(self._ask("best_given", self._truth))

    def total(self, given: bool) -> SingleAnswer:
        log_total, expected = self._ask("total_given", self._truth) if given else self._ask("total")
        return SingleAnswer(log_total, 0.0, feature_vector(expected, len(self._weights)))

    def difference(self, up: Floats, down: Floats) -> tuple[Ints, Floats]:
        indices = np.flatnonzero(up != down)
        return indices, (up - down)[indices]

    def touched(self) -> Ints:
        return np.arange(len(self._weights))
