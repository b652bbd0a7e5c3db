"""The searches over one sequence's alignments. `frames` is always (steps, labels), in C order."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structlat.kernels import ctc as kernels
from structlat.kernels import ctc_graph
from structlat.kernels.trellis import Trellis
from structlat.limits import check_cells
from structlat.ragged import Bools, Floats, Ints, Ragged, concatenated_ranges, offsets_of

if TYPE_CHECKING:
    from structlat.ctc.word_graphs import TokenGraph

_SMALLEST_BLOCK = 64  # frames
_CELLS_AT_ONCE = 1 << 20  # a table up to this size is kept whole, and so is filled only once
_CACHED_CELLS = 1 << 14  # the same, where the recurrence is so quick that the cache matters
_LARGEST_UNSHIFTED = 20.0
_LONGEST_IN_FLOAT32 = 10_000  # frames; over more, the sums grow too large for its precision


class ForcedAlignment(NamedTuple):
    score: float  # -inf if there is none
    starts: Ints  # of each label's frames
    stops: Ints
    confidences: Floats  # the mean of exp(score) over those frames

    def path(self, target: Ints, blank: int, steps: int) -> Ints:
        path, lengths = np.full(steps, blank, np.int32), self.stops - self.starts
        path[concatenated_ranges(self.starts, lengths)[0]] = target.repeat(lengths)
        return path


def _read_runs(
    frames: Floats, states: Ints, labels: Ints, blank: int
) -> tuple[Ints, ForcedAlignment]:
    """Given each frame's state and label, return the state of each segment, and the alignment."""
    is_edge = np.ones(len(states) + 1, bool)
    is_edge[1:-1] = states[1:] != states[:-1]
    [edges] = is_edge.nonzero()
    runs = np.flatnonzero(labels[edges[:-1]] != blank)
    scores = frames[np.arange(len(labels)), labels].astype(np.float64)
    starts, stops = edges[runs], edges[runs + 1]
    sums = np.add.reduceat(np.exp(np.minimum(scores, 0)), edges[:-1])
    confidences = sums[runs] / (stops - starts)
    return states[starts], ForcedAlignment(float(scores.sum()), starts, stops, confidences)


def align_greedily(frames: Floats, blank: int) -> tuple[Ints, ForcedAlignment]:
    """Return the label string of the best alignment, and that alignment."""
    path = frames.argmax(1)
    return _read_runs(frames, path, path, blank)


