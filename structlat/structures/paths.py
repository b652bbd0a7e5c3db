"""The searches over a `Trellis`, with their buffers provided."""

from typing import NamedTuple

import numpy as np

from structlat.kernels import edit
from structlat.kernels import trellis as kernels
from structlat.kernels.trellis import Trellis
from structlat.limits import MOST_CELLS, check_cells
from structlat.ragged import Array, Ragged
from structlat.structures.questions import Answer

END = -1  # closes each reference of an example


class Masses(NamedTuple):
    log_totals: Array
    arcs: Array
    columns: Array  # (steps, columns)
    finals: Array


def closed(references: Ragged) -> Ragged:
    """Symbol strings in the form that the edit kernels take."""
    symbols = np.insert(references.values, references.offsets[1:], END).astype(np.int32)
    return Ragged(symbols, references.offsets + np.arange(len(references.offsets)))


def _most_nodes(trellis: Trellis, width: int = 1) -> int:
    edges = trellis.layer_node[trellis.spans + np.arange(len(trellis.spans))]
    cells = int((edges[1:] - edges[:-1]).max(initial=1)) * width
    check_cells(cells, "steps times states" + " times the reference length" * (width > 1))
    return cells


def _power_of_two(at_least: int) -> int:
    return 1 << at_least.bit_length()


def best_paths(trellis: Trellis) -> tuple[Array, Array]:
    """The arc taken at each step (-1 where an example has no path), and each example's score."""
    arcs, scores = np.full(trellis.spans[-1], -1), np.empty(len(trellis.spans) - 1)
    kernels.best_paths(trellis, np.empty(_most_nodes(trellis)), arcs, scores)
    return arcs, scores


def marginals(trellis: Trellis) -> Masses:
    masses = Masses(
        np.empty(len(trellis.spans) - 1),
        np.zeros(len(trellis.weight)),
        np.zeros(trellis.emission.shape),
        np.zeros(len(trellis.final)),
    )
    values, reached = np.empty((2, _most_nodes(trellis)))
    kernels.marginals(trellis, values, reached, *masses)
    return masses


def k_best(trellis: Trellis, example: int, k: int) -> tuple[Array, Array]:
    """The arcs (results, steps) and scores of an example's best distinct outputs, at most k."""
    length = int(trellis.spans[example + 1] - trellis.spans[example])
    arcs, scores = np.empty((k, length), np.int64), np.empty(k)
    values, room = np.empty(_most_nodes(trellis)), 1024 + 8 * k * length
    while True:
        check_cells(10 * room, "the room for k best paths")
        nodes, heap = np.empty((room, 5), np.int64), np.empty(room, np.int64)
        visited = np.zeros(_power_of_two(room + room // 2), np.int64)
        found = kernels.k_best(
            trellis, example, values, nodes, np.empty(room), heap, visited, arcs, scores
        )
        if found >= 0:
            return arcs[:found], scores[:found]
        room *= 4


def best_with_edit(
    trellis: Trellis, references: Ragged, scale: float, budget: int
) -> tuple[Array, Array, Array]:
    """Arcs, objectives and proven gaps of the argmax of score + scale * edit distance."""
    width, size = int(references.lengths.max(initial=1)), references.size
    widest = int(np.diff(trellis.layer_node).max(initial=1))
    budget = max(min(budget, MOST_CELLS // 4 // (width + 16)), 1)
    work = edit.EditWork(
        bound=np.empty(_most_nodes(trellis, width)),
        answered=np.empty(widest * width),
        answered_chunk=np.empty(widest, np.int64),
        nodes=np.empty((budget, 4), np.int64),
        gained=np.empty(budget),
        priority=np.empty(budget),
        columns=np.empty((budget + 2, width), np.int32),
        heap=np.empty(budget, np.int64),
        visited=np.empty(_power_of_two(budget + budget // 2), np.int64),
        spare_arcs=np.empty(trellis.spans[-1], np.int64),
    )
    arcs, objectives, gaps = np.full(trellis.spans[-1], -1), np.empty(size), np.empty(size)
    edit.best_with_edit(trellis, *references, float(scale), work, arcs, objectives, gaps)
    return arcs, objectives, gaps


def best_by_edit(trellis: Trellis, references: Ragged, scale: float, budget: int) -> Answer:
    """The argmax of score + scale * edit distance, for any scale. Its parts are its arcs."""
    if scale:
        arcs, objectives, gaps = best_with_edit(trellis, references, scale, budget)
    else:
        (arcs, objectives), gaps = best_paths(trellis), np.zeros(references.size)
    losses = distances(trellis, references, arcs)
    return Answer(objectives - scale * losses, losses, arcs, gaps)


def distances(trellis: Trellis, references: Ragged, arcs: Array) -> Array:
    found = np.empty(references.size)
    column = np.empty(references.lengths.max(initial=1), np.int32)
    edit.path_distances(trellis, *references, arcs, column, found)
    return found
