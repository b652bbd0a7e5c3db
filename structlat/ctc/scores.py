"""A caller's CTC scores and targets, checked."""

from numbers import Integral

import numpy as np

from structlat.errors import StructlatError
from structlat.ragged import Array, Ragged
from structlat.search.scores import Steps, Unchecked


class CtcScores(Steps):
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

    def targets(self, values: Unchecked, lengths: Unchecked) -> Ragged:
        targets = self.references(values, "the target", stepwise=False, lengths=lengths)
        if np.count_nonzero(is_blank := targets.values == self.blank):
            where = self.of("the target", targets.row_indices()[is_blank.argmax()])
            raise StructlatError(
                f"{where} holds the blank, {self.blank}. Give the lengths of padded targets, or "
                "pad them with -100"
            )
        return targets

    def too_short_for(self, targets: Ragged, refuse: bool = True) -> Array:
        """Which sequences have too few frames. A label that repeats needs a blank before it."""
        repeats = np.diff(targets.values, prepend=-1) == 0
        repeats[targets.offsets[:-1][targets.lengths > 0]] = False
        needed, frames = (
            targets.lengths + Ragged(repeats, targets.offsets).sums(),
            np.diff(self.spans),
        )
        for index in np.flatnonzero(needed > frames)[: int(refuse)]:
            raise StructlatError(
                f"{self.of('the target', index)} is longer than its input: its "
                f"{targets.lengths[index]} labels need {needed[index]:.0f} frames, with a blank "
                f"between repeats, and there are {frames[index]}"
            )
        return needed > frames
