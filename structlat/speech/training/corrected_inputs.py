"""Recordings with corrections, as words that an aligner of words can read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from structlat.io.lexicons.lexicon import Lexicon
from structlat.io.speech.recordings import Recording
from structlat.io.transcription.textgrid import Interval, Tier
from structlat.io.transcription.transcripts import tiers_named
from structlat.speech.acoustic.phone_sets import as_ipa, is_pause_or_noise
from structlat.speech.inputs import without_times
from structlat.speech.training.corrections import (
    TOLERANCE,
    Corrections,
    find_corrections,
    phones_within,
)
from structlat.speech.training.vocabulary import SILENCES
from structlat.text import ipa
from structlat.text.arpabet import is_arpabet
from structlat.text.reader import Reader

_LEAST_PHONES = 0.6  # of the labels, for timed tokens to be phones
_MOST_IN_A_RUN = 12  # phones that are taken as one word, where no words are given


class Corrected(NamedTuple):
    recordings: list[Recording]  # with no times, so that they are aligned as new ones would be
    corrections: list[list[Corrections]]  # of each
    new_words: Lexicon  # which the lexicon lacked, with their marked phones
    runs: Lexicon  # of phones that stand in for words, which no model keeps


def _are_phones(labels: Sequence[str]) -> bool:
    names = sorted(set(labels))
    is_one_phone = {
        name: sound is not None and (is_arpabet(names) or ipa.count_letters(sound) == 1)
        for name, sound in zip(names, as_ipa(names), strict=True)
    }
    return sum(map(is_one_phone.__getitem__, labels)) >= _LEAST_PHONES * len(labels) > 0


def _is_spoken(phone: Interval) -> bool:
    return not (phone.label.lower() in SILENCES or is_pause_or_noise(phone.label))


def _find_runs(phones: Sequence[Interval]) -> Iterator[list[str]]:
    run, reached = list[str](), 0.0
    for phone in phones:
        if run and (phone.start > reached + TOLERANCE or len(run) == _MOST_IN_A_RUN):
            yield run
            run = []
        run, reached = [*run, phone.label], phone.end
    yield from [run] * bool(run)


def _as_words(recording: Recording, runs: dict[str, list[list[str]]]) -> Recording:
    """Make words of a transcript of timed phones, and add those words to `runs`."""
    timed = zip(recording.times or (), recording.tokens or (), strict=True)
    phones = list(filter(_is_spoken, (Interval(*time, label) for time, label in timed)))
    words = [(f"/{'.'.join(run)}/", run) for run in _find_runs(phones)]
    runs.update((word, [run]) for word, run in words)
    tiers = recording.tiers if _has_tier(recording, "phone") else [Tier("phones", phones)]
    return replace(
        recording, tokens=[word for word, _ in words], times=None, turns=None, tiers=tiers
    )


def _has_tier(recording: Recording, kind: str) -> bool:
    return bool(tiers_named(kind, [tier.name.strip() for tier in recording.tiers]))


def _find_new_words(found: Corrections, reader: Reader) -> Iterator[tuple[str, list[str]]]:
    """Yield each word that no lexicon has, if its marked phones fill it."""
    words, phones = ([mark.interval for mark in marks] for marks in found)
    for word, own in zip(
        words, phones_within(words, list(filter(_is_spoken, phones))), strict=True
    ):
        if sum(phone.end - phone.start for phone in own) > 0.9 * (word.end - word.start):
            unknown = reader.read("", [word.label]).unknown
            yield from (
                (spelling, [p.label for p in own]) for spelling in unknown if len(unknown) == 1
            )


def read_corrected(given: Sequence[Recording], reader: Reader) -> Corrected:
    """Each recording's transcript may be words, with or without times, or else timed phones."""
    runs: dict[str, list[list[str]]] = {}
    new_words: dict[str, list[list[str]]] = {}
    recordings, corrections = [], []
    for recording in given:
        tokens = recording.tokens or []
        may_be_phones = recording.times and not _has_tier(recording, "word")
        if may_be_phones and _are_phones(tokens) and reader.read(recording.name, tokens).unknown:
            recording = _as_words(recording, runs)
        corrections.append(list(find_corrections(recording)))
        for found in corrections[-1]:
            for word, phones in _find_new_words(found, reader):
                variants = new_words.setdefault(word, [])
                variants += [phones] * (phones not in variants)
        recordings.append(without_times(recording))
    # In the order of the transcripts, a model's new words would give their text away.
    return Corrected(recordings, corrections, dict(sorted(new_words.items())), runs)
