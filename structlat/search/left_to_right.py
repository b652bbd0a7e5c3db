"""The exact best path along a line of states, in memory that does not grow with its table."""

from collections.abc import Callable

import numpy as np

from structlat.kernels.left_to_right import advance, trace_back
from structlat.parallel import slices
from structlat.ragged import Floats, Ints

REACH = 3  # the most states that a step advances by
_CHECKPOINTS = 200


def best_states(
    emission: Floats,
    columns: Ints,
    entries: Floats,
    on_progress: Callable[[float], object] = lambda share: None,
) -> Ints | None:
    """Return the state of each frame, on the best path from before state 1 to the last state.

    State s scores `emission[t, columns[s]]`, and `entries[k - 1, s]` for coming from state s - k.
    Paths start in state 0, before the first frame. Returns None if no path reaches the end.
    """
    emission, entries = (np.ascontiguousarray(a, np.float32) for a in (emission, entries))
    columns, size, steps = columns.astype(np.int32), len(columns), len(emission)
    # A state matters only if it can be reached in time, and can itself reach the end.
    elapsed = np.arange(1, steps + 1)
    bands = np.column_stack([size - 1 - REACH * (steps - elapsed), REACH * elapsed + 1]).clip(
        0, size
    )
    blocks = slices(steps, max(steps // _CHECKPOINTS, 2) // 2 * 2)
    rows = np.full((2, size + REACH), -np.inf, np.float32)
    rows[0, REACH], checkpoints = 0, []
    for block in blocks:
        checkpoints.append(rows[0].copy())
        advance(emission[block], columns, entries, bands[block], rows)
        on_progress(len(emission[block]) / steps)
    if rows[steps % 2, -1] == -np.inf:
        return None

    # Each block is searched again, over only the states that lead to where the path leaves it.
    states, state = np.empty(steps, np.int64), size - 1
    for block, checkpoint in zip(blocks[::-1], checkpoints[::-1], strict=True):
        length = len(emission[block])
        low = max(state - REACH * length, 0)
        rows = np.full((length + 1, state + 1 - low + REACH), -np.inf, np.float32)
        rows[0, REACH:] = checkpoint[low + REACH : state + 1 + REACH]
        own = np.ascontiguousarray(entries[:, low : state + 1])
        whole = np.tile([0, state + 1 - low], (length, 1))
        advance(emission[block], columns[low : state + 1], own, whole, rows)
        state = low + trace_back(own, rows, state - low, states[block])
        states[block] += low
    return states
