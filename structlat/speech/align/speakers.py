"""Adapting the GMMs of a model to the speakers that it aligns."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from structlat.parallel import Map
from structlat.speech.acoustic.gmm import Gmm, apply_fmllr, fit_fmllr
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.align.costs import speaker_fit
from structlat.speech.align.frame_scores import Scorer
from structlat.speech.align.utterance import Utterance, realign, sample_aligned_frames
from structlat.speech.audio.cmvn import speaker_key

MOST_TO_ADAPT = 150_000  # frames
_SILENCE_WEIGHT = 0.1  # in a speaker's transform
_FEWEST_TO_TRANSFORM = 500  # frames of a speaker


class Scorers(NamedTuple):
    """Mixtures that have learned a wrong word's frames would find the word there again."""

    whole: Scorer  # adapted to all the frames
    held_out: list[Scorer]  # for each fold of the frames, adapted to the other folds alone


def adapt_to_speakers(
    model: AcousticModel, utterances: Sequence[Utterance], rounds: int, mapper: Map, folds: int = 1
) -> Scorers:
    """Give each utterance its speaker's transform, and adapt the GMMs to all the speakers."""
    gmm, weights = model.gmm, model.graph_weights
    speakers: dict[Hashable, list[Utterance]] = {}
    for number, utterance in enumerate(utterances):
        speakers.setdefault(speaker_key(utterance.features), []).append(utterance)
        utterance.fold = number % folds
    scorers, is_split = _make_scorers(model, gmm, [gmm]), True
    for _ in range(rounds):
        # If all the frames are in one fold, holding them out would only repeat the first round.
        realign(utterances, scorers.held_out if is_split else scorers.whole, weights, mapper)
        for own in speakers.values() if is_split else ():
            follow_fit(own)
        list(mapper(partial(_transform_speaker, model.hmm, gmm), speakers.values()))
        frames, pdfs, blocks = sample_aligned_frames(utterances, MOST_TO_ADAPT, gmm.width, True)
        parts = [blocks % folds == fold for fold in range(folds)]
        statistics = [gmm.collect(frames[part], pdfs[part]) for part in parts]
        total, is_split = np.sum(statistics, 0), sum(part.any() for part in parts) > 1
        gmm = model.gmm.adapted(total)
        scorers = _make_scorers(model, gmm, [model.gmm.adapted(total - own) for own in statistics])
    for own in speakers.values():
        _follow_pace(model, own)
    return scorers


def _make_scorers(model: AcousticModel, whole: Gmm, held_out: Sequence[Gmm]) -> Scorers:
    others: list[Scorer] = [partial(model.score_with, gmm) for gmm in held_out]
    return Scorers(partial(model.score_with, whole), others)


def _follow_pace(model: AcousticModel, utterances: Sequence[Utterance]) -> None:
    """Measure how slowly one speaker speaks, by the median of their phones."""
    hmm, ratios = model.hmm, [np.ones(1)]
    for path in (utterance.path for utterance in utterances if utterance.path):
        phones = path.pdfs[path.starts] // hmm.substates
        is_spoken = phones < hmm.silence
        ratios.append(path.lengths[is_spoken] / model.phone_frames[phones[is_spoken]])
    slowness = float(np.median(np.concatenate(ratios)))
    for utterance in utterances:
        utterance.slowness = slowness


def follow_fit(utterances: Sequence[Utterance]) -> None:
    """Give one speaker's searches the costs that suit how well their last paths fitted."""
    fit = speaker_fit(np.concatenate([utterance.word_fits for utterance in utterances]))
    for utterance in utterances:
        utterance.search.speaker_fit = fit


def _transform_speaker(hmm: Hmm, gmm: Gmm, utterances: list[Utterance]) -> None:
    frames, pdfs, _ = sample_aligned_frames(utterances, MOST_TO_ADAPT, gmm.width)
    weights = np.where(pdfs // hmm.substates == hmm.silence, _SILENCE_WEIGHT, 1).astype(np.float32)
    if weights.sum() < _FEWEST_TO_TRANSFORM:
        return
    transform = utterances[0].transform
    so_far = frames if transform is None else apply_fmllr(frames, transform)
    responsibilities = gmm.responsibilities(so_far, pdfs) * weights[:, None]
    transform = fit_fmllr(frames, *gmm.expected_terms(pdfs, responsibilities), float(weights.sum()))
    for utterance in utterances:
        utterance.transform = transform
