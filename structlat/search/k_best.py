"""Searching with any function as the loss, among each example's k best outputs. It is not exact."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from structlat.errors import StructlatError
from structlat.kernels.trellis import Trellis
from structlat.ragged import Floats, Ints, Ragged
from structlat.search import paths
from structlat.search.structure import Answer

Symbols = list[Any]  # labels, phones or words

_PROBES = 200  # made-up predictions that measure one error


class Example(NamedTuple):
    name: str  # for messages, such as "the word 'cat'"
    references: Sequence[Symbols]  # a prediction's loss is that to the closest


@dataclass(frozen=True)
class Judge:
    """A user's function, with the references of one data set as the user wrote them."""

    function: Callable[[Symbols, Symbols], float]
    k: int
    symbols: Sequence[Hashable]  # by the numbers that a trellis writes
    examples: Sequence[Example]
    backward: bool = False  # whether the trellis writes from the end
    # A reference as plain symbols, where it may leave some open for the prediction to fill.
    completed: Callable[[Symbols, Symbols], Symbols] | None = None
    one_error: float = 1.0  # what the function gives for a prediction with one error

    def __call__(self, example: int, prediction: Symbols) -> float:
        name, references = self.examples[example]
        if self.completed:
            references = [self.completed(reference, prediction) for reference in references]
        return min(self._call_and_check(name, reference, prediction) for reference in references)

    def _call_and_check(self, name: str, reference: Symbols, prediction: Symbols) -> float:
        def fault(what: str) -> StructlatError:
            return StructlatError(
                f"the loss function {what} on {name}, with the reference {reference!r:.200} and "
                f"the prediction {prediction!r:.200}"
            )

        try:
            value = self.function(list(reference), list(prediction))
        except Exception as error:
            raise fault(f"raised {type(error).__name__} ({error})") from error
        if not isinstance(value, Real | np.bool_) or not 0 <= float(value) < math.inf:
            raise fault(f"must give a finite number that is not negative, but gave {value!r:.60}")
        return float(value)

    def floor(self, example: int) -> float:
        """Return the loss of a right answer. It is 1 for 1 - F1 on a sentence without entities."""
        return self(example, self._right_answer(example))

    def in_errors(self, example: int, values: Floats) -> Floats:
        """Convert the function's values to errors, beyond those of a right answer."""
        return np.maximum(values - self.floor(example), 0) / self.one_error

    def _right_answer(self, example: int) -> Symbols:
        reference = list(self.examples[example].references[0])
        filler = [self.symbols[-1]] * len(reference)
        return self.completed(reference, filler) if self.completed else reference

    def calibrated(self, is_legal: Callable[[Symbols], bool] = lambda prediction: True) -> Self:
        """Return a copy with `one_error` measured on references that have one symbol changed.

        Margins, beams and noise are tuned for a loss that counts errors. Dividing by `one_error`
        suits them to a function of any scale.
        """
        if not self.examples or not self.symbols:
            return self
        rng, costs = np.random.default_rng(0), list[float]()
        for example in np.resize(rng.permutation(len(self.examples)), 10 * _PROBES).tolist():
            changed = self._right_answer(example)
            if changed and len(costs) < _PROBES:
                place, symbol = rng.integers([len(changed), len(self.symbols)]).tolist()
                changed[place] = self.symbols[symbol]
                if is_legal(changed):
                    costs.append(self(example, changed) - self.floor(example))
        return replace(self, one_error=float(np.mean([c for c in costs if c > 0] or [1.0])))


class KBestLists:
    """The k best outputs of each example of a batch. Their losses are counted in errors."""

    def __init__(self, judge: Judge, trellis: Trellis, examples: Ints) -> None:
        self._judge, self._trellis, self._examples = judge, trellis, examples.tolist()

    def _judge_paths(self, row: int, arcs: Ints) -> Floats:
        """Return the function's value for each of an example's paths."""
        judge, trellis, values = self._judge, self._trellis, []
        outputs = Ragged(trellis.output_symbols, trellis.output_start)
        for path in arcs:
            numbers = outputs.take(trellis.output[path]).values[:: -1 if judge.backward else 1]
            values.append(judge(self._examples[row], [judge.symbols[n] for n in numbers.tolist()]))
        return np.array(values)

    def _list_best(self, k: int) -> list[tuple[Ints, Floats, Floats]]:
        """Return each example's paths, with their scores and the function's values."""
        lists = [paths.k_best(self._trellis, row, k) for row in range(len(self._examples))]
        return [
            (arcs, scores, self._judge_paths(row, arcs)) for row, (arcs, scores) in enumerate(lists)
        ]

    @cached_property
    def _lists(self) -> list[tuple[Ints, Floats, Floats]]:
        return self._list_best(self._judge.k)

    def best(self, scale: float) -> Answer:
        """Return the argmax of score + scale * loss among the lists. Its parts are its arcs."""
        judge, size, spans = self._judge, len(self._examples), self._trellis.spans
        chosen = np.full(spans[-1], -1)
        found = Answer(
            np.full(size, -np.inf), np.zeros(size), chosen, np.zeros(size), np.ones((size, 2))
        )
        assert found.gaps is not None and found.ratios is not None
        for row, (arcs, scores, values) in enumerate(self._lists if scale else self._list_best(1)):
            if not len(scores):
                found.ratios[row, 0] = judge(self._examples[row], [])
                continue
            losses = judge.in_errors(self._examples[row], values)
            objectives = scores + scale * losses
            best = objectives.argmax()
            chosen[spans[row] : spans[row + 1]] = arcs[best]
            found.scores[row], found.losses[row] = scores[best], losses[best]
            found.ratios[row, 0] = values[best]
            if scale and len(scores) == judge.k:
                # An output off the list scores at most what the last does, and may have any loss.
                found.gaps[row] = np.inf if scale > 0 else max(scores[-1] - objectives[best], 0)
        return found


def or_reference(found: Answer, scores: Floats, path: Ints, scale: float, spans: Ints) -> Answer:
    """Put the reference's path in the place of each example's answer that it beats."""
    wins = scores > found.scores + scale * found.losses
    return found._replace(
        scores=np.where(wins, scores, found.scores),
        losses=np.where(wins, 0, found.losses),
        parts=np.where(wins.repeat(np.diff(spans)), path, found.parts),
    )
