"""Word vectors as a token's attributes: its own, those of its context, and that of its name.

A name is a run of capitalised words. Its vector lets `New` know whether `York` or `Order` follows.
"""

from dataclasses import dataclass
from typing import ClassVar, Self, cast

import numpy as np

from structlat.errors import warn
from structlat.io.models.model_file import Contents
from structlat.io.tags.sentences import Sentences, TokenColumns
from structlat.kernels.tagging import Tokens
from structlat.kernels.word_vectors import sum_windows
from structlat.ragged import Bools, Floats, Ints
from structlat.tagging.features.encoders import dense_tokens
from structlat.tagging.features.template_keys import HashedTokens
from structlat.tagging.features.word_table import WordTable, unit_rows

# These are part of the model file's format.
_CONTEXT_WIDTH = 128  # values, for each of the three kinds of context
_NAME_WIDTH = 256
_OWN_LENGTH, _NAME_LENGTH, _NEIGHBOUR_LENGTH, _NEARBY_LENGTH = 5.0, 3.0, 2.5, 2.0
_NEARBY = 12  # words on each side
_PLACES = "word", "previous word", "next word", "nearby words", "whole name"

_FEW_KNOWN = 0.2  # of the training tokens


@dataclass(frozen=True)
class TokenVectors:
    """Stands for an array (tokens, values), and holds only a vector for each distinct word.

    It may be indexed by the tokens of whole sentences, and multiplied by a matrix.
    """

    words: Floats  # (distinct words, width)
    context: Floats  # their first values, and then a row of zeros for the edge of a sentence
    is_capitalised: Bools  # by distinct word
    kind_of: Ints  # by token
    before: Ints  # by token, the number of tokens of its sentence on each side, up to _NEARBY
    after: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.kind_of), sum(_widths(self.words.shape[1]))

    def _neighbours(self, tokens: Ints | slice) -> tuple[Ints, Ints]:
        kinds = self.kind_of[tokens]
        return (
            np.where(self.before[tokens] > 0, np.roll(kinds, 1), -1),
            np.where(self.after[tokens] > 0, np.roll(kinds, -1), -1),
        )

    def _sum_nearby(self, tokens: Ints | slice) -> Floats:
        kinds = self.kind_of[tokens]
        sums = np.zeros((len(kinds), self.context.shape[1]), np.float32)
        sum_windows(self.context, kinds, self.before[tokens], self.after[tokens], sums)
        return np.float32(_NEARBY_LENGTH) * unit_rows(sums)

    def _sum_names(self, tokens: Ints | slice) -> tuple[Floats, Ints]:
        """Return a vector for each name and then a row of zeros, and the row of each token."""
        kinds = self.kind_of[tokens]
        inside = self.is_capitalised[kinds]
        begins = inside & ~(np.roll(inside, 1) & (self.before[tokens] > 0))
        words = np.pad(self.words[kinds[inside], :_NAME_WIDTH], ((0, 1), (0, 0)))
        sums = np.add.reduceat(words, np.flatnonzero(np.append(begins[inside], True)))
        return np.float32(_NAME_LENGTH) * unit_rows(sums), np.where(inside, begins.cumsum() - 1, -1)

    def __getitem__(self, tokens: Ints | slice) -> Floats:
        own = self.words.take(self.kind_of[tokens], 0)
        neighbours = (self.context.take(kinds, 0) for kinds in self._neighbours(tokens))
        names, name_of = self._sum_names(tokens)
        return np.hstack([own, *neighbours, self._sum_nearby(tokens), names.take(name_of, 0)])

    def __matmul__(self, weights: Floats) -> Floats:
        every, ends = slice(None), np.cumsum(_widths(self.words.shape[1]))
        own, *of_neighbours, of_nearby, of_name = np.split(weights, ends[:-1])
        scores = (self.words @ own).take(self.kind_of, 0)
        for rows, kinds in zip(of_neighbours, self._neighbours(every), strict=True):
            scores += (self.context @ rows).take(kinds, 0)
        names, name_of = self._sum_names(every)
        return scores + self._sum_nearby(every) @ of_nearby + (names @ of_name).take(name_of, 0)


def _widths(width: int) -> list[int]:
    """Return the number of values for each of `_PLACES`, from a table of this width."""
    return [width, *[min(width, _CONTEXT_WIDTH)] * 3, min(width, _NAME_WIDTH)]


@dataclass(frozen=True)
class WordVectorEncoder:
    table: WordTable

    kind: ClassVar[str] = "word-vectors"

    @property
    def size(self) -> int:
        return sum(_widths(self.table.width))

    dense_size = size

    def _embed(self, sentences: Sentences) -> TokenVectors:
        cells = TokenColumns.of(sentences.tokens, 1)
        [(examples, kinds)] = HashedTokens(cells, sentences.spans, []).columns
        distinct = cells.take(examples).column(0)
        words = self.table.embed(distinct)
        context = unit_rows(np.pad(words[:, :_CONTEXT_WIDTH], ((0, 1), (0, 0))))
        words *= _OWN_LENGTH
        context *= _NEIGHBOUR_LENGTH
        is_capitalised = np.array([word[:1].isupper() for word in distinct], bool)
        places, lengths = np.arange(len(kinds)), sentences.lengths
        before = places - sentences.spans[:-1].repeat(lengths)
        after = sentences.spans[1:].repeat(lengths) - 1 - places
        reach = (np.minimum(side, _NEARBY).astype(np.uint8) for side in (before, after))
        return TokenVectors(words, context, is_capitalised, kinds, *reach)

    def encode(self, sentences: Sentences) -> Tokens:
        return dense_tokens(cast(Floats, self._embed(sentences)))

    def extend(self, sentences: Sentences) -> tuple[Self, Tokens]:
        vectors = self._embed(sentences)
        known = np.count_nonzero(np.count_nonzero(vectors.words, 1)[vectors.kind_of])
        if known < _FEW_KNOWN * len(vectors.kind_of):
            warn(
                f"only {known:,} of {len(vectors.kind_of):,} training tokens have a vector. "
                "Are the vectors for this language?"
            )
        return self, dense_tokens(cast(Floats, vectors))

    def name(self, attribute: int) -> str:
        starts = np.cumsum([0, *_widths(self.table.width)])
        place = np.searchsorted(starts, attribute, "right") - 1
        return f"vector of the {_PLACES[place]}[{attribute - starts[place]}]"

    def to_contents(self) -> Contents:
        return self.table.to_contents()

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        return cls(WordTable.from_contents(contents))
