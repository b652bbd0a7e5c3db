"""Fitting the transforms of frames: deltas, PCA, LDA and random Fourier features."""

from collections.abc import Iterable, Sequence

import numpy as np

from structlat.ragged import Floats, Ints
from structlat.speech.acoustic.transforms import FourierMap, splice

_WEAK_GAIN = 0.1  # a discriminant's between-class variance, at which its own is halved
_BANDWIDTH = 0.9  # of the RBF kernel, as a share of the inputs' radius


def add_deltas(frames: Floats) -> Floats:
    """Follow each frame with its first and second derivatives."""

    def slope(values: Floats) -> Floats:
        windows = splice(values, 2).reshape(len(values), 5, -1)
        return np.arange(-2, 3, dtype=np.float32) @ windows / 4

    first = slope(frames)
    return np.hstack([frames, first, slope(first)])


def fit_pca(frames: Sequence[Floats], count: int) -> Floats:
    """Return a projection onto `count` axes, or the identity if the frames have no more values."""
    width = frames[0].shape[1]
    if width <= count:
        return np.eye(width, dtype=np.float32)
    covariance = sum((f.T @ f).astype(np.float64) for f in frames) / sum(map(len, frames))
    variances, axes = np.linalg.eigh(covariance)
    return (axes[:, ::-1][:, :count] / np.sqrt(variances[-count:].mean() + 1e-9)).astype(np.float32)


def fit_compact_pca(frames: Sequence[Floats]) -> Floats:
    """Return a projection onto as few axes as a monophone GMM needs."""
    return fit_pca(frames, 13 if frames[0].shape[1] < 50 else 32)


def fit_lda(labelled: Iterable[tuple[Floats, Ints]], classes: int, count: int) -> Floats:
    """Return Fisher's discriminants, best first, shrunk by how little each separates classes."""
    counts, sums, squares = np.zeros(classes), np.zeros(()), np.zeros(())
    for inputs, labels in labelled:
        one_hot = np.eye(classes, dtype=np.float32)[labels]
        counts = counts + one_hot.sum(0)
        sums = sums + one_hot.T @ inputs
        squares = squares + inputs.T @ inputs
    size, mean = counts.sum(), sums.sum(0) / counts.sum()
    means = sums / np.maximum(counts, 1)[:, None] - mean
    between = (means.T * counts) @ means / size
    within = squares / size - np.outer(mean, mean) - between
    ridge = (0.02 + 10 * len(mean) / size) * np.trace(within) / len(mean) + 1e-6
    variances, axes = np.linalg.eigh(within)
    whiten = axes / np.sqrt(np.maximum(variances, 0) + ridge)
    gains, directions = np.linalg.eigh(whiten.T @ between @ whiten)
    gains, directions = np.maximum(gains[::-1][:count], 1e-3), directions[:, ::-1][:, :count]
    return (whiten @ directions * (gains / (gains + _WEAK_GAIN)) ** 0.5).astype(np.float32)


def draw_fourier_map(sample: Floats, count: int, rng: np.random.Generator) -> FourierMap:
    radius = _BANDWIDTH * np.sqrt(sample.var(0).sum()) + 1e-6
    frequencies = rng.standard_normal((sample.shape[1], count), np.float32) / np.float32(radius)
    phases = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
    return FourierMap(frequencies, phases, np.cos(sample @ frequencies + phases).mean(0))
