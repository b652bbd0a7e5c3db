"""The first alignment of speech, by Viterbi training of GMMs, and the warm start."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from structlat.parallel import Map
from structlat.ragged import Array
from structlat.speech.acoustic_model import GMM_SCALE, AcousticModel
from structlat.speech.forced_alignment import force
from structlat.speech.frame_classifier import fit_frames
from structlat.speech.frontend import Features
from structlat.speech.gmm import FLAT_START_ROUNDS, Gmm
from structlat.speech.hmm import Hmm, Variants
from structlat.speech.transforms import FourierMap, fit_lda, fit_pca, spliced, with_deltas

# The Gaussians for each pdf, in each round of Viterbi training.
_TIMED_ROUNDS = (1, 2)
_LDA_ROUNDS = (4, 8)
_ROUND_FRAMES = 120_000  # early rounds take a sample of about this size
_LDA_WIDTH = 60
_GMM_WIDTH = 32  # the GMMs read only the first outputs of LDA
_CONTEXT_SECONDS = 0.05
_OUTSIDE_MARKS_PENALTY = 1000.0
_GMM_WEIGHT = 0.2
# The language model's weight, and a bonus for each token.
_PHONE_LANGUAGE_MODEL, _WORD_LANGUAGE_MODEL = (2.5, 1.0), (8.0, -15.0)


@dataclass
class Utterance:
    """A recording to train on, with its alignment so far."""

    features: Features
    tokens: list[int]
    marked_frames: Array | None  # (tokens, 2): where the transcript starts and ends each
    origin: int  # the index of its recording, which its perturbed copies share
    pdfs: Array = field(init=False)  # of each frame
    token_starts: Array = field(init=False)  # the first frame of each token


def bootstrap(
    hmm: Hmm,
    utterances: list[Utterance],
    global_stats: Array,
    frame_shift: float,
    random_features: int,
    rng: np.random.Generator,
    mapper: Map,
) -> AcousticModel:
    """Align the utterances, and return a model that has its transforms but no weights."""
    pca = fit_pca([u.features.frames for u in utterances], 128)
    frames = [u.features.frames @ pca for u in utterances]
    for utterance in utterances:
        utterance.pdfs = _equal_alignment(hmm, utterance)

    # First on a few components with their deltas, as in a classic monophone system.
    compact = fit_pca(frames, 13 if len(pca) < 50 else 32)
    is_timed = all(u.marked_frames is not None for u in utterances)
    rounds = _TIMED_ROUNDS if is_timed else FLAT_START_ROUNDS
    _viterbi_training(hmm, utterances, [with_deltas(f @ compact) for f in frames], rounds, mapper)

    # Then on spliced frames, projected by LDA for that alignment.
    context = min(round(_CONTEXT_SECONDS / frame_shift), 400 // pca.shape[1], 10)
    labelled = ((spliced(f, context), u.pdfs) for f, u in zip(frames, utterances, strict=True))
    lda = fit_lda(labelled, hmm.num_pdfs, _LDA_WIDTH)
    projected = [spliced(f, context) @ lda for f in frames]
    leading = [f[:, :_GMM_WIDTH] for f in projected]
    gmm = _viterbi_training(hmm, utterances, leading, _LDA_ROUNDS, mapper)

    pooled = np.concatenate(projected)
    fourier = FourierMap.draw(pooled[:: len(pooled) // 4000 + 1], random_features, rng)
    return AcousticModel(hmm, global_stats, pca, context, lda, fourier, gmm, np.zeros(0))


def _equal_alignment(hmm: Hmm, utterance: Utterance) -> Array:
    """Each token's pdfs spread evenly over its marked frames, or else over all the speech."""

    def spread(transcript: Sequence[Variants], frames: int) -> Array:
        return hmm.spread([p for variants in transcript for p in variants[0]], frames)

    transcript = [hmm.variants[token] for token in utterance.tokens]
    pdfs = hmm.silence * hmm.substates + np.arange(len(utterance.features.frames)) % hmm.substates
    if utterance.marked_frames is not None:
        for variants, (start, end) in zip(transcript, utterance.marked_frames, strict=True):
            pdfs[start:end] = spread([variants], end - start)
    else:
        is_speech = ~utterance.features.pauses
        is_speech[:3] = is_speech[-3:] = not hmm.optional_silence
        pdfs[is_speech] = spread(transcript, int(is_speech.sum()))
    return pdfs


