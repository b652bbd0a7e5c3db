"""The segmental aligner (McAllester, Hazan and Keshet, 2010): a time for each boundary.

The first weight scores the segments' durations. The rest are blocks, and a boundary's features are
scored by the sum of the blocks that its two phones select.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structlat.kernels.trellis import Trellis
from structlat.ragged import Array
from structlat.structures import paths
from structlat.structures.questions import Noise, perturbed
from structlat.structures.singles import Found, Singles


class Choices(NamedTuple):
    """The candidates for a run of boundaries between a fixed start and a fixed end."""

    times: Array  # (boundaries, candidates), in seconds
    features: Array  # (boundaries, candidates, width)
    blocks: Array  # (boundaries, blocks used)
    edges: tuple[float, float]
    typical: Array  # (boundaries + 1, 2): the mean and deviation of each segment's log duration
    losses: Array  # (boundaries, candidates)


@dataclass(frozen=True)
class Boundaries:
    dimension: int
    examples: Sequence[Choices]

    @property
    def size(self) -> int:
        return len(self.examples)

    def score(self, examples: Array, weights: Array, noise: Noise | None = None) -> Singles:
        weights = perturbed(weights, noise)
        return Singles([ScoredBoundaries(self.examples[i], weights) for i in examples])


class ScoredBoundaries:
    def __init__(self, choices: Choices, weights: Array) -> None:
        self._choices = choices
        boundaries, size, self._width = choices.features.shape
        start, end = (np.full((1, size), edge) for edge in choices.edges)
        times = np.concatenate([start, choices.times, end])
        lengths = times[1:, None, :] - times[:-1, :, None]
        mean, deviation = choices.typical.T[:, :, None, None]
        self._fit = (
            -np.minimum(((np.log(np.maximum(lengths, 1e-4)) - mean) / deviation) ** 2, 16) / 4
        )
        weight = np.where(lengths > 1e-6, weights[0] * self._fit, -np.inf)
        weight[-1, :, 1:] = -np.inf

        summed = weights[1:].reshape(-1, self._width)[choices.blocks].sum(1)
        emission = np.zeros((boundaries + 1, size))
        emission[:-1] = (choices.features @ summed[:, :, None])[:, :, 0]
        nodes, target = (
            np.arange(boundaries + 3) * size,
            np.arange(weight.size, dtype=np.int32) % size,
        )
        self._trellis = Trellis(
            spans=np.array([0, boundaries + 1]),
            layer_row=nodes,
            layer_node=nodes,
            arc_start=np.minimum(np.arange(nodes[-1] + 1) * size, weight.size),
            final=np.zeros(nodes[-1]),
            target=target,
            column=target,
            weight=weight.ravel(),
            output=np.zeros(weight.size, np.int32),
            emission=emission,
            chunk_start=np.zeros(2, np.int64),
            chunk_symbols=np.zeros(0, np.int32),
        )

    def _with(self, extra: Array) -> Trellis:
        emission = self._trellis.emission.copy()
        emission[:-1] += extra
        return self._trellis._replace(emission=emission)

    def _given(self) -> Trellis:
        return self._with(np.where(self._choices.losses > 0, -np.inf, 0))

    def _best(self, trellis: Trellis, scale: float) -> Found:
        arcs, [objective] = paths.best_paths(trellis)
        chosen = np.eye(self._choices.times.shape[1])[trellis.column[arcs[:-1]]]
        loss = float((chosen * self._choices.losses).sum())
        return Found(objective - scale * loss, loss, (chosen, self._fit.ravel()[arcs].sum()))

    def best(self, scale: float) -> Found:
        return self._best(self._with(scale * self._choices.losses), scale)

    def best_given(self) -> Found:
        return self._best(self._given(), 0.0)

    def median_times(self) -> Array:
        """Each boundary's posterior median, of least expected error. They stay in order."""
        chosen = (self.total(given=False).parts[0].cumsum(1) >= 0.5).argmax(1)
        return self._choices.times[np.arange(len(chosen)), chosen]

    def total(self, given: bool) -> Found:
        masses = paths.marginals(self._given() if given else self._trellis)
        return Found(
            masses.log_totals[0], 0.0, (masses.columns[:-1], masses.arcs @ self._fit.ravel())
        )

    def _indices(self, boundaries: Array | slice) -> Array:
        blocks = self._choices.blocks[boundaries]
        return np.append(0, 1 + blocks[:, :, None] * self._width + np.arange(self._width))

    def difference(self, up: tuple[Array, float], down: tuple[Array, float]) -> tuple[Array, Array]:
        change = (up[0] - down[0]).astype(np.float32)
        moved = np.flatnonzero(change.any(1))
        rows = change[moved, None, :] @ self._choices.features[moved]
        values = np.append(up[1] - down[1], rows.repeat(self._choices.blocks.shape[1], 1))
        return self._indices(moved), values

    def touched(self) -> Array:
        return self._indices(slice(None))
