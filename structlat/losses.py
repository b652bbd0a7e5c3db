"""Task losses: the errors that a model is trained on and judged by. See docs/losses.md.

Pass one as an estimator's `loss`, or call it on a reference and a prediction:

    >>> from structlat import losses
    >>> losses.Edit()(["K", "AE", "T"], ["K", "AA", "T", "S"])
    2.0
"""

import dataclasses
import inspect
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from structlat import registry
from structlat.arguments import check_choice, check_count
from structlat.chunk_tags import chunks_of
from structlat.errors import StructlatError
from structlat.limits import MAX_K_BEST
from structlat.metrics.edits import levenshtein
from structlat.ragged import Floats, Ints, Ragged, Seconds
from structlat.search.structure import Answer

if TYPE_CHECKING:
    from structlat.kernels.trellis import Trellis

__all__ = [
    "BoundaryLoss",
    "ChunkF",
    "Costs",
    "Edit",
    "Function",
    "Hamming",
    "LabelLoss",
    "Loss",
    "TauAlignment",
    "TauInsensitive",
]

Item = TypeVar("Item")
CostTable = Mapping[Any, Mapping[Any, float]] | ArrayLike  # keys are labels, of any type
LossFunction = Callable[[list[Any], list[Any]], float]  # of (reference, prediction)


class Loss(ABC, Generic[Item]):
    """A task loss. Its base class says how it enters a search: see `LabelLoss` and `BoundaryLoss`.

    A direct subclass is searched as a `Function` is. Write it as a dataclass if it has settings.
    """

    @abstractmethod
    def __call__(self, reference: Sequence[Item], prediction: Sequence[Item]) -> float:
        """Return the loss of one prediction, in errors: 0 if it is right, and never negative."""

    @property
    def name(self) -> str:
        """The name that `--loss` and model files know it by, or else that of its class."""
        for name, entry in registry.LOSSES.items():
            if registry.resolve(entry) is type(self):
                return name
        return type(self).__name__

    def _check_lengths(self, reference: Sequence[Item], prediction: Sequence[Item]) -> None:
        if len(reference) != len(prediction):
            raise StructlatError(
                f"the {self.name} loss pairs items by position, but the reference has "
                f"{len(reference)} and the prediction has {len(prediction)}"
            )


class LabelLoss(Loss[Hashable]):
    """A sum over positions of the cost of each predicted label. A subclass defines `cost`.

    A search adds the costs to the scores of the labels, and so stays exact.
    """

    @abstractmethod
    def cost(self, reference: Hashable, predicted: Hashable) -> float:
        """Return the cost of predicting one label for another. It is 0 if they are equal."""

    def __call__(self, reference: Sequence[Hashable], prediction: Sequence[Hashable]) -> float:
        self._check_lengths(reference, prediction)
        return float(sum(map(self.cost, reference, prediction)))

    def matrix(self, labels: Sequence[Hashable]) -> Floats:
        """Return the costs as an array (labels, labels), indexed by [reference, predicted]."""
        rows = [[self.cost(reference, predicted) for predicted in labels] for reference in labels]
        return _checked_costs(np.array(rows, np.float64))

    def _row(self, reference: Hashable, labels: Sequence[Hashable]) -> list[float]:
        """Return the cost of predicting each of a model's labels, for a reference that it lacks."""
        return [self.cost(reference, predicted) for predicted in labels]

    def _largest_cost(self, labels: Sequence[Hashable]) -> float:
        return float(self.matrix(labels).max()) or 1.0

    def _in_words(self, labels: Sequence[Hashable]) -> str:
        """Describe the loss for a certificate, once it is scaled to [0, 1]."""
        largest = self._largest_cost(labels)
        return f"its total cost, over its length times the largest cost ({largest:g}), capped at 1"


def _checked_costs(costs: Floats) -> Floats:
    if not np.isfinite(costs).all() or costs.min() < 0 or costs.diagonal().any():
        raise StructlatError("costs must be finite, not negative, and 0 for the right label")
    return costs


