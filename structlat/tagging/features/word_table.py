"""A vector for any word, from a table that a model holds in four bits a value."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from structlat.io.models.model_file import Contents, require
from structlat.kernels.word_vectors import add_packed_rows
from structlat.pretrained.embeddings import read_tokenizer
from structlat.ragged import Floats, Ints, Ragged

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_MOST_RECENT = 100_000  # words whose pieces are remembered
_MOST_PIECES = 12  # of one word; the rest of a URL says nothing more
_LONGEST_WORD = 200
_LARGEST_VOCABULARY = 1 << 28  # bytes


def unit_rows(matrix: Floats) -> Floats:
    """Scale each row to length 1, in place. A row of zeros stays so."""
    matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix)).clip(1e-6)[:, None]
    return matrix


@dataclass(frozen=True, eq=False)
class WordTable:
    """The rows are whole words, or word pieces. The columns are whitened principal axes."""

    name: str  # in the model hub. A path may name a client, so it is not kept.
    has_pieces: bool = field(repr=False)
    # Compressed: the tokenizer's JSON, or the words with a line for each.
    vocabulary: bytes = field(repr=False)
    codes: Ints = field(repr=False)  # (rows, width / 2)
    row_scales: Floats = field(repr=False)

    @property
    def width(self) -> int:
        return 2 * self.codes.shape[1]

    def read_vocabulary(self) -> str:
        return _decompress(self.vocabulary)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        words = self.read_vocabulary().split("\n")
        exact = {word: row for row, word in enumerate(words)}
        # A word that is not listed takes the vector of its commonest other case.
        return {word.lower(): row for word, row in reversed(exact.items())} | exact

    @cached_property
    def _recent_pieces(self) -> dict[str, tuple[int, ...]]:
        return {}

    def _look_up(self, words: list[str]) -> list[tuple[int, ...]]:
        """Return the rows that each word is the sum of."""
        if not self.has_pieces:
            row_of = self._row_of
            rows = (row_of.get(word, row_of.get(word.lower())) for word in words)
            return [() if row is None else (row,) for row in rows]
        recent = self._recent_pieces
        found = list(map(recent.get, words))
        new = self._cut([word for word, rows in zip(words, found, strict=True) if rows is None])
        if len(recent) > _MOST_RECENT:
            recent.clear()
        recent.update(new)
        return [
            new[word] if rows is None else rows for word, rows in zip(words, found, strict=True)
        ]

    def _cut(self, words: list[str]) -> dict[str, tuple[int, ...]]:
        # A lone surrogate would stop the tokenizer, and some mark a word's start by its space.
        spelled = [" " + word[:_LONGEST_WORD].encode(errors="replace").decode() for word in words]
        tokenizer = _open_tokenizer(self.vocabulary)
        found = tokenizer.encode(spelled, is_pretokenized=True, add_special_tokens=False)
        ids, word_of = np.array(found.ids, np.int64), np.array(found.word_ids, np.int64)
        rows = tuple(ids[ids < len(self.codes)].tolist())
        edges = word_of[ids < len(self.codes)].searchsorted(np.arange(len(words) + 1)).tolist()
        places = zip(words, pairwise(edges), strict=True)
        return {word: rows[start:end][:_MOST_PIECES] for word, (start, end) in places}

    def embed(self, words: list[str]) -> Floats:
        """Return (words, width): the sum of each word's pieces, with length 1; or zeros."""
        vectors = np.zeros((len(words), self.width), np.float32)
        add_packed_rows(self.codes, self.row_scales, *Ragged.of(self._look_up(words)), vectors)
        return unit_rows(vectors)

    def to_contents(self) -> Contents:
        arrays = {
            "vocabulary": np.frombuffer(self.vocabulary, np.uint8),
            "codes": self.codes.ravel(),
            "row_scales": self.row_scales.astype(np.float16),
        }
        return Contents({"name": self.name, "has_pieces": self.has_pieces}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, arrays = contents
        scales = arrays["row_scales"].astype(np.float32)
        codes = arrays["codes"].astype(np.uint8, copy=False).reshape(len(scales), -1)
        require(scales.ndim == 1 and np.isfinite(scales).all() and codes.size > 0, "vectors")
        vocabulary = arrays["vocabulary"].tobytes()
        return cls(str(header["name"]), bool(header["has_pieces"]), vocabulary, codes, scales)


def _decompress(vocabulary: bytes) -> str:
    return zlib.decompressobj().decompress(vocabulary, _LARGEST_VOCABULARY).decode()


@lru_cache(maxsize=4)
def _open_tokenizer(vocabulary: bytes) -> "Tokenizer":
    return read_tokenizer(_decompress(vocabulary))
