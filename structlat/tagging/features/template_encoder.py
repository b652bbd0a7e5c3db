"""Attributes of tokens by templates, hashed in kernels to 63 bits."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.tags.sentences import Sentences, Token, TokenColumns, token_width
from structlat.kernels import attributes as kernels
from structlat.kernels.attributes import TemplateArrays
from structlat.kernels.layouts import LOWER, RAW, SHORT_SHAPE
from structlat.kernels.tagging import Tokens
from structlat.parallel import index_blocks
from structlat.ragged import Bools, Floats, Ints, offsets_of
from structlat.tagging.features.encoders import merge_shared, sparse_tokens
from structlat.tagging.features.template_keys import (
    HashedTokens,
    View,
    derive_keys,
    key_table,
    template_arrays,
    views_of,
)
from structlat.tagging.features.templates import (
    NEARBY,
    Atom,
    Template,
    apply_view,
    default_templates,
    few_templates,
    stand_in,
)
from structlat.tagging.raw_text.tokenizer import Tokenizer

_BLOCK = 2048  # tokens whose new attributes are numbered at a time
_RARE = -2  # in `origins`, where -1 is past the edge of the sentence


@dataclass(frozen=True)
class TemplateEncoder:
    """Tokens that are strings or tuples of strings. Each template gives a token one attribute."""

    templates: list[Template]
    columns: int
    keys: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # each attribute's hash
    # So that attributes can be named: each one's template, then its atoms as indices of `strings`.
    origins: Ints = field(default_factory=lambda: np.zeros((0, 1), np.int32))
    strings: list[str] = field(default_factory=list)
    identifiers: list[int] | None = None  # templates with the same one share their attributes
    # Which attributes may be saved as text. None means all, in a model that never hashed any.
    is_shared: Bools | None = None
    word_tokenizer: Tokenizer | None = None  # made while `strings` still had every word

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
    def _table(self) -> Ints:
        return key_table(self.keys, self.size)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokeniser for raw text, where training was on tokens."""
        return self.word_tokenizer or Tokenizer.like(self.strings, self.strings)

    @cached_property
    def _views(self) -> list[View]:
        return views_of(self.templates)

    @cached_property
    def _seeded(self) -> list[tuple[Template, int]]:
        seeds = self.identifiers or [
            -1 if t and t[0].anchor == NEARBY else index for index, t in enumerate(self.templates)
        ]
        return list(zip(self.templates, seeds, strict=True))

    @cached_property
    def _every_template(self) -> TemplateArrays:
        return template_arrays(self._seeded, self._views)

    @cached_property
    def _template_groups(self) -> list[TemplateArrays]:
        """The templates that read only the token itself, those for names, and the rest."""
        own, of_names, others = groups = [list[tuple[Template, int]]() for _ in range(3)]
        for atoms, seed in self._seeded:
            group = others if any(atom.offset for atom in atoms) else own
            (of_names if any(atom.anchor for atom in atoms) else group).append((atoms, seed))
        return [template_arrays(group, self._views) for group in groups]

    def _hash(self, sentences: Sentences) -> HashedTokens:
        cells = TokenColumns.of(sentences.tokens, self.columns)
        return HashedTokens(cells, sentences.spans, self._views)

    def _look_up(self, hashed: HashedTokens, templates: TemplateArrays, tokens: Ints) -> Tokens:
        return _as_tokens(hashed.numbers(templates, tokens, self._table))

    def encode(self, sentences: Sentences) -> Tokens:
        hashed = self._hash(sentences)
        return self._look_up(hashed, self._every_template, np.arange(len(hashed.cells)))

    def emissions(
        self, sentences: Sentences, score: Callable[[Tokens, Floats | None], Floats]
    ) -> Floats:
        """Return what `score(encode(sentences), None)` gives, in about half the time.

        `score` adds to the emissions that it is given, or else makes new ones. Templates that read
        only the token are scored once for each distinct one, and those of names only in names.
        """
        hashed, (own, of_names, others) = self._hash(sentences), self._template_groups
        distinct, in_names = hashed.distinct_tokens(), np.flatnonzero(hashed.anchors[NEARBY] >= 0)
        by_kind = score(self._look_up(hashed, own, distinct.examples), None)
        emission = by_kind.take(distinct.kind_of, 0)
        emission[in_names] = score(self._look_up(hashed, of_names, in_names), emission[in_names])
        return score(self._look_up(hashed, others, np.arange(len(emission))), emission)

    def extend(self, sentences: Sentences) -> tuple[Self, Tokens]:
        hashed = self._hash(sentences)
        size, width = len(hashed.cells), len(self.templates)
        # Many templates give a token nothing. The array's untouched end takes no memory.
        numbers, counts, filled = np.empty(size * width, np.int32), np.empty(size, np.int32), 0
        table, count = key_table(self.keys, self.size), self.size
        known_keys, first_seen = [self.keys], [np.zeros(0, np.int64)]
        for tokens in index_blocks(size, _BLOCK):
            keys = hashed.keys(self._every_template, tokens).ravel()  # numbered token by token
            if 3 * (count + len(keys)) > len(table):
                del table  # before a larger one is made
                table = key_table(np.concatenate(known_keys), count + len(keys))
            first, found = tokens[0] * width, np.empty(len(keys), np.int32)
            old_count, count = count, kernels.number_keys(table, count, keys, found)
            new = np.flatnonzero(found >= old_count)
            places = np.empty(count - old_count, np.int64)  # one where each new attribute occurs
            places[found[new] - old_count] = new
            known_keys.append(keys[places])
            first_seen.append(first + places)
            counts[tokens] = np.count_nonzero(found.reshape(-1, width) >= 0, 1)
            found = found[found >= 0]
            numbers[filled : filled + len(found)], filled = found, filled + len(found)
        del table  # to keep the peak of memory down
        keys, places = np.concatenate(known_keys), np.concatenate(first_seen)
        del known_keys, first_seen
        origins, strings = self._find_origins(places, hashed)
        encoder = replace(self, keys=keys, origins=origins, strings=strings)
        return encoder, sparse_tokens(offsets_of(counts), numbers[:filled])

    def _find_origins(self, places: Ints, hashed: HashedTokens) -> tuple[Ints, list[str]]:
        """Return `origins` and `strings`, with new attributes at token * templates + template."""
        index_of, cell_strings = {string: index for index, string in enumerate(self.strings)}, []
        for column, (examples, kind_of) in enumerate(hashed.columns):
            written = hashed.cells.take(examples).column(column)
            numbers = [index_of.setdefault(string, len(index_of)) for string in written]
            cell_strings.append(np.array(numbers, np.int32)[kind_of])
        template = (places % len(self.templates)).astype(np.int32)
        width = 1 + max(map(len, self.templates))
        origins = np.full((self.size + len(places), width), -1, self._narrowest(len(index_of)))
        origins[: self.size, : self.origins.shape[1]] = self.origins
        new_origins = origins[self.size :]
        new_origins[:, 0] = template
        for index, atoms in enumerate(self.templates):
            rows = np.flatnonzero(template == index)
            tokens = places[rows] // len(self.templates)
            first, last = hashed.edges.take(tokens, 1)
            for position, atom in enumerate(atoms, 1):
                source = hashed.anchors[atom.anchor][tokens] + atom.offset
                inside = (first <= source) & (source <= last)
                new_origins[rows[inside], position] = cell_strings[atom.column][source[inside]]
        return origins, list(index_of)

    def _narrowest(self, strings: int) -> type[np.signedinteger]:
        """Return the type for `origins`, which is most of an encoder's memory."""
        return np.int16 if max(strings, len(self.templates)) < 1 << 15 else np.int32

    def reorder(self, order: Ints) -> Self:
        is_shared = None if self.is_shared is None else self.is_shared[order]
        origins = self.origins.take(order, 0)
        return replace(self, keys=self.keys[order], origins=origins, is_shared=is_shared)

    def name(self, attribute: int) -> str:
        template, *values = self.origins[attribute]
        atoms = self.templates[template]
        if _RARE in values:
            return f"{' & '.join(map(str, atoms))}=<rare {int(self.keys[attribute]) % 2**64:016x}>"
        seen = [
            f"{atom}={apply_view(self.strings[value], atom) if value >= 0 else '<edge>'}"
            for atom, value in zip(atoms, values, strict=False)
        ]
        return " & ".join(seen) or "bias"

    def share(self, is_shared: Bools) -> Self:
        """Return an encoder that may also save these attributes as text."""
        is_shared, tokenizer = merge_shared(self.is_shared, is_shared), None
        if self.columns == 1:
            alone = [n for n, atoms in enumerate(self.templates) if _is_a_whole_word(atoms)]
            rows = self.origins[is_shared & np.isin(self.origins[:, 0], alone)]
            words = [self.strings[n] for n in np.unique(rows[:, 1:]).tolist() if n >= 0]
            tokenizer = Tokenizer.like(self.strings, words)
        return replace(self, is_shared=is_shared, word_tokenizer=tokenizer)

    def _without_rare_text(self) -> Self:
        """Return an encoder whose strings are sorted, and show only what shared attributes see."""
        if self.is_shared is None:
            return self
        views = list({Atom(0, 0, a.view, a.size) for atoms in self.templates for a in atoms})
        view_of = np.full((len(self.templates), self.origins.shape[1] - 1), -1)
        for row, atoms in zip(view_of, self.templates, strict=True):
            row[: len(atoms)] = [views.index(Atom(0, 0, atom.view, atom.size)) for atom in atoms]
        origins, count = self.origins.copy(), len(views)
        origins[~self.is_shared, 1:] = _RARE
        columns = []  # for each place in a template, the attributes that name a string, and as what
        for cells, views_here in zip(origins.T[1:], view_of.astype(np.int16).T, strict=True):
            its_view = views_here[origins[:, 0]]
            cells[its_view < 0] = -1
            columns.append(
                (cells >= 0, cells[cells >= 0].astype(np.int64) * count + its_view[cells >= 0])
            )
        new_index = np.zeros(len(self.strings) * count, np.int32)
        for _, seen in columns:
            new_index[seen] = 1
        pairs = np.flatnonzero(new_index)
        shown = [stand_in(self.strings[n // count], views[n % count]) for n in pairs.tolist()]
        index_of = {string: index for index, string in enumerate(sorted(set(shown)))}
        new_index[pairs] = [index_of[string] for string in shown]
        origins = origins.astype(self._narrowest(len(index_of)), copy=False)
        for place, (is_named, seen) in enumerate(columns, 1):
            origins[is_named, place] = new_index[seen]
        return replace(self, origins=origins, strings=list(index_of))

    def to_contents(self) -> Contents:
        saved = self._without_rare_text()
        header = {
            "templates": self.templates,
            "identifiers": self.identifiers,
            "columns": self.columns,
            "strings": saved.strings,
            "hashes_rare_attributes": self.is_shared is not None,
            "tokenizer": self.word_tokenizer and asdict(self.word_tokenizer),
        }
        # A key is the larger part of an attribute, and most follow from the text that names them.
        is_derived = saved._derive_keys() == self.keys
        arrays = {
            "keys": self.keys[~is_derived],
            "is_derived": np.packbits(is_derived),
            "origins": saved.origins,
        }
        return Contents(header, arrays)

    def _derive_keys(self) -> Ints:
        return derive_keys(self._every_template, self._views, self.origins, self.strings)

    def sorted_order(self) -> Ints:
        """List the attributes by template and then by text, which is the order that packs best."""
        return np.lexsort([self.keys, *self._without_rare_text().origins.T[::-1]])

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
        origins, strings = arrays["origins"], header["strings"]
        is_derived = np.unpackbits(arrays["is_derived"], count=len(origins)).view(bool)
        require(templates and len(keys) == np.count_nonzero(~is_derived), "attributes")
        if (identifiers := header["identifiers"]) is not None:
            require(all_of(int, identifiers) and len(identifiers) == len(templates), "templates")
        is_shared = np.ones(len(origins), bool) if header["hashes_rare_attributes"] else None
        tokenizer = Tokenizer.from_patterns(**header["tokenizer"]) if header["tokenizer"] else None
        encoder = cls(templates, columns, keys, origins, strings, identifiers, is_shared, tokenizer)
        if not is_derived.any():
            return encoder
        require(origins.dtype in (np.int16, np.int32), "origins")
        require(origins.ndim == 2 and origins.shape[1] > max(map(len, templates)), "origins")
        require(0 <= origins[:, 0].min() <= origins[:, 0].max() < len(templates), "origins")
        require(origins[:, 1:].max(initial=-1) < len(strings), "origins")
        every_key = encoder._derive_keys()
        every_key[~is_derived] = keys
        return replace(encoder, keys=every_key)


def _is_a_whole_word(atoms: Template) -> bool:
    return len(atoms) == 1 and atoms[0].view in (RAW, LOWER)


def _as_tokens(numbers: Ints) -> Tokens:
    """Take the attributes' numbers, (tokens, templates)."""
    return sparse_tokens(np.arange(len(numbers) + 1) * numbers.shape[1], numbers.ravel())
