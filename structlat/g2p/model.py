"""What G2P learns from a lexicon: its alphabet, candidate readings, features and weights."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from structlat import old_pickles
from structlat.g2p.alphabet import EDGE, Alphabet, Spellings
from structlat.g2p.em_alignment import reading_lengths
from structlat.g2p.structure import context_keys
from structlat.g2p.templates import BARE_LETTER, group_of, is_valid
from structlat.g2p.weight_table import Rows
from structlat.io.models.model_file import Contents, all_of, require
from structlat.kernels import transducer as kernels
from structlat.kernels.intrinsics import LANES
from structlat.kernels.layouts import ORDER, SLOT_BITS, SOUNDS, TRAIT
from structlat.kernels.rows import copy_weights, locate
from structlat.parallel import Map
from structlat.ragged import Array, Ragged, offsets_of
from structlat.search.paths import terminated

Pronunciation = Sequence[str]

MAX_SLOTS = (1 << SLOT_BITS) - 1
_SHARED_SIZE = 1 << 18
_COMMON = 8  # a context seen this often gets weights for outputs that it was never seen with
_ALPHABET_FIELDS = ("letters", "phones", "cased", "mark")
_INITIAL_SCALE = 0.07  # a new model's weights are this times the log-probabilities of readings
_BLOCK = 512  # words hashed at a time


@dataclass
class TransducerModel:
    templates: Array
    alphabet: Alphabet = field(default_factory=Alphabet)
    readings: list[tuple[int, ...]] = field(default_factory=lambda: [()])  # last phone first
    slots: list[list[int]] = field(default_factory=lambda: [[0]])  # each letter's readings
    shared_size: int = _SHARED_SIZE
    table: Array = field(default_factory=lambda: Rows(*np.zeros((2, 0), np.uint32)).table()[0])
    weights: Array = field(default_factory=lambda: np.zeros(_SHARED_SIZE, np.float32))

    def __setstate__(self, state: dict[str, object]) -> None:
        old_pickles.restore_state(self, state)
        if self.table.ndim == 2:  # a list of (key, mask, start), with a machine of fewer fields
            vars(self).pop("machine", None)
            self.table = Rows(*self.table[self.table[:, 0] != 0, :2].T.copy()).table()[0]

    @cached_property
    def machine(self) -> kernels.Machine:
        slots, readings = Ragged.of(self.slots), Ragged.of(self.readings)
        traits = [(r, r[:1], r[-1:], self.alphabet.outline(r)) for r in self.readings]
        sounds = int(np.bitwise_or.reduce(self.templates[:, SOUNDS]))
        # Small codes keep the weights of one context within a few cache lines of each other.
        codes = np.array([_first_seen(column) for column in zip(*traits, strict=True)], np.int32)
        edges = np.array([(r[0], r[-1]) if r else (kernels.SILENT,) * 2 for r in self.readings])
        return kernels.Machine(
            slot_start=slots.offsets,
            slot_reading=slots.values,
            slot_traits=codes.take(slots.values, 1),
            slot_edges=np.pad(edges[slots.values], ((0, LANES), (0, 0))).T.astype(np.int32, "C"),
            reading_start=readings.offsets,
            reading_phones=readings.values,
            phone_facts=self.alphabet.phone_facts.astype(np.int64),
            templates=self.templates,
            groups=group_of(self.templates).searchsorted(np.arange(5)),
            table=self.table,
            shared_size=self.shared_size,
            longest_order=int(self.templates[:, ORDER].max()),
            sounds_seen=sounds,
        )

    def extended(
        self, words: Sequence[str], pronunciations: Sequence[Pronunciation], mapper: Map = map
    ) -> tuple["TransducerModel", Array]:
        """A model that keeps these weights and has room for the given entries.

        Also returns a first alignment: a slot for each letter of `encode_words(words)`, or -1 for
        a reading that its letter had no slot left for.
        """
        old = self.alphabet
        alphabet = dataclasses.replace(old, letters=list(old.letters), phones=list(old.phones))
        alphabet.extend(words, pronunciations)
        spellings = alphabet.encode_words(words)
        model = dataclasses.replace(self, alphabet=alphabet)
        alignment = model._add_readings(spellings, alphabet.encode_phones(pronunciations), mapper)
        letters, slots = spellings.letters.values, np.maximum(alignment, 0)
        keys = model._row_keys(spellings, slots, np.arange(model.machine.groups[3]), mapper)
        choices = np.diff(model.machine.slot_start)[letters]
        # A letter with one candidate needs no static weights, but states pass through it.
        keys[: model.machine.groups[1], choices == 1] = 0
        with_rows = np.flatnonzero(self.templates[:, TRAIT] < 0)
        seen = partial(Rows.seen, slots=slots, slot_counts=choices, common=_COMMON)
        parts = list(mapper(seen, map(keys.__getitem__, with_rows)))
        bare = keys[self.templates.tolist().index(list(BARE_LETTER))].copy()
        del keys
        rows = Rows.union([Rows.of(self.table), *parts])
        table, count = rows.table()
        weights, shared = np.zeros(self.shared_size + count, np.float32), self.shared_size
        if self.weights.any():
            weights[:shared] = self.weights[:shared]
            copy_weights(*Rows.of(self.table), self.weights[shared:], table, weights[shared:])
        else:
            # From zero the first alignments would be arbitrary, and stray from those with features.
            found = np.empty(len(bare), np.int64)
            locate(table, bare, slots, found)
            found, letters = found[found >= 0], letters[found >= 0]
            shares = np.bincount(found)[found] / np.bincount(letters)[letters]
            weights[shared + found] = _INITIAL_SCALE * np.log(shares)
        return dataclasses.replace(model, table=table, weights=weights), alignment

    def _add_readings(self, spellings: Spellings, phones: Ragged, mapper: Map) -> Array:
        """Align the words by EM, and give each letter a slot for each reading that it has there.

        Returns the slot of each letter of `spellings`, or -1 where there was none left.
        """
        letters, spans = spellings.letters
        is_letter = letters != EDGE
        without_edges = Ragged(letters[is_letter], spans - np.arange(len(spans)))
        lengths = np.zeros(len(letters), np.int64)
        lengths[is_letter] = reading_lengths(without_edges, phones, mapper)
        # A hash of each letter with its phones finds the distinct pairs without a Python loop.
        ends, hashes = lengths.cumsum(), letters.astype(np.int64)
        for back in range(1, lengths.max() + 1):
            emits = np.flatnonzero(lengths >= back)
            phone = phones.values[ends[emits] - back]
            hashes[emits] = hashes[emits] * 0x100000001B3 ^ (phone + 1) << 24
        _, first, pair, counts = np.unique(
            hashes, return_index=True, return_inverse=True, return_counts=True
        )
        number = {reading: index for index, reading in enumerate(self.readings)}
        new_letters = len(self.alphabet.letters) - len(self.slots)
        self.slots = [list(readings) for readings in self.slots] + [[] for _ in range(new_letters)]
        slot_of = np.empty(len(first), np.int64)
        for index in np.argsort(-counts, kind="stable"):
            at = first[index]
            emitted = tuple(phones.values[ends[at] - lengths[at] : ends[at]].tolist())
            reading = number.setdefault(emitted, len(number))
            slots = self.slots[letters[at]]
            if reading not in slots and len(slots) < MAX_SLOTS:
                slots.append(reading)
            slot_of[index] = slots.index(reading) if reading in slots else -1
        self.readings = list(number)
        return slot_of[pair]

    def _row_keys(self, spellings: Spellings, slots: Array, wanted: Array, mapper: Map) -> Array:
        """(wanted templates, letters): the key of each row that the aligned words use."""
        machine, (letters, spans) = self.machine, spellings.letters
        used = np.empty((len(wanted), len(letters)), np.uint32)

        def fill(word: int) -> None:
            block = spans[word : word + _BLOCK + 1]
            steps, local = slice(block[0], block[-1]), block - block[0]
            keys = context_keys(self.templates, spellings.views[:, steps], local)
            rows = np.empty((machine.groups[3], local[-1]), np.uint32)
            kernels.path_rows(machine, keys, letters[steps], local, slots[steps], rows)
            used[:, steps] = rows[wanted]

        list(mapper(fill, range(0, len(spans) - 1, _BLOCK)))
        return used

    def references(self, pronunciations: Sequence[Sequence[Pronunciation]]) -> Ragged:
        """Each word's pronunciations in the form that the edit kernels take."""
        phones = self.alphabet.encode_phones(p for variants in pronunciations for p in variants)
        words = offsets_of([len(variants) for variants in pronunciations])
        symbols, offsets = terminated(phones)
        return Ragged(symbols, offsets[words])

    def ngram_paths(self, words: Sequence[str], alignment: Array, mapper: Map = map) -> Array:
        """(orders, letters): which row weight each n-gram of these aligned words has, or -1."""
        ngrams, slots = np.flatnonzero(self.templates[:, ORDER]), np.maximum(alignment, 0)
        keys = self._row_keys(self.alphabet.encode_words(words), slots, ngrams, mapper)
        found = np.empty(keys.shape, np.int64)
        list(mapper(lambda row, places: locate(self.table, row, slots, places), keys, found))
        return found

    def compacted(
        self, weights: Array, negligible: float, ngram_paths: Array | None = None
    ) -> "TransducerModel":
        """This model with trained weights as its file holds them: 16 bits, the least left out.

        An n-gram also tells a state what to remember, so one that leads to a longer one must stay.
        Hashes do not show which those are: without the `ngram_paths` of all its words, all stay.
        """
        rows, row_weights = Rows.of(self.table), weights[self.shared_size :]
        nonzero = row_weights[row_weights != 0]
        least = negligible * np.abs(nonzero).mean() if len(nonzero) else 0
        keep = np.abs(row_weights) > least
        keep |= rows.in_ngrams() if ngram_paths is None else rows.prefixes(keep, ngram_paths)
        weights = np.concatenate([weights[: self.shared_size], row_weights[keep]]).clip(-6e4, 6e4)
        rounded = weights.astype(np.float16).astype(np.float32)
        return dataclasses.replace(self, table=rows.pruned(keep).table()[0], weights=rounded)

    def to_contents(self) -> Contents:
        alphabet, rows = self.alphabet, Rows.of(self.table)
        header = {name: getattr(alphabet, name) for name in _ALPHABET_FIELDS}
        header |= {"chunks": self.readings, "slots": self.slots, "shared_size": self.shared_size}
        shared = np.flatnonzero(self.weights[: self.shared_size])
        weights = np.concatenate([self.weights[shared], self.weights[self.shared_size :]])
        arrays = {
            "letter_facts": alphabet.letter_facts,
            "phone_facts": alphabet.phone_facts,
            "templates": self.templates,
            "keys": rows.keys,
            "masks": rows.masks,
            "shared": shared.astype(np.int32),
            "weights": weights.astype(np.float16),
        }
        return Contents(header, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> "TransducerModel":
        header, arrays = contents
        alphabet = Alphabet(
            **{name: header[name] for name in _ALPHABET_FIELDS},
            letter_facts=arrays["letter_facts"].astype(np.int32),
            phone_facts=arrays["phone_facts"].astype(np.int32),
        )
        readings = list(map(tuple, header["chunks"]))
        slots, size = header["slots"], header["shared_size"]
        keys, masks = (arrays[name].astype(np.uint32, copy=False) for name in ("keys", "masks"))
        templates, shared = arrays["templates"].astype(np.int64), arrays["shared"]
        require(all_of(str, alphabet.letters) and all_of(str, alphabet.phones), "symbols")
        require(
            isinstance(alphabet.cased, bool)
            and all(all_of(int, row) for row in [*readings, *slots]),
            "types",
        )
        require(alphabet.letter_facts.shape == (len(alphabet.letters), 2), "letters")
        require(alphabet.phone_facts.shape == (len(alphabet.phones), 2), "phones")
        require(
            all(0 <= p < len(alphabet.phones) for reading in readings for p in reading), "readings"
        )
        require(len(slots) == len(alphabet.letters), "slots")
        require(
            all(0 < len(s) <= MAX_SLOTS and 0 <= min(s) <= max(s) < len(readings) for s in slots),
            "slots",
        )
        require(is_valid(templates), "templates")
        require(0 < size <= 1 << 26 and size & (size - 1) == 0, "shared size")
        require(
            keys.ndim == 1 and keys.shape == masks.shape and (keys[1:] > keys[:-1]).all(), "keys"
        )
        table, count = Rows(keys, masks).table()
        require(arrays["weights"].shape == (len(shared) + count,), "weight count")
        weights = np.zeros(size + count, np.float32)
        weights[:size][shared], weights[size:] = np.split(arrays["weights"], [len(shared)])
        require(np.isfinite(weights).all(), "weights")
        return cls(templates, alphabet, readings, slots, size, table, weights)


def _first_seen(values: Sequence[object]) -> list[int]:
    """Number the distinct values in the order that they first occur."""
    number: dict[object, int] = {}
    return [number.setdefault(value, len(number)) for value in values]
