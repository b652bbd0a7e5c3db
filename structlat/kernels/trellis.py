"""Best paths, sums and k best outputs over layered arcs."""

import math
from typing import NamedTuple

import numpy as np

from structlat.kernels.jit import inline, inner, int64, kernel, mix
from structlat.kernels.search import drop_top, first_visit, push
from structlat.ragged import Floats, Ints


class Trellis(NamedTuple):
    """A batch of layered graphs.

    Example b takes the steps `spans[b] : spans[b + 1]`. Step t leads from layer t + b to the next,
    and a path starts in state 0 of its first layer. State q of layer l has the arcs of row
    `layer_row[l] + q`, so layers may share their arcs, as in an HMM, or each have their own.
    """

    spans: Ints
    layer_row: Ints
    layer_node: Ints  # running count of states, so layer l has layer_node[l + 1] - layer_node[l]
    arc_start: Ints  # by row
    final: Floats  # by row: the score of ending there
    target: Ints  # by arc: a state of the next layer
    column: Ints  # by arc: at step t it scores weight + emission[t, column]
    weight: Floats
    output: Ints  # by arc: the string of symbols that it writes, as a row of the last two fields
    emission: Floats
    output_start: Ints
    output_symbols: Ints


@inline
def arc_score(trellis: Trellis, step: int, arc: int) -> float:
    return trellis.weight[arc] + trellis.emission[step, trellis.column[arc]]


@inline
def layer_of(trellis: Trellis, example: int, step: int) -> tuple[int, int, int]:
    """Return the first row, the first node in the example and the size of a step's source layer."""
    layer = step + example
    node = trellis.layer_node[layer]
    origin = trellis.layer_node[trellis.spans[example] + example]
    return trellis.layer_row[layer], node - origin, trellis.layer_node[layer + 1] - node


@inner
def _backward(trellis: Trellis, example: int, summing: bool, values: Floats) -> None:
    """values[t, q] = max, or log-sum-exp, over q's arcs of score + values[t + 1, target]."""
    first, last = trellis.spans[example], trellis.spans[example + 1]
    row, node, size = layer_of(trellis, example, last)
    for state in range(size):
        values[node + state] = trellis.final[row + state]
    for step in range(last - 1, first - 1, -1):
        row, node, size = layer_of(trellis, example, step)
        ahead = values[node + size :]
        for state in range(size):
            arcs = range(trellis.arc_start[row + state], trellis.arc_start[row + state + 1])
            best = -np.inf
            for arc in arcs:
                best = max(best, arc_score(trellis, step, arc) + ahead[trellis.target[arc]])
            if summing and best > -np.inf:
                total = 0.0
                for arc in arcs:
                    gap = arc_score(trellis, step, arc) + ahead[trellis.target[arc]] - best
                    if gap > -40.0:  # beyond that, a term is lost in rounding
                        total += math.exp(gap)
                best += math.log(total)
            values[node + state] = best


@kernel
def best_paths(trellis: Trellis, values: Floats, arcs: Ints, scores: Floats) -> None:
    """Find each example's best arcs and their score, which is -inf where there is no path."""
    for example in range(len(scores)):
        _backward(trellis, example, False, values)
        scores[example] = values[0]
        if values[0] == -np.inf:
            continue
        state = 0
        for step in range(trellis.spans[example], trellis.spans[example + 1]):
            row, node, size = layer_of(trellis, example, step)
            best = -np.inf
            for arc in range(trellis.arc_start[row + state], trellis.arc_start[row + state + 1]):
                value = arc_score(trellis, step, arc) + values[node + size + trellis.target[arc]]
                if value > best:
                    best, arcs[step] = value, arc
            state = trellis.target[arcs[step]]


