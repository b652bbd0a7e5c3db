"""Viterbi and forward-backward over a dense chain of states.

Score arrays are padded on the right with -inf to a whole number of vector blocks.
"""

import math

import numpy as np

from structlat.kernels.intrinsics import (
    NARROW,
    add_to,
    copy_blocks,
    first_equal,
    largest,
    max_plus,
    narrow_max_plus,
    sum_product,
)
from structlat.kernels.jit import float64, inline, inner, kernel, unsigned
from structlat.ragged import Bools, Floats, Ints

LARGEST_SCORE = 1e30

_EXTREME = 200.0  # a gap in scores past which probabilities could underflow


@inner
def _fill_slack(transitions: Floats, leader: int, slack: Floats, scratch: Floats) -> None:
    """slack[i]: the most that leaving state i can gain over leaving the leader."""
    lead = transitions[leader]
    for state in range(len(transitions)):
        row = transitions[state]
        for target in range(len(row)):
            scratch[target] = row[target] - lead[target] if row[target] > -np.inf else -np.inf
        slack[state] = largest(scratch)


@inline
def _best_source(before: Floats, arriving: Floats) -> int:
    """Return the first argmax of the sum, which is left in `before`."""
    add_to(before, arriving)
    return first_equal(before, largest(before))


@inner
def _viterbi(
    emission: Floats,
    spans: Ints,
    transitions: Floats,
    arriving: Floats,
    start: Floats,
    end: Floats,
    values: Floats,
    sources: Ints,
    slack: Floats,
    has_slack: Bools,
    paths: Ints,
    scores: Floats,
) -> None:
    """values[t, j] = emission[t, j] + max over i of (values[t - 1, i] + transitions[i, j]).

    No back-pointers are kept: the traceback finds each source again through `arriving`, the
    transposed transitions. Rows are shifted to a maximum of 0, which keeps float32 precise. Given
    room for `slack`, sources that provably cannot beat the leading one are skipped.
    """
    states, width = transitions.shape
    for example in range(len(scores)):
        first, last = spans[example], spans[example + 1]
        total = float64(0)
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
                max_plus(row, states, before, transitions, sources[:count], scored)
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
def viterbi(
    emission: Floats,
    spans: Ints,
    by_source: Floats,
    arriving: Floats,
    values: Floats,
    sources: Ints,
    slack: Floats,
    has_slack: Bools,
    paths: Ints,
    scores: Floats,
) -> None:
    """`by_source` has a row for each source, and then the start and the end."""
    moves = by_source[:-2], arriving, by_source[-2], by_source[-1]
    _viterbi(emission, spans, *moves, values, sources, slack, has_slack, paths, scores)


@inner
def _are_valid(emission: Floats, transitions: Floats, start: Floats, end: Floats) -> bool:
    is_valid = True
    for scores in (transitions.reshape(-1), start, end):
        for place in range(len(scores)):
            is_valid &= scores[place] < LARGEST_SCORE
    given, limit = emission.reshape(-1), emission.dtype.type(LARGEST_SCORE)
    for place in range(len(given)):
        is_valid &= given[place] < limit
    return is_valid


@kernel
def unpadded_viterbi(
    emission: Floats,
    transitions: Floats,
    start: Floats,
    end: Floats,
    scratch: Floats,
    numbers: Ints,
    no_flags: Bools,
    path: Ints,
    score: Floats,
) -> bool:
    """Check and pad one sequence's scores, as a caller gave them, and call `_viterbi`.

    An empty `start` or `end` is zeros. `scratch` has two padded rows for each step and each state,
    and two more. `numbers` has room for the states and two more. Returns False as `narrow_viterbi`.
    """
    steps, states = emission.shape
    if not _are_valid(emission, transitions, start, end):
        return False
    padded, by_source = scratch[:steps], scratch[steps : steps + states + 2]
    arriving, values = scratch[steps + states + 2 : -steps], scratch[-steps:]
    scratch[:-steps].reshape(-1)[:] = -np.inf
    for step in range(steps):
        for state in range(states):
            padded[step, state] = emission[step, state]
    for source in range(states):
        for state in range(states):
            by_source[source, state] = transitions[source, state]
        for state in range(states):
            arriving[source, state] = transitions[state, source]
        by_source[states, source] = start[source] if len(start) else 0.0
        by_source[states + 1, source] = end[source] if len(end) else 0.0
    spans, sources = numbers[:2], numbers[2:]
    spans[0], spans[1] = 0, steps
    moves = by_source[:-2], arriving, by_source[-2], by_source[-1]
    _viterbi(padded, spans, *moves, values, sources, scratch[:0], no_flags, path, score)
    return score[0] > -np.inf


@kernel
def narrow_viterbi(
    emission: Floats,
    transitions: Floats,
    start: Floats,
    end: Floats,
    scratch: Floats,
    pointers: Ints,
    paths: Ints,
) -> bool:
    """Viterbi over at most NARROW states, for (sequences, steps, states) as a caller gave them.

    An empty `start` or `end` is zeros. `scratch` has a row for each state and one more, and then
    one for each sequence, which gets its score. Returns False if a score is bad or a path lacking.
    """
    sequences, steps, states = emission.shape
    row, is_valid = scratch[states], _are_valid(emission, transitions, start, end)
    scratch[:states] = -np.inf
    for source in range(states):
        for state in range(states):
            scratch[source, state] = transitions[source, state]
    for sequence in range(sequences if is_valid else 0):
        for state in range(states):
            row[state] = start[state] if len(start) else 0.0
        for step in range(steps - 1):
            narrow_max_plus(row, emission[sequence, step], scratch, pointers[step + 1])
        best, chosen = -np.inf, 0
        for state in range(states):
            value = row[state] + emission[sequence, steps - 1, state]
            value += end[state] if len(end) else 0.0
            if value > best:
                best, chosen = value, state
        scratch[states + 1 + sequence, 0] = best
        is_valid &= best > -np.inf
        for step in range(steps - 1, 0, -1):
            paths[sequence, step] = chosen
            chosen = pointers[step, chosen]
        paths[sequence, 0] = chosen
    return is_valid


