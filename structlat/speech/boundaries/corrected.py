"""A refiner that has learned from a few corrections, starting from the posterior medians.

Its model is the segmental one, with few features. The first is a candidate's log posterior, so its
starting weights leave every boundary where it was.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from structlat.io.models.model_file import Contents, require
from structlat.ragged import Array, Floats, Ints
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.acoustic.phone_sets import as_ipa
from structlat.speech.audio.front_ends import FINE_SHIFT, FRAME_SHIFT
from structlat.speech.boundaries.features import fine_frames, transition_features
from structlat.speech.boundaries.medians import DurationRefiner, score_change
from structlat.speech.boundaries.refiner import FirstPass, Refined
from structlat.speech.boundaries.structure import Candidates, ScoredBoundaries
from structlat.text import ipa

_MANNERS = "vowel", "nasal", "closed", "friction", "sonorant"  # a phone's class is its first
_CLASSES = len(_MANNERS) + 2  # with that of any other phone, and that of a pause
_BLOCKS = 1 + 2 * _CLASSES + _CLASSES**2
_BANDS = 6
_WIDTH = 24 + 4 * _BANDS
_POSTERIOR_SCALE = 4.0  # the starting weight of the first feature
_RUN = 200  # boundaries searched at a time


def _classify_phones(hmm: Hmm) -> Ints:
    """Return (phones, 2): the class of each phone's start and of its end. Noise is a pause."""
    classes = np.full((len(hmm.phones) + 1, 2), _CLASSES - 1)
    columns = [list(ipa.WEIGHTS).index(manner) for manner in _MANNERS]
    for number, sound in enumerate(as_ipa(hmm.tokens)):
        features = ipa.describe(sound or "", 2)
        has_manner = np.zeros((2, len(columns))) if features is None else features[:, columns] > 0.6
        classes[number] = np.column_stack([has_manner, [1, 1]]).argmax(1)
    return classes


def _choose_blocks(hmm: Hmm, phones: Ints) -> Ints:
    """Return each boundary's blocks: the shared one, those of its two classes, and their pair's."""
    classes = _classify_phones(hmm)
    left, right = classes[phones[:-1], 1], classes[phones[1:], 0]
    chosen = np.stack([0 * left, left, right, left * _CLASSES + right], 1)
    return chosen + np.cumsum([0, 1, _CLASSES, _CLASSES])


def _describe_candidates(
    first: FirstPass, fine: Floats, posteriors: Floats, times: Floats, edges: Floats
) -> Floats:
    """Return (boundaries, candidates, _WIDTH). `edges` has the medians, between two fixed ends."""
    places = np.round(times / FINE_SHIFT).astype(int)

    def mean(first_step: int, end_step: int) -> Floats:
        rows = places[:, :, None] + np.arange(first_step, end_step)
        return fine.take(rows, 0, mode="clip").mean(2)

    logs = np.log(posteriors / posteriors.max(1, keepdims=True) + 1e-30)
    moved = (times - edges[1:-1, None]) / FRAME_SHIFT
    lengths = times - edges[:-2, None], edges[2:, None] - times
    durations = [
        np.log(own.clip(FRAME_SHIFT) / 0.1) ** power for own in lengths for power in (1, 2)
    ]
    change = score_change(first.utterance.projected) / 3
    singles = [
        -np.arcsinh(-logs / _POSTERIOR_SCALE).clip(0, 4),  # so that a far candidate can still win
        *(np.tanh(moved), np.tanh(moved / 3), moved / 10, np.abs(moved) / 10),
        change.take(np.round(times / first.frame_shift).astype(int), mode="clip"),
        *durations,
        # A labeller may put a boundary a set time from a change, as for a stop after a pause.
        *(2 * (mean(at, at + 2) - mean(at - 2, at)).mean(2) for at in range(-10, 11, 2) if at),
    ]
    before, after = mean(-2, 0), mean(0, 2)
    groups = [before / 2, after / 2, after - before, mean(0, 6) - mean(-6, 0)]
    progress = transition_features(fine, FINE_SHIFT, edges, places)
    return np.concatenate([np.stack(singles, 2), *groups, progress / 2], 2, dtype=np.float32)


@dataclass(frozen=True)
class CorrectedRefiner(DurationRefiner):
    weights: Floats  # as `structure.py` lays them out

    name = "corrected"
    needs_fine_frames = True

    @classmethod
    def untrained(cls) -> Self:
        weights = np.zeros(1 + _BLOCKS * _WIDTH, np.float32)
        weights[1] = _POSTERIOR_SCALE
        return cls(weights)

    def find_candidates(
        self, first: FirstPass, run: int = _RUN
    ) -> tuple[Refined, Iterator[tuple[slice, Candidates]]]:
        """Return the posterior medians, and runs of the inner boundaries with their candidates.

        The runs are made lazily, so each lies between any times that the caller has since moved.
        """
        is_kept, shift, utterance = first.path.opens_segment(), first.frame_shift, first.utterance
        refined = self._summarise(first, posteriors := self.find_posteriors(first))
        times = (first.path.starts[is_kept, None] + np.arange(-self.reach, self.reach + 1)) * shift
        posteriors = posteriors[is_kept]
        blocks = _choose_blocks(first.model.hmm, first.phones[is_kept])
        fine = fine_frames(utterance.features, utterance.projected, shift)
        fine = fine.reshape(len(fine), _BANDS, -1).mean(2)

        def describe(own: slice) -> Candidates:
            edges = refined.times[own.start - 1 : own.stop + 1]
            lengths = np.log(np.diff(edges).clip(shift))
            return Candidates(
                times=times[own],
                features=_describe_candidates(first, fine, posteriors[own], times[own], edges),
                blocks=blocks[own.start - 1 : own.stop - 1],
                edges=(edges[0], edges[-1]),
                durations=np.column_stack([lengths, np.ones(len(lengths))]),
                losses=np.zeros(times[own].shape),
            )

        runs = (slice(start, min(start + run, len(times))) for start in range(1, len(times), run))
        return refined, ((own, describe(own)) for own in runs)

    def refine(self, first: FirstPass) -> Refined:
        refined, runs = self.find_candidates(first)
        for run, candidates in runs:
            refined.times[run] = self.place(candidates).round(4)
        return refined

    def place(self, candidates: Candidates) -> Floats:
        return ScoredBoundaries(candidates, self.weights).median_times(between=True)

    def to_arrays(self) -> dict[str, Array]:
        return {"boundary_weights": self.weights}

    @classmethod
    def from_contents(cls, contents: Contents, model: AcousticModel) -> Self:
        weights = contents.arrays["boundary_weights"]
        require(weights.shape == cls.untrained().weights.shape, "weight count")
        return cls(weights)
