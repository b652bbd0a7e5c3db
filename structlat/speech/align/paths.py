"""The path that a search of a transcript finds."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structlat.ragged import Bools, Ints
from structlat.text.transcript import Variant

PAUSE = -1  # in place of a word's number


class StatePath(NamedTuple):
    """A *place* is the number of a transcript's token, or of the gap before that token."""

    pdfs: Ints  # (frames,)
    starts: Ints  # (phones,): the first frame of each
    word_of_phone: Ints  # (phones,): an index of `words`, or PAUSE for what lies in a gap
    places: Ints  # (phones,)
    words: list[Variant]  # those that were said, with any that were said again
    # (jumps, 4): the frame that follows each, the places that it is from and to, and whether the
    # untranscribed speech before it takes the place of the words that it drops.
    jumps: Ints
    exact: bool
    score: float = np.nan  # known only if one search found all of it

    @classmethod
    def of_pdfs(cls, pdfs: Ints) -> "StatePath":
        return cls(pdfs, pdfs[:0], pdfs[:0], pdfs[:0], [], np.zeros((0, 4), int), False)

    @property
    def edges(self) -> Ints:
        """The first frame of each phone, and then the number of frames."""
        return np.append(self.starts, len(self.pdfs))

    @property
    def lengths(self) -> Ints:
        """The number of frames in each phone."""
        return np.diff(self.starts, append=len(self.pdfs))

    def entries(self) -> list[str]:
        return [variant.entry for variant in self.words]

    def opens_segment(self) -> Bools:
        """Say of each phone whether it begins a segment. Neighbouring pauses make one segment."""
        is_pause = self.word_of_phone == PAUSE
        return ~(is_pause & np.append(False, is_pause[:-1]))

    def segments_of_edges(self) -> Ints:
        """Return the segment that each phone lies in, and then the number of segments."""
        return np.append(self.opens_segment(), True).cumsum() - 1

    def phones_of_words(self) -> tuple[Ints, Ints]:
        """Return each word's first phone, and the phone after its last."""
        spoken = np.flatnonzero(self.word_of_phone != PAUSE)
        edges = self.word_of_phone[spoken].searchsorted(np.arange(len(self.words) + 1))
        return spoken[edges[:-1]], spoken[edges[1:] - 1] + 1

    def before(self, frame: int) -> "StatePath":
        """Return the part before a frame that is not inside a word."""
        phones = slice(self.starts.searchsorted(frame))
        word_of_phone = self.word_of_phone[phones]
        return StatePath(
            self.pdfs[:frame],
            self.starts[phones],
            word_of_phone,
            self.places[phones],
            self.words[: word_of_phone.max(initial=PAUSE) + 1],
            self.jumps[self.jumps[:, 0] <= frame],
            False,
        )

    def without_earlier_takes(self) -> tuple["StatePath", Bools]:
        """Make a pause of each word that is said again later. Also say which phones those have."""
        if not (self.jumps[:, 2] < self.jumps[:, 1]).any():
            return self, np.zeros(len(self.starts), bool)
        firsts, _ = self.phones_of_words()
        places = self.places[firsts]
        takes = self.jumps[:, 0].searchsorted(self.starts[firsts], "right")
        opens_token = (np.diff(places, prepend=-1) != 0) | (np.diff(takes, prepend=-1) != 0)
        is_kept = _longest_rising(places[opens_token].tolist())[opens_token.cumsum() - 1]
        last = self.keeping(is_kept)
        return last, (last.word_of_phone == PAUSE) & (self.word_of_phone != PAUSE)

    def keeping(self, is_kept: Bools) -> "StatePath":
        """Make a pause of each word that is not kept."""
        numbers = np.append(np.where(is_kept, is_kept.cumsum() - 1, PAUSE), PAUSE)
        words = [word for word, keep in zip(self.words, is_kept, strict=True) if keep]
        return self._replace(word_of_phone=numbers[self.word_of_phone], words=words)


def _longest_rising(values: list[int]) -> Bools:
    """Choose the most values that rise strictly, and the later of two that are equal."""
    ends: list[int] = []  # for each length, where its run with the lowest last value ends
    previous = []
    for index, value in enumerate(values):
        length = bisect_left(ends, value, key=values.__getitem__)
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [index]
    is_chosen, index = np.zeros(len(values), bool), ends[-1] if ends else -1
    while index >= 0:
        is_chosen[index], index = True, previous[index]
    return is_chosen


def concatenate_paths(parts: Sequence[StatePath]) -> StatePath:
    if len(parts) == 1:
        return parts[0]
    starts, numbers, jumps, words, frames = [], [], [], list[Variant](), 0
    for part in parts:
        starts.append(part.starts + frames)
        is_pause = part.word_of_phone == PAUSE
        numbers.append(np.where(is_pause, PAUSE, part.word_of_phone + len(words)))
        jumps.append(part.jumps + [frames, 0, 0, 0])
        words += part.words
        frames += len(part.pdfs)
    return StatePath(
        np.concatenate([part.pdfs for part in parts]),
        np.concatenate(starts),
        np.concatenate(numbers),
        np.concatenate([part.places for part in parts]),
        words,
        np.concatenate(jumps),
        False,
    )
