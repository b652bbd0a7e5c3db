"""Sentences in the form that a tagger encodes: all their tokens end to end, and where each starts.

A column file is split straight into this form, with no Python object for each token.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from structlat.arguments import as_iterator, as_list
from structlat.errors import StructlatError
from structlat.io.text import code_points, text_of
from structlat.ragged import Ints, offsets_of

# A word; a word with further columns; features as sklearn-crfsuite takes them; or a vector.
Token = str | Sequence[str] | Mapping[str, object] | ArrayLike

_UNPACKED_AT_A_TIME = 1024  # sentences


def token_width(token: Token) -> int:
    """Return the number of strings in a token that is one string or several, or else 0."""
    if isinstance(token, str):
        return 1
    return len(token) if isinstance(token, tuple | list) else 0


@dataclass(frozen=True)
class TokenColumns(Sequence[Token]):
    """Tokens that are strings, or tuples of strings, as places in one text."""

    points: Ints  # the text's code points, in NFC, with a separator after each cell
    starts: Ints  # (columns, tokens)
    ends: Ints  # (columns, tokens)

    @classmethod
    def of(cls, tokens: Sequence[Token], width: int) -> "TokenColumns":
        """Make the columns of tokens that must each have `width` strings."""
        if isinstance(tokens, TokenColumns) and tokens.width == width:
            return tokens
        cells = _cells(tokens, width)
        try:
            text = "\0".join(cells)
        except TypeError:
            odd = next(cell for cell in cells if not isinstance(cell, str))
            raise StructlatError(f"a token's columns must be strings, not {odd!r:.60}") from None
        if not unicodedata.is_normalized("NFC", text):
            cells = [unicodedata.normalize("NFC", cell) for cell in cells]
            text = "\0".join(cells)
        points = code_points(text + "\0")
        ends = np.flatnonzero(points == 0)
        if len(ends) != len(cells):  # some cell holds a NUL
            ends = np.cumsum([len(cell) + 1 for cell in cells], dtype=np.int64) - 1
        return cls.from_rows(points, np.append(-1, ends)[:-1] + 1, ends, width)

    @classmethod
    def from_rows(cls, points: Ints, starts: Ints, ends: Ints, width: int) -> Self:
        """Make the columns from the places of the cells, which are given row by row."""
        return cls(points, starts.reshape(-1, width).T.copy(), ends.reshape(-1, width).T.copy())

    @classmethod
    def concatenate(cls, parts: Sequence["TokenColumns"]) -> Self:
        shifted = list(zip(parts, offsets_of([len(part.points) for part in parts]), strict=False))
        return cls(
            np.concatenate([part.points for part in parts]),
            np.hstack([part.starts + shift for part, shift in shifted]),
            np.hstack([part.ends + shift for part, shift in shifted]),
        )

    @property
    def width(self) -> int:
        return len(self.starts)

    def first_columns(self, width: int) -> "TokenColumns":
        return TokenColumns(self.points, self.starts[:width], self.ends[:width])

    def take(self, tokens: Ints) -> "TokenColumns":
        return TokenColumns(self.points, self.starts[:, tokens], self.ends[:, tokens])

    def column(self, index: int) -> list[str]:
        text = text_of(self.points)
        places = zip(self.starts[index].tolist(), self.ends[index].tolist(), strict=True)
        return [text[start:end] for start, end in places]

    def __len__(self) -> int:
        return self.starts.shape[1]

    def __iter__(self) -> Iterator[Token]:
        columns = [self.column(index) for index in range(self.width)]
        return iter(columns[0]) if self.width == 1 else zip(*columns, strict=True)

    def __getitem__(self, index: int | slice) -> Any:
        """Return a token, or a slice that holds only its own part of the text."""
        if not isinstance(index, slice):
            place = range(len(self))[index]
            return next(iter(self[place : place + 1]))
        starts, ends = self.starts[:, index], self.ends[:, index]
        first, last = (starts[0, 0], ends[-1, -1] + 1) if starts.size else (0, 0)
        return TokenColumns(self.points[first:last], starts - first, ends - first)


def _cells(tokens: Sequence[Any], width: int) -> Sequence[str]:
    """Return the strings of all the tokens, row by row."""
    types = set(map(type, tokens))
    if width == 1 and all(issubclass(kind, str) for kind in types):
        return tokens
    if all(issubclass(kind, tuple | list) for kind in types) and set(map(len, tokens)) <= {width}:
        return list(chain.from_iterable(tokens))
    odd = next(t for t in tokens if not isinstance(t, tuple | list) or len(t) != width)
    wanted = "a string" if width == 1 else f"a tuple of {width} strings"
    raise StructlatError(f"each token must be {wanted}, not {odd!r:.60}")


@dataclass(frozen=True)
class Sentences(Sequence[list[Token]]):
    """Sentences end to end. Sentence i is `tokens[spans[i] : spans[i + 1]]`."""

    tokens: Sequence[Token]
    spans: Ints  # (sentences + 1,)

    @classmethod
    def of(cls, sentences: Iterable[Iterable[Token]]) -> "Sentences":
        if isinstance(sentences, Sentences):
            return sentences
        rows = [
            sentence if type(sentence) is list else as_list(sentence, "tokens for each sentence")
            for sentence in as_iterator(sentences, "sentences")
        ]
        return cls(list(chain.from_iterable(rows)), offsets_of(list(map(len, rows))))

    @property
    def lengths(self) -> Ints:
        return np.diff(self.spans)

    def __len__(self) -> int:
        return len(self.spans) - 1

    def __iter__(self) -> Iterator[list[Token]]:
        for first in range(0, len(self), _UNPACKED_AT_A_TIME):  # as objects, tokens are far larger
            spans = self.spans[first : first + _UNPACKED_AT_A_TIME + 1]
            tokens = list(self.tokens[spans[0] : spans[-1]])
            yield from (tokens[start:end] for start, end in pairwise((spans - spans[0]).tolist()))

    def __getitem__(self, index: int | slice) -> Any:
        """Return a sentence, or consecutive ones as `Sentences`."""
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return list(self.tokens[self.spans[chosen] : self.spans[chosen + 1]])
        if len(chosen) == len(self):
            return self
        spans = self.spans[chosen.start : chosen.stop + 1]
        return Sentences(self.tokens[spans[0] : spans[-1]], spans - spans[0])
