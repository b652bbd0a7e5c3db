"""Viterbi and forward-backward over a linear chain, for the tagger and the public decoders."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structlat.kernels import chain as kernels
from structlat.kernels.intrinsics import BLOCK_BYTES
from structlat.limits import check_cells
from structlat.ragged import Array, cache_aligned
from structlat.search import paths
from structlat.search.graph import EPSILON, Graph

START, END = -2, -1  # the rows of `Transitions.scores` after those of the states

_FEW_STATES = 64  # up to here, skipping sources saves less than it costs
_LARGEST_TO_EXPONENTIATE = 100.0
_LARGEST_PRECISE = 1e9  # past this, float64 loses the differences between paths' scores
_WORTH_ALIGNING = 2000  # cells


class ChainMarginals(NamedTuple):
    log_totals: Array  # (sequences,): the log-partition
    states: Array  # (steps, states); NaN where the scores are too large to tell paths apart
    transitions: Array  # (sequences, states + 2, states), or empty if not asked for


def padded_width(states: int, itemsize: int = 4) -> int:
    lanes = BLOCK_BYTES // itemsize
    return -(-states // lanes) * lanes


def padded(scores: Array, fill: float = -np.inf) -> Array:
    """A copy whose rows are filled out to whole vector blocks, as the kernels read them."""
    make = cache_aligned if scores.size > _WORTH_ALIGNING else np.empty
    wide = make((len(scores), padded_width(scores.shape[1], scores.itemsize)), scores.dtype)
    wide.fill(fill)
    wide[:, : scores.shape[1]] = scores
    return wide


def path_sums(table: Array, rows: Array, path: Array, spans: Array) -> Array:
    """For each sequence, the sum over its steps t of table[rows[t], path[t]]."""
    sums = np.zeros(len(spans) - 1)
    kernels.path_sums(table, rows, path, spans, sums)
    return sums


class Transitions:
    """Transition scores (states + 2, states): a row for each source state, then START and END.

    The searches take the emissions of a batch end to end, with sequence b at the steps
    `spans[b] : spans[b + 1]`. Emissions must be `padded` and of the same dtype as the transitions.
    An empty sequence has one path, of score 0.
    """

    def __init__(self, scores: Array) -> None:
        self.scores, self.states = scores, scores.shape[1]
        self._by_source = padded(scores)
        self._by_target = padded(scores[:START].T)
        slack_rows = self.states if self.states > _FEW_STATES else 0
        self._slack = np.empty((slack_rows, self.states), scores.dtype)
        self._has_slack = np.zeros(slack_rows, bool)

    def viterbi(self, emission: Array, spans: Array) -> tuple[Array, Array]:
        """The state at each step, and each sequence's score."""
        path, scores = np.zeros(len(emission), np.int32), np.empty(len(spans) - 1)
        longest = len(emission) if len(spans) == 2 else (spans[1:] - spans[:-1]).max(initial=0)
        kernels.viterbi(
            emission,
            spans,
            self._by_source[:START],
            self._by_target,
            self._by_source[START],
            self._by_source[END],
            np.empty((longest, emission.shape[1]), emission.dtype),
            np.empty(self.states, np.int64),
            # A row of slack costs as much as a step, so short inputs are better off without.
            self._slack if len(emission) >= self.states else self._slack[:0],
            self._has_slack,
            path,
            scores,
        )
        return path, scores

    def path_scores(self, path: Array, emission: Array, spans: Array) -> Array:
        non_empty = spans[1:] > spans[:-1]
        sources = np.empty_like(path)
        sources[1:] = path[:-1]
        sources[spans[:-1][non_empty]] = self.states  # the row START
        scores = path_sums(emission, np.arange(len(path), dtype=np.int32), path, spans)
        scores[non_empty] += self.scores[END, path[spans[1:][non_empty] - 1]]
        return scores + path_sums(self.scores, sources, path, spans)

    def marginals(self, emission: Array, spans: Array, transitions: bool = False) -> ChainMarginals:
        """Scaled forward-backward, and log space for the sequences that it cannot be trusted on."""
        lengths, states = np.diff(spans), self.states
        counted = len(lengths) if transitions else 0
        check_cells(counted * states**2, "sequences times labels squared")
        found = ChainMarginals(
            log_totals=np.full(len(lengths), np.nan),
            states=np.zeros((len(emission), states)),
            transitions=np.zeros((counted, states + 2, states)),
        )
        if np.abs(self.scores[self.scores > -np.inf]).max(initial=0) < _LARGEST_TO_EXPONENTIATE:
            self._fill_scaled(found, emission, spans)
        for sequence in np.flatnonzero(~np.isfinite(found.log_totals)).tolist():
            self._fill_in_log_space(found, sequence, emission, slice(*spans[sequence:][:2]))
        if transitions:
            for sequence, (first, last) in enumerate(pairwise(spans)):
                ends = found.states[[first, last - 1]] if last > first else 0
                found.transitions[sequence, START:] = ends
        return found

    def _fill_scaled(self, found: ChainMarginals, emission: Array, spans: Array) -> None:
        factors, longest = np.exp(self.scores, dtype=np.float64), np.diff(spans).max(initial=0)
        kernels.forward_backward(
            emission,
            spans,
            factors[:START],
            np.ascontiguousarray(factors[:START].T),
            factors[START],
            factors[END],
            np.empty((longest + 2, self.states)),
            np.empty(longest),
            *found,
        )
        with np.errstate(invalid="ignore"):
            found.transitions[:] *= factors

    def _fill_in_log_space(
        self, found: ChainMarginals, sequence: int, emission: Array, steps: slice
    ) -> None:
        graph = self._state_graph
        exact = paths.marginals(graph.trellis(emission[steps]))
        found.log_totals[sequence] = exact.log_totals[0]
        found.states[steps] = exact.columns[:, : self.states]
        if exact.log_totals[0] > -np.inf:
            sums_to_one = np.allclose(found.states[steps].sum(1), 1, rtol=0, atol=1e-5)
            if not sums_to_one or abs(exact.log_totals[0]) > _LARGEST_PRECISE:
                found.states[steps] = np.nan
        if len(found.transitions):
            found.transitions[sequence] = 0
            found.transitions[sequence, graph.source - 1, graph.column] = exact.arcs

    @cached_property
    def _state_graph(self) -> Graph:
        return self.graph(np.arange(self.states))

    def graph(self, labels: Array, merge: bool = False) -> Graph:
        """The chain as arcs that write each state's label; with `merge`, only when it changes."""
        scores = np.concatenate([self.scores[START:END], self.scores[:START]])
        source, column = np.nonzero(scores > -np.inf)
        symbol = labels[column]
        if merge:
            symbol = np.where((source > 0) & (labels[source - 1] == symbol), EPSILON, symbol)
        final = np.concatenate([[0.0], self.scores[END]])
        return Graph(source, column + 1, column, symbol, scores[source, column], final)
