"""The argmax of score + c * edit distance over a trellis, exact for either sign of c.

An example's references lie end to end, each closed by -1, and the distance is to the closest. With
"pick" meaning min for c > 0 and max for c < 0, one backward pass fills

    bound[t, q, j] = max over arcs (score + pick over k (c cost(output, y[j:k]) + bound[t+1, r, k]))

where r is the target. For c < 0 that is the true value to go. For c > 0 it is the value of a game
in which the aligner answers each arc without seeing later ones, so it is an upper bound, and A*
over (step, state, column of the Levenshtein table) closes the gap.
"""

from typing import NamedTuple

import numpy as np

from structlat.kernels.jit import inline, inner, int64, kernel, mix
from structlat.kernels.search import drop_top, first_visit, push
from structlat.kernels.trellis import (
    ARC,
    PARENT,
    STATE,
    STEP,
    Trellis,
    arc_score,
    layer_of,
    trace_arcs,
)
from structlat.ragged import Floats, Ints

_TOLERANCE = 1e-9


class EditWork(NamedTuple):
    """Buffers for one example. The length of `priority` is the search's budget of nodes."""

    bound: Floats  # flat (nodes of the trellis, reference positions)
    answered: Floats  # flat (states of a layer, reference positions)
    answered_output: Ints
    nodes: Ints
    gained: Floats
    priority: Floats
    columns: Ints  # (budget + 2, reference positions); the last two are scratch
    heap: Ints
    visited: Ints
    spare_arcs: Ints


@inline
def _first_column(reference: Ints, column: Ints) -> None:
    for j in range(len(reference)):
        column[j] = column[j - 1] + 1 if j > 0 and reference[j - 1] >= 0 else 0


@inner
def _advance_column(trellis: Trellis, arc: int, reference: Ints, before: Ints, after: Ints) -> None:
    """Advance a Levenshtein column over an arc's output. `after` may be `before`."""
    for j in range(len(reference)):
        after[j] = before[j]
    output = trellis.output[arc]
    for place in range(trellis.output_start[output], trellis.output_start[output + 1]):
        symbol, diagonal = trellis.output_symbols[place], 0
        for j in range(len(reference)):
            cost = after[j] + 1
            if j > 0 and reference[j - 1] >= 0:
                cost = min(cost, diagonal + (reference[j - 1] != symbol), after[j - 1] + 1)
            diagonal, after[j] = after[j], cost


@inline
def _distance(reference: Ints, column: Ints) -> int:
    closest = 1 << 40
    for j in range(len(reference)):
        if reference[j] < 0:
            closest = min(closest, column[j])
    return closest


@inner
def _step_back(symbol: int, reference: Ints, scale: float, values: Floats) -> None:
    """Step a row of the bound back over one symbol: insert it, pair it, or delete and go on."""
    sign, cost = (1.0, scale) if scale > 0 else (-1.0, -scale)
    later_old = later_new = 0.0
    for j in range(len(reference) - 1, -1, -1):
        old = sign * values[j]
        new = old + cost
        if reference[j] >= 0:
            new = min(new, later_old + (cost if reference[j] != symbol else 0.0), later_new + cost)
        values[j], later_old, later_new = sign * new, old, new


@inner
def _fill_bound(
    trellis: Trellis, example: int, reference: Ints, scale: float, work: EditWork
) -> None:
    width, bound = len(reference), work.bound
    first, last = trellis.spans[example], trellis.spans[example + 1]
    row, node, later_size = layer_of(trellis, example, last)
    for state in range(later_size):
        left = 0
        for j in range(width - 1, -1, -1):
            left = left + 1 if reference[j] >= 0 else 0
            bound[(node + state) * width + j] = trellis.final[row + state] + scale * left
    for step in range(last - 1, first - 1, -1):
        row, node, size = layer_of(trellis, example, step)
        work.answered_output[:later_size] = -1
        for state in range(size):
            here = bound[(node + state) * width : (node + state + 1) * width]
            here[:] = -np.inf
            for arc in range(trellis.arc_start[row + state], trellis.arc_start[row + state + 1]):
                target, output = trellis.target[arc], trellis.output[arc]
                ahead = bound[(node + size + target) * width :]
                if ahead[0] == -np.inf:
                    continue
                start, end = trellis.output_start[output], trellis.output_start[output + 1]
                if end > start:
                    # Arcs into one state mostly write the same output, so its answer is kept.
                    answered = work.answered[target * width :]
                    if work.answered_output[target] != output:
                        work.answered_output[target] = output
                        for j in range(width):
                            answered[j] = ahead[j]
                        for place in range(end - 1, start - 1, -1):
                            _step_back(trellis.output_symbols[place], reference, scale, answered)
                    ahead = answered
                score = arc_score(trellis, step, arc)
                for j in range(width):
                    value = score + ahead[j]
                    here[j] = value if value > here[j] else here[j]
        later_size = size


@inner
def _upper_bound(bound: Floats, node: int, width: int, column: Ints, scale: float) -> float:
    """Return the most that a path can still gain, its whole loss included."""
    sign = 1.0 if scale > 0 else -1.0
    least, ahead = np.inf, bound[node * width :]
    for j in range(width):
        least = min(least, sign * (scale * column[j] + ahead[j]))
    return sign * least


