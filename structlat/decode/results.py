"""What the decoders take and return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from structlat.ragged import Array

# For the overloads: emissions that a type checker can tell to be one sequence, or a batch.
Single = np.ndarray[tuple[int, int], np.dtype[Any]] | Sequence[Sequence[float]]
Batch = np.ndarray[tuple[int, int, int], np.dtype[Any]] | Sequence[Single]
Emissions = ArrayLike | Batch


@dataclass(frozen=True)
class Path:
    """A label for each step.

    Attributes:
        path: The labels, (T,).
        score: The maximum found, with any loss term.
        loss: The path's loss, from `loss_augmented`.
        exact: Whether it is proven that nothing scores higher.
        gap: If not, how much higher the optimum can be.
    """

    path: Array
    score: float
    loss: float = 0.0
    exact: bool = True
    gap: float = 0.0


@dataclass(frozen=True)
class Posterior:
    """The distribution over paths whose probabilities are in proportion to exp(score).

    Attributes:
        log_partition: The log of the sum of exp(score) over all paths.
        labels: The probability of each label at each step, (T, K).
        transitions: The expected count of each transition, (K, K).
    """

    log_partition: float
    labels: Array
    transitions: Array


@dataclass(frozen=True)
class Segmentation:
    """The steps, cut into labelled runs.

    Attributes:
        segments: (start, stop, label) in order; `stop` is exclusive.
        score: The score of the whole.
    """

    segments: list[tuple[int, int, int]]
    score: float

    @property
    def path(self) -> Array:
        """The label of each step, (T,)."""
        labels = [label for start, stop, label in self.segments for _ in range(start, stop)]
        return np.array(labels, np.int32)


@dataclass(frozen=True, eq=False)
class CtcSegmentation(Segmentation):
    """A segment for each label of a string. The frames between them are blank.

    Attributes:
        confidences: For each segment, the mean over its frames of its label's probability.
        frames: How many there are, T.
        blank: The blank's label.
    """

    confidences: Array
    frames: int
    blank: int

    @property
    def path(self) -> Array:
        """The label of each frame, or the blank, (T,)."""
        path = np.full(self.frames, self.blank, np.int32)
        for start, stop, label in self.segments:
            path[start:stop] = label
        return path

    @property
    def labels(self) -> Array:
        """The label string."""
        return np.array([label for _, _, label in self.segments], np.int32)


@dataclass(frozen=True)
class Hypothesis(Path):
    """A Path whose `path` is a label string, without blanks, and whose `score` ranks it.

    Attributes:
        log_probability: The sum over those of its alignments that stayed in the beam. It is the
            score, less what a language model, hot words and the word bonus added.
        text: Its words, if the search had a vocabulary.
    """

    log_probability: float = 0.0
    text: str | None = None
