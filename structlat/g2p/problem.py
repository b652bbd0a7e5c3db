"""A lexicon as a problem to certify a model on, or to measure the paper's losses on."""

from dataclasses import replace

from structlat import losses
from structlat.errors import StructlatError
from structlat.g2p.defaults import PREDICTION_WIDTH, Beam
from structlat.g2p.inputs import scoring_loss, structure_of
from structlat.g2p.linear_training import held_out_structure
from structlat.g2p.options import G2POptions, decoding_for
from structlat.g2p.pronouncing import G2PModel
from structlat.g2p.structure import Transducer
from structlat.g2p.training import train_g2p
from structlat.io.lexicons.lexicon import Lexicon
from structlat.kernels.lattice import MAX_REFERENCES
from structlat.learn.certifying import Problem, check_countable
from structlat.values.trained import Trained

Headword = tuple[str, list[list[str]]]  # a word and its pronunciations
G2PProblem = Problem[Headword, G2PModel]

_ZERO_PRIOR_MARGIN = 30.0  # unit noise spreads the scores wide


def describe_problem(options: G2POptions, lexicon: Lexicon) -> G2PProblem:
    if options.effort == "high":
        raise StructlatError("certificates and `losses` are for the linear model of normal effort")
    check_countable(loss := scoring_loss(options.loss))
    assert isinstance(loss, losses.SequenceLoss)

    def fit_prior(examples: list[Headword], zero: bool) -> Trained[G2PModel]:
        trained = train_g2p(options, dict(examples), None, None)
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
