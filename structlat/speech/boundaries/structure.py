"""The segmental aligner (McAllester, Hazan and Keshet, 2010): a time for each boundary.

The first weight scores the segments' durations. The rest are blocks, and a boundary's features are
scored by the sum of the blocks that its two phones select.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structlat.kernels.trellis import Trellis
from structlat.ragged import Floats, Ints, Seconds
from structlat.search import paths
from structlat.search.singles import SingleAnswer, Singles
from structlat.search.structure import Noise, perturbed


class Candidates(NamedTuple):
    """The candidates for a run of boundaries between a fixed start and a fixed end."""

    times: Floats  # (boundaries, candidates), in seconds
    features: Floats  # (boundaries, candidates, width)
    blocks: Ints  # (boundaries, blocks used)
    edges: tuple[Seconds, Seconds]
    durations: Floats  # (boundaries + 1, 2): the mean and deviation of each segment's log duration
    losses: Floats  # (boundaries, candidates)
    errors: Floats | None = None  # the same, in seconds from the marked time


@dataclass(frozen=True)
class BoundaryStructure:
    dimension: int
    examples: Sequence[Candidates]

    @property
    def size(self) -> int:
        return len(self.examples)

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> Singles:
        weights = perturbed(weights, noise)
        return Singles([ScoredBoundaries(self.examples[i], weights) for i in examples])


def find_medians(posteriors: Floats) -> Floats:
    """Return the median of each row, with a candidate's mass spread half a step to either side."""
    rows, sums = np.arange(len(posteriors)), posteriors.cumsum(1)
    chosen = (sums >= 0.5).argmax(1)
    return chosen + 0.5 - (sums[rows, chosen] - 0.5) / np.maximum(posteriors[rows, chosen], 1e-30)


class ScoredBoundaries:
    """An answer's parts are the posterior of each candidate, and the score of the durations."""

    def __init__(
        self, candidates: Candidates, weights: Floats, bonus: Floats | float = 0.0
    ) -> None:
        """`bonus` is added to the score of each candidate."""
        self._candidates = candidates
        boundaries, size, self._width = candidates.features.shape
        start, end = (np.full((1, size), edge) for edge in candidates.edges)
        times = np.concatenate([start, candidates.times, end])

        # An arc is a segment, from a candidate of one boundary to a candidate of the next.
        lengths = times[1:, None, :] - times[:-1, :, None]
        mean, deviation = candidates.durations.T[:, :, None, None]
        z_scores = (np.log(np.maximum(lengths, 1e-4)) - mean) / deviation
        self._duration_scores = -np.minimum(z_scores**2, 16) / 4
        weight = np.where(lengths > 1e-6, weights[0] * self._duration_scores, -np.inf)
        weight[-1, :, 1:] = -np.inf  # the end has one candidate

        summed = weights[1:].reshape(-1, self._width)[candidates.blocks].sum(1)
        emission = np.zeros((boundaries + 1, size))
        emission[:-1] = (candidates.features @ summed[:, :, None])[:, :, 0] + bonus
        nodes = np.arange(boundaries + 3) * size
        target = np.arange(weight.size, dtype=np.int32) % size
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
            output_start=np.zeros(2, np.int64),
            output_symbols=np.zeros(0, np.int32),
        )

    def _trellis_with(self, extra: Floats) -> Trellis:
        emission = self._trellis.emission.copy()
        emission[:-1] += extra
        return self._trellis._replace(emission=emission)

    def _constrained(self) -> Trellis:
        return self._trellis_with(np.where(self._candidates.losses > 0, -np.inf, 0))

    def _best(self, trellis: Trellis, scale: float) -> SingleAnswer:
        arcs, [objective] = paths.best_paths(trellis)
        chosen = np.eye(self._candidates.times.shape[1])[trellis.column[arcs[:-1]]]
        loss = float((chosen * self._candidates.losses).sum())
        parts = chosen, self._duration_scores.ravel()[arcs].sum()
        return SingleAnswer(objective - scale * loss, loss, parts)

    def best(self, scale: float) -> SingleAnswer:
        return self._best(self._trellis_with(scale * self._candidates.losses), scale)

    def best_given(self) -> SingleAnswer:
        return self._best(self._constrained(), 0.0)

    def median_times(self, between: bool) -> Floats:
        """Return each boundary's posterior median, which has the least expected error.

        The medians stay in order. With `between`, one may lie between two candidates.
        """
        places, times = find_medians(self.total(given=False).parts[0]), self._candidates.times
        places = places if between else np.ceil(places - 0.5)
        return times[:, 0] + places * (times[:, 1] - times[:, 0])

    def total(self, given: bool) -> SingleAnswer:
        marginals = paths.marginals(self._constrained() if given else self._trellis)
        parts = marginals.columns[:-1], marginals.arcs @ self._duration_scores.ravel()
        return SingleAnswer(marginals.log_totals[0], 0.0, parts)

    def _indices(self, boundaries: Ints | slice) -> Ints:
        blocks = self._candidates.blocks[boundaries]
        return np.append(0, 1 + blocks[:, :, None] * self._width + np.arange(self._width))

    def difference(
        self, up: tuple[Floats, float], down: tuple[Floats, float]
    ) -> tuple[Ints, Floats]:
        change = (up[0] - down[0]).astype(np.float32)
        moved = np.flatnonzero(change.any(1))
        rows = change[moved, None, :] @ self._candidates.features[moved]
        values = np.append(up[1] - down[1], rows.repeat(self._candidates.blocks.shape[1], 1))
        return self._indices(moved), values

    def touched(self) -> Ints:
        return self._indices(slice(None))
