"""Marking the aligned words that a guarantee accepts, and listing the others as doubts."""

from dataclasses import replace
from itertools import groupby

from structlat.io.speech.alignments import Alignment
from structlat.io.speech.timed_text import UNSURE_TIMES, Doubt, TimedWord


def mark_words(alignment: Alignment, threshold: float) -> Alignment:
    sentences, doubts = [], [doubt for doubt in alignment.doubts if doubt.kind != UNSURE_TIMES]
    for sentence in alignment.sentences:
        words = [
            word._replace(accepted=word.start is not None and word.confidence >= threshold)
            for word in sentence.words
        ]
        sentences.append(sentence._replace(words=words))
        runs = groupby(words, lambda word: word.start is not None and not word.accepted)
        doubts += [_doubt(list(run), sentence.speaker) for is_doubted, run in runs if is_doubted]
    doubts.sort(key=lambda doubt: (-doubt.severity, doubt.start))
    return replace(alignment, sentences=sentences, doubts=doubts)


def _doubt(words: list[TimedWord], speaker: str | None) -> Doubt:
    first, last = words[0], words[-1]
    text, offsets = " ".join(word.text for word in words), (first.offsets[0], last.offsets[1])
    severity = sum(1 - word.confidence for word in words)
    return Doubt(first.start or 0, last.end or 0, UNSURE_TIMES, text, offsets, severity, speaker)
