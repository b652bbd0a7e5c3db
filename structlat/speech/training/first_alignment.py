"""The first alignment and the transforms of a recogniser, or of a marked aligner's first pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from structlat.errors import note
from structlat.io.speech.recordings import Recording
from structlat.parallel import Map, thread_map
from structlat.ragged import Floats
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.acoustic.transforms import splice
from structlat.speech.align.graph import Latitude
from structlat.speech.align.paths import StatePath
from structlat.speech.align.utterance import Utterance, realign
from structlat.speech.batches import try_each
from structlat.speech.training import projections, vocabulary
from structlat.speech.training.corpus import Setup
from structlat.speech.training.gmm import FLAT_START_ROUNDS, fit_gmm, train_by_viterbi

# The Gaussians for each pdf, in each round of Viterbi training.
_TIMED_ROUNDS = (1, 2)
_LDA_ROUNDS = (4, 8)
_SAMPLE_FRAMES = 120_000
_LDA_WIDTH = 60
_GMM_WIDTH = 32  # the GMMs read only the first outputs of LDA
_CONTEXT_SECONDS = 0.05


def align_first(
    setup: Setup,
    excerpts: Sequence[Recording],
    later: Sequence[Recording] = (),
    fine: bool = False,
    perturb: bool = True,
) -> tuple[AcousticModel, list[Utterance]]:
    """Align the excerpts by the initial model, or else by a new one that has no weights yet.

    The model's vocabulary also covers the `later` excerpts.
    """
    corpus, reader = setup.read_corpus(excerpts, perturb and not setup.start, fine), setup.reader
    # A later excerpt that cannot be read is named when its turn comes.
    to_come = try_each(lambda r: reader.read(r.name, r.tokens or []), later, 1, lambda _: None)
    note("Finding a first alignment.")
    with thread_map(setup.options.jobs) as mapper:
        if setup.start:
            model = setup.start.acoustic
            known = vocabulary.keep_known_readings(model.hmm, [*corpus.transcripts, *to_come])
            corpus = corpus._replace(transcripts=known[: len(corpus.transcripts)])
            utterances = setup.make_utterances(corpus, PhoneNumbers(model.hmm), Latitude.PAUSES)
            for utterance in utterances:
                utterance.projected = model.project(utterance.features.frames)
            realign(utterances, model.projected_emission, model.graph_weights, mapper)
            return model, utterances
        originals = sum(features.speed == 1 for features in corpus.features)
        transcripts = [*corpus.transcripts[:originals], *to_come]
        hmm = vocabulary.make_hmm(reader.lexicon, transcripts, setup.substates, setup.skips)
        utterances = setup.make_utterances(corpus, PhoneNumbers(hmm), Latitude.PAUSES)
        model = _train_transforms(setup, corpus.global_stats, utterances, mapper)
    said = [path_of(u).entries() for u in utterances if u.features.speed == 1]
    hmm = vocabulary.add_bigrams(hmm, said + [transcript.usual_entries() for transcript in to_come])
    return replace(model, hmm=hmm), utterances


def _train_transforms(
    setup: Setup, global_stats: Floats, utterances: list[Utterance], mapper: Map
) -> AcousticModel:
    hmm = utterances[0].search.numbers.hmm
    pca = projections.fit_pca([u.features.frames for u in utterances], 128)
    frames = [u.features.frames @ pca for u in utterances]

    # First align a few components with their deltas, as a classic monophone system does.
    compact = projections.fit_compact_pca(frames)
    for utterance, own in zip(utterances, frames, strict=True):
        utterance.projected = projections.add_deltas(own @ compact)
    rounds = _TIMED_ROUNDS if all(u.marks for u in utterances) else FLAT_START_ROUNDS
    train_by_viterbi(hmm, utterances, rounds, _SAMPLE_FRAMES, mapper)

    # Then align spliced frames, projected by LDA for that alignment.
    context = min(round(_CONTEXT_SECONDS / setup.front_end.frame_shift), 400 // pca.shape[1], 10)
    pairs = list(zip(utterances, frames, strict=True))
    labelled = ((splice(own, context), path_of(utterance).pdfs) for utterance, own in pairs)
    lda = projections.fit_lda(labelled, hmm.num_pdfs, _LDA_WIDTH)
    for utterance, own in pairs:
        utterance.projected = splice(own, context) @ lda
    train_by_viterbi(hmm, utterances, _LDA_ROUNDS, _SAMPLE_FRAMES, mapper, _GMM_WIDTH)

    gmm = fit_gmm(hmm, utterances, _LDA_ROUNDS[-1], _GMM_WIDTH)
    pooled = np.concatenate([u.projected for u in utterances])
    rng = np.random.default_rng(setup.options.seed)
    sample = pooled[:: len(pooled) // 4000 + 1]
    fourier = projections.draw_fourier_map(sample, setup.options.random_features, rng)
    return AcousticModel(hmm, global_stats, pca, context, lda, fourier, gmm, np.zeros(0))


def refit_gmm(model: AcousticModel, utterances: Sequence[Utterance]) -> AcousticModel:
    """Return the model with its GMMs fitted to these utterances alone."""
    return replace(model, gmm=fit_gmm(model.hmm, utterances, _LDA_ROUNDS[-1], _GMM_WIDTH))


def path_of(utterance: Utterance) -> StatePath:
    if utterance.path is None:
        raise utterance.features.too_short()
    return utterance.path
