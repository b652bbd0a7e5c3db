"""A user's features, as dicts, names, vectors or sparse vectors, and the numbering of them."""

from array import array
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from structlat.custom.sparse_rows import SparseRows
from structlat.errors import StructlatError
from structlat.ragged import Floats, Ints

Name = Hashable  # a string, a number, None, or a tuple of those
Features = Mapping[Name, float | str] | Collection[Name] | ArrayLike

_UNKNOWN = -1
_LARGEST = 1e30


def check_name(name: object, what: str = "a feature's name") -> None:
    """Refuse a name that a model file could not hold."""
    if isinstance(name, tuple):
        for part in name:
            check_name(part, what)
    elif not (name is None or isinstance(name, str | int | float | np.number | np.bool_)):
        raise StructlatError(
            f"{what} must be a string, a number, None or a tuple of those, not {name!r:.60}"
        )


class _Growing(dict[Name, int]):
    def __missing__(self, name: Name) -> int:
        check_name(name)
        number = self[name] = len(self)
        return number


class FeatureSpace:
    """Where each feature's weight lies: at its place in a vector, or at the number of its name.

    With `labels`, each name has a row of weights, one for each label.
    """

    def __init__(
        self,
        names: Iterable[Name] = (),
        labels: Iterable[Name] | None = None,
        width: int | None = None,  # of the vectors, where features have no names
    ) -> None:
        self.numbers = {name: number for number, name in enumerate(names)}
        self.labels, self.width = None if labels is None else list(labels), width

    @property
    def columns(self) -> int:
        return 1 if self.labels is None else len(self.labels)

    @property
    def rows(self) -> int:
        return len(self.numbers) if self.width is None else self.width

    def growing(self) -> Self:
        """Return a copy that gives a number to each new name that is read into it."""
        copy = type(self)((), self.labels, self.width)
        copy.numbers = _Growing(self.numbers)
        return copy

    def freeze(self) -> None:
        self.numbers = dict(self.numbers)

    def refuse_own_names(self, given: Ints, own_rows: int) -> None:
        """Refuse a user's feature that has one of the first names, which are the structure's."""
        if (lowest := given.min(initial=own_rows)) < own_rows:
            name = list(self.numbers)[lowest]
            raise StructlatError(f"the feature {name!r} is the structure's own: rename yours")


def has_names(features: object) -> bool:
    if isinstance(features, list | tuple):
        return not features or isinstance(features[0], str | tuple)
    return isinstance(features, Mapping | set | frozenset)


def vector_entries(features: object) -> tuple[Ints, Floats, int]:
    """Return the places and values of a vector's nonzero entries, and its length."""
    if hasattr(features, "tocoo"):  # SciPy's, which need not be installed
        sparse = features.tocoo(copy=True)
        if np.prod(sparse.shape) == max(sparse.shape):
            sparse.sum_duplicates()
            return np.maximum(sparse.row, sparse.col), sparse.data, max(sparse.shape)
    else:
        try:
            vector = np.asarray(features, np.float64)
        except (TypeError, ValueError):
            vector = np.zeros(())
        if vector.ndim == 1:
            places = np.flatnonzero(vector)
            return places, vector[places], len(vector)
    raise StructlatError(
        "features must be a dict from names to numbers, a list of names, or one vector, "
        f"not {features!r:.60}"
    )


def by_name(features: object) -> Mapping[Name, float]:
    """Return any form of features as names with values. A vector's entries are named by place."""
    if type(features) is dict or isinstance(features, Mapping):
        if {*map(type, features.values())} <= {float, int, bool}:
            return features
        if {*map(type, features.values())} == {str}:
            return {f"{name}:{value}": 1.0 for name, value in features.items()}
        return dict(_named_value(*item) for item in features.items())
    if has_names(features):
        assert isinstance(features, Iterable)
        # A set's order would change from one process to the next, and the model with it.
        return Counter(
            features if isinstance(features, list | tuple) else sorted(features, key=repr)
        )
    places, values, _ = vector_entries(features)
    return dict(zip(places.tolist(), values.tolist(), strict=True))


def _named_value(name: Name, value: object) -> tuple[Name, float]:
    if isinstance(value, str):
        return f"{name}:{value}", 1.0
    if not isinstance(value, Real | np.bool_):
        raise StructlatError(f"the feature {name!r:.60} has the value {value!r:.60}")
    return name, float(value)


class RowBuilder:
    """Gathers rows of features. Names that the space lacks, and cannot add, are left out."""

    def __init__(self, space: FeatureSpace) -> None:
        self._space, self._offsets = space, array("q", [0])
        self._indices, self._values = array("i"), array("f")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def add(self, features: object) -> None:
        numbers = self._space.numbers
        if self._space.width is not None:
            self._add_vector(features, self._space.width)
        else:
            named = by_name(features)
            if isinstance(numbers, _Growing):
                self._indices.extend(map(numbers.__getitem__, named))
            else:
                self._indices.extend([numbers.get(name, _UNKNOWN) for name in named])
            self._values.extend(named.values())
        self._offsets.append(len(self._values))

    def _add_vector(self, features: object, width: int) -> None:
        if has_names(features):
            named = by_name(features)
            places, values = np.array(list(named), object), np.array(list(named.values()))
            fits = all(isinstance(n, int | np.integer) and 0 <= n < width for n in named)
        else:
            places, values, length = vector_entries(features)
            fits = length == width
        if not fits:
            raise StructlatError(f"features must be {width} finite numbers, not {features!r:.60}")
        self._indices.frombytes(places.astype(np.int32).tobytes())
        self._values.frombytes(values.clip(-_LARGEST, _LARGEST).astype(np.float32).tobytes())

    def finish(self) -> SparseRows:
        offsets, indices = np.asarray(self._offsets), np.asarray(self._indices)
        values = np.asarray(self._values)
        if len(values) and not -_LARGEST < values.min() <= values.max() < _LARGEST:
            entry = np.flatnonzero(~(np.abs(values) < _LARGEST))[0]
            number, names = int(indices[entry]), list(self._space.numbers)
            name = names[number] if number in range(len(names)) else number
            raise StructlatError(
                f"features must be finite numbers, but {name!r:.60} is {values[entry]}"
            )
        if len(indices) and indices.min() == _UNKNOWN:
            known = np.flatnonzero(indices != _UNKNOWN)
            return SparseRows(known.searchsorted(offsets), indices[known], values[known])
        return SparseRows(offsets, indices, values)
