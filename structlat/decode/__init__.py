"""Decoders for your own scores, from a neural network for instance. See docs/decoding.md.

Each returns one result for one sequence and a list for a batch, and raises StructlatError for a
sequence that has no legal path.
"""

from structlat.ctc.timed_words import TimedWord
from structlat.ctc.vocabulary import Vocabulary
from structlat.decode.chain import (
    forced_alignment,
    k_best,
    log_partition,
    loss_augmented,
    marginals,
    tag_constraints,
    viterbi,
)
from structlat.decode.ctc import (
    ctc_align,
    ctc_beam_search,
    ctc_best_path,
    ctc_log_likelihood,
    ctc_loss_augmented,
)
from structlat.decode.results import CtcSegmentation, Hypothesis, Path, Posterior, Segmentation
from structlat.decode.segments import semi_markov

__all__ = [
    "CtcSegmentation",
    "Hypothesis",
    "Path",
    "Posterior",
    "Segmentation",
    "TimedWord",
    "Vocabulary",
    "ctc_align",
    "ctc_beam_search",
    "ctc_best_path",
    "ctc_log_likelihood",
    "ctc_loss_augmented",
    "forced_alignment",
    "k_best",
    "log_partition",
    "loss_augmented",
    "marginals",
    "semi_markov",
    "tag_constraints",
    "viterbi",
]
