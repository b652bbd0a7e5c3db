"""Folders of recordings, each with its transcript."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from structlat.errors import InputError, StructlatError, note, warn
from structlat.io.audio import AUDIO_SUFFIXES, RATE, audio_size
from structlat.io.formats import SUFFIXES_OF_FORMAT
from structlat.io.kaldi import read_kaldi
from structlat.io.text import PathLike
from structlat.io.textgrid import Tier
from structlat.io.transcripts import (
    Transcript,
    TranscriptOptions,
    read_listing,
    read_transcript,
)
from structlat.io.turns import Turn
from structlat.ragged import Array

OnError = Callable[[StructlatError], object] | None

_PHONE_SUFFIXES = (".phn", ".textgrid", ".lab", ".txt")
_WORD_SUFFIXES = (".textgrid", ".wrd", ".lab", ".txt", ".srt", ".vtt", ".json")


@dataclass(frozen=True)
class Recording:
    """One utterance, with its transcript if it has one.

    Attributes:
        source: The path of an audio file, or samples as an array (samples,) or (samples, channels).
            For a model with a `frame_shift`, a .npy file or an array (frames, values).
        tokens: The transcript, as phones or words.
        times: The start and end of each token, in seconds.
        speaker: Recordings of one speaker are normalised together.
        id: Names the recording in output.
        rate: The sample rate of an array, in Hz.
        turns: The utterance intervals of a long recording. It is cut at them, to train and to
            align, and their text then stands for `tokens`.
        tiers: Those of the TextGrid that it came with, which its alignment's TextGrid keeps.
    """

    source: PathLike | Array
    tokens: Sequence[str] | None = None
    times: Sequence[tuple[float, float]] | None = None
    speaker: str | None = None
    id: str = ""
    rate: int = RATE
    turns: Sequence[Turn] | None = None
    tiers: Sequence[Tier] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        """The path of the recording, or else its id, for messages."""
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else self.id


@dataclass(frozen=True)
class Excerpt(Recording):
    """One turn of a recording, or the whole of one that has no turns."""

    span: tuple[float, float] | None = None  # in seconds

    @property
    def name(self) -> str:
        return f"{super().name}, at {clock(self.span[0])}" if self.span else super().name


def span_of(recording: Recording) -> tuple[float, float] | None:
    return recording.span if isinstance(recording, Excerpt) else None


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def report(error: StructlatError, on_error: OnError) -> None:
    """Hand the error to `on_error`, or raise it if there is none."""
    if on_error is None:
        raise error
    on_error(error)


def leave_out_of_training(error: StructlatError) -> None:
    """The `on_error` of training."""
    warn(f"left out of training: {error}")


def _files_by_stem(root: Path) -> dict[Path, dict[str, Path]]:
    """A folder's files, or those named as one file is, by relative stem and then by suffix."""
    if not root.exists():
        raise InputError(root, "no such file or folder")
    if root.is_dir():
        walk = os.walk(root, followlinks=True)
        folder, paths = root, [Path(at, name) for at, _, names in walk for name in names]
    else:
        folder, paths = root.parent, [p for p in root.parent.iterdir() if p.stem == root.stem]
    stems: dict[Path, dict[str, Path]] = {}
    for path in sorted(paths):
        relative = path.relative_to(folder)
        if not any(part.startswith(".") for part in relative.parts):
            stems.setdefault(relative.with_suffix(""), {})[path.suffix.lower()] = path
    return stems


def _first_of(files: dict[str, Path], suffixes: Sequence[str]) -> Path | None:
    return next((files[suffix] for suffix in suffixes if suffix in files), None)


def _transcript(files: dict[str, Path], options: TranscriptOptions) -> Transcript | None:
    audio = _first_of(files, AUDIO_SUFFIXES)
    size = functools.cache(lambda: audio_size(audio) if audio else None)
    suffixes = _WORD_SUFFIXES if options.words else _PHONE_SUFFIXES
    for suffix in SUFFIXES_OF_FORMAT.get(options.format or "", suffixes):
        if suffix in files and (found := read_transcript(files[suffix], options, size)) is not None:
            return found
    return None


