"""What the decoders return."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass
from functools import cached_property

import numpy as np

from structlat.ctc.timed_words import TimedWord
from structlat.ragged import Floats, Ints


@dataclass(frozen=True)
class Path:
    """A path through the steps, with a label for each.

    Attributes:
        path: The label of each step, (T,).
        score: The path's score, including any term for its loss.
        loss: The path's loss if it came from a loss-augmented search, and otherwise 0.
        exact: Whether it is proven that nothing scores higher.
        gap: How much higher the best score can be. It is 0 if the search was exact.
    """

    path: Ints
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
    labels: Floats
    transitions: Floats


@dataclass(frozen=True)
class Segmentation:
    """A division of the steps into labelled runs.

    Attributes:
        segments: The (start, stop, label) of each run, in order. `stop` is exclusive.
        score: The score of the whole segmentation.
    """

    segments: list[tuple[int, int, int]]
    score: float

    @property
    def path(self) -> Ints:
        """The label of each step, (T,)."""
        labels = [label for start, stop, label in self.segments for _ in range(start, stop)]
        return np.array(labels, np.int32)


@dataclass(frozen=True, eq=False)
class CtcSegmentation(Segmentation):
    """A segment for each label of a string. The frames between them are blank.

    Attributes:
        confidences: For each segment, the mean over its frames of its label's probability.
        frames: The number of frames, T.
        blank: The blank's label.
        words: The words with their times, or None if the search had no vocabulary.
        text: The text of those words.
    """

    confidences: Floats
    frames: int
    blank: int
    words: list[TimedWord] | None = None
    text: str | None = None

    @property
    def path(self) -> Ints:
        """The label of each frame, or the blank, (T,)."""
        path = np.full(self.frames, self.blank, np.int32)
        for start, stop, label in self.segments:
            path[start:stop] = label
        return path

    @property
    def labels(self) -> Ints:
        """The label string, without blanks."""
        return np.array([label for _, _, label in self.segments], np.int32)


@dataclass(frozen=True)
class Hypothesis(Path):
    """A Path whose `path` is a label string, without blanks, and whose `score` ranks it.

    Attributes:
        log_probability: The log probability of the string, summed over the alignments that stayed
            in the beam. It is the score, less what a language model and any bonuses added.
        text: The string's words, or None if the search had no vocabulary.
    """

    log_probability: float = 0.0
    text: str | None = None
    _timing: InitVar[Callable[[], list[TimedWord]] | None] = None

    def __post_init__(self, _timing: Callable[[], list[TimedWord]] | None) -> None:
        vars(self)["_timing"] = _timing

    @cached_property
    def words(self) -> list[TimedWord] | None:
        """The words, timed as `ctc_align` times `text`. None if the search had no vocabulary."""
        timing = vars(self).get("_timing")
        return timing and timing()

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds the words, and not the scores and the vocabulary that they come from."""
        return {"words": self.words} | vars(self) | {"_timing": None}
