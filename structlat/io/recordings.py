"""Folders of recordings, each with its transcript."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from structlat.errors import InputError, StructlatError
from structlat.io.audio import AUDIO_SUFFIXES, RATE, sample_rate
from structlat.io.text import PathLike
from structlat.io.transcripts import Transcript, read_listing, read_transcript

OnError = Callable[[StructlatError], object] | None

_PHONE_SUFFIXES = (".phn", ".textgrid", ".lab", ".txt")
_WORD_SUFFIXES = (".textgrid", ".wrd", ".lab", ".txt")


@dataclass(frozen=True)
class Recording:
    source: Any  # a path; an array of samples; or, for a model with a frame shift, of frames
    tokens: Sequence[str] | None = None
    times: Sequence[tuple[float, float]] | None = None  # of each token, in seconds
    speaker: str | None = None  # recordings of one speaker are normalised together
    id: str = ""
    rate: int = RATE  # of an array of samples

    @property
    def name(self) -> str:
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else self.id


def report(error: StructlatError, on_error: OnError) -> None:
    if on_error is None:
        raise error
    on_error(error)


def _by_stem(root: Path) -> dict[Path, dict[str, Path]]:
    if not root.exists():
        raise InputError(root, "no such file or folder")
    if root.is_dir():
        found = [
            Path(at, name) for at, _, names in os.walk(root, followlinks=True) for name in names
        ]
    else:
        found = [path for path in root.parent.iterdir() if path.stem == root.stem]
    stems: dict[Path, dict[str, Path]] = {}
    for path in sorted(found):
        if not any(
            part.startswith(".")
            for part in path.relative_to(root if root.is_dir() else root.parent).parts
        ):
            stems.setdefault(path.with_suffix(""), {})[path.suffix.lower()] = path
    return stems


def _transcript(files: dict[str, Path], words: bool, encoding: str | None) -> Transcript | None:
    audio = next((files[suffix] for suffix in AUDIO_SUFFIXES if suffix in files), None)
    for suffix in _WORD_SUFFIXES if words else _PHONE_SUFFIXES:
        if suffix in files:
            rate = sample_rate(audio) if audio and suffix in (".phn", ".wrd") else RATE
            if (found := read_transcript(files[suffix], words, rate, encoding)) is not None:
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
) -> list[Recording]:
    """The audio files (or, with `frames`, .npy files) in a folder, or one such file.

    `transcripts` is True for same-named files, or those that a `.transcription` file in the folder
    lists; the path of a Sphinx, trn or Kaldi listing; or False for none. They hold `words`, or else
    phones. A sub-folder is a speaker. With `on_error`, a bad recording goes there and is left out.
    """
    root, wanted = Path(path), (".npy",) if frames else AUDIO_SUFFIXES
    stems = _by_stem(root)
    sources = {
        stem: own[0]
        for stem, files in stems.items()
        if (own := [files[s] for s in wanted if s in files])
    }
    if not sources:
        hint = (
            "; for .npy frames, give their frame shift"
            if any(".npy" in f for f in stems.values())
            else ""
        )
        raise InputError(root, f"no {'.npy files' if frames else 'audio files'} found{hint}")
    listings: list[Any] = [f[".transcription"] for f in stems.values() if ".transcription" in f]
    listed: dict[str, Transcript] = {}
    for listing in listings * transcripts if isinstance(transcripts, bool) else [transcripts]:
        listed |= read_listing(listing, encoding)
    repeats, recordings = Counter(stem.name for stem in sources), []
    for stem, source in sources.items():
        relative = stem.relative_to(root if root.is_dir() else root.parent)
        name = relative.as_posix() if repeats[stem.name] > 1 else stem.name
        speaker = relative.parent.as_posix() if relative.parent.parts else None
        try:
            found = listed.get(relative.as_posix(), listed.get(name))
            if found is None and transcripts is True:
                found = _transcript(stems[stem], words, encoding)
            if found is None and transcripts:
                kinds = ".TextGrid, .wrd" if words else ".phn, .TextGrid"
                what = "words" if words else "phones (for words, give a lexicon)"
                raise InputError(
                    source, f"no transcript of its {what} in a {kinds}, .lab or .txt file"
                )
        except StructlatError as error:
            report(error, on_error)
        else:
            tokens, times = found or (None, None)
            recordings.append(Recording(source, tokens, times, speaker, name))
    return recordings