def _viterbi_training(
    hmm: Hmm, utterances: list[Utterance], frames: list[Array], rounds: Sequence[int], mapper: Map
) -> Gmm:
    """Fit GMMs and realign, in turn. Only the last round realigns every utterance."""

    def realign(gmm: Gmm, graph_weights: Array, utterance: Utterance, its_frames: Array) -> None:
        _realign(hmm, graph_weights, utterance, gmm(its_frames))

    sample = slice(None, None, sum(map(len, frames)) // _ROUND_FRAMES + 1)
    for number, components in enumerate(rounds, 1):
        alignments = [u.pdfs for u in utterances[sample]]
        pdfs = np.concatenate(alignments)
        gmm = Gmm.fit(np.concatenate(frames[sample]), pdfs, hmm.num_pdfs, components)
        chosen = slice(None) if number == len(rounds) else sample
        work = partial(realign, gmm, hmm.transition_weights(alignments))
        list(mapper(work, utterances[chosen], frames[chosen]))
    return gmm


def realign_by(model: AcousticModel, utterance: Utterance) -> None:
    _realign(model.hmm, model.graph_weights, utterance, model.emission(utterance.features.frames))


def _realign(hmm: Hmm, graph_weights: Array, utterance: Utterance, emission: Array) -> None:
    graph = hmm.alignment_graph([hmm.variants[token] for token in utterance.tokens])
    emission = emission - _penalty_outside_marks(hmm, utterance)
    path = force(hmm, graph, graph_weights, emission, utterance.features)
    utterance.pdfs = path.pdfs
    utterance.token_starts = path.starts[path.token_places >= 0]


def _penalty_outside_marks(hmm: Hmm, utterance: Utterance) -> Array | float:
    """(frames, pdfs): a penalty on the phones that the marked token of each frame does not have."""
    if utterance.marked_frames is None:
        return 0.0
    shape = len(utterance.features.frames), len(hmm.phones)
    penalty = np.full(shape, _OUTSIDE_MARKS_PENALTY, np.float32)
    penalty[:, hmm.silence] = 0
    for token, (start, end) in zip(utterance.tokens, utterance.marked_frames, strict=True):
        penalty[start:end] = _OUTSIDE_MARKS_PENALTY
        penalty[start:end, [p for phones in hmm.variants[token] for p in phones]] = 0
    return penalty.repeat(hmm.substates, 1)


def with_gmm_of(model: AcousticModel, utterances: Sequence[Utterance]) -> AcousticModel:
    """The model with its GMMs fitted to these utterances alone."""
    frames = np.concatenate([model.project(u.features.frames)[:, :_GMM_WIDTH] for u in utterances])
    pdfs = np.concatenate([u.pdfs for u in utterances])
    return replace(model, gmm=Gmm.fit(frames, pdfs, model.hmm.num_pdfs, _LDA_ROUNDS[-1]))


def warm_weights(
    model: AcousticModel, utterances: Sequence[Utterance], words: bool, seed: int, jobs: int
) -> Array:
    """A hybrid HMM as weights: a frame classifier over its priors, the GMMs, and bigrams."""
    hmm, alignments = model.hmm, [u.pdfs for u in utterances]
    frames = np.concatenate([model.project(u.features.frames) for u in utterances])
    pdfs = np.concatenate(alignments)
    rows = fit_frames(model.fourier, frames, pdfs, hmm.num_pdfs, np.random.default_rng(seed), jobs)
    log_priors = np.log((np.bincount(pdfs, minlength=hmm.num_pdfs) + 10) / len(pdfs))
    rows[:, -1] -= log_priors / model.fourier(frames[:1])[0, -1]  # the last feature is a constant

    weight, bonus = _WORD_LANGUAGE_MODEL if words else _PHONE_LANGUAGE_MODEL
    bigrams = hmm.language_model_weights([u.tokens for u in utterances if u.features.speed == 1])
    language_model = weight * bigrams + bonus * hmm.insertion_weights()
    graph_weights = hmm.transition_weights(alignments) + language_model
    gmm_weight = np.full(1, _GMM_WEIGHT / GMM_SCALE)
    return np.concatenate([rows.ravel(), gmm_weight, graph_weights], dtype=np.float32)
