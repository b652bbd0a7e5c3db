"""Viterbi by token passing, for graphs too large to give every state a cell at every frame."""

import numpy as np

from structlat.kernels.jit import kernel
from structlat.ragged import Floats, Ints


@kernel
def pass_tokens(
    arc_start: Ints,
    target: Ints,
    column: Ints,
    weight: Floats,
    final: Floats,
    fewest_steps: Floats,
    emission: Floats,
    beam: float,
    width: int,
    active: Ints,
    scores: Floats,
    arrivals: Ints,
    trail: Ints,
    arcs: Ints,
) -> float:
    """Fill in a path and return its score. It is the best if `beam` and `width` never prune.

    A state that is more than `fewest_steps` from an end is dropped, so the beam holds only states
    that can still finish. `trail` keeps (previous entry, arc) for every surviving token.
    `scores[1]` must start at -inf.
    """
    steps, count, used = len(emission), 1, 1
    states, entries, reached = active[0], active[1], active[2]
    held, arriving = scores[0], scores[1]
    states[0], entries[0], held[0] = 0, 0, 0.0
    for step in range(steps):
        touched, best = 0, -np.inf
        for token in range(count):
            for arc in range(arc_start[states[token]], arc_start[states[token] + 1]):
                state, value = target[arc], held[token] + weight[arc] + emission[step, column[arc]]
                if value > arriving[state] and fewest_steps[state] < steps - step:
                    if arriving[state] == -np.inf:
                        reached[touched] = state
                        touched += 1
                    arriving[state], best = value, max(best, value)
                    arrivals[state, 0], arrivals[state, 1] = entries[token], arc
        margin = beam
        for _ in range(60 if touched > width else 0):
            inside = 0
            for token in range(touched):
                inside += arriving[reached[token]] >= best - margin
            if inside <= width:
                break
            margin *= 0.8
        count = 0
        for token in range(touched):
            state = reached[token]
            if arriving[state] >= best - margin and count < width:
                states[count], entries[count], held[count] = state, used, arriving[state]
                trail[used, 0], trail[used, 1] = arrivals[state, 0], arrivals[state, 1]
                count, used = count + 1, used + 1
            arriving[state] = -np.inf
    best, entry = -np.inf, 0
    for token in range(count):
        if held[token] + final[states[token]] > best:
            best, entry = held[token] + final[states[token]], entries[token]
    for step in range(steps - 1, -1, -1):
        entry, arcs[step] = trail[entry, 0], trail[entry, 1]
    return best
