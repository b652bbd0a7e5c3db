"""A word's k best pronunciations under the linear model, as paths for others to score."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from structlat.ragged import Floats, Ints


class CandidateList(NamedTuple):
    """Letters run from the end of the word, as the transducer reads them."""

    letters: Ints
    capitals: Ints  # 1 for each letter that is one
    readings: Ints  # (candidates, letters)
    scores: Floats  # (candidates,)


class CandidateBatch(NamedTuple):
    """The lists of words of one length, with the letters as the first axis."""

    letters: Ints  # (letters, words)
    capitals: Ints
    readings: Ints  # (letters, candidates)
    word_of: Ints  # of each candidate

    @classmethod
    def of(cls, lists: Sequence[CandidateList]) -> "CandidateBatch":
        letters, capitals, readings, _ = zip(*lists, strict=True)
        word_of = np.arange(len(lists)).repeat(list(map(len, readings)))
        return cls(np.array(letters).T, np.array(capitals).T, np.vstack(readings).T, word_of)

    def from_start(self) -> "CandidateBatch":
        return CandidateBatch(
            self.letters[::-1], self.capitals[::-1], self.readings[::-1], self.word_of
        )


def by_length(lists: Sequence[CandidateList]) -> Iterator[Ints]:
    """Yield the indices of the words of each length, but for those with no letters or no path."""
    lengths = np.array([len(each.letters) * (len(each.scores) > 0) for each in lists], int)
    return (np.flatnonzero(lengths == length) for length in np.unique(lengths) if length)
