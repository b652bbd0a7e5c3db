"""What the aligner sees around each candidate time for a boundary."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from structlat.io.models.model_file import require
from structlat.ragged import Array
from structlat.speech.frontend import FINE_SHIFT, Features

REACH = 10  # candidates on each side of the first pass, FINE_SHIFT apart
_BANDS = 12
_CLASSES = 8
_OFFSETS = np.arange(-REACH, REACH + 1)


def fine_frames(features: Features, projected: Array, shift: float) -> Array:
    """Short-window spectra; for a user's own frames, the first outputs of LDA on the same grid."""
    if features.fine is not None:
        return (features.fine - features.fine.mean(0)) / 3
    times = np.arange(round(features.duration / FINE_SHIFT) + 1) * FINE_SHIFT
    rows = (times / shift + 1e-6).astype(int)
    leading = projected[np.minimum(rows, len(projected) - 1), :_BANDS]
    return np.pad(leading, [(0, 0), (0, _BANDS - leading.shape[1])]) / 2


def candidate_places(times: Array) -> Array:
    """(boundaries, candidates): places on the fine grid."""
    return np.round(times / FINE_SHIFT).astype(int)[:, None] + _OFFSETS


def spectral_features(fine: Array, places: Array) -> Array:
    """The spectrum around each place, and how much it changes there, at several scales."""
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

    def shifted(values: Array, by: int) -> Array:
        return values[:, margin + by :][:, : len(_OFFSETS)]

    windows = pairwise([-8, -4, -2, -1, 0, 1, 2, 4, 8])
    spectra = [0.5 * shifted(means[last - first], first) for first, last in windows]
    changes_by_band = [shifted(changes[span], -span) for span in spans]
    changes_nearby = [shifted(overall[span], at - span) for span in spans for at in range(-2, 3)]
    return np.concatenate([*spectra, *changes_by_band, *changes_nearby], 2)


def transition_features(frames: Array, shift: float, edges: Array, places: Array) -> Array:
    """How far each place has come, from the middle of the left segment to that of the right."""

    def at(times: Array) -> Array:
        return frames[np.clip((times / shift).astype(int), 0, len(frames) - 1)]

    middles = at(edges[:-1, None] + np.diff(edges)[:, None] * [0.35, 0.5, 0.65]).mean(1)
    step = np.diff(middles, axis=0)[:, :, None]
    offsets = at((places + 0.5) * FINE_SHIFT) - middles[:-1, None]
    progress = (offsets @ step) / (np.square(step).sum(1, keepdims=True) + 0.1)
    share = np.clip(progress, -0.25, 1.25) - 0.5
    before = share.cumsum(1) - share
    return np.concatenate([before, 2 * share, 2 * np.abs(share), np.abs(share).cumsum(1) / 2], 2)


def phone_features(
    posteriors: Array, substates: int, phones: Array, places: Array, shift: float
) -> Array:
    """The first pass's view: the two phones' sub-states near each place, and segment scores."""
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
    classes: Array  # broad classes, found by clustering the phones' mean spectra
    durations: Array  # (phones, 2): the mean and deviation of the log

    @classmethod
    def fit(cls, means: Array, phones: Array, seconds: Array) -> "PhoneStatistics":
        """From each phone's mean frame, and the phone and duration of each marked segment."""
        from scipy.cluster import hierarchy

        classes = np.zeros(len(means), int)
        if len(means) > 1:
            classes = hierarchy.fcluster(hierarchy.ward(means), _CLASSES, "maxclust") - 1
        # Each phone gets three more segments like the average one, so rare phones stay sane.
        logs = np.log(np.maximum(seconds, FINE_SHIFT))
        counts = np.bincount(phones, minlength=len(means)) + 3
        mean = (np.bincount(phones, logs, len(means)) + 3 * logs.mean()) / counts
        variance = (np.bincount(phones, (logs - mean[phones]) ** 2, len(means)) + 3 * 0.25) / counts
        return cls(classes, np.stack([mean, np.sqrt(variance)], 1))

    def check(self, phones: int) -> None:
        """For statistics from a file."""
        require(self.classes.shape == (phones,) and self.durations.shape == (phones, 2), "phones")
        require(self.classes.dtype.kind == "i", "phone classes")
        require(0 <= self.classes.min() <= self.classes.max() < _CLASSES, "phone classes")
        require((self.durations[:, 1] > 0).all(), "durations")

    @property
    def block_count(self) -> int:
        return 1 + 2 * _CLASSES + _CLASSES**2 + 2 * len(self.classes)

    def blocks(self, phones: Array) -> Array:
        """For each boundary: the shared block, each side's class, their pair, each side's phone."""
        left, right = self.classes[phones[:-1]], self.classes[phones[1:]]
        chosen = [0 * left, left, right, left * _CLASSES + right, phones[:-1], phones[1:]]
        sizes = [0, 1, _CLASSES, _CLASSES, _CLASSES**2, len(self.classes)]
        return np.stack(chosen, 1) + np.cumsum(sizes)
