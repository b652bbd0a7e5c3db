"""Searches over a chain's scores, shared by the tagger and the public decoders."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structlat.kernels import chain as kernels
from structlat.kernels.intrinsics import BLOCK_BYTES
from structlat.limits import check_cells
from structlat.ragged import Array, aligned
from structlat.structures import paths
from structlat.structures.graph import SILENT, Graph

_FEW_STATES = 64  # up to here, skipping sources saves less than it costs
_WIDEST_RANGE = 200.0
_WORTH_ALIGNING = 2000  # cells


class ChainMasses(NamedTuple):
    log_totals: Array
    states: Array  # (steps, states)
    links: Array  # (examples, states + 2, states), or empty if not asked for


def padded_width(states: int, itemsize: int = 4) -> int:
    lanes = BLOCK_BYTES // itemsize
    return -(-states // lanes) * lanes


def padded(scores: Array, fill: float = -np.inf) -> Array:
    make = aligned if scores.size > _WORTH_ALIGNING else np.empty
    wide = make((len(scores), padded_width(scores.shape[1], scores.itemsize)), scores.dtype)
    wide.fill(fill)
    wide[:, : scores.shape[1]] = scores
    return wide


def path_sums(table: Array, rows: Array, path: Array, spans: Array) -> Array:
    sums = np.zeros(len(spans) - 1)
    kernels.path_sums(table, rows, path, spans, sums)
    return sums


class Links:
    """Transition scores: a row for each state, then one from the start and one to the end.

    Emissions must be `padded` and of the same dtype. An empty sequence has one path, of score 0.
    """

    def __init__(self, scores: Array) -> None:
        self.scores, self.states = scores, scores.shape[1]
        self._wide = padded(scores)
        self._arriving = padded(scores[:-2].T)
        room = self.states if self.states > _FEW_STATES else 0
        self._slack = np.empty((room, self.states), scores.dtype)
        self._has_slack = np.zeros(room, bool)

    def best(self, emission: Array, spans: Array) -> tuple[Array, Array]:
        """The state at each step, and each example's score."""
        path, scores = np.zeros(len(emission), np.int32), np.empty(len(spans) - 1)
        longest = len(emission) if len(spans) == 2 else (spans[1:] - spans[:-1]).max(initial=0)
        kernels.viterbi(
            emission,
            spans,
            self._wide[:-2],
            self._arriving,
            self._wide[-2],
            self._wide[-1],
            np.empty((longest, emission.shape[1]), emission.dtype),
            np.empty(self.states, np.int64),
            # A row of slack costs as much as a step, so short inputs are better off without.
            self._slack if len(emission) >= self.states else self._slack[:0],
            self._has_slack,
            path,
            scores,
        )
        return path, scores

    def scores_of(self, path: Array, emission: Array, spans: Array) -> Array:
        filled = spans[1:] > spans[:-1]
        sources = np.empty_like(path)
        sources[1:], sources[spans[:-1][filled]] = path[:-1], self.states
        scores = path_sums(emission, np.arange(len(path), dtype=np.int32), path, spans)
        scores[filled] += self.scores[-1, path[spans[1:][filled] - 1]]
        return scores + path_sums(self.scores, sources, path, spans)

    def marginals(self, emission: Array, spans: Array, links: bool = False) -> ChainMasses:
        """Scaled forward-backward, and log space for the examples that it cannot be trusted on."""
        lengths, states = np.diff(spans), self.states
        check_cells(links * len(lengths) * states**2, "sequences times labels squared")
        masses = ChainMasses(
            np.full(len(lengths), np.nan),
            np.zeros((len(emission), states)),
            np.zeros((len(lengths) if links else 0, states + 2, states)),
        )
        if np.abs(self.scores[self.scores > -np.inf]).max(initial=0) < _WIDEST_RANGE / 2:
            factors, longest = np.exp(self.scores, dtype=np.float64), lengths.max(initial=0)
            kernels.forward_backward(
                emission,
                spans,
                factors[:-2],
                np.ascontiguousarray(factors[:-2].T),
                factors[-2],
                factors[-1],
                np.empty((longest + 2, states)),
                np.empty(longest),
                *masses,
            )
            with np.errstate(invalid="ignore"):
                masses.links[:] *= factors
        for example in np.flatnonzero(~np.isfinite(masses.log_totals)).tolist():
            steps, graph = slice(*spans[example : example + 2]), self._plain_graph
            exact = paths.marginals(graph.trellis(emission[steps], np.array([0, lengths[example]])))
            masses.log_totals[example] = exact.log_totals[0]
            masses.states[steps] = exact.columns[:, :states]
            if links:
                masses.links[example] = 0
                masses.links[example, graph.source - 1, graph.column] = exact.arcs
        for example, (first, last) in enumerate(pairwise(spans) if links else []):
            masses.links[example, -2:] = masses.states[[first, last - 1]] if last > first else 0
        return masses

    @cached_property
    def _plain_graph(self) -> Graph:
        return self.graph(np.arange(self.states))

    def graph(self, labels: Array, merge: bool = False) -> Graph:
        """The chain as arcs that write each state's label; with `merge`, only when it changes."""
        scores = np.concatenate([self.scores[-2:-1], self.scores[:-2]])
        source, column = np.nonzero(scores > -np.inf)
        repeated = merge & (source > 0) & (labels[source - 1] == labels[column])
        symbol = np.where(repeated, SILENT, labels[column])
        final = np.concatenate([[0.0], self.scores[-1]])
        return Graph(source, column + 1, column, symbol, scores[source, column], final)
