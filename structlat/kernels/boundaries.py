"""The posterior of the boundaries between phones, near those of a best path."""

import math

import numpy as np

from structlat.kernels.jit import kernel
from structlat.ragged import Floats, Ints


@kernel
def segment_scores(
    emission: Floats, edges: Ints, first_pdfs: Ints, skips: bool, held: Floats, scores: Floats
) -> None:
    """scores[i, a, b]: the best way through phone i's sub-states, from candidate a to candidate b.

    Candidate c of an edge is `c - reach` frames after it. `scores` must start at -inf.
    held[s] = emission[t, s] + max(held[s], held[s - 1]), for each frame t in turn.
    """
    reach, last = scores.shape[1] // 2, len(held) - 1
    for phone in range(len(first_pdfs)):
        for candidate in range(scores.shape[1]):
            start = edges[phone] + candidate - reach
            if start < edges[0]:
                continue
            entering = 0.0
            for substate in range(len(held)):
                held[substate] = -np.inf
            for frame in range(start, min(edges[phone + 1] + reach, edges[-1])):
                best = -np.inf
                for substate in range(last, -1, -1):
                    before = held[substate - 1] if substate else entering
                    score = emission[frame, first_pdfs[phone] + substate]
                    held[substate] = max(held[substate], before) + score
                    best = max(best, held[substate])
                entering, end = -np.inf, frame + 1 - edges[phone + 1] + reach
                if end >= 0:
                    scores[phone, candidate, end] = best if skips else held[last]


@kernel
def edge_posteriors(scores: Floats, posteriors: Floats, backward: Floats) -> None:
    """Forward-backward over the candidates, with the first and the last edge held in place.

    `scores` is overwritten by its exponentials. The other two must start at zero.
    """
    phones, size = scores.shape[:2]
    posteriors[0, size // 2] = backward[phones, size // 2] = 1.0
    for phone in range(phones):
        # The best path's own segment sets the scale, so that nothing overflows.
        own, total = scores[phone, size // 2, size // 2], 0.0
        for a in range(size):
            for b in range(size):
                gap = scores[phone, a, b] - own
                scores[phone, a, b] = math.exp(min(gap, 200.0)) if gap > -200.0 else 0.0
                posteriors[phone + 1, b] += posteriors[phone, a] * scores[phone, a, b]
        for b in range(size):
            total += posteriors[phone + 1, b]
        for b in range(size):
            posteriors[phone + 1, b] /= total
    for phone in range(phones - 1, -1, -1):
        total = 0.0
        for a in range(size):
            for b in range(size):
                backward[phone, a] += scores[phone, a, b] * backward[phone + 1, b]
            total += backward[phone, a] * posteriors[phone, a]
        for a in range(size):
            backward[phone, a] = backward[phone, a] / total if posteriors[phone, a] else 0.0
            posteriors[phone, a] *= backward[phone, a]
