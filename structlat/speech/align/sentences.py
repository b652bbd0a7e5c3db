"""The sentences of a transcript as it was typed, with their times and confidences."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from structlat.io.speech import timed_text as kinds
from structlat.io.speech.timed_text import Doubt, Sentence, TimedWord
from structlat.io.transcription.sentences import split_sentences
from structlat.io.transcription.typed import Offsets, TypedText
from structlat.speech.align.evidence import NamedFeatures, estimate

_FEATURES = (
    *("has_unspoken", "has_extra_speech", "surprise", "words"),
    *("worst_absence", "mean_absence", "misfit", "pause_speech"),
)


class JudgedWord(NamedTuple):
    """A typed word, with what its sentence's confidence depends on."""

    timed: TimedWord
    presence: float = 1.0  # the probability that it was said, if it has times
    misfit: float = 0.0  # the margins that it scores below its speaker's typical word
    pause_speech: int = 0  # frames before it that sound like speech, and that no word has


def group_words(
    typed: TypedText, words: Sequence[JudgedWord]
) -> Iterator[tuple[Offsets, Sequence[JudgedWord]]]:
    starts = [word.timed.offsets[0] for word in words]
    for offsets in split_sentences(typed):
        yield offsets, words[bisect_left(starts, offsets[0]) : bisect_left(starts, offsets[1])]


def weigh_sentences(
    typed: TypedText, words: Sequence[JudgedWord], doubts: Sequence[Doubt]
) -> NamedFeatures:
    # Words are missing from a sentence only if that happens inside it, and not at its edges.
    unspoken = np.zeros(len(typed.text) + 1, bool)
    for doubt in (doubt for doubt in doubts if doubt.kind == kinds.UNSPOKEN):
        unspoken[slice(*doubt.offsets)] = True
    extra = sorted(d.start for d in doubts if d.kind in (kinds.UNTRANSCRIBED, kinds.REPEATED))
    rows = []
    for offsets, own in group_words(typed, words):
        said = [word for word in own if word.timed.start is not None]
        times = [word.timed.start or 0.0 for word in said] or [0.0]
        has_extra = bisect_right(extra, times[0]) < bisect_left(extra, times[-1])
        surprise = -sum(np.log(word.presence + 1e-9) for word in said)
        rows.append(
            [
                unspoken[slice(*offsets)].any(),
                has_extra,
                np.log(surprise + 0.01),
                np.log(len(said) + 1),
                1 - min((word.presence for word in said), default=0),
                1 - sum(word.presence for word in said) / max(len(said), 1),
                np.arcsinh(max((word.misfit for word in said), default=0) / 5),
                np.log1p(max((word.pause_speech for word in said[1:]), default=0)),
            ]
        )
    columns = np.array(rows, float).reshape(-1, len(_FEATURES)).T
    return {"bias": np.ones(len(rows)), **dict(zip(_FEATURES, columns, strict=True))}


def time_sentences(
    typed: TypedText, words: Sequence[JudgedWord], doubts: Sequence[Doubt]
) -> list[Sentence]:
    confidences = estimate("sentence", weigh_sentences(typed, words, doubts)).tolist()
    sentences = []
    for (offsets, own), confidence in zip(group_words(typed, words), confidences, strict=True):
        timed = [word.timed for word in own]
        said = [word for word in timed if word.start is not None]
        start, end = (said[0].start, said[-1].end) if said else (None, None)
        text, speaker = typed.speech_of(offsets), speaker_at(typed, offsets[0])
        if timed:
            sentences.append(
                Sentence(text, offsets, start, end, confidence * bool(said), speaker, timed)
            )
    return sentences


def speaker_at(typed: TypedText, offset: int) -> str | None:
    after = bisect_right(typed.passages, offset, key=lambda passage: passage.offsets[0])
    return typed.passages[max(after - 1, 0)].speaker
