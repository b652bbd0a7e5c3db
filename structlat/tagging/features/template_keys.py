"""The 63-bit key of each template at each token."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structlat.io.tags.sentences import TokenColumns
from structlat.kernels import attributes as kernels
from structlat.kernels.attributes import HashedText, TemplateArrays
from structlat.kernels.layouts import RAW
from structlat.ragged import Ints, Ragged, cache_aligned
from structlat.tagging.features.templates import Atom, Template, lower_of, shape_of

_ASCII = 128
_BLOCK = 264  # tokens whose keys stay in the cache; at a power of two, their rows would collide

View = tuple[int, int, int]  # an atom's column, view and size


def _view_of(atom: Atom) -> View:
    return atom.column, atom.view, atom.size


def views_of(templates: Sequence[Template]) -> list[View]:
    """Atoms that differ only in their offset or anchor share the hashes of one view."""
    return list(dict.fromkeys(_view_of(atom) for template in templates for atom in template))


def template_arrays(seeded: Sequence[tuple[Template, int]], views: list[View]) -> TemplateArrays:
    distinct = dict.fromkeys(atom for atoms, _ in seeded for atom in atoms)
    number = {atom: index for index, atom in enumerate(distinct)}
    fields = [(views.index(_view_of(a)), a.column, a.offset, a.anchor) for a in distinct]
    members = Ragged.of([number[atom] for atom in atoms] for atoms, _ in seeded)
    seeds = np.array([seed for _, seed in seeded], np.int64)
    return TemplateArrays(np.array(fields, np.int32).reshape(-1, 4), *members, seeds)


class Distinct(NamedTuple):
    """The distinct values of an array, in the order that they first occur."""

    examples: Ints  # a place where each occurs
    kind_of: Ints  # by place: which of them it holds

    @classmethod
    def of(cls, keys: Ints) -> "Distinct":
        """The keys must be hashes, since their own bits place them in a table."""
        table = np.zeros(2 << len(keys).bit_length(), np.int32)
        found, examples = np.empty((2, len(keys) + 1), np.int64)
        kind_of = np.empty(len(keys), np.int32)
        count = kernels.number_distinct(keys, table, found, examples, kind_of)
        return cls(examples[1 : count + 1].copy(), kind_of)


class HashedTokens:
    """Text repeats its words, so each view is hashed only for the distinct cells of its column."""

    def __init__(self, cells: TokenColumns, spans: Ints, views: list[View]) -> None:
        self.cells, self.columns = cells, list[Distinct]()
        lower, shape = _cases(cells.points)

        def hashed(starts: Ints, ends: Ints, view: int, size: int, hashes: Ints) -> Ints:
            kernels.hash_views(cells.points, starts, ends, lower, shape, view, size, hashes)
            return hashes

        for starts, ends in zip(cells.starts, cells.ends, strict=True):
            self.columns.append(Distinct.of(hashed(starts, ends, RAW, 0, np.empty_like(starts))))
        most = max(len(column.examples) for column in self.columns)
        by_view = np.empty((len(views), most), np.int64)
        for hashes, (column, view, size) in zip(by_view, views, strict=True):
            examples = self.columns[column].examples
            places = cells.starts[column][examples], cells.ends[column][examples]
            hashed(*places, view, size, hashes[: len(examples)])
        kinds = np.array([column.kind_of for column in self.columns])
        first_points = cells.points[cells.starts[0]]  # an empty word gives its separator
        self.anchors = np.empty((4, len(cells)), np.int64)
        self.edges = np.empty((2, len(cells)), np.int64)  # of each token's sentence
        kernels.find_anchors(shape[first_points] == ord("X"), spans, self.anchors, self.edges)
        self._text = HashedText(by_view, kinds, self.anchors, self.edges)

    def distinct_tokens(self) -> Distinct:
        found, *others = self.columns
        for column in others:
            pairs = (found.kind_of.astype(np.int64) << 32) + column.kind_of + 1
            found = Distinct.of(pairs * 0x2545F4914F6CDD1D)  # odd, so it spreads and merges none
        return found

    def keys(self, templates: TemplateArrays, tokens: Ints) -> Ints:
        """Return the keys, (tokens, templates)."""
        keys = np.empty((len(tokens), len(templates.seeds)), np.int64)
        kernels.template_keys(templates, self._text, tokens, *_allocate_work(templates), keys)
        return keys

    def numbers(self, templates: TemplateArrays, tokens: Ints, table: Ints) -> Ints:
        """Return each key's number in a `key_table`, or -1, as (tokens, templates)."""
        numbers = np.empty((len(tokens), len(templates.seeds)), np.int32)
        work = _allocate_work(templates)
        kernels.known_attributes(templates, self._text, tokens, table, *work, numbers)
        return numbers


def derive_keys(
    templates: TemplateArrays, views: list[View], origins: Ints, strings: list[str]
) -> Ints:
    """Return the keys that attributes have if their origins tell all. Some will be wrong."""
    cells = TokenColumns.of(strings, 1)
    cases, hashes = _cases(cells.points), np.empty((len(views), len(strings)), np.int64)
    for row, (_, view, size) in zip(hashes, views, strict=True):
        kernels.hash_views(cells.points, cells.starts[0], cells.ends[0], *cases, view, size, row)
    keys = np.empty(len(origins), np.int64)
    kernels.keys_of_origins(templates, hashes, origins, keys)
    return keys


def _allocate_work(templates: TemplateArrays) -> tuple[Ints, Ints]:
    """Allocate a block's rows, one for each atom and three for anchors and edges, and its keys."""
    keys = np.empty(_BLOCK * len(templates.seeds) + kernels.AHEAD, np.int64)
    return np.empty((len(templates.atoms) + 3, _BLOCK), np.int64), keys


def key_table(keys: Ints, capacity: int) -> Ints:
    """Build a hash table from each key to its index."""
    table = cache_aligned((max(4 << capacity.bit_length(), kernels.BUCKET),), np.int64, np.zeros)
    kernels.number_keys(table, 0, keys, np.empty(len(keys), np.int32))
    return table


def _cases(points: Ints) -> tuple[Ints, Ints]:
    """Return tables, by code point, of the lower case and the shape of the points present."""
    highest = points.max(initial=0)
    if highest < _ASCII:
        return _ASCII_CASES[0], _ASCII_CASES[1]
    seen = np.zeros(highest + 1, bool)
    seen[points[points >= _ASCII]] = True
    present, tables = np.flatnonzero(seen), np.zeros((2, len(seen)), np.int32)
    tables[:, :_ASCII] = _ASCII_CASES
    tables[:, present] = _cases_of(present.tolist())
    return tables[0], tables[1]


def _cases_of(points: Sequence[int]) -> list[list[int]]:
    return [[ord(view(chr(point))) for point in points] for view in (lower_of, shape_of)]


_ASCII_CASES = np.array(_cases_of(range(_ASCII)), np.int32)
