"""Where the tokens that are searched for lie in the text as it was typed."""

import re
from typing import NamedTuple, Self

import numpy as np

from structlat.io.transcription.sentences import split_sentences
from structlat.io.transcription.typed import Offsets, TypedText
from structlat.ragged import Ints
from structlat.text.transcript import Transcript


class TypedTokens(NamedTuple):
    """The speech of a typed text, split at its spaces."""

    offsets: Ints  # (tokens, 2)
    breaks: Ints  # the offsets at which a sentence, a passage or a line starts

    @classmethod
    def of(cls, typed: TypedText) -> Self:
        offsets = [token.span() for token in re.finditer(r"\S+", typed.speech)]
        breaks = [start for start, _ in split_sentences(typed)]
        breaks += [passage.offsets[0] for passage in typed.passages]
        breaks += [newline.end() for newline in re.finditer("\n", typed.text)]
        return cls(np.array(offsets, int).reshape(-1, 2), np.unique(np.array(breaks, int)))

    def locate(self, transcript: Transcript, first: int, count: int) -> Transcript:
        """Give a transcript of `count` of these tokens the offsets and sentences of the text."""
        starts, ends = self.offsets[first : first + count].T
        if not transcript.offsets:
            return transcript._replace(offsets=())
        joined = np.append(0, np.cumsum(ends - starts + 1))  # their starts, with single spaces
        inside = np.array(transcript.offsets) - [0, 1]  # the first and last characters
        tokens = joined.searchsorted(inside, "right") - 1
        offsets = inside - joined[tokens] + starts[tokens] + [0, 1]
        breaks = self.breaks[slice(*self.breaks.searchsorted([starts[0], ends[-1]]))]
        pairs: list[Offsets] = [(start, end) for start, end in offsets.tolist()]
        sentence_starts = set(offsets[:, 0].searchsorted(breaks).tolist())
        return transcript._replace(offsets=pairs, sentence_starts=sentence_starts)