@dataclass(frozen=True)
class Hamming(LabelLoss):
    """The number of positions whose label is wrong.

    Example:
        >>> Hamming()(["B-PER", "I-PER", "O"], ["B-PER", "O", "O"])
        1.0
    """

    def cost(self, reference: Hashable, predicted: Hashable) -> float:
        return float(reference != predicted)

    def matrix(self, labels: Sequence[Hashable]) -> Floats:
        return 1 - np.eye(len(labels))

    def _in_words(self, labels: Sequence[Hashable]) -> str:
        return "the share of its tokens that are mislabelled"


@dataclass(frozen=True)
class Costs(LabelLoss):
    """Hamming loss in which each kind of error has a cost of its own.

    Args:
        table: `{reference: {predicted: cost}}`, where any error not listed costs 1. Or a square
            matrix [reference, predicted], in the order of the model's sorted labels, or of a
            ready structure's `labels`.

    Example:
        >>> Costs({"B-PER": {"O": 5}})(["B-PER", "O"], ["O", "B-PER"])
        6.0
    """

    table: CostTable

    def __post_init__(self) -> None:
        # Held as JSON holds it, so that a saved loss equals the one that was passed.
        try:
            if isinstance(self.table, Mapping):
                table = {
                    str(reference): {str(label): float(cost) for label, cost in row.items()}
                    for reference, row in self.table.items()
                }
            else:
                table = np.asarray(self.table, np.float64).tolist()
        except (AttributeError, TypeError, ValueError):
            raise StructlatError(
                f"costs are {{reference: {{predicted: cost}}}} or a matrix, not {self.table!r:.60}"
            ) from None
        object.__setattr__(self, "table", table)

    def cost(self, reference: Hashable, predicted: Hashable) -> float:
        if isinstance(self.table, Mapping):
            row = self.table.get(str(reference), {})
            return row.get(str(predicted), float(reference != predicted))
        matrix = np.asarray(self.table)
        if not all(label in range(len(matrix)) for label in (reference, predicted)):
            raise StructlatError("outside a model, a cost matrix takes labels as its row numbers")
        return float(matrix[np.array(reference), np.array(predicted)])

    def matrix(self, labels: Sequence[Hashable]) -> Floats:
        size = len(labels)
        if not isinstance(self.table, Mapping):
            if np.shape(self.table) != (size, size):
                raise StructlatError(f"a cost matrix must be {size} by {size}, for {list(labels)}")
            return _checked_costs(np.array(self.table))
        costs = 1 - np.eye(size)
        index_of = {str(label): index for index, label in enumerate(labels)}
        for reference, row in self.table.items():
            for predicted, cost in row.items():
                check_choice("label in the costs", reference, index_of)
                check_choice("label in the costs", predicted, index_of)
                costs[index_of[reference], index_of[predicted]] = cost
        return _checked_costs(costs)

    def _row(self, reference: Hashable, labels: Sequence[Hashable]) -> list[float]:
        is_named = isinstance(self.table, Mapping)
        return super()._row(reference, labels) if is_named else [1.0] * len(labels)

    def _by_name(self, labels: Sequence[Hashable]) -> "Costs":
        """Return the same costs in the form that can be called on a model's labels."""
        if isinstance(self.table, Mapping):
            return self
        rows = (dict(zip(labels, row, strict=True)) for row in self.matrix(labels))
        return Costs(dict(zip(labels, rows, strict=True)))

    def _named_among(self, labels: set[Item]) -> set[Item]:
        """Return the corpus's labels that a model must have, for this table to apply to it."""
        if not isinstance(self.table, Mapping):
            return labels
        names = {*self.table, *(name for row in self.table.values() for name in row)}
        return {label for label in labels if str(label) in names}


class SequenceLoss(Loss[Hashable]):
    """A loss between whole strings, which brings its own dynamic programme.

    Private, since a subclass works on the kernels' trellis.
    """

    _UNITS: ClassVar[str] = "errors"  # what a certificate says that it counts

    @abstractmethod
    def _search(self, trellis: "Trellis", references: Ragged, scale: float, budget: int) -> Answer:
        """Find the argmax of score + scale * loss, for a scale of either sign, with its arcs.

        `references` are as `paths.terminated` gives them. A search that is not finished after
        `budget` nodes says in the answer's `gaps` how far off it may be.
        """


