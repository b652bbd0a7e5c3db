"""The protocol between the trainer and a structure: an output space with its features and loss."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from structlat.ragged import Array


class Answer(NamedTuple):
    """One pair (y, z), or one distribution over them, for each example of a batch."""

    scores: Array  # w.phi or the log-partition, without any loss term; -inf if there is no pair
    losses: Array  # the task loss, in errors; 0 for a distribution
    parts: Any  # what `difference` needs to find the features
    gaps: Array | None = None  # how far the optimum may lie above, where a search can give up
    # (examples, 2), where the metric to report is not the mean of `losses` but a ratio of two sums.
    ratios: Array | None = None


class Directions(NamedTuple):
    """One sparse vector an example. An index may repeat, and its values then add."""

    offsets: Array
    indices: Array
    values: Array


class Noise(NamedTuple):
    """Score with `weights + sigma * draws`, reading only the draws that are needed."""

    draws: Array
    sigma: float


class Scored(Protocol):
    """A batch of examples under fixed weights."""

    def best(self, scale: float = 0.0) -> Answer:
        """The argmax of score + scale * loss."""

    def best_given(self) -> Answer:
        """The best-scoring pair whose output is the reference."""

    def total(self, given: bool) -> Answer:
        """The log-partition and marginals over all pairs, or over those of the reference."""

    def difference(self, up: Answer, down: Answer) -> Directions:
        """phi(up) - phi(down). The answers may come from other weights on the same examples."""

    def touched(self) -> Directions:
        """Every weight that the answers can depend on, and perhaps more."""


class Structure(Protocol):
    """A data set, with its features and its task loss."""

    @property
    def size(self) -> int:
        """The number of examples."""

    @property
    def dimension(self) -> int:
        """The number of weights."""

    def score(self, examples: Array, weights: Array, noise: Noise | None = None) -> Scored:
        """The examples with these indices, under these weights."""


class Measurable(Structure, Protocol):
    """A structure that can meet the assumptions of the bounds."""

    def loss_limits(self) -> Array:
        """What each example's errors are divided by, before they are capped at 1."""

    def extents(self) -> tuple[Array, Array] | None:
        """For each example, upper bounds on |phi| and on the log of the number of pairs (y, z)."""


class Subset:
    """Some of a structure's examples."""

    def __init__(self, whole: Structure, examples: Array) -> None:
        self.whole, self.examples = whole, examples
        self.size, self.dimension = len(examples), whole.dimension

    def score(self, examples: Array, weights: Array, noise: Noise | None = None) -> Scored:
        return self.whole.score(self.examples[examples], weights, noise)

    def expecting(self, loss: float) -> "Subset":
        whole = expecting(self.whole, loss)
        return self if whole is self.whole else Subset(whole, self.examples)


@runtime_checkable
class HasRatioLoss(Protocol):
    """A structure whose metric may be a ratio, so that the costs of errors depend on its value."""

    def expecting(self, loss: float) -> Structure:
        """Itself, if its costs are fixed."""


def expecting(data: Structure, loss: float) -> Structure:
    """The structure, with the costs that suit a model whose metric is now `loss`."""
    return data.expecting(loss) if isinstance(data, HasRatioLoss) else data


def perturbed(weights: Array, noise: Noise | None) -> Array:
    """For structures whose examples touch most weights anyway."""
    return weights if noise is None else weights + np.float32(noise.sigma) * noise.draws
