"""The pronunciations of a model's own lexicon, in a form that cannot be listed.

A word is kept as a hash, and its pronunciation as the slot of each letter. Neither says anything
without the word itself.
"""

import hashlib
from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from structlat.g2p.alphabet import letters_of, lower_letter
from structlat.g2p.model import TransducerModel
from structlat.io.lexicons.lexicon import Lexicon, entries_of
from structlat.io.models.model_file import Contents, all_of, require
from structlat.kernels.spelling import spell_with_lowest_slots
from structlat.ragged import Ints, Ragged, offsets_of
from structlat.search.paths import terminated

Variants = list[list[str]]  # a word's pronunciations, of which an unknown word has none

_KEY_BYTES = 6  # two of CMUdict's words would share a key about once in 30,000 trainings


def hash_word(word: str) -> int:
    spelled = letters_of(word).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(spelled, digest_size=_KEY_BYTES).digest())


def look_up_in_any_case(look_up: Callable[[str], Variants], word: str) -> Variants:
    """Look the word up as it is, and failing that in its other cases."""
    if found := look_up(word):
        return found
    for recase in (str.lower, str.capitalize, str.upper):
        if (other := recase(word)) != word and (found := look_up(other)):
            break
    return found


@dataclass(frozen=True)
class KnownWords:
    model: TransducerModel  # of which only the alphabet and the readings matter
    keys: Ints  # by pronunciation, in rising order
    slots: Ragged  # of each pronunciation's letters
    spelled_out: dict[int, Variants]  # by key, the words that the readings cannot spell
    is_whole: bool = True  # if not, the model pronounces its lexicon's other words rightly

    @classmethod
    def of(cls, model: TransducerModel, lexicon: Lexicon) -> Self:
        entries = entries_of(lexicon)
        words, alphabet = [word for word, _ in entries], model.alphabet
        letters, spans = alphabet.encode_letters(words)[0]
        phones = terminated(alphabet.encode_phones(phones for _, phones in entries))
        shape = np.diff(spans).max(initial=0) + 1, phones.lengths.max(initial=1)
        slots = Ragged(np.full(len(letters), -1, np.int16), spans)
        work = np.empty(shape, np.int64), np.empty(shape, np.int64)
        spell_with_lowest_slots(model.machine, letters, spans, *phones, *work, slots.values)
        keys = np.fromiter(map(hash_word, words), np.int64, len(words))
        is_spelled = slots.lengths == [len(letters_of(word)) or -1 for word in words]
        is_spelled[slots.row_indices()[slots.values < 0]] = False
        spelled_out = {int(keys[n]): lexicon[words[n]] for n in np.flatnonzero(~is_spelled)}
        kept = np.flatnonzero(~np.isin(keys, list(spelled_out)))
        return cls(model, keys, slots, spelled_out)._take(kept)

    def _take(self, rows: Ints) -> Self:
        rows = rows[np.argsort(self.keys[rows], kind="stable")]
        return replace(self, keys=self.keys[rows], slots=self.slots.take(rows))

    def over(self, old: "KnownWords | None") -> Self:
        """Add the other words of the model that this one continues. Slots keep their numbers."""
        if old is None:
            return self
        replaced = {*self.keys.tolist(), *self.spelled_out}
        spelled_out = {key: own for key, own in old.spelled_out.items() if key not in replaced}
        lengths = np.append(self.slots.lengths, old.slots.lengths)
        both = type(self)(
            self.model,
            np.append(self.keys, old.keys),
            Ragged(np.append(self.slots.values, old.slots.values), offsets_of(lengths)),
            spelled_out | self.spelled_out,
            self.is_whole and old.is_whole,
        )
        is_kept = np.append(np.ones(len(self.keys), bool), ~np.isin(old.keys, list(replaced)))
        return both._take(np.flatnonzero(is_kept))

    @property
    def word_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.keys, prepend=-1))) + len(self.spelled_out)

    @cached_property
    def _phones_by_slot(self) -> dict[str, list[list[str]]]:
        alphabet, readings = self.model.alphabet, self.model.readings
        spelled = [[alphabet.phones[phone] for phone in reversed(own)] for own in readings]
        rows = ([spelled[reading] for reading in row] for row in self.model.slots)
        return dict(zip(alphabet.letters, rows, strict=True))

    @cached_property
    def _numbers(self) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
        """The keys, the slots and their offsets, in a form that Python indexes quickly."""
        arrays = self.keys, self.slots.values[::-1], self.slots.offsets[-1] - self.slots.offsets
        keys, slots, offsets = (array("q", own.astype(np.int64).tobytes()) for own in arrays)
        return keys, slots, offsets

    def look_up(self, word: str) -> Variants:
        return look_up_in_any_case(self._look_up_exactly, word)

    def _look_up_exactly(self, word: str) -> Variants:
        keys, slots, offsets = self._numbers
        row, found = bisect_left(keys, key := hash_word(word)), []
        if key in self.spelled_out:
            return list(map(list, self.spelled_out[key]))
        while row < len(keys) and keys[row] == key:
            own, row = slots[offsets[row + 1] : offsets[row]], row + 1
            pairs = zip(
                word.lower() if word.isascii() else map(lower_letter, letters_of(word)),
                own,
                strict=True,
            )
            with suppress(LookupError, ValueError):  # the slots are those of another word
                found.append(
                    [p for letter, slot in pairs for p in self._phones_by_slot[letter][slot]]
                )
        return found

    def to_contents(self) -> Contents:
        header = {"spelled_out": sorted(self.spelled_out.items()), "is_whole": self.is_whole}
        counts = {"known.lengths": self.slots.lengths, "known.slots": self.slots.values}
        arrays = {n: a.astype(np.min_scalar_type(a.max(initial=0))) for n, a in counts.items()}
        return Contents(header, arrays | {"known.keys": self.keys})

    @classmethod
    def from_contents(cls, contents: Contents, model: TransducerModel) -> Self:
        header, arrays = contents
        keys, lengths, slots = (arrays[f"known.{name}"] for name in ("keys", "lengths", "slots"))
        require(keys.ndim == slots.ndim == 1 and keys.shape == lengths.shape, "known words")
        require(lengths.dtype.kind == slots.dtype.kind == "u", "known words")
        require(lengths.sum() == len(slots) and (keys[1:] >= keys[:-1]).all(), "known words")
        spelled_out = {int(key): variants for key, variants in header["spelled_out"]}
        require(all(all_of(str, own) for own in chain(*spelled_out.values())), "known words")
        rows = Ragged(slots, offsets_of(lengths))
        return cls(model, keys.astype(np.int64), rows, spelled_out, bool(header["is_whole"]))
