"""Settling how English is read where that depends on the words nearby.

An aligner lets the audio choose among a token's readings. With no audio, these rules rewrite the
text so that each token's usual reading is the right one.
"""

import re
from collections.abc import Callable

from structlat.text.spelling_out import spell_out

LETTER_MARK = "\ue000"  # follows letters that are to be said by their names

_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_DAY = r"(?:[12]?\d|3[01])"
_ROMAN = {"I": 1, "V": 5, "X": 10}
# Two letters or more. The look behind stops it from matching nothing at the start of `VIP`.
_NUMERAL = r"(?=[IVX]{2})X{0,3}(?:IX|IV|V?I{0,3})(?<=[IVX])"
_COUNTED = "War|Part|Chapter|Act|Volume|Book|Section|Article|Phase|Stage|Type|Class|Bowl|Division"
_NEXT_SENTENCE = re.compile(r"\W*$| (?:The|This|That|It|He|She|They|We|I|In|But|And|A)\b")
_TITLES = {"Dr": ("Doctor", "Drive"), "St": ("Saint", "Street")}


def _read_roman(numeral: str) -> int:
    values = [_ROMAN[letter] for letter in numeral]
    return sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0], strict=True))


def _read_regnal_number(match: re.Match[str]) -> str:
    """Write the ordinal in words, since digits could not take the ending of `Louis XIV's`."""
    words = spell_out(f"{_read_roman(match[2])}th", "en")[0]
    return " ".join([match[1], "the", *words])


def _read_title(match: re.Match[str]) -> str:
    """`Dr.` is a title before a name, unless it ends the name of a street."""
    before, after = match.string[max(match.start() - 30, 0) : match.start()], match["next"]
    ends_name = re.search(r"[\w,] (?:[A-Z][a-z]+|\d+\w*) $", before)
    title, street = _TITLES[match[1]]
    if after.strip().isupper() and not ends_name:
        return title
    return street + match[2] * (not after or after.strip().isupper())


def _read_dotted_letters(match: re.Match[str]) -> str:
    """The last stop of `U.S.` stays only where it seems to end the sentence too."""
    ends_sentence = _NEXT_SENTENCE.match(match.string, match.end())
    return match[1].replace(".", "") + LETTER_MARK + match[2] * bool(ends_sentence)


def _read_range(match: re.Match[str]) -> str:
    first, dash, last = match.groups()
    if dash == "-" and (len(first), len(last)) == (3, 4):  # a telephone number
        return f"{' '.join(first)}, {' '.join(last)}"
    return f"{first} to {last}"


_Rule = tuple[str, str | Callable[[re.Match[str]], str]]
_NUMBER_RULES: list[_Rule] = [
    (r"([$£€¥₹][\d,.]+) (?=(?:hundred|thousand|[mb]illion|trillion)\b)", r"\1"),
    (rf"\b({_MONTH}) ({_DAY})\b(?![.,:]?\d)", r"\1 \2th"),
    (rf"(?<![\w.,:–-])({_DAY}) (?=(?:{_MONTH})\b)", r"\1th "),
    (r"(?<=\d) ?([ap]m|[AP]M)\b", rf" \1{LETTER_MARK}"),
    (r"(?<=\d)(?=[ap]\.m\b)", " "),
    (r"\bNo\. ?(?=\d)", "number "),
    (r"(?<![^\s(])[-−](?=\.?\d)", "minus "),
    (r"(?<![\w.,:–-])(\d+)([-–])(\d+)(?![\w–-]|[.,:]\d)", _read_range),
    (r"(km|ft)²", r" square \1"),
    ("²", " squared"),
    (r"° ?C\b", "° Celsius"),
    (r"° ?F\b", "° Fahrenheit"),
]
_WORD_RULES: list[_Rule] = [
    (r"\b(Dr|St)\b(\.?)(?=(?P<next> ?\S?))", _read_title),
    (r"\b(Mr|Mrs|Ms|Prof|Mt|vs)\.(?= )", r"\1"),
    (r"\b(Jr|Sr|Ave|Rd|etc|ft|lbs)\.(?=[,;:)]| [a-z\d])", r"\1"),
    (r"(?<![\w.])((?:[A-Za-z]\.)+[A-Za-z])\b(?!\.\w)(\.?)", _read_dotted_letters),
    (rf"\b({_COUNTED}) (I|V|X|{_NUMERAL})\b(?!['’])", lambda m: f"{m[1]} {_read_roman(m[2])}"),
    (rf"\b([A-Z][a-z]+) ({_NUMERAL})\b", _read_regnal_number),
    (r"(?<![\w.])([A-HJ-Z])\.(?= [A-Z])", rf"\1{LETTER_MARK}"),  # an initial
    (r"(?<=[a-z] )A\b(?![.'’]\w)", f"A{LETTER_MARK}"),
]
# Most lines need no rule, and these find the others quickly.
_GROUPS = [
    (re.compile(sign), [(re.compile(pattern), reading) for pattern, reading in rules])
    for sign, rules in [
        (r"[$£€¥₹²°]|No\.|[-–−]\.?\d|\d ?[apAP][.mM]|\d [A-S]|[a-z] \d\d?\b", _NUMBER_RULES),
        (
            r"[A-Z](?:\b|[IVX]|[rtsd]\b|rs|rof|ve\.)|\.(?:[a-z]\b|(?<=tc\.|vs\.|ft\.|bs\.))",
            _WORD_RULES,
        ),
    ]
]


def settle_readings(line: str) -> str:
    for sign, rules in _GROUPS:
        if sign.search(line):
            for pattern, reading in rules:
                line = pattern.sub(reading, line)
    return line
