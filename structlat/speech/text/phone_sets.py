"""Matching a lexicon's phones with a model's, and with their nearest in English."""

import unicodedata
from collections.abc import Sequence

from structlat.errors import InputError, warn
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.text import english
from structlat.speech.text.transcript import NOISE, Reading, Transcript, Variant, Word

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


def tie_stresses(phone: str) -> str:
    """Return the phone that is trained for this one. The stresses of a vowel share one model."""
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
    """Match one phone alone. Plain ASCII may be a typing error, so it must match exactly."""
    if not phone.isascii():
        return _from_ipa(phone)
    return _ENGLISH_OF_IPA.get(phone) or _from_arpabet(phone)


def nearest_in_english(phones: Sequence[str]) -> list[str | None]:
    """Match a whole phone set in ARPAbet, or else in IPA, ignoring length, tone and diacritics."""
    is_arpabet = sum(without_case_or_stress(p).upper() in english.VOWELS for p in phones) >= 3
    if not is_arpabet:
        return list(map(_from_ipa, phones))
    return [_from_arpabet(phone) or _from_arpabet(phone[:-1]) for phone in phones]


def find_counterparts(phones: Sequence[str], lender: Hmm) -> list[int]:
    """Return the lender's nearest to each phone, or -1 if it has none. Silence is the last."""
    numbers, shared = PhoneNumbers(lender), set(phones) & set(lender.phones)
    if len(shared) == len(phones) or 2 * len(shared) > len(lender.phones):
        return [numbers.find(p) if p in shared else numbers.nearest(p) for p in phones]
    names = [*nearest_in_english(phones[:-1]), ""]
    return [-1 if name is None else numbers.find(name) for name in names]


class PhoneNumbers:
    """Finds a model's phones, whatever their case and stress. Noise comes after the last."""

    def __init__(self, hmm: Hmm) -> None:
        self.hmm, self.noise = hmm, len(hmm.phones)
        self._exact = {unicodedata.normalize("NFC", p): i for i, p in enumerate(hmm.phones)}
        self._loose = dict.fromkeys(_NOISES, self.noise) | dict.fromkeys(_SILENCES, hmm.silence)
        self._loose |= {without_case_or_stress(p): i for i, p in enumerate(hmm.phones)}
        self._numbers: dict[str, int] = {}  # of the phones that were met, or of their stand-ins
        self._checked: set[str] = set()

    def find(self, phone: str) -> int:
        """Return the number of this phone, or -1 if the model has no such phone."""
        for form in (unicodedata.normalize("NFC", phone), tie_stresses(phone)):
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
                zip(self.hmm.phones, nearest_in_english(self.hmm.phones), strict=True)
            )
            if name and name.rstrip("0") == wanted.rstrip("0")
        ]
        return min(ranked)[-1] if ranked else -1

    def number(self, phone: str) -> int:
        """Return the phone's own number, or else that of the nearest phone, or else of noise."""
        if phone not in self._numbers:
            found = self.find(phone)
            found = self.nearest(phone) if found < 0 else found
            self._numbers[phone] = self.noise if found < 0 else found
        return self._numbers[phone]

    def unknown_phones(self, variant: Variant) -> list[str]:
        """Return the phones that are aligned as noise only because the model has none like them."""
        as_noise = (phone for phone in variant.phones if self.number(phone) == self.noise)
        return [phone for phone in as_noise if not is_pause_or_noise(phone)]

    def usable_variants(self, word: Word) -> Word:
        """Leave out the variants that have an unknown phone, unless the word has no others."""
        return word if len(word) == 1 else [v for v in word if not self.unknown_phones(v)] or word

    def usual_phones(self, tokens: Sequence[list[Reading]]) -> list[int]:
        """Return the phones of the tokens' usual readings, by each word's first variant."""
        variants = (self.usable_variants(word)[0] for usual, *_ in tokens for word in usual)
        return [self.number(phone) for variant in variants for phone in variant.phones]

    def check(self, name: str, transcript: Transcript, spoken_noise: bool) -> None:
        """Warn once of each phone that the model lacks, or raise if nothing may stand for it."""
        for word in transcript.words():
            for phone in (p for variant in word for p in variant.phones if p not in self._checked):
                if self.find(phone) < 0:
                    self._report_lacking(name, phone, word, transcript.has_words, spoken_noise)
                else:
                    self._checked.add(phone)

    def _report_lacking(
        self, name: str, phone: str, word: Word, has_words: bool, spoken_noise: bool
    ) -> None:
        untrained = f"the model was not trained on the phone {phone!r}"
        lacks = f"the model lacks the phone {phone!r}, as in {word[0].label!r}"
        if not has_words:
            raise InputError(name, f"{untrained}; for words, give a lexicon")
        if (number := self.number(phone)) != self.noise:
            self._checked.add(phone)
            warn(f"{lacks}, so it is aligned as {self.hmm.phones[number]!r}")
        elif spoken_noise:
            self._checked.add(phone)
            warn(f"{lacks}, and has none like it: correct the lexicon")
        elif all(map(self.unknown_phones, word)):
            raise InputError(name, f"{untrained}, in {word[0].label!r}")
