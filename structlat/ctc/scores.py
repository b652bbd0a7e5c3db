"""A caller's CTC scores and targets, checked."""

from numbers import Integral

import numpy as np

from structlat.ctc.alignments import log_softmax
from structlat.errors import StructlatError
from structlat.kernels.ctc import sample_is_normalised
from structlat.ragged import Bools, Floats, Ragged
from structlat.search.scores import Steps, Unchecked, find_repeats

_ROUNDING = 1e-4  # of the sum of a frame's probabilities, in float32
_HALF_ROUNDING = 0.02  # of that sum in half precision, or with each written to two decimals


def are_probabilities(frames: Floats) -> bool:
    """Return whether the frames sum to 1. Some may sum to less, as padding does."""
    if not frames.size or frames[0].min() < 0 or frames.min() < 0:  # the first is soon done
        return False
    return bool(abs(frames.sum(1).max() - 1) < _HALF_ROUNDING)


class CtcScores(Steps):
    """A caller's scores for CTC, of which one label is the `blank`."""

    def __init__(self, log_probs: Unchecked, blank: int, **selection: Unchecked) -> None:
        super().__init__(log_probs, "log_probs", **selection)
        if not self.labels:  # an empty list does not say how many there are
            if len(self.rows):
                raise StructlatError("log_probs must have a column for each label and the blank")
            self.labels = max(blank + 1, -blank)
            self.rows = self.rows.reshape(0, self.labels)
        if not isinstance(blank, Integral) or not -self.labels <= blank < self.labels:
            raise StructlatError(f"blank must be one of the {self.labels} labels, not {blank!r}")
        self.blank: int = int(blank) % self.labels

    def log_probabilities(self, frames: Floats) -> Floats:
        """Normalise one sequence's frames, which may be logits or probabilities."""
        is_positive = self.largest > _ROUNDING and frames.max(initial=0) > _ROUNDING
        if not is_positive and sample_is_normalised(frames, _ROUNDING):
            return frames
        if are_probabilities(frames):
            with np.errstate(divide="ignore"):
                frames = np.log(frames)
        return log_softmax(frames)

    def read_targets(self, values: Unchecked, lengths: Unchecked) -> Ragged:
        targets = self.read_references(values, "the target", stepwise=False, lengths=lengths)
        if np.count_nonzero(is_blank := targets.values == self.blank):
            where = self.name_part("the target", targets.row_indices()[is_blank.argmax()])
            raise StructlatError(
                f"{where} holds the blank, {self.blank}. Give the lengths of padded targets, or "
                "pad them with -100"
            )
        return targets

    def find_too_short(self, targets: Ragged, refuse: bool = True) -> Bools:
        """Mark the sequences that have too few frames. A repeated label needs a blank before it."""
        needed = targets.lengths + Ragged(find_repeats(targets), targets.offsets).sums()
        frames = np.diff(self.spans)
        for index in np.flatnonzero(needed > frames)[: int(refuse)]:
            raise StructlatError(
                f"{self.name_part('the target', index)} is longer than its input: its "
                f"{targets.lengths[index]} labels need {needed[index]:.0f} frames, with a blank "
                f"between repeats, and there are {frames[index]}"
            )
        return needed > frames
