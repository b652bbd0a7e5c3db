"""The losses and tuned stages of the recogniser and the aligner."""

from dataclasses import replace

from structlat.learn.stage import Defaults, Stage
from structlat.losses import AcceptedLosses, BoundaryLoss, LabelLoss, SequenceLoss

RECOGNIZER_LOSSES = AcceptedLosses("edit", (SequenceLoss, LabelLoss))
CERTIFIED_LOSSES = AcceptedLosses("edit", (SequenceLoss,))

# The recogniser makes its own warm start, and so has one stage.
PHONE_STAGE = Stage("ramp-both", 3, "adagrad", 0.02, loss_scale=4.0, patience=2)
WORD_STAGE = replace(PHONE_STAGE, epochs=2, loss_scale=20.0)

# Below this many frames, the held-out recordings are trained on in a second run.
SMALL_CORPUS = 60_000

ALIGNER_LOSSES = AcceptedLosses("tau-insensitive", (BoundaryLoss,))
ALIGNER_STAGES = Defaults(
    warm=Stage("hinge", 4, "adagrad", 0.02),
    final=Stage("ramp-both", 4, "adagrad", 0.01, loss_scale=2.0, noise=0.5),
    gradient_rate=0.02,
)

BATCH_SIZE = 2
