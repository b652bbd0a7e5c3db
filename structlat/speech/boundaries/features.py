"""What the aligner sees around each candidate time for a boundary."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from structlat.ragged import Floats, Ints, Seconds
from structlat.speech.audio.front_ends import FINE_SHIFT, AudioFeatures

REACH = 10  # candidates on each side of the first pass, FINE_SHIFT apart
_BANDS = 12
CLASSES = 8
_OFFSETS = np.arange(-REACH, REACH + 1)


def fine_frames(features: AudioFeatures, projected: Floats, shift: Seconds) -> Floats:
    """Return short-window spectra or, for a user's own frames, the first outputs of LDA."""
    if features.fine is not None:
        return (features.fine - features.fine.mean(0)) / 3
    times = np.arange(round(features.duration / FINE_SHIFT) + 1) * FINE_SHIFT
    rows = (times / shift + 1e-6).astype(int)
    leading = projected[np.minimum(rows, len(projected) - 1), :_BANDS]
    return np.pad(leading, [(0, 0), (0, _BANDS - leading.shape[1])]) / 2


def candidate_places(times: Floats) -> Ints:
    """Return places on the fine grid, as an array (boundaries, candidates)."""
    return np.round(times / FINE_SHIFT).astype(int)[:, None] + _OFFSETS


def spectral_features(fine: Floats, places: Ints) -> Floats:
    """Describe the spectrum around each place, and how much it changes there, at several scales."""
    margin = 10
    around = fine[
        np.clip(places[:, :1] + np.arange(-margin, len(_OFFSETS) + margin), 0, len(fine) - 1)
    ]
    sums = np.pad(around.cumsum(1), [(0, 0), (1, 0), (0, 0)])
    spans = 1, 2, 4
    # Column i of each is for the span that starts at i, and for the two that meet at i + span.
    means = {span: (sums[:, span:] - sums[:, :-span]) / span for span in spans}
    changes = {span: np.abs(means[span][:, span:] - means[span][:, :-span]) for span in spans}
    overall = {span: 2 * changes[span].mean(2, keepdims=True) for span in spans}

    def shifted(values: Floats, by: int) -> Floats:
        return values[:, margin + by :][:, : len(_OFFSETS)]

    windows = pairwise([-8, -4, -2, -1, 0, 1, 2, 4, 8])
    spectra = [0.5 * shifted(means[last - first], first) for first, last in windows]
    changes_by_band = [shifted(changes[span], -span) for span in spans]
    changes_nearby = [shifted(overall[span], at - span) for span in spans for at in range(-2, 3)]
    return np.concatenate([*spectra, *changes_by_band, *changes_nearby], 2)


def transition_features(frames: Floats, shift: Seconds, edges: Floats, places: Ints) -> Floats:
    """Say how far the sound has come at each place, from the left segment's to the right one's."""

    def at(times: Floats) -> Floats:
        return frames[np.clip((times / shift).astype(int), 0, len(frames) - 1)]

    middles = at(edges[:-1, None] + np.diff(edges)[:, None] * [0.35, 0.5, 0.65]).mean(1)
    step = np.diff(middles, axis=0)[:, :, None]
    offsets = at((places + 0.5) * FINE_SHIFT) - middles[:-1, None]
    progress = (offsets @ step) / (np.square(step).sum(1, keepdims=True) + 0.1)
    share = np.clip(progress, -0.25, 1.25) - 0.5
    before = share.cumsum(1) - share
    return np.concatenate([before, 2 * share, 2 * np.abs(share), np.abs(share).cumsum(1) / 2], 2)


def phone_features(
    posteriors: Floats, substates: int, phones: Ints, places: Ints, shift: Seconds
) -> Floats:
    """Give the first pass's posteriors of the two phones near each place, and segment scores."""
    margin = 4
    grid = places[:, :1] + np.arange(-margin, len(_OFFSETS) + margin)
    frames = np.clip(((grid + 0.5) * FINE_SHIFT / shift).astype(int), 0, len(posteriors) - 1)
    pair = np.stack([phones[:-1], phones[1:]], 1)[:, :, None] * substates + np.arange(substates)
    states = posteriors[frames[:, :, None], pair.reshape(len(pair), 1, -1)]
    left, right = states[:, :, :substates].sum(2), states[:, :, substates:].sum(2)
    # Moving a boundary moves frames from one segment to the other, so the scores are running sums.
    leads = np.stack(
        [np.log(left + 1e-3) - np.log(right + 1e-3), 4 * (left - right) / (left + right + 1e-3)], 2
    )
    at = np.arange(len(_OFFSETS)) + margin
    away = np.maximum(1 - np.abs(_OFFSETS[:, None] - _OFFSETS[::2]) / 2, 0)
    away = np.column_stack([away, np.abs(_OFFSETS) / 2])
    return np.concatenate(
        [
            leads.cumsum(1)[:, at - 1] / 4,
            *(np.sqrt(states[:, at + step]) for step in (-4, -2, 0, 2)),
            np.broadcast_to(away, (len(places), *away.shape)),
        ],
        2,
    )


@dataclass(frozen=True)
class PhoneStatistics:
    classes: Ints  # broad classes, found by clustering the phones' mean spectra
    durations: Floats  # (phones, 2): the mean and deviation of the log

    @property
    def block_count(self) -> int:
        return 1 + 2 * CLASSES + CLASSES**2 + 2 * len(self.classes)

    def blocks(self, phones: Ints) -> Ints:
        """Return each boundary's blocks: the shared one, two classes, their pair, two phones."""
        left, right = self.classes[phones[:-1]], self.classes[phones[1:]]
        chosen = [0 * left, left, right, left * CLASSES + right, phones[:-1], phones[1:]]
        sizes = [0, 1, CLASSES, CLASSES, CLASSES**2, len(self.classes)]
        return np.stack(chosen, 1) + np.cumsum(sizes)
