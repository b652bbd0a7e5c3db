"""Viterbi alignment of a transcript, and the tiers of segments that it gives."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structlat.errors import InputError
from structlat.io.alignments import Segment
from structlat.ragged import Array
from structlat.search.long_paths import best_path
from structlat.speech.frontend import Features
from structlat.speech.hmm import OPENS_SILENCE, WITHIN_PHONE, Hmm, HmmGraph

_PAUSE_BONUS = 5.0
_POSTERIOR_TEMPERATURE = 1.5


class PhoneAlignment(NamedTuple):
    """A path through an alignment graph. Neighbouring optional silences count as one phone."""

    pdfs: Array  # of each frame
    starts: Array  # the first frame of each phone
    phones: Array
    is_pause: Array  # by phone: whether it is a silence that the transcript does not have
    token_places: Array  # by phone: the place in the transcript of the token that it begins, or -1
    exact: bool


def force(
    hmm: Hmm, graph: HmmGraph, graph_weights: Array, emission: Array, features: Features
) -> PhoneAlignment:
    """The best path. `emission` is changed, so that long quiet stretches lean toward silence."""
    silence_pdfs = slice(hmm.silence * hmm.substates, (hmm.silence + 1) * hmm.substates)
    emission[features.pauses, silence_pdfs] += _PAUSE_BONUS
    arcs, score, exact = best_path(graph.weighted(graph_weights), emission)
    if score == -np.inf:
        raise too_short(features)
    starts = np.flatnonzero(graph.opens[arcs] != WITHIN_PHONE)
    is_pause = graph.opens[arcs[starts]] == OPENS_SILENCE
    repeats_pause = is_pause & np.append(False, is_pause[:-1])
    starts, is_pause = starts[~repeats_pause], is_pause[~repeats_pause]
    pdfs, token_places = graph.graph.column[arcs], graph.graph.symbol[arcs[starts]]
    return PhoneAlignment(
        pdfs, starts, pdfs[starts] // hmm.substates, is_pause, token_places, exact
    )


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


def tiers(
    hmm: Hmm, path: PhoneAlignment, posteriors: Array, times: list[float], tokens: list[str]
) -> tuple[list[Segment], list[Segment]]:
    """The segments of the phones and of the tokens. `times` are the edges of the phones."""
    frames = np.arange(len(posteriors))
    by_phone = posteriors.reshape(len(frames), -1, hmm.substates)
    confidences = by_phone[frames, path.pdfs // hmm.substates].sum(1)
    running_sum = np.append(0, confidences.cumsum(dtype=np.float64))
    edges = np.append(path.starts, len(frames))

    def segment(label: str, first_phone: int, end_phone: int) -> Segment:
        start, end = edges[first_phone], edges[end_phone]
        confidence = float((running_sum[end] - running_sum[start]) / (end - start))
        return Segment(label, times[first_phone], times[end_phone], min(confidence, 1.0))

    phone_tier = [
        segment("" if path.is_pause[i] else hmm.phones[phone], i, i + 1)
        for i, phone in enumerate(path.phones)
    ]
    cuts = np.flatnonzero(path.is_pause | (path.token_places >= 0)).tolist()
    token_tier = [
        segment("" if path.is_pause[first] else tokens[path.token_places[first]], first, end)
        for first, end in pairwise([*cuts, len(path.starts)])
    ]
    return phone_tier, token_tier
