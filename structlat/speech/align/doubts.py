"""The stretches of a turn that someone should listen to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from structlat.io.speech import timed_text as kinds
from structlat.io.speech.timed_text import Doubt
from structlat.io.transcription.typed import Offsets, TypedText
from structlat.ragged import Bools, Floats, Ints, Seconds
from structlat.speech.align.paths import PAUSE, StatePath

LEAST_UNTRANSCRIBED = 0.2  # seconds of speech in one stretch, for it to be a doubt
_WORDS_A_SECOND = 3.0
_ADJOINING = 0.3  # seconds between two doubts of one kind that are really one


def find_runs(is_in_run: Bools) -> list[list[int]]:
    """Return the first index of each run, and the one after its last."""
    return np.flatnonzero(np.diff(is_in_run, prepend=False, append=False)).reshape(-1, 2).tolist()


def doubt_untranscribed(start: Seconds, end: Seconds, offset: int) -> Doubt:
    severity = _WORDS_A_SECOND * (end - start)
    return Doubt(start, end, kinds.UNTRANSCRIBED, "", (offset, offset), severity)


@dataclass(frozen=True)
class TurnDoubts:
    """Finds the doubts of a path that has no earlier takes. Their texts are filled in later."""

    path: StatePath
    phone_times: Floats  # the edges of the path's phones
    offsets: Sequence[Offsets]  # of each token, and an empty pair for the end

    def _doubt(self, kind: str, phones: Sequence[int], tokens: Ints, severity: float) -> Doubt:
        start, end = self.phone_times[list(phones)].tolist()
        offsets = self.offsets[tokens.min()][0], self.offsets[tokens.max()][1]
        return Doubt(start, end, kind, "", offsets, float(severity))

    def unspoken(self, is_unspoken: Bools, is_aside: Bools) -> Iterator[Doubt]:
        """Yield each run of unspoken tokens that are not all asides, in the gap that it leaves."""
        firsts, ends = self.path.phones_of_words()
        places, before = self.path.places[firsts], np.append(0, ends)
        after = np.append(firsts, len(self.path.starts))
        for first, end in find_runs(is_unspoken):
            word = places.searchsorted(first)
            if len(tokens := first + np.flatnonzero(~is_aside[first:end])):
                yield self._doubt(kinds.UNSPOKEN, [before[word], after[word]], tokens, len(tokens))

    def repeated(self, is_repeated: Bools) -> Iterator[Doubt]:
        for first, end in find_runs(self.path.word_of_phone == PAUSE):
            if len(phones := first + np.flatnonzero(is_repeated[first:end])):
                tokens = self.path.places[phones]
                edges = phones[0], phones[-1] + 1
                yield self._doubt(kinds.REPEATED, edges, tokens, np.ptp(tokens) + 1)

    def untranscribed(self, is_speech: Bools, shift: Seconds) -> Iterator[Doubt]:
        """`is_speech` marks some of the frames that are in gaps, and sound like speech."""
        starts = self.path.edges
        for first, end in find_runs(self.path.word_of_phone == PAUSE):
            frames = starts[first] + np.flatnonzero(is_speech[starts[first] : starts[end]])
            if len(frames) * shift > LEAST_UNTRANSCRIBED:
                phones = starts.searchsorted(frames[[0, -1]], "right") + [-1, 0]
                offset = self.offsets[self.path.places[first]][0]
                start, stop = self.phone_times[phones].tolist()
                yield doubt_untranscribed(start, stop, offset)

    def of_words(self, kind: str, is_doubted: Bools, severities: Floats) -> Iterator[Doubt]:
        firsts, ends = self.path.phones_of_words()
        for first, end in find_runs(is_doubted):
            tokens, severity = self.path.places[firsts[first:end]], severities[first:end].sum()
            yield self._doubt(kind, [firsts[first], ends[end - 1]], tokens, severity)


def join_adjoining(doubts: Iterable[Doubt], typed: TypedText) -> list[Doubt]:
    """Join the doubts that the edge of a turn has cut in two."""
    joined: list[Doubt] = []
    for doubt in sorted(doubts, key=lambda doubt: (doubt.kind, doubt.offsets, doubt.start)):
        last = joined[-1] if joined and joined[-1].kind == doubt.kind else None
        if last and doubt.kind == kinds.UNTRANSCRIBED:
            adjoins = last.start <= doubt.start <= last.end + _ADJOINING
        elif last and doubt.kind == kinds.UNSPOKEN:
            adjoins = not any(map(str.isalnum, typed.speech[last.offsets[1] : doubt.offsets[0]]))
        else:
            adjoins = False
        if last and adjoins:
            joined[-1] = last._replace(
                end=max(last.end, doubt.end),
                offsets=(last.offsets[0], doubt.offsets[1])
                if doubt.kind == kinds.UNSPOKEN
                else last.offsets,
                severity=last.severity + doubt.severity,
            )
        else:
            joined.append(doubt)
    return joined
