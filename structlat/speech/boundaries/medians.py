"""A refiner that needs no marked times: each boundary's posterior median."""

import numpy as np

from structlat.kernels.boundaries import edge_posteriors, segment_scores
from structlat.ragged import Floats, Ints
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.boundaries.refiner import FirstPass, Refined, Refiner
from structlat.speech.boundaries.structure import find_medians

_RUN = 500  # phones searched at a time
_CHANGE_WEIGHT = 3.0
_CEPSTRA = 6
_DURATION_WEIGHT, _DURATION_DEVIATION = 1.1, 0.45


def score_change(frames: Floats) -> Floats:
    """Return a bonus for each edge of a frame, which is high where the spectrum moves fast."""
    padded = np.pad(frames[:, :_CEPSTRA], [(2, 2), (0, 0)], "edge")
    step = padded[2:-1] - padded[1:-2] + (padded[3:] - padded[:-3]) / 2
    return _CHANGE_WEIGHT * np.log(np.linalg.norm(step, axis=1) + 0.5)


def posteriors_near(
    hmm: Hmm,
    emission: Floats,
    bonus: Floats,
    phones: Ints,
    edges: Ints,
    priors: Floats,
    temperature: float,
) -> Floats:
    """Return (edges, candidates). The first and last edges are fixed, and their rows are unused.

    `priors` scores each phone from each candidate of its start to each of its end.
    """
    reach, scores = priors.shape[1] // 2, np.full(priors.shape, -np.inf)
    first_pdfs = (phones * hmm.substates).astype(np.int64)
    segment_scores(emission, edges, first_pdfs, hmm.skips, np.empty(hmm.substates), scores)
    ends = edges[1:, None] + np.arange(-reach, reach + 1)
    scores /= temperature
    scores += bonus[ends.clip(0, len(bonus) - 1)][:, None]
    scores += priors
    posteriors, backward = np.zeros((2, len(edges), 2 * reach + 1))
    edge_posteriors(scores, posteriors, backward)
    return posteriors


class MedianRefiner(Refiner):
    """Puts each boundary at its posterior median, given the phones that the search found."""

    name = "medians"
    reach = 10  # frames on each side of the first pass
    temperature = 8.0  # frames are far from independent, so their scores are overconfident

    def score_durations(self, first: FirstPass, phones: Ints, frames: Ints) -> Floats:
        """Score the lengths (phones, candidates of the start, candidates of the end)."""
        return np.zeros(frames.shape)

    def find_posteriors(self, first: FirstPass) -> Floats:
        """Return (phones, candidates), for each phone's start on the frames around the path's."""
        hmm, emission, phones = first.model.hmm, first.emission, first.phones
        edges, steps = first.path.edges, np.arange(2 * self.reach + 1)
        bonus = score_change(first.utterance.projected)
        posteriors = np.tile(1.0 * (steps == self.reach), (len(phones), 1))
        for start in range(0, len(phones), _RUN):
            own, own_edges = phones[start : start + _RUN], edges[start : start + _RUN + 1]
            frames = np.diff(own_edges)[:, None, None] + (steps - steps[:, None])
            priors = self.score_durations(first, own, frames)
            found = posteriors_near(hmm, emission, bonus, own, own_edges, priors, self.temperature)
            posteriors[start + 1 : start + len(own)] = found[1:-1]
        return posteriors

    def refine(self, first: FirstPass) -> Refined:
        return self._summarise(first, self.find_posteriors(first))

    def _summarise(self, first: FirstPass, posteriors: Floats) -> Refined:
        medians = find_medians(posteriors)
        times = first.segment_times(first.path.starts + medians - self.reach)
        distances = np.abs(np.arange(posteriors.shape[1]) - medians[:, None])
        spreads = (posteriors * distances).sum(1)[first.path.opens_segment()] * first.frame_shift
        return Refined(np.append(times[:-1].round(4), times[-1]), np.append(spreads, 0))


class DurationRefiner(MedianRefiner):
    """Also expects each phone's length to be log-normal, at the pace of its speaker."""

    name = "durations"
    reach = 15
    temperature = 13.0

    def score_durations(self, first: FirstPass, phones: Ints, frames: Ints) -> Floats:
        is_spoken = phones < first.model.hmm.silence
        usual = first.model.phone_frames[phones * is_spoken] * first.utterance.slowness
        longest = int(frames[is_spoken].max(initial=1))
        logs = np.log(np.arange(longest + 1).clip(1))
        z_scores = (logs - np.log(usual)[:, None]) / _DURATION_DEVIATION
        by_length = -_DURATION_WEIGHT * is_spoken[:, None] * (z_scores**2 / 2 + logs)
        return by_length[np.arange(len(phones))[:, None, None], frames.clip(0, longest)]
