"""Attributes of tokens by templates, hashed in kernels to 63 bits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from structlat.io.model_file import Contents, all_of, require
from structlat.io.sentences import Sentences, Token, TokenColumns, token_width
from structlat.kernels import attributes as kernels
from structlat.kernels.layouts import RAW, SHORT_SHAPE
from structlat.kernels.tagging import Tokens
from structlat.ragged import Array, Ragged, cache_aligned
from structlat.tagging.templates import (
    NEARBY,
    Atom,
    Template,
    apply_view,
    default_templates,
    few_templates,
    lower_of,
    shape_of,
)
from structlat.tagging.tokenizer import Tokenizer

_BLOCK = 1024  # tokens hashed at a time, whose keys fit in the second-level cache
_ASCII = 128


@dataclass
class TemplateEncoder:
    """Tokens that are strings or tuples of strings. Each template gives a token one attribute."""

    templates: list[Template]
    columns: int
    keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # each attribute's hash
    # So that attributes can be named: each one's template, then its atoms as indices of `strings`.
    origins: Array = field(default_factory=lambda: np.zeros((0, 1), np.int32))
    strings: list[str] = field(default_factory=list)
    identifiers: list[int] | None = None  # templates with the same one share their attributes

    kind: ClassVar[str] = "tokens"
    dense_size: ClassVar[int] = 0

    @classmethod
    def for_token(cls, token: Token, few_features: bool) -> Self | None:
        if not isinstance(token, str | tuple):
            return None
        columns = token_width(token)
        return cls(few_templates(columns) if few_features else default_templates(columns), columns)

    @property
    def size(self) -> int:
        return len(self.keys)

    @cached_property
    def _buckets(self) -> Array:
        return _table_of(self.keys, self.size)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """For raw text, where training was on tokens."""
        return Tokenizer.like(self.strings)

    def encode(self, sentences: Sentences) -> Tokens:
        hasher = _Hasher(self, sentences)
        numbers = np.empty(hasher.size, np.int32)
        for first, keys in hasher.blocks():
            found = np.empty(keys.shape, np.int32)
            kernels.number_keys(self._buckets, self.size, False, keys.ravel(), found.ravel())
            numbers[first : first + keys.size].reshape(-1, len(keys))[:] = found.T
        return self._tokens(numbers)

    def extended(self, sentences: Sentences) -> tuple[Self, Tokens]:
        hasher = _Hasher(self, sentences)
        numbers = np.empty(hasher.size, np.int32)
        table, count = _table_of(self.keys, self.size), self.size
        known_keys, first_seen = [self.keys], [np.zeros(0, np.int64)]
        for first, by_template in hasher.blocks():
            keys = (
                by_template.T.ravel()
            )  # attributes are numbered in the order that tokens have them
            if 3 * (count + len(keys)) > len(table):
                table = _table_of(np.concatenate(known_keys), count + len(keys))
            found = numbers[first : first + len(keys)]
            old_count, count = count, kernels.number_keys(table, count, True, keys, found)
            new = np.flatnonzero(found >= old_count)
            places = np.empty(count - old_count, np.int64)  # one where each new attribute occurs
            places[found[new] - old_count] = new
            known_keys.append(keys[places])
            first_seen.append(first + places)
        del table  # to keep the peak of memory down
        origins, strings = self._origins(np.concatenate(first_seen), hasher)
        encoder = replace(self, keys=np.concatenate(known_keys), origins=origins, strings=strings)
        return encoder, self._tokens(numbers)

    def _tokens(self, numbers: Array) -> Tokens:
        offsets = np.arange(0, len(numbers) + 1, len(self.templates))
        return Tokens(offsets, numbers, np.zeros(0, np.float32), np.zeros((0, 0), np.float32))

    def _origins(self, places: Array, hasher: "_Hasher") -> tuple[Array, list[str]]:
        """`origins` and `strings`, with the new attributes at these places of the hasher's keys."""
        index_of, cell_strings = {string: index for index, string in enumerate(self.strings)}, []
        for column, (examples, kind_of) in enumerate(hasher.distinct_cells):
            written = hasher.cells.take(examples).column(column)
            numbers = [index_of.setdefault(string, len(index_of)) for string in written]
            cell_strings.append(np.array(numbers, np.int32)[kind_of])
        spans, width = hasher.spans, 1 + max(map(len, self.templates))
        sentence_of = np.arange(len(spans) - 1).repeat(np.diff(spans))
        token, template = np.divmod(places, len(self.templates))
        origins = np.full((self.size + len(places), width), -1, np.int32)
        origins[: self.size, : self.origins.shape[1]] = self.origins
        new_origins = origins[self.size :]
        new_origins[:, 0] = template
        for index, atoms in enumerate(self.templates):
            rows = np.flatnonzero(template == index)
            sentence = sentence_of[token[rows]]
            for position, atom in enumerate(atoms, 1):
                source = hasher.anchors[atom.anchor, token[rows]] + atom.offset
                inside = (spans[sentence] <= source) & (source < spans[sentence + 1])
                new_origins[rows[inside], position] = cell_strings[atom.column][source[inside]]
        return origins, list(index_of)

    def reordered(self, order: Array) -> Self:
        return replace(self, keys=self.keys[order], origins=self.origins[order])

    def name(self, attribute: int) -> str:
        template, *values = self.origins[attribute]
        seen = [
            f"{atom}={apply_view(self.strings[value], atom) if value >= 0 else '<edge>'}"
            for atom, value in zip(self.templates[template], values, strict=False)
        ]
        return " & ".join(seen) or "bias"

    def to_contents(self) -> Contents:
        header = {"templates": self.templates, "columns": self.columns, "strings": self.strings}
        if self.identifiers:
            header |= {"identifiers": self.identifiers, "format": 2}
        return Contents(header, {"keys": self.keys, "origins": self.origins})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, arrays = contents
        templates = [
            tuple(Atom(*map(int, atom)) for atom in atoms) for atoms in header["templates"]
        ]
        columns, keys = header["columns"], arrays["keys"].astype(np.int64, copy=False)
        for atom in (atom for atoms in templates for atom in atoms):
            require(0 <= atom.column < columns and 0 <= atom.view <= SHORT_SHAPE, "templates")
            require(0 <= atom.size < 100 and abs(atom.offset) < 10_000, "templates")
            require(0 <= atom.anchor <= NEARBY, "templates")
        require(isinstance(columns, int) and keys.ndim == 1, "types")
        require(templates and keys.shape == arrays["origins"].shape[:1], "attributes")
        identifiers = header.get("identifiers")
        if identifiers is not None:
            require(all_of(int, identifiers) and len(identifiers) == len(templates), "templates")
        return cls(templates, columns, keys, arrays["origins"], header["strings"], identifiers)