def read_recordings(
    path: PathLike,
    *,
    words: bool = False,
    frames: bool = False,
    transcripts: PathLike | bool = True,
    encoding: str | None = None,
    on_error: OnError = None,
    format: str | None = None,
    tier: str | None = None,
) -> list[Recording]:
    """Find the recordings in a folder, and read their transcripts. The audio is not read yet.

    Args:
        path: A folder, in which each sub-folder is a speaker; a Kaldi data folder; or one file.
        words: Whether the transcripts hold words. If not, they hold phones.
        frames: Look for .npy files of frames, in place of audio.
        transcripts: True for files named as the audio is, or those that a `.transcription` file in
            the folder lists; the path of a trn, Kaldi or HTK listing; or False for none.
        encoding: For transcripts with no byte-order mark. By default, UTF-8.
        on_error: Called with the error of each bad recording, which is then left out. By default
            the error is raised.
        format: Of .txt and .lab files: "plain", "timit", "samples", "seconds", "htk" or "esps". Of
            a listing: "trn", "kaldi" or "mlf". By default, as each looks. "subtitles" and "whisper"
            choose those files over any others.
        tier: The tier of a TextGrid to read, or several with commas between. By default, `phones`
            or `words`, or else each speaker's.

    Returns:
        The recordings, in the order of their paths.
    """
    options = TranscriptOptions(words, encoding, format, tier)
    options.check()
    stems = _files_by_stem(Path(path))
    suffixes = (".npy",) if frames else AUDIO_SUFFIXES
    sources = {stem: file for stem, files in stems.items() if (file := _first_of(files, suffixes))}
    has_text = transcripts is True and Path(path, "text").is_file()
    if Path(path, "wav.scp").is_file() and (has_text or not sources):
        return _kaldi_recordings(Path(path), bool(transcripts), encoding, on_error)
    if not sources:
        has_frames = any(".npy" in files for files in stems.values())
        hint = "; for .npy frames, give their frame shift" if has_frames else ""
        raise InputError(Path(path), f"no {'.npy files' if frames else 'audio files'} found{hint}")
    listed: dict[str, Transcript] = {}
    for listing in _listings(stems, transcripts):
        listed |= read_listing(listing, options)
    repeats, recordings = Counter(stem.name for stem in sources), []
    read_as = Counter[str]()
    for stem, source in sources.items():
        name = stem.as_posix() if repeats[stem.name] > 1 else stem.name
        speaker = stem.parent.as_posix() if stem.parent.parts else None
        try:
            found = listed.get(stem.as_posix(), listed.get(name))
            if found is None and transcripts is True:
                found = _transcript(stems[stem], options)
            if found is None and transcripts:
                kinds = ".TextGrid, .wrd, .srt, .json" if words else ".phn, .TextGrid"
                what = "words" if words else "phones (for words, give a lexicon)"
                cause = f"no transcript of its {what} in a {kinds}, .lab or .txt file"
                raise InputError(source, cause)
        except StructlatError as error:
            report(error, on_error)
        else:
            tokens, times, how, turns, tiers = found or (None, None, None, None, ())
            read_as.update([how] if how else [])
            recordings.append(Recording(source, tokens, times, speaker, name, RATE, turns, tiers))
    if read_as and format is None:
        counts = "; ".join(f"{count:,} as {how}" for how, count in read_as.most_common())
        note(f"{os.fspath(path)}: read transcripts: {counts}. See --transcript-format and --tier.")
    return recordings


def timed_phones(
    path: PathLike, transcripts: PathLike | bool, options: TranscriptOptions
) -> list[str]:
    """A sample of the labels that would be read as phones with marked times."""
    stems = _files_by_stem(Path(path))
    listings = (read_listing(listing, options) for listing in _listings(stems, transcripts))
    found: list[Transcript | None] = [t for listing in listings for t in listing.values()]
    for files in stems.values() if transcripts is True else ():
        with suppress(StructlatError):  # it is named when the folder is read
            found.append(_transcript(files, options))
        if sum(bool(t and t.times) for t in found) >= 20:
            break
    return [token for t in found if t and t.times for token in t.tokens]


def _kaldi_recordings(
    folder: Path, transcripts: bool, encoding: str | None, on_error: OnError
) -> list[Recording]:
    note(f"{folder}: read as a Kaldi data folder.")
    found = read_kaldi(folder, transcripts, encoding, lambda error: report(error, on_error))
    return [
        Recording(audio, None if text is None else text.split(), None, speaker, key, turns=turns)
        for key, audio, text, speaker, turns in found
    ]


def _listings(stems: dict[Path, dict[str, Path]], transcripts: PathLike | bool) -> list[PathLike]:
    """The files that each hold the transcripts of many recordings."""
    if transcripts is True:
        return [files[".transcription"] for files in stems.values() if ".transcription" in files]
    return [] if transcripts is False else [transcripts]
