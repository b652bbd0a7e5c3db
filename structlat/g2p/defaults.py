"""G2P's losses, and its tuned stages and beams."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from structlat.losses import AcceptedLosses, Function, Hamming, SequenceLoss
from structlat.values.stage import Stage, TunedStacking, TunedStages

LOSSES = AcceptedLosses("edit", (SequenceLoss, Hamming, Function))
CERTIFIED_LOSSES = AcceptedLosses("edit", (SequenceLoss,))


class Beam(NamedTuple):
    """At each letter, keep at most `width` arcs, within `margin` of the best."""

    margin: float
    width: int


class Tuning(NamedTuple):
    """The settings that depend on a lexicon's size."""

    stages: TunedStages
    training_beam: Beam
    prediction_margin: float  # times the loss's scale
    negligible: float  # a model drops the weights below this share of their mean size
    pruning: Stage  # before each round of pruning to a size, and after the last
    pruned: TunedStages  # and then these


_WARM = Stage("hinge", 1, "arow", 0.12, tolerance=0.03)
_FINAL = Stage("probit", 3, "arow", 0.12, loss_scale=1.15, noise=0.25, tolerance=0.03)
# A pruned model cannot fit its lexicon, and does better by AdaGrad than by AROW's full steps.
_PRUNED = Stage("hinge", 3, "adagrad", 0.07, tolerance=0.03)
LARGE = Tuning(
    TunedStages(_WARM, _FINAL, gradient_rate=0.1),
    training_beam=Beam(1.0, 5),
    prediction_margin=0.8,
    negligible=0.5,
    pruning=replace(_WARM, rate=0.3),
    pruned=TunedStages(None, _PRUNED, gradient_rate=0.56),
)

# Below this many letters, training can afford more and smaller steps, and a second run.
SMALL_LEXICON = 200_000
_SMALL_WARM = replace(_WARM, epochs=5, rate=0.05)
_SMALL_FINAL = replace(_FINAL, epochs=6, rate=0.05, loss_scale=1.0)
SMALL = Tuning(
    TunedStages(_SMALL_WARM, _SMALL_FINAL, gradient_rate=0.1),
    training_beam=Beam(1.5, 5),
    prediction_margin=2.0,
    negligible=0.1,
    pruning=replace(_SMALL_WARM, epochs=3),
    pruned=TunedStages(None, _SMALL_FINAL, gradient_rate=0.1),
)

STACKING = TunedStacking(
    Stage("ramp-both", 3, "adagrad", 0.05, loss_scale=0.5), folds=3, enough=2000
)

EFFORTS = "normal", "high"
LIST_SIZE = 16  # the candidates that are rescored, or that share a word's probability
CALIBRATION_WORDS = 1000
# Where stacking starts from: the shares of the linear model and of the two networks.
SHARES = 1.0, 0.15, 0.15
RESCORING_FOLDS = 5
PROOFREADING_FOLDS = 4

EXACT = Beam(np.inf, 1)
REFERENCES_ONLY = Beam(-1.0, 1)
WIDE_TRAINING_BEAM, WIDE_PREDICTION_MARGIN = Beam(8.0, 16), 10.0
# A large lexicon's pruned model has many rivals near the top. Log loss spreads them twice as wide.
PRUNED_TRAINING_BEAM, PRUNED_PREDICTION_MARGIN = Beam(5.0, 8), 2.0
PREDICTION_WIDTH = 32


def beam_for_k_best(k: int) -> Beam:
    return Beam(1e9, PREDICTION_WIDTH + 6 * k) if k <= 100 else EXACT
