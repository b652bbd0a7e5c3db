"""Transforms of frames: splicing, and random Fourier features."""

from dataclasses import dataclass

import numpy as np

from structlat.ragged import Floats


def splice(frames: Floats, context: int, rows: slice = slice(None)) -> Floats:
    """Join each frame with its `context` neighbours on either side."""
    around = np.arange(*rows.indices(len(frames)))[:, None] + np.arange(-context, context + 1)
    return frames[np.clip(around, 0, len(frames) - 1)].reshape(len(around), -1)


def softmax_rows(scores: Floats) -> Floats:
    """Return the softmax of each row. The floor keeps out denormal numbers, which are slow."""
    powers = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -30))
    return powers / powers.sum(1, keepdims=True)


@dataclass(frozen=True)
class FourierMap:
    """Rahimi and Recht's features for an RBF kernel, followed by the inputs and a constant."""

    frequencies: Floats  # (inputs, count)
    phases: Floats
    centre: Floats  # uncentred, the features share one large direction that stalls learning

    @property
    def width(self) -> int:
        return sum(self.frequencies.shape) + 1

    def __call__(self, inputs: Floats) -> Floats:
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
