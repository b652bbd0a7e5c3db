"""ARPAbet, the phones of CMUdict, and how dictionaries write them in IPA."""

from collections.abc import Collection, Iterable

from structlat.errors import StructlatError, option

VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
CONSONANTS = (*"BDFGKLMNPRSTVWYZ", "CH", "DH", "HH", "JH", "NG", "SH", "TH", "ZH")
IPA = {
    **{"AA": "ɑ", "AE": "æ", "AH": "ʌ", "AH0": "ə", "AO": "ɔ", "AW": "aʊ", "AY": "aɪ", "EH": "ɛ"},
    **{"ER": "ɝ", "ER0": "ɚ", "EY": "eɪ", "IH": "ɪ", "IY": "i", "OW": "oʊ", "OY": "ɔɪ", "UH": "ʊ"},
    **{"UW": "u", "CH": "tʃ", "DH": "ð", "G": "ɡ", "HH": "h", "JH": "dʒ", "NG": "ŋ", "R": "ɹ"},
    **{"SH": "ʃ", "TH": "θ", "Y": "j", "ZH": "ʒ"},
    **{phone: phone.lower() for phone in "BDFKLMNPSTVWZ"},
    # The rest are in TIMIT and in older dictionaries.
    **{"AX": "ə", "AXR": "ɚ", "IX": "ɨ", "UX": "ʉ", "DX": "ɾ", "HV": "ɦ", "WH": "w"},
    **{"EL": "l", "EM": "m", "EN": "n", "NX": "n", "ENG": "ŋ"},
}
_SYLLABIC = {*VOWELS, "AX", "AXR", "IX", "UX", "EL", "EM", "EN", "ENG"}
_STRESS_MARKS = {"1": "ˈ", "2": "ˌ"}
# The consonants that can begin an English syllable together.
_ONSETS = {
    *(f"{first} R" for first in ("P", "B", "T", "D", "K", "G", "F", "TH", "SH")),
    *(f"{first} L" for first in "PBKGFS"),
    *(f"{first} W" for first in ("T", "D", "K", "G", "S", "TH", "HH")),
    *(f"{first} Y" for first in ("P", "B", "K", "G", "F", "V", "M", "HH")),
    *(f"S {rest}" for rest in "PTKMNF"),
    *(f"S {rest}" for rest in ("P R", "P L", "P Y", "T R", "K R", "K L", "K W", "K Y")),
}


def is_arpabet(phones: Collection[str]) -> bool:
    """ARPAbet spells each vowel with two letters."""
    names = {phone.upper().rstrip("012") for phone in phones}
    vowels = set() if len(names & set("AEIOU")) > 2 else names & set(VOWELS)
    return len(vowels) >= 3 or bool(vowels and all(p.isupper() for p in phones if p))


def check_arpabet(phones: Collection[str]) -> None:
    if not is_arpabet(phones):
        some = " ".join(sorted(phones)[:6])
        raise StructlatError(
            f"{option('ipa', True)} converts ARPAbet, and this model has other phones: {some}"
        )


def arpabet_to_ipa(phones: str | Iterable[str]) -> str:
    """Write one word's ARPAbet phones in IPA, with a stress mark before each stressed syllable.

    Args:
        phones: A list of phones, or a string with spaces between them. A phone that is not ARPAbet
            is left as it is.

    Example:
        >>> arpabet_to_ipa("T AH0 M EY1 T OW2")
        'təˈmeɪˌtoʊ'
    """
    written, consonants = list[str](), list[str]()  # those since the last vowel
    for phone in phones.split() if isinstance(phones, str) else phones:
        name = phone.upper().rstrip("012")
        if name in _SYLLABIC and (mark := _STRESS_MARKS.get(phone[-1])):
            is_first = len(consonants) == len(written)
            written.insert(0 if is_first else len(written) - _count_onset(consonants), mark)
        written.append(IPA.get(phone.upper()) or IPA.get(name, phone))
        consonants = [] if name in _SYLLABIC else [*consonants, name]
    return "".join(written)


def _count_onset(consonants: list[str]) -> int:
    """Return how many of the consonants between two vowels begin the second syllable."""
    for count in (3, 2):
        if len(consonants) >= count and " ".join(consonants[-count:]) in _ONSETS:
            return count
    return int(bool(consonants) and consonants[-1] != "NG")
