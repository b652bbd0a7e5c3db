"""A second pass that needs no marked times: each boundary's posterior median."""

import numpy as np

from structlat.kernels.boundaries import edge_posteriors, segment_scores
from structlat.ragged import Array
from structlat.speech.boundaries import medians
from structlat.speech.hmm import Hmm

_REACH = 10  # frames on each side of the first pass
_RUN = 500  # phones searched at a time
_TEMPERATURE = 8.0  # frames are far from independent, so their scores are overconfident
_CHANGE_WEIGHT = 3.0
_CEPSTRA = 6


def spectral_change(frames: Array) -> Array:
    """(frames + 1,): a bonus for a boundary before each frame, where the spectrum moves fast."""
    padded = np.pad(frames[:, :_CEPSTRA], [(2, 2), (0, 0)], "edge")
    step = padded[2:-1] - padded[1:-2] + (padded[3:] - padded[:-3]) / 2
    return _CHANGE_WEIGHT * np.log(np.linalg.norm(step, axis=1) + 0.5)


def posteriors_near(hmm: Hmm, emission: Array, bonus: Array, phones: Array, edges: Array) -> Array:
    """(edges, candidates), between a fixed first edge and a fixed last, whose row is unused."""
    size = 2 * _REACH + 1
    scores = np.full((len(phones), size, size), -np.inf)
    first_pdfs = (phones * hmm.substates).astype(np.int64)
    segment_scores(emission, edges, first_pdfs, hmm.skips, np.empty(hmm.substates), scores)
    ends = edges[1:, None] + np.arange(-_REACH, _REACH + 1)
    scores = scores / _TEMPERATURE + bonus[ends.clip(0, len(bonus) - 1)][:, None]
    posteriors, backward = np.zeros((2, len(edges), size))
    edge_posteriors(scores, posteriors, backward)
    return posteriors


def refined_edges(hmm: Hmm, emission: Array, frames: Array, phones: Array, starts: Array) -> Array:
    """The edges of the phones, in frames and fractions of one."""
    edges, bonus = np.append(starts, len(emission)), spectral_change(frames)
    refined = edges.astype(float)
    for first in range(0, len(phones), _RUN):
        end = min(first + _RUN, len(phones))
        posteriors = posteriors_near(
            hmm, emission, bonus, phones[first:end], edges[first : end + 1]
        )
        refined[first + 1 : end] += medians(posteriors[1:-1]) - _REACH
    return refined
