"""Training an aligner on words: monophone GMMs, from a trained model's phones or a flat start.

Each frame sees only its two neighbours. A wider context recognises better, and places worse.
"""

from collections.abc import Sequence

import numpy as np

from structlat import registry
from structlat.errors import StructlatError, note, warn
from structlat.io.speech.recordings import Recording
from structlat.loading import load
from structlat.parallel import Map, thread_map
from structlat.speech.acoustic.gmm import Gmm
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.acoustic.transforms import FourierMap
from structlat.speech.align.search import ANY_GAPS
from structlat.speech.align.utterance import Utterance
from structlat.speech.boundaries.medians import MedianRefiner
from structlat.speech.model import SpeechModel
from structlat.speech.text import english
from structlat.speech.text.phone_sets import PhoneNumbers
from structlat.speech.text.reader import list_unpronounced
from structlat.speech.text.spelling_out import is_english
from structlat.speech.training import gmm
from structlat.speech.training.borrowing import CannotBorrow, borrow_phones
from structlat.speech.training.corpus import NothingUsable, Setup, SpeechCorpus, cut_keeping_times
from structlat.speech.training.projections import fit_compact_pca
from structlat.speech.training.vocabulary import make_phone_loop

_GAUSSIANS = 8
_SAMPLE_FRAMES = 300_000


def train_on_words(setup: Setup, recordings: list[Recording], flat_start: bool) -> SpeechModel:
    lexicon, language = setup.reader.lexicon, setup.reader.language
    phones = [p for variants in (lexicon or {}).values() for own in variants for p in own]
    phones += english.PHONES if is_english(language or "") else ()
    hmm = make_phone_loop(phones, setup.substates, setup.skips)
    # An initial model lends only its phones, and the frames are normalised anew.
    corpus = setup._replace(start=None).read_corpus(cut_keeping_times(recordings, words=True))
    if not any(transcript.tokens for transcript in corpus.transcripts):
        raise NothingUsable("none of the recordings can be used")
    if noises := list_unpronounced(corpus.transcripts):
        listing = " ".join(noises[:20]) + " ..." * (len(noises) > 20)
        warn(f"{len(noises):,} words are not in the lexicon, and count as spoken noise: {listing}")
    model = _make_untrained(hmm, corpus)
    utterances = setup.make_utterances(corpus, PhoneNumbers(hmm), ANY_GAPS, quick=True)
    for utterance in utterances:
        utterance.projected = model.project(utterance.features.frames)
    if any(utterance.marks for utterance in utterances):
        note("Keeping each word that has marked times within them.")
    with thread_map(setup.jobs) as mapper:
        borrowed = None if flat_start else _try_to_borrow(setup, model, utterances, mapper)
        model = borrowed or _train_from_flat_start(model, utterances, mapper)
    return SpeechModel(setup.front_end, model, lexicon, language, MedianRefiner(), adapts=True)


def _make_untrained(hmm: Hmm, corpus: SpeechCorpus) -> AcousticModel:
    """Return a model whose projection gives each frame with its slope. It has no GMMs yet."""
    pca = fit_compact_pca([features.frames for features in corpus.features])
    with_slope = np.kron([[0, -0.5], [1, 0], [0, 0.5]], np.eye(pca.shape[1])).astype(np.float32)
    nothing, stats = np.zeros(0, np.float32), corpus.global_stats
    fourier = FourierMap(np.zeros((with_slope.shape[1], 0), np.float32), nothing, nothing)
    return AcousticModel(hmm, stats, pca, 1, with_slope, fourier, Gmm(nothing), nothing)


def _try_to_borrow(
    setup: Setup, model: AcousticModel, utterances: Sequence[Utterance], mapper: Map
) -> AcousticModel | None:
    """Train from the initial model, or else from "english". Return None if that is of no use."""
    lender = setup.start or load(registry.READY_MODELS["english"])._model
    try:
        if setup.front_end.name != lender.front_end.name:
            raise CannotBorrow(f"its features are {lender.front_end.name}")
        if model.hmm.substates != lender.acoustic.hmm.substates:
            raise CannotBorrow(f"its phones have {lender.acoustic.hmm.substates} sub-states")
        return borrow_phones(model, utterances, lender.acoustic, mapper)
    except CannotBorrow as reason:
        if setup.start:
            raise StructlatError(f"cannot start from the initial model: {reason}") from None
        note(f"Borrowing nothing from english: {reason}.")
        return None


def _train_from_flat_start(
    model: AcousticModel, utterances: Sequence[Utterance], mapper: Map
) -> AcousticModel:
    note("Training from a flat start.")
    gmm.train_by_viterbi(model.hmm, utterances, gmm.FLAT_START_ROUNDS, _SAMPLE_FRAMES, mapper)
    final = gmm.fit_gmm(model.hmm, utterances, _GAUSSIANS, most_frames=2 * _SAMPLE_FRAMES)
    return model.with_gmm_alone(final, gmm.fit_transitions(model.hmm, utterances))
