"""Aligning a batch of recordings: cut into turns, searched, adapted to, and put together again."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from structlat.errors import InputError, warn
from structlat.io.speech.alignments import Alignment, Quality, Segment, Tiers
from structlat.io.speech.recordings import Recording, span_of
from structlat.parallel import Map
from structlat.ragged import Array
from structlat.speech import quality
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.adaptation import fmllr, map_adapted, transformed
from structlat.speech.cmvn import speaker_key
from structlat.speech.forced_alignment import pdf_posteriors
from structlat.speech.frontend import Features
from structlat.speech.gmm import Gmm
from structlat.speech.hmm import Hmm
from structlat.speech.readings import Script
from structlat.speech.transcript_search import PAUSE, Path, Scores, TranscriptSearch, scores_of
from structlat.speech.unmarked_boundaries import refined_edges

ADAPTATION_ROUNDS = 2
_SILENCE_WEIGHT = 0.1  # in a speaker's transform
_FEWEST_TO_TRANSFORM = 500  # frames of a speaker
_MOST_TO_ADAPT = 150_000  # frames


class Refiner(Protocol):
    def __call__(self, features: Features, posteriors: Array, phones: Array, times: Array) -> Array:
        """The final times of the phones' edges, given those of the first pass."""


@dataclass
class Take:
    """One excerpt on its way through the passes."""

    features: Features
    script: Script
    search: TranscriptSearch
    projected: Array
    transform: Array | None = None  # its speaker's
    pdfs: Array | None = None  # of each frame in the last pass, if it can be learned from
    # The results of the final pass.
    tiers: Tiers | None = None
    quality: Quality = Quality()
    exact: bool = True

    @property
    def frames(self) -> Array:
        if self.transform is None:
            return self.projected
        return transformed(self.projected, self.transform)


def search(
    model: AcousticModel, score: Callable[[Array], Array], take: Take
) -> tuple[Scores, Path | None]:
    scores = scores_of(model.hmm, score, take.frames, take.features.pauses)
    return scores, take.search.best(scores, model.graph_weights)


def realign(
    model: AcousticModel,
    gmm: Gmm,
    takes: Sequence[Take],
    mapper: Map,
) -> None:
    for take, path in zip(
        takes, mapper(lambda t: search(model, gmm.__call__, t)[1], takes), strict=True
    ):
        take.pdfs = None if path is None else path.pdfs


def adapted(
    model: AcousticModel,
    takes: Sequence[Take],
    rounds: int,
    mapper: Map,
) -> Gmm:
    """GMMs that suit all the speakers. Each take gets its speaker's transform."""
    gmm = model.gmm
    for _ in range(rounds):
        realign(model, gmm, takes, mapper)
        speakers: dict[Hashable, list[Take]] = {}
        for take in takes:
            speakers.setdefault(speaker_key(take.features), []).append(take)
        list(mapper(partial(_transform_speaker, model.hmm, gmm), speakers.values()))
        frames, pdfs = aligned_frames(model.hmm, takes, [take.frames for take in takes])
        gmm = map_adapted(model.gmm, frames, pdfs, gmm.responsibilities(frames, pdfs))
    return gmm


def aligned_frames(
    hmm: Hmm, takes: Sequence[Take], frames: Sequence[Array], most: int = _MOST_TO_ADAPT
) -> tuple[Array, Array]:
    """A sample of the takes' `frames` that are not noise, and their pdfs."""
    step = sum(map(len, frames)) // most + 1
    chosen, pdfs = [frames[0][:0]], [np.zeros(0, np.int32)]
    for take, own in zip(takes, frames, strict=True):
        if take.pdfs is not None:
            rows = np.flatnonzero(take.pdfs < hmm.num_pdfs)[::step]
            chosen.append(own[rows])
            pdfs.append(take.pdfs[rows])
    return np.concatenate(chosen), np.concatenate(pdfs)


