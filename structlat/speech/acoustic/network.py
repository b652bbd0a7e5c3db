"""The small neural network that scores each frame for the ready aligners."""

from dataclasses import dataclass

import numpy as np

from structlat.io.models.model_file import require
from structlat.parallel import slices
from structlat.ragged import Array, Floats, Ints

CONTEXT = 2  # frames that the first layer sees on each side
_BLOCK = 1024  # frames
_HIDDEN = "first", "layers", "bottleneck"  # the fields that are stored in half precision


def _standardise(hidden: Floats) -> Floats:
    centred = hidden - hidden.mean(1, keepdims=True)
    variances = np.einsum("ij,ij->i", centred, centred) / np.float32(hidden.shape[1])
    centred /= np.sqrt(variances + np.float32(1e-5))[:, None]
    return centred


def _convolve(frames: Floats, weights: Floats, step: int) -> Floats:
    """Apply a layer to frames that lie `step` apart. The last row of `weights` is the bias."""
    taps = weights[:-1].reshape(-1, frames.shape[1], weights.shape[1])
    count = len(frames) - step * (len(taps) - 1)
    total = frames[:count] @ taps[0] + weights[-1]
    for number, tap in enumerate(taps[1:], 1):
        total += frames[number * step :][:count] @ tap
    return total


@dataclass(frozen=True)
class PhoneNetwork:
    """A time-delay network with residual layers. It reads the last values of each frame.

    Each matrix has its bias as its last row.
    """

    first: Floats  # (bands * (2 * CONTEXT + 1) + 1, hidden)
    layers: Floats  # (layers, 3 * hidden + 1, hidden)
    dilations: Ints  # (layers,): each sees a frame, and those so far before and after it
    bottleneck: Floats  # (hidden + 1, width)
    outputs: Floats  # (width + 1, pdfs): the log of each pdf's posterior over its prior

    @property
    def width(self) -> int:
        return self.bottleneck.shape[1]

    def embed(self, frames: Floats) -> Floats:
        """Return the bottleneck's values, as an array (frames, width)."""
        bands, reach = len(self.first) // (2 * CONTEXT + 1), CONTEXT + int(self.dilations.sum())
        embedded = np.empty((len(frames), self.width), np.float32)
        for rows in slices(len(frames), _BLOCK):
            first, end, _ = rows.indices(len(frames))
            around = np.arange(first - reach, end + reach).clip(0, len(frames) - 1)
            hidden = np.maximum(_convolve(frames[around, -bands:], self.first, 1), 0)
            for layer, step in zip(self.layers, self.dilations.tolist(), strict=True):
                change = _convolve(_standardise(hidden), layer, step)
                hidden = hidden[step:-step] + np.maximum(change, 0, out=change)
            embedded[rows] = _convolve(_standardise(hidden), self.bottleneck, 1)
        return embedded

    def score(self, frames: Floats) -> Floats:
        """Return (frames, pdfs), given frames that end with what `embed` gave."""
        return frames[:, -self.width :] @ self.outputs[:-1] + self.outputs[-1]

    def to_arrays(self) -> dict[str, Array]:
        """The hidden layers were rounded to half precision when they were trained."""
        halves = {name: getattr(self, name).astype(np.float16) for name in _HIDDEN}
        return {f"phones_{name}": array for name, array in (vars(self) | halves).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "PhoneNetwork | None":
        if "phones_outputs" not in arrays:
            return None
        dilations = arrays["phones_dilations"]
        require(dilations.dtype.kind == "i" and all(0 < step < 100 for step in dilations), "steps")
        matrices = {n: arrays[f"phones_{n}"].astype(np.float32) for n in (*_HIDDEN, "outputs")}
        return cls(dilations=dilations, **matrices)