class _Hasher:
    """The key of each template at each token. Its place is token * templates + template."""

    def __init__(self, encoder: TemplateEncoder, sentences: Sentences) -> None:
        templates = encoder.templates
        self.cells = cells = TokenColumns.of(sentences.tokens, encoder.columns)
        self.spans, self.size = sentences.spans, len(cells) * len(templates)
        # Atoms that differ only in their offset or anchor share the hashes of one view.
        views = list(dict.fromkeys((a.column, a.view, a.size) for t in templates for a in t))
        self._atoms = Ragged.of(
            [n for a in t for n in (views.index((a.column, a.view, a.size)), a.offset, a.anchor)]
            for t in templates
        )
        self._seeds = np.array(
            encoder.identifiers
            or [-1 if t and t[0].anchor == NEARBY else index for index, t in enumerate(templates)]
        )
        lower, shape = _cases(cells.points)
        self._hashes = np.empty((len(views), len(cells)), np.int64)
        self.distinct_cells = []
        for column in range(cells.width):
            # Text repeats its words, so each view is of the distinct ones.
            starts, ends = cells.starts[column], cells.ends[column]
            whole = np.empty(len(cells), np.int64)
            kernels.hash_views(cells.points, starts, ends, lower, shape, RAW, 0, whole)
            examples, kind_of = _distinct(whole)
            self.distinct_cells.append((examples, kind_of))
            starts, ends, distinct = starts[examples], ends[examples], whole[examples]
            for hashes, (its_column, view, size) in zip(self._hashes, views, strict=True):
                if its_column == column:
                    kernels.hash_views(
                        cells.points, starts, ends, lower, shape, view, size, distinct
                    )
                    distinct.take(kind_of, out=hashes, mode="wrap")
        self.anchors = np.arange(len(cells))[None]
        if any(atom.anchor for template in templates for atom in template):
            first_points = cells.points[cells.starts[0]]  # an empty word gives its separator
            self.anchors = _anchors(shape[first_points] == ord("X"), self.spans)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """For some whole sentences at a time: their first place, and keys (templates, tokens)."""
        spans, width = self.spans, len(self._seeds)
        atoms, atom_starts = self._atoms.values.reshape(-1, 3), self._atoms.offsets // 3
        cuts = np.unique([*spans.searchsorted(np.arange(0, spans[-1], _BLOCK)), len(spans) - 1])
        for first, last in pairwise(cuts):
            block = spans[first : last + 1]
            keys = np.empty((width, block[-1] - block[0]), np.int64)
            work = np.empty((4, keys.shape[1]), np.int64)
            kernels.template_keys(
                atoms, atom_starts, self._seeds, self._hashes, self.anchors, block, work, keys
            )
            yield block[0] * width, keys


