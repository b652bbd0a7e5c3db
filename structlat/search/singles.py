"""A batch of examples that are each heavy enough to be answered alone."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from structlat.parallel import Map
from structlat.ragged import Array, offsets_of
from structlat.search.structure import Answer, Directions


class SingleAnswer(NamedTuple):
    """`Answer`, for one example."""

    score: float
    loss: float
    parts: Any
    gap: float = 0.0
    reported: float | None = None  # the loss in the user's own units, where those are not errors


class Single(Protocol):
    """`Scored`, for one example."""

    def best(self, scale: float) -> SingleAnswer: ...

    def best_given(self) -> SingleAnswer: ...

    def total(self, given: bool) -> SingleAnswer: ...

    def difference(self, up: Any, down: Any) -> tuple[Array, Array]:
        """Indices and values, from the `parts` of two answers."""

    def touched(self) -> Array: ...


def _answer(found: list[SingleAnswer]) -> Answer:
    scores, losses, parts, gaps, reported = zip(*found, strict=True) if found else [()] * 5
    ratios = None if None in reported else np.column_stack([reported, np.ones(len(found))])
    return Answer(np.array(scores, float), np.array(losses, float), parts, np.array(gaps), ratios)


def _directions(rows: list[tuple[Array, Array]]) -> Directions:
    indices, values = zip(*rows, strict=True)
    return Directions(
        offsets_of([len(row) for row in indices]),
        np.concatenate(indices).astype(np.int64, copy=False),
        np.concatenate(values).astype(np.float32, copy=False),
    )


class Singles:
    def __init__(self, items: Sequence[Single], mapper: Map = map) -> None:
        self.items, self._mapper = items, mapper

    def _ask(self, question: Callable[[Single], SingleAnswer]) -> Answer:
        return _answer(list(self._mapper(question, self.items)))

    def best(self, scale: float = 0.0) -> Answer:
        return self._ask(lambda item: item.best(scale))

    def best_given(self) -> Answer:
        return self._ask(lambda item: item.best_given())

    def total(self, given: bool) -> Answer:
        return self._ask(lambda item: item.total(given))

    def difference(self, up: Answer, down: Answer) -> Directions:
        usable, nothing = np.isfinite(up.scores) & np.isfinite(down.scores), np.zeros(0)
        return _directions(
            [
                item.difference(up.parts[i], down.parts[i]) if usable[i] else (nothing, nothing)
                for i, item in enumerate(self.items)
            ]
        )

    def touched(self) -> Directions:
        rows = [item.touched() for item in self.items]
        return _directions([(row, np.ones(len(row), np.float32)) for row in rows])
