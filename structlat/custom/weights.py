"""What a `StructuredModel` learns: its weights, and the names that they are read by."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from structlat.custom.features import FeatureSpace, Name
from structlat.errors import StructlatError
from structlat.io.models.model_file import Contents, require
from structlat.kernels.tagging import PADDING
from structlat.ragged import Floats


def dimension_of(space: FeatureSpace) -> int:
    return space.rows * space.columns + (0 if space.labels is None else PADDING)


@dataclass(frozen=True)
class Weights:
    weights: Floats
    space: FeatureSpace

    @classmethod
    def of_vector(cls, vector: Floats) -> Self:
        return cls(vector, FeatureSpace(width=len(vector)))

    @classmethod
    def of_names(cls, given: Mapping[Name, float], blank: FeatureSpace) -> Self:
        """Lay out weights that are given by name. `blank` has the structure's own rows."""
        space, cells = blank.growing(), []
        for key in given:
            if blank.labels is None:
                cells.append(space.numbers[key])
            elif isinstance(key, tuple) and len(key) == 2 and key[1] in blank.labels:
                cells.append(space.numbers[key[0]] * space.columns + blank.labels.index(key[1]))
            else:
                raise StructlatError(f"a weight's name must be (feature, label), not {key!r:.60}")
        space.freeze()
        weights = np.zeros(dimension_of(space), np.float32)
        weights[cells] = list(given.values())
        return cls(weights, space)

    def with_weights(self, weights: Floats) -> Self:
        return type(self)(weights, self.space)

    def widened(self, space: FeatureSpace) -> Floats:
        """Return the weights for a space that grew from theirs."""
        weights, count = np.zeros(dimension_of(space), np.float32), self.space.rows * space.columns
        weights[:count] = self.weights[:count]
        return weights

    def to_contents(self) -> Contents:
        summary = {"weights": int(np.count_nonzero(self.weights))}
        if self.space.width is not None:
            return Contents({"summary": summary}, {"weights": self.weights})
        names = [list(self.space.numbers), self.space.labels]
        text, is_set = json.dumps(names, default=np.generic.item), self.weights != 0
        arrays = {"nonzero": np.packbits(is_set), "weights": self.weights[is_set]}
        return Contents({"summary": summary}, arrays | {"names": np.frombuffer(text.encode(), "B")})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        arrays = contents.arrays
        require(arrays["weights"].ndim == 1, "weights")
        if "names" not in arrays:
            return cls.of_vector(arrays["weights"])
        names, labels = json.loads(arrays["names"].tobytes())
        space = FeatureSpace(map(_as_name, names), labels and map(_as_name, labels))
        require(space.rows == len(names), "names")
        weights = np.zeros(dimension_of(space), np.float32)
        weights[np.unpackbits(arrays["nonzero"], count=len(weights)) == 1] = arrays["weights"]
        return cls(weights, space)


def _as_name(stored: object) -> Name:
    return tuple(map(_as_name, stored)) if isinstance(stored, list) else stored


class NamedWeights(Mapping[Name, float]):
    """Weights by name. Any other name has the weight 0, and only the nonzero ones are listed."""

    def __init__(self, model: Weights) -> None:
        self._model, self._numbers = model, model.space.numbers
        labels = model.space.labels
        self._columns = None if labels is None else {label: n for n, label in enumerate(labels)}

    def _index_of(self, name: Name) -> int | None:
        if self._columns is None:
            return self._numbers.get(name)
        if not isinstance(name, tuple) or len(name) != 2:
            return None
        row, column = self._numbers.get(name[0]), self._columns.get(name[1])
        return None if row is None or column is None else row * len(self._columns) + column

    def __getitem__(self, name: Name) -> float:
        index = self._index_of(name)
        return 0.0 if index is None else self._model.weights.item(index)

    def __contains__(self, name: object) -> bool:
        return self[name] != 0

    @cached_property
    def _nonzero(self) -> list[int]:
        space = self._model.space
        return np.flatnonzero(self._model.weights[: space.rows * space.columns]).tolist()

    def __iter__(self) -> Iterator[Name]:
        names, labels = list(self._numbers), self._model.space.labels
        if labels is None:
            return (names[index] for index in self._nonzero)
        return (
            (names[index // len(labels)], labels[index % len(labels)]) for index in self._nonzero
        )

    def __len__(self) -> int:
        return len(self._nonzero)

    def __repr__(self) -> str:
        return f"<{len(self):,} weights by name>"
