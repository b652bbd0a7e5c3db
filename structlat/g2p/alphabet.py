"""Letters and phones as integers, and the facts about them that templates read."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from structlat.g2p import clusters
from structlat.io.text import code_points
from structlat.ragged import Bools, Ints, Ragged, offsets_of

EDGE = 0  # the letter that closes every word; it emits nothing
_CLASSES = 8
_STEM_BASE = 1_000_003


def letters_of(word: str) -> str:
    """Decompose a word, so that accents, tones and Hangul's jamo are learned on their own."""
    return unicodedata.normalize("NFD", word)


def modifiers_of(phone: str) -> str:
    """Return what a phone adds to its base letters, such as length, stress or tone."""
    parts = unicodedata.normalize("NFD", phone)
    return "".join(c for c in parts if unicodedata.category(c) not in ("Ll", "Lu", "Lo"))


def lower_letter(letter: str) -> str:
    return letter.lower()[0]


def _no_facts() -> Ints:
    return np.zeros((0, 2), np.int32)


@dataclass(frozen=True)
class Spellings:
    """Words as the transducer reads them: last letter first, then EDGE."""

    views: Ints  # (views, letters)
    spans: Ints
    unseen: dict[str, str]  # each letter that was left out, with a word that has it

    @property
    def letters(self) -> Ragged:
        return Ragged(self.views[0], self.spans)


