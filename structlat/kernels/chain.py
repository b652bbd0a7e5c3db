"""Viterbi and forward-backward over a dense chain of states.

Score arrays are padded on the right with -inf to a whole number of vector blocks.
"""

import math

import numpy as np

from structlat.kernels.intrinsics import add_to, first_equal, largest, max_plus
from structlat.kernels.jit import inline, inner, kernel
from structlat.ragged import Array

_EXTREME = 200.0  # a gap in scores past which probabilities could underflow


@inner
def _fill_slack(transitions: Array, leader: int, slack: Array, scratch: Array) -> None:
    """slack[i]: the most that leaving state i can gain over leaving the leader."""
    lead = transitions[leader]
    for state in range(len(transitions)):
        row = transitions[state]
        for target in range(len(row)):
            scratch[target] = row[target] - lead[target] if row[target] > -np.inf else -np.inf
        slack[state] = largest(scratch)


@inline
def _best_source(before: Array, arriving: Array) -> int:
    """The first argmax of the sum, which is left in `before`."""
    add_to(before, arriving)
    return first_equal(before, largest(before))


@kernel
def viterbi(
    emission: Array,
    spans: Array,
    transitions: Array,
    arriving: Array,
    start: Array,
    end: Array,
    values: Array,
    sources: Array,
    slack: Array,
    has_slack: Array,
    paths: Array,
    scores: Array,
) -> None:
    """values[t, j] = emission[t, j] + max over i of (values[t - 1, i] + transitions[i, j]).

    No back-pointers are kept: the traceback finds each source again through `arriving`, the
    transposed transitions. Rows are shifted to a maximum of 0, which keeps float32 precise. Given
    room for `slack`, sources that provably cannot beat the leading one are skipped.
    """
    states, width = transitions.shape
    for example in range(len(scores)):
        first, last = spans[example], spans[example + 1]
        total = 0.0
        for state in range(states):
            sources[state] = state
        for step in range(first, last):
            row, scored = values[step - first], emission[step]
            if step == first:
                for state in range(width):
                    row[state] = start[state] + scored[state]
            else:
                before, count = values[step - first - 1], states
                if len(slack):
                    leader = first_equal(before, 0.0)
                    if not has_slack[leader]:
                        _fill_slack(transitions, leader, slack[leader], row)
                        has_slack[leader] = True
                    gain, count = slack[leader], 0
                    for state in range(states):
                        sources[count] = state
                        count += before[state] + gain[state] >= 0
                max_plus(row, before, transitions, sources[:count], scored)
            top = largest(row)
            total += top
            if total == -np.inf:
                break
            add_to(row, -top)
        if last > first and total > -np.inf:
            row = values[last - first - 1]
            state = _best_source(row, end)
            total += row[state]
            for step in range(last - 1, first, -1):
                paths[step] = state
                state = _best_source(values[step - first - 1], arriving[state])
            paths[first] = state
        scores[example] = total


@kernel
def path_sums(table: Array, rows: Array, path: Array, spans: Array, sums: Array) -> None:
    """Add table[rows[t], path[t]] over each example's steps."""
    for example in range(len(sums)):
        for step in range(spans[example], spans[example + 1]):
            sums[example] += table[rows[step], path[step]]


@kernel
def forward_backward(
    emission: Array,
    spans: Array,
    factors: Array,
    arriving: Array,
    start: Array,
    end: Array,
    scratch: Array,
    scales: Array,
    log_totals: Array,
    posteriors: Array,
    pairs: Array,
) -> None:
    """The scaled recursions, on the exponentials of transitions, start and end scores.

    `posteriors` holds the forward probabilities until the backward pass. `pairs[example]`, if there
    is room, gets the expected transition counts over `factors`. An example whose numbers are too
    extreme to trust gets a log-partition of NaN.
    """
    states = len(factors)
    later, weighted = scratch[-1], scratch[-2]
    for example in range(len(log_totals)):
        first, last = spans[example], spans[example + 1]
        total = 0.0
        for step in range(first, last):
            row, seen, top = posteriors[step], scratch[step - first], largest(emission[step])
            for state in range(states):
                gap = np.float64(emission[step, state]) - top
                seen[state] = math.exp(gap)
                row[state] = start[state] if step == first else 0.0
                if -np.inf < gap < -_EXTREME:
                    total = np.nan
            for source in range(states if step > first else 0):
                mass, leaving = posteriors[step - 1, source], factors[source]
                for state in range(states if mass else 0):
                    row[state] += mass * leaving[state]
            scale = 0.0
            for state in range(states):
                row[state] *= seen[state] * (end[state] if step == last - 1 else 1.0)
                scale += row[state]
            for state in range(states):
                row[state] /= scale
            scales[step - first] = scale
            total += math.log(scale) + top if scale > 1e-40 else np.nan
        later[:] = 1.0
        for step in range(last - 1, first, -1):
            seen, before = scratch[step - first], posteriors[step - 1]
            for state in range(states):
                closing = end[state] if step == last - 1 else 1.0
                weighted[state] = later[state] * seen[state] * closing / scales[step - first]
                posteriors[step, state] *= later[state]
                if later[state] > 1e40:
                    total = np.nan
            for source in range(states if len(pairs) else 0):
                counts, mass = pairs[example, source], before[source]
                for state in range(states if mass else 0):
                    counts[state] += mass * weighted[state]
            later[:] = 0.0
            for state in range(states):
                mass, entering = weighted[state], arriving[state]
                for source in range(states if mass else 0):
                    later[source] += mass * entering[source]
        for state in range(states if last > first else 0):
            posteriors[first, state] *= later[state]
            if later[state] > 1e40:
                total = np.nan
        log_totals[example] = total


@kernel
def best_segments(segments: Array, transitions: Array, values: Array, choices: Array) -> None:
    """Semi-Markov Viterbi. `segments[s, d, k]` scores label k on the d + 1 steps from s.

    values[e, k] = max over d of (entering[e - d, k] + segments[e - d, d - 1, k]), where entering is
    the best way into k at a boundary. `values` is (2, steps + 1, labels), for those two tables, and
    `choices` holds the length and the previous label that each chose.
    """
    steps, longest, labels = segments.shape
    values[:] = -np.inf
    values[1, 0] = 0.0
    for stop in range(1, steps + 1):
        for length in range(1, min(longest, stop) + 1):
            for label in range(labels):
                value = values[1, stop - length, label] + segments[stop - length, length - 1, label]
                if value > values[0, stop, label]:
                    values[0, stop, label], choices[0, stop, label] = value, length
        for source in range(labels):
            for label in range(labels):
                value = values[0, stop, source] + transitions[source, label]
                if value > values[1, stop, label]:
                    values[1, stop, label], choices[1, stop, label] = value, source
