"""From a user's function that lists every pair (y, z), to a structure."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from structlat.custom.problem import Input, Latent, Output, feature_vector, is_same
from structlat.errors import StructlatError
from structlat.limits import check_cells
from structlat.search.enumerated import Enumerated

Listed = tuple[Output, Latent, ArrayLike]  # with its features
Enumerator = Callable[[Input], Iterable[Listed]]


def list_pairs(enumerate_pairs: Enumerator, x: Input) -> list[Listed]:
    pairs = list(enumerate_pairs(x))
    if not pairs or any(len(pair) != 3 for pair in pairs):
        raise StructlatError(f"the structure must give one or more (y, z, features) for {x!r:.60}")
    return pairs


def enumerate_examples(
    enumerate_pairs: Enumerator,
    loss: Callable[[Output, Output], float],
    examples: Sequence[tuple[Input, Output]],
) -> Enumerated:
    listing = [list_pairs(enumerate_pairs, x) for x, _ in examples]
    longest, dimension = max(map(len, listing)), np.size(listing[0][0][2])
    check_cells(len(listing) * longest * dimension, "examples times pairs times features")
    data = Enumerated.zeros(len(listing), longest, dimension)
    for row, (pairs, (_, truth)) in enumerate(zip(listing, examples, strict=True)):
        for column, (y, _, features) in enumerate(pairs):
            data.features[row, column] = feature_vector(features, dimension)
            data.present[row, column] = True
            data.losses[row, column] = loss(truth, y)
            data.correct[row, column] = is_same(truth, y)
    return data