def _anchors(is_capitalised: Array, spans: Array) -> Array:
    """(anchors, tokens): the token that each anchor stands for, or -1."""
    places = np.arange(len(is_capitalised))
    continues_name = np.zeros(len(places) + 1, bool)
    continues_name[1:-1] = is_capitalised[1:] & is_capitalised[:-1]
    continues_name[spans] = False
    starts = np.maximum.accumulate(np.where(continues_name[:-1], 0, places))
    ends = np.minimum.accumulate(np.where(continues_name[1:], len(places), places)[::-1])[::-1]
    return np.vstack([places, np.where(is_capitalised, [starts, ends, places], -1)])


def _table_of(keys: Array, capacity: int) -> Array:
    """A hash table from each key to its index."""
    table = cache_aligned((max(4 << capacity.bit_length(), kernels.BUCKET),), np.int64, np.zeros)
    kernels.number_keys(table, 0, True, keys, np.empty(len(keys), np.int32))
    return table


def _distinct(keys: Array) -> tuple[Array, Array]:
    """A place where each distinct key occurs, and which of them each key is."""
    numbers = np.empty(len(keys), np.int32)
    count = kernels.number_keys(_table_of(keys[:0], len(keys)), 0, True, keys, numbers)
    places, kind_of = np.empty(count, np.int64), numbers.astype(np.int64)
    places[kind_of] = np.arange(len(keys))
    return places, kind_of


def _cases(points: Array) -> tuple[Array, Array]:
    """By code point, the lower case and the shape of those present."""
    seen = np.zeros(max(points.max(initial=0) + 1, _ASCII), bool)
    seen[points[points >= _ASCII]] = True
    present, tables = np.flatnonzero(seen), np.zeros((2, len(seen)), np.int32)
    tables[:, :_ASCII] = _ASCII_CASES
    tables[:, present] = _cases_of(present.tolist())
    return tables[0], tables[1]


def _cases_of(points: Sequence[int]) -> list[list[int]]:
    return [[ord(view(chr(point))) for point in points] for view in (lower_of, shape_of)]


_ASCII_CASES = np.array(_cases_of(range(_ASCII)))