@dataclass(frozen=True)
class Edit(SequenceLoss):
    """Levenshtein distance: the fewest substitutions, deletions and insertions.

    Summed over a corpus and divided by its length, this is word or phoneme error rate.

    Example:
        >>> Edit()("the red fox".split(), "red fox".split())
        1.0
    """

    _UNITS = "edits"

    def __call__(self, reference: Sequence[Hashable], prediction: Sequence[Hashable]) -> float:
        return float(levenshtein().distance(list(reference), list(prediction)))

    def _search(self, trellis: "Trellis", references: Ragged, scale: float, budget: int) -> Answer:
        from structlat.search import paths  # which `--help` need not wait for

        return paths.best_by_edit(trellis, references, scale, budget)


@dataclass(frozen=True)
class ChunkF(Loss[Hashable]):
    """1 - F-beta over chunks, which are read from tags by conlleval's rule. For the tagger.

    Its name is `f1`, `f2`, `f0.5` and so on. A model is trained on the F-beta of the whole corpus,
    and not on the mean over its sentences.

    Args:
        beta: How many times as much recall matters as precision.

    Example:
        >>> ChunkF(beta=1.0)(["B-PER", "O", "B-LOC"], ["B-PER", "O", "B-ORG"])
        0.5
    """

    beta: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.beta, Real) or not 0 < self.beta < math.inf:
            raise StructlatError(f"beta must be a positive number, not {self.beta!r}")

    @property
    def name(self) -> str:
        return f"f{self.beta:g}"

    def __call__(self, reference: Sequence[Hashable], prediction: Sequence[Hashable]) -> float:
        self._check_lengths(reference, prediction)
        true, predicted = (set(chunks_of(list(map(str, tags)))) for tags in (reference, prediction))
        counts = len(true & predicted), len(true - predicted), len(predicted - true)
        errors, size = self._ratio(*map(np.array, counts))
        return float(errors / size) if size else 0.0

    def _ratio(self, found: Ints, missed: Ints, spurious: Ints) -> tuple[Floats, Floats]:
        """Return the numerator and denominator of 1 - F. Each is a sum over sentences."""
        errors = self.beta**2 * missed + spurious
        return errors, errors + (1 + self.beta**2) * found

    @staticmethod
    def _level_at(loss: float) -> float:
        """Return the F of a model with this loss, as the `level` of `_chunk_costs`.

        The level is kept away from 0, where spurious chunks would be free and a bias for chunks
        would run away.
        """
        return max(1 - loss, 0.1)

    def _chunk_costs(self, level: float) -> tuple[float, float]:
        """Return the costs of a missed and a spurious chunk, 2 in all, where F is `level`.

        F >= level exactly where (1 + beta^2 - level) missed + level spurious is at most a constant.
        So the model of the best F minimises that sum at its own level (Parambath et al., 2014).
        """
        spurious = 2 * level / (1 + self.beta**2)
        return 2 - spurious, spurious


@dataclass(frozen=True)
class Function(Loss[Hashable]):
    """Any function of (reference, prediction). An estimator wraps a bare function in this.

    The search is not exact: it looks at the reference and the model's `k` best outputs.

    Args:
        function: Takes two lists of labels, phones or words. Its value must be finite, not
            negative, and least for a right prediction.
        k: The length of each list of outputs.

    Example:
        >>> Function(lambda reference, prediction: reference != prediction, k=4)(["a"], ["b"])
        1.0
    """

    function: LossFunction
    k: int = 16

    def __post_init__(self) -> None:
        check_count("k", self.k, 2, MAX_K_BEST)
        if not callable(self.function):
            raise StructlatError(f"expected a function, not {self.function!r:.60}")

    def __call__(self, reference: Sequence[Hashable], prediction: Sequence[Hashable]) -> float:
        return float(self.function(list(reference), list(prediction)))


