"""What G2P learns from a lexicon: its alphabet, candidate readings, features and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from structlat.g2p.alphabet import Alphabet
from structlat.g2p.templates import group_of, is_valid
from structlat.g2p.weight_table import Rows
from structlat.io.models.model_file import Contents, all_of, require
from structlat.kernels import transducer as kernels
from structlat.kernels.intrinsics import LANES
from structlat.kernels.layouts import ORDER, SLOT_BITS, SOUNDS
from structlat.ragged import Floats, Ints, Ragged, offsets_of
from structlat.search.paths import terminated

MAX_SLOTS = (1 << SLOT_BITS) - 1
_SHARED_SIZE = 1 << 18
_ALPHABET_FIELDS = ("letters", "phones", "cased", "mark")


@dataclass(frozen=True)
class TransducerModel:
    templates: Ints
    alphabet: Alphabet = field(default_factory=Alphabet)
    readings: list[tuple[int, ...]] = field(default_factory=lambda: [()])  # last phone first
    slots: list[list[int]] = field(default_factory=lambda: [[0]])  # each letter's readings
    shared_size: int = _SHARED_SIZE
    table: Ints = field(default_factory=lambda: Rows(*np.zeros((2, 0), np.uint32)).table()[0])
    weights: Floats = field(default_factory=lambda: np.zeros(_SHARED_SIZE, np.float32))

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

    def without_weights(self) -> "TransducerModel":
        blank = TransducerModel(self.templates)
        return replace(self, table=blank.table, weights=np.zeros(self.shared_size, np.float32))

    def references(self, pronunciations: Sequence[Sequence[Sequence[str]]]) -> Ragged:
        """Return each word's pronunciations in the form that the edit kernels take."""
        phones = self.alphabet.encode_phones(p for variants in pronunciations for p in variants)
        words = offsets_of([len(variants) for variants in pronunciations])
        symbols, offsets = terminated(phones)
        return Ragged(symbols, offsets[words])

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