@kernel
def interleaved_viterbi(
    emission: Floats,
    transitions: Floats,
    start: Floats,
    end: Floats,
    scratch: Floats,
    pointers: Ints,
    paths: Ints,
    scores: Floats,
) -> bool:
    """As `narrow_viterbi`, with NARROW sequences in the lanes of a vector, so that none is idle.

    `scratch` is (3, states, NARROW) and `pointers` is (steps, states, NARROW).
    """
    sequences, steps, states = emission.shape
    reached, values, arriving = scratch[0], scratch[1], scratch[2]
    is_valid, given = _are_valid(emission, transitions, start, end), emission.reshape(-1)
    for state in range(states):
        for source in range(states):
            arriving[state, source] = transitions[source, state]
    for first in range(0, sequences if is_valid else 0, NARROW):
        lanes = min(NARROW, sequences - first)
        for state in range(states):
            values[state] = 0.0
            reached[state] = start[state] if len(start) else 0.0
        for step in range(steps):
            for state in range(states if step else 0):
                for lane in range(NARROW):
                    reached[state, lane] = 0.0
                sources = arriving[state][:states]
                narrow_max_plus(reached[state], sources, values, pointers[step, state])
            for lane in range(lanes):
                place = ((first + lane) * steps + step) * states
                for state in range(states):
                    values[state, lane] = reached[state, lane] + given[unsigned(place + state)]
        for lane in range(lanes):
            best, chosen = -np.inf, 0
            for state in range(states):
                value = values[state, lane] + (end[state] if len(end) else 0.0)
                if value > best:
                    best, chosen = value, state
            scores[first + lane], paths[first + lane, steps - 1] = best, chosen
            is_valid &= best > -np.inf
        for step in range(steps - 1, 0, -1):
            for lane in range(lanes):
                chosen = unsigned(paths[first + lane, step])
                paths[first + lane, step - 1] = pointers[step, chosen, lane]
    return is_valid


@kernel
def path_sums(table: Floats, rows: Ints, path: Ints, spans: Ints, sums: Floats) -> None:
    """Add table[rows[t], path[t]] over each example's steps."""
    for example in range(len(sums)):
        for step in range(spans[example], spans[example + 1]):
            sums[example] += table[rows[step], path[step]]


@kernel
def forward_backward(
    emission: Floats,
    spans: Ints,
    factors: Floats,
    arriving: Floats,
    start: Floats,
    end: Floats,
    scratch: Floats,
    by_state: Floats,
    scales: Floats,
    log_totals: Floats,
    posteriors: Floats,
    pairs: Floats,
) -> None:
    """The scaled recursions, on the exponentials of transitions, start and end scores.

    Those are padded with zeros, and `scratch` starts as zeros. `posteriors` holds the forward
    probabilities until the backward pass. `pairs[example]`, if there is room, gets the expected
    transition counts; for those, `by_state` holds the forward probabilities transposed. An example
    whose numbers are too extreme to trust gets a log-partition of NaN.
    """
    states, forward, later = posteriors.shape[1], scratch[-1], scratch[-2]
    even = states + states % 2
    for example in range(len(log_totals)):
        first, steps = spans[example], spans[example + 1] - spans[example]
        total, row = 0.0, scratch[-3]
        for step in range(steps):
            scored, seen, kept = emission[first + step], scratch[step], posteriors[first + step]
            if step:
                sum_product(row, forward[:even], factors)
            else:
                copy_blocks(row, start)
            top, scale = float64(largest(scored)), 0.0
            for state in range(states):
                gap = scored[state] - top
                seen[state] = math.exp(gap) * (end[state] if step == steps - 1 else 1.0)
                scale += row[state] * seen[state]
                if -np.inf < gap < -_EXTREME:
                    total = np.nan
            for state in range(states):
                forward[state] = kept[state] = row[state] * seen[state] / scale
            scales[step] = scale
            total += math.log(scale) + top if scale > 1e-40 else np.nan
        later[:] = 1.0
        for step in range(steps - 1, -1, -1):
            weighted, kept, scale = scratch[step], posteriors[first + step], scales[step]
            for state in range(states if len(pairs) else 0):
                by_state[state, step] = kept[state] if step < steps - 1 else 0.0
            for state in range(states):
                weighted[state] *= later[state] / scale
                kept[state] *= later[state]
            if not largest(later) < 1e40:
                total = np.nan
            sum_product(later, weighted[:even], arriving)
        scratch[steps] = 0.0
        for source in range(states if len(pairs) else 0):
            sum_product(row, by_state[source, : steps - steps % 2], scratch[1:])
            for state in range(states):
                pairs[example, source, state] = row[state] * factors[source, state]
        log_totals[example] = total
        if not math.isfinite(total):
            scratch[:] = 0.0


@kernel
def best_segments(segments: Floats, transitions: Floats, values: Floats, choices: Ints) -> None:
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
