"""From what a caller passes to recordings, and from those to their turns."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from structlat.arguments import as_list
from structlat.errors import InputError, StructlatError
from structlat.io.recording_ids import printable
from structlat.io.sound.audio import load_frames
from structlat.io.sound.sounds import audio_size
from structlat.io.speech.channels import channels_of_turns
from structlat.io.speech.recordings import (
    Excerpt,
    OnError,
    Recording,
    read_recordings,
    report_or_raise,
)
from structlat.io.text import PathLike
from structlat.io.transcription.plain import read_plain
from structlat.io.transcription.turns import Turn, joined
from structlat.ragged import Array, Seconds
from structlat.speech.audio.front_ends import FrontEnd
from structlat.speech.batches import try_each

RecordingsLike = PathLike | Iterable[Recording | PathLike | Array]  # a folder, or a list
# A string, a list of tokens, or a list of (token, start, end).
TranscriptLike = str | Sequence[str] | Sequence[tuple[str, Seconds, Seconds]]
TranscriptsLike = Iterable[TranscriptLike]

_BETWEEN_WORDS = re.compile(r"[\s\-–—/]+")
_MANY_WORDS = 1000  # a longer transcript is checked against its audio's length at once


def gather_recordings(
    given: RecordingsLike,
    transcripts: TranscriptsLike | None,
    front_end: FrontEnd,
    words: bool | None,
    language: str | None,
    on_error: OnError,
) -> list[Recording]:
    """Return recordings that each have an id and a transcript, of words or else of phones.

    If `words` is None, they need no transcripts.
    """
    items: Sequence[Recording | PathLike | Array]
    if isinstance(given, str | os.PathLike):
        items = read_recordings(
            given,
            words=bool(words),
            frames=not front_end.reads_audio,
            transcripts=words is not None and transcripts is None,
            on_error=on_error,
            language=language,
        )
    elif isinstance(given, np.ndarray) and given.ndim < (2 if front_end.reads_audio else 3):
        raise StructlatError("expected a list of recordings: put the one array in a list")
    else:
        items = as_list(given, "recordings")
    recordings = [_as_recording(item, index) for index, item in enumerate(items)]
    if transcripts is not None:
        texts = list_transcripts(transcripts)
        if len(texts) != len(recordings):
            raise StructlatError(f"{len(recordings)} recordings but {len(texts)} transcripts")
        recordings = list(map(partial(_with_transcript, bool(words)), recordings, texts))
    for recording in () if words is None else recordings:
        _check_transcript(recording)
    if words:
        return try_each(partial(check_room, front_end), recordings, 1, on_error)
    return recordings


def list_transcripts(transcripts: TranscriptsLike) -> list[TranscriptLike]:
    """Return transcripts that can be read more than once, even if they came as iterators."""
    texts = as_list(transcripts, "transcripts")
    return [t if isinstance(t, str) else cast(TranscriptLike, as_list(t, "tokens")) for t in texts]


def _as_recording(item: Recording | PathLike | Array, index: int) -> Recording:
    recording = item if isinstance(item, Recording) else Recording(item)
    if isinstance(recording.times, np.ndarray):
        recording = replace(recording, times=list(map(tuple, recording.times.tolist())))
    if recording.typed and not recording.typed.describes(recording.tokens, recording.turns):
        recording = replace(recording, typed=None)
    if recording.turns:
        turns = joined(Turn(*turn) for turn in recording.turns)
        if not all(0 <= turn.start <= turn.end for turn in turns):
            raise InputError(recording.name, "a turn starts before 0, or ends before it starts")
        tokens = recording.tokens or [token for turn in turns for token in turn.text.split()]
        recording = replace(recording, tokens=tokens, turns=turns)
    if isinstance(recording.source, str | os.PathLike):
        return replace(recording, id=recording.id or printable(Path(recording.source).stem))
    return replace(
        recording, source=np.asarray(recording.source), id=recording.id or f"recording {index}"
    )


def _with_transcript(words: bool, recording: Recording, text: TranscriptLike) -> Recording:
    if isinstance(text, str) and words:
        typed = read_plain(text)
        tokens, turns = typed.speech.split(), typed.turns()
        return replace(recording, tokens=tokens, times=None, turns=turns, typed=typed)
    items: list[Any] = text.split() if isinstance(text, str) else list(text)
    recording = replace(recording, turns=None, typed=None)
    if items and not isinstance(items[0], str):
        return replace(recording, tokens=[i[0] for i in items], times=[(i[1], i[2]) for i in items])
    return replace(recording, tokens=items, times=None)


def _check_transcript(recording: Recording) -> None:
    if recording.tokens is None or isinstance(recording.tokens, str):
        raise InputError(recording.name, "needs a transcript, as a list of tokens")
    if recording.times is not None and len(recording.times) != len(recording.tokens):
        raise InputError(recording.name, "needs one (start, end) for each token")


def keep_timed(recordings: list[Recording], on_error: OnError) -> list[Recording]:
    """Return the recordings whose phones have marked times. Each other one goes to `on_error`."""
    if not any(recording.times for recording in recordings):
        raise StructlatError(
            "an aligner needs phones with marked times, or else words and a lexicon. For "
            "untimed phones, `train speech` gives a model that aligns"
        )
    for recording in recordings:
        if not recording.times:
            report_or_raise(InputError(recording.name, "its transcript has no times"), on_error)
    return [recording for recording in recordings if recording.times]


def without_times(recording: Recording) -> Recording:
    """Hide the marked times. Turns give them away too, so those stay only to name speakers."""
    keeps_turns = not recording.times or any(turn.speaker for turn in recording.turns or ())
    return replace(recording, times=None, turns=recording.turns if keeps_turns else None)


def spoken_tokens(recording: Recording) -> Sequence[str]:
    """Return the tokens that are aligned: those of the turns, if there are any."""
    in_turns = [token for turn in recording.turns or () for token in turn.text.split()]
    return in_turns or recording.tokens or ()


def duration_of(recording: Recording, front_end: FrontEnd) -> Seconds:
    """Return 0 for a recording that cannot be read. It is reported when its turn comes."""
    source = recording.source
    try:
        if not front_end.reads_audio:
            return len(load_frames(recording.name, source)) * front_end.frame_shift
        if isinstance(source, np.ndarray):
            return len(source) / recording.rate if source.ndim and recording.rate else 0.0
        samples, rate, _ = audio_size(source)
        return samples / rate
    except InputError:
        return 0.0


def check_room(front_end: FrontEnd, recording: Recording) -> Recording:
    """Refuse a book beside a sentence's audio at once, and not after pronouncing the book."""
    if len(tokens := _BETWEEN_WORDS.split(" ".join(recording.tokens or []))) > _MANY_WORDS:
        seconds = duration_of(recording, front_end)
        words = sum(any(map(str.isalnum, token)) for token in tokens)
        if 0 < seconds < words * front_end.frame_shift:
            cause = f"{seconds:.2f} s of audio is too short for its transcript of {words:,} words"
            raise InputError(recording.name, cause)
    return recording


def cut_at_turns(
    recording: Recording, words: bool, key: object
) -> list[tuple[str | None, Excerpt]]:
    """Return each turn with its speaker's name, or else the whole. `key` names this recording."""
    own = fields(Excerpt if isinstance(recording, Excerpt) else Recording)
    whole = Excerpt(**{field.name: getattr(recording, field.name) for field in own})
    if not recording.turns or (recording.times and not words):
        return [(None, whole)]
    return [
        (
            speaker,
            # An `Interviewer` of another recording may be another person, or another microphone.
            replace(
                whole,
                tokens=text.split(),
                times=None,
                speaker=f"{key}/{speaker}",
                span=(start, end),
                channel=channel,
                turns=None,
            ),
        )
        for (start, end, text, speaker), channel in zip(
            recording.turns, channels_of_turns(recording), strict=True
        )
    ]
