"""Starting an aligner of words from a trained one's phones, where those suit the recordings."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from structlat.errors import StructlatError, note
from structlat.parallel import Map
from structlat.ragged import Array
from structlat.speech import aligning, phone_sets, quality
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.adaptation import map_adapted
from structlat.speech.aligning import Take
from structlat.speech.gmm import Gmm
from structlat.speech.word_training import (
    first_phones,
    transitions_of,
    with_gmm,
    with_strict_search,
)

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


def from_borrowed(
    model: AcousticModel, takes: Sequence[Take], lender: AcousticModel, mapper: Map
) -> AcousticModel:
    """Start each phone as the lender's nearest, and adapt it to the recordings."""
    hmm = model.hmm
    counterparts = np.array(phone_sets.counterparts(hmm.phones, lender.hmm))
    spoken = np.array([p for take in takes for p in first_phones(take) if p < len(hmm.phones)], int)
    if not len(spoken) or np.mean(counterparts[spoken] >= 0) < _LEAST_BORROWED:
        raise CannotBorrow("too few of the lexicon's phones are its own, or in IPA or ARPAbet")
    frames = np.concatenate([take.projected[::10] for take in takes])
    lent = partial(_with_lent_phones, model, lender, frames)
    model, sample = lent(counterparts), takes[:: len(takes) // _SAMPLE + 1]
    if np.median(list(mapper(partial(_fit_of, model), sample))) < _GOOD_FIT:
        # A far language or an old tape fits badly too, but far better than the wrong phones do.
        shuffled = map(lent, _shuffles(counterparts, np.setdiff1d(spoken, hmm.silence)))
        own, *by_chance = _misfits([model, *shuffled], sample, mapper)
        if not own < _MOST_MISFIT * np.median(by_chance):
            raise CannotBorrow("the lexicon's phones do not sound like those of the same names")

    note("Adapting the nearest phones of a trained model.")
    aligning.adapted(model, takes, _ROUNDS, mapper)
    # The model is for new speakers too, so it learns from frames without their transforms.
    frames, pdfs = aligning.aligned_frames(hmm, takes, [take.projected for take in takes])
    gmm = model.gmm
    for _ in range(_ROUNDS):
        gmm = map_adapted(model.gmm, frames, pdfs, gmm.responsibilities(frames, pdfs))
    return with_gmm(model, gmm, transitions_of(hmm, takes))


def _with_lent_phones(
    model: AcousticModel, lender: AcousticModel, frames: Array, counterparts: Array
) -> AcousticModel:
    """A phone with no counterpart starts as the density of all the `frames`."""
    hmm = model.hmm
    pdfs = (counterparts[:, None] * hmm.substates + np.arange(hmm.substates)).ravel()
    weights, means, variances = (array[..., pdfs] for array in lender.gmm.moments())
    means[..., pdfs < 0] = frames.mean(0)[:, None, None]
    variances[..., pdfs < 0] = frames.var(0)[:, None, None] + 1e-4
    graph_weights = transitions_of(hmm, [])
    transitions = lender.graph_weights[: lender.hmm.silence_index].reshape(3, -1)
    graph_weights[: hmm.silence_index] = transitions[:, pdfs].ravel()
    return with_gmm(model, Gmm.of(weights, means, variances), graph_weights)


def _fit_of(model: AcousticModel, take: Take) -> float:
    scores, path = aligning.search(model, model.projected_emission, take)
    return -np.inf if path is None else quality.mean_fit(model.hmm, scores, path)


def _shuffles(counterparts: Array, phones: Array) -> Array:
    """Return copies of the counterparts, with those of `phones` in a random order in each."""
    rng, copies = np.random.default_rng(0), np.tile(counterparts, (_SHUFFLES, 1))
    copies[:, phones] = rng.permuted(copies[:, phones], axis=1)
    return copies


def _misfits(models: Sequence[AcousticModel], takes: Sequence[Take], mapper: Map) -> Array:
    """Return the score that each model loses by keeping to the transcripts."""

    def misfit(model: AcousticModel, take: Take) -> float:
        scores, path = aligning.search(model, model.projected_emission, take)
        if path is None:
            return 0.0
        emission = scores.emission
        return float((emission.max(1) - emission[np.arange(len(emission)), path.pdfs]).sum())

    def misfits(take: Take) -> list[float]:
        # Untranscribed speech is not allowed, since it would take the frames of wrong phones.
        strict = with_strict_search(models[0].hmm, take)
        return [misfit(model, strict) for model in models]

    return np.sum(list(mapper(misfits, takes)), 0)
