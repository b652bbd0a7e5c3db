"""Training a G2P at either effort: on a lexicon, on its folds to proofread it, or to certify."""

from dataclasses import replace
from itertools import chain

from structlat import losses
from structlat.arguments import check_choice
from structlat.errors import StructlatError, collected_warnings, option, warn
from structlat.g2p import defaults
from structlat.g2p.defaults import PREDICTION_WIDTH, Beam
from structlat.g2p.high_effort import train_with_networks
from structlat.g2p.inputs import cross_fit_words, keep_learnable, scoring_loss, structure_of
from structlat.g2p.known_words import KnownWords
from structlat.g2p.linear_training import held_out_structure, train_linear, train_to_size
from structlat.g2p.options import G2POptions, decoding_for
from structlat.g2p.pronouncing import G2PModel, JudgedEntry
from structlat.g2p.sizing import Sizing
from structlat.g2p.structure import Transducer
from structlat.io.lexicons.lexicon import Lexicon, entries_of
from structlat.kernels.lattice import MAX_REFERENCES
from structlat.learn.budget import Budget
from structlat.learn.certifying import Problem, check_countable
from structlat.values.options import wants_stacking
from structlat.values.trained import Trained

Headword = tuple[str, list[list[str]]]  # a word and its pronunciations
G2PProblem = Problem[Headword, G2PModel]

_ZERO_PRIOR_MARGIN = 30.0  # unit noise spreads the scores wide
_ENGLISH_WORDS = {"three", "eight", "twelve", "twenty", "thirty", "fifty", "hundred", "thousand"}


def train_g2p(
    options: G2POptions,
    lexicon: Lexicon,
    dev: Lexicon | None,
    start: G2PModel | None,
    budget: Budget[G2PModel] | None,
) -> Trained[G2PModel]:
    """Train the weights, and keep the lexicon's own pronunciations beside them."""
    to_keep = lexicon if options.known_words else {}

    def inherit(model: G2PModel) -> G2PModel:
        language = "en" if len(_ENGLISH_WORDS & {*map(str.lower, lexicon)}) >= 3 else None
        if start is None:
            return replace(model, language=language)
        known = start.known if options.known_words else None
        homographs = start.homographs and start.homographs.without(lexicon)
        language = start.language or language
        return replace(model, known=known, language=language, homographs=homographs)

    if budget:
        _check_effort(options, start)
        if options.effort == "high":
            raise StructlatError(
                f"the networks of high effort cannot be pruned, so it takes no {option('max_size')}"
            )

        def plan_sizing(blank: G2PModel) -> Sizing:
            return Sizing(budget, inherit(blank), to_keep, decoding_for(options))

        return train_to_size(options, keep_learnable(lexicon), dev, start, plan_sizing, budget.size)
    trained = train_weights(options, lexicon, dev, start)
    model = inherit(trained.model)
    if to_keep:
        model = replace(model, known=KnownWords.of(model.transducer, to_keep).over(model.known))
    return replace(trained, model=model)


def train_weights(
    options: G2POptions, lexicon: Lexicon, dev: Lexicon | None, start: G2PModel | None
) -> Trained[G2PModel]:
    _check_effort(options, start)
    train = train_with_networks if options.effort == "high" else train_linear
    return train(options, keep_learnable(lexicon), dev, start)


def _check_effort(options: G2POptions, start: G2PModel | None) -> None:
    check_choice("effort", options.effort, defaults.EFFORTS)
    if options.effort != "high" and wants_stacking(options, by_default=False):
        warn("stacking and folds have no effect at normal effort, which has one model")
    if options.effort != "high" and start and start.rescorer:
        warn("left out the initial model's networks, which only high effort continues")


def proofread(options: G2POptions, lexicon: Lexicon, count: int) -> list[JudgedEntry]:
    lexicon, folds = keep_learnable(lexicon), defaults.PROOFREADING_FOLDS
    if len(lexicon) < folds:
        raise StructlatError(f"proofreading needs {folds} words or more")

    def judge(fold: Lexicon, rest: Lexicon) -> list[JudgedEntry]:
        model = train_weights(replace(options, checkpoint=None), rest, None, None).whole_model()
        with collected_warnings():  # of letters that only these words have
            return model.least_likely(entries_of(fold), count, decoding_for(options))

    judged = chain(*cross_fit_words(lexicon, folds, options.seed, judge, "to proofread it"))
    return sorted(judged, key=lambda entry: entry[2])[:count]


def describe_problem(options: G2POptions, lexicon: Lexicon) -> G2PProblem:
    if options.effort == "high":
        raise StructlatError("certificates and `losses` are for the linear model of normal effort")
    check_countable(loss := scoring_loss(options.loss))
    assert isinstance(loss, losses.SequenceLoss)

    def fit_prior(examples: list[Headword], zero: bool) -> Trained[G2PModel]:
        trained = train_weights(options, dict(examples), None, None)
        widened = replace(trained.model, beam_margin=_ZERO_PRIOR_MARGIN, calibration=None)
        return replace(trained, model=widened) if zero and not trained.interrupted else trained

    def measurable(model: G2PModel, examples: list[Headword], keep_references: bool) -> Transducer:
        if not keep_references:
            return held_out_structure(options, model.transducer, dict(examples), model.beam_margin)
        # The beam is wider, to hold the rivals that a loss could lift to the top.
        beam = decoding_for(options).unless_exact(Beam(model.beam_margin + 4, 2 * PREDICTION_WIDTH))
        return structure_of(model.transducer, dict(examples), loss, beam)

    examples = [(word, variants[:MAX_REFERENCES]) for word, variants in lexicon.items()]
    text = (
        f"its {loss._UNITS} to the closest reference, over the shortest one's phones, capped at 1"
    )
    return Problem(examples, "word", fit_prior, measurable, lambda model: text)
