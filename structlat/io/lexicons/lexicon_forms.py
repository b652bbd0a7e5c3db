"""The forms in which a caller may pass words, pronunciations and lexicons."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import repeat
from typing import Any

from structlat.arguments import as_list
from structlat.errors import StructlatError
from structlat.io.lexicons.lexicon import (
    Lexicon,
    WeightedLexicon,
    probabilities_of,
    read_lexicon,
    too_long,
)
from structlat.io.text import PathLike
from structlat.limits import MAX_WORD_LENGTH

Pronunciation = str | Sequence[str]  # phones in a list, or in a string with spaces between them
Pronunciations = Pronunciation | Sequence[Sequence[str]]  # one, or a list of lists of phones
LexiconLike = PathLike | Mapping[str, Pronunciations] | Iterable[tuple[str, Pronunciations]]


class CheckedLexicon(dict[str, list[list[str]]]):
    """What `as_lexicon` gave, for a command that passes it on with each batch of words."""


def _as_word(word: object) -> str:
    if not isinstance(word, str):
        raise StructlatError(f"a word must be a string, not {word!r:.60}")
    if len(word) > MAX_WORD_LENGTH:
        raise StructlatError(too_long(word))
    return word


def as_words(given: Iterable[str]) -> list[str]:
    words = as_list(given, "words")
    all_fit = set(map(type, words)) == {str} and max(map(len, words)) <= MAX_WORD_LENGTH
    return words if all_fit else list(map(_as_word, words))


def as_phones(pronunciation: Pronunciation) -> list[str]:
    if isinstance(pronunciation, str):
        phones = pronunciation.split()
    else:
        phones = as_list(pronunciation, "phones")
    if not phones or not all(map(isinstance, phones, repeat(str))) or "" in phones:
        raise StructlatError(f"a pronunciation is one or more phones, not {pronunciation!r:.60}")
    return phones


def check_paired(words: Sized, pronunciations: Sized) -> None:
    if len(words) != len(pronunciations):
        raise StructlatError(f"{len(words)} words but {len(pronunciations)} pronunciations")


def as_lexicon(
    words: LexiconLike | Iterable[str], pronunciations: Iterable[Pronunciations] | None = None
) -> Lexicon:
    """Make a lexicon in NFC from a path, a mapping, pairs, or words and their pronunciations."""
    if type(words) is CheckedLexicon and pronunciations is None:
        return words
    lexicon: Lexicon = {}
    for entry in _entries(words, pronunciations):
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise StructlatError(f"expected a word and its pronunciation, not {entry!r:.60}")
        word, given = entry
        is_several = isinstance(given, list | tuple) and given and not isinstance(given[0], str)
        variants = lexicon.setdefault(unicodedata.normalize("NFC", _as_word(word)), [])
        for phones in map(as_phones, given if is_several else [given]):
            if phones not in variants:
                variants.append(phones)
    if not lexicon:
        raise StructlatError("the lexicon has no entries")
    weights = {unicodedata.normalize("NFC", w): p for w, p in probabilities_of(words).items()}
    return WeightedLexicon(lexicon, weights) if weights else lexicon


def overlay_lexicons(under: Lexicon, over: Lexicon) -> Lexicon:
    """Merge two lexicons. A word that both have takes its entry from `over`."""
    weights = {word: p for word, p in probabilities_of(under).items() if word not in over}
    weights |= probabilities_of(over)
    return WeightedLexicon(under | over, weights) if weights else under | over


def _entries(words: Any, pronunciations: Iterable[Pronunciations] | None) -> Iterable[object]:
    if pronunciations is not None:
        words, pronunciations = as_list(words, "words"), as_list(pronunciations, "pronunciations")
        check_paired(words, pronunciations)
        return zip(words, pronunciations, strict=True)
    if isinstance(words, str | os.PathLike):
        words = read_lexicon(words)
    return words.items() if isinstance(words, Mapping) else as_list(words, "entries")