class BoundaryLoss(Loss[float]):
    """A sum over boundaries of the cost of each one's error in time. A subclass defines `cost`."""

    @abstractmethod
    def cost(self, errors: Floats) -> Floats:
        """Return the cost of each error, which is a predicted less a marked time in seconds."""

    def __call__(self, reference: Sequence[float], prediction: Sequence[float]) -> float:
        self._check_lengths(reference, prediction)
        return float(self.cost(np.subtract(prediction, reference)).sum())


@dataclass(frozen=True)
class _Tolerant(BoundaryLoss):
    tau: Seconds

    def __post_init__(self) -> None:
        if not 0 <= self.tau <= 0.05:
            raise StructlatError(f"tau is in seconds, from 0 to 0.05, not {self.tau}")

    def _excess(self, errors: Floats) -> Floats:
        """Return the seconds beyond tau. An error of exactly tau, however rounded, has none."""
        return np.maximum(np.abs(errors) - self.tau - 1e-9, 0)


@dataclass(frozen=True)
class TauInsensitive(_Tolerant):
    """The time by which boundaries are off beyond a tolerance, where 10 ms count as one error.

    Args:
        tau: The tolerance in seconds, from 0 to 0.05.

    Example:
        >>> round(TauInsensitive(tau=0.005)([0.1, 0.2], [0.1, 0.225]), 3)
        2.0
    """

    tau: Seconds = 0.005

    def cost(self, errors: Floats) -> Floats:
        return self._excess(errors) / 0.01


@dataclass(frozen=True)
class TauAlignment(_Tolerant):
    """The number of boundaries that are off by more than a tolerance.

    Args:
        tau: The tolerance in seconds, from 0 to 0.05.

    Example:
        >>> TauAlignment(tau=0.01)([0.1, 0.2], [0.11, 0.225])
        1.0
    """

    tau: Seconds = 0.01

    def cost(self, errors: Floats) -> Floats:
        return (self._excess(errors) > 0).astype(np.float64)


class AcceptedLosses(NamedTuple):
    """The losses that a task's structure can search with."""

    default: str
    kinds: tuple[type, ...]

    @property
    def names(self) -> list[str]:
        """The names of the registered losses that need no arguments, with the default first."""
        names = [self.default]
        for name, entry in registry.LOSSES.items():
            kind = registry.resolve(entry)
            parameters = inspect.signature(kind).parameters.values()
            needs_arguments = any(p.default is p.empty for p in parameters)
            if name != self.default and issubclass(kind, self.kinds) and not needs_arguments:
                names.append(name)
        return names

    def has_name(self, name: str) -> bool:
        return name in self.names or self._is_f_beta(name)

    def _is_f_beta(self, name: str) -> bool:
        return ChunkF in self.kinds and bool(re.fullmatch(r"f\d*\.?\d+", name))

    def resolve(self, given: object) -> Any:
        """Return the loss, of one of `kinds`, that a `loss` parameter is, names or tabulates."""
        if isinstance(given, self.kinds):
            return given
        has_own_search = isinstance(given, LabelLoss | SequenceLoss | ChunkF | BoundaryLoss | type)
        if Function in self.kinds and callable(given) and not has_own_search:
            return Function(given)
        if not (given is None or isinstance(given, str) or callable(given)):
            if issubclass(Costs, self.kinds):
                return Costs(cast(CostTable, given))
            raise StructlatError(
                f"this task takes no table of costs: choose a loss from {', '.join(self.names)}"
            )
        if self._is_f_beta(str(given)):
            return ChunkF(float(str(given)[1:]))
        if given and given != self.default:
            check_choice("loss", given, self.names)
        return registry.resolve(registry.LOSSES[str(given or self.default)])()


def settings_of(loss: Loss[Item]) -> dict[str, object] | None:
    """Return the arguments that make a registered loss again, or None for any other loss."""
    if loss.name not in registry.LOSSES:
        return None
    return dataclasses.asdict(loss) if dataclasses.is_dataclass(loss) else {}
