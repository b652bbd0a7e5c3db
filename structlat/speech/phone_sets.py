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
    "ER": "ɚ ɝ ɜ",
    "EY": "e eɪ ei ej",
    "IH": "ɪ ʏ",
    "IH0": "ɨ ᵻ",
    "IY": "i y",
    "OW": "o oʊ ou ow əʊ",
    "OY": "ɔɪ ɔj ɔʏ oi",
    "UH": "ʊ ø ɯ",
    "UW": "u ʉ",
    "B": "b ɓ",
    "CH": "tʃ tɕ ʈʂ ʧ",
    "D": "d ɖ ɗ ɾ ɽ",
    "DH": "ð",
    "F": "f ɸ",
    "G": "g ɡ ɢ ɟ ɣ",
    "HH": "h ɦ x χ ħ",
    "JH": "dʒ dʑ ɖʐ ʤ",
    "K": "k q c",
    "L": "l ɫ ɭ ʎ",
    "M": "m ɱ",
    "N": "n ɳ ɲ",
    "NG": "ŋ ɴ",
    "P": "p",
    "R": "r ɹ ɻ ʁ ʀ",
    "S": "s ts ʦ",
    "SH": "ʃ ʂ ɕ ɬ",
    "T": "t ʈ ʔ",
    "TH": "θ",
    "V": "v β ʋ",
    "W": "w ɥ ʍ ɰ",
    "Y": "j ʝ",
    "Z": "z dz",
    "ZH": "ʒ ʐ ʑ",
}
_ENGLISH_OF_IPA = {symbol: phone for phone, symbols in _IPA.items() for symbol in symbols.split()}


def without_case_or_stress(phone: str) -> str:
    return phone.casefold().rstrip("012") or phone


def is_pause_or_noise(phone: str) -> bool:
    return phone.casefold() in (*_NOISES, *_SILENCES)


def tied(phone: str) -> str:
    """The phone that is trained for this one: ARPAbet's vowels share their stresses."""
    is_stressed = phone[:-1] in english.VOWELS and phone[-1] in "012"
    return phone[:-1] if is_stressed and phone not in english.REDUCED_VOWELS else phone


def nearest_in_english(phones: Sequence[str]) -> list[str | None]:
    """For phones in ARPAbet, or else in IPA. Length, tone and other diacritics are ignored."""

    def from_arpabet(phone: str) -> str | None:
        return next((name for name in (phone.upper(), phone.upper()[:-1]) if name in _IPA), None)

    def from_ipa(phone: str) -> str | None:
        letters = unicodedata.normalize("NFD", phone.lower())
        bare = "".join(c for c in letters if unicodedata.category(c) in ("Ll", "Lo"))
        return _ENGLISH_OF_IPA.get(bare) or _ENGLISH_OF_IPA.get(bare[:1])

    is_arpabet = sum(without_case_or_stress(p).upper() in english.VOWELS for p in phones) >= 3
    return list(map(from_arpabet if is_arpabet else from_ipa, phones))


class PhoneNumbers:
    """A model's phones, found whatever their case and stress. Noise is the one after the last."""

    def __init__(self, hmm: Hmm) -> None:
        self.noise = len(hmm.phones)
        self._exact = {unicodedata.normalize("NFC", p): i for i, p in enumerate(hmm.phones)}
        self._loose = dict.fromkeys(_NOISES, self.noise) | dict.fromkeys(_SILENCES, hmm.silence)
        self._loose |= {without_case_or_stress(p): i for i, p in enumerate(hmm.phones)}

    def find(self, phone: str) -> int:
        """-1 if the model has no such phone."""
        for form in (unicodedata.normalize("NFC", phone), tied(phone)):
            if form in self._exact:
                return self._exact[form]
        return self._loose.get(without_case_or_stress(phone), -1)
