"""Numbers, money and signs as the words that a speaker might say for them.

A typed token may have several *readings*, and the audio chooses among them.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

from structlat.errors import StructlatError

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_MOST_DIGITS = 15  # a longer number is read digit by digit
_MOST_DIGITS_IN = {"am": 6}  # num2words never returns from a longer number
_CURRENCIES = {
    "$": ("dollar", "cent"),
    "£": ("pound", "penny"),
    "€": ("euro", "cent"),
    "¥": ("yen", "sen"),
    "₹": ("rupee", "paisa"),
}
_PLURALS = {"penny": "pence", "yen": "yen", "sen": "sen", "paisa": "paise", "half": "halves"}
_SCALES = {"k": "thousand", "m": "million", "bn": "billion", "b": "billion"}
SCALE_WORDS = ("hundred", "thousand", "million", "billion", "trillion")
MONEY = re.compile(
    rf"([{''.join(_CURRENCIES)}])({_NUMBER}) ?({'|'.join([*SCALE_WORDS, *_SCALES])})?", re.I
)
SIGNS = {
    "&": ["and"],
    "%": ["percent"],
    "+": ["plus"],
    "=": ["equals"],
    "@": ["at"],
    "#": ["number", "hashtag"],
    "°": ["degrees"],
    "×": ["times", "by"],
    "½": ["a half", "and a half"],
    "¼": ["a quarter", "and a quarter"],
    "¾": ["three quarters", "and three quarters"],
    **{sign: [_PLURALS.get(unit, f"{unit}s"), unit] for sign, (unit, _) in _CURRENCIES.items()},
}
ABBREVIATIONS = {
    "mr": ["mister"],
    "mrs": ["missus"],
    "ms": ["miz", "miss"],
    "dr": ["doctor", "drive"],
    "prof": ["professor"],
    "st": ["saint", "street"],
    "mt": ["mount"],
    "rd": ["road"],
    "ave": ["avenue"],
    "jr": ["junior"],
    "sr": ["senior"],
    "vs": ["versus"],
    "etc": ["et cetera"],
    "ok": ["okay"],
    "i.e": ["i e", "that is"],
    "e.g": ["e g", "for example"],
    "km": ["kilometers"],
    "kg": ["kilograms"],
    "lbs": ["pounds"],
    "ft": ["feet"],
}


def is_english(language: str) -> bool:
    return language.partition("_")[0] == "en"


def check_language(language: str) -> None:
    from num2words import CONVERTER_CLASSES

    if language not in CONVERTER_CLASSES:
        raise StructlatError(
            f"language must be one of {', '.join(sorted(CONVERTER_CLASSES))}, not {language!r}"
        )


def spell_out(text: str, language: str) -> list[list[str]]:
    """Return the readings of a number or a sign, as lists of words. Other text has none."""
    if is_english(language):
        readings = _read_english(text)
    elif text.isdecimal() and len(text) <= _MOST_DIGITS_IN.get(language, _MOST_DIGITS):
        readings = [_in_words(int(text), language, form) for form in ("cardinal", "year")]
    else:
        readings = []
    return [re.findall(r"[^\s,-]+", reading) for reading in dict.fromkeys(readings) if reading]


@lru_cache(maxsize=4096)
def _in_words(number: int, language: str = "en", form: str = "cardinal") -> str:
    from num2words import num2words  # which imports every language

    try:
        return num2words(number, lang=language, to=form)
    except Exception:  # each language has its own way to fail on a form or a size that it lacks
        return ""


def _combine(*parts: Iterable[str]) -> list[str]:
    return [" ".join(words) for words in product(*parts)]


def _plural(words: str) -> str:
    if words in _PLURALS:
        return _PLURALS[words]
    return (
        f"{words[:-1]}ies" if words.endswith("y") else words + ("es" if words[-1] == "x" else "s")
    )


def _read_digits(digits: str) -> list[str]:
    names = {digit: _in_words(int(digit)) for digit in set(digits)}
    spoken = " ".join(names[digit] for digit in digits)
    return [spoken, spoken.replace("zero", "oh")]


def _read_whole(number: int, form: str = "cardinal") -> list[str]:
    """Read a whole number with and without `and`, and with `a` for a leading `one`."""
    full = _in_words(number, form=form)
    readings = [full.replace(" and ", " "), full]
    return readings + [f"a {r[4:]}" for r in readings if r.startswith("one ")]


def _read_number(text: str, may_be_year: bool = True) -> list[str]:
    whole, _, fraction = text.replace(",", "").partition(".")
    if len(whole) > _MOST_DIGITS or (len(whole) > 1 and whole[0] == "0"):
        readings = _read_digits(whole)
    else:
        readings = _read_whole(int(whole or 0))
    if fraction:
        return _combine(
            readings if int(whole[-9:] or 0) else ["zero", ""], ["point"], _read_digits(fraction)
        )
    if len(whole) in (3, 4) and whole[0] != "0":
        is_year = may_be_year and re.fullmatch(r"1[1-9]\d\d|20[1-9]\d", text)
        readings.insert(0 if is_year else len(readings), _in_words(int(whole), form="year"))
    return readings + (_read_digits(whole) if len(whole) > 2 and "," not in text else [])


def _read_money(sign: str, amount: str, scale: str | None) -> list[str]:
    unit, small_unit = _CURRENCIES[sign]
    units = [_plural(unit), unit]  # the second as in "a five dollar bill"
    if scale:
        return _combine(_read_number(amount, False), [_SCALES.get(scale.lower(), scale)], units)
    whole, _, cents = amount.partition(".")
    if whole == "1" and len(cents) in (0, 2):
        units.reverse()
    if len(cents) != 2:
        return _combine(_read_number(amount, False), units) + (
            [f"a {unit}"] if amount == "1" else []
        )
    large, small = _read_number(whole or "0", False), [_in_words(int(cents))]
    if not int(cents):
        return _combine(large, units)
    change = _combine(small, [small_unit if int(cents) == 1 else _plural(small_unit)])
    if not whole.strip("0"):
        return change
    return _combine(large, units[:1], ["and", ""], change) + _combine(large, [*units, ""], small)


def _read_english(text: str) -> list[str]:
    if readings := SIGNS.get(text) or ABBREVIATIONS.get(text.lower()):
        return readings
    if re.fullmatch(_NUMBER, text):
        return _read_number(text)
    if match := MONEY.fullmatch(text):
        return _read_money(*match.groups())
    if match := re.fullmatch(r"(\d{1,3}(?:,\d{3}){1,3}|\d{1,9})(?:st|nd|rd|th)", text, re.I):
        return _read_whole(int(match[1].replace(",", "")), "ordinal")
    if match := re.fullmatch(r"(\d{1,4})'?s", text):  # the 1980s
        return [_plural(_in_words(int(match[1]), form="year"))]
    if match := re.fullmatch(r"(\d\d?):([0-5]\d)", text):
        hour, minutes = int(match[1]), int(match[2])
        after = [f"{'oh ' * (minutes < 10)}{_in_words(minutes)}"] if minutes else ["o'clock", ""]
        return _combine([_in_words(hour), _in_words(hour % 12 or 12)], after)
    if match := re.fullmatch(r"(\d\d?)/([2-9]|[1-9]\d)", text):
        above, below = map(int, match.groups())
        part = {2: "half", 4: "quarter"}.get(below) or _in_words(below, form="ordinal")
        fraction = _combine(["one", "a"], [part]) if above == 1 else []
        return fraction or _combine([_in_words(above)], [_plural(part), _in_words(below)])
    if match := re.fullmatch(r"(\d{1,4})[-–](\d{1,4})", text):
        first, last = (_read_number(side, False)[-4:] for side in match.groups())
        return _combine(first, ["to", ""], last)
    return []
