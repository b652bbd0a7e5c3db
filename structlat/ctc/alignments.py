"""The searches over one sequence's alignments. `frames` is always (steps, labels), in C order."""

from typing import NamedTuple

import numpy as np

from structlat.kernels import ctc as kernels
from structlat.kernels.trellis import Trellis
from structlat.limits import check_cells
from structlat.ragged import Bools, Floats, Ints, concatenated_ranges, offsets_of

_SMALLEST_BLOCK = 64  # frames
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


def align_greedily(frames: Floats, blank: int) -> tuple[Ints, ForcedAlignment]:
    """Return the label string of the best alignment, and that alignment."""
    path = frames.argmax(1)
    is_edge = np.ones(len(path) + 1, bool)
    is_edge[1:-1] = path[1:] != path[:-1]
    [edges] = is_edge.nonzero()
    runs = np.flatnonzero(path[edges[:-1]] != blank)
    scores = frames[np.arange(len(path)), path].astype(np.float64)
    starts, stops = edges[runs], edges[runs + 1]
    sums = np.add.reduceat(np.exp(np.minimum(scores, 0)), edges[:-1])
    confidences = sums[runs] / (stops - starts)
    return path[starts], ForcedAlignment(float(scores.sum()), starts, stops, confidences)


def align(frames: Floats, target: Ints, blank: int) -> ForcedAlignment:
    """Return the target's best alignment, in memory that grows as (steps * its length)^(2/3)."""
    steps, size = len(frames), len(target)
    block = max(int((steps * size / 2) ** (1 / 3)), _SMALLEST_BLOCK)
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


def log_sum(
    frames: Floats, target: Ints, blank: int, posteriors: Floats | None = None, factor: float = 1.0
) -> float:
    """Return the target's log probability. Add factor * P(label at frame | it) to `posteriors`."""
    size, rows = 2 * len(target) + 1, 1 if posteriors is None else len(frames) + 1
    check_cells(3 * rows * size, "frames times six times the target's length")
    states, labels, columns = np.full((3, size), blank, np.int32)
    states[1::2] = target
    count = kernels.number_labels(states, np.zeros(frames.shape[1], np.int32), labels, columns)
    shares = np.empty((rows, 3, size), frames.dtype)
    scratch = np.empty((5, size + 2)), np.empty((5, size + 2), np.int64)
    total = kernels.log_sum(frames, labels[:count], columns, *scratch, shares)
    if posteriors is not None and total > -np.inf:
        kernels.add_posteriors(states, shares, np.zeros((3, size + 2)), factor, posteriors)
    return total


def softmax(frames: Floats) -> tuple[Floats, Floats]:
    """Return each frame's probabilities, and the log of what they were divided by."""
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
