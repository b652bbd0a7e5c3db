"""The searches over a `Trellis`, with their buffers provided."""

from typing import NamedTuple

import numpy as np

from structlat.kernels import edit
from structlat.kernels import trellis as kernels
from structlat.kernels.trellis import Trellis
from structlat.limits import MAX_CELLS, check_cells
from structlat.ragged import Floats, Ints, Ragged
from structlat.search.structure import Answer

TERMINATOR = -1  # ends each reference of an example
SEARCH_BUDGET = 20_000  # nodes, for a loss between whole strings


class Marginals(NamedTuple):
    log_totals: Floats  # (examples,): the log-partition
    arcs: Floats  # the expected count of each arc
    columns: Floats  # (steps, columns): the posterior of each emission score
    finals: Floats  # the probability of ending in each state


def terminated(references: Ragged) -> Ragged:
    """Return each symbol string followed by TERMINATOR, as the edit kernels take them."""
    symbols = np.insert(references.values, references.offsets[1:], TERMINATOR).astype(np.int32)
    return Ragged(symbols, references.offsets + np.arange(len(references.offsets)))


def _count_cells(trellis: Trellis, width: int = 1) -> int:
    """Return the cells that the largest example needs, at `width` cells for each of its nodes."""
    edges = trellis.layer_node[trellis.spans + np.arange(len(trellis.spans))]
    cells = int((edges[1:] - edges[:-1]).max(initial=1)) * width
    what = "steps times states times the reference length" if width > 1 else "steps times states"
    check_cells(cells, what)
    return cells


def _power_of_two_above(size: int) -> int:
    return 1 << size.bit_length()


def best_paths(trellis: Trellis) -> tuple[Ints, Floats]:
    """Return the arc taken at each step, or -1 if there is no path, and each example's score."""
    arcs, scores = np.full(trellis.spans[-1], -1), np.empty(len(trellis.spans) - 1)
    kernels.best_paths(trellis, np.empty(_count_cells(trellis)), arcs, scores)
    return arcs, scores


def marginals(trellis: Trellis) -> Marginals:
    """Run forward-backward in log space."""
    found = Marginals(
        np.empty(len(trellis.spans) - 1),
        np.zeros(len(trellis.weight)),
        np.zeros(trellis.emission.shape),
        np.zeros(len(trellis.final)),
    )
    values, reached = np.empty((2, _count_cells(trellis)))
    kernels.marginals(trellis, values, reached, *found)
    return found


def k_best(trellis: Trellis, example: int, k: int) -> tuple[Ints, Floats]:
    """Return the arcs (results, steps) and scores of an example's k best distinct outputs."""
    length = int(trellis.spans[example + 1] - trellis.spans[example])
    arcs, scores = np.empty((k, length), np.int64), np.empty(k)
    values, capacity = np.empty(_count_cells(trellis)), 1024 + 8 * k * length
    while True:
        check_cells(10 * capacity, "the room for k best paths")
        nodes, heap = np.empty((capacity, 5), np.int64), np.empty(capacity, np.int64)
        visited = np.zeros(_power_of_two_above(capacity + capacity // 2), np.int64)
        found = kernels.k_best(
            trellis, example, values, nodes, np.empty(capacity), heap, visited, arcs, scores
        )
        if found >= 0:
            return arcs[:found], scores[:found]
        capacity *= 4


def best_with_edit(
    trellis: Trellis, references: Ragged, scale: float, budget: int
) -> tuple[Ints, Floats, Floats]:
    """Maximise score + scale * edit distance. Returns the arcs, objectives and proven gaps."""
    width, size = int(references.lengths.max(initial=1)), references.size
    widest = int(np.diff(trellis.layer_node).max(initial=1))
    budget = max(min(budget, MAX_CELLS // 4 // (width + 16)), 1)
    work = edit.EditWork(
        bound=np.empty(_count_cells(trellis, width)),
        answered=np.empty(widest * width),
        answered_output=np.empty(widest, np.int64),
        nodes=np.empty((budget, 4), np.int64),
        gained=np.empty(budget),
        priority=np.empty(budget),
        columns=np.empty((budget + 2, width), np.int32),
        heap=np.empty(budget, np.int64),
        visited=np.empty(_power_of_two_above(budget + budget // 2), np.int64),
        spare_arcs=np.empty(trellis.spans[-1], np.int64),
    )
    arcs, objectives, gaps = np.full(trellis.spans[-1], -1), np.empty(size), np.empty(size)
    edit.best_with_edit(trellis, *references, float(scale), work, arcs, objectives, gaps)
    return arcs, objectives, gaps


def best_by_edit(trellis: Trellis, references: Ragged, scale: float, budget: int) -> Answer:
    """Return the argmax of score + scale * edit distance as an answer whose parts are arcs."""
    if scale:
        arcs, objectives, gaps = best_with_edit(trellis, references, scale, budget)
    else:
        (arcs, objectives), gaps = best_paths(trellis), np.zeros(references.size)
    losses = distances(trellis, references, arcs)
    return Answer(objectives - scale * losses, losses, arcs, gaps)


def distances(trellis: Trellis, references: Ragged, arcs: Ints) -> Floats:
    """Return the edit distance from each example's path to its closest reference."""
    found = np.empty(references.size)
    column = np.empty(references.lengths.max(initial=1), np.int32)
    edit.path_distances(trellis, *references, arcs, column, found)
    return found
