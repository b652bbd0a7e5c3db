"""Training a G2P at either effort, and proofreading a lexicon with models of its folds."""

from dataclasses import replace
from itertools import chain

from structlat.arguments import check_choice
from structlat.errors import StructlatError, collected_warnings, warn
from structlat.g2p import defaults
from structlat.g2p.high_effort import train_with_networks
from structlat.g2p.inputs import cross_fit_words, keep_learnable
from structlat.g2p.linear_training import train_linear
from structlat.g2p.options import G2POptions, decoding_for
from structlat.g2p.pronouncing import G2PModel, JudgedEntry
from structlat.io.lexicons.lexicon import Lexicon, entries_of
from structlat.values.options import wants_stacking
from structlat.values.trained import Trained


def train_g2p(
    options: G2POptions, lexicon: Lexicon, dev: Lexicon | None, start: G2PModel | None
) -> Trained[G2PModel]:
    check_choice("effort", options.effort, defaults.EFFORTS)
    lexicon = keep_learnable(lexicon)
    if options.effort == "high":
        return train_with_networks(options, lexicon, dev, start)
    if wants_stacking(options, by_default=False):
        warn("stacking and folds have no effect at normal effort, which has one model")
    if start and start.rescorer:
        warn("left out the initial model's networks, which only high effort continues")
    return train_linear(options, lexicon, dev, start)


def proofread(options: G2POptions, lexicon: Lexicon, count: int) -> list[JudgedEntry]:
    lexicon, folds = keep_learnable(lexicon), defaults.PROOFREADING_FOLDS
    if len(lexicon) < folds:
        raise StructlatError(f"proofreading needs {folds} words or more")

    def judge(fold: Lexicon, rest: Lexicon) -> list[JudgedEntry]:
        model = train_g2p(replace(options, checkpoint=None), rest, None, None).whole_model()
        with collected_warnings():  # of letters that only these words have
            return model.least_likely(entries_of(fold), count, decoding_for(options))

    judged = chain(*cross_fit_words(lexicon, folds, options.seed, judge, "to proofread it"))
    return sorted(judged, key=lambda entry: entry[2])[:count]
