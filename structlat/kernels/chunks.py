"""Viterbi over a chain whose score has a term for each missed chunk and each spurious one."""

from typing import NamedTuple

import numpy as np

from structlat.kernels.jit import inline, kernel
from structlat.ragged import Bools, Floats, Ints

# The tracks of a state, by what is known of its chunk so far: the reference cannot have it (or it
# is outside); the reference may have it; or it may, and must open a chunk where this one opened.
WRONG, POSSIBLE, REQUIRED = range(3)
TRACKS = 3


class ReferenceChunks(NamedTuple):
    """Where a reference can have a chunk of each type. The first three are (steps, types)."""

    may_open: Bools
    may_continue: Bools
    may_close: Bools
    must_open: Bools  # (steps,)


class Arcs(NamedTuple):
    source: Ints
    target: Ints
    weight: Floats


@inline
def _close(
    values: Floats,
    types: Ints,
    may_close: Bools,
    missed: float,
    spurious: float,
    closed: Floats,
    closed_from: Ints,
) -> None:
    """Find each state's best value if its chunk ends here. A right chunk gets its costs back."""
    states = len(types)
    for state in range(states):
        closed[state], closed_from[state] = values[state], state
        for track in range(POSSIBLE, TRACKS):
            value = values[track * states + state]
            if may_close[types[state]]:
                value -= spurious + (missed if track == REQUIRED else 0.0)
            if value > closed[state]:
                closed[state], closed_from[state] = value, track * states + state


@kernel
def best_with_chunk_costs(
    emission: Floats,
    spans: Ints,
    opening: Arcs,
    continuing: Arcs,
    end: Floats,
    types: Ints,
    reference: ReferenceChunks,
    missed: float,
    spurious: float,
    values: Floats,
    sources: Ints,
    paths: Ints,
    objectives: Floats,
) -> None:
    """Maximise score + missed * (missed chunks) + spurious * (spurious chunks), at any signs.

    A path pays `spurious` for each chunk that it opens, and `missed` for each that the reference
    must open. Both come back when a right chunk closes. A path's states decide its tracks, so the
    maximum over (track, state) is exact.

    Type 0 is outside. An `opening` arc whose source is the number of states starts a sentence.
    `values` is (3, TRACKS * states) and `sources` is (steps + 1, TRACKS * states).
    """
    states = len(types)
    before, now, closed, closed_from = values[0], values[1], values[2], sources[-1]
    for example in range(len(objectives)):
        first, last, required = spans[example], spans[example + 1], 0
        before[:] = closed[:] = -np.inf
        closed[states] = 0.0
        for step in range(first, last):
            came_from = sources[step - first]
            now[:] = -np.inf
            for arc in range(len(opening.source)):
                source, target = opening.source[arc], opening.target[arc]
                value = closed[source] + opening.weight[arc]
                if value > now[target]:
                    now[target], came_from[target] = value, closed_from[source]
            required += reference.must_open[step]
            for state in range(states):
                if types[state]:
                    now[state] += spurious
                if reference.may_open[step, types[state]]:
                    node = (REQUIRED if reference.must_open[step] else POSSIBLE) * states + state
                    now[node], came_from[node], now[state] = now[state], came_from[state], -np.inf
            for arc in range(len(continuing.source)):
                source, target = continuing.source[arc], continuing.target[arc]
                keeps_track = reference.may_continue[step, types[target]]
                for track in range(TRACKS):
                    value = before[track * states + source] + continuing.weight[arc]
                    node = track * states + target if keeps_track else target
                    if value > now[node]:
                        now[node], came_from[node] = value, track * states + source
            for track in range(TRACKS):
                for state in range(states):
                    node = track * states + state
                    before[node] = now[node] + emission[step, state]
            _close(before, types, reference.may_close[step], missed, spurious, closed, closed_from)
            closed[states] = -np.inf
        best, node = (-np.inf if last > first else 0.0), 0
        for state in range(states):
            if closed[state] + end[state] > best:
                best, node = closed[state] + end[state], closed_from[state]
        objectives[example] = best + missed * required
        for step in range(last - 1, first - 1 if best > -np.inf else last, -1):
            paths[step] = node % states
            node = sources[step - first, node]
