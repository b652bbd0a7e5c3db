"""Viterbi along a line of states, each entered from itself or from one of the three before it.

A row of scores has three cells of -inf before its first state.
"""

from structlat.kernels.jit import inline, kernel, unsigned
from structlat.ragged import Floats, Ints


@inline
def _advance(
    frame: Floats, columns: Ints, entries: Floats, old: Floats, new: Floats, low: int, high: int
) -> None:
    """new[s] = frame[columns[s]] + max(old[s], old[s - k] + entries[k - 1, s] for k in 1, 2, 3)."""
    one, two, three = entries[0], entries[1], entries[2]
    for state in range(low, high):
        near = max(old[unsigned(state + 3)], old[unsigned(state + 2)] + one[unsigned(state)])
        far = old[unsigned(state + 1)] + two[unsigned(state)]
        farthest = old[unsigned(state)] + three[unsigned(state)]
        new[unsigned(state + 3)] = (
            max(near, max(far, farthest)) + frame[unsigned(columns[unsigned(state)])]
        )


@kernel
def advance(emission: Floats, columns: Ints, entries: Floats, bands: Ints, rows: Floats) -> None:
    """From rows[0], through the frames. Frame t fills the states bands[t] of rows[(t + 1) % n]."""
    for step in range(len(emission)):
        old, new = rows[step % len(rows)], rows[(step + 1) % len(rows)]
        _advance(emission[step], columns, entries, old, new, bands[step, 0], bands[step, 1])


@kernel
def trace_back(entries: Floats, rows: Floats, state: int, states: Ints) -> int:
    """Fill in the state of each frame, given the last. Returns the state before the first."""
    for step in range(len(states) - 1, -1, -1):
        states[step], best, jump = state, rows[step, state + 3], 0
        for back in range(1, 4):
            score = rows[step, state + 3 - back] + entries[back - 1, state]
            if score > best:
                best, jump = score, back
        state -= jump
    return state
