"""A refiner that needs no marked times: each boundary's posterior median."""

import numpy as np

from structlat.kernels.boundaries import edge_posteriors, segment_scores
from structlat.ragged import Floats, Ints
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.boundaries.refiner import FirstPass, Refiner
from structlat.speech.boundaries.structure import find_medians

_REACH = 10  # frames on each side of the first pass
_RUN = 500  # phones searched at a time
_TEMPERATURE = 8.0  # frames are far from independent, so their scores are overconfident
_CHANGE_WEIGHT = 3.0
_CEPSTRA = 6


def _score_change(frames: Floats) -> Floats:
    """Return a bonus for each edge of a frame, which is high where the spectrum moves fast."""
    padded = np.pad(frames[:, :_CEPSTRA], [(2, 2), (0, 0)], "edge")
    step = padded[2:-1] - padded[1:-2] + (padded[3:] - padded[:-3]) / 2
    return _CHANGE_WEIGHT * np.log(np.linalg.norm(step, axis=1) + 0.5)


def posteriors_near(hmm: Hmm, emission: Floats, bonus: Floats, phones: Ints, edges: Ints) -> Floats:
    """Return (edges, candidates). The first and last edges are fixed, and their rows are unused."""
    size = 2 * _REACH + 1
    scores = np.full((len(phones), size, size), -np.inf)
    first_pdfs = (phones * hmm.substates).astype(np.int64)
    segment_scores(emission, edges, first_pdfs, hmm.skips, np.empty(hmm.substates), scores)
    ends = edges[1:, None] + np.arange(-_REACH, _REACH + 1)
    scores = scores / _TEMPERATURE + bonus[ends.clip(0, len(bonus) - 1)][:, None]
    posteriors, backward = np.zeros((2, len(edges), size))
    edge_posteriors(scores, posteriors, backward)
    return posteriors


class MedianRefiner(Refiner):
    name = "medians"

    def refine(self, first: FirstPass) -> Floats:
        hmm, emission, phones = first.model.hmm, first.emission, first.phones
        edges = np.append(first.path.starts, len(emission))
        starts, bonus = edges[:-1].astype(float), _score_change(first.utterance.projected)
        for start in range(0, len(phones), _RUN):
            end = min(start + _RUN, len(phones))
            found = posteriors_near(hmm, emission, bonus, phones[start:end], edges[start : end + 1])
            starts[start + 1 : end] += find_medians(found[1:-1]) - _REACH
        times = first.segment_times(starts)
        return np.append(times[:-1].round(4), times[-1])