def align_graph(frames: Floats, graph: "TokenGraph", blank: int) -> tuple[Ints, ForcedAlignment]:
    """Return the tokens of the best alignment of any string of the graph, and that alignment."""
    steps, count = len(frames), graph.tokens.shape[1]
    size = count + graph.nodes + 1
    block = max(min(steps, _CELLS_AT_ONCE // size), math.isqrt(2 * steps), 1)
    check_cells(2 * block * size, "the checkpoints of the alignment")
    states = np.empty(steps, np.int32)
    score = ctc_graph.align_tokens(
        *(frames, blank, graph.tokens, graph.ends),
        *(np.empty((max(-(-steps // block), 1), size)), np.empty((2, size))),
        *(np.empty((block, size), np.int32), np.empty((2, graph.nodes), np.int32), states),
    )
    if score == -np.inf:
        return states[:0], ForcedAlignment(score, states[:0], states[:0], np.zeros(0))
    labels = np.append(graph.tokens[ctc_graph.LABEL], blank)[np.minimum(states, count)]
    return _read_runs(frames, states, labels, blank)


def align(frames: Floats, target: Ints, blank: int) -> ForcedAlignment:
    """Return the target's best alignment, in memory that grows as (steps * its length)^(2/3)."""
    steps, size = len(frames), len(target)
    block = max(int((steps * size / 2) ** (1 / 3)), _SMALLEST_BLOCK)
    block = max(steps, 1) if steps * size <= _CACHED_CELLS else block
    blocks = max(-(-steps // block), 1)
    check_cells(2 * blocks * size, "the checkpoints of the alignment")
    dtype = frames.dtype if steps <= _LONGEST_IN_FLOAT32 else np.float64
    labels = np.empty(size + 1, np.int32)
    labels[0], labels[1:] = blank, target
    rows = np.empty((blocks + 2, 2, size + 1), dtype)
    table = np.empty((block + 1, 2, min(block + 2, size + 1)), dtype)
    starts, stops, chances = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size)
    score = kernels.align(frames, labels, rows[2:], rows[:2], table, starts, stops, chances)
    return ForcedAlignment(score, starts, stops, chances)


def log_sums(
    frames: Floats,
    spans: Ints,
    targets: Ragged,
    blank: int,
    posteriors: Floats | None = None,
    factor: float = 1.0,
) -> Floats:
    """Return the log probability of each target, given the frames between two `spans`.

    Add factor * P(label at frame | target) to `posteriors`.
    """
    sizes, totals = 2 * targets.lengths + 1, np.empty(targets.size)
    rows = 1 if posteriors is None else spans[1:] - spans[:-1] + 1
    cells, size = 3 * int((rows * sizes).max(initial=0)), int(sizes.max(initial=0))
    check_cells(cells, "frames times six times the target's length")
    kernels.log_sums(
        *(frames, spans, *targets, blank, np.empty((4, max(size, frames.shape[1])), np.int32)),
        *(
            np.empty(5 * size + 10),
            np.empty(5 * size + 10, np.int64),
            np.empty(cells, frames.dtype),
        ),
        *(factor, np.empty((0, 0), frames.dtype) if posteriors is None else posteriors, totals),
    )
    return totals


def log_sum(frames: Floats, target: Ints, blank: int, posteriors: Floats | None = None) -> float:
    """Call `log_sums` for one sequence."""
    targets = Ragged(target, np.array([0, len(target)]))
    return log_sums(frames, np.array([0, len(frames)]), targets, blank, posteriors).item()


def softmax(frames: Floats, largest: float = np.inf) -> tuple[Floats, Floats]:
    """Return each frame's probabilities, and the log of what they were divided by.

    If the `largest` score is known to be small, the frames are first tried without a shift.
    """
    if largest < _LARGEST_UNSHIFTED:
        chances = np.exp(frames)
        totals = np.einsum("tk->t", chances)  # `sum` is slow on short rows
        if totals.min(initial=1) > math.exp(-_LARGEST_UNSHIFTED):
            chances *= (1 / totals)[:, None]
            return chances, np.log(totals, dtype=np.float64)
    tops = frames.max(1, keepdims=True, initial=np.finfo(frames.dtype).min)
    chances = frames - tops
    np.exp(chances, out=chances)
    sums = chances.sum(1, keepdims=True)
    chances /= np.maximum(sums, 1)  # a frame that forbids every label sums to 0
    with np.errstate(divide="ignore"):
        return chances, np.log(sums[:, 0], dtype=np.float64) + tops[:, 0]


def log_softmax(frames: Floats) -> Floats:
    """Normalise each frame. A frame that forbids every label stays as it is."""
    normalisers = softmax(frames)[1]
    return frames - np.where(normalisers > -np.inf, normalisers, 0).astype(frames.dtype)[:, None]


def within_reach_of_edits(frames: Floats, scale: float) -> Bools:
    """Mark the labels that the best of score + scale * edit distance can have at each frame.

    To change one frame is at most two edits, so a label more than that behind its frame's best
    would be better replaced by it.
    """
    return frames >= frames.max(1, keepdims=True) - np.float64(2 * abs(scale))


def within_k_best(frames: Floats, k: int) -> Bools:
    """Mark the labels that the best alignments of the k best strings can have at each frame.

    Of the labels for one frame, only the blank and those of its two neighbours can give the same
    string as another. So with k + 2 labels ahead of it, a label is behind k strings.
    """
    kept = np.zeros(frames.shape, bool)
    np.put_along_axis(kept, np.argsort(-frames, 1)[:, : k + 2], True, 1)
    return kept


def trellis_over(frames: Floats, kept: Bools, blank: int) -> tuple[Trellis, Ints]:
    """Return the trellis of the alignments that have only kept labels, and each arc's label.

    A state is the label of the frame before. Each has an arc to every state of the next layer.
    """
    steps, symbols = frames.shape
    frame_of, label_of = np.nonzero(kept)
    label_of = np.append(blank, label_of).astype(np.int32)
    sizes = np.append(1, np.bincount(frame_of, minlength=steps))
    check_cells(
        16 * int(sizes[:-1] @ sizes[1:]),
        "the room for pairs of likely labels, which are fewer once the log loss has been trained,",
    )
    layers = offsets_of(sizes)
    fan_out = np.append(sizes[1:], 0).repeat(sizes)
    target, arc_start = concatenated_ranges(np.zeros(len(fan_out), np.int64), fan_out)
    node = target + layers[1:].repeat(sizes).repeat(fan_out)
    labels = label_of[node]
    is_new = (labels != blank) & (labels != label_of.repeat(fan_out))
    trellis = Trellis(
        spans=np.array([0, steps]),
        layer_row=layers,
        layer_node=layers,
        arc_start=arc_start,
        final=np.zeros(len(label_of)),
        target=target.astype(np.int32),
        column=np.zeros(len(labels), np.int32),
        weight=frames[kept].astype(np.float64)[node - 1],
        output=(labels + 1) * is_new,
        emission=np.zeros((steps, 1)),
        output_start=np.append(0, np.arange(symbols + 1)),
        output_symbols=np.arange(symbols, dtype=np.int32),
    )
    return trellis, labels
