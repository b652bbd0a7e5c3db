"""A structure given as a user's class that answers the argmax questions itself."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from structlat.custom.features import FeatureSpace, Name, RowBuilder, by_name, has_names
from structlat.custom.problem import Input, LossFunction, Output, Pair, Searcher
from structlat.custom.weights import NamedWeights, Weights
from structlat.errors import StructlatError, note
from structlat.ragged import Floats, Ints
from structlat.search.singles import SingleAnswer, Singles
from structlat.search.structure import Noise, perturbed

Entries = tuple[Ints, Floats]  # a sparse vector

_MOST_SURVEYS = 5  # passes over the examples
_FEW_NEW_NAMES = 0.05  # a pass that adds less than this share is the last
_JITTER = 0.01


def view_for_search(model: Weights) -> Floats | NamedWeights:
    """Return the weights as a user's methods take them."""
    return NamedWeights(model) if model.space.width is None else model.weights.astype(np.float64)


class _Exploring(dict[Name, float]):
    """Weights with a little noise, which breaks ties and so leads searches to new features."""

    def __init__(self, learned: Mapping[Name, float], rng: random.Random) -> None:
        self._learned, self._rng = learned, rng

    def __missing__(self, name: Name) -> float:
        weight = self[name] = self._learned.get(name, 0.0) + self._rng.uniform(-_JITTER, _JITTER)
        return weight

    def get(self, name: Name, default: object = None) -> float:
        return self[name]


def find_names(
    problem: Searcher, examples: Sequence[tuple[Input, Output]], space: FeatureSpace, seed: int
) -> None:
    """Add to a growing space the features of the right and wrong answers that a perceptron meets.

    A search does not say which features it might give, and training needs them all numbered.
    """
    note("Finding the names of the features.")
    rng, learned = random.Random(seed), dict[Name, float]()
    for _ in range(_MOST_SURVEYS):
        known = len(learned)
        for x, truth in rng.sample(examples, len(examples)):
            weights = _Exploring(learned, rng)
            right = _nearest_pair(problem, weights, x, truth)
            for pair, sign in (problem.best(weights, x), -1), (right, 1):
                for name, value in _named_features(problem, x, pair).items():
                    learned[name] = learned.get(name, 0.0) + (sign * value if right else 0)
        if len(learned) - known <= _FEW_NEW_NAMES * known:
            break
    RowBuilder(space).add(learned)


def _nearest_pair(
    problem: Searcher, weights: Mapping[Name, float], x: Input, truth: Output
) -> Pair | None:
    if hasattr(problem, "best_given"):
        return problem.best_given(weights, x, truth)
    if hasattr(problem, "best_with_loss"):
        return problem.best_with_loss(weights, x, truth, -1e6)
    return None


def _named_features(problem: Searcher, x: Input, pair: Pair | None) -> Mapping[Name, float]:
    features = {} if pair is None else problem.features(x, *pair)
    if not has_names(features):
        raise StructlatError("a structure whose features are vectors needs a `dimension`")
    return by_name(features)


@dataclass(frozen=True)
class Searched:
    problem: Searcher
    loss: LossFunction
    examples: Sequence[tuple[Input, Output]]
    space: FeatureSpace

    @property
    def size(self) -> int:
        return len(self.examples)

    @property
    def dimension(self) -> int:
        return self.space.rows

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> Singles:
        model = Weights(perturbed(weights, noise), self.space)
        vector = None if self.space.width is None else model.weights.astype(np.float64)
        return Singles([_ScoredInput(self, self.examples[i], model, vector) for i in examples])

    def loss_limits(self) -> Floats:
        return np.ones(self.size)

    def extents(self) -> None:
        return None


class _WatchedWeights(NamedWeights):
    """Notes which weights a search reads."""

    def __init__(self, model: Weights) -> None:
        super().__init__(model)
        self.read, self._weight_at = set[int](), model.weights.item

    def __getitem__(self, name: Name) -> float:
        if (index := self._numbers.get(name)) is None:
            return 0.0
        self.read.add(index)
        return self._weight_at(index)


class _ScoredInput:
    """An answer's parts are the `Entries` of its features, or of their expectation."""

    def __init__(
        self, data: Searched, example: tuple[Input, Output], model: Weights, vector: Floats | None
    ) -> None:
        self._data, self._problem, self._model = data, data.problem, model
        self._view = _WatchedWeights(model) if vector is None else vector
        self._x, self._truth = example

    def _ask(self, method: str, *more: object) -> Pair:
        """Return a pair (y, z) or None, or else a log-partition and the expected features."""
        if not hasattr(self._problem, method):
            raise StructlatError(
                f"this needs the structure's method `{method}`, which it does not have"
            )
        return getattr(self._problem, method)(self._view, self._x, *more)

    def _entries(self, features: object) -> Entries:
        row = RowBuilder(self._data.space)
        row.add(features)
        return row.finish()[1:]

    def _answer(self, pair: Pair | None) -> SingleAnswer:
        if pair is None:
            return SingleAnswer(-np.inf, 0.0, None)
        indices, values = entries = self._entries(self._problem.features(self._x, *pair))
        score = float(self._model.weights[indices].astype(np.float64) @ values)
        return SingleAnswer(score, self._data.loss(self._truth, pair[0]), entries)

    def best(self, scale: float) -> SingleAnswer:
        if scale:
            return self._answer(self._ask("best_with_loss", self._truth, scale))
        return self._answer(self._ask("best"))

    def best_given(self) -> SingleAnswer:
        return self._answer(self._ask("best_given", self._truth))

    def total(self, given: bool) -> SingleAnswer:
        log_total, expected = self._ask("total_given", self._truth) if given else self._ask("total")
        return SingleAnswer(log_total, 0.0, self._entries(expected))

    def difference(self, up: Entries, down: Entries) -> Entries:
        indices, where = np.unique(np.append(up[0], down[0]), return_inverse=True)
        values = np.bincount(where, np.append(up[1], -down[1]), len(indices))
        return indices[values != 0], values[values != 0]

    def touched(self) -> Ints:
        if not isinstance(self._view, _WatchedWeights):
            return np.arange(self._data.dimension)
        if not self._view.read:
            self._ask("best")
        return np.array(sorted(self._view.read), np.int64)
