"""Transforms of frames: splicing, deltas, PCA, LDA and random Fourier features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from structlat.ragged import Array

_WEAK_GAIN = 0.1  # a discriminant's between-class variance, at which its own is halved
_BANDWIDTH = 0.9  # of the RBF kernel, as a share of the inputs' radius


def spliced(frames: Array, context: int, rows: slice = slice(None)) -> Array:
    """Each frame with its `context` neighbours on either side."""
    around = np.arange(*rows.indices(len(frames)))[:, None] + np.arange(-context, context + 1)
    return frames[np.clip(around, 0, len(frames) - 1)].reshape(len(around), -1)


def with_deltas(frames: Array) -> Array:
    """Each frame followed by its first and second derivatives."""

    def slope(values: Array) -> Array:
        windows = spliced(values, 2).reshape(len(values), 5, -1)
        return np.arange(-2, 3, dtype=np.float32) @ windows / 4

    first = slope(frames)
    return np.hstack([frames, first, slope(first)])


def softmax(scores: Array) -> Array:
    """Of each row. The floor keeps out denormal numbers, which are slow."""
    powers = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -30))
    return powers / powers.sum(1, keepdims=True)


def fit_pca(frames: Sequence[Array], count: int) -> Array:
    """A projection of normalised frames onto at most `count` axes; the identity if that is all."""
    width = frames[0].shape[1]
    if width <= count:
        return np.eye(width, dtype=np.float32)
    covariance = sum((f.T @ f).astype(np.float64) for f in frames) / sum(map(len, frames))
    variances, axes = np.linalg.eigh(covariance)
    return (axes[:, ::-1][:, :count] / np.sqrt(variances[-count:].mean() + 1e-9)).astype(np.float32)


def fit_lda(labelled: Iterable[tuple[Array, Array]], classes: int, count: int) -> Array:
    """Fisher's discriminants, best first, shrunk by how little each separates the classes."""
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


@dataclass(frozen=True)
class FourierMap:
    """Rahimi and Recht's features for an RBF kernel, followed by the inputs and a constant."""

    frequencies: Array  # (inputs, count)
    phases: Array
    centre: Array  # uncentred, the features share one large direction that stalls learning

    @classmethod
    def draw(cls, sample: Array, count: int, rng: np.random.Generator) -> "FourierMap":
        radius = _BANDWIDTH * np.sqrt(sample.var(0).sum()) + 1e-6
        frequencies = rng.standard_normal((sample.shape[1], count), np.float32) / np.float32(radius)
        phases = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
        return cls(frequencies, phases, np.cos(sample @ frequencies + phases).mean(0))

    @property
    def width(self) -> int:
        return sum(self.frequencies.shape) + 1

    def __call__(self, inputs: Array) -> Array:
        count = len(self.phases)
        features = np.empty((len(inputs), self.width), np.float32)
        waves = inputs @ self.frequencies
        waves += self.phases
        np.cos(waves, out=waves)
        waves -= self.centre
        np.multiply(waves, np.float32(np.sqrt(2 / max(count, 1))), out=features[:, :count])
        features[:, count:-1] = 0.03 * inputs
        features[:, -1] = 0.25
        return features
