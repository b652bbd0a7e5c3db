"""From a user's function that lists every pair (y, z), to a structure."""

from collections.abc import Callable, Sequence

import numpy as np

from structlat.custom.problem import Enumerator, Input, Output, feature_vector, is_same, list_pairs
from structlat.limits import check_cells
from structlat.search.enumerated import Enumerated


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
