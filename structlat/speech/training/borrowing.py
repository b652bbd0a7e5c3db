"""Starting an aligner of words from a trained one's phones, where those suit the recordings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from structlat.errors import StructlatError, note
from structlat.parallel import Map
from structlat.ragged import Floats, Ints
from structlat.speech.acoustic.adaptation import adapt_gmm
from structlat.speech.acoustic.gmm import Gmm
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.align.quality import mean_fit
from structlat.speech.align.search import PAUSES_ONLY
from structlat.speech.align.speakers import MOST_TO_ADAPT, adapt_to_speakers
from structlat.speech.align.utterance import Utterance, sample_aligned_frames
from structlat.speech.text.phone_sets import find_counterparts
from structlat.speech.training.gmm import fit_transitions

_ROUNDS = 6
_LEAST_BORROWED = 0.5  # the share of the spoken phones that need a counterpart
_SAMPLE = 50  # excerpts, on which the counterparts are tried
_GOOD_FIT = -0.25  # of the median excerpt; above it, nothing more is asked
_SHUFFLES = 8
# As a share of the misfit of shuffled counterparts. On VoxAngeles's dev languages, the true phones
# have up to about 0.7, and symbols that are dealt out at random have 0.85 or more.
_MOST_MISFIT = 0.8


class CannotBorrow(StructlatError):
    """The lender's phones are of no use. The message says why."""


def borrow_phones(
    model: AcousticModel, utterances: Sequence[Utterance], lender: AcousticModel, mapper: Map
) -> AcousticModel:
    """Start each phone as the lender's nearest, and adapt it to the recordings."""
    hmm = model.hmm
    counterparts = np.array(find_counterparts(hmm.phones, lender.hmm))
    spoken = np.array([phone for u in utterances for phone in u.search.usual_phones()], int)
    spoken = spoken[spoken < len(hmm.phones)]
    if not len(spoken) or np.mean(counterparts[spoken] >= 0) < _LEAST_BORROWED:
        raise CannotBorrow("too few of the lexicon's phones are its own, or in IPA or ARPAbet")
    frames = np.concatenate([utterance.projected[::10] for utterance in utterances])
    lent = partial(_lend_phones, model, lender, frames)
    model = lent(counterparts)
    sample = [replace(u, marks=()) for u in utterances[:: len(utterances) // _SAMPLE + 1]]
    if np.median(list(mapper(partial(_measure_fit, model), sample))) < _GOOD_FIT:
        # A far language or an old tape fits badly too, but far better than the wrong phones do.
        shuffled = map(lent, _shuffle(counterparts, np.setdiff1d(spoken, hmm.silence)))
        own, *by_chance = _measure_misfits([model, *shuffled], sample, mapper)
        if not own < _MOST_MISFIT * np.median(by_chance):
            raise CannotBorrow("the lexicon's phones do not sound like those of the same names")

    note("Adapting the nearest phones of a trained model.")
    adapt_to_speakers(model, utterances, _ROUNDS, mapper)
    # The model is for new speakers too, so it learns from frames without their transforms.
    frames, pdfs = sample_aligned_frames(utterances, MOST_TO_ADAPT)
    gmm = model.gmm
    for _ in range(_ROUNDS):
        gmm = adapt_gmm(model.gmm, frames, pdfs, gmm.responsibilities(frames, pdfs))
    return model.with_gmm_alone(gmm, fit_transitions(hmm, utterances))


def _lend_phones(
    model: AcousticModel, lender: AcousticModel, frames: Floats, counterparts: Ints
) -> AcousticModel:
    """A phone with no counterpart starts as the density of all the `frames`."""
    hmm = model.hmm
    pdfs = (counterparts[:, None] * hmm.substates + np.arange(hmm.substates)).ravel()
    weights, means, variances = (array[..., pdfs] for array in lender.gmm.moments())
    means[..., pdfs < 0] = frames.mean(0)[:, None, None]
    variances[..., pdfs < 0] = frames.var(0)[:, None, None] + 1e-4
    graph_weights = fit_transitions(hmm, [])
    transitions = lender.graph_weights[: lender.hmm.silence_index].reshape(3, -1)
    graph_weights[: hmm.silence_index] = transitions[:, pdfs].ravel()
    return model.with_gmm_alone(Gmm.from_moments(weights, means, variances), graph_weights)


def _measure_fit(model: AcousticModel, utterance: Utterance) -> float:
    scores, path = utterance.find_path(model.projected_emission, model.graph_weights)
    return -np.inf if path is None else mean_fit(model.hmm, scores, path)


def _shuffle(counterparts: Ints, phones: Ints) -> Ints:
    """Return copies of the counterparts, with those of `phones` in a random order in each."""
    rng, copies = np.random.default_rng(0), np.tile(counterparts, (_SHUFFLES, 1))
    copies[:, phones] = rng.permuted(copies[:, phones], axis=1)
    return copies


def _measure_misfits(
    models: Sequence[AcousticModel], utterances: Sequence[Utterance], mapper: Map
) -> Floats:
    """Return the score that each model loses by keeping to the transcripts."""

    def misfit(model: AcousticModel, utterance: Utterance) -> float:
        scores, path = utterance.find_path(model.projected_emission, model.graph_weights)
        if path is None:
            return 0.0
        emission = scores.emission
        return float((emission.max(1) - emission[np.arange(len(emission)), path.pdfs]).sum())

    def misfits(utterance: Utterance) -> list[float]:
        # Untranscribed speech is not allowed, since it would take the frames of wrong phones.
        strict = replace(utterance, search=replace(utterance.search, gaps=PAUSES_ONLY))
        return [misfit(model, strict) for model in models]

    return np.sum(list(mapper(misfits, utterances)), 0)
