"""A list of predictions that scikit-learn can join."""

from collections.abc import Callable, Collection, Mapping
from itertools import chain
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")


class Predictions(list[Item]):
    """A plain list, except that `np.concatenate` takes it even if its items differ in length.

    `cross_val_predict` joins the predictions of its folds with that function.
    """

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Collection[type],
        arguments: tuple[Any, ...],
        options: Mapping[str, object],
    ) -> object:
        if function is np.concatenate:
            items = list(chain.from_iterable(arguments[0]))
            if len({len(item) for item in items}) > 1:
                return np.fromiter(items, object, len(items))
        keywords = {name: _as_plain(value) for name, value in options.items()}
        return function(*map(_as_plain, arguments), **keywords)

    def __reduce__(self) -> tuple[type, tuple[list[Item]]]:
        return list, (list(self),)


def _as_plain(value: object) -> object:
    """Replace Predictions by lists, in an argument or in a sequence such as `np.stack` takes."""
    if isinstance(value, Predictions):
        return list(value)
    if isinstance(value, list | tuple) and any(isinstance(item, Predictions) for item in value):
        return list(map(_as_plain, value))
    return value
