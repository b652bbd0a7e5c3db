"""Timed transcripts of marked and of predicted boundaries, matched file by file."""

from pathlib import Path

from structlat.errors import InputError, warn
from structlat.io.folders import Folder, name_some, note_unused_parts
from structlat.io.recording_ids import printable
from structlat.io.sound.sounds import AudioSize
from structlat.io.transcription.transcripts import TranscriptOptions, read_transcript
from structlat.io.transcription.turns import TimedTokens


def match_timed(
    reference: str, hypothesis: str, options: TranscriptOptions, rate: int
) -> tuple[list[tuple[TimedTokens, TimedTokens]], int]:
    """Pair up two files, or the files of two folders, and count those with no counterpart."""
    options = options._replace(whole_labels=True)
    sides = [_timed_files(Path(root), options.words) for root in (reference, hypothesis)]
    if all(len({key.name for key in side}) == len(side) for side in sides):
        # No two files share a name, so the folders need not agree.
        sides = [{Path(key.name): path for key, path in side.items()} for side in sides]
    marked, predicted = sides
    if not marked.keys() & predicted.keys():
        raise InputError(reference, f"no timed transcript has a counterpart in {hypothesis}")
    for own, others, folder in [(marked, predicted, hypothesis), (predicted, marked, reference)]:
        if lone := [str(path) for key, path in own.items() if key not in others]:
            warn(f"not scored, with no counterpart in {folder}: {name_some(lone)}")
    unused: dict[str, list[str]] = {}

    def read(path: Path) -> TimedTokens:
        found = read_transcript(path, options, lambda: AudioSize(0, rate))
        if found is None or found.times is None:
            raise InputError(path, f"has no timed {'words' if options.words else 'phones'}")
        for part in found.unused:
            unused.setdefault(part, []).append(str(path))
        return [(token, *times) for token, times in zip(found.tokens, found.times, strict=True)]

    pairs = [(read(path), read(predicted[key])) for key, path in marked.items() if key in predicted]
    note_unused_parts(reference, unused)
    return pairs, len(marked.keys() ^ predicted.keys())


def _timed_files(root: Path, words: bool) -> dict[Path, Path]:
    """Return a folder's timed transcripts by their relative stems, or the one file `root`."""
    if not root.is_dir():
        return {Path(): root}
    folder = Folder(root, lambda error: warn(f"not scored: {error}"))
    # Of a recording's files, the last in this order is taken.
    suffixes = (".lab", ".wrd", ".textgrid") if words else (".lab", ".textgrid", ".phn")
    files = {
        Path(printable(file.folder + file.stem)): file
        for suffix in suffixes
        for file in folder.files
        if file.suffix == suffix
    }
    folder.used.update(files.values())
    folder.note_unused()
    return {key: Path(file.path) for key, file in files.items()}
