"""From what a caller passes to recordings, an HMM, and utterances to train on."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.features.hearing import Heard
from structlat.features.pronouncing import Pronouncer
from structlat.io.recordings import OnError, Recording, read_recordings
from structlat.learn.bootstrap import Utterance
from structlat.limits import MOST_PHONES
from structlat.structures.hmm import Hmm
from structlat.tasks.estimator import listed

_SILENCES = ("sil", "h#", "pau", "sp", "<sil>", "silence", "_")
_WHOLE_LEXICON = 1000  # up to this size, words that no transcript has can be recognised too


def as_recordings(
    given: Any, transcripts: Any, *, labelled: bool, words: bool, frames: bool, on_error: OnError
) -> list[Recording]:
    if isinstance(given, str | os.PathLike):
        read = labelled and transcripts is None
        items = read_recordings(
            given, words=words, frames=frames, transcripts=read, on_error=on_error
        )
    elif isinstance(given, np.ndarray) and given.ndim < 2 + frames:
        raise StructlatError("expected a list of recordings: put the one array in a list")
    else:
        items = listed(given, "recordings")
    recordings = []
    for index, item in enumerate(items):
        item = item if isinstance(item, Recording) else Recording(item)
        if isinstance(item.source, str | os.PathLike):
            recordings.append(replace(item, id=item.id or Path(item.source).stem))
        else:
            recordings.append(
                replace(item, source=np.asarray(item.source), id=item.id or f"recording {index}")
            )
    if transcripts is not None:
        texts = listed(transcripts, "transcripts")
        if len(texts) != len(recordings):
            raise StructlatError(f"{len(recordings)} recordings but {len(texts)} transcripts")
        recordings = [_transcribed(r, text) for r, text in zip(recordings, texts, strict=True)]
    for recording in recordings if labelled else []:
        if recording.tokens is None or isinstance(recording.tokens, str):
            raise InputError(recording.name, "needs a transcript, as a list of tokens")
        if recording.times is not None and len(recording.times) != len(recording.tokens):
            raise InputError(recording.name, "needs one (start, end) for each token")
    return recordings


def _transcribed(recording: Recording, text: Any) -> Recording:
    """`text` is a string, a list of tokens, or a list of (token, start, end)."""
    items: list[Any] = text.split() if isinstance(text, str) else listed(text, "tokens")
    if items and not isinstance(items[0], str):
        return replace(recording, tokens=[i[0] for i in items], times=[(i[1], i[2]) for i in items])
    return replace(recording, tokens=items, times=None)


def anywhere(recording: Recording) -> Recording:
    """With a path that does not depend on the working folder, for a cluster's workers."""
    on_disk = isinstance(recording.source, str | os.PathLike)
    return replace(recording, source=Path(recording.source).absolute()) if on_disk else recording


def whole_speakers(
    recordings: Sequence[Recording], least: int, rng: np.random.Generator | None = None
) -> Iterator[list[int]]:
    """Places of recordings, in groups of at least so many. With `rng`, speakers are shuffled."""
    speakers: dict[object, list[int]] = {}
    for place, recording in enumerate(recordings):
        speakers.setdefault(recording.speaker or place, []).append(place)
    every, group = list(speakers.values()), list[int]()
    for number in range(len(every)) if rng is None else rng.permutation(len(every)):
        group += every[number]
        if len(group) >= least:
            yield group
            group = []
    if group:
        yield group


def _written_silence(transcripts: Sequence[Sequence[str]]) -> str | None:
    """The phone that transcripts use for silence: by its name, or as what opens and closes all."""
    ends = Counter(token for tokens in transcripts for token in [*tokens[:1], *tokens[-1:]])
    for token, count in ends.most_common():
        framing = (
            len(transcripts) >= 5
            and count >= 1.8 * len(transcripts)
            and min(map(len, transcripts)) > 2
        )
        if framing or (token.lower() in _SILENCES and count >= len(transcripts)):
            return token
    return None


