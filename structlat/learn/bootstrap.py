"""The first alignment of speech, by Viterbi training of Gaussian mixtures, and the warm start."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from structlat.features.frames import (
    FourierMap,
    discriminants,
    principal_axes,
    spliced,
    with_deltas,
)
from structlat.features.hearing import Heard
from structlat.features.mixtures import Mixtures
from structlat.learn.frame_classifier import fit_frames
from structlat.parallel import Map
from structlat.ragged import Array
from structlat.structures.acoustic_model import MIXTURE_SCALE, AcousticModel, force, forced_network
from structlat.structures.hmm import WITHIN, Hmm, Variants

_FLAT_ROUNDS = (1, 1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 4)  # components in each round
_TIMED_ROUNDS = (1, 2)
_PROJECTED_ROUNDS = (4, 8)
_ROUND_FRAMES = 120_000  # early rounds take a sample of about this size
_MIXTURE_INPUTS = 32
_INPUTS = 60
_CONTEXT_SECONDS = 0.05
_OFF_MARK = 1000.0
_MIXTURE_WEIGHT = 0.2
_PHONE_BIGRAMS, _WORD_BIGRAMS = (2.5, 1.0), (8.0, -15.0)  # their weight, and a bonus for each token


@dataclass
class Utterance:
    heard: Heard
    tokens: list[int]
    spans: Array | None  # (tokens, 2): the marked frames of each
    origin: int  # shared by the perturbed copies of a recording
    columns: Array = field(init=False)  # the alignment so far
    starts: Array = field(init=False)  # the first frame of each token in it


def _even_columns(hmm: Hmm, utterance: Utterance) -> Array:
    """Each token's states spread evenly over its marked frames, or else over all the speech."""

    def spread(spelled: Sequence[Variants], frames: int) -> Array:
        phones = np.array([p for variants in spelled for p in variants[0]] or [hmm.silence])
        states = (phones[:, None] * hmm.substates + np.arange(hmm.substates)).ravel()
        return states[(2 * np.arange(frames) + 1) * len(states) // max(2 * frames, 1)]

    spelled, size = [hmm.variants[token] for token in utterance.tokens], len(utterance.heard.frames)
    columns = hmm.silence * hmm.substates + np.arange(size) % hmm.substates
    if utterance.spans is not None:
        for variants, (start, end) in zip(spelled, utterance.spans, strict=True):
            columns[start:end] = spread([variants], end - start)
    else:
        spoken = ~utterance.heard.pauses
        spoken[:3] = spoken[-3:] = not hmm.optional_silence
        columns[spoken] = spread(spelled, int(spoken.sum()))
    return columns


def _off_marks(hmm: Hmm, utterance: Utterance) -> Array | float:
    """A penalty on the phones that the marked token of each frame does not have."""
    if utterance.spans is None:
        return 0.0
    penalty = np.full((len(utterance.heard.frames), len(hmm.phones)), _OFF_MARK, np.float32)
    penalty[:, hmm.silence] = 0
    for token, (start, end) in zip(utterance.tokens, utterance.spans, strict=True):
        penalty[start:end] = _OFF_MARK
        penalty[start:end, [p for phones in hmm.variants[token] for p in phones]] = 0
    return penalty.repeat(hmm.substates, 1)


def _realign(hmm: Hmm, links: Array, utterance: Utterance, emission: Array) -> None:
    network = forced_network(hmm, [hmm.variants[token] for token in utterance.tokens])
    arcs = force(hmm, network, links, emission - _off_marks(hmm, utterance), utterance.heard).arcs
    utterance.columns = network.graph.column[arcs]
    utterance.starts = np.flatnonzero(
        (network.opens[arcs] != WITHIN) & (network.graph.symbol[arcs] >= 0)
    )


def realign_by(model: AcousticModel, utterance: Utterance) -> None:
    _realign(model.hmm, model.links, utterance, model.emission(utterance.heard.frames))


def _rounds(
    hmm: Hmm,
    utterances: list[Utterance],
    frames: list[Array],
    schedule: Sequence[int],
    mapper: Map,
) -> Mixtures:
    stride = sum(map(len, frames)) // _ROUND_FRAMES + 1
    for number, components in enumerate(schedule, 1):
        sample = [u.columns for u in utterances[::stride]]
        mixtures = Mixtures.fit(
            np.concatenate(frames[::stride]), np.concatenate(sample), hmm.columns, components
        )
        step = 1 if number == len(schedule) else stride
        again = partial(_realign, hmm, hmm.state_links(sample))
        list(
            mapper(lambda u, f, m=mixtures, a=again: a(u, m(f)), utterances[::step], frames[::step])
        )
    return mixtures


def bootstrap(
    hmm: Hmm,
    utterances: list[Utterance],
    typical: Array,
    shift: float,
    random_features: int,
    rng: np.random.Generator,
    mapper: Map,
) -> AcousticModel:
    """Align the utterances, and return a model that has its features but no weights."""
    axes = principal_axes([u.heard.frames for u in utterances], 128)
    frames = [u.heard.frames @ axes for u in utterances]
    compact = principal_axes(frames, 13 if len(axes) < 50 else 32)
    for utterance in utterances:
        utterance.columns = _even_columns(hmm, utterance)
    timed = all(u.spans is not None for u in utterances)
    _rounds(
        hmm,
        utterances,
        [with_deltas(f @ compact) for f in frames],
        _TIMED_ROUNDS if timed else _FLAT_ROUNDS,
        mapper,
    )

    context = min(round(_CONTEXT_SECONDS / shift), 400 // axes.shape[1], 10)
    labelled = ((spliced(f, context), u.columns) for f, u in zip(frames, utterances, strict=True))
    projection = discriminants(labelled, hmm.columns, _INPUTS)
    inputs = [spliced(f, context) @ projection for f in frames]
    mixtures = _rounds(
        hmm, utterances, [x[:, :_MIXTURE_INPUTS] for x in inputs], _PROJECTED_ROUNDS, mapper
    )
    pooled = np.concatenate(inputs)
    fourier = FourierMap.draw(pooled[:: len(pooled) // 4000 + 1], random_features, rng)
    return AcousticModel(hmm, typical, axes, context, projection, fourier, mixtures, np.zeros(0))


def with_mixtures(model: AcousticModel, utterances: Sequence[Utterance]) -> AcousticModel:
    """The model with its mixtures fitted to these utterances alone."""
    inputs = np.concatenate([model.inputs(u.heard.frames)[:, :_MIXTURE_INPUTS] for u in utterances])
    columns = np.concatenate([u.columns for u in utterances])
    return replace(
        model, mixtures=Mixtures.fit(inputs, columns, model.hmm.columns, _PROJECTED_ROUNDS[-1])
    )


def warm_weights(
    model: AcousticModel, utterances: Sequence[Utterance], words: bool, seed: int, jobs: int
) -> Array:
    """A hybrid HMM as weights: a frame classifier over its priors, mixtures and bigrams."""
    hmm, alignments = model.hmm, [u.columns for u in utterances]
    inputs, columns = (
        np.concatenate([model.inputs(u.heard.frames) for u in utterances]),
        np.concatenate(alignments),
    )
    rows = fit_frames(
        model.fourier, inputs, columns, hmm.columns, np.random.default_rng(seed), jobs
    )
    counts = np.bincount(columns, minlength=hmm.columns)
    prior = np.log((counts + 10) / len(columns))
    rows[:, -1] -= prior / model.fourier(inputs[:1])[0, -1]
    weight, bonus = _WORD_BIGRAMS if words else _PHONE_BIGRAMS
    language = hmm.language_links([u.tokens for u in utterances if u.heard.speed == 1])
    links = hmm.state_links(alignments) + (weight * language + bonus * hmm.token_links())
    weights = [rows.ravel(), np.full(1, _MIXTURE_WEIGHT / MIXTURE_SCALE), links]
    return np.concatenate(weights, dtype=np.float32)