def _transform_speaker(hmm: Hmm, gmm: Gmm, takes: list[Take]) -> None:
    frames, pdfs = aligned_frames(hmm, takes, [take.projected for take in takes])
    weights = np.where(pdfs // hmm.substates == hmm.silence, _SILENCE_WEIGHT, 1).astype(np.float32)
    if weights.sum() < _FEWEST_TO_TRANSFORM:
        return
    so_far = frames if takes[0].transform is None else transformed(frames, takes[0].transform)
    responsibilities = gmm.responsibilities(so_far, pdfs) * weights[:, None]
    transform = fmllr(frames, *gmm.expected_terms(pdfs, responsibilities), float(weights.sum()))
    for take in takes:
        take.transform = transform


def finish(
    model: AcousticModel,
    score: Callable[[Array], Array],
    refine: Refiner | None,
    shift: float,
    take: Take,
) -> Take:
    """The final pass. With no `refine`, boundaries move to their posterior medians."""
    hmm, features = model.hmm, take.features
    scores, path = search(model, score, take)
    if path is None:
        return take
    take.quality, take.exact = quality.quality_of(hmm, scores, path, shift), path.exact
    phones = path.pdfs[path.starts] // hmm.substates
    edges = np.append(path.starts, len(path.pdfs))
    if refine is None:
        edges = refined_edges(hmm, scores.emission, take.projected, phones, path.starts)
    # Neighbouring pauses count as one.
    is_pause = path.word_of_phone == PAUSE
    kept = ~(is_pause & np.append(False, is_pause[:-1]))
    path = path._replace(starts=path.starts[kept], word_of_phone=path.word_of_phone[kept])
    times = np.append(edges[:-1][kept] * shift, features.duration)
    posteriors = pdf_posteriors(scores.emission[:, : hmm.num_pdfs])
    if refine is None:
        times[:-1] = times[:-1].round(4)
    else:
        phones = np.where(phones[kept] < len(hmm.phones), phones[kept], hmm.silence)
        times = refine(features, posteriors, phones, times)
    take.tiers = _tiers(hmm, path, posteriors, (times + _start_of(take)).round(9).tolist())
    take.quality = take.quality._replace(worst_at=take.quality.worst_at + _start_of(take))
    return take


def _start_of(take: Take) -> float:
    return (span_of(take.features.recording) or [0.0])[0]


def _tiers(hmm: Hmm, path: Path, posteriors: Array, times: list[float]) -> Tiers:
    """`times` are the edges of the phones. Noise has a confidence of 0."""
    frames, is_known = np.arange(len(posteriors)), path.pdfs < hmm.num_pdfs
    first_pdfs = (path.pdfs - path.pdfs % hmm.substates) * is_known
    confidences = sum(posteriors[frames, first_pdfs + s] for s in range(hmm.substates)) * is_known
    running_sum = np.append(0, confidences.cumsum(dtype=np.float64)).tolist()
    edges = [*path.starts.tolist(), len(frames)]

    def segment(label: str, first_phone: int, end_phone: int) -> Segment:
        start, end = edges[first_phone], edges[end_phone]
        confidence = (running_sum[end] - running_sum[start]) / (end - start)
        return Segment(label, times[first_phone], times[end_phone], min(confidence, 1.0))

    tiers = Tiers([], [])
    cuts = np.flatnonzero(np.diff(path.word_of_phone, prepend=-2, append=-2)).tolist()
    for first, end in zip(cuts, cuts[1:], strict=False):
        place = path.word_of_phone[first]
        word, labels = ("", [""]) if place == PAUSE else path.words[place][::2]
        tiers.words.append(segment(word, first, end))
        tiers.phones.extend(segment(label, i, i + 1) for i, label in enumerate(labels, first))
    return tiers


def _gapless(parts: Sequence[list[Segment]], duration: float) -> list[Segment]:
    """One tier from the turns of one speaker, with one empty segment for each pause."""
    if len(parts) == 1 and parts[0][0].start == 0 and abs(parts[0][-1].end - duration) < 1e-6:
        return parts[0]
    tier: list[Segment] = []
    for segment in [*(s for part in parts for s in part if s.label), None]:
        reached, start = tier[-1].end if tier else 0.0, segment.start if segment else duration
        if start > reached + 1e-6:
            tier.append(Segment("", reached, start, 1.0))
            reached = start
        if segment:
            tier.append(segment._replace(start=reached, end=min(segment.end, duration)))
    return tier


def assemble(
    recording: Recording,
    duration: float,
    takes: Sequence[tuple[str | None, Take]],
    failures: Sequence[tuple[float, InputError]],
    words: bool,
) -> Alignment:
    """From the takes of its turns, each with its speaker, and the start of each that has none."""
    by_speaker: dict[str | None, list[Tiers]] = {}
    for speaker, take in takes:
        by_speaker.setdefault(speaker, []).extend([take.tiers] if take.tiers else [])
    tiers = {
        speaker: Tiers(
            _gapless([part.phones for part in parts], duration),
            _gapless([part.words for part in parts], duration) if words else [],
        )
        for speaker, parts in by_speaker.items()
    }
    qualities = [take.quality for _, take in takes if take.tiers]
    for start, error in failures:
        warn(f"left out: {error}")
        qualities.append(Quality("turn left out", qualities[0].fit, 0.0, start))
    if len(tiers) == 1:
        [merged] = tiers.values()
    else:
        labelled = ([s for own in tiers.values() for s in own[kind] if s.label] for kind in (0, 1))
        merged = Tiers(*(sorted(segments, key=lambda s: s.start) for segments in labelled))
    return Alignment(
        recording,
        *merged,
        exact=all(take.exact for _, take in takes),
        speakers=None if list(tiers) == [None] else {s or "speaker": t for s, t in tiers.items()},
        quality=quality.overall(qualities),
        unknown_words={w: p for _, take in takes for w, p in take.script.unknown.items()},
    )
