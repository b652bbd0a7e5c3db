"""A structure given as a user's function that lists every pair (y, z) with its features."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from structlat.custom.choices import Choices
from structlat.custom.features import FeatureSpace, RowBuilder, has_names, vector_entries
from structlat.custom.problem import (
    Enumerator,
    Input,
    Listed,
    LossFunction,
    Output,
    Pair,
    is_same,
)
from structlat.custom.sparse_rows import Parts, SparseRows
from structlat.custom.weights import Weights
from structlat.errors import StructlatError
from structlat.ragged import Floats, Ints, Ragged
from structlat.search.structure import Answer, Directions, Noise


def _list_pairs(enumerate_pairs: Enumerator, x: Input) -> Iterator[Listed]:
    """Yield the pairs one at a time, since a user's dense vectors may be large."""
    is_valid = False
    for pair in enumerate_pairs(x):
        if not (is_valid := len(pair) == 3):
            break
        yield pair
    if not is_valid:
        raise StructlatError(f"the structure must give one or more (y, z, features) for {x!r:.60}")


def blank_space(enumerate_pairs: Enumerator, x: Input) -> FeatureSpace:
    features = next(_list_pairs(enumerate_pairs, x))[2]
    return FeatureSpace(width=None if has_names(features) else vector_entries(features)[2])


def best_listed(enumerate_pairs: Enumerator, model: Weights, x: Input) -> Pair:
    pairs, rows = [], RowBuilder(model.space)
    for y, z, features in _list_pairs(enumerate_pairs, x):
        pairs.append((y, z))
        rows.add(features)
    return pairs[rows.finish().scores(np.arange(len(pairs)), 1, model.weights, None).argmax()]


def enumerate_examples(
    enumerate_pairs: Enumerator,
    loss: LossFunction,
    examples: Sequence[tuple[Input, Output]],
    space: FeatureSpace | None = None,
) -> "Listing":
    """List the examples' pairs. Without a `space`, their features make one."""
    space = space or blank_space(enumerate_pairs, examples[0][0]).growing()
    rows, spans, losses, is_right = RowBuilder(space), [0], array("d"), array("b")
    for x, truth in examples:
        for y, _, features in _list_pairs(enumerate_pairs, x):
            rows.add(features)
            losses.append(loss(truth, y))
            is_right.append(is_same(truth, y))
        spans.append(len(rows))
    choices = Choices(np.array(spans), np.asarray(losses), np.asarray(is_right, bool))
    return Listing(rows.finish(), choices, space.rows)


@dataclass(frozen=True)
class Listing:
    rows: SparseRows  # one for each pair
    pairs: Choices
    dimension: int

    @property
    def size(self) -> int:
        return len(self.pairs.spans) - 1

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> "ScoredListing":
        return ScoredListing(self, examples, weights, noise)

    def loss_limits(self) -> Floats:
        return np.ones(self.size)

    def extents(self) -> tuple[Floats, Floats]:
        spans = self.pairs.spans
        return np.maximum.reduceat(self.rows.norms(), spans[:-1]), np.log(np.diff(spans))


class ScoredListing:
    def __init__(self, data: Listing, examples: Ints, weights: Floats, noise: Noise | None) -> None:
        spans, losses, is_right = data.pairs
        self._rows, self._size = data.rows, len(examples)
        self._listed, spans = Ragged(losses, spans).positions(examples)
        self._pairs = Choices(spans, losses[self._listed], is_right[self._listed])
        self._scores = data.rows.scores(self._listed, 1, weights, noise)[:, 0]

    def _best(self, scores: Floats, scale: float) -> Answer:
        chosen = self._pairs.argmax(scores + scale * self._pairs.losses)
        parts = Parts.once_each(np.arange(self._size), self._listed[chosen])
        return Answer(scores[chosen], self._pairs.losses[chosen], parts)

    def best(self, scale: float = 0.0) -> Answer:
        return self._best(self._scores, scale)

    def best_given(self) -> Answer:
        return self._best(self._pairs.only_right(self._scores), 0.0)

    def total(self, given: bool) -> Answer:
        pairs = self._pairs
        totals, chances = pairs.softmax(pairs.only_right(self._scores) if given else self._scores)
        return Answer(totals, np.zeros(self._size), Parts(pairs.owners, self._listed, chances))

    def difference(self, up: Answer, down: Answer) -> Directions:
        return self._rows.directions(up.parts.less(down.parts), 1, self._size)

    def features_of(self, answer: Answer) -> Directions:
        return self._rows.directions(answer.parts, 1, self._size)

    def touched(self) -> Directions:
        every = Parts.once_each(self._pairs.owners, self._listed)
        return self._rows.directions(every, 1, self._size)