@kernel
def marginals(
    trellis: Trellis,
    values: Floats,
    reached: Floats,
    log_totals: Floats,
    arc_mass: Floats,
    column_mass: Floats,
    final_mass: Floats,
) -> None:
    """Find the log-partitions, and add expected counts to the three masses.

    P(arc) = P(source) exp(score + values[target] - values[source]), so the forward pass works on
    probabilities, which cannot overflow.
    """
    for example in range(len(log_totals)):
        _backward(trellis, example, True, values)
        log_totals[example] = values[0]
        if values[0] == -np.inf:
            continue
        last = trellis.spans[example + 1]
        end_row, end_node, end_size = layer_of(trellis, example, last)
        reached[: end_node + end_size] = 0.0
        reached[0] = 1.0
        for step in range(trellis.spans[example], last):
            row, node, size = layer_of(trellis, example, step)
            for state in range(size):
                if reached[node + state] < 1e-30:
                    continue
                here = row + state
                for arc in range(trellis.arc_start[here], trellis.arc_start[here + 1]):
                    target = node + size + trellis.target[arc]
                    gap = arc_score(trellis, step, arc) + values[target] - values[node + state]
                    mass = reached[node + state] * math.exp(gap)
                    reached[target] += mass
                    arc_mass[arc] += mass
                    column_mass[step, trellis.column[arc]] += mass
        for state in range(end_size):
            final_mass[end_row + state] += reached[end_node + state]


STEP, STATE, PARENT, ARC, WRITTEN = range(5)  # the fields of a search node


@inner
def trace_arcs(nodes: Ints, node: int, arcs: Ints, first: int) -> None:
    """Write the arcs that lead to a search node; `arcs[0]` is for step `first`."""
    while node > 0:
        arcs[nodes[node, STEP] - 1 - first] = nodes[node, ARC]
        node = nodes[node, PARENT]


@kernel
def k_best(
    trellis: Trellis,
    example: int,
    values: Floats,
    nodes: Ints,
    priority: Floats,
    heap: Ints,
    visited: Ints,
    arcs: Ints,
    scores: Floats,
) -> int:
    """Find the best path of each of the best outputs. Returns how many, or -1 if out of nodes.

    This is A* with the exact cost to go. Of the paths that reach a state having written the same
    symbols, only the first can matter.
    """
    _backward(trellis, example, False, values)
    if values[0] == -np.inf:
        return 0
    first, last = trellis.spans[example], trellis.spans[example + 1]
    nodes[0, STEP], nodes[0, STATE], nodes[0, WRITTEN] = first, 0, 1
    priority[0], heap[0] = values[0], 0
    used, waiting, found = 1, 1, 0
    while waiting > 0 and found < len(scores):
        top = heap[0]
        waiting = drop_top(heap, waiting, priority)
        step, state, written = nodes[top, STEP], nodes[top, STATE], nodes[top, WRITTEN]
        if not first_visit(visited, mix(mix(written, step), state if step < last else -1)):
            continue
        if step == last:
            trace_arcs(nodes, top, arcs[found], first)
            scores[found] = priority[top]
            found += 1
            continue
        row, node, size = layer_of(trellis, example, step)
        for arc in range(trellis.arc_start[row + state], trellis.arc_start[row + state + 1]):
            value = arc_score(trellis, step, arc) + values[node + size + trellis.target[arc]]
            if value == -np.inf:
                continue
            if used == len(priority):
                return -1
            longer, output = written, trellis.output[arc]
            for place in range(trellis.output_start[output], trellis.output_start[output + 1]):
                longer = mix(longer, int64(trellis.output_symbols[place]))
            nodes[used, STEP], nodes[used, STATE] = step + 1, trellis.target[arc]
            nodes[used, PARENT], nodes[used, ARC], nodes[used, WRITTEN] = top, arc, longer
            # The best arc's regret is exactly zero, so rounding cannot turn a tie into a detour.
            priority[used] = priority[top] - (values[node + state] - value)
            waiting = push(heap, waiting, priority, used)
            used += 1
    return found
