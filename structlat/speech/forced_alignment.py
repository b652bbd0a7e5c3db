"""Viterbi alignment of the transcripts that a model is trained on."""

from typing import NamedTuple

import numpy as np

from structlat.errors import InputError
from structlat.ragged import Array
from structlat.search.long_paths import best_path
from structlat.speech.frontend import Features
from structlat.speech.hmm import OPENS_SILENCE, WITHIN_PHONE, Hmm, HmmGraph

PAUSE_BONUS = 5.0
_POSTERIOR_TEMPERATURE = 1.5


class PhoneAlignment(NamedTuple):
    """A path through an alignment graph. Neighbouring optional silences count as one phone."""

    pdfs: Array  # of each frame
    starts: Array  # the first frame of each phone
    token_places: Array  # by phone: the place in the transcript of the token that it begins, or -1


def force(
    hmm: Hmm, graph: HmmGraph, graph_weights: Array, emission: Array, features: Features
) -> PhoneAlignment:
    """The best path. `emission` is changed, so that long quiet stretches lean toward silence."""
    emission[features.pauses, hmm.silence_pdfs] += PAUSE_BONUS
    arcs, score, _ = best_path(graph.weighted(graph_weights), emission)
    if score == -np.inf:
        raise too_short(features)
    starts = np.flatnonzero(graph.opens[arcs] != WITHIN_PHONE)
    is_pause = graph.opens[arcs[starts]] == OPENS_SILENCE
    starts = starts[~(is_pause & np.append(False, is_pause[:-1]))]
    return PhoneAlignment(graph.graph.column[arcs], starts, graph.graph.symbol[arcs[starts]])


def too_short(features: Features) -> InputError:
    cause = f"{features.duration:.2f} s of audio is too short for its transcript"
    return InputError(features.recording.name, cause)


def pdf_posteriors(emission: Array) -> Array:
    """(frames, pdfs): a softmax of each frame alone. It takes the place of `emission`."""
    emission -= emission.max(1, keepdims=True)
    np.maximum(emission, -30, out=emission)
    emission /= _POSTERIOR_TEMPERATURE
    posteriors = np.exp(emission, out=emission)
    posteriors /= posteriors.sum(1, keepdims=True)
    return posteriors
