"""Timed transcripts of marked and of predicted boundaries, matched file by file."""

from pathlib import Path
from typing import NamedTuple

from structlat.errors import InputError, warn
from structlat.io.audio import AudioSize
from structlat.io.transcripts import TranscriptOptions, read_transcript

Timed = list[tuple[str, float, float]]  # label, start, end


class TimedPairs(NamedTuple):
    pairs: list[tuple[Timed, Timed]]  # marked, and predicted
    unpaired_files: int


def match_timed(
    reference: str, hypothesis: str, options: TranscriptOptions, rate: int
) -> TimedPairs:
    """Of two files, or two folders. A file with no counterpart is named and left out."""
    sides = [_timed_files(Path(root), options.words) for root in (reference, hypothesis)]
    if all(len({key.name for key in side}) == len(side) for side in sides):
        # No two files share a name, so the folders need not agree.
        sides = [{Path(key.name): path for key, path in side.items()} for side in sides]
    marked, predicted = sides
    if not marked.keys() & predicted.keys():
        raise InputError(reference, f"no timed transcript has a counterpart in {hypothesis}")
    for own, others, folder in [(marked, predicted, hypothesis), (predicted, marked, reference)]:
        if lone := [str(path) for key, path in own.items() if key not in others]:
            listing = ", ".join(lone[:5]) + f" and {len(lone) - 5:,} more" * (len(lone) > 5)
            warn(f"not scored, with no counterpart in {folder}: {listing}")
    pairs = [
        (_timed(path, options, rate), _timed(predicted[key], options, rate))
        for key, path in marked.items()
        if key in predicted
    ]
    return TimedPairs(pairs, len(marked.keys() ^ predicted.keys()))


def _timed_files(root: Path, words: bool) -> dict[Path, Path]:
    """The timed transcripts in a folder, by their relative stems; or one file."""
    if not root.is_dir():
        return {Path(): root}
    paths = sorted(root.rglob("*"))
    # Of a recording's files, the last in this order is taken.
    suffixes = (".lab", ".wrd", ".textgrid") if words else (".lab", ".textgrid", ".phn")
    return {
        path.relative_to(root).with_suffix(""): path
        for suffix in suffixes
        for path in paths
        if path.suffix.lower() == suffix
    }


def _timed(path: Path, options: TranscriptOptions, rate: int) -> Timed:
    found = read_transcript(path, options._replace(whole_labels=True), lambda: AudioSize(0, rate))
    if found is None or found.times is None:
        raise InputError(path, f"has no timed {'words' if options.words else 'phones'}")
    return [(token, *times) for token, times in zip(found.tokens, found.times, strict=True)]
