"""From what a caller passes to recordings, an HMM, and utterances to train on."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from structlat.arguments import as_list
from structlat.errors import InputError, StructlatError
from structlat.io.recording_ids import printable
from structlat.io.speech.channels import channels_of_turns
from structlat.io.speech.recordings import Excerpt, OnError, Recording, read_recordings
from structlat.io.text import PathLike
from structlat.io.transcription.turns import Turn, joined
from structlat.limits import MAX_PHONES
from structlat.ragged import Array
from structlat.speech.bootstrap import Utterance
from structlat.speech.forced_alignment import too_short
from structlat.speech.frontend import Features
from structlat.speech.hmm import Hmm
from structlat.speech.phone_sets import PhoneNumbers
from structlat.speech.pronouncing import Pronouncer

RecordingsLike = PathLike | Iterable[Recording | PathLike | Array]  # a folder, or a list
# A string, a list of tokens, or a list of (token, start, end).
TranscriptLike = str | Sequence[str] | Sequence[tuple[str, float, float]]
Transcripts = Iterable[TranscriptLike]

_SILENCES = ("sil", "h#", "pau", "sp", "<sil>", "silence", "_", "#", "<p:>", "[sil]", "!sil")
_WHOLE_LEXICON = 1000  # up to this size, words that no transcript has can be recognised too


def as_recordings(
    given: RecordingsLike,
    transcripts: Transcripts | None,
    *,
    labelled: bool,
    words: bool,
    frames: bool,
    on_error: OnError,
    language: str | None,
) -> list[Recording]:
    """Recordings that each have an id and, if `labelled`, a transcript."""
    items: Sequence[Recording | PathLike | Array]
    if isinstance(given, str | os.PathLike):
        from_files = labelled and transcripts is None
        items = read_recordings(
            given,
            words=words,
            frames=frames,
            transcripts=from_files,
            on_error=on_error,
            language=language,
        )
    elif isinstance(given, np.ndarray) and given.ndim < (3 if frames else 2):
        raise StructlatError("expected a list of recordings: put the one array in a list")
    else:
        items = as_list(given, "recordings")
    recordings = [_as_recording(item, index) for index, item in enumerate(items)]
    if transcripts is not None:
        texts = as_list(transcripts, "transcripts")
        if len(texts) != len(recordings):
            raise StructlatError(f"{len(recordings)} recordings but {len(texts)} transcripts")
        recordings = list(map(_with_transcript, recordings, texts))
    if labelled:
        for recording in recordings:
            _check_transcript(recording)
    return recordings


def _as_recording(item: Recording | PathLike | Array, index: int) -> Recording:
    recording = item if isinstance(item, Recording) else Recording(item)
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


def _with_transcript(recording: Recording, text: TranscriptLike) -> Recording:
    items: list[Any] = text.split() if isinstance(text, str) else as_list(text, "tokens")
    recording = replace(recording, turns=None)
    if items and not isinstance(items[0], str):
        return replace(recording, tokens=[i[0] for i in items], times=[(i[1], i[2]) for i in items])
    return replace(recording, tokens=items, times=None)


def _check_transcript(recording: Recording) -> None:
    if recording.tokens is None or isinstance(recording.tokens, str):
        raise InputError(recording.name, "needs a transcript, as a list of tokens")
    if recording.times is not None and len(recording.times) != len(recording.tokens):
        raise InputError(recording.name, "needs one (start, end) for each token")


def excerpts_of(recording: Recording, words: bool, key: object) -> list[tuple[str | None, Excerpt]]:
    """Each turn with its speaker's name, or else the whole. `key` stands for this recording."""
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


def cut_at_turns(recordings: Sequence[Recording], words: bool) -> list[Recording]:
    parts = (excerpts_of(recording, words, key) for key, recording in enumerate(recordings))
    return [excerpt for own in parts for _, excerpt in own]


def parts_to_recognise(recording: Recording, key: object) -> Sequence[Recording]:
    """Return the turns if they are on channels of their own, and otherwise the whole."""
    excerpts = [excerpt for _, excerpt in excerpts_of(recording, False, key)]
    is_parted = recording.turns and any(excerpt.channel is not None for excerpt in excerpts)
    return excerpts if is_parted else [recording]


def with_absolute_path(recording: Recording) -> Recording:
    """For a cluster's workers, which each have their own working folder."""
    if isinstance(recording.source, str | os.PathLike):
        return replace(recording, source=Path(recording.source).absolute())
    return recording


