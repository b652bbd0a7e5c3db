"""Structures whose pairs (y, z) are the paths of a graph, with a row of features at each cell.

An example has one sequence of steps, or one for each of its candidates. A row under each of its
labels fills neighbouring cells of the table (steps, columns) that the graph's arcs read. Column 0
scores nothing, and a cell that no row fills is forbidden.
"""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from structlat.custom.choices import Choices
from structlat.custom.features import FeatureSpace, RowBuilder
from structlat.custom.sparse_rows import Parts, SparseRows
from structlat.custom.weights import dimension_of
from structlat.kernels.trellis import Trellis
from structlat.limits import check_cells
from structlat.losses import SequenceLoss
from structlat.ragged import Bools, Floats, Ints, Ragged, offsets_of
from structlat.search import paths
from structlat.search.graph import Graph
from structlat.search.k_best import Judge, KBestLists
from structlat.search.structure import Answer, Directions, Noise, perturbed

NO_PART = -1


class PartGraph(NamedTuple):
    """A graph whose arcs may each score one part more, which is the same at every step."""

    graph: Graph
    arc_parts: Ints  # each is also the index of its one weight

    @classmethod
    def of(cls, arcs: Iterable[tuple[int, int, int, int, int]], final: Floats) -> Self:
        """Each arc is (source, target, column, symbol, part)."""
        source, target, column, symbol, parts = np.array(sorted(arcs), np.int64).reshape(-1, 5).T
        return cls(Graph(source, target, column, symbol, np.zeros(len(parts)), final), parts)

    def width(self, labels: int) -> int:
        """Return the columns of its table, which has room for every label of each row."""
        return 1 + -(-int(self.graph.column.max(initial=0)) // labels) * labels


@dataclass(frozen=True)
class Cells:
    """The rows of a data set, and where each lies."""

    rows: SparseRows
    labels: int
    dimension: int
    sequences: Ints  # offsets, by example
    steps: Ints  # by sequence
    sizes: Ints  # by sequence: what its graph must be made for
    row_spans: Ints  # offsets, by sequence; the rows before the first are those of the arcs
    row_steps: Ints  # by row, in its sequence
    row_columns: Ints  # by row: that of its first label


class CellBuilder:
    def __init__(self, space: FeatureSpace, own_rows: int) -> None:
        """The space's first `own_rows` names become the rows of the graph's arcs."""
        self._space, self._rows, self._own_rows = space, RowBuilder(space), own_rows
        self._places, self._sequences = array("i"), [0]
        self._shapes: list[tuple[int, int]] = []
        for name in list(space.numbers)[:own_rows] if own_rows else []:
            self.add(0, 0, [name])
        self._row_spans = [own_rows]

    def add(self, step: int, column: int, features: object) -> None:
        if features is not None:
            self._rows.add(features)
            self._places.extend((step, column))

    def end_sequence(self, steps: int, size: int) -> None:
        self._shapes.append((steps, size))
        self._row_spans.append(len(self._rows))

    def end_example(self) -> None:
        self._sequences.append(len(self._shapes))

    def finish(self) -> Cells:
        rows, space = self._rows.finish(), self._space
        space.refuse_own_names(rows.indices[self._own_rows :], self._own_rows)
        steps, sizes = np.array(self._shapes, np.int64).reshape(-1, 2).T
        row_steps, row_columns = np.asarray(self._places).reshape(-1, 2).T
        return Cells(
            *(rows, space.columns, dimension_of(space), np.array(self._sequences), steps, sizes),
            *(np.array(self._row_spans), row_steps, row_columns),
        )


@dataclass(frozen=True)
class Lattices:
    cells: Cells
    make_graph: Callable[[int], PartGraph]  # takes the largest of some sequences' sizes

    @property
    def size(self) -> int:
        return len(self.cells.sequences) - 1

    @property
    def dimension(self) -> int:
        return self.cells.dimension

    @property
    def largest_table(self) -> int:
        """The most cells that one example can take in a batch."""
        columns = self.make_graph(int(self.cells.sizes.max())).width(self.cells.labels)
        return int(Ragged(self.cells.steps, self.cells.sequences).sums().max() * columns)

    def extents(self) -> None:
        return None


class ScoredLattices:
    """The tables of a batch. An answer has `Parts`, and a path's rows are in their order."""

    def __init__(
        self, data: Lattices, examples: Ints, weights: Floats, noise: Noise | None
    ) -> None:
        self._cells = cells = data.cells
        self._examples, labels = examples, cells.labels
        self._sequences, self._sequence_spans = Ragged(cells.steps, cells.sequences).positions(
            examples
        )
        self._spans = offsets_of(cells.steps[self._sequences])
        self._graph = data.make_graph(int(cells.sizes[self._sequences].max(initial=0)))
        width = self._graph.width(labels)
        check_cells(int(self._spans[-1]) * width, "steps times the choices at each")
        rows, row_spans = Ragged(cells.row_steps, cells.row_spans).positions(self._sequences)
        steps = cells.row_steps[rows] + self._spans[:-1].repeat(np.diff(row_spans))
        self._filled = ((steps * width + cells.row_columns[rows])[:, None] + range(labels)).ravel()
        self._parts = ((rows * labels)[:, None] + range(labels)).ravel()
        self._part_spans = row_spans * labels  # by sequence
        self._emission = np.full((self._spans[-1], width), -np.inf)
        self._emission[:, 0] = 0
        self._emission.ravel()[self._filled] = cells.rows.scores(
            rows, labels, weights, noise
        ).ravel()
        own = slice(cells.row_spans[0] * labels)
        own_noise = noise and noise._replace(draws=noise.draws[own])
        self._arc_weights = np.append(perturbed(weights[own], own_noise), 0)  # NO_PART's is last

    @cached_property
    def _part_at(self) -> Ints:
        parts = np.full(self._emission.shape, NO_PART)
        parts.ravel()[self._filled] = self._parts
        return parts

    def _with_added(self, by_part: Floats) -> Floats:
        emission = self._emission.copy()
        emission.ravel()[self._filled] += by_part
        return emission

    def _trellis(self, graph: PartGraph, emission: Floats, spans: Ints | None = None) -> Trellis:
        weighted = graph.graph._replace(weight=self._arc_weights[graph.arc_parts])
        return weighted.trellis(emission, spans)

    def _path_parts(self, graph: PartGraph, steps: Ints, arcs: Ints, owners: Ints) -> Parts:
        steps, owners, arcs = steps[arcs >= 0], owners[arcs >= 0], arcs[arcs >= 0]
        parts = np.append(self._part_at[steps, graph.graph.column[arcs]], graph.arc_parts[arcs])
        return Parts.once_each(np.tile(owners, 2)[parts != NO_PART], parts[parts != NO_PART])

    def _marginals(
        self, graph: PartGraph, emission: Floats, sequence: int, owner: int
    ) -> tuple[float, Parts]:
        """Return one sequence's log-partition and expected parts."""
        steps = slice(*self._spans[sequence : sequence + 2])
        found = paths.marginals(self._trellis(graph, emission[steps]))
        parts = np.append(self._part_at[steps], graph.arc_parts)
        amounts = np.append(found.columns, found.arcs)
        used = np.flatnonzero((parts != NO_PART) & (amounts > 0))
        return found.log_totals[0], Parts(np.full(len(used), owner), parts[used], amounts[used])

    def difference(self, up: Answer, down: Answer) -> Directions:
        return self.features_of(up._replace(parts=up.parts.less(down.parts)))

    def features_of(self, answer: Answer) -> Directions:
        return self._cells.rows.directions(answer.parts, self._cells.labels, len(self._examples))

    def touched(self) -> Directions:
        size, own = len(self._examples), len(self._arc_weights) - 1
        in_cells = Ragged(self._parts, self._part_spans[self._sequence_spans]).row_indices()
        owners = np.append(in_cells, np.arange(size).repeat(own))
        every = Parts.once_each(owners, np.append(self._parts, np.tile(np.arange(own), size)))
        return self._cells.rows.directions(every, self._cells.labels, size)


class PartLoss(Protocol):
    """A loss that is a constant plus the costs of a path's parts."""

    def costs(self, parts: Ints) -> Floats: ...

    def measure(self, examples: Ints, used: Parts) -> tuple[Floats, Floats | None]:
        """Return the `losses` and `ratios` of paths."""

    def expecting(self, loss: float) -> "PartLoss": ...


@dataclass(frozen=True)
class PartCosts:
    by_part: Floats

    def costs(self, parts: Ints) -> Floats:
        return self.by_part[parts]

    def measure(self, examples: Ints, used: Parts) -> tuple[Floats, None]:
        costs = np.bincount(used.owners, self.by_part[used.parts], len(examples))
        return costs.astype(np.float64), None

    def expecting(self, loss: float) -> Self:
        return self


class StringLoss(NamedTuple):
    """A loss between the string that a path writes and its reference."""

    loss: SequenceLoss
    references: Ragged


@dataclass(frozen=True)
class PathLattices(Lattices):
    """Each example is one sequence, and y is what its path writes."""

    loss: PartLoss | StringLoss | Judge | None = None  # None for examples without outputs
    # The paths that write the reference: those with only these parts, or those of its own graph.
    right: Bools | list[PartGraph] | None = None
    limits: Floats | None = None

    def loss_limits(self) -> Floats:
        return np.ones(self.size) if self.limits is None else self.limits

    def expecting(self, loss: float) -> Self:
        if self.loss is None or isinstance(self.loss, StringLoss | Judge):
            return self
        suited = self.loss.expecting(loss)
        return self if suited is self.loss else replace(self, loss=suited)

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> "ScoredPaths":
        return ScoredPaths(self, examples, weights, noise)


class ScoredPaths(ScoredLattices):
    def __init__(
        self, data: PathLattices, examples: Ints, weights: Floats, noise: Noise | None
    ) -> None:
        super().__init__(data, examples, weights, noise)
        self._loss, self._right = data.loss, data.right

    @cached_property
    def _free_trellis(self) -> Trellis:
        return self._trellis(self._graph, self._emission, self._spans)

    @cached_property
    def _k_best_lists(self) -> KBestLists:
        assert isinstance(self._loss, Judge)
        return KBestLists(self._loss, self._free_trellis, self._examples)

    def _parts_of(self, arcs: Ints) -> Parts:
        owners = Ragged(arcs, self._spans).row_indices()
        return self._path_parts(self._graph, np.arange(len(arcs)), arcs, owners)

    def _best_in(self, emission: Floats) -> Answer:
        arcs, scores = paths.best_paths(self._trellis(self._graph, emission, self._spans))
        return Answer(scores, np.zeros(len(scores)), self._parts_of(arcs))

    def best(self, scale: float = 0.0) -> Answer:
        loss = self._loss
        if loss is None:
            return self._best_in(self._emission)
        if isinstance(loss, Judge):
            found = self._k_best_lists.best(scale)
            found = found._replace(parts=self._parts_of(found.parts))
            return _or_reference(found, self.best_given(), scale) if scale < 0 else found
        if isinstance(loss, StringLoss):
            references = paths.terminated(loss.references.take(self._examples))
            found = loss.loss._search(self._free_trellis, references, scale, paths.SEARCH_BUDGET)
            return found._replace(parts=self._parts_of(found.parts))
        emission = self._with_added(scale * loss.costs(self._parts)) if scale else self._emission
        objectives, _, used, *_ = self._best_in(emission)
        costs = np.bincount(used.owners, loss.costs(used.parts), len(objectives))
        losses, ratios = loss.measure(self._examples, used)
        return Answer(objectives - scale * costs, losses, used, ratios=ratios)

    def _given(self) -> tuple[list[PartGraph], Floats]:
        """Return each example's graph, and the table, whose paths are those of the references."""
        assert self._right is not None
        if isinstance(self._right, list):
            return [self._right[example] for example in self._examples], self._emission
        mask = np.where(self._right[self._parts], 0, -np.inf)
        return [self._graph] * len(self._examples), self._with_added(mask)

    def best_given(self) -> Answer:
        graphs, emission = self._given()
        if not isinstance(self._right, list):
            return self._best_in(emission)
        scores, used = np.empty(len(graphs)), []
        for place, graph in enumerate(graphs):
            steps = np.arange(*self._spans[place : place + 2])
            arcs, [scores[place]] = paths.best_paths(self._trellis(graph, emission[steps]))
            used.append(self._path_parts(graph, steps, arcs, np.full(len(steps), place)))
        return Answer(scores, np.zeros(len(scores)), Parts.joined(used))

    def total(self, given: bool) -> Answer:
        size = len(self._examples)
        graphs, emission = self._given() if given else ([self._graph] * size, self._emission)
        found = [self._marginals(graph, emission, n, n) for n, graph in enumerate(graphs)]
        totals = np.array([total for total, _ in found])
        return Answer(totals, np.zeros(size), Parts.joined([used for _, used in found]))


def _or_reference(found: Answer, given: Answer, scale: float) -> Answer:
    """Put the reference's path in the place of each example's answer that it beats."""
    wins = given.scores > found.scores + scale * found.losses
    kept = [
        Parts(*(field[wins[used.owners] == is_given] for field in used))
        for used, is_given in ((found.parts, False), (given.parts, True))
    ]
    return found._replace(
        scores=np.where(wins, given.scores, found.scores),
        losses=np.where(wins, 0, found.losses),
        parts=Parts.joined(kept),
    )


class ChosenParts(Parts):
    """The parts of paths, with the candidate that each belongs to."""

    candidates: Ints


@dataclass(frozen=True)
class CandidateLattices(Lattices):
    """An example has a sequence for each candidate. y is the candidate, and z is its path."""

    losses: Floats  # by sequence
    is_right: Bools

    def loss_limits(self) -> Floats:
        return np.ones(self.size)

    def score(
        self, examples: Ints, weights: Floats, noise: Noise | None = None
    ) -> "ScoredCandidates":
        return ScoredCandidates(self, examples, weights, noise)


class ScoredCandidates(ScoredLattices):
    def __init__(
        self, data: CandidateLattices, examples: Ints, weights: Floats, noise: Noise | None
    ) -> None:
        super().__init__(data, examples, weights, noise)
        listed = self._sequences
        self._choices = Choices(self._sequence_spans, data.losses[listed], data.is_right[listed])

    @cached_property
    def _best_paths(self) -> tuple[Ints, Floats]:
        return paths.best_paths(self._trellis(self._graph, self._emission, self._spans))

    def _best(self, scores: Floats, scale: float) -> Answer:
        arcs, choices = self._best_paths[0], self._choices
        chosen = choices.argmax(scores + scale * choices.losses)
        steps, spans = Ragged(arcs, self._spans).positions(chosen)
        owners = Ragged(steps, spans).row_indices()
        used = ChosenParts(*self._path_parts(self._graph, steps, arcs[steps], owners))
        used.candidates = chosen - choices.spans[:-1]
        return Answer(scores[chosen], choices.losses[chosen], used)

    def best(self, scale: float = 0.0) -> Answer:
        return self._best(self._best_paths[1], scale)

    def best_given(self) -> Answer:
        return self._best(self._choices.only_right(self._best_paths[1]), 0.0)

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        """Each candidate's log-partition, and each part's posterior within its candidate."""
        found = paths.marginals(self._trellis(self._graph, self._emission, self._spans))
        return found.log_totals, found.columns.ravel()[self._filled]

    def total(self, given: bool) -> Answer:
        (scores, posteriors), choices = self._sums, self._choices
        totals, chances = choices.softmax(choices.only_right(scores) if given else scores)
        candidates = Ragged(self._parts, self._part_spans).row_indices()
        used = Parts(choices.owners[candidates], self._parts, chances[candidates] * posteriors)
        return Answer(totals, np.zeros(len(totals)), used)
