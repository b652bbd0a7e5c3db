"""The ready alignment: two sequences that are walked together, one scored move at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise, product
from numbers import Integral

import numpy as np

from structlat.arguments import as_list, check_choice
from structlat.custom.features import Features, FeatureSpace, Name
from structlat.custom.lattices import (
    NO_PART,
    CandidateLattices,
    CellBuilder,
    Cells,
    PartCosts,
    PartGraph,
    PathLattices,
    StringLoss,
)
from structlat.custom.problem import Input, Latent, Output, Pair, check_loss, is_same
from structlat.custom.ready import ReadyStructure, add_features
from structlat.errors import StructlatError
from structlat.losses import AcceptedLosses, Function, LabelLoss, SequenceLoss
from structlat.ragged import Ints, Ragged
from structlat.search.graph import EPSILON
from structlat.search.k_best import Example, Judge
from structlat.search.structure import Answer

Move = tuple[str, int, int]  # its name, and the places i and j that it reads
Partner = int | None

MOVES = "match", "delete", "insert", "repeat"
_MATCH, _DELETE, _INSERT, _REPEAT = range(4)
_LOSSES = AcceptedLosses("hamming", (LabelLoss, SequenceLoss, Function))


class MonotonicAlignment(ReadyStructure[PathLattices | CandidateLattices]):
    """An alignment of a source with a target that keeps the order of both.

    An input x is (source, target), y gives each item of the source the index of its partner in the
    target or None, and z is the list of moves (move, i, j). With `latent`, x is (source,
    candidates), and y is the candidate that is the source's target. A candidate of None stands for
    no match, and scores 0.

    Args:
        move_features: A function of (source, target, move, i, j) that gives the features of a move,
            or None to forbid it. "match" pairs `source[i]` with `target[j]`, and "repeat" gives
            `source[i]` the partner `target[j]` of the item before it. "delete" passes over
            `source[i]`, and "insert" over `target[j]`; the other index is then that of the next
            item, and may be the sequence's length.
        moves: The moves that are allowed.
        latent: Whether the outputs say only which candidate is the target.

    Example:
        >>> def same(source, target, move, i, j):
        ...     return {"same": move == "match" and source[i] == target[j]}
        >>> MonotonicAlignment(same).best({"same": 1}, ("cart", "cat"))[0]
        [0, 1, None, 2]
    """

    def __init__(
        self,
        move_features: Callable[[Input, Input, str, int, int], Features | None],
        *,
        moves: Iterable[str] = ("match", "delete", "insert"),
        latent: bool = False,
    ) -> None:
        self.move_features, self.latent = move_features, latent
        self.moves = tuple(as_list(moves, "moves"))
        for move in self.moves:
            check_choice("move", move, MOVES)

    def features(self, x: Input, y: Output, z: Latent) -> dict[Name, float]:
        total = dict[Name, float]()
        for move in z:
            add_features(total, self.move_features(x[0], y if self.latent else x[1], *move))
        return total

    def _blank_space(self) -> FeatureSpace:
        return FeatureSpace()

    def _resolve_loss(self, loss: object) -> object:
        return check_loss(loss, bounded=False) if self.latent else _LOSSES.resolve(loss)

    def _targets_of(self, number: int, x: Input) -> list[Input]:
        if isinstance(x, str) or len(x) != 2:
            second = "candidates" if self.latent else "target"
            raise StructlatError(f"input {number} must be (source, {second}), not {x!r:.60}")
        if not (targets := as_list(x[1], "candidates") if self.latent else [x[1]]):
            raise StructlatError(f"input {number} has no candidates")
        return targets

    def _add_moves(self, builder: CellBuilder, source: Input, target: Input) -> None:
        """After i items of the source and j of the target, the path is at step i + j."""
        n, m = len(source), len(target)
        for number, move in enumerate(MOVES):
            is_repeat = number == _REPEAT  # it reads the item of the target that was just passed
            sources = range(is_repeat, n + (number == _INSERT)) if move in self.moves else ()
            for i, j in product(sources, range(m + (number == _DELETE))):
                features = self.move_features(source, target, move, i, j)
                builder.add(i + j + is_repeat, 1 + j * len(MOVES) + number, features)
        builder.end_sequence(n + m, m)

    def _encode(
        self,
        space: FeatureSpace,
        inputs: Sequence[Input],
        outputs: Sequence[Output] | None,
        loss: object,
        bounded: bool = False,
    ) -> PathLattices | CandidateLattices:
        builder = CellBuilder(space, 0)
        targets = [self._targets_of(number, x) for number, x in enumerate(inputs)]
        for x, candidates in zip(inputs, targets, strict=True):
            for target in candidates:
                self._add_moves(builder, *(((), ()) if target is None else (x[0], target)))
            builder.end_example()
        cells, make_graph = builder.finish(), partial(_grid_graph, "repeat" in self.moves)
        if not self.latent:
            data = PathLattices(cells, make_graph)
            return data if outputs is None else _with_partners(data, inputs, outputs, loss)
        losses, is_right = np.zeros(len(cells.steps)), np.zeros(len(cells.steps), bool)
        if outputs is not None:
            pairs = [(y, own) for y, listed in zip(outputs, targets, strict=True) for own in listed]
            function = check_loss(loss, bounded)
            losses[:] = [function(*pair) for pair in pairs]
            is_right[:] = [is_same(*pair) for pair in pairs]
        return CandidateLattices(cells, make_graph, losses, is_right)

    def _decode(
        self, data: PathLattices | CandidateLattices, inputs: Sequence[Input], answer: Answer
    ) -> list[Pair]:
        paths = [list[Move]() for _ in inputs]
        moves = np.column_stack(_moves_of(data.cells, answer.parts.parts)).tolist()
        for owner, (number, i, j) in zip(answer.parts.owners, moves, strict=True):
            paths[owner].append((MOVES[number], i, j))
        if self.latent:
            chosen = zip(inputs, answer.parts.candidates.tolist(), paths, strict=True)
            return [(list(x[1])[place], z) for x, place, z in chosen]
        return [
            ([None if move == "delete" else j for move, _, j in z if move != "insert"], z)
            for z in paths
        ]


def _moves_of(cells: Cells, rows: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the number of each row's move, with its i and its j."""
    j, numbers = np.divmod(cells.row_columns[rows] - 1, len(MOVES))
    return numbers, cells.row_steps[rows] - j - (numbers == _REPEAT), j


