"""The forms in which a caller may pass words, pronunciations and lexicons."""

import os
import unicodedata
from collections.abc import Mapping
from itertools import repeat
from typing import Any

from structlat.errors import StructlatError
from structlat.io.lexicon import Lexicon, read_lexicon
from structlat.limits import LONGEST_WORD
from structlat.tasks.estimator import listed


def as_word(word: object) -> str:
    if not isinstance(word, str):
        raise StructlatError(f"a word must be a string, not {word!r:.60}")
    if len(word) > LONGEST_WORD:
        raise StructlatError(
            f"{word[:20]!r}... is over the limit of {LONGEST_WORD} characters a word"
        )
    return word


def as_words(given: Any) -> list[str]:
    words = listed(given, "words")
    plain = set(map(type, words)) == {str} and max(map(len, words)) <= LONGEST_WORD
    return words if plain else list(map(as_word, words))


def as_phones(pronunciation: Any) -> list[str]:
    phones = (
        pronunciation.split() if isinstance(pronunciation, str) else listed(pronunciation, "phones")
    )
    if not phones or not all(map(isinstance, phones, repeat(str))) or "" in phones:
        raise StructlatError(f"a pronunciation is one or more phones, not {pronunciation!r:.60}")
    return phones


def check_paired(words: list[Any], pronunciations: list[Any]) -> None:
    if len(words) != len(pronunciations):
        raise StructlatError(f"{len(words)} words but {len(pronunciations)} pronunciations")


def as_lexicon(words: Any, pronunciations: Any = None) -> Lexicon:
    if pronunciations is not None:
        words, pronunciations = listed(words, "words"), listed(pronunciations, "pronunciations")
        check_paired(words, pronunciations)
        pairs = list(zip(words, pronunciations, strict=True))
    elif isinstance(words, str | os.PathLike):
        return as_lexicon(read_lexicon(words))
    else:
        pairs = listed(words.items() if isinstance(words, Mapping) else words, "entries")
    lexicon: Lexicon = {}
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise StructlatError(f"expected a word and its pronunciation, not {pair!r:.60}")
        word, sound = pair
        several = isinstance(sound, list | tuple) and sound and not isinstance(sound[0], str)
        known = lexicon.setdefault(unicodedata.normalize("NFC", as_word(word)), [])
        for phones in map(as_phones, sound if several else [sound]):
            if phones not in known:
                known.append(phones)
    if not lexicon:
        raise StructlatError("the lexicon has no entries")
    return lexicon
