"""A caller's CTC scores and targets, checked."""

from numbers import Integral

import numpy as np

from structlat.ctc.alignments import ForcedAlignment, align, log_softmax
from structlat.errors import StructlatError
from structlat.kernels.ctc import are_plain, sample_is_normalised
from structlat.ragged import Bools, Floats, Ints, Ragged
from structlat.search.chain import FLOAT_TYPES
from structlat.search.scores import Steps, Unchecked, find_repeats, from_tensor

_ROUNDING = 1e-4  # of the sum of a frame's probabilities, in float32
_HALF_ROUNDING = 0.02  # of that sum in half precision, or with each written to two decimals


def are_probabilities(frames: Floats) -> bool:
    """Return whether the frames sum to 1. Some may sum to less, as padding does."""
    if not frames.size or frames[0].min() < 0 or frames.min() < 0:  # the first is soon done
        return False
    return bool(abs(frames.sum(1).max() - 1) < _HALF_ROUNDING)


def align_if_plain(
    log_probs: Unchecked, target: Unchecked, blank: Unchecked
) -> tuple[Floats, Ints, ForcedAlignment, int] | None:
    """Align one array of log probabilities with one of labels, or else return None.

    On a short sequence, the usual checks would take longer than the search.
    """
    frames, labels = from_tensor(log_probs), from_tensor(target)
    if type(frames) is not np.ndarray or frames.ndim != 2 or frames.dtype not in FLOAT_TYPES:
        return None
    if type(labels) is list and {*map(type, labels)} == {int}:
        labels = np.array(labels)
    if type(labels) is not np.ndarray or labels.ndim != 1 or labels.dtype.kind != "i":
        return None
    if type(blank) is not int or not 0 <= blank < frames.shape[1]:
        return None
    frames, labels = np.ascontiguousarray(frames), np.ascontiguousarray(labels, np.int64)
    if not are_plain(frames, labels, blank, _ROUNDING):
        return None
    found = align(frames, labels, blank)
    return (frames, labels, found, blank) if found.score > -np.inf else None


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

    def read_texts(self, values: Unchecked) -> list[str] | None:
        """Return a text for each sequence, or None if the targets are not texts."""
        if isinstance(values, str):
            if self.batched and self.size != 1:
                raise StructlatError(f"the batch has {self.size} items: give a list of their texts")
            return [values]
        if not isinstance(values, list | tuple) or {type(value) for value in values} != {str}:
            return None
        return list(self.read_items(values, "the texts")) if self.batched else [" ".join(values)]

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
