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
from structlat.speech import aligning, phone_sets
from structlat.speech.acoustic_model import GMM_SCALE, AcousticModel
from structlat.speech.aligning import Take
from structlat.speech.gmm import FLAT_START_ROUNDS, Gmm
from structlat.speech.hmm import Hmm
from structlat.speech.marked_words import MarkedSearch
from structlat.speech.readings import Script
from structlat.speech.transcript_search import TranscriptSearch
from structlat.speech.transforms import FourierMap, fit_pca

_GAUSSIANS = 8
_ROUND_FRAMES = 300_000  # a flat start takes a sample of about this size
_LONGEST_FLAT_START = 6000  # frames of one excerpt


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


def with_gmm(model: AcousticModel, gmm: Gmm, graph_weights: Array) -> AcousticModel:
    weights = np.zeros(model.dimension, np.float32)
    weights[-len(graph_weights) - 1 :] = np.append(1 / GMM_SCALE, graph_weights)
    return replace(model, gmm=gmm, weights=weights)


def transitions_of(hmm: Hmm, takes: Sequence[Take]) -> Array:
    known = (take.pdfs[take.pdfs < hmm.num_pdfs] for take in takes if take.pdfs is not None)
    return hmm.transition_weights([np.zeros(0, int), *known])


def first_phones(take: Take) -> list[int]:
    return [phone for slot in take.script.slots for word in slot[0] for phone in word[0].phones]


def _is_marked(take: Take) -> bool:
    return isinstance(take.search, MarkedSearch)


def with_strict_search(hmm: Hmm, take: Take) -> Take:
    """Return a copy whose search allows no untranscribed speech."""
    return replace(take, search=TranscriptSearch(hmm, take.script, True, True, untranscribed=False))


def from_flat_start(model: AcousticModel, takes: Sequence[Take], mapper: Map) -> AcousticModel:
    note("Training from a flat start.")
    hmm = model.hmm
    short = [
        take for take in takes if _is_marked(take) or len(take.projected) <= _LONGEST_FLAT_START
    ]
    if not short:
        warn("a flat start needs utterances of under a minute: mark some in the long recordings")
    # Spoken noise would beat phones that are not yet trained, and take their frames.
    clean = [take for take in short if len(hmm.phones) not in first_phones(take)]
    chosen = clean if 4 * len(clean) > len(short) else short or takes
    sample = [
        take if _is_marked(take) else with_strict_search(hmm, take)
        for take in chosen[:: sum(len(take.projected) for take in chosen) // _ROUND_FRAMES + 1]
    ]
    for take in sample:
        take.pdfs = _equal_alignment(hmm, take)

    def fitted(takes: Sequence[Take], gaussians: int) -> AcousticModel:
        projected = [take.projected for take in takes]
        frames, pdfs = aligning.aligned_frames(hmm, takes, projected, 2 * _ROUND_FRAMES)
        if not len(frames):
            raise StructlatError("the recordings are all too short for their transcripts")
        return with_gmm(
            model, Gmm.fit(frames, pdfs, hmm.num_pdfs, gaussians), transitions_of(hmm, takes)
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
    pdfs[is_speech] = hmm.spread(first_phones(take), int(is_speech.sum()))
    return pdfs
