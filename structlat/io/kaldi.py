"""A Kaldi data folder: wav.scp and text, with segments and utt2spk if it has them."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from structlat.errors import InputError, warn
from structlat.io.label_files import SCORE
from structlat.io.listings import SENTENCE_MARK, utterances
from structlat.io.text import read_lines
from structlat.io.turns import Turn, joined

Table = dict[str, tuple[int, str]]  # by id: the line, and the rest of it


class KaldiRecording(NamedTuple):
    id: str
    audio: Path
    text: str | None
    speaker: str | None
    turns: list[Turn] | None  # if the folder has segments


def _table(path: Path, encoding: str | None) -> Table:
    if not path.is_file():
        return {}
    rows = utterances(str(path), read_lines(path, encoding), "kaldi")
    return {key: (line, rest.strip()) for line, key, rest in rows}


def _audio(folder: Path, key: str, line: int, written: str) -> Path:
    """Kaldi's paths start from the recipe's folder, which is usually two above this one."""
    listing = folder / "wav.scp"
    if written.endswith("|") or written == "-":
        cause = f"{key!r} is a command, and commands are never run: list its audio file instead"
        raise InputError(listing, cause, line)
    if re.search(r"(^|[/\\])(\.\.)?([/\\]|$)", key):  # it would lead out of the output's folder
        raise InputError(listing, f"the id {key!r} cannot name a file", line)
    for base in (Path(), folder, *folder.resolve().parents[:2]):
        if written and (base / written).is_file():
            return base / written
    raise InputError(listing, f"no such file: {written!r}", line)


def _segment(path: Path, line: int, rest: str) -> tuple[str, float, float]:
    cells = rest.split()
    if len(cells) not in (3, 4) or not all(map(SCORE.fullmatch, cells[1:3])):
        raise InputError(path, "expected an id, a recording, a start and an end", line)
    start, end = float(cells[1]), math.inf if float(cells[2]) == -1 else float(cells[2])
    if not 0 <= start <= end:
        raise InputError(path, "the segment ends before it starts", line)
    return cells[0], start, end


def read_kaldi(
    folder: Path, transcripts: bool, encoding: str | None, report: Callable[[InputError], None]
) -> Iterator[KaldiRecording]:
    """Each fault goes to `report`, and what it spoils is left out."""
    audio, segments, texts, speakers = (
        _table(folder / name, encoding) for name in ("wav.scp", "segments", "text", "utt2spk")
    )
    if not audio:
        raise InputError(folder / "wav.scp", "lists no recordings")
    if transcripts and (unheard := sorted(texts.keys() - (segments or audio).keys())):
        listing = "segments" if segments else "wav.scp"
        where = f"{folder / 'text'}:{texts[unheard[0]][0]}"
        warn(f"{where}: {len(unheard):,} utterances are not in {listing}, first {unheard[0]!r}")

    def text_of(key: str, listing: str, line: int) -> str:
        if key not in texts:
            raise InputError(folder / listing, f"{key!r} has no line in {folder / 'text'}", line)
        return SENTENCE_MARK.sub("", texts[key][1])

    def speaker_of(key: str) -> str | None:
        return (speakers[key][1] or None) if key in speakers else None

    turns: dict[str, list[Turn]] = {}
    for key, (line, rest) in segments.items() if transcripts else ():
        try:
            recording, start, end = _segment(folder / "segments", line, rest)
            if recording not in audio:
                raise InputError(folder / "segments", f"{recording!r} is not in wav.scp", line)
            turn = Turn(start, end, text_of(key, "segments", line), speaker_of(key))
            turns.setdefault(recording, []).append(turn)
        except InputError as error:
            report(error)
    for key, (line, written) in audio.items():
        try:
            path = _audio(folder, key, line, written)
            if not transcripts:
                yield KaldiRecording(key, path, None, speaker_of(key), None)
            elif not segments:
                text = text_of(key, "wav.scp", line)
                yield KaldiRecording(key, path, text, speaker_of(key), None)
            elif key in turns:
                own = joined(turns[key])
                yield KaldiRecording(key, path, " ".join(turn.text for turn in own), None, own)
            else:
                raise InputError(folder / "wav.scp", f"{key!r} has no segments", line)
        except InputError as error:
            report(error)
