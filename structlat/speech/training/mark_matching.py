"""Finding the boundaries of a path that the corrected edges stand for."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structlat.io.speech.recordings import span_of
from structlat.parallel import batched
from structlat.ragged import Floats, Ints
from structlat.speech.align.paths import PAUSE
from structlat.speech.boundaries.refiner import FirstPass
from structlat.speech.training.corrections import TOLERANCE, Corrections, Mark

_FURTHEST = 1.0  # seconds between the middles of a mark and of the segment that it stands for
_MATCHED_AT_A_TIME = 200
_AT_THE_EDGE = 0.005  # seconds from an end of the audio, where a mark says nothing


class Marked(NamedTuple):
    """The corrected edges of one utterance, each with the boundary of its path that it is."""

    times: Floats
    boundaries: Ints


def _fold_label(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


def locate_marks(first: FirstPass, times: Floats, corrections: Sequence[Corrections]) -> Marked:
    """`times` has the edges of the path's segments."""
    path, features, numbers = first.path, first.utterance.features, first.utterance.search.numbers
    offset, _ = span_of(features.recording) or (0.0, 0.0)
    segment_of, edges = path.segments_of_edges(), dict[float, int]()
    spoken = np.flatnonzero(path.word_of_phone != PAUSE)
    words = [_fold_label(word.label) for word in path.words], *path.phones_of_words()
    phones = first.phones[spoken].tolist(), spoken, spoken + 1

    def add(marks: Sequence[Mark], is_word: bool) -> None:
        marks = [m for m in marks if 0 < sum(m.interval[:2]) / 2 - offset < features.duration]
        labels, firsts, ends = words if is_word else phones
        keys = [(_fold_label if is_word else numbers.find)(mark.interval.label) for mark in marks]
        starts, stops = segment_of[firsts], segment_of[ends]
        matched = _match_marks(marks, keys, labels, offset + (times[starts] + times[stops]) / 2)
        marks = marks if is_word else _without_edges_of_strangers(marks, matched)
        for ((start, end, _), has_start, has_end), own in zip(marks, matched, strict=True):
            if own is not None:
                found = [(start, starts[own])] * has_start + [(end, stops[own])] * has_end
                edges.update((round(time - offset, 4), boundary) for time, boundary in found)

    for own in corrections:
        add(own.phones, is_word=False)
        add(own.words, is_word=True)
    inner = sorted(
        (time, boundary)
        for time, boundary in edges.items()
        if _AT_THE_EDGE < time < features.duration - _AT_THE_EDGE and 0 < boundary < len(times) - 1
    )
    return Marked(np.array([time for time, _ in inner]), np.array([b for _, b in inner], int))


def _match_marks(
    marks: Sequence[Mark], keys: Sequence[Hashable], segments: Sequence[Hashable], middles: Floats
) -> list[int | None]:
    """Return the segment that each mark stands for: one with the same key, near it and in order."""
    matched: list[int | None] = []
    for part in batched(list(zip(marks, keys, strict=True)), _MATCHED_AT_A_TIME):
        times = np.array([sum(mark.interval[:2]) / 2 for mark, _ in part])
        first, end = middles.searchsorted([times[0] - _FURTHEST, times[-1] + _FURTHEST]).tolist()
        nearness = 1 - np.abs(times[:, None] - middles[first:end]) / _FURTHEST
        is_same = np.array([[key == own for own in segments[first:end]] for _, key in part], bool)
        found = _match_in_order(np.where(is_same.reshape(nearness.shape), nearness, -1))
        matched += [None if segment is None else first + segment for segment in found]
    return matched


def _match_in_order(gains: Floats) -> list[int | None]:
    """best[i, j] = max(best[i - 1, j], best[i, j - 1], best[i - 1, j - 1] + gains[i - 1, j - 1])"""
    best = np.zeros(np.add(gains.shape, 1))
    for row, own in enumerate(gains):
        best[row + 1, 1:] = np.maximum.accumulate(np.maximum(best[row, 1:], best[row, :-1] + own))
    (row, column), matched = gains.shape, list[int | None]([None] * len(gains))
    while row and column:
        if best[row, column] == best[row, column - 1]:
            column -= 1
        elif best[row, column] == best[row - 1, column]:
            row -= 1
        else:
            row, column = row - 1, column - 1
            matched[row] = column
    return matched


def _without_edges_of_strangers(marks: Sequence[Mark], matched: Sequence[int | None]) -> list[Mark]:
    """Leave latent each edge against a phone that the path lacks, such as TIMIT's closure."""
    kept = list(marks)
    for left, right in pairwise(range(len(marks))):
        if abs(marks[left].interval.end - marks[right].interval.start) < TOLERANCE:
            if matched[left] is None:
                kept[right] = kept[right]._replace(has_start=False)
            if matched[right] is None:
                kept[left] = kept[left]._replace(has_end=False)
    return kept
