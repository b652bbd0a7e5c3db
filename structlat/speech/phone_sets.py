"""Matching a lexicon's phones with a model's, and with their nearest in English."""

import unicodedata
from collections.abc import Sequence

from structlat.speech import english
from structlat.speech.hmm import Hmm

NOISE = "spn"  # Kaldi's name for spoken noise
_NOISES, _SILENCES = (NOISE, "nsn"), ("sil", "sp")
# IPA's symbols, by the phone of the English aligner that sounds most like each.
_IPA = {
    "AA": "a ɑ ɒ ɐ ɶ",
    "AE": "æ",
    "AH": "ʌ ɤ œ",
    "AH0": "ə ɘ ɵ",
    "AO": "ɔ",
    "AW": "aʊ au aw",
    "AY": "aɪ ai aj",
    "EH": "ɛ",
    "ER": "ɚ ɝ ɜ ɞ",
    "EY": "e eɪ ei ej",
    "IH": "ɪ ʏ",
    "IH0": "ɨ ᵻ",
    "IY": "i y",
    "OW": "o oʊ ou ow əʊ",
    "OY": "ɔɪ ɔj ɔʏ oi",
    "UH": "ʊ ø ɯ",
    "UW": "u ʉ",
    "B": "b ɓ ʙ",
    "CH": "tʃ tɕ ʈʂ ʧ",
    "D": "d ɖ ɗ ɾ ɽ ɺ",
    "DH": "ð",
    "F": "f ɸ",
    "G": "g ɡ ɢ ɟ ɣ ɠ ʄ ʛ",
    "HH": "h ɦ x χ ħ ʜ",
    "JH": "dʒ dʑ ɖʐ ʤ",
    "K": "k q c",
    "L": "l ɫ ɭ ʎ ʟ",
    "M": "m ɱ",
    "N": "n ɳ ɲ",
    "NG": "ŋ ɴ",
    "P": "p",
    "R": "r ɹ ɻ ʁ ʀ",
    "S": "s ts ʦ",
    "SH": "ʃ ʂ ɕ ɬ ɧ",
    "T": "t ʈ ʔ ʡ",
    "TH": "θ",
    "V": "v β ʋ ⱱ",
    "W": "w ɥ ʍ ɰ",
    "Y": "j ʝ",
    "Z": "z dz",
    "ZH": "ʒ ʐ ʑ ɮ",
}
_ENGLISH_OF_IPA = {symbol: phone for phone, symbols in _IPA.items() for symbol in symbols.split()}
# The rest of ARPAbet, as TIMIT and older dictionaries have it.
_ENGLISH_OF_ARPABET = {phone: phone for phone in _IPA} | {
    **{"AX": "AH0", "AXR": "ER", "IX": "IH0", "UX": "UW", "DX": "D", "HV": "HH", "WH": "W"},
    **{"EL": "L", "EM": "M", "EN": "N", "NX": "N", "ENG": "NG"},
}


def without_case_or_stress(phone: str) -> str:
    return phone.casefold().rstrip("012") or phone


def is_pause_or_noise(phone: str) -> bool:
    return phone.casefold() in (*_NOISES, *_SILENCES)


def tied(phone: str) -> str:
    """The phone that is trained for this one: ARPAbet's vowels share their stresses."""
    is_stressed = phone[:-1] in english.VOWELS and phone[-1] in "012"
    return phone[:-1] if is_stressed and phone not in english.REDUCED_VOWELS else phone


def _letters(phone: str) -> str:
    """Return the phone without its marks of length and tone, and other diacritics."""
    decomposed = unicodedata.normalize("NFD", phone.lower())
    return "".join(c for c in decomposed if unicodedata.category(c) in ("Ll", "Lo"))


def _from_ipa(phone: str) -> str | None:
    return _ENGLISH_OF_IPA.get(_letters(phone)) or _ENGLISH_OF_IPA.get(_letters(phone)[:1])


def _from_arpabet(phone: str) -> str | None:
    names = phone.upper(), without_case_or_stress(phone).upper()
    return next(filter(None, map(_ENGLISH_OF_ARPABET.get, names)), None)


def _in_english(phone: str) -> str | None:
    """For a phone alone. One in plain ASCII may be a slip, so it must be a symbol as it stands."""
    if not phone.isascii():
        return _from_ipa(phone)
    return _ENGLISH_OF_IPA.get(phone) or _from_arpabet(phone)


def nearest_in_english(phones: Sequence[str]) -> list[str | None]:
    """For phones in ARPAbet, or else in IPA. Length, tone and other diacritics are ignored."""
    is_arpabet = sum(without_case_or_stress(p).upper() in english.VOWELS for p in phones) >= 3
    if not is_arpabet:
        return list(map(_from_ipa, phones))
    return [_from_arpabet(phone) or _from_arpabet(phone[:-1]) for phone in phones]


def counterparts(phones: Sequence[str], lender: Hmm) -> list[int]:
    """Return the lender's nearest to each phone, or -1 if it has none. Silence is the last."""
    numbers, shared = PhoneNumbers(lender), set(phones) & set(lender.phones)
    if len(shared) == len(phones) or 2 * len(shared) > len(lender.phones):
        return [numbers.find(p) if p in shared else numbers.nearest(p) for p in phones]
    names = [*nearest_in_english(phones[:-1]), ""]
    return [-1 if name is None else numbers.find(name) for name in names]


class PhoneNumbers:
    """A model's phones, found whatever their case and stress. Noise is the one after the last."""

    def __init__(self, hmm: Hmm) -> None:
        self.noise, self._phones = len(hmm.phones), hmm.phones
        self._exact = {unicodedata.normalize("NFC", p): i for i, p in enumerate(hmm.phones)}
        self._loose = dict.fromkeys(_NOISES, self.noise) | dict.fromkeys(_SILENCES, hmm.silence)
        self._loose |= {without_case_or_stress(p): i for i, p in enumerate(hmm.phones)}

    def find(self, phone: str) -> int:
        """-1 if the model has no such phone."""
        for form in (unicodedata.normalize("NFC", phone), tied(phone)):
            if form in self._exact:
                return self._exact[form]
        return self._loose.get(without_case_or_stress(phone), -1)

    def nearest(self, phone: str) -> int:
        """Return the phone that sounds most like one that the model lacks, or -1 if none does."""
        if (wanted := _in_english(phone)) is None:
            return -1
        ranked = [
            (name != wanted, _letters(own) != _letters(phone), len(own), number)
            for number, (own, name) in enumerate(
                zip(self._phones, nearest_in_english(self._phones), strict=True)
            )
            if name and name.rstrip("0") == wanted.rstrip("0")
        ]
        return min(ranked)[-1] if ranked else -1
