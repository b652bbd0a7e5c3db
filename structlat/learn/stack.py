"""A structure of a few weights, laid over large models and the examples that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structlat.ragged import Floats, Ints, Ragged, concatenated_ranges, offsets_of
from structlat.search.enumerated import as_directions
from structlat.search.structure import (
    Answer,
    Directions,
    Noise,
    Scored,
    Structure,
    expecting,
    perturbed,
)


class Term(NamedTuple):
    """What one coefficient adds to a large model: itself times `values`, at `indices`.

    With the model's own weights as values, it scales them. With ones, it is a bias.
    """

    indices: Ints
    values: Floats

    @classmethod
    def of(cls, values: Floats, start: int = 0) -> "Term":
        """Make a term from values for the run of weights that begins at `start`."""
        nonzero = np.flatnonzero(values)
        return cls(start + nonzero, values[nonzero].astype(np.float32))


class Adjustable:
    """A large model's weights, as a linear function of one coefficient for each term."""

    def __init__(self, weights: Floats, terms: Sequence[Term]) -> None:
        self.weights, self.dimension = weights, len(terms)
        indices, values = map(np.concatenate, zip(*terms, strict=True))
        term = np.arange(len(terms)).repeat([len(term.indices) for term in terms])
        order = np.argsort(indices, kind="stable")
        self._indices, self._values, self._term = indices[order], values[order], term[order]

    def at(self, coefficients: Floats) -> Floats:
        weights = self.weights.copy()
        np.add.at(
            weights, self._indices, coefficients.astype(np.float32)[self._term] * self._values
        )
        return weights

    def project(self, directions: Directions) -> Floats:
        """Return each direction's dot product with each term, as (examples, terms)."""
        first = self._indices.searchsorted(directions.indices, "left")
        last = self._indices.searchsorted(directions.indices, "right")
        entries, _ = concatenated_ranges(first, last - first)
        rows = Ragged(directions.values, directions.offsets)
        cells = rows.row_indices().repeat(last - first) * self.dimension + self._term[entries]
        products = rows.values.repeat(last - first) * self._values[entries]
        sums = np.bincount(cells, products, rows.size * self.dimension)
        return sums.astype(np.float64, copy=False).reshape(rows.size, -1)


class Fold(NamedTuple):
    held_out: Structure
    model: Adjustable  # trained without those examples


@dataclass(frozen=True)
class Stack:
    """The examples of every fold in turn. Its weights are the coefficients, which folds share."""

    folds: Sequence[Fold]

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of([fold.held_out.size for fold in self.folds])

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    @property
    def dimension(self) -> int:
        return self.folds[0].model.dimension

    def expecting(self, loss: float) -> "Stack":
        return Stack([Fold(expecting(held_out, loss), model) for held_out, model in self.folds])

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> "ScoredStack":
        return ScoredStack(self, examples, perturbed(weights, noise))


class _Share(NamedTuple):
    """The part of a batch that lies in one fold."""

    rows: Ints
    model: Adjustable
    scored: Scored


class ScoredStack:
    """An answer's parts are the answers of the folds."""

    def __init__(self, data: Stack, examples: Ints, coefficients: Floats) -> None:
        self._shape, self._shares = (len(examples), data.dimension), []
        fold_of = data.offsets.searchsorted(examples, "right") - 1
        for number, (held_out, model) in enumerate(data.folds):
            if len(rows := np.flatnonzero(fold_of == number)):
                chosen = examples[rows] - data.offsets[number]
                scored = held_out.score(chosen, model.at(coefficients))
                self._shares.append(_Share(rows, model, scored))
        self._order = np.concatenate([share.rows for share in self._shares]).argsort()

    def _join(self, answers: list[Answer]) -> Answer:
        def join(field: str) -> Floats:
            return np.concatenate([getattr(answer, field) for answer in answers])[self._order]

        gaps = None if answers[0].gaps is None else join("gaps")
        ratios = None if answers[0].ratios is None else join("ratios")
        return Answer(join("scores"), join("losses"), answers, gaps, ratios)

    def best(self, scale: float = 0.0) -> Answer:
        return self._join([share.scored.best(scale) for share in self._shares])

    def best_given(self) -> Answer:
        return self._join([share.scored.best_given() for share in self._shares])

    def total(self, given: bool) -> Answer:
        return self._join([share.scored.total(given) for share in self._shares])

    def difference(self, up: Answer, down: Answer) -> Directions:
        dense = np.zeros(self._shape, np.float32)
        for share, plus, minus in zip(self._shares, up.parts, down.parts, strict=True):
            dense[share.rows] = share.model.project(share.scored.difference(plus, minus))
        return as_directions(dense)

    def touched(self) -> Directions:
        return as_directions(np.ones(self._shape, np.float32))