def _check_partners(number: int, x: Input, y: Output) -> list[Partner]:
    partners, (n, m) = as_list(y, "partners"), map(len, x)
    are_valid = (j is None or (isinstance(j, Integral) and 0 <= int(j) < m) for j in partners)
    if len(partners) != n or not all(are_valid):
        raise StructlatError(
            f"the output of example {number} must have, for each of the source's {n} items, an "
            f"index below {m} or None, and not be {y!r:.60}. For candidates, pass latent=True"
        )
    return partners


def _with_partners(
    data: PathLattices, inputs: Sequence[Input], outputs: Sequence[Output], given_loss: object
) -> PathLattices:
    """Add the true partners, and the loss. A path writes 0 for None, and j + 1 for j."""
    cells, loss = data.cells, _LOSSES.resolve(given_loss)
    partners = [
        _check_partners(n, *pair) for n, pair in enumerate(zip(inputs, outputs, strict=True))
    ]
    true = Ragged.of([0 if j is None else j + 1 for j in y] for y in partners)
    symbols: list[Partner] = [None, *range(cells.sizes.max())]
    numbers, i, j = _moves_of(cells, np.arange(len(cells.row_steps)))
    writing = np.flatnonzero(numbers != _INSERT)
    owners = Ragged(numbers, cells.row_spans).row_indices()[writing]
    expected = true.values[true.offsets[owners] + i[writing]]
    written = np.where(numbers == _DELETE, 0, j + 1)[writing]
    is_right = np.ones(len(numbers), bool)
    is_right[writing] = written == expected
    data = replace(data, right=is_right, limits=np.maximum(true.lengths, 1.0))
    if isinstance(loss, SequenceLoss):
        return replace(data, loss=StringLoss(loss, true))
    if isinstance(loss, Function):
        examples = [Example(f"example {number}", [y]) for number, y in enumerate(partners)]
        return replace(data, loss=Judge(loss.function, loss.k, symbols, examples))
    costs = np.zeros(len(numbers))
    costs[writing] = loss.matrix(symbols)[expected, written]
    limits = data.loss_limits() * loss._largest_cost(symbols)
    return replace(data, loss=PartCosts(costs), limits=limits)


@lru_cache(maxsize=64)
def _grid_graph(repeats: bool, longest: int) -> PartGraph:
    """Return the graph whose state counts the target's items that have been passed.

    A match passes an item of each sequence, and so takes two steps, by way of a state between.
    With `repeats`, a third state says that the last move gave the source a partner.
    """
    stride, arcs = 2 + repeats, []
    for j, (plain, following) in enumerate(pairwise(range(0, (longest + 2) * stride, stride))):
        column, between, paired = 1 + j * len(MOVES), plain + 1, plain + 2 * repeats
        for state in {plain, paired}:
            arcs.append((state, plain, column + _DELETE, 0))
            if j < longest:
                arcs.append((state, between, column + _MATCH, j + 1))
                arcs.append((state, following, column + _INSERT, EPSILON))
        if j < longest:
            arcs.append((between, following + 2 * repeats, 0, EPSILON))
        if repeats and j:
            arcs.append((paired, paired, column - len(MOVES) + _REPEAT, j))
    final = np.where(np.arange((longest + 1) * stride) % stride == 1, -np.inf, 0)
    return PartGraph.of(((*arc, NO_PART) for arc in arcs), final)
