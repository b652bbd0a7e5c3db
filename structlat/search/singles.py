"""A batch of examples that are each heavy enough to be answered alone."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from structlat.parallel import Map
from structlat.ragged import Floats, Ints, offsets_of
from structlat.search.structure import Answer, Directions


class SingleAnswer(NamedTuple):
    """The fields of an `Answer`, for one example."""

    score: float
    loss: float
    parts: Any
    gap: float = 0.0
    reported: float | None = None  # the loss in the user's own units, where those are not errors


class ScoredExample(Protocol):
    """The questions of `Scored`, asked of one example."""

    def best(self, scale: float) -> SingleAnswer: ...

    def best_given(self) -> SingleAnswer: ...

    def total(self, given: bool) -> SingleAnswer: ...

    def difference(self, up: Any, down: Any) -> tuple[Ints, Floats]:
        """Return the indices and values of phi(up) - phi(down), given two answers' `parts`."""

    def touched(self) -> Ints: ...


def _gather_answers(found: list[SingleAnswer]) -> Answer:
    scores, losses, parts, gaps, reported = zip(*found, strict=True) if found else [()] * 5
    ratios = None if None in reported else np.column_stack([reported, np.ones(len(found))])
    return Answer(np.array(scores, float), np.array(losses, float), parts, np.array(gaps), ratios)


def _gather_directions(rows: list[tuple[Ints, Floats]]) -> Directions:
    indices, values = zip(*rows, strict=True)
    return Directions(
        offsets_of([len(row) for row in indices]),
        np.concatenate(indices).astype(np.int64, copy=False),
        np.concatenate(values).astype(np.float32, copy=False),
    )


class Singles:
    """A `Scored` batch that asks each of its examples in turn, through `mapper`."""

    def __init__(self, items: Sequence[ScoredExample], mapper: Map = map) -> None:
        self.items, self._mapper = items, mapper

    def _ask(self, question: Callable[[ScoredExample], SingleAnswer]) -> Answer:
        return _gather_answers(list(self._mapper(question, self.items)))

    def best(self, scale: float = 0.0) -> Answer:
        return self._ask(lambda item: item.best(scale))

    def best_given(self) -> Answer:
        return self._ask(lambda item: item.best_given())

    def total(self, given: bool) -> Answer:
        return self._ask(lambda item: item.total(given))

    def difference(self, up: Answer, down: Answer) -> Directions:
        usable = np.isfinite(up.scores) & np.isfinite(down.scores)
        nothing = np.zeros(0, np.int64), np.zeros(0)
        return _gather_directions(
            [
                item.difference(up.parts[i], down.parts[i]) if usable[i] else nothing
                for i, item in enumerate(self.items)
            ]
        )

    def touched(self) -> Directions:
        rows = [item.touched() for item in self.items]
        return _gather_directions([(row, np.ones(len(row), np.float32)) for row in rows])
