"""What the ready structures share: the public protocol, over a structure that training can use."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from structlat.arguments import as_list
from structlat.custom.features import FeatureSpace, Name, by_name, check_name
from structlat.custom.problem import Input, Latent, Output, Pair
from structlat.custom.weights import NamedWeights, Weights, dimension_of
from structlat.errors import StructlatError
from structlat.ragged import Floats, Ints
from structlat.search.structure import Answer, Directions, Measurable, Noise, Scored

WeightsByName = Mapping[Name, float]

AFTER = "<after>"  # (AFTER, label) is the feature of what follows that label


class ScoredWithFeatures(Scored, Protocol):
    def features_of(self, answer: Answer) -> Directions:
        """Return the expected features of an answer of `total`."""


class Encoded(Measurable, Protocol):
    def score(
        self, examples: Ints, weights: Floats, noise: Noise | None = None
    ) -> ScoredWithFeatures: ...


Data = TypeVar("Data", bound=Encoded)


def check_labels(labels: Iterable[Name]) -> list[Name]:
    """Return the labels as a list. A set is sorted, since its order varies between runs."""
    is_set = isinstance(labels, set | frozenset)
    listed = sorted(labels, key=repr) if is_set else as_list(labels, "labels")
    for label in listed:
        check_name(label, "a label")
    if not listed or len(set(listed)) < len(listed):
        raise StructlatError(f"give one or more labels, each once, and not {listed!r:.60}")
    return listed


def add_features(total: dict[Name, float], features: object, *label: Name) -> None:
    """Add features to a sum of them, joined with the label if one is given."""
    for name, value in by_name(features).items():
        key = (name, *label) if label else name
        total[key] = total.get(key, 0.0) + value


class ReadyStructure(ABC, Generic[Data]):
    """The methods of a structure that searches for itself. `w` maps names to weights."""

    @abstractmethod
    def features(self, x: Input, y: Output, z: Latent) -> dict[Name, float]:
        """Return the features of the pair (y, z), by name."""

    @abstractmethod
    def _blank_space(self) -> FeatureSpace:
        """Return a space with the structure's own features, such as its transitions."""

    @abstractmethod
    def _resolve_loss(self, loss: object) -> object:
        """Return the loss that a model's `loss` is or names."""

    @abstractmethod
    def _encode(
        self,
        space: FeatureSpace,
        inputs: Sequence[Input],
        outputs: Sequence[Output] | None,
        loss: object,
        bounded: bool = False,
    ) -> Data:
        """Lay out the examples. Without outputs, only `best(0)` and `total(False)` are asked."""

    @abstractmethod
    def _decode(self, data: Data, inputs: Sequence[Input], answer: Answer) -> list[Pair]:
        """Return the pairs of an answer for all the examples."""

    def _first_weights(self, dimension: int, seed: int) -> Floats:
        return np.zeros(dimension, np.float32)

    def _predict(self, model: Weights, inputs: Sequence[Input], first: int) -> list[Pair]:
        data = self._encode(model.space, inputs, None, None)
        answer = data.score(np.arange(data.size), model.weights).best()
        for place in np.flatnonzero(answer.scores == -np.inf)[:1]:
            raise StructlatError(f"the structure allows no output for input {first + place}")
        return self._decode(data, inputs, answer)

    def _score_one(
        self, w: WeightsByName, x: Input, outputs: list[Output] | None, loss: object = None
    ) -> tuple[Data, ScoredWithFeatures, FeatureSpace]:
        space = self._blank_space().growing()
        data = self._encode(space, [x], outputs, loss)
        names, labels = list(space.numbers), space.labels
        keys = names if labels is None else [(name, label) for name in names for label in labels]
        weights = np.zeros(dimension_of(space), np.float32)
        weights[: len(keys)] = [w.get(key, 0.0) for key in keys]
        return data, data.score(np.arange(1), weights), space

    def _pair(self, data: Data, x: Input, answer: Answer) -> Pair:
        if answer.scores[0] == -np.inf:
            raise StructlatError(f"the structure allows no output for {x!r:.60}")
        return self._decode(data, [x], answer)[0]

    def best(self, w: WeightsByName, x: Input) -> Pair:
        """Return the pair (y, z) with the highest score."""
        data, scored, _ = self._score_one(w, x, None)
        return self._pair(data, x, scored.best())

    def best_given(self, w: WeightsByName, x: Input, y: Output) -> Pair | None:
        """Return the best pair that has this y, or None if there is none."""
        data, scored, _ = self._score_one(w, x, [y])
        answer = scored.best_given()
        return self._pair(data, x, answer) if answer.scores[0] > -np.inf else None

    def best_with_loss(
        self, w: WeightsByName, x: Input, y: Output, scale: float, loss: object = None
    ) -> Pair:
        """Return the pair with the highest score + scale * loss against y."""
        data, scored, _ = self._score_one(w, x, [y], loss)
        return self._pair(data, x, scored.best(scale))

    def total(self, w: WeightsByName, x: Input) -> tuple[float, dict[Name, float]]:
        """Return the log-partition function and the expected features, over all pairs."""
        return self._total(w, x, None)

    def total_given(self, w: WeightsByName, x: Input, y: Output) -> tuple[float, dict[Name, float]]:
        """Return the same as `total`, over the pairs that have this y."""
        return self._total(w, x, [y])

    def _total(
        self, w: WeightsByName, x: Input, outputs: list[Output] | None
    ) -> tuple[float, dict[Name, float]]:
        data, scored, space = self._score_one(w, x, outputs)
        answer = scored.total(given=outputs is not None)
        if answer.scores[0] == -np.inf:
            return -np.inf, {}
        _, indices, values = scored.features_of(answer)
        expected = Weights(np.bincount(indices, values, data.dimension).astype(float), space)
        return float(answer.scores[0]), dict(NamedWeights(expected))
