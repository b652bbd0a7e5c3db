"""Adapting a model of GMMs to the speakers that it aligns."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from structlat.parallel import Map
from structlat.speech.acoustic.gmm import Gmm, apply_fmllr, fit_fmllr
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.align.utterance import Utterance, realign, sample_aligned_frames
from structlat.speech.audio.cmvn import speaker_key

MOST_TO_ADAPT = 150_000  # frames
_SILENCE_WEIGHT = 0.1  # in a speaker's transform
_FEWEST_TO_TRANSFORM = 500  # frames of a speaker


def adapt_to_speakers(
    model: AcousticModel, utterances: Sequence[Utterance], rounds: int, mapper: Map
) -> Gmm:
    """Give each utterance its speaker's transform, and return GMMs that suit all the speakers."""
    gmm, speakers = model.gmm, dict[Hashable, list[Utterance]]()
    for utterance in utterances:
        speakers.setdefault(speaker_key(utterance.features), []).append(utterance)
    for _ in range(rounds):
        realign(utterances, gmm.score, model.graph_weights, mapper)
        list(mapper(partial(_transform_speaker, model.hmm, gmm), speakers.values()))
        frames, pdfs = sample_aligned_frames(utterances, MOST_TO_ADAPT, adapted=True)
        gmm = model.gmm.adapted(frames, pdfs, gmm)
    return gmm


def _transform_speaker(hmm: Hmm, gmm: Gmm, utterances: list[Utterance]) -> None:
    frames, pdfs = sample_aligned_frames(utterances, MOST_TO_ADAPT)
    weights = np.where(pdfs // hmm.substates == hmm.silence, _SILENCE_WEIGHT, 1).astype(np.float32)
    if weights.sum() < _FEWEST_TO_TRANSFORM:
        return
    transform = utterances[0].transform
    so_far = frames if transform is None else apply_fmllr(frames, transform)
    responsibilities = gmm.responsibilities(so_far, pdfs) * weights[:, None]
    transform = fit_fmllr(frames, *gmm.expected_terms(pdfs, responsibilities), float(weights.sum()))
    for utterance in utterances:
        utterance.transform = transform
