"""The phonological features of any phone in IPA, by its place in the IPA's charts.

The features are graded, so that the distance between two phones says how unlike they sound.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from structlat.ragged import Floats

# How much a difference of 1 in each feature adds to the distance between two sounds.
WEIGHTS = {
    **{"vowel": 1.0, "sonorant": 1.5, "closed": 1.5, "friction": 1.5, "voiced": 1.0},
    **{"nasal": 1.5, "lateral": 0.7, "rhotic": 0.6, "tapped": 0.6, "sibilant": 1.0},
    **{"labial": 0.4, "coronal": 0.4, "dorsal": 0.4, "guttural": 0.4, "place": 1.0},
    **{"height": 2.5, "back": 1.2, "round": 0.6},
    **{"aspirated": 0.4, "glottalised": 0.2, "nasalised": 0.3},
}
Sound = dict[str, float]  # the features that are not 0

# Each row of the chart has a cell for each place: its voiceless and its voiced letter, or a dash.
_PLACES: list[Sound] = [
    {"labial": 1, "place": 0.0},  # bilabial
    {"labial": 1, "place": 0.1},  # labiodental
    {"labial": 0.4, "coronal": 0.6, "place": 0.2},  # dental
    {"coronal": 1, "place": 0.3},  # alveolar
    {"coronal": 0.8, "dorsal": 0.2, "place": 0.55},  # postalveolar
    {"coronal": 1, "place": 0.55, "rhotic": 0.3},  # retroflex
    {"coronal": 0.5, "dorsal": 0.5, "place": 0.6, "height": 0.8, "back": 0.2},  # palatal
    {"dorsal": 1, "place": 0.75},  # velar
    {"dorsal": 0.7, "guttural": 0.3, "place": 0.85, "back": 0.7},  # uvular
    {"guttural": 1, "place": 0.95, "back": 0.6},  # pharyngeal
    {"guttural": 1, "place": 1.0},  # glottal
]
_MANNERS: list[tuple[Sound, str]] = [
    ({"closed": 1}, "pb -- -- td -- ʈɖ cɟ kɡ qɢ ʡ- ʔ-"),
    ({"closed": 1, "glottalised": 1}, "ƥɓ -- -- ƭɗ -- -ᶑ ƈʄ ƙɠ ʠʛ -- --"),
    ({"closed": 1, "glottalised": 1, "aspirated": 0.5}, "ʘ- -- ǀ- ǃ- ǁ- -- ǂ- -- -- -- --"),
    ({"sonorant": 1, "nasal": 1}, "-m -ɱ -- -n -- -ɳ -ɲ -ŋ -ɴ -- --"),
    ({"sonorant": 0.8, "tapped": 1, "rhotic": 1}, "-ʙ -- -- -r -- -- -- -- -ʀ -- --"),
    ({"sonorant": 0.8, "tapped": 1, "rhotic": 0.6}, "-- -ⱱ -- -ɾ -- -ɽ -- -- -- -- --"),
    ({"friction": 1}, "ɸβ fv θð -- -- -- çʝ xɣ χʁ ħʕ --"),
    ({"friction": 1, "sibilant": 1}, "-- -- -- sz ʃʒ ʂʐ ɕʑ -- -- -- --"),
    ({"friction": 1, "sibilant": 0.6, "lateral": 0.5}, "-- -- -- -- ɬɮ ꞎ- -- -- -- -- --"),
    ({"friction": 0.7, "aspirated": 1}, "-- -- -- -- -- -- -- ɧ- -- ʜʢ hɦ"),
    ({"sonorant": 1, "lateral": 1}, "-- -- -- -l -- -ɭ -ʎ -ʟ -- -- --"),
    ({"sonorant": 1, "vowel": 0.4, "rhotic": 1}, "-- -- -- -ɹ -- -ɻ -- -- -- -- --"),
    ({"sonorant": 0.7, "friction": 0.3}, "-- -ʋ -- -- -- -- -- -- -- -- --"),
]
# Each height has its front, central and back vowels: unrounded and rounded, or a dash.
_VOWELS = {
    1.0: "iy ɨʉ ɯu",
    0.8: "ɪʏ ᵻᵿ -ʊ",
    0.67: "eø ɘɵ ɤo",
    0.5: "-- ə- --",
    0.33: "ɛœ ɜɞ ʌɔ",
    0.17: "æ- ɐ- --",
    0.0: "-ɶ a- ɑɒ",  # in most lexicons, `a` is central
}
_GLIDES = {"j": "i", "ɥ": "y", "ɰ": "ɯ", "w": "u"}
_GLIDE: Sound = {"vowel": 0.5}
_DIACRITICS: dict[str, Sound] = {
    "\u0325\u030a": {"voiced": 0},
    "\u032c": {"voiced": 1},
    "ʰʱ": {"aspirated": 1},
    "\u0324": {"aspirated": 0.5},  # breathy
    "ʼˀ\u0330": {"glottalised": 1},
    "\u0303\u0328": {"nasalised": 1},
    "˞ʴ": {"rhotic": 1},
    "\u032f": _GLIDE,
    "\u0329\u030d": {"vowel": 0.5},  # syllabic
    "ʷ\u0339": {"round": 1},
    "\u031c": {"round": 0},
    "ʲ": {"height": 0.8, "back": 0.2},
    "ᶣ": {"height": 0.8, "back": 0.2, "round": 1},
    "ˠˤˁ\u0334": {"back": 0.9},
    "ˡ": {"lateral": 0.5},
    "\u032a": {"place": 0.25},  # dental
}
_CHANGES = {mark: change for marks, change in _DIACRITICS.items() for mark in marks}
_SHIFTS = {  # of a vowel: raised, lowered, advanced, retracted, and with the tongue's root moved
    **{"\u031d": ("height", 0.1), "\u031e": ("height", -0.1), "\u0318": ("height", 0.1)},
    **{"\u0319": ("height", -0.1), "\u031f": ("back", -0.2), "\u0320": ("back", 0.2)},
}
# Other ways to write the same sounds.
_SYNONYMS = str.maketrans(
    {
        **{"g": "ɡ", ":": "ː", "'": "ʼ", "’": "ʼ", "ʻ": "ʔ", "?": "ʔ", "!": "ǃ", "|": "ǀ"},
        **{"ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ", "ȶ": "c", "ȡ": "ɟ"},
        **{"ɚ": "ə˞", "ɝ": "ə˞", "ɫ": "lˠ", "ł": "ɬ", "ʍ": "w\u0325", "ɺ": "ɾˡ", "ȵ": "ɲ"},
        **{"ǝ": "ə", "ε": "ɛ", "α": "ɑ", "γ": "ɣ", "ɩ": "ɪ", "ı": "ɯ", "ɷ": "ʊ", "ᴀ": "a"},
        **{"ɿ": "ɨ", "ʅ": "ɨ", "ⁿ": "n", "ᵐ": "m", "ᵑ": "ŋ", "ᶮ": "ɲ", "ᵊ": "ə", "ˢ": "s"},
    }
)
_MARKS = "Lm", "Mn", "Sk"  # the categories of Unicode that are not letters of their own
# Stress, tone, ties and breaks, which no model of a phone depends on.
_PROSODY = re.compile(
    "[ˈˌ.‿‖˥-˩ꜛꜜ↗↘↑↓⁰¹²³⁴-⁹⁻0-9_\\-\u0361\u035c\u0300-\u0302\u0304\u030b\u030c\u030f\u1dc4-\u1dc9]"
)


def _read_charts() -> Iterator[tuple[str, Sound]]:
    for manner, row in _MANNERS:
        for place, cell in zip(_PLACES, row.split(), strict=True):
            for voiced, letter in enumerate(cell):
                yield letter, {"height": 0.5, "back": 0.5, **place, **manner, "voiced": voiced}
    for height, row in _VOWELS.items():
        for back, cell in enumerate(row.split()):
            for rounded, letter in enumerate(cell):
                quality = {"height": height, "back": back / 2, "round": rounded}
                yield letter, {"vowel": 1, "sonorant": 1, "voiced": 1, "place": 0.6, **quality}


_LETTERS = {letter: sound for letter, sound in _read_charts() if letter != "-"}
_LETTERS |= {glide: _LETTERS[vowel] | _GLIDE for glide, vowel in _GLIDES.items()}


def is_letter(character: str) -> bool:
    return character.translate(_SYNONYMS)[:1] in _LETTERS


@functools.cache
def plain_form(phone: str) -> str:
    """Return the one spelling of a phone's sound: without its tone, stress and ties."""
    decomposed = unicodedata.normalize("NFD", phone).replace("c\u0327", "ç")
    return _PROSODY.sub("", decomposed.translate(_SYNONYMS))


