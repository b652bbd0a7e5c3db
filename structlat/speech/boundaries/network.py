"""A small neural network that scores the candidates for a boundary, beside the linear model.

A boundary's blocks, which stand for its two phones, select the hidden biases and the output
weights. So one hidden layer serves every kind of boundary.
"""

from dataclasses import dataclass

import numpy as np

from structlat.io.models.model_file import require
from structlat.ragged import Floats, Ints


@dataclass(frozen=True)
class BoundaryNetwork:
    inputs: Floats  # (features, hidden)
    biases: Floats  # (blocks, hidden)
    outputs: Floats  # (blocks, hidden)

    def score(self, features: Floats, blocks: Ints) -> Floats:
        """Reduce features (boundaries, candidates, width) to scores (boundaries, candidates)."""
        hidden = np.tensordot(features, self.inputs, 1)  # `@` makes a product for each boundary
        hidden += self.biases[blocks].sum(1)[:, None]
        np.maximum(hidden, 0, out=hidden)
        return (hidden @ self.outputs[blocks].sum(1)[:, :, None])[:, :, 0]

    def check(self, width: int, block_count: int) -> None:
        hidden = self.inputs.shape[-1]
        require(self.inputs.shape == (width, hidden), "network")
        require(self.biases.shape == self.outputs.shape == (block_count, hidden), "network")
