"""Scores of sparse rows of features."""

from structlat.kernels.jit import int64, kernel, unsigned
from structlat.ragged import Floats, Ints


@kernel
def add_row_scores(
    offsets: Ints,
    indices: Ints,
    values: Floats,
    rows: Ints,
    weights: Floats,
    factor: float,
    scores: Floats,
) -> None:
    """scores[i, k] += factor * sum over the entries of rows[i] of value * weights[index, k].

    `weights` is flat.
    """
    labels = scores.shape[1]
    for place in range(len(rows)):
        row = unsigned(rows[place])
        for label in range(labels):
            total = 0.0
            for entry in range(offsets[row], offsets[row + unsigned(1)]):
                weight = weights[unsigned(int64(indices[unsigned(entry)]) * labels + label)]
                total += weight * values[unsigned(entry)]
            scores[place, label] += factor * total
