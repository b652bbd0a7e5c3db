"""Pronunciations as dictionaries print them, such as `/ˈtʃiːz/`, cut into phones."""

import re
import unicodedata
from collections.abc import Sequence

_SLASHED = re.compile(r"/([^/]+)/")
_BRACKETED = re.compile(r"\[([^][]+)\]")
_BETWEEN_VARIANTS = re.compile(r"[,;~]")
_OPTIONAL = re.compile(r"\([^()]*\)")
_IPA_ONLY = re.compile("[\u0250-\u02ba\u02c0-\u02ff\u0329\u032f\u0361ŋ]")  # not apostrophes

_NOT_PHONES = frozenset("ˈˌ'.·‿|‖-()↗↘ ")  # stress, and the edges of syllables and words
_TIES = "\u0361\u035c\u200d"
_TONES = frozenset("˥˦˧˨˩⁰¹²³⁴⁵⁶⁷⁸⁹⁻0123456789")
# With no tie bar, `ts`, `dz` and `pf` are as often two phones, as in `cats`.
_AFFRICATES = frozenset(["tʃ", "dʒ", "tɕ", "dʑ", "tʂ", "dʐ", "ʈʂ", "ɖʐ"])


def has_ipa_letters(text: str) -> bool:
    return bool(_IPA_ONLY.search(text))


def is_enclosed(text: str) -> bool:
    """Tell whether the text starts with `/.../`, or is nothing but `[...]`, unlike HTK's."""
    return bool(_SLASHED.match(text) or (text[-1:] == "]" and _BRACKETED.match(text)))


def are_unspaced(entries: Sequence[tuple[str, str]]) -> bool:
    """Tell whether the pronunciations of these (word, pronunciation) have yet to be cut."""
    texts = [text for _, text in entries]
    variants = [variant for text in texts for variant in variants_of(text)[0]]
    tokens = [token for variant in variants for token in variant.split()]
    if sum(len(phones_of(token)) for token in tokens) <= 1.7 * len(tokens):
        return False
    words = " ".join(word for word, _ in entries).split()
    is_one_for_each_word = len(tokens) / len(variants) < 1.2 * len(words) / len(entries)
    is_ipa = 10 * sum(map(has_ipa_letters, texts)) > len(texts)
    if 2 * sum(map(is_enclosed, texts)) > len(texts):
        return is_ipa or is_one_for_each_word  # TIMIT's `/ax b aw1 t/` is neither
    # A lexicon of syllables has about one for each character, or several for each word.
    words_are_spelled = sum(map(len, words)) > 2 * len(words)
    return is_ipa and is_one_for_each_word and words_are_spelled


def variants_of(text: str) -> tuple[list[str], str]:
    """Return the pronunciations in `/a/, /b/`, `[a] [b]` or `a, b`, and any text left over."""
    for pattern in (_SLASHED, _BRACKETED):
        if pattern.match(text):
            return pattern.findall(text), _BETWEEN_VARIANTS.sub("", pattern.sub("", text)).strip()
    return [variant for variant in _BETWEEN_VARIANTS.split(text) if variant.strip()], ""


def readings_of(variant: str) -> list[list[str]]:
    """Return its phones, and then again without those in brackets if it has any."""
    forms = dict.fromkeys([variant, _OPTIONAL.sub("", variant)])
    return list(filter(None, map(phones_of, forms)))


def phones_of(text: str) -> list[str]:
    """Cut IPA into letters, each with its diacritics and length. A tone is a phone of its own."""
    phones: list[str] = []
    leading, is_open = "", False  # is_open: whether nothing has come since the last phone
    for symbol in text:
        if symbol in _NOT_PHONES:
            is_open = is_open and symbol in "()"
        elif symbol in _TONES:
            if is_open and phones[-1][-1] in _TONES:
                phones[-1] += symbol
            else:
                phones.append(symbol)
            is_open = True
        elif symbol in ":\u200d" or unicodedata.category(symbol) in ("Mn", "Lm", "Sk"):
            if is_open:
                phones[-1] += symbol
            else:
                leading += symbol  # as in ⁿd
        elif is_open and (phones[-1][-1] in _TIES or phones[-1] + symbol in _AFFRICATES):
            phones[-1] += symbol
        else:
            phones.append(leading + symbol)
            leading, is_open = "", True
    return phones
