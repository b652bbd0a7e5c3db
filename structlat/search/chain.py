"""Viterbi and forward-backward over a linear chain, for the tagger and the public decoders."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from structlat.kernels import chain as kernels
from structlat.kernels.intrinsics import BLOCK_BYTES, NARROW
from structlat.limits import check_cells
from structlat.ragged import Floats, Ints, cache_aligned
from structlat.search import paths
from structlat.search.graph import EPSILON, Graph

START, END = -2, -1  # the rows of `Transitions.scores` after those of the states

_INTERLEAVED_STATES = 12  # up to here, a large batch is quicker with a sequence in each lane
_FEW_STATES = 64  # up to here, skipping sources saves less than it costs
_LARGEST_TO_EXPONENTIATE = 100.0
_LARGEST_PRECISE = 1e9  # past this, float64 loses the differences between paths' scores
_WORTH_ALIGNING = 1500  # cells
FLOAT_TYPES = np.dtype(np.float32), np.dtype(np.float64)
_NO_SCORES = {dtype: np.zeros(0, dtype) for dtype in FLOAT_TYPES}
_NO_FLAGS = np.zeros(0, bool)
_FEW_STEPS, _MOST_UNPADDED = 100, 128  # beyond these, the search outweighs its preparation


class ChainMarginals(NamedTuple):
    log_totals: Floats  # (sequences,): the log-partition
    states: Floats  # (steps, states); NaN where the scores are too large to tell paths apart
    transitions: Floats  # (sequences, states + 2, states), or empty if not asked for


def padded_width(states: int, itemsize: int = 4) -> int:
    lanes = BLOCK_BYTES // itemsize
    return -(-states // lanes) * lanes


def padded(scores: Floats, fill: float = -np.inf) -> Floats:
    """Return a copy whose rows are filled out to whole vector blocks, as the kernels read them."""
    make = cache_aligned if scores.size > _WORTH_ALIGNING else np.empty
    wide = make((len(scores), padded_width(scores.shape[1], scores.itemsize)), scores.dtype)
    wide.fill(fill)
    wide[:, : scores.shape[1]] = scores
    return wide


def path_sums(table: Floats, rows: Ints, path: Ints, spans: Ints) -> Floats:
    """Return, for each sequence, the sum over its steps t of table[rows[t], path[t]]."""
    sums = np.zeros(len(spans) - 1)
    kernels.path_sums(table, rows, path, spans, sums)
    return sums


def viterbi_if_plain(
    emission: object, transitions: object, start: object, end: object
) -> tuple[Ints, list[float]] | None:
    """Return the best path or paths and their scores, for a caller's few labels or one short array.

    On those, checking and padding would cost more than the search, so one kernel does all three.
    Returns None for any other input, and for a bad one.
    """
    if type(emission) is not np.ndarray or emission.dtype not in FLOAT_TYPES or not emission.size:
        return None
    batch = emission[None] if emission.ndim == 2 else emission
    if batch.ndim != 3:
        return None
    sequences, steps, states = batch.shape
    if states > NARROW:
        is_short = emission.ndim == 2 and steps <= _FEW_STEPS and states <= _MOST_UNPADDED
        return _unpadded_viterbi(emission, transitions, start, end) if is_short else None
    if (moves := _read_moves(transitions, start, end, states, FLOAT_TYPES[1])) is None:
        return None
    paths, batch = np.empty((sequences, steps), np.int32), np.ascontiguousarray(batch)
    if sequences >= 2 * NARROW and states <= _INTERLEAVED_STATES:
        scratch, scores = np.empty((3, states, NARROW)), np.empty(sequences)
        work = scratch, np.empty((steps, states, NARROW), np.uint8)
        is_valid = kernels.interleaved_viterbi(batch, *moves, *work, paths, scores)
        return (paths, scores.tolist()) if is_valid else None
    scratch = np.empty((states + 1 + sequences, NARROW))
    pointers = np.empty((steps, NARROW), np.uint8)
    if not kernels.narrow_viterbi(batch, *moves, scratch, pointers, paths):
        return None
    return paths[0] if emission.ndim == 2 else paths, scratch[states + 1 :, 0].tolist()


def _unpadded_viterbi(
    emission: Floats, transitions: object, start: object, end: object
) -> tuple[Ints, list[float]] | None:
    (steps, states), dtype = emission.shape, emission.dtype
    if (moves := _read_moves(transitions, start, end, states, dtype)) is None:
        return None
    shape = 2 * (steps + states + 1), padded_width(states, dtype.itemsize)
    work = np.empty(shape, dtype), np.empty(states + 2, np.int64), _NO_FLAGS
    path, score = np.empty(steps, np.int32), np.empty(1)
    is_valid = kernels.unpadded_viterbi(np.ascontiguousarray(emission), *moves, *work, path, score)
    return (path, score.tolist()) if is_valid else None


def _read_moves(
    transitions: object, start: object, end: object, states: int, dtype: np.dtype[np.floating]
) -> tuple[Floats, Floats, Floats] | None:
    """Return these scores in one dtype, or None unless each is None or a fitting array."""
    moves = []
    for scores, shape in (transitions, (states, states)), (start, (states,)), (end, (states,)):
        if scores is None:
            moves.append(np.zeros(shape, dtype) if len(shape) == 2 else _NO_SCORES[dtype])
        elif type(scores) is np.ndarray and scores.shape == shape and scores.dtype in FLOAT_TYPES:
            if scores.itemsize > dtype.itemsize and not scores.max() < kernels.LARGEST_SCORE:
                return None
            moves.append(np.ascontiguousarray(scores, dtype))
        else:
            return None
    return moves[0], moves[1], moves[2]


class Transitions:
    """Transition scores (states + 2, states): a row for each source state, then START and END.

    The searches take the emissions of a batch end to end, with sequence b at the steps
    `spans[b] : spans[b + 1]`. Emissions must be `padded` and of the same dtype as the transitions.
    An empty sequence has one path, of score 0.
    """

    def __init__(self, scores: Floats) -> None:
        self.scores, self.states = scores, scores.shape[1]
        self._by_source = padded(scores)
        self._by_target = padded(scores[:START].T)
        slack_rows = self.states if self.states > _FEW_STATES else 0
        self._slack = np.empty((slack_rows, self.states), scores.dtype)
        self._has_slack = np.zeros(slack_rows, bool)

    def viterbi(self, emission: Floats, spans: Ints) -> tuple[Ints, Floats]:
        """Return the state at each step, and each sequence's score."""
        path, scores = np.zeros(len(emission), np.int32), np.empty(len(spans) - 1)
        longest = len(emission) if len(spans) == 2 else (spans[1:] - spans[:-1]).max(initial=0)
        kernels.viterbi(
            emission,
            spans,
            self._by_source,
            self._by_target,
            np.empty((longest, emission.shape[1]), emission.dtype),
            np.empty(self.states, np.int64),
            # A row of slack costs as much as a step, so short inputs are better off without.
            self._slack if len(emission) >= self.states else self._slack[:0],
            self._has_slack,
            path,
            scores,
        )
        return path, scores

    def path_scores(self, path: Ints, emission: Floats, spans: Ints) -> Floats:
        non_empty = spans[1:] > spans[:-1]
        sources = np.empty_like(path)
        sources[1:] = path[:-1]
        sources[spans[:-1][non_empty]] = self.states  # the row START
        scores = path_sums(emission, np.arange(len(path), dtype=np.int32), path, spans)
        scores[non_empty] += self.scores[END, path[spans[1:][non_empty] - 1]]
        return scores + path_sums(self.scores, sources, path, spans)

    def marginals(self, emission: Floats, spans: Ints, transitions: bool = False) -> ChainMarginals:
        """Run scaled forward-backward, and redo in log space any sequence that is too extreme."""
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
            full = np.flatnonzero(lengths)
            found.transitions[full, START] = found.states[spans[full]]
            found.transitions[full, END] = found.states[spans[full + 1] - 1]
        return found

    def _fill_scaled(self, found: ChainMarginals, emission: Floats, spans: Ints) -> None:
        states, longest = self.states, np.diff(spans).max(initial=0)
        factors = padded(np.exp(self.scores, dtype=np.float64), 0)
        leaving, arriving = cache_aligned((2, states + 1, factors.shape[1]), np.float64, np.zeros)
        leaving[:states], arriving[:states, :states] = factors[:START], factors[:START, :states].T
        kernels.forward_backward(
            emission,
            spans,
            leaving,
            arriving,
            factors[START],
            factors[END],
            cache_aligned((longest + 4, factors.shape[1]), np.float64, np.zeros),
            np.empty((states, longest if len(found.transitions) else 0)),
            np.empty(longest),
            *found,
        )

    def _fill_in_log_space(
        self, found: ChainMarginals, sequence: int, emission: Floats, steps: slice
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

    def graph(self, labels: Ints, merge: bool = False) -> Graph:
        """Return the chain as arcs that write each state's label; with `merge`, only changes."""
        scores = np.concatenate([self.scores[START:END], self.scores[:START]])
        source, column = np.nonzero(scores > -np.inf)
        symbol = labels[column]
        if merge:
            symbol = np.where((source > 0) & (labels[source - 1] == symbol), EPSILON, symbol)
        final = np.concatenate([[0.0], self.scores[END]])
        return Graph(source, column + 1, column, symbol, scores[source, column], final)