@dataclass
class Alphabet:
    """The letters and phones of a lexicon. Extending it keeps every number that it has given."""

    letters: list[str] = field(default_factory=lambda: [""])
    phones: list[str] = field(default_factory=list)
    cased: bool = False  # whether capitals told words apart in training
    mark: str = ""  # a modifier that nearly every word has once, such as primary stress
    letter_facts: Ints = field(default_factory=_no_facts)  # class, is a vowel
    phone_facts: Ints = field(default_factory=_no_facts)  # is a vowel, is marked

    def extend(self, words: Sequence[str], pronunciations: Sequence[Sequence[str]]) -> None:
        written = set(letters_of("".join(words)))
        if not self.phones:
            self.cased = any(map(str.isupper, written)) and any(map(str.islower, written))
            self.mark = _find_word_mark(pronunciations)
        self.letters += sorted(set(map(lower_letter, written)) - set(self.letters))
        phone_of = {letters_of(p): p for p in sorted({p for ps in pronunciations for p in ps})}
        self.phones += [
            phone_of[p] for p in sorted(set(phone_of) - set(map(letters_of, self.phones)))
        ]

        spelled, count = self.encode_letters(words)[0], len(self.letters)
        classes = clusters.classes(spelled, count, _CLASSES)
        facts = np.stack([classes, clusters.vowels(spelled, count)], 1)
        facts[EDGE] = _CLASSES, 2
        self.letter_facts = np.concatenate([self.letter_facts, facts[len(self.letter_facts) :]])

        encoded_phones, count = self.encode_phones(pronunciations), len(self.phones)
        marked = [bool(self.mark) and self.mark in modifiers_of(p) for p in self.phones]
        facts = np.stack([clusters.vowels(encoded_phones, count), np.array(marked, np.int32)], 1)
        self.phone_facts = np.concatenate([self.phone_facts, facts[len(self.phone_facts) :]])

    def encode_phones(self, pronunciations: Iterable[Sequence[str]]) -> Ragged:
        """Number the phones, last phone first. An unknown one gets a number that no reading has."""
        known = {letters_of(phone): index for index, phone in enumerate(self.phones)}
        rows = list(pronunciations)
        phones = list(chain.from_iterable(reversed(rows)))
        number = {phone: known.get(letters_of(phone), len(known)) for phone in set(phones)}
        numbers = np.fromiter(map(number.__getitem__, reversed(phones)), np.int32, len(phones))
        return Ragged(numbers, offsets_of(list(map(len, rows))))

    def respell(self, phones: Sequence[str]) -> list[str]:
        """Return the phones as the alphabet writes them, which may be in another Unicode form."""
        if all(map(str.isascii, phones)):
            return list(phones)
        known = {letters_of(phone): phone for phone in self.phones}
        return [known.get(letters_of(phone), phone) for phone in phones]

    def outline(self, reading: Sequence[int]) -> tuple[tuple[int, str], ...]:
        """Return a reading with its base letters taken out: vowel or not, and the modifiers."""
        return tuple((int(self.phone_facts[p, 0]), modifiers_of(self.phones[p])) for p in reading)

    def encode_letters(self, words: Sequence[str]) -> tuple[Ragged, Bools, dict[str, str]]:
        """Return the known letters, last first; which of them are capitals; and the unknown."""
        spelled = words if "".join(words).isascii() else list(map(letters_of, words))
        backward = code_points("".join(reversed(spelled)))[::-1]
        points = np.flatnonzero(seen := np.bincount(backward))
        where = (np.cumsum(seen > 0) - 1)[backward]
        written = [chr(point) for point in points]
        number = {letter: i for i, letter in enumerate(self.letters)}
        numbers = np.array([number.get(lower_letter(c), -1) for c in written], np.int32)
        capital = np.array([self.cased and c.isupper() for c in written], bool)[where]
        rows = Ragged(numbers[where], offsets_of(list(map(len, spelled))))
        known = rows.values >= 0
        if known.all():
            return rows, capital, {}
        unknown, first = np.unique(where[~known], return_index=True)
        word_indices = rows.row_indices()[~known][first]
        unseen = {
            written[i]: words[word_index]
            for i, word_index in zip(unknown, word_indices, strict=True)
        }
        return Ragged(rows.values[known], offsets_of(known)[rows.offsets]), capital[known], unseen

    def knows(self, letter: str) -> bool:
        return lower_letter(letter) in self.letters

    def encode_words(self, words: Sequence[str]) -> Spellings:
        rows, capital, unseen = self.encode_letters(words)
        ends = rows.offsets[1:]
        rows = Ragged(np.insert(rows.values, ends, EDGE), rows.offsets + np.arange(len(words) + 1))
        letters, word_index, place = rows.values, rows.row_indices(), np.arange(len(rows.values))
        first, edge = rows.offsets[:-1][word_index], rows.offsets[1:][word_index] - 1
        letter_class, kind = self.letter_facts[letters].T
        capital = np.insert(capital, ends, False)

        def window(*places: Ints) -> Ints:
            """Return one code for the letters at these places."""
            code = np.zeros(len(letters), np.int32)
            for at in places:
                code = code * 1009 + np.where(at < first, EDGE, letters[np.clip(at, first, edge)])
            return code

        opens_syllable = (kind == 1) & (np.roll(kind, 1) != 1)
        syllables = np.cumsum(opens_syllable)
        # How many syllables lie behind and ahead, as one small number.
        behind = syllables - (syllables - opens_syllable)[first]
        syllable = 4 * np.minimum(behind, 4) + np.minimum(syllables[edge] - syllables, 3)
        stops = np.flatnonzero(opens_syllable | (letters == EDGE))
        next_vowel = stops[np.searchsorted(stops, np.minimum(place + 1, edge))]
        terms = letters * _STEM_BASE ** (edge - place)  # wraps around, as a hash should
        sums = terms.cumsum()
        views = [  # in the order that `templates.py` names them
            letters,
            letter_class,
            kind,
            capital + 2 * capital[np.maximum(edge - 1, first)] + 4 * capital[first],
            window(first, first + 1, first + 2),
            window(edge - 1, edge - 2, edge - 3),
            syllable,
            window(next_vowel, next_vowel + 1),
            (sums[edge] - sums + terms).astype(np.int32),
        ]
        return Spellings(np.array(views, np.int32), rows.offsets, unseen)


def _find_word_mark(pronunciations: Sequence[Sequence[str]]) -> str:
    """Return the modifier that nearly every pronunciation has exactly once, if there is one."""
    sample = pronunciations[:: len(pronunciations) // 2000 + 1]
    once: Counter[str] = Counter()
    for phones in sample:
        once.update(c for c, n in Counter(modifiers_of("".join(phones))).items() if n == 1)
    return next((mark for mark, n in once.most_common(1) if n >= 0.8 * len(sample)), "")
