"""Guessing a word's phones from its letters, where a spelling is close to its sounds."""

import re
import unicodedata
from itertools import islice, product

from structlat.extras import optional
from structlat.text import ipa

_MOST_GUESSES = 12  # among which the audio chooses
_LONGEST = 60  # letters
# The usual sounds of the letters that do not have their value in IPA, with the likeliest first.
_SOUNDS = {
    **{"c": "k, t͡ʃ, s, t͡s", "j": "d͡ʒ, j, x", "q": "k", "x": "k s, ʃ, x", "y": "j, i", "g": "ɡ"},
    **{"ch": "t͡ʃ, x, k, ʃ", "sh": "ʃ", "zh": "ʒ", "kh": "x, kʰ", "gh": "ɣ, ɡ", "th": "tʰ, θ"},
    **{"ph": "pʰ, f", "dh": "ð, d", "ng": "ŋ, ŋ ɡ", "ny": "ɲ, n i", "gn": "ɲ, ɡ n", "qu": "k, k w"},
    **{"ts": "t͡s", "dz": "d͡z", "dj": "d͡ʒ", "ck": "k", "sch": "ʃ, s k", "tch": "t͡ʃ", "ll": "lː, j"},
    **{"č": "t͡ʃ", "ć": "t͡ɕ", "ç": "s, t͡ʃ", "š": "ʃ", "ş": "ʃ", "ș": "ʃ", "ś": "ɕ", "ț": "t͡s"},
    **{"ž": "ʒ", "ż": "ʒ", "ź": "ʑ", "ñ": "ɲ", "ň": "ɲ", "ń": "ɲ", "ł": "w", "ß": "s", "þ": "θ"},
    **{"ä": "ɛ", "ö": "ø", "ü": "y", "å": "o", "ă": "ə", "ʻ": "ʔ", "ʼ": "ʔ"},
}
_LETTERS = re.compile("|".join([*sorted(_SOUNDS, key=len, reverse=True), r"(.)\1?"]))
_LONG_MARKS = "\u0304ː"  # a macron, as in Hawaiian, and IPA's own


def _romanise(character: str) -> str:
    """Keep the Latin alphabet and the letters of IPA, but without accents that are not listed."""
    if character in _SOUNDS:
        return character
    decomposed = unicodedata.normalize("NFD", character)
    base, marks = decomposed[0], decomposed[1:]
    if unicodedata.name(base, "").startswith("LATIN") and (base in _SOUNDS or ipa.is_letter(base)):
        return base * (1 + any(mark in _LONG_MARKS for mark in marks))
    if not unicodedata.category(base).startswith(("L", "M")):
        return ""
    return re.sub("[^a-z]", "", optional("anyascii", "speech").anyascii(character).lower())


def guess(word: str) -> list[list[str]]:
    """Return some pronunciations, or none for a word with digits or with no letters."""
    if any(map(str.isdigit, word)) or len(word) > _LONGEST:
        return []
    letters = "".join(map(_romanise, unicodedata.normalize("NFC", word.lower())))
    choices = [
        [way.split() for way in _SOUNDS[found[0]].split(", ")]
        if found[0] in _SOUNDS
        else [[found[1] + "ː" * (len(found[0]) > 1)]]
        for found in _LETTERS.finditer(letters)
    ]
    # The guesses that leave the fewest letters' likeliest sounds come first.
    ranks = sorted(islice(product(*(range(len(own)) for own in choices)), 2000), key=sum)
    return [
        [phone for own, rank in zip(choices, chosen, strict=True) for phone in own[rank]]
        for chosen in ranks[: _MOST_GUESSES if choices else 0]
    ]
