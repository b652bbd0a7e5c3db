"""Attributes of tokens by templates, hashed in kernels to 63 bits."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np

from structlat.errors import StructlatError
from structlat.features.token_templates import (
    NEARBY,
    Atom,
    Template,
    lower_of,
    shape_of,
    viewed,
)
from structlat.io.column_dialect import Table
from structlat.io.model_file import require
from structlat.io.text import code_points
from structlat.kernels import attributes as kernels
from structlat.kernels.layouts import SHORT_SHAPE
from structlat.kernels.tagging import Tokens
from structlat.ragged import Array, Ragged

_BLOCK = 8192  # tokens hashed at a time
_ASCII = 128


class Characters(NamedTuple):
    """Columns of strings, as places in one text."""

    points: Array  # in NFC
    starts: Array  # (columns, tokens)
    ends: Array


@dataclass
class TemplateEncoder:
    templates: list[Template]
    columns: int
    keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    # So that attributes can be named: each one's template, then its atoms as indices of `strings`.
    origins: Array = field(default_factory=lambda: np.zeros((0, 1), np.int32))
    strings: list[str] = field(default_factory=list)

    kind: ClassVar[str] = "tokens"

    @property
    def size(self) -> int:
        return len(self.keys)

    @cached_property
    def _table(self) -> Array:
        return _table_of(self.keys, self.size)

    def encode(self, tokens: list[Any], spans: Array) -> Tokens:
        return self._numbered(_characters(self._cells(tokens), self.columns), spans, None)[0]

    def encode_table(self, table: Table) -> Tokens:
        own = slice(self.columns)
        text = Characters(table.points, table.starts[own], table.ends[own])
        return self._numbered(text, table.spans, None)[0]

    def extended(self, tokens: list[Any], spans: Array) -> tuple["TemplateEncoder", Tokens]:
        cells, first_seen = self._cells(tokens), [np.zeros(0, np.int64)]
        encoded, keys, anchors = self._numbered(_characters(cells, self.columns), spans, first_seen)
        token, template = np.divmod(np.concatenate(first_seen), len(self.templates))
        number = {string: index for index, string in enumerate(self.strings)}
        columns = (cells[column :: self.columns] for column in range(self.columns))
        values = [
            np.array([number.setdefault(v, len(number)) for v in c], np.int32) for c in columns
        ]
        origins = np.full((len(keys), 1 + max(map(len, self.templates))), -1, np.int32)
        origins[: self.size, : self.origins.shape[1]] = self.origins
        origins[self.size :, 0] = template
        sentence = spans.searchsorted(token, "right") - 1
        for index, atoms in enumerate(self.templates):
            own = np.flatnonzero(template == index)
            for place, atom in enumerate(atoms, 1):
                at = anchors[atom.anchor, token[own]] + atom.offset
                inside = (spans[sentence[own]] <= at) & (at < spans[sentence[own] + 1])
                origins[self.size + own[inside], place] = values[atom.column][at[inside]]
        return replace(self, keys=keys, origins=origins, strings=list(number)), encoded

    def _cells(self, tokens: list[Any]) -> list[str]:
        """The strings of all tokens, row by row."""
        kinds = set(map(type, tokens))
        if self.columns == 1 and all(issubclass(kind, str) for kind in kinds):
            return tokens
        if all(issubclass(kind, tuple | list) for kind in kinds) and set(map(len, tokens)) <= {
            self.columns
        }:
            return list(chain.from_iterable(tokens))
        odd = next(t for t in tokens if not isinstance(t, tuple | list) or len(t) != self.columns)
        wanted = "a string" if self.columns == 1 else f"a tuple of {self.columns} strings"
        raise StructlatError(f"each token must be {wanted}, not {odd!r:.60}")

    def _anchors(self, text: Characters, shape: Array, spans: Array) -> Array:
        """(anchors, tokens): the token that each anchor stands for, or -1."""
        places = np.arange(spans[-1])
        if not any(atom.anchor for atoms in self.templates for atom in atoms):
            return places[None]
        named = shape[text.points[text.starts[0]]] == ord("X")  # an empty word gives its separator
        joined = np.zeros(len(places) + 1, bool)
        joined[1:-1], joined[spans] = named[1:] & named[:-1], False
        starts = np.maximum.accumulate(np.where(joined[:-1], 0, places))
        ends = np.minimum.accumulate(np.where(joined[1:], len(places), places)[::-1])[::-1]
        return np.vstack([places, np.where(named, [starts, ends, places], -1)])

    def _numbered(
        self, text: Characters, spans: Array, first_seen: list[Array] | None
    ) -> tuple[Tokens, Array, Array]:
        """Also every key, and the anchors. With `first_seen`, new attributes are added, and it
        gets the place of each."""
        views = list(dict.fromkeys(atom[1:4] for atoms in self.templates for atom in atoms))
        atoms = Ragged.of(
            [n for a in atoms for n in (views.index(a[1:4]), a.offset, a.anchor)]
            for atoms in self.templates
        )
        width, count, grow = len(self.templates), self.size, first_seen is not None
        hashes = np.empty((len(views), spans[-1]), np.int64)
        lower, shape = _cases(text.points)
        for row, (column, view, size) in enumerate(views):
            cells = text.starts[column], text.ends[column]
            kernels.hash_views(text.points, *cells, lower, shape, view, size, hashes[row])
        anchors = self._anchors(text, shape, spans)
        seeds = np.array(
            [-1 if t and t[0].anchor == NEARBY else i for i, t in enumerate(self.templates)]
        )
        numbers, known = np.empty(spans[-1] * width, np.int32), [self.keys]
        table = _table_of(self.keys, self.size) if grow else self._table
        cuts = np.unique([*spans.searchsorted(np.arange(0, spans[-1], _BLOCK)), len(spans) - 1])
        for first, last in zip(cuts, cuts[1:], strict=False):
            block = spans[first : last + 1]
            keys = np.empty((block[-1] - block[0], width), np.int64)
            kernels.template_keys(
                atoms.values.reshape(-1, 3), atoms.offsets // 3, seeds, hashes, anchors, block, keys
            )
            if grow and 3 * (count + keys.size) > 2 * len(table):
                table = _table_of(np.concatenate(known), count + keys.size)
            found = numbers[block[0] * width : block[-1] * width]
            before, count = count, kernels.number_keys(table, count, grow, keys.ravel(), found)
            if first_seen is not None:
                fresh = np.flatnonzero(found >= before)
                places = np.empty(count - before, np.int64)
                places[found[fresh] - before] = fresh
                known.append(keys.ravel()[places])
                first_seen.append(places + block[0] * width)
        offsets, nothing = np.arange(spans[-1] + 1) * width, np.zeros((0, 0), np.float32)
        every = np.concatenate(known) if grow else self.keys
        return Tokens(offsets, numbers, nothing.ravel(), nothing), every, anchors

    def reordered(self, order: Array) -> "TemplateEncoder":
        return replace(self, keys=self.keys[order], origins=self.origins[order])

    def name(self, attribute: int) -> str:
        template, *values = self.origins[attribute]
        seen = [
            f"{atom}={viewed(self.strings[value], atom) if value >= 0 else '<edge>'}"
            for atom, value in zip(self.templates[template], values, strict=False)
        ]
        return " & ".join(seen) or "bias"

    def parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header = {
            "kind": self.kind,
            "templates": self.templates,
            "columns": self.columns,
            "strings": self.strings,
        }
        return header, {"keys": self.keys, "origins": self.origins}

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: dict[str, Array]) -> "TemplateEncoder":
        templates = [
            tuple(Atom(*map(int, atom)) for atom in atoms) for atoms in header["templates"]
        ]
        columns, keys = header["columns"], arrays["keys"].astype(np.int64, copy=False)
        for atom in (atom for atoms in templates for atom in atoms):
            require(0 <= atom.column < columns and 0 <= atom.view <= SHORT_SHAPE, "templates")
            require(
                0 <= atom.size < 100 and abs(atom.offset) < 10_000 and 0 <= atom.anchor <= NEARBY,
                "templates",
            )
        require(isinstance(columns, int) and keys.ndim == 1, "types")
        require(templates and keys.shape == arrays["origins"].shape[:1], "attributes")
        return cls(templates, columns, keys, arrays["origins"], header["strings"])


def _table_of(keys: Array, room: int) -> Array:
    table = np.zeros((2 << room.bit_length(), 2), np.int64)
    kernels.number_keys(table, 0, True, keys, np.empty(len(keys), np.int32))
    return table


def _characters(cells: list[str], columns: int) -> Characters:
    try:
        text = "\0".join(cells)
    except TypeError:
        odd = next(cell for cell in cells if not isinstance(cell, str))
        raise StructlatError(f"a token's columns must be strings, not {odd!r:.60}") from None
    if not unicodedata.is_normalized("NFC", text):
        return _characters([unicodedata.normalize("NFC", cell) for cell in cells], columns)
    points = code_points(text + "\0")
    ends = np.flatnonzero(points == 0)
    if len(ends) != len(cells):  # some have a NUL of their own
        ends = np.cumsum([len(cell) + 1 for cell in cells], dtype=np.int64) - 1
    starts = np.append(-1, ends)[:-1] + 1
    return Characters(points, *(own.reshape(-1, columns).T.copy() for own in (starts, ends)))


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