def join_prosody(phones: Sequence[str]) -> list[str]:
    """Join each stress, tone or other mark that stands alone to a phone, as it takes no time."""
    joined, waiting = list[str](), ""
    for phone in phones:
        if any(unicodedata.category(c) not in _MARKS for c in plain_form(phone)):
            joined.append(waiting + phone)
            waiting = ""
        elif waiting or not joined or phone in "ˈˌ":
            waiting += phone
        elif phone not in ".‿":
            joined[-1] += phone
    return [*joined[:-1], "".join(joined[-1:]) + waiting]


def is_long(phone: str) -> bool:
    return re.search(r"ː|(\w)\1", plain_form(phone)) is not None


def _read_sounds(phone: str) -> list[Sound]:
    """Return a sound for each letter. A diacritic that the charts do not have changes nothing."""
    sounds: list[Sound] = []
    for character in plain_form(phone):
        if character in _LETTERS:
            sounds.append(dict(_LETTERS[character]))
        elif unicodedata.category(character) not in _MARKS:
            return []
        elif sounds and character in _SHIFTS and sounds[-1].get("vowel"):
            name, step = _SHIFTS[character]
            sounds[-1][name] = sounds[-1].get(name, 0) + step
        elif sounds:
            sounds[-1] |= _CHANGES.get(character, {})
    return sounds


@functools.cache
def describe(phone: str, steps: int) -> Floats | None:
    """Return the features (steps, features) from a phone's start to its end, or None if not IPA.

    A diphthong or an affricate moves from its first letter to its last.
    """
    if not (sounds := _read_sounds(phone)):
        return None
    values = np.array([[sound.get(name, 0) for name in WEIGHTS] for sound in sounds], np.float32)
    times = np.linspace(0, len(sounds) - 1, steps) if steps > 1 else [(len(sounds) - 1) / 2]
    return np.stack([np.interp(times, range(len(sounds)), column) for column in values.T], 1)


def count_letters(phone: str) -> int:
    return len(_read_sounds(phone))


def is_stop(phone: str) -> bool:
    """An affricate counts, since it starts with a closure too."""
    return any("closed" in sound for sound in _read_sounds(phone)[:1])


def measure_distances(features: Floats, others: Floats) -> Floats:
    """Compare arrays whose last axis is that of the features."""
    return np.abs(features - others) @ np.array(list(WEIGHTS.values()))
