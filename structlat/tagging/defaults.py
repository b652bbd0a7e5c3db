"""The tagger's losses and its tuned stages."""

from structlat.losses import AcceptedLosses, ChunkF, Function, LabelLoss, SequenceLoss
from structlat.values.stage import Stage, TunedStacking, TunedStages

LOSSES = AcceptedLosses("hamming", (LabelLoss, SequenceLoss, ChunkF, Function))
CERTIFIED_LOSSES = AcceptedLosses("hamming", (LabelLoss, SequenceLoss))

STAGES = TunedStages(
    warm=Stage("hinge", 6, "arow", 0.1),
    final=Stage("probit", 8, "arow", 0.1, noise=0.3),
    gradient_rate=0.1,
)

# A small corpus holds out too little to tell one epoch from the next, so later ones are preferred.
TIED_STAGES = TunedStages(
    warm=Stage("hinge", 8, "arow", 0.01, tolerance=0.1),
    final=Stage("probit", 8, "arow", 0.01, noise=0.3, tolerance=0.1),
    gradient_rate=0.1,
)
# Below this, a user's own features get tied weights, and all chunk tags are trained on F1.
FEW_TOKENS = 100_000

STACKING = TunedStacking(
    Stage("ramp-both", 3, "adagrad", 0.05, loss_scale=0.5), folds=3, enough=4000
)

# Where stacking follows, this share of a search for chunk F is Hamming loss. A long chunk has more
# features than a short one, and so needs a wider margin.
TOKEN_SHARE = 0.5

# Below this many tokens, the held-out sentences are trained on in a second run.
SMALL_CORPUS = 300_000

PRUNING_EPOCHS = 3  # before each round of pruning