@inner
def _finish_greedily(
    trellis: Trellis,
    example: int,
    reference: Ints,
    scale: float,
    work: EditWork,
    start: int,
    arcs: Ints,
) -> float:
    """Finish a search node greedily by the bound. Fills `arcs` and returns the objective."""
    first, last = trellis.spans[example], trellis.spans[example + 1]
    column, trial = work.columns[-1], work.columns[-2]
    for j in range(len(reference)):
        column[j] = work.columns[start, j]
    trace_arcs(work.nodes, start, arcs, first)
    state, gained = work.nodes[start, STATE], work.gained[start]
    for step in range(work.nodes[start, STEP], last):
        row, node, size = layer_of(trellis, example, step)
        best, chosen = -np.inf, trellis.arc_start[row + state]
        end = trellis.arc_start[row + state + 1]
        for arc in range(chosen, end if end > chosen + 1 else chosen):  # a lone arc needs no trial
            target = node + size + trellis.target[arc]
            if work.bound[target * len(reference)] == -np.inf:  # a dead end
                continue
            _advance_column(trellis, arc, reference, column, trial)
            value = arc_score(trellis, step, arc)
            value += _upper_bound(work.bound, target, len(reference), trial, scale)
            if value > best:
                best, chosen = value, arc
        _advance_column(trellis, chosen, reference, column, column)
        gained += arc_score(trellis, step, chosen)
        arcs[step - first], state = chosen, trellis.target[chosen]
    gained += trellis.final[trellis.layer_row[last + example] + state]
    return gained + scale * _distance(reference, column)


@inner
def _a_star(
    trellis: Trellis, example: int, reference: Ints, scale: float, work: EditWork, floor: float
) -> int:
    """A* for a path that beats `floor`. Returns the most promising node at the end, or -1."""
    nodes, priority, heap, width = work.nodes, work.priority, work.heap, len(reference)
    work.visited[:] = 0
    heap[0] = 0
    used, waiting = 1, 1
    while waiting > 0:
        top = heap[0]
        step, state = nodes[top, STEP], nodes[top, STATE]
        if step == trellis.spans[example + 1]:
            return top
        waiting = drop_top(heap, waiting, priority)
        key = mix(mix(1, step), state)
        for j in range(width):
            key = mix(key, int64(work.columns[top, j]))
        if not first_visit(work.visited, key):
            continue
        row, node, size = layer_of(trellis, example, step)
        for arc in range(trellis.arc_start[row + state], trellis.arc_start[row + state + 1]):
            if used == len(priority):
                return top
            column, target = work.columns[used], trellis.target[arc]
            _advance_column(trellis, arc, reference, work.columns[top], column)
            gained = work.gained[top] + arc_score(trellis, step, arc)
            reachable = gained + _upper_bound(
                work.bound, node + size + target, width, column, scale
            )
            if reachable > floor:
                nodes[used, STEP], nodes[used, STATE] = step + 1, target
                nodes[used, PARENT], nodes[used, ARC] = top, arc
                # Snapping to the parent keeps rounding from breaking the dive through ties.
                tied = reachable > priority[top] - _TOLERANCE
                work.gained[used], priority[used] = gained, priority[top] if tied else reachable
                waiting = push(heap, waiting, priority, used)
                used += 1
    return -1


@kernel
def best_with_edit(
    trellis: Trellis,
    symbols: Ints,
    offsets: Ints,
    scale: float,
    work: EditWork,
    arcs: Ints,
    objectives: Floats,
    gaps: Floats,
) -> None:
    """Find each example's best arcs, their objective, and how far the optimum may lie above it."""
    for example in range(len(objectives)):
        reference = symbols[offsets[example] : offsets[example + 1]]
        first, last = trellis.spans[example], trellis.spans[example + 1]
        _fill_bound(trellis, example, reference, scale, work)
        objectives[example], gaps[example] = -np.inf, 0.0
        if work.bound[0] == -np.inf:
            continue
        root = 0
        _first_column(reference, work.columns[root])
        work.nodes[root, STEP], work.nodes[root, STATE], work.gained[root] = first, 0, 0.0
        work.priority[root] = _upper_bound(
            work.bound, root, len(reference), work.columns[root], scale
        )
        best = _finish_greedily(trellis, example, reference, scale, work, root, arcs[first:last])
        slack = _TOLERANCE * (1.0 + abs(best))
        if work.priority[root] > best + slack:
            top = _a_star(trellis, example, reference, scale, work, best + slack)
            if top >= 0:
                other = _finish_greedily(
                    trellis, example, reference, scale, work, top, work.spare_arcs
                )
                if other > best:
                    best = other
                    for step in range(first, last):
                        arcs[step] = work.spare_arcs[step - first]
                if work.nodes[top, STEP] < last and work.priority[top] > best + slack:
                    gaps[example] = work.priority[top] - best
        objectives[example] = best


@kernel
def path_distances(
    trellis: Trellis, symbols: Ints, offsets: Ints, arcs: Ints, column: Ints, distances: Floats
) -> None:
    """Find the edit distance from each path to its closest reference, or 0 where arcs are -1."""
    for example in range(len(distances)):
        reference = symbols[offsets[example] : offsets[example + 1]]
        _first_column(reference, column)
        for step in range(trellis.spans[example], trellis.spans[example + 1]):
            if arcs[step] < 0:
                column[:] = 0
                break
            _advance_column(trellis, arcs[step], reference, column, column)
        distances[example] = _distance(reference, column)
