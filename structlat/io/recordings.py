"""Folders of recordings, each with its transcript."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from structlat.errors import InputError, StructlatError, note, warn
from structlat.io.audio import AUDIO_SUFFIXES, RATE, audio_size
from structlat.io.text import PathLike
from structlat.io.transcripts import Transcript, TranscriptOptions, read_listing, read_transcript
from structlat.ragged import Array

OnError = Callable[[StructlatError], object] | None

_PHONE_SUFFIXES = (".phn", ".textgrid", ".lab", ".txt")
_WORD_SUFFIXES = (".textgrid", ".wrd", ".lab", ".txt")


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
    """

    source: PathLike | Array
    tokens: Sequence[str] | None = None
    times: Sequence[tuple[float, float]] | None = None
    speaker: str | None = None
    id: str = ""
    rate: int = RATE

    @property
    def name(self) -> str:
        """The path of the recording, or else its id, for messages."""
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else self.id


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
    for suffix in _WORD_SUFFIXES if options.words else _PHONE_SUFFIXES:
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
        path: A folder, in which each sub-folder is a speaker; or one file.
        words: Whether the transcripts hold words. If not, they hold phones.
        frames: Look for .npy files of frames, in place of audio.
        transcripts: True for files named as the audio is, or those that a `.transcription` file in
            the folder lists; the path of a trn, Kaldi or HTK listing; or False for none.
        encoding: For transcripts with no byte-order mark. By default, UTF-8.
        on_error: Called with the error of each bad recording, which is then left out. By default
            the error is raised.
        format: Of .txt and .lab files: "plain", "timit", "samples", "seconds", "htk" or "esps". Of
            a listing: "trn", "kaldi" or "mlf". By default, as each looks.
        tier: The tier of a TextGrid to read. By default, `phones` or `words`.

    Returns:
        The recordings, in the order of their paths.
    """
    options = TranscriptOptions(words, encoding, format, tier)
    options.check()
    stems = _files_by_stem(Path(path))
    suffixes = (".npy",) if frames else AUDIO_SUFFIXES
    sources = {stem: file for stem, files in stems.items() if (file := _first_of(files, suffixes))}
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
                kinds = ".TextGrid, .wrd" if words else ".phn, .TextGrid"
                what = "words" if words else "phones (for words, give a lexicon)"
                cause = f"no transcript of its {what} in a {kinds}, .lab or .txt file"
                raise InputError(source, cause)
        except StructlatError as error:
            report(error, on_error)
        else:
            tokens, times = (found.tokens, found.times) if found else (None, None)
            read_as.update([found.read_as] if found else [])
            recordings.append(Recording(source, tokens, times, speaker, name))
    if read_as and format is None:
        counts = "; ".join(f"{count:,} as {how}" for how, count in read_as.most_common())
        note(f"{os.fspath(path)}: read transcripts: {counts}. See --transcript-format and --tier.")
    return recordings


def _listings(stems: dict[Path, dict[str, Path]], transcripts: PathLike | bool) -> list[PathLike]:
    """The files that each hold the transcripts of many recordings."""
    if transcripts is True:
        return [files[".transcription"] for files in stems.values() if ".transcription" in files]
    return [] if transcripts is False else [transcripts]
