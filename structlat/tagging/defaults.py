"""The tagger's losses and its tuned stages."""

from structlat.learn.stage import Defaults, Stage
from structlat.losses import AcceptedLosses, LabelLoss, SequenceLoss

LOSSES = AcceptedLosses("hamming", (LabelLoss, SequenceLoss))

STAGES = Defaults(
    warm=Stage("hinge", 6, "arow", 0.1),
    final=Stage("probit", 8, "arow", 0.1, noise=0.3),
    gradient_rate=0.1,
)

# Below this many tokens, the held-out sentences are trained on in a second run.
SMALL_CORPUS = 300_000
