"""How a recogniser or an aligner does on held-out speakers, for a guarantee."""

import hashlib
import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from structlat.errors import InputError, warn
from structlat.guarantees.evidence import Evidence, Measure, Outputs
from structlat.io.sound.audio import AUDIO_SUFFIXES
from structlat.io.speech.alignments import Alignment
from structlat.io.speech.kaldi import listed_audio
from structlat.io.speech.recordings import Recording
from structlat.metrics.edits import compare_each
from structlat.ragged import Floats, Ints
from structlat.speech.inputs import RecordingsLike

_KEY_BYTES = 1 << 15
_TOLERANCES = 0.05, 0.02  # seconds; a word is right if both its edges are within the first


def list_keys(recordings: RecordingsLike) -> Iterator[str]:
    """Yield a digest of the start of each recording's file or array."""
    if isinstance(recordings, str | os.PathLike):
        root = Path(recordings)
        inside = (p for p in root.rglob("*") if p.suffix.lower() in (*AUDIO_SUFFIXES, ".npy"))
        recordings = [root, *inside, *listed_audio(root)]
    for item in recordings if isinstance(recordings, Sequence) else ():
        source = item.source if isinstance(item, Recording) else item
        if not isinstance(source, str | os.PathLike):
            yield hashlib.sha256(np.ravel(source)[:_KEY_BYTES].tobytes()).hexdigest()
        elif os.path.isfile(source) and os.access(source, os.R_OK):
            with open(source, "rb") as file:
                yield hashlib.sha256(file.read(_KEY_BYTES)).hexdigest()


def _number_speakers(recordings: Sequence[Recording]) -> Ints:
    if not all(recording.speaker for recording in recordings):
        warn(
            "each recording with no speaker's name counts as a speaker of its own, and the promise "
            "is false if it is not. Put each speaker's recordings in a folder"
        )
    keys: list[Hashable] = [r.speaker or number for number, r in enumerate(recordings)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys], int)


def _by_speaker(name: str, speakers: Ints, pairs: Iterable[tuple[float, float]]) -> Measure:
    columns = np.array(list(pairs), float).reshape(-1, 2).T
    errors, lengths = (np.bincount(speakers, column) for column in columns)
    return Measure.of_shares(name, zip(errors, lengths, strict=True))


def judge_recognition(
    recordings: Sequence[Recording], references: list[list[str]], heard: list[list[str]], token: str
) -> Evidence:
    compared = compare_each(zip(([tokens] for tokens in references), heard, strict=True))
    pairs = (
        (len(own.edits), len(tokens)) for own, tokens in zip(compared, references, strict=True)
    )
    name = f"the mean of the speakers' {token} error rates, each capped at 1,"
    return Evidence("speaker", [_by_speaker(name, _number_speakers(recordings), pairs)])


def _find_errors(marked: Recording, found: Alignment, words: bool) -> tuple[Floats, list[float]]:
    """Return the error of each word's worse edge, with its confidence, or of each phone's start."""
    times = np.array(marked.times, float).reshape(-1, 2)
    if not words:
        starts = [phone.start for phone in found.phones if phone.label]
        return np.abs(starts - times[:, 0]), []
    typed = [word for sentence in found.sentences for word in sentence.words]
    if len(typed) != len(times):
        cause = f"its {len(times)} marked intervals are {len(typed)} words: mark each word alone"
        raise InputError(marked.name, cause)
    ours = np.array([(word.start, word.end) for word in typed], float).reshape(-1, 2)
    errors = np.nan_to_num(
        np.abs(ours - np.array(sorted(times.tolist())).reshape(-1, 2)).max(1), nan=np.inf
    )
    return errors, [-1.0 if word.start is None else word.confidence for word in typed]


def judge_alignment(
    marked: Sequence[Recording], found: Sequence[Alignment], words: bool
) -> Evidence:
    """A word that is taken as unspoken is wrong, and is never accepted."""
    speakers = _number_speakers(marked)
    judged = [_find_errors(*pair, words) for pair in zip(marked, found, strict=True)]
    errors = [own for own, _ in judged]
    what = "words with an edge" if words else "phones whose start is"
    measures = [
        _by_speaker(
            f"the mean share of a speaker's {what} over {1000 * tolerance:.0f} ms off",
            speakers,
            (((own > tolerance + 1e-6).sum(), len(own)) for own in errors),
        )
        for tolerance in (_TOLERANCES if words else _TOLERANCES[::-1])
    ]
    if not (words and marked):
        return Evidence("speaker", measures)
    units = speakers.repeat(list(map(len, errors)))
    confidences = np.concatenate([own for _, own in judged])
    is_right = np.concatenate(errors) <= _TOLERANCES[0] + 1e-6
    outputs = Outputs("word", units, confidences, is_right, can_limit=False)
    return Evidence("speaker", measures, outputs)