def hmm_for(
    pronouncer: Pronouncer, transcripts: Sequence[Sequence[str]], substates: int, skips: bool
) -> Hmm:
    lexicon, tokens = (
        pronouncer.lexicon,
        sorted({token for tokens in transcripts for token in tokens}),
    )
    if not tokens:
        raise StructlatError("the transcripts are all empty")
    heard = {p for token in tokens for phones in pronouncer.variants(token) for p in phones}
    if len(heard) > MOST_PHONES:
        raise StructlatError(
            f"{len(heard):,} phones are over the limit of {MOST_PHONES}. "
            "If the transcripts are words, give a lexicon"
        )
    if lexicon is not None and len(lexicon) <= _WHOLE_LEXICON:
        tokens = sorted(
            word for word, variants in lexicon.items() if any(heard.issuperset(v) for v in variants)
        )
    silence = _written_silence(transcripts) if lexicon is None else None
    phones = sorted(heard) + [""] * (silence is None)
    phone, token = ({name: i for i, name in enumerate(names)} for names in (phones, tokens))
    variants = [
        [[phone[p] for p in v] for v in pronouncer.variants(t) if heard.issuperset(v)]
        for t in tokens
    ]
    edge = len(tokens)
    bigrams = {
        pair
        for words in transcripts
        for pair in pairwise([edge, *map(token.__getitem__, words), edge])
    }
    return Hmm(
        phones,
        phone[silence or ""],
        silence is None,
        substates,
        skips,
        tokens,
        variants,
        sorted(map(list, bigrams)),
    )


def _loosely(phone: str) -> str:
    return phone.casefold().rstrip("012")


def spell(
    hmm: Hmm, pronouncer: Pronouncer, name: str, entries: Sequence[str]
) -> list[list[list[int]]]:
    """Each entry's pronunciations as the model's phones."""
    number = {_loosely(phone): index for index, phone in enumerate(hmm.phones)}
    number |= {unicodedata.normalize("NFC", phone): index for index, phone in enumerate(hmm.phones)}

    def find(phone: str) -> int:
        return number.get(
            unicodedata.normalize("NFC", phone), number.get(_loosely(phone) or phone, -1)
        )

    spelled = {}
    for entry in dict.fromkeys(entries):
        variants = pronouncer.variants(entry)
        spelled[entry] = [own for v in variants if -1 not in (own := list(map(find, v)))]
        if not spelled[entry]:
            unknown = next(phone for phone in variants[0] if find(phone) < 0)
            where = f", in {entry!r}" if pronouncer.lexicon else "; for words, give a lexicon"
            raise InputError(name, f"the model was not trained on the phone {unknown!r}{where}")
    return [spelled[entry] for entry in entries]


def check_trainable(heard: Heard, phones: int, frames_a_phone: int) -> None:
    times, name = heard.recording.times, heard.recording.name
    if len(heard.frames) < max(phones, 1) * frames_a_phone:
        raise InputError(name, f"{heard.duration:.2f} s of audio is too short for its transcript")
    if times and (last := times[-1][1] / heard.speed) > 1.02 * heard.duration + 0.1:
        raise InputError(
            name,
            f"the transcript runs to {last:.2f} s but the audio ends at {heard.duration:.2f} s",
        )


def utterance_of(
    hmm: Hmm, heard: Heard, entries: Sequence[str], shift: float, origin: int
) -> Utterance:
    """A token that the model lacks gets the number after the last."""
    number = {token: index for index, token in enumerate(hmm.tokens)}
    kept, spans = [place for place, entry in enumerate(entries) if entry], None
    if heard.recording.times:
        spans = np.round(np.array(heard.recording.times)[kept] / (heard.speed * shift)).astype(int)
        spans = np.sort(spans.clip(0, len(heard.frames)))
    return Utterance(
        heard, [number.get(entries[place], len(number)) for place in kept], spans, origin
    )
