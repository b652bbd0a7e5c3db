"""A Kaldi data folder: wav.scp and text, with segments and utt2spk if it has them."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from structlat.errors import InputError, warn
from structlat.io.text import read_lines
from structlat.io.transcription.label_files import SCORE
from structlat.io.transcription.listings import SENTENCE_MARK, read_utterances
from structlat.io.transcription.turns import LATEST_TIME, Turn, joined
from structlat.ragged import Seconds

TABLES = ("wav.scp", "segments", "utt2spk")
Table = dict[str, tuple[int, str]]  # by id: the line, and the rest of it


class KaldiRecording(NamedTuple):
    """The fields of a `Recording`, or with a span those of an `Excerpt`."""

    id: str
    source: Path
    tokens: list[str] | None
    speaker: str | None
    turns: list[Turn] | None = None  # if the folder has segments
    channels: dict[str | None, int] | None = None  # of each speaker, if the segments give them
    span: tuple[Seconds, Seconds] | None = None  # of a segment that is read as a recording
    channel: int | None = None  # of that segment


class _Segment(NamedTuple):
    id: str
    turn: Turn
    channel: int | None


def _table(path: Path, encoding: str | None) -> Table:
    if not path.is_file():
        return {}
    rows = read_utterances(str(path), read_lines(path, encoding), "kaldi")
    return {key: (line, rest.strip()) for line, key, rest in rows}


def _bases_of(folder: Path) -> tuple[Path, ...]:
    """Kaldi's paths start from the recipe's folder, which is usually two above the data folder."""
    return Path(), folder, *folder.resolve().parents[:2]


def _audio(listing: Path, bases: Sequence[Path], key: str, line: int, written: str) -> Path:
    """Find the file that a line of wav.scp names, from the first of `bases` that has it."""
    if written.endswith("|") or written == "-":
        cause = f"{key!r} is a command, and commands are never run: list its audio file instead"
        raise InputError(listing, cause, line)
    if re.search(r"(^|[/\\])(\.\.)?([/\\]|$)", key):  # it would lead out of the output's folder
        raise InputError(listing, f"the id {key!r} cannot name a file", line)
    for base in bases:
        if written and os.path.isfile(os.path.join(base, written)):
            return base / written
    raise InputError(listing, f"no such file: {written!r}", line)


def listed_audio(folder: Path) -> Iterator[Path]:
    """Yield the files that any wav.scp names. Its faults are left for `read_kaldi` to report."""
    wav_scp, bases = folder / "wav.scp", _bases_of(folder)
    with suppress(InputError):
        for key, (line, written) in _table(wav_scp, None).items():
            with suppress(InputError):
                yield _audio(wav_scp, bases, key, line, written)


def _segment(path: Path, line: int, rest: str) -> tuple[str, Seconds, Seconds, int | None]:
    cells = rest.split()
    if len(cells) not in (3, 4) or not all(map(SCORE.fullmatch, cells[1:3])):
        raise InputError(path, "expected an id, a recording, a start and an end", line)
    start, end = float(cells[1]), math.inf if float(cells[2]) == -1 else float(cells[2])
    if not 0 <= start <= min(end, LATEST_TIME):
        raise InputError(path, "the segment ends before it starts", line)
    if len(cells) == 3:
        return cells[0], start, end, None
    if not re.fullmatch("[0-9]{1,3}|[AB]", cells[3]):
        raise InputError(path, "expected a channel, counted from 0, after the end", line)
    return cells[0], start, end, int(cells[3]) if cells[3].isdigit() else "AB".index(cells[3])


def _turns(segments: Sequence[_Segment]) -> tuple[list[Turn], dict[str | None, int] | None]:
    """Return the turns and each speaker's channel. A name on two channels is two speakers."""
    channels_of: dict[str | None, set[int | None]] = {}
    for segment in segments:
        channels_of.setdefault(segment.turn.speaker, set()).add(segment.channel)
    turns, channels = [], {}
    for _, turn, channel in segments:
        if channel is not None:
            if len(channels_of[turn.speaker]) > 1:
                turn = turn._replace(speaker=f"{turn.speaker or ''} channel {channel}".lstrip())
            channels[turn.speaker] = channel
        turns.append(turn)
    return joined(turns), channels or None


def read_kaldi(
    folder: Path, text_file: Path | None, encoding: str | None, report: Callable[[InputError], None]
) -> Iterator[KaldiRecording]:
    """Yield the folder's recordings. Each fault goes to `report`, and what it spoils is left out.

    Without a `text_file`, each segment is a recording of its own, as a recogniser needs them.
    """
    audio, segments, speakers = (_table(folder / name, encoding) for name in TABLES)
    transcripts, texts = text_file is not None, _table(text_file, encoding) if text_file else {}
    if not audio:
        raise InputError(folder / "wav.scp", "lists no recordings")
    if unheard := sorted(texts.keys() - (segments or audio).keys()):
        listing = "segments" if segments else "wav.scp"
        where = f"{text_file}:{texts[unheard[0]][0]}"
        warn(f"{where}: {len(unheard):,} utterances are not in {listing}, first {unheard[0]!r}")

    def text_of(key: str, listing: str, line: int) -> str:
        if key not in texts:
            raise InputError(folder / listing, f"{key!r} has no line in {text_file}", line)
        return SENTENCE_MARK.sub("", texts[key][1])

    def speaker_of(key: str) -> str | None:
        return (speakers[key][1] or None) if key in speakers else None

    segments_of: dict[str, list[_Segment]] = {}
    for key, (line, rest) in segments.items():
        try:
            recording, start, end, channel = _segment(folder / "segments", line, rest)
            if recording not in audio:
                raise InputError(folder / "segments", f"{recording!r} is not in wav.scp", line)
            text = text_of(key, "segments", line) if transcripts else ""
            segment = _Segment(key, Turn(start, end, text, speaker_of(key)), channel)
            segments_of.setdefault(recording, []).append(segment)
        except InputError as error:
            report(error)
    wav_scp, bases = folder / "wav.scp", _bases_of(folder)
    for key, (line, written) in audio.items():
        try:
            path = _audio(wav_scp, bases, key, line, written)
            if not segments:
                tokens = text_of(key, "wav.scp", line).split() if transcripts else None
                yield KaldiRecording(key, path, tokens, speaker_of(key))
            elif key not in segments_of:
                raise InputError(wav_scp, f"{key!r} has no segments", line)
            elif transcripts:
                turns, channels = _turns(segments_of[key])
                tokens = [token for turn in turns for token in turn.text.split()]
                yield KaldiRecording(key, path, tokens, None, turns, channels)
            else:
                for utterance, (start, end, _, speaker), channel in segments_of[key]:
                    one = KaldiRecording(utterance, path, None, speaker)
                    yield one._replace(span=(start, end), channel=channel)
        except InputError as error:
            report(error)
