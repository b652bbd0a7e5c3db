"""The ready segmentation: a sequence cut into labelled segments, each scored as a whole."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise, product
from numbers import Integral
from typing import Self

import numpy as np

from structlat.arguments import as_list, check_count
from structlat.custom.features import Features, FeatureSpace, Name
from structlat.custom.lattices import (
    NO_PART,
    CellBuilder,
    Cells,
    PartCosts,
    PartGraph,
    PathLattices,
    StringLoss,
)
from structlat.custom.problem import Input, Latent, Output, Pair
from structlat.custom.ready import AFTER, ReadyStructure, add_features, check_labels
from structlat.custom.sparse_rows import Parts
from structlat.errors import StructlatError
from structlat.losses import AcceptedLosses, ChunkF, Function, LabelLoss, SequenceLoss
from structlat.ragged import Bools, Floats, Ints, Ragged
from structlat.search.graph import EPSILON
from structlat.search.k_best import Example, Judge
from structlat.search.structure import Answer

Segment = tuple[int, int, Name]  # start, stop and label
SegmentLoss = LabelLoss | SequenceLoss | ChunkF | Function

_LOSSES = AcceptedLosses("f1", (LabelLoss, SequenceLoss, ChunkF, Function))
_ORDER_LOSSES = AcceptedLosses("edit", (SequenceLoss, Function))
_START, _END = -1, -2  # the ends of a graph's links


class SemiMarkov(ReadyStructure[PathLattices]):
    """A sequence cut into labelled segments, with a weight for each pair of neighbouring labels.

    An input x is a sequence, y is a list of segments (start, stop, label), and z is None. With
    `latent`, y is only the labels in their order, and z is the segments.

    Args:
        labels: The labels that a segment may have. If None is among them, steps may lie outside
            every segment. Each such step is scored as a segment of its own, with that label.
        segment_features: A function of (x, start, stop) that gives the features of `x[start:stop]`,
            or None to forbid that segment. Each feature has a weight for each label.
        longest: The most steps in a segment.
        latent: Whether the outputs give only the order of the labels.

    Example:
        >>> words = SemiMarkov(["word"], lambda x, start, stop: [x[start:stop]], longest=3)
        >>> words.best({("the", "word"): 1, ("cat", "word"): 1}, "thecat")
        ([(0, 3, 'word'), (3, 6, 'word')], None)
    """

    def __init__(
        self,
        labels: Iterable[Name],
        segment_features: Callable[[Input, int, int], Features | None],
        *,
        longest: int,
        latent: bool = False,
    ) -> None:
        check_count("longest", longest)
        self.labels, self.segment_features = check_labels(labels), segment_features
        self.longest, self.latent = longest, latent

    @property
    def _gap(self) -> int | None:
        """The number of the label None."""
        return self.labels.index(None) if None in self.labels else None

    def _number_of(self, label: Name) -> int:
        """A label that the structure lacks gets a number that no path writes."""
        return self.labels.index(label) if label in self.labels else len(self.labels)

    def features(self, x: Input, y: Output, z: Latent) -> dict[Name, float]:
        segments, total = _fill_gaps(z if self.latent else y, len(x)), dict[Name, float]()
        for start, stop, label in segments:
            add_features(total, self.segment_features(x, start, stop), label)
        for before, after in pairwise(segments):
            add_features(total, [(AFTER, before[2])], after[2])
        return total

    def _blank_space(self) -> FeatureSpace:
        return FeatureSpace([(AFTER, label) for label in self.labels], self.labels)

    def _resolve_loss(self, loss: object) -> SegmentLoss:
        return (_ORDER_LOSSES if self.latent else _LOSSES).resolve(loss)

    def _encode(
        self,
        space: FeatureSpace,
        inputs: Sequence[Input],
        outputs: Sequence[Output] | None,
        loss: object,
        bounded: bool = False,
    ) -> PathLattices:
        count, builder = len(self.labels), CellBuilder(space, len(self.labels))
        for x in inputs:
            for start in range(len(x)):
                for extra in range(min(self.longest, len(x) - start)):
                    features = self.segment_features(x, start, start + extra + 1)
                    builder.add(start, 1 + extra * count, features)
            builder.end_sequence(len(x), max(min(self.longest, len(x)), 1))
            builder.end_example()
        resolved = self._resolve_loss(loss)
        writes_lengths = isinstance(resolved, Function) and not self.latent
        data = PathLattices(
            builder.finish(), partial(_free_graph, count, self._gap, writes_lengths)
        )
        if outputs is None:
            return data
        if self.latent:
            return self._with_orders(data, [as_list(y, "labels") for y in outputs], resolved)
        pairs = enumerate(zip(inputs, outputs, strict=True))
        return self._with_segments(data, [_check_segments(n, *pair) for n, pair in pairs], resolved)

    def _order_loss(
        self, data: PathLattices, orders: list[list[Name]], loss: SequenceLoss
    ) -> PathLattices:
        numbers = Ragged.of([list(map(self._number_of, order)) for order in orders])
        limits = np.maximum(numbers.lengths, 1.0)
        return replace(data, loss=StringLoss(loss, numbers), limits=limits)

    def _with_orders(
        self, data: PathLattices, orders: list[list[Name]], loss: SegmentLoss
    ) -> PathLattices:
        graphs = [
            _order_graph(list(map(self._number_of, order)), len(self.labels), self._gap, size)
            for order, size in zip(orders, data.cells.sizes.tolist(), strict=True)
        ]
        data = replace(data, right=graphs)
        if isinstance(loss, SequenceLoss):
            return self._order_loss(data, orders, loss)
        assert isinstance(loss, Function)
        examples = [Example(f"example {number}", [order]) for number, order in enumerate(orders)]
        return replace(data, loss=Judge(loss.function, loss.k, self.labels, examples))

    def _with_segments(
        self, data: PathLattices, outputs: list[list[Segment]], loss: SegmentLoss
    ) -> PathLattices:
        cells, count = data.cells, len(self.labels)
        filled = list(map(_fill_gaps, outputs, cells.steps.tolist()))
        is_right = self._mark_segments(cells, filled)
        data = replace(data, right=is_right)
        if isinstance(loss, SequenceLoss):
            return self._order_loss(data, [[label for *_, label in y] for y in outputs], loss)
        if isinstance(loss, ChunkF):
            sizes, is_counted = np.array(list(map(len, outputs))), np.arange(count) != self._gap
            return replace(
                data, loss=_SegmentF(loss, is_right, is_counted, sizes, cells.row_spans[0])
            )
        if isinstance(loss, LabelLoss):
            limits = np.maximum(cells.steps, 1) * loss._largest_cost(self.labels)
            return replace(
                data, loss=PartCosts(self._step_costs(cells, filled, loss)), limits=limits
            )
        symbols = list(product(range(1, int(cells.sizes.max()) + 1), self.labels))
        examples = [
            Example(f"example {number}", [[(stop - start, label) for start, stop, label in y]])
            for number, y in enumerate(filled)
        ]
        return replace(data, loss=Judge(partial(_on_segments, loss), loss.k, symbols, examples))

    def _mark_segments(self, cells: Cells, filled: list[list[Segment]]) -> Bools:
        """Say of each part whether it is one of its example's true segments."""
        count = len(self.labels)
        is_right = np.zeros((len(cells.row_steps), count), bool)
        for segments, (first, last) in zip(filled, pairwise(cells.row_spans), strict=True):
            starts, columns = cells.row_steps[first:last], cells.row_columns[first:last]
            # The column of the true segment that starts at each step, or else 0.
            true = np.zeros(segments[-1][1] if segments else 0, np.int64)
            for start, stop, label in segments:
                if label in self.labels:
                    true[start] = 1 + (stop - start - 1) * count + self.labels.index(label)
            is_right[first:last] = true[starts, None] == columns[:, None] + np.arange(count)
        return is_right.ravel()

    def _step_costs(self, cells: Cells, filled: list[list[Segment]], loss: LabelLoss) -> Floats:
        """Return each part's sum, over its steps, of the cost of its label."""
        count = len(self.labels)
        by_label = dict(zip(self.labels, loss.matrix(self.labels), strict=True))
        costs = np.zeros((len(cells.row_steps), count))
        for segments, (first, last) in zip(filled, pairwise(cells.row_spans), strict=True):
            by_step = [
                by_label[label] if label in by_label else loss._row(label, self.labels)
                for start, stop, label in segments
                for _ in range(start, stop)
            ]
            before = np.cumsum([np.zeros(count), *by_step], 0)
            starts = cells.row_steps[first:last]
            stops = starts + (cells.row_columns[first:last] - 1) // count + 1
            costs[first:last] = before[stops] - before[starts]
        return costs.ravel()

    def _decode(self, data: PathLattices, inputs: Sequence[Input], answer: Answer) -> list[Pair]:
        cells, found = data.cells, [list[Segment]() for _ in inputs]
        for owner, part in zip(answer.parts.owners, answer.parts.parts.tolist(), strict=True):
            row, number = divmod(part, cells.labels)
            if row >= cells.row_spans[0] and number != self._gap:
                start, extra = cells.row_steps.item(row), cells.row_columns.item(row) - 1
                found[owner].append((start, start + extra // cells.labels + 1, self.labels[number]))
        return [([label for *_, label in z], z) if self.latent else (z, None) for z in found]


def _check_segments(number: int, x: Input, y: Output) -> list[Segment]:
    segments = [tuple(s) if isinstance(s, Iterable) else () for s in as_list(y, "segments")]
    for segment in segments:
        is_valid = len(segment) == 3 and all(isinstance(edge, Integral) for edge in segment[:2])
        if not (is_valid and 0 <= segment[0] < segment[1] <= len(x)):
            raise StructlatError(
                f"example {number} has {len(x)} steps, and its output must be a list of segments "
                f"(start, stop, label) within them, not {y!r:.60}. "
                "For labels alone, pass latent=True"
            )
    segments.sort(key=lambda segment: segment[0])
    for before, after in pairwise(segments):
        if before[1] > after[0]:
            raise StructlatError(f"the segments {before} and {after} of example {number} overlap")
    return [(start, stop, label) for start, stop, label in segments if label is not None]


def _fill_gaps(segments: Iterable[Segment], steps: int) -> list[Segment]:
    filled: list[Segment] = []
    for segment in [*segments, (steps, steps, None)]:
        reached = filled[-1][1] if filled else 0
        filled += [*((step, step + 1, None) for step in range(reached, segment[0])), segment]
    return filled[:-1]


def _on_segments(loss: Function, *written: list[tuple[int, Name]]) -> float:
    """Call a user's loss on a reference and a prediction that are written as (length, label)."""

    def as_segments(symbols: list[tuple[int, Name]]) -> list[Segment]:
        stops = np.cumsum([length for length, _ in symbols], dtype=int).tolist()
        pairs = zip(symbols, stops, strict=True)
        return [
            (stop - length, stop, label) for (length, label), stop in pairs if label is not None
        ]

    return loss.function(*map(as_segments, written))


@dataclass(frozen=True)
class _SegmentF:
    """A right segment saves the cost of missing it, and any other costs as a spurious one."""

    loss: ChunkF
    is_right: Bools  # by part
    is_counted: Bools  # by label
    reference_sizes: Ints
    own_rows: int
    level: float = 0.5

    def _kinds(self, parts: Ints) -> tuple[Bools, Bools]:
        """Return which parts are right segments, and which are spurious ones."""
        rows, labels = np.divmod(parts, len(self.is_counted))
        is_segment = self.is_counted[labels] & (rows >= self.own_rows)
        return is_segment & self.is_right[parts], is_segment & ~self.is_right[parts]

    def costs(self, parts: Ints) -> Floats:
        (right, wrong), (miss, spurious) = self._kinds(parts), self.loss._chunk_costs(self.level)
        return spurious * wrong - miss * right

    def measure(self, examples: Ints, used: Parts) -> tuple[Floats, Floats]:
        kinds = self._kinds(used.parts)
        found, spurious = (np.bincount(used.owners[kind], None, len(examples)) for kind in kinds)
        missed = self.reference_sizes[examples] - found
        miss_cost, spurious_cost = self.loss._chunk_costs(self.level)
        ratios = np.column_stack(self.loss._ratio(found, missed, spurious))
        return miss_cost * missed + spurious_cost * spurious, ratios

    def expecting(self, loss: float) -> Self:
        return replace(self, level=self.loss._level_at(loss))


@lru_cache(maxsize=64)
def _free_graph(count: int, gap: int | None, writes_lengths: bool, longest: int) -> PartGraph:
    links = [*product([_START, *range(count)], [*range(count), _END])]
    return _segment_graph(list(range(count)), links, count, gap, longest, writes_lengths)


def _order_graph(order: list[int], count: int, gap: int | None, longest: int) -> PartGraph:
    """Return the graph of the segmentations that have these labels in this order."""
    if count in order or gap in order:
        return _segment_graph([], [], count, gap, longest)
    nodes, links = list(order), list(pairwise([_START, *range(len(order)), _END]))
    for before, after in links.copy() if gap is not None else []:
        links += [(before, len(nodes)), (len(nodes), len(nodes)), (len(nodes), after)]
        nodes.append(gap or 0)
    return _segment_graph(nodes, links, count, gap, longest)


def _segment_graph(
    nodes: list[int],
    links: list[tuple[int, int]],
    count: int,
    gap: int | None,
    longest: int,
    writes_lengths: bool = False,
) -> PartGraph:
    """Unroll a graph of segments, each node with its label, into one whose arcs take one step.

    State 0 starts and state 1 ends. Each node has a state at which its segment is about to begin,
    and then one for each number of steps that are left. The first step of a segment scores it,
    and the last scores the transition to the next.
    """
    exits: dict[int, list[tuple[int, int]]] = {node: [] for node in [_START, *range(len(nodes))]}
    for node, after in links:
        transition = (
            NO_PART if node == _START or after == _END else nodes[node] * count + nodes[after]
        )
        exits[node].append((1 if after == _END else 2 + after * longest, transition))
    arcs = []
    for node, label in enumerate(nodes):
        entry = 2 + node * longest
        sources = [entry, 0] if (entry, NO_PART) in exits[_START] else [entry]
        for left in range(1 if label == gap else longest):
            column = 1 + left * count + label
            symbol = column - 1 if writes_lengths else EPSILON if label == gap else label
            onward = [(entry + left, NO_PART)] if left else exits[node]
            arcs += [
                (source, to, column, symbol, part) for source in sources for to, part in onward
            ]
            if left:
                onward = [(entry + left - 1, NO_PART)] if left > 1 else exits[node]
                arcs += [(entry + left, to, 0, EPSILON, part) for to, part in onward]
    final = np.full(2 + len(nodes) * longest, -np.inf)
    final[:2] = 0 if (_START, _END) in links else -np.inf, 0
    return PartGraph.of(arcs, final)
