"""An aligner's model from words with no times: monophone GMMs, by Viterbi training.

Each frame sees only its two neighbours. A wider context recognises better, and places worse.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from structlat.errors import StructlatError, note, warn
from structlat.limits import MAX_PHONES
from structlat.parallel import Map
from structlat.ragged import Array
from structlat.speech import aligning, phone_sets, quality
from structlat.speech.acoustic_model import GMM_SCALE, AcousticModel
from structlat.speech.adaptation import map_adapted
from structlat.speech.aligning import Take
from structlat.speech.gmm import FLAT_START_ROUNDS, Gmm
from structlat.speech.hmm import Hmm
from structlat.speech.readings import Script
from structlat.speech.transcript_search import TranscriptSearch
from structlat.speech.transforms import FourierMap, fit_pca

_GAUSSIANS = 8
_ROUND_FRAMES = 300_000  # a flat start takes a sample of about this size
_LONGEST_FLAT_START = 6000  # frames of one excerpt
_BORROWED_ROUNDS = 6
_LEAST_BORROWED = 0.8  # the share of the spoken phones that need a counterpart
_LEAST_FIT = -0.25  # of the median excerpt, under the borrowed model


def phone_loop(phones: Iterable[str], substates: int, skips: bool) -> Hmm:
    """Its tokens are its phones, and its last phone is silence."""
    names = sorted({phone_sets.tied(p) for p in phones if not phone_sets.is_pause_or_noise(p)})
    if not 0 < len(names) <= MAX_PHONES:
        raise StructlatError(f"the lexicon has {len(names):,} phones, and needs 1 to {MAX_PHONES}")
    variants = [[[phone]] for phone in range(len(names))]
    return Hmm([*names, ""], len(names), True, substates, skips, names, variants, [])


def report_unknown(scripts: Sequence[Script]) -> None:
    noises = {
        w for script in scripts for w, p in script.unknown.items() if p == [[phone_sets.NOISE]]
    }
    if noises:
        listing = " ".join(sorted(noises)[:20]) + " ..." * (len(noises) > 20)
        warn(f"{len(noises):,} words are not in the lexicon, and count as spoken noise: {listing}")


def untrained(hmm: Hmm, frames: Sequence[Array], global_stats: Array) -> AcousticModel:
    """Its projection gives each frame with its slope. Its GMMs are yet to come."""
    pca = fit_pca(frames, 13 if frames[0].shape[1] < 50 else 32)
    with_slope = np.kron([[0, -0.5], [1, 0], [0, 0.5]], np.eye(pca.shape[1])).astype(np.float32)
    nothing = np.zeros(0, np.float32)
    fourier = FourierMap(np.zeros((with_slope.shape[1], 0), np.float32), nothing, nothing)
    return AcousticModel(hmm, global_stats, pca, 1, with_slope, fourier, Gmm(nothing), nothing)


def _with(model: AcousticModel, gmm: Gmm, graph_weights: Array) -> AcousticModel:
    weights = np.zeros(model.dimension, np.float32)
    weights[-len(graph_weights) - 1 :] = np.append(1 / GMM_SCALE, graph_weights)
    return replace(model, gmm=gmm, weights=weights)


def _transitions(hmm: Hmm, takes: Sequence[Take]) -> Array:
    known = (take.pdfs[take.pdfs < hmm.num_pdfs] for take in takes if take.pdfs is not None)
    return hmm.transition_weights([np.zeros(0, int), *known])


def _first_phones(take: Take) -> list[int]:
    return [phone for slot in take.script.slots for word in slot[0] for phone in word[0].phones]


def from_borrowed(
    model: AcousticModel, takes: Sequence[Take], lender: AcousticModel, mapper: Map
) -> AcousticModel | None:
    """Each phone starts as the lender's nearest. None if that does not fit the recordings."""
    hmm, theirs = model.hmm, lender.hmm
    if (hmm.substates, model.lda.shape) != (theirs.substates, lender.lda.shape):
        return None
    numbers, nearest = phone_sets.PhoneNumbers(theirs), phone_sets.nearest_in_english(hmm.phones)
    is_same_set = set(hmm.phones) <= set(theirs.phones)
    wanted = hmm.phones if is_same_set else [*nearest[:-1], ""]
    counterparts = np.array([-1 if name is None else numbers.find(name) for name in wanted])
    spoken = np.array(
        [p for take in takes for p in _first_phones(take) if p < len(hmm.phones)], int
    )
    if not len(spoken) or np.mean(counterparts[spoken] >= 0) < _LEAST_BORROWED:
        return None

    pdfs = (counterparts[:, None] * hmm.substates + np.arange(hmm.substates)).ravel()
    weights, means, variances = (array[..., pdfs] for array in lender.gmm.moments())
    frames = np.concatenate([take.projected[::10] for take in takes])
    # A phone with no counterpart starts as the density of all the frames.
    means[..., pdfs < 0] = frames.mean(0)[:, None, None]
    variances[..., pdfs < 0] = frames.var(0)[:, None, None] + 1e-4
    graph_weights = _transitions(hmm, [])
    transitions = lender.graph_weights[: theirs.silence_index].reshape(3, -1)
    graph_weights[: hmm.silence_index] = transitions[:, pdfs].ravel()
    model = _with(model, Gmm.of(weights, means, variances), graph_weights)

    def fit_of(take: Take) -> float:
        scores, path = aligning.search(model, model.projected_emission, take)
        return -np.inf if path is None else quality.mean_fit(hmm, scores, path)

    if np.median(list(mapper(fit_of, takes[:: len(takes) // 50 + 1]))) < _LEAST_FIT:
        return None
    note("Adapting the nearest phones of a trained model.")
    aligning.adapted(model, takes, _BORROWED_ROUNDS, mapper)
    # The model is for new speakers too, so it learns from frames without their transforms.
    frames, pdfs = aligning.aligned_frames(hmm, takes, [take.projected for take in takes])
    gmm = model.gmm
    for _ in range(_BORROWED_ROUNDS):
        gmm = map_adapted(model.gmm, frames, pdfs, gmm.responsibilities(frames, pdfs))
    return _with(model, gmm, _transitions(hmm, takes))


def from_flat_start(model: AcousticModel, takes: Sequence[Take], mapper: Map) -> AcousticModel:
    note("Training from a flat start.")
    hmm = model.hmm
    short = [take for take in takes if len(take.projected) <= _LONGEST_FLAT_START]
    if not short:
        warn("a flat start needs utterances of under a minute: mark some in the long recordings")
    # Spoken noise would beat phones that are not yet trained, and take their frames.
    clean = [take for take in short if len(hmm.phones) not in _first_phones(take)]
    chosen = clean if 4 * len(clean) > len(short) else short or takes
    sample = [
        replace(take, search=TranscriptSearch(hmm, take.script, True, True, False))
        for take in chosen[:: sum(len(take.projected) for take in chosen) // _ROUND_FRAMES + 1]
    ]
    for take in sample:
        take.pdfs = _equal_alignment(hmm, take)

    def fitted(takes: Sequence[Take], gaussians: int) -> AcousticModel:
        projected = [take.projected for take in takes]
        frames, pdfs = aligning.aligned_frames(hmm, takes, projected, 2 * _ROUND_FRAMES)
        if not len(frames):
            raise StructlatError("the recordings are all too short for their transcripts")
        return _with(
            model, Gmm.fit(frames, pdfs, hmm.num_pdfs, gaussians), _transitions(hmm, takes)
        )

    for number, gaussians in enumerate(FLAT_START_ROUNDS, 1):
        model = fitted(sample, gaussians)
        sample = sample if number < len(FLAT_START_ROUNDS) else list(takes)
        aligning.realign(model, model.gmm, sample, mapper)
    return fitted(sample, _GAUSSIANS)


def _equal_alignment(hmm: Hmm, take: Take) -> Array:
    pdfs = hmm.silence * hmm.substates + np.arange(len(take.projected)) % hmm.substates
    is_speech = ~take.features.pauses
    is_speech[:3] = is_speech[-3:] = False
    pdfs[is_speech] = hmm.spread(_first_phones(take), int(is_speech.sum()))
    return pdfs
