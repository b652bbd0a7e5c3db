"""G2P's losses, and its tuned stages and beams."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from structlat.learn.stage import Defaults, StackingDefaults, Stage
from structlat.losses import AcceptedLosses, Function, Hamming, SequenceLoss

LOSSES = AcceptedLosses("edit", (SequenceLoss, Hamming, Function))
CERTIFIED_LOSSES = AcceptedLosses("edit", (SequenceLoss,))

_WARM = Stage("hinge", 3, "arow", 0.05, tolerance=0.03)
_FINAL = Stage("probit", 3, "arow", 0.05, noise=0.25, tolerance=0.03)
STAGES = Defaults(_WARM, _FINAL, gradient_rate=0.1)

# Below this many letters, training is quick enough to run longer, and twice.
SMALL_LEXICON = 200_000
SMALL_STAGES = Defaults(replace(_WARM, epochs=5), replace(_FINAL, epochs=6), gradient_rate=0.1)

STACKING = StackingDefaults(
    Stage("ramp-both", 3, "adagrad", 0.05, loss_scale=0.5), folds=3, enough=2000
)


class Beam(NamedTuple):
    """At each letter, keep at most `width` arcs, within `margin` of the best."""

    margin: float
    width: int


EXACT = Beam(np.inf, 1)
REFERENCES_ONLY = Beam(-1.0, 1)
TRAINING_BEAM = Beam(1.5, 5)
WIDE_TRAINING_BEAM = Beam(8.0, 16)
PREDICTION_WIDTH = 32
