"""Matching a lexicon's phones with a model's, and reading them as IPA."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from structlat.errors import InputError, warn
from structlat.speech.acoustic.hmm import Hmm
from structlat.text import arpabet, english, ipa
from structlat.text.arpabet import is_arpabet
from structlat.text.transcript import NOISE, Reading, Transcript, Variant, Word

_NOISES, _SILENCES = (NOISE, "nsn"), ("sil", "sp")
_FILLER = "AH", "M"
_STEPS = 3  # at which two phones are compared
_FURTHEST = 2.5  # from a phone, for another to stand for it
# As they sound, where that differs from how dictionaries write them.
_IPA_OF_ARPABET = {
    **arpabet.IPA,
    **{"ER": "ə˞", "ER0": "ə˞", "AXR": "ə˞", "IH0": "ɨ", "K": "kʰ", "P": "pʰ", "T": "tʰ"},
}


def without_case_or_stress(phone: str) -> str:
    return phone.casefold().rstrip("012") or phone


def is_pause_or_noise(phone: str) -> bool:
    return phone.casefold() in (*_NOISES, *_SILENCES)


def tie_stresses(phone: str) -> str:
    """Return the phone that is trained for this one. The stresses of a vowel share one model."""
    is_stressed = phone[:-1] in arpabet.VOWELS and phone[-1] in "012"
    return phone[:-1] if is_stressed and phone not in english.REDUCED_VOWELS else phone


def _from_arpabet(phone: str) -> str | None:
    names = phone.upper(), without_case_or_stress(phone).upper()
    return next(filter(None, map(_IPA_OF_ARPABET.get, names)), None)


def _from_ipa(phone: str) -> str | None:
    return None if ipa.describe(phone, 1) is None else ipa.plain_form(phone)


def as_ipa(phones: Sequence[str]) -> list[str | None]:
    """Read a whole phone set as ARPAbet, or else as IPA. A phone that is neither gives None."""
    if is_arpabet(phones):
        return [_from_arpabet(p) or _from_arpabet(p[:-1]) or _lone_as_ipa(p) for p in phones]
    return [_from_ipa(phone) or _from_ipa(phone.lower()) for phone in phones]


def _lone_as_ipa(phone: str) -> str | None:
    """Plain ASCII may be a typing error, so it counts as IPA only if it is short and lower case."""
    is_doubtful = phone.isascii() and not re.fullmatch("[a-z]|[aeiou][iujw]|ts|dz", phone)
    return _from_arpabet(phone) if is_doubtful else _from_ipa(phone) or _from_arpabet(phone)


def name_models(phones: Iterable[str]) -> dict[str, str | None]:
    """Return the names of the models that these phones need, each with its sound in IPA.

    Phones that differ only in stress or tone share a model.
    """
    spoken = sorted({phone for phone in phones if not is_pause_or_noise(phone)})
    keeps_names, models = is_arpabet(spoken), dict[str, str | None]()
    for phone, sound in zip(spoken, as_ipa(spoken), strict=True):
        is_ipa = not keeps_names and sound == ipa.plain_form(phone)
        models[(sound or phone) if is_ipa else tie_stresses(phone)] = sound
    return models


class PhoneNumbers:
    """Finds a model's phones, whatever their case and stress. Noise comes after the last."""

    def __init__(self, hmm: Hmm) -> None:
        self.hmm, self.noise = hmm, len(hmm.phones)
        self._exact = {unicodedata.normalize("NFC", p): i for i, p in enumerate(hmm.phones)}
        self._exact |= {phone: number for number, phone in enumerate(hmm.phones)}
        self._loose = dict.fromkeys(_NOISES, self.noise) | dict.fromkeys(_SILENCES, hmm.silence)
        self._loose |= {without_case_or_stress(p): i for i, p in enumerate(hmm.phones)}
        self._numbers: dict[str, int] = {}  # of the phones that were met, or of their stand-ins
        self._checked: set[str] = set()
        # The phones of "um", which fit "uh" well enough too. Only a model of English has them.
        self.filler = [self._exact[p] for p in _FILLER] if set(_FILLER) <= set(self._exact) else []

    def find(self, phone: str) -> int:
        """Return the number of this phone, or -1 if the model has no such phone."""
        for form in (
            unicodedata.normalize("NFC", phone),
            tie_stresses(phone),
            ipa.plain_form(phone),
        ):
            if form and form in self._exact:
                return self._exact[form]
        return self._loose.get(without_case_or_stress(phone), -1)

    def nearest(self, phone: str) -> int:
        """Return the phone that sounds most like one that the model lacks, or -1 if none does."""
        if (wanted := ipa.describe(_lone_as_ipa(phone) or "", _STEPS)) is None:
            return -1
        described = (ipa.describe(sound or "", _STEPS) for sound in as_ipa(self.hmm.phones))
        ranked = [
            (ipa.measure_distances(wanted, own).mean(), number)
            for number, own in enumerate(described)
            if own is not None and number != self.hmm.silence
        ]
        distance, number = min(ranked, default=(np.inf, -1))
        return number if distance <= _FURTHEST else -1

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
