"""The protocol between the trainer and a structure: an output space with its features and loss."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from structlat.ragged import Array, Floats, Ints


class Answer(NamedTuple):
    """One pair (y, z), or one distribution over them, for each example of a batch."""

    scores: Floats  # w.phi or the log-partition, without any loss term; -inf if there is no pair
    losses: Floats  # the task loss, in errors; 0 for a distribution
    parts: Any  # what `difference` needs to find the features
    gaps: Floats | None = None  # how far the optimum may lie above, where a search can give up
    # (examples, 2), where the metric to report is not the mean of `losses` but a ratio of two sums.
    ratios: Floats | None = None


class Directions(NamedTuple):
    """One sparse vector for each example. An index may repeat, and its values then add."""

    offsets: Ints
    indices: Ints
    values: Floats


class Noise(NamedTuple):
    """Score with `weights + sigma * draws`, reading only the draws that are needed.

    There is a draw for each weight, or else `noise_period` of them, which repeat.
    """

    draws: Floats
    sigma: float

    def of_weights(self, indices: Ints) -> Floats:
        count = len(self.draws)
        return self.draws[indices if count & (count - 1) else indices & (count - 1)]


class Scored(Protocol):
    """A batch of examples under fixed weights."""

    def best(self, scale: float = 0.0) -> Answer:
        """Return the argmax of score + scale * loss."""

    def best_given(self) -> Answer:
        """Return the best-scoring pair whose output is the reference."""

    def total(self, given: bool) -> Answer:
        """Return the log-partition and marginals over all pairs, or over the reference's."""

    def difference(self, up: Answer, down: Answer) -> Directions:
        """Return phi(up) - phi(down). The answers may come from other weights."""

    def touched(self) -> Directions:
        """Return every weight that the answers can depend on, and perhaps more."""


class Structure(Protocol):
    """A data set, with its features and its task loss."""

    @property
    def size(self) -> int:
        """The number of examples."""

    @property
    def dimension(self) -> int:
        """The number of weights."""

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> Scored:
        """Return the batch of the examples with these indices, under these weights."""


class Measurable(Structure, Protocol):
    """A structure that can meet the assumptions of the bounds."""

    def loss_limits(self) -> Array:
        """Return what each example's errors are divided by, before they are capped at 1."""

    def extents(self) -> tuple[Floats, Floats] | None:
        """Return each example's upper bounds on |phi| and on the log of its number of pairs."""


class Subset:
    """Some of a structure's examples."""

    def __init__(self, whole: Structure, examples: Ints) -> None:
        self.whole, self.examples = whole, examples
        self.size, self.dimension = len(examples), whole.dimension

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> Scored:
        return self.whole.score(self.examples[examples], weights, noise)

    def expecting(self, loss: float) -> "Subset":
        whole = expecting(self.whole, loss)
        return self if whole is self.whole else Subset(whole, self.examples)


@runtime_checkable
class HasRatioLoss(Protocol):
    """A structure whose metric may be a ratio, so that the costs of errors depend on its value."""

    def expecting(self, loss: float) -> Structure:
        """Return the structure with the costs for this value, or itself if its costs are fixed."""


def expecting(data: Structure, loss: float) -> Structure:
    """Return the structure with the costs that suit a model whose metric is now `loss`."""
    return data.expecting(loss) if isinstance(data, HasRatioLoss) else data


def noise_period(data: Structure) -> int:
    """Return how many draws of noise training needs: one for each weight, or a power of two.

    A structure with millions of weights may ask for fewer, which then stay in the cache. An example
    uses a few hundred weights, so hardly any two of them share a draw.
    """
    if isinstance(data, Subset):
        return noise_period(data.whole)
    return getattr(data, "noise_period", data.dimension)


def perturbed(weights: Floats, noise: Noise | None) -> Floats:
    """Add the noise to every weight, which suits examples that touch most weights anyway."""
    return weights if noise is None else weights + np.float32(noise.sigma) * noise.draws
