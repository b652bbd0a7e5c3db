"""From a path to tiers of phones and words, and from the tiers of turns to an `Alignment`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from structlat.errors import InputError, warn
from structlat.io.speech.alignments import Alignment, Quality, Segment, Tiers
from structlat.io.speech.recordings import Recording
from structlat.ragged import Seconds
from structlat.speech.align.quality import combine_turns
from structlat.speech.align.search import PAUSE
from structlat.speech.boundaries.refiner import FirstPass


def make_tiers(first: FirstPass, times: list[Seconds]) -> Tiers:
    """Label the segments whose edges are `times`. Noise has a confidence of 0."""
    hmm, path, posteriors = first.model.hmm, first.path, first.posteriors
    is_kept = path.opens_segment()
    frames, is_known = np.arange(len(posteriors)), path.pdfs < hmm.num_pdfs
    first_pdfs = (path.pdfs - path.pdfs % hmm.substates) * is_known
    confidences = sum(posteriors[frames, first_pdfs + s] for s in range(hmm.substates)) * is_known
    running_sum = np.append(0, confidences.cumsum(dtype=np.float64)).tolist()
    edges = [*path.starts[is_kept].tolist(), len(frames)]
    word_of_phone = path.word_of_phone[is_kept]

    def segment(label: str, first_phone: int, end_phone: int) -> Segment:
        start, end = edges[first_phone], edges[end_phone]
        confidence = (running_sum[end] - running_sum[start]) / (end - start)
        return Segment(label, times[first_phone], times[end_phone], min(confidence, 1.0))

    tiers = Tiers([], [])
    cuts = np.flatnonzero(np.diff(word_of_phone, prepend=-2, append=-2)).tolist()
    for start, end in pairwise(cuts):
        word = None if word_of_phone[start] == PAUSE else path.words[word_of_phone[start]]
        label, phones = (word.label, word.phones) if word else ("", [""])
        tiers.words.append(segment(label, start, end))
        tiers.phones.extend(segment(phone, i, i + 1) for i, phone in enumerate(phones, start))
    return tiers


def _fill_gaps(parts: Sequence[list[Segment]], duration: Seconds) -> list[Segment]:
    """Make one tier from the turns of one speaker, with one empty segment for each pause."""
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


def join_turns(
    recording: Recording,
    duration: Seconds,
    turns: Sequence[tuple[str | None, Alignment]],
    failures: Sequence[tuple[Seconds, InputError]],
    words: bool,
) -> Alignment:
    """Join the turns, given with their speakers. `failures` has the start of each other turn."""
    by_speaker: dict[str | None, list[Alignment]] = {}
    for speaker, turn in turns:
        by_speaker.setdefault(speaker, []).append(turn)
    tiers = {
        speaker: Tiers(
            _fill_gaps([part.phones for part in parts], duration),
            _fill_gaps([part.words for part in parts], duration) if words else [],
        )
        for speaker, parts in by_speaker.items()
    }
    qualities = [turn.quality for _, turn in turns]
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
        exact=all(turn.exact for _, turn in turns),
        speakers=None if list(tiers) == [None] else {s or "speaker": t for s, t in tiers.items()},
        quality=combine_turns(qualities),
        unknown_words={w: p for _, turn in turns for w, p in (turn.unknown_words or {}).items()},
    )
