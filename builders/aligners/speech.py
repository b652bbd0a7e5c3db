"""The training speech, with the times of its phones. Aligners of GMMs find most of those times."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from corpora import an4, asterisk, excerpts80, festvox_ru, speechocean762
from structlat import Aligner, Recording
from structlat.speech.acoustic.phone_sets import as_ipa, tie_stresses
from structlat.text import ipa

SILENCE = ""
_CLOSURE = 0.12  # seconds; a shorter pause beside a stop is part of that stop
_VOICES = {"es": "es-419"}  # of eSpeak NG, where the name is not the language's
# Where eSpeak NG's symbols are not IPA, or are not one phone.
_RESPELLED = {
    "es": {"aɪ": "a j", "eɪ": "e j", "aʊ": "a w", "oɪ": "o j"},
    "fr": {},
    "it": {"ss": "s", "ɪ": "i", "ʊ": "u", "d̪": "d"},
    "ru": {"y": "ɨ", "ɭ": "lˠ", "ɭʲ": "lʲ", 'u"': "u", "ɪ^": "ɪ", "ja": "j a", "ju": "j u"}
    | {"ʌ": "ɐ", "ɑ": "a", "ɵ": "o", "ʃ": "ʂ", "ʒ": "ʐ", "tʃʲ": "tɕ"},
}


class Timed(NamedTuple):
    """A recording whose phones, in IPA, and silences cover all its time."""

    recording: Recording
    phones: list[str]
    starts: list[float]  # seconds


class Source(NamedTuple):
    weight: float  # its share of the network's training
    is_english: bool
    utterances: list[Timed]


def _cover(recording: Recording, phones: Sequence[str], times: Sequence[Sequence[float]]) -> Timed:
    timed, reached, before = Timed(recording, [], []), 0.0, SILENCE
    for phone, (start, end) in zip(phones, times, strict=True):
        is_short = before != SILENCE and start - reached < _CLOSURE
        if is_short and ipa.is_stop(phone):
            start = reached
        elif start > reached + 1e-6 and not (is_short and ipa.is_stop(before)):
            timed.phones.append(SILENCE)
            timed.starts.append(reached)
        timed.phones.append(phone)
        timed.starts.append(start)
        reached, before = end, phone
    return Timed(recording, [*timed.phones, SILENCE], [*timed.starts, reached])


def _align(model: Aligner, recordings: Sequence[Recording], is_english: bool) -> list[Timed]:
    """Leave out each recording that has a doubt, or a word that could not be pronounced."""
    timed = []
    for found in model.align(recordings, on_error=lambda error: None):
        spoken = [phone for phone in found.phones if phone.label]
        labels = [phone.label for phone in spoken]
        if not found.doubts and "spn" not in labels:
            sounds = (
                as_ipa([*map(tie_stresses, labels), "AA", "IY", "UW"]) if is_english else labels
            )
            phones = [sound or SILENCE for sound in sounds[: len(labels)]]
            timed.append(_cover(found.recording, phones, [phone[1:3] for phone in spoken]))
    return timed


def _pronounce(text: str, language: str) -> list[str]:
    """Return the words in IPA, with `_` between their phones, or none if any is foreign."""
    command = ["espeak-ng", "-q", "-v", _VOICES.get(language, language), "--ipa", "--sep=_"]
    spoken = subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout
    return [] if "(" in spoken else re.sub("[ˈˌː-]", "", spoken).split()


def _align_prompts(language: str, lender: Aligner) -> list[Timed]:
    prompts, respelled = asterisk.recordings(language), _RESPELLED[language]
    prompts = [replace(r, tokens=_pronounce(" ".join(r.tokens or []), language)) for r in prompts]
    lexicon = {
        word: [" ".join(respelled.get(phone, phone) for phone in word.split("_")).split()]
        for recording in prompts
        for word in recording.tokens or []
    }
    prompts = [recording for recording in prompts if recording.tokens]
    model = Aligner(lexicon=lexicon, language=language).fit(prompts, init=lender)
    return _align(model, prompts, is_english=False)


def gather_speech() -> Iterator[Source]:
    readers, callers = excerpts80.recordings(), an4.splits()["train"]
    # AN4 brings many voices, but so few words that more of it would crowd the others out.
    first = Aligner(language="en", flat_start=True).fit([*readers, *callers[::3]])
    # The costs of a transcript's errors are learned on some voices that the network never heard.
    learners = speechocean762.splits()["train"]
    unheard = sorted({str(recording.speaker) for recording in learners})[::3]
    for weight, recordings in [
        (3.0, readers),
        (1.5, [recording for n, recording in enumerate(callers) if n % 3 != 1]),
        (2.0, [r for r in learners if r.speaker not in unheard]),
        (1.0, asterisk.recordings("en")),
    ]:
        yield Source(weight, True, _align(first, recordings, is_english=True))
    for language in _RESPELLED:
        yield Source(1.0, False, _align_prompts(language, first))
    marked = [_cover(r, r.tokens or [], r.times or []) for r in festvox_ru.recordings()[::2]]
    yield Source(1.0, False, marked)
