"""Pronouncing running text: words, numbers and signs become phones, and punctuation stays."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple, cast

import regex

from structlat.g2p.homographs import REACH, Occurrence
from structlat.g2p.pronouncer import Pronouncer
from structlat.io.text import without_invisibles
from structlat.limits import MAX_WORD_LENGTH
from structlat.memory import collector_paused
from structlat.text import english
from structlat.text.arpabet import arpabet_to_ipa, is_arpabet
from structlat.text.english_context import LETTER_MARK, settle_readings
from structlat.text.reader import Reader
from structlat.text.spelling_out import ABBREVIATIONS, SIGNS, is_english, spell_out

_WORD = rf"\p{{L}}[\p{{L}}\p{{M}}\u200c\u200d]*+(?:['’]\p{{L}}[\p{{L}}\p{{M}}]*+)*+{LETTER_MARK}?"
_IN_MARKS = regex.compile(r"""(["“(\[]*+)((?:.*[^.,;:!?"”)\]…])?)(.*)""")
_IS_WORD = regex.compile(_WORD).fullmatch
# The reader would take `[sic]` as a noise, and `a|b` as one word, but it splits at quotation marks.
_NOT_FOR_READER = regex.compile(rf"[^\P{{S}}{''.join(SIGNS)}]|[\[\]{{}}()*]")
_SEPARATOR = " | "
_MOST_RECENT = 200_000  # chunks that a model remembers
_NO_LANGUAGE = "und"
_LONGEST_INITIALS = 5
_VOWELS = frozenset("aeiouy")


class _Word(str):
    """Marks a piece of text as one to pronounce. Any other piece is punctuation."""


class _Undecided(NamedTuple):
    """A chunk that has a homograph."""

    pieces: list[str]
    sounds: list[str]  # of each piece; empty for punctuation
    homographs: dict[int, str]  # by piece


SpokenChunk = str | _Undecided  # a chunk's finished output, unless that depends on its neighbours


class TextPronouncer:
    """Text repeats itself, so each distinct *chunk* between spaces is read only once."""

    def __init__(self, pronouncer: Pronouncer, language: str | None, ipa: bool) -> None:
        self._pronouncer, self._language, self._ipa = pronouncer, language, ipa
        self._is_english = is_english(language or "")
        self._write: Callable[[list[str]], str] = arpabet_to_ipa if ipa else " ".join
        self._homographs = pronouncer.model.homographs if pronouncer.uses_known else None
        way = language, ipa, pronouncer.uses_known, pronouncer.how.exact
        self._recent = (
            {} if pronouncer.lexicon else pronouncer.model.recent_text.setdefault(way, {})
        )

    @cached_property
    def _reader(self) -> Reader:
        language = self._language or _NO_LANGUAGE
        return Reader(self._pronouncer.lexicon, language=language, dictionary=self._list_word)

    @collector_paused()
    def pronounce(self, texts: Iterable[str]) -> list[str]:
        lines = [self._prepare(text).split() for text in texts]
        distinct = dict.fromkeys(chain.from_iterable(lines))
        readings = dict(zip(distinct, map(self._recent.get, distinct), strict=True))
        new = self._read_chunks([chunk for chunk, own in readings.items() if own is None])
        if len(self._recent) > _MOST_RECENT:
            self._recent.clear()
        self._recent.update(new)
        known = cast(dict[str, SpokenChunk], readings | new)
        separator, results = " " if self._ipa else _SEPARATOR, []
        for chunks in lines:
            written = [
                own if type(own) is str else self._decide(cast(_Undecided, own), chunks, place)
                for place, own in enumerate(map(known.__getitem__, chunks))
            ]
            results.append(separator.join(written))
        return results

    def _read_chunks(self, chunks: list[str]) -> dict[str, SpokenChunk]:
        cut = list(map(self._cut_chunk, chunks))
        words: list[str] = list(
            dict.fromkeys([p for pieces in cut for p in pieces if type(p) is _Word])
        )
        # A word with no phones, as in another alphabet, stays as it was written.
        pairs = zip(words, map(self._write, self._pronounce_words(words)), strict=True)
        sound_of = {word: sound or word.removesuffix(LETTER_MARK) for word, sound in pairs}
        homograph_of, readings = self._find_homographs(words), dict[str, SpokenChunk]()
        for chunk, pieces in zip(chunks, cut, strict=True):
            if chunk in sound_of and chunk not in homograph_of and pieces == [chunk]:
                readings[chunk] = sound_of[chunk]
                continue
            sounds = [sound_of[p] if type(p) is _Word else "" for p in pieces]
            if homograph_of.keys().isdisjoint(pieces):
                readings[chunk] = self._join(pieces, sounds)
            else:
                found = {n: homograph_of[p] for n, p in enumerate(pieces) if p in homograph_of}
                readings[chunk] = _Undecided(pieces, sounds, found)
        return readings

    def _find_homographs(self, words: list[str]) -> dict[str, str]:
        listed = self._homographs.pronunciations if self._homographs else {}
        pairs = zip(words, map(english.fold_word, words), strict=True)
        is_given = self._pronouncer.look_up_given
        return {word: key for word, key in pairs if key in listed and not is_given(word)}

    def _decide(self, undecided: _Undecided, chunks: list[str], place: int) -> str:
        assert self._homographs
        pieces, sounds = undecided.pieces, undecided.sounds.copy()
        for n, homograph in undecided.homographs.items():
            before = " ".join([*chunks[max(place - REACH, 0) : place], *pieces[:n]])
            after = " ".join([*pieces[n + 1 :], *chunks[place + 1 : place + 1 + REACH]])
            found = Occurrence(homograph, before, pieces[n], after)
            sounds[n] = self._write(self._homographs.choose(found))
        return sounds[0] if len(pieces) == 1 else self._join(pieces, sounds)

    def _prepare(self, text: str) -> str:
        if not text.isascii():
            text = unicodedata.normalize("NFC", without_invisibles(text)).replace(LETTER_MARK, "")
        if not self._is_english:
            return text
        # Capitals mark initials only among small letters.
        return settle_readings(text.lower() if text.isupper() and " " in text else text)

    def _is_abbreviation(self, word: str) -> bool:
        return self._is_english and word.lower() in ABBREVIATIONS and not word.isupper()

    def _list_word(self, spelling: str) -> list[list[str]]:
        """Tell the reader which tokens need no reading out. Their phones are found later."""
        if spelling[0].isdigit() or self._is_abbreviation(spelling.rstrip(".")):
            return []
        return [[]] if _IS_WORD(spelling) or self._pronouncer.look_up(spelling) else []

    def _cut_chunk(self, chunk: str) -> list[str]:
        if chunk.isalpha() and not self._is_abbreviation(chunk):
            return [_Word(chunk)]
        before, core, after = _IN_MARKS.fullmatch(chunk).groups()
        if len(chunk) > MAX_WORD_LENGTH or not core:
            return [chunk]
        if _IS_WORD(core) and not self._is_abbreviation(core):
            pieces: list[str] = [_Word(core.replace("’", "'"))]
        elif self._pronouncer.look_up_given(chunk):
            return [_Word(chunk)]
        elif usual := self._is_english and core.isdecimal() and spell_out(core, "en"):
            pieces = list(map(_Word, usual[0]))
        else:
            pieces = list(self._read_aloud(core.replace(LETTER_MARK, "")))
        return list(filter(None, [before, *pieces, after]))

    def _read_aloud(self, chunk: str) -> Iterator[str]:
        is_given = self._pronouncer.look_up_given(chunk)
        transcript = self._reader.read("", [chunk if is_given else _NOT_FOR_READER.sub('"', chunk)])
        reached = 0
        for (usual, *_), (start, end) in zip(transcript.tokens, transcript.offsets, strict=True):
            yield chunk[reached:start]
            for variant, *_ in usual:
                is_own = variant.label.casefold() == variant.entry or not variant.entry
                yield _Word(variant.label if is_own else variant.entry)
            reached = max(end, reached)
        yield chunk[reached:]

    def _pronounce_words(self, words: list[str]) -> list[list[str]]:
        phones = list(map(self._look_up, words))
        missing = [
            n for n, own in enumerate(phones) if not own and len(words[n]) <= MAX_WORD_LENGTH
        ]
        guesses = self._pronouncer.guess([words[n].removesuffix(LETTER_MARK) for n in missing])
        for index, guess in zip(missing, guesses, strict=True):
            phones[index] = guess
        return phones

    def _look_up(self, word: str) -> list[str]:
        """Return no phones for a word that must be guessed."""
        variants = self._pronouncer.look_up(word)
        if self._is_english and not (variants or word.isascii() or word.endswith(LETTER_MARK)):
            variants = self._pronouncer.look_up(english.fold_word(word))
        if self._is_english and (word.isupper() or not variants):
            if (
                word.endswith("'s")
                and not variants
                and is_arpabet(stem := self._look_up(word[:-2]))
            ):
                return english.add_possessive(stem)
            if word.endswith(LETTER_MARK) or word.isupper() or _VOWELS.isdisjoint(word.lower()):
                return self._pronounce_initials(word, variants)
        return variants[0] if variants else []

    def _pronounce_initials(self, word: str, variants: list[list[str]]) -> list[str]:
        """Say a word by its letters, unless it is known or likely to be said whole."""
        letters, look_up = word.removesuffix(LETTER_MARK).lower(), self._pronouncer.look_up
        is_marked = len(letters) < len(word)
        is_short = 1 < len(letters) <= _LONGEST_INITIALS and letters.isalpha() and letters.isascii()
        if not (is_marked or is_short) or self._pronouncer.look_up_given(word):
            return variants[0] if variants else []
        names = [look_up(f"{letter}.") or look_up(letter) for letter in letters]
        spelled = [phone for own in names for phone in own[0]] if all(names) else []
        if variants and not is_marked:
            alike = (own for own in variants if _without_stress(own) == _without_stress(spelled))
            return next(alike, variants[0])
        return spelled if is_marked or len(letters) <= 3 or _VOWELS.isdisjoint(letters) else []

    def _join(self, pieces: list[str], sounds: list[str]) -> str:
        if not self._ipa:
            pairs = zip(pieces, sounds, strict=True)
            return _SEPARATOR.join([sound or mark.replace("|", r"\|") for mark, sound in pairs])
        rows = zip(pieces, sounds, ["", *sounds], strict=False)
        return "".join([" " * bool(last and sound) + (sound or mark) for mark, sound, last in rows])


def _without_stress(phones: list[str]) -> list[str]:
    return [phone.rstrip("012") for phone in phones]
