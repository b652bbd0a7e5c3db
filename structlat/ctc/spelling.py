"""Labels and words as strings of the same symbols, which are characters, bytes or whole labels."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from structlat.ctc import pieces
from structlat.io.lexicons.lexicon import Lexicon
from structlat.kernels.ctc_beam import ALWAYS, BREAK, MAYBE, NEVER
from structlat.ragged import Ragged

Spelling = tuple[int, ...]
Recasing = Callable[[str], str]

_PART_OF_A_CHARACTER = re.compile("[\udc80-\udcff]")


class Speller:
    """Spells words as the labels do.

    Args:
        labels: The text of each label.
        words: Those of the lexicon, or else of the language model.
        is_closed: Whether they are the only words allowed.
        pronunciations: How whole labels spell them, if not by their characters.
    """

    def __init__(
        self, labels: list[str], words: list[str], is_closed: bool, pronunciations: Lexicon | None
    ) -> None:
        read = (
            pieces.read_as_phones(labels) if pronunciations else pieces.read_as_word_pieces(labels)
        )
        texts, self._pronunciations = [piece.text for piece in read], pronunciations
        has_edges = any(piece.starts_word or piece.ends_word for piece in read)
        self.labels_are_words = not has_edges and not is_closed
        unmarked = NEVER if has_edges else MAYBE if is_closed else ALWAYS
        starts = [ALWAYS if p.starts_word else unmarked if p.text else NEVER for p in read]
        # After the last label comes one for the end of the string.
        self.starts_word = np.array([*starts, ALWAYS])
        self.ends_word = np.array([*(piece.ends_word for piece in read), False])

        alphabet = [p.text for p, label in zip(read, labels, strict=True) if pieces.is_text(label)]
        is_spaced = self.labels_are_words and any(len(text) > 1 for text in alphabet)
        self._written = [
            " " * (p.starts_word or is_spaced) + p.text + " " * p.ends_word for p in read
        ]

        self._by_label = bool(pronunciations) or self.labels_are_words
        self._by_byte = any(map(_PART_OF_A_CHARACTER.search, texts))
        self._cases = _cases_to_try("".join(alphabet))
        self._recased = str if is_closed else _shared_case("".join(alphabet), words)
        units = list(map(self._units, texts))
        self.symbols = {u: n for n, u in enumerate(dict.fromkeys(chain(*units)), BREAK + 1)}
        self._spellings = [[self.symbols[unit] for unit in row] for row in [*units, ()]]
        self.label_spellings = Ragged.of(self._spellings)

    def _units(self, text: str) -> Sequence[str]:
        text = self._recased(text)
        if self._by_label or pieces.is_special(text):
            return [unicodedata.normalize("NFD", text)] if text else []
        if self._by_byte:
            return pieces.as_bytes(text).decode("latin-1")
        return unicodedata.normalize("NFD", text)

    def _units_in_any_case(self, text: str) -> Sequence[str]:
        """Return the units of the word in a case that the labels have, if there is one."""
        for recase in self._cases:
            if all(map(self.symbols.__contains__, units := self._units(recase(text)))):
                break
        return units

    def _units_of_phones(self, phones: Sequence[str]) -> Sequence[str]:
        return [u for phone in phones if not pieces.is_separator(phone) for u in self._units(phone)]

    def spellings(self, word: str) -> list[Spelling]:
        """Return the word's spellings that the labels can give."""
        if self._pronunciations:  # the case of a phone may be all that tells it from another
            ways = list(map(self._units_of_phones, self._pronunciations.get(word, [])))
        else:
            ways = [self._units_in_any_case(word)]
        spellings = dict.fromkeys(tuple(map(self.symbols.get, way)) for way in ways if way)
        return [spelling for spelling in spellings if None not in spelling]  # type: ignore[misc]

    def spelling_of(self, labels: Iterable[int]) -> Spelling:
        return tuple(chain.from_iterable(map(self._spellings.__getitem__, labels)))

    def text(self, labels: Iterable[int]) -> str:
        text = "".join(map(self._written.__getitem__, labels))
        if self._by_byte:
            text = pieces.as_bytes(text).decode(errors="replace")
        return " ".join(text.split())


def _upper_keeping_eszett(word: str) -> str:
    """Upper-case labels for German often have ß, which `str.upper` would write as SS."""
    return "ß".join(part.upper() for part in word.split("ß"))


def _cases_to_try(alphabet: str) -> Sequence[Recasing]:
    """Return the labels' own case first, since labels for single bytes can spell any other."""
    if alphabet.replace("ß", "").isupper():
        return _upper_keeping_eszett, str.upper, str
    if alphabet.islower():
        return str.lower, str
    return str, _upper_keeping_eszett, str.upper, str.lower


def _shared_case(alphabet: str, words: list[str]) -> Recasing:
    """Return the case to read labels of both cases in, if the language model has only one."""
    letters = set(alphabet)
    if any(letter.islower() and letter.upper() in letters for letter in letters):
        text = " ".join(word for word in words if not pieces.is_special(word))
        return str.lower if text.islower() else str.upper if text.isupper() else str
    return str


class AnyCase:
    """Finds a word among others that may be in another case."""

    def __init__(self, words: Collection[str]) -> None:
        self.words = words

    @cached_property
    def _by_folded_case(self) -> dict[str, str]:
        """The words by their folded case. Of "US", "Us" and "us", the plain word is kept."""
        return {word.casefold(): word for word in sorted(self.words)}

    def written(self, word: str) -> str:
        """Return the word as the others have it, or unchanged if they lack it."""
        return word if word in self.words else self._by_folded_case.get(word.casefold(), word)