def group_by_speaker(
    recordings: Sequence[Recording], least: int, rng: np.random.Generator | None = None
) -> Iterator[list[int]]:
    """Indices of whole speakers' recordings, at least so many at a time. `rng` shuffles them."""
    by_speaker: dict[str | int, list[int]] = {}
    for index, recording in enumerate(recordings):
        by_speaker.setdefault(recording.speaker or index, []).append(index)
    speakers = list(by_speaker.values())
    group: list[int] = []
    for speaker in range(len(speakers)) if rng is None else rng.permutation(len(speakers)):
        group += speakers[speaker]
        if len(group) >= least:
            yield group
            group = []
    if group:
        yield group


def hmm_for(
    pronouncer: Pronouncer, transcripts: Sequence[Sequence[str]], substates: int, skips: bool
) -> Hmm:
    """An HMM with the phones, tokens and bigrams of these transcripts."""
    lexicon = pronouncer.lexicon
    tokens = sorted({token for transcript in transcripts for token in transcript})
    if not tokens:
        raise StructlatError("the transcripts are all empty")
    spoken = {p for token in tokens for phones in pronouncer.variants(token) for p in phones}
    if len(spoken) > MAX_PHONES:
        raise StructlatError(
            f"{len(spoken):,} phones are over the limit of {MAX_PHONES}. "
            "If the transcripts are words, give a lexicon"
        )

    def usable_variants(token: str) -> list[list[str]]:
        return [phones for phones in pronouncer.variants(token) if spoken.issuperset(phones)]

    if lexicon is not None and len(lexicon) <= _WHOLE_LEXICON:
        tokens = sorted(filter(usable_variants, lexicon))
    silence = _written_silence(transcripts) if lexicon is None else None
    phones = [*sorted(spoken), ""] if silence is None else sorted(spoken)
    phone_index = {phone: index for index, phone in enumerate(phones)}
    token_index = {token: index for index, token in enumerate(tokens)}
    edge = len(tokens)
    bigrams = {
        pair
        for transcript in transcripts
        for pair in pairwise([edge, *(token_index[token] for token in transcript), edge])
    }
    return Hmm(
        phones=phones,
        silence=phone_index[silence or ""],
        optional_silence=silence is None,
        substates=substates,
        skips=skips,
        tokens=tokens,
        variants=[[[phone_index[p] for p in v] for v in usable_variants(t)] for t in tokens],
        bigrams=sorted(map(list, bigrams)),
    )


def _written_silence(transcripts: Sequence[Sequence[str]]) -> str | None:
    """Return the label that transcripts use for silence, if it is a usual name for that.

    Opening and closing every transcript is not enough: so does the vowel of `a m a` and `a s a`.
    """
    ends = Counter(token for tokens in transcripts for token in [*tokens[:1], *tokens[-1:]])
    for token, count in ends.most_common():
        if token.lower() in _SILENCES and count >= len(transcripts):
            return token
    return None


def phone_numbers(hmm: Hmm, name: str, phones: Sequence[str]) -> list[int]:
    """`name` is for the message."""
    numbers = list(map(PhoneNumbers(hmm).find, phones))
    for phone, number in zip(phones, numbers, strict=True):
        if not 0 <= number < len(hmm.phones):
            raise InputError(name, f"the model was not trained on the phone {phone!r}")
    return numbers


def check_trainable(features: Features, phones: int, frames_per_phone: int) -> None:
    if len(features.frames) < max(phones, 1) * frames_per_phone:
        raise too_short(features)
    times, duration = features.recording.times, features.duration
    if times and (last := times[-1][1] / features.speed) > 1.02 * duration + 0.1:
        cause = f"the transcript runs to {last:.2f} s but the audio ends at {duration:.2f} s"
        raise InputError(features.recording.name, cause)


def token_numbers(hmm: Hmm, tokens: Iterable[str]) -> list[int]:
    """A token that the model lacks gets the number after the last."""
    return [hmm.token_index.get(token, len(hmm.tokens)) for token in tokens]


def utterance_of(
    hmm: Hmm, features: Features, entries: Sequence[str], frame_shift: float, origin: int
) -> Utterance:
    """`entries` has an empty string for each token that is only punctuation."""
    spoken = [place for place, entry in enumerate(entries) if entry]
    marked_frames = None
    if features.recording.times:
        seconds = np.array(features.recording.times)[spoken]
        marked_frames = np.round(seconds / (features.speed * frame_shift)).astype(int)
        marked_frames = np.sort(marked_frames.clip(0, len(features.frames)))
    return Utterance(features, token_numbers(hmm, filter(None, entries)), marked_frames, origin)
