"""From a transcript as it was typed to the words that may have been said, with their phones."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from structlat.errors import InputError, warn
from structlat.io.text import without_invisibles
from structlat.speech import english
from structlat.speech.hmm import Hmm
from structlat.speech.phone_sets import NOISE, PhoneNumbers, is_pause_or_noise
from structlat.speech.pronouncing import Pronouncer
from structlat.speech.spelling_out import MONEY, SCALE_WORDS, SIGNS, is_english, spelled_out

_SOUNDS = r"laugh\w*|cough\w*|sigh\w*|inaudible|unintelligible|crosstalk|noise|pause|applause|music"
_ANNOTATION = re.compile(
    rf"(\[[^\[\]]{{1,80}}\]|<[^<>]{{1,80}}>|\{{[^{{}}]{{1,80}}\}}|\(\([^()]{{0,80}}\)\)"
    rf"|\((?:{_SOUNDS})\)|\*(?:{_SOUNDS})\*)",
    re.I,
)
_CUT_OFF = re.compile(r"(?<=[^\W\d])[-‐‑]$")
_SENTENCE_END = re.compile(r"[.?!…。]\W*$")
_CANNOT_BE_SPOKEN = ("P", "S", "C", "Z")  # categories of Unicode, but for SIGNS


class Variant(NamedTuple):
    """One way to say one word."""

    word: str  # its label
    phones: Sequence[int]
    labels: Sequence[str]  # of the phones
    log_probability: float = 0.0

    def unknown_phones(self, noise: int) -> list[str]:
        """Return the labels of the phones that the model lacks, which are aligned as `noise`."""
        pairs = zip(self.phones, self.labels, strict=True)
        return [label for phone, label in pairs if phone == noise and not is_pause_or_noise(label)]


Word = list[Variant]
Slot = list[list[Word]]  # a place in the transcript, with each of its readings
Unknown = dict[str, list[list[str]]]  # words that no lexicon has, with the phones that they got


class Script(NamedTuple):
    """What the search aligns."""

    slots: list[Slot]
    unknown: Unknown
    breaks: Collection[int] = ()  # the slots that begin a sentence

    @property
    def fewest_phones(self) -> int:
        return sum(
            min(
                sum(min(len(variant.phones) for variant in word) for word in reading)
                for reading in slot
            )
            for slot in self.slots
        )


def _bare(text: str, keep: str = "") -> str:
    """Without the punctuation at its ends."""
    marks = {c for c in text if unicodedata.category(c).startswith(_CANNOT_BE_SPOKEN)}
    return text.strip("".join(marks - SIGNS.keys() - set(keep)))


def _pieces(text: str) -> list[str]:
    """Split at dashes; failing that, at other marks; failing that, between letters and digits."""
    for pattern in (
        r"-{2,}|[—―…]|\.{3}",
        r"(?<=.)[-‐‑–](?=.)",
        rf"([{re.escape(''.join(SIGNS))}])|[/\\_()\[\]\"“”;!?]",
        r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)",
        r"[.,:，。、]",
    ):
        if len(pieces := list(filter(None, re.split(pattern, text)))) > 1:
            return pieces
    return []


def _tokens(text: str) -> Iterator[str]:
    """Parted by spaces, but for an annotation such as `[door shuts]`, and `$5 million`."""
    for place, part in enumerate(_ANNOTATION.split(text)):
        tokens = [part] if place % 2 else part.split()
        start = 0
        while pair := tokens[start : start + 2]:
            has_scale = len(pair) > 1 and _bare(pair[1]).lower() in SCALE_WORDS
            size = 2 if has_scale and MONEY.fullmatch(_bare(" ".join(pair))) else 1
            yield " ".join(pair[:size])
            start += size


@dataclass
class Reader:
    """Reads transcripts for one model."""

    hmm: Hmm
    pronouncer: Pronouncer
    language: str | None = None
    clean_labels: bool = True  # of words lose their punctuation
    spoken_noise: bool = True  # if not, a word that cannot be pronounced is an error
    lexicon_labels: bool = True  # phones are labelled as in the lexicon, and not as in the model
    _scripts: dict[str, Script] = field(default_factory=dict)  # of each token so far

    def __post_init__(self) -> None:
        self._numbers = PhoneNumbers(self.hmm)
        self._stand_ins: dict[str, int] = {}  # for the phones that the model lacks
        self._has_cmudict = self.language is not None and is_english(self.language)

    def read(self, name: str, tokens: Sequence[str]) -> Script:
        """`name` is for messages."""
        if not self.pronouncer.takes_words:
            return Script([[[self._phone(name, token)]] for token in tokens], {})
        breaks: set[int] = set()
        whole = Script([], {}, breaks)
        for token in self._as_typed(tokens):
            if token not in self._scripts:
                self._scripts[token] = self._token(token)
            whole.slots.extend(self._scripts[token].slots)
            whole.unknown.update(self._scripts[token].unknown)
            if _SENTENCE_END.search(token):
                breaks.add(len(whole.slots))
        if not self.spoken_noise:
            self._refuse_noise(name, whole)
        return whole

    def _as_typed(self, tokens: Sequence[str]) -> Iterator[str]:
        """The lexicon's own entries, such as `A[1]` or `new york`, stay whole."""
        pending: list[str] = []
        for token in tokens:
            if not token.isalpha() and self.pronouncer.listed(token):
                yield from (*_tokens(" ".join(pending)), token)
                pending = []
            else:
                pending.append(token)
        yield from _tokens(" ".join(pending))

    def _refuse_noise(self, name: str, script: Script) -> None:
        words = (word for slot in script.slots for reading in slot for word in reading)
        for variant in (word[0] for word in words):
            for phone in variant.unknown_phones(self._numbers.noise):
                cause = f"the model was not trained on the phone {phone!r}, in {variant.word!r}"
                raise InputError(name, cause)
        if missing := sorted(w for w, phones in script.unknown.items() if phones == [[NOISE]]):
            listing = " ".join(missing)
            raise InputError(name, f"not in the lexicon: {listing}; add them, or pass --g2p MODEL")

    def _phone(self, name: str, phone: str) -> Word:
        if self._numbers.find(phone) < 0:
            cause = f"the model was not trained on the phone {phone!r}; for words, give a lexicon"
            raise InputError(name, cause)
        return self._word(phone, [([phone], 1.0)])

    def _word(self, label: str, pronunciations: Sequence[tuple[list[str], float]]) -> Word:
        """Return its pronunciations. One with an unknown phone is kept only for want of others."""
        word, noise = [], self._numbers.noise
        for phones, probability in pronunciations:
            numbers = [self._number_of(phone, label) for phone in phones]
            labels = [
                phone if self.lexicon_labels or number == noise else self.hmm.phones[number]
                for phone, number in zip(phones, numbers, strict=True)
            ]
            word.append(Variant(label, numbers, labels, math.log(probability)))
        return [variant for variant in word if not variant.unknown_phones(noise)] or word

    def _number_of(self, phone: str, word: str) -> int:
        """A phone that the model lacks is named once, and takes the nearest, or else noise."""
        if (number := self._numbers.find(phone)) >= 0:
            return number
        if phone not in self._stand_ins:
            nearest = self._numbers.nearest(phone)
            self._stand_ins[phone] = self._numbers.noise if nearest < 0 else nearest
            lacks = f"the model lacks the phone {phone!r}, as in {word!r}"
            if nearest >= 0:
                warn(f"{lacks}, so it is aligned as {self.hmm.phones[nearest]!r}")
            elif self.spoken_noise:
                warn(f"{lacks}, and has none like it: correct the lexicon")
        return self._stand_ins[phone]

    def _noise(self, label: str) -> Word:
        return [Variant(label, [self._numbers.noise], [NOISE])]

    def _listed(self, spelling: str) -> Word:
        found = self._word(spelling, self.pronouncer.listed(spelling))
        if not found and self._has_cmudict:
            found = self._word(spelling, [(p, 1.0) for p in english.look_up(spelling)])
        return found

    def _guessed(self, spelling: str) -> Word:
        guesses = self.pronouncer.guessed(spelling)
        if not guesses and self._has_cmudict:
            guesses = english.guess(spelling)
        return self._word(spelling, [(phones, 1.0) for phones in guesses])

    def _token(self, token: str) -> Script:
        script, text = Script([], {}), unicodedata.normalize("NFC", token)
        if _ANNOTATION.fullmatch(text):
            script.slots.append([[self._listed(text) or self._noise(text)]])
        else:
            self._add(script, without_invisibles(text).replace("’", "'"))
        if not self.clean_labels and len(script.slots) == 1:
            for reading in script.slots[0]:
                if len(reading) == 1:
                    reading[0] = [variant._replace(word=token) for variant in reading[0]]
        return script

    def _add(self, script: Script, text: str) -> None:
        """A slot for the text, or one for each of its pieces."""
        bare = _bare(text)
        if fraction := re.search(r"(?<![\w.])\.\d+$", text.rstrip(".,;:!?")):
            bare = fraction[0] if fraction[0][1:] == bare else bare
        listed = self._listed_as_typed(text, bare)
        slot = [[listed]] if listed else []
        slot += self._spelled_out(bare, script.unknown)
        if _CUT_OFF.search(_bare(text, "-‐‑")) and not _pieces(text):
            slot = [
                *(slot or [[word] for word in [self._guessed(bare)] if word]),
                [self._noise(bare)],
            ]
        if slot:
            script.slots.append(slot)
        elif not bare or (_pieces(bare) and self._adds_pieces(script, text, bare)):
            return
        elif word := self._unlisted(bare, script.unknown):
            script.slots.append([[word]])

    def _listed_as_typed(self, text: str, bare: str) -> Word:
        """The apostrophe of `'em` or `goin'` is kept, and quotation marks are not."""
        forms = [text] if self.pronouncer.listed(text) else [_bare(text, "'"), bare]
        listed = next(filter(None, map(self._listed, filter(None, forms))), [])
        # CMUdict's entries that end in a full stop are letters, such as `a.` and `u.s.`.
        if not listed and "." in bare:
            listed = self._listed(f"{bare}.")
        elif listed and len(bare) == 1 and bare.isupper() and self._has_cmudict:
            listed = listed + self._listed(f"{bare}.")
        kept = "'" if "'" in bare or text[:1] != text[-1:] else ""
        return [variant._replace(word=_bare(listed[0].word, kept) or text) for variant in listed]

    def _adds_pieces(self, script: Script, text: str, bare: str) -> bool:
        """A user's own G2P reads `low-high` whole, unless the lexicon has every piece."""
        parts = Script([], {})
        pieces = _pieces(bare)
        pieces[-1] += text[text.rindex(bare) + len(bare) :]
        for piece in pieces:
            self._add(parts, piece)
        if parts.unknown and not self.clean_labels and self._guessed(bare):
            return False
        script.slots.extend(parts.slots)
        script.unknown.update(parts.unknown)
        return True

    def _unlisted(self, spelling: str, unknown: Unknown) -> Word:
        """A guess, or else spoken noise."""
        if spelling in SIGNS and not self.spoken_noise:
            return []
        word = self._guessed(spelling) or self._noise(spelling)
        unknown[spelling] = [list(variant.labels) for variant in word]
        return word

    def _spelled_out(self, text: str, unknown: Unknown) -> Slot:
        """With no language, English is tried, and kept only if the lexicon has its words."""
        readings = spelled_out(text, self.language or "en")
        slot = [list(map(self._listed, reading)) for reading in readings]
        if slot and not any(map(all, slot)) and self.language:
            return [[self._listed(word) or self._unlisted(word, unknown) for word in readings[0]]]
        slot = list(filter(all, slot))
        if text.isalpha():  # an abbreviation keeps its own label
            return [
                [[variant._replace(word=text) for variant in reading[0]]]
                if len(reading) == 1
                else reading
                for reading in slot
            ]
        return slot
