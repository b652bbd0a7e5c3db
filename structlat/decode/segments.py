"""Semi-Markov decoding."""

import numpy as np
from numpy.typing import ArrayLike

from structlat.decode.results import Segmentation
from structlat.errors import StructlatError
from structlat.kernels.chain import best_segments
from structlat.limits import check_cells
from structlat.search.scores import read_scores


def semi_markov(
    segments: ArrayLike, transitions: ArrayLike | None = None
) -> Segmentation | list[Segmentation]:
    """Return the best segmentation, where each segment is scored as a whole.

    Args:
        segments: (T, D, K), where `segments[s, d, k]` scores label k on the steps s to s + d.
            Entries that pass the end are not read. A batch is (B, T, D, K), or a list of arrays.
        transitions: The score of each pair of labels on neighbouring segments, (K, K).

    Returns:
        A Segmentation, or a list of them for a batch.

    Example:
        >>> semi_markov([[[1.0], [3.0]], [[1.0], [0.0]]]).segments
        [(0, 2, 0)]
    """
    is_list_of_arrays = isinstance(segments, list) and segments and np.ndim(segments[0]) == 3
    if is_list_of_arrays or getattr(segments, "ndim", 0) == 4:
        return [_best_segments(item, transitions) for item in segments]  # type: ignore[union-attr]
    return _best_segments(segments, transitions)


def _best_segments(segments: ArrayLike, transitions: ArrayLike | None) -> Segmentation:
    scores = np.ascontiguousarray(read_scores(segments, "segments", (None, None, None)), np.float64)
    steps, _, labels = scores.shape
    if transitions is None:
        transitions = np.zeros((labels, labels))
    between = read_scores(transitions, "transitions", (labels, labels))
    check_cells(steps * labels, "steps times labels")
    values, choices = np.empty((2, steps + 1, labels)), np.zeros((2, steps + 1, labels), np.int32)
    best_segments(scores, np.ascontiguousarray(between, np.float64), values, choices)
    if not steps:
        return Segmentation([], 0.0)
    score = values[0, steps].max(initial=-np.inf)
    if score == -np.inf:
        raise StructlatError("the sequence has no legal segmentation")
    lengths, previous_labels = choices
    found, stop, label = [], steps, int(values[0, steps].argmax())
    while stop:
        first = stop - int(lengths[stop, label])
        found.append((first, stop, label))
        stop, label = first, int(previous_labels[first, label])
    return Segmentation(found[::-1], float(score))
