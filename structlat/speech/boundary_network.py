"""A small neural network that scores the candidates for a boundary, beside the linear model.

A boundary's blocks, which stand for its two phones, select the hidden biases and the output
weights. So one hidden layer serves every kind of boundary.
"""

from dataclasses import dataclass

import numpy as np

from structlat.io.models.model_file import require
from structlat.ragged import Array
from structlat.speech.transforms import softmax

_HIDDEN = 128
_EPOCHS, _BATCH, _FEWEST_STEPS, _MOST_STEPS = 6, 64, 200, 6000
_RATE, _DECAY = 0.002, 0.05
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.2, 0.35
_TARGET_WIDTH = 0.003  # seconds; a candidate's target falls by a factor of e over this


@dataclass(frozen=True)
class BoundaryNetwork:
    inputs: Array  # (features, hidden)
    biases: Array  # (blocks, hidden)
    outputs: Array  # (blocks, hidden)

    def __call__(self, features: Array, blocks: Array) -> Array:
        """(boundaries, candidates), from (boundaries, candidates, features)."""
        hidden = np.tensordot(features, self.inputs, 1)  # `@` makes a product for each boundary
        hidden += self.biases[blocks].sum(1)[:, None]
        np.maximum(hidden, 0, out=hidden)
        return (hidden @ self.outputs[blocks].sum(1)[:, :, None])[:, :, 0]

    @classmethod
    def mean_of(cls, members: list["BoundaryNetwork"]) -> "BoundaryNetwork":
        """One wide network that gives the mean of their scores."""
        return cls(
            np.hstack([member.inputs for member in members]),
            np.hstack([member.biases for member in members]),
            np.hstack([member.outputs for member in members]) / np.float32(len(members)),
        )

    @classmethod
    def fit(
        cls, features: Array, blocks: Array, errors: Array, block_count: int, seed: int
    ) -> "BoundaryNetwork":
        """By AdamW, on the log loss of the candidates whose `errors` in seconds are least."""
        rng, width = np.random.default_rng(seed), features.shape[2]
        sample = features[:: len(features) // 5000 + 1]
        mean, deviation = sample.mean((0, 1)), sample.std((0, 1)) + np.float32(0.05)
        targets = softmax(-np.abs(errors).astype(np.float32) / np.float32(_TARGET_WIDTH))
        weights = [
            rng.standard_normal((rows, _HIDDEN), np.float32) * np.float32(scale)
            for rows, scale in [
                (width, (3 * width) ** -0.5),
                (block_count, 0.1),
                (block_count, 0.02),
            ]
        ]
        moments = [np.zeros((2, *array.shape), np.float32) for array in weights]
        steps = int(np.clip(_EPOCHS * len(features) // _BATCH, _FEWEST_STEPS, _MOST_STEPS))
        for step in range(1, steps + 1):
            rows = rng.integers(len(features), size=_BATCH)
            inputs = (features[rows] - mean) * (_dropout(rng, width, _INPUT_DROPOUT) / deviation)
            kept = _dropout(rng, _HIDDEN, _HIDDEN_DROPOUT)
            gradients = cls(*weights).gradients(inputs, blocks[rows], targets[rows], kept)
            rate = _RATE * (1 - step / steps)
            for array, gradient, (first, second) in zip(weights, gradients, moments, strict=True):
                first += (gradient - first) * (0.1 / (1 - 0.9**step))
                second += (np.square(gradient) - second) * (0.001 / (1 - 0.999**step))
                array -= rate * (first / (np.sqrt(second) + 1e-8) + _DECAY * array)
        # The standardisation is folded in. Block 0 belongs to every boundary.
        weights[0] /= deviation[:, None]
        weights[1][0] -= mean @ weights[0]
        return cls(*weights)

    def gradients(self, features: Array, blocks: Array, targets: Array, kept: Array) -> list[Array]:
        """Of the mean log loss, for each field. `kept` scales the hidden units."""
        selects = np.eye(len(self.biases), dtype=features.dtype)[blocks].sum(1)
        flat = features.reshape(-1, features.shape[2])
        hidden = (flat @ self.inputs).reshape(*targets.shape, -1) + (selects @ self.biases)[:, None]
        hidden = np.maximum(hidden, 0) * kept
        outputs = (selects @ self.outputs)[:, None]
        slopes = (softmax((hidden * outputs).sum(2)) - targets)[:, :, None] / len(targets)
        hidden_slopes = slopes * (outputs * kept) * (hidden > 0)
        return [
            flat.T @ hidden_slopes.reshape(len(flat), -1),
            selects.T @ hidden_slopes.sum(1),
            selects.T @ (slopes * hidden).sum(1),
        ]

    def check(self, width: int, block_count: int) -> None:
        """For a network from a file."""
        hidden = self.inputs.shape[-1]
        require(self.inputs.shape == (width, hidden), "network")
        require(self.biases.shape == self.outputs.shape == (block_count, hidden), "network")


def _dropout(rng: np.random.Generator, width: int, share: float) -> Array:
    """The same for all the candidates of a boundary."""
    return (rng.random((_BATCH, 1, width)) > share) / np.float32(1 - share)
