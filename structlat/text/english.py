"""The words of English for transcripts: CMUdict and its guesses, from `english-g2p`."""

import functools
import re
import unicodedata
from typing import Protocol, cast

from structlat import registry
from structlat.loading import load
from structlat.text.arpabet import CONSONANTS, VOWELS

REDUCED_VOWELS = ("AH0", "IH0")  # these sound unlike their stressed forms
PHONES = (*VOWELS, *REDUCED_VOWELS, *CONSONANTS)
_GUESSES = 3  # the audio chooses among them
_LONGEST_GUESS = 40  # letters
_SIBILANTS, _VOICELESS = ("S", "Z", "SH", "ZH", "CH", "JH"), ("P", "T", "K", "F", "TH")


def fold_word(word: str) -> str:
    """Return the word in lower case and without accents."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFKD", word.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def look_up(word: str) -> list[list[str]]:
    return _load_g2p().look_up([fold_word(word)])[0]


def guess(word: str) -> list[list[str]]:
    """Pronounce a word that the dictionary lacks. A word in another alphabet gets no guess."""
    key = fold_word(word)
    if not re.fullmatch("[a-z][a-z']*", key) or len(key) > _LONGEST_GUESS:
        return []
    if key.endswith("'s"):
        return [add_possessive(stem) for stem in look_up(key[:-2]) or guess(word[:-2])]
    variants = [phones for phones, _ in _load_g2p().predict_nbest([key], _GUESSES)[0] if phones]
    if word.isupper() and len(key) <= 5 and key.isalpha():  # it may be said letter by letter
        variants.append([phone for letter in key for phone in look_up(f"{letter}.")[0]])
    return variants


def add_possessive(stem: list[str]) -> list[str]:
    if stem[-1] in _SIBILANTS:
        return [*stem, "IH0", "Z"]
    return [*stem, "S" if stem[-1] in _VOICELESS else "Z"]


class _Guesser(Protocol):
    def look_up(self, words: list[str]) -> list[list[list[str]]]: ...

    def predict_nbest(self, words: list[str], k: int) -> list[list[tuple[list[str], float]]]: ...


@functools.cache
def _load_g2p() -> _Guesser:
    return cast(_Guesser, load(registry.READY_MODELS["english-g2p"]))
