"""The `align` command, for a speech model."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from structlat.cli.options import refuse_flags
from structlat.cli.outputs import output_folder
from structlat.cli.speech_flags import (
    TranscriptFlags,
    check_transcript_flags,
    move_encoder,
    read_any_lexicon,
)
from structlat.cli.terminal import Failures, tell
from structlat.errors import InputError, StructlatError
from structlat.executor import Executor
from structlat.extras import optional
from structlat.io.folders import Folder
from structlat.io.lexicons.lexicon import LexiconOptions
from structlat.io.recording_ids import printable
from structlat.io.speech import alignment_tables
from structlat.io.speech.alignments import Alignment
from structlat.io.speech.recordings import Recording, recordings_in
from structlat.io.speech.timed_text import UNSPOKEN

if TYPE_CHECKING:
    from structlat.io.exports.clip_folder import ClipFolder
    from structlat.speech.base import SpeechEstimator

_WRITERS: dict[str, Callable[[Alignment, Path], None]] = {  # by the suffix of the file
    "TextGrid": Alignment.write_textgrid,
    "png": Alignment.plot,
    "srt": Alignment.write_subtitles,
    "vtt": Alignment.write_subtitles,
    "json": Alignment.write_json,
    "html": Alignment.write_page,
}


def align(
    model: "SpeechEstimator",
    data: str,
    *,
    executor: Executor,
    output: str | None,
    lexicon: str | None,
    g2p: str | None,
    language: str | None,
    encoder: str | None,
    keep_folders: bool,
    fail_if_flagged: bool,
    quiet: bool,
    plot: bool,
    verbatim: bool,
    exports: list[str],
    min_confidence: float,
    reading: TranscriptFlags,
    lexicon_reading: LexiconOptions,
) -> None:
    if plot:
        optional("matplotlib", "plot")  # fails now, and not after the aligning
    move_encoder(model, encoder)
    entries = read_any_lexicon(lexicon, lexicon_reading)
    model.set_params(
        lexicon=entries, g2p=g2p, language=language or model.language, progress=not quiet
    )
    words = model.lexicon_ is not None or bool(lexicon or g2p or model.language)
    _check_exports(exports, words, frames=model.frame_shift_ is not None)
    failures, errors = Failures("recordings"), list[StructlatError]()

    def on_error(error: StructlatError) -> None:
        failures(error)
        errors.append(error)

    files, options = Folder(data, on_error), reading.options(words, model.language)
    recordings = recordings_in(files, options, frames=model.frame_shift_ is not None)
    check_transcript_flags(recordings)
    stems = {r.id: _stem(r, Path(data) if keep_folders else None) for r in recordings}
    suffixes = ["TextGrid", *["png"] * plot, *(name for name in exports if name != "clips")]
    sources = {f"{stems[r.id]}.{suffix}": r.name for r in recordings for suffix in suffixes}
    tables = dict.fromkeys(alignment_tables.names(words))
    inputs = [*(Path(file.path) for file in files.used), *_files_beside(recordings)]
    folder = output_folder(output or "aligned", sources | tables, inputs)
    clips = None
    if "clips" in exports:
        from structlat.io.exports.clip_folder import ClipFolder

        open_folder = partial(output_folder, folder.path / "clips", found=inputs)
        clips = ClipFolder(open_folder, {stems[r.id]: r for r in recordings}, min_confidence)

    def write(alignment: Alignment) -> None:
        stem = stems[alignment.recording.id]
        for suffix in suffixes:
            folder.write(f"{stem}.{suffix}", partial(_WRITERS[suffix], alignment))
        if clips:
            clips.write(alignment, stem)

    with clips or nullcontext():
        alignments = model.align(
            recordings, verbatim=verbatim, on_error=on_error, on_aligned=write, executor=executor
        )
    for alignment in alignments:
        if not alignment.exact:
            tell(f"{alignment.recording.name}: long, so searched a part at a time")
    causes = _causes(errors, recordings)
    unknown = alignment_tables.write_tables(folder, alignments, causes, words)
    _tell_written(folder.path, len(alignments), exports, clips)
    to_check = _tell_what_to_check(folder.path, alignments, len(causes), unknown)
    failures.finish(len(alignments))
    if to_check and fail_if_flagged:
        raise SystemExit(1)


def _check_exports(exports: list[str], words: bool, frames: bool) -> None:
    if "clips" not in exports:
        refuse_flags(["min_confidence"], "without --export clips")
    for name in exports:
        if frames and name in ("clips", "html"):
            raise click.UsageError(f"--export {name} needs audio, and this model reads .npy frames")
        if not words and name != "html":
            cause = "these transcripts are read as phones. For words, give --lexicon"
            raise click.UsageError(f"--export {name} needs words, and {cause}")


def _stem(recording: Recording, mirrored: Path | None) -> str:
    """Return the name of the recording's files in the output folder, without their suffixes."""
    parent = Path(recording.name).parent
    if mirrored is not None and parent.is_relative_to(mirrored):
        return (parent.relative_to(mirrored) / Path(recording.id).name).as_posix()
    return recording.id


def _files_beside(recordings: Sequence[Recording]) -> Iterator[Path]:
    """Yield each recording, and the files with its name, any of which may be its transcript."""
    stems: dict[Path, set[str]] = {}
    for path in (Path(recording.name) for recording in recordings):
        stems.setdefault(path.parent, set()).add(path.name.partition(".")[0])
    for folder, names in stems.items():
        yield from (path for path in folder.iterdir() if path.name.partition(".")[0] in names)


def _causes(errors: Sequence[StructlatError], recordings: Sequence[Recording]) -> dict[str, str]:
    """Return each error's cause, by its recording's id or else the name of the file at fault."""
    ids = {recording.name: recording.id for recording in recordings}
    causes: dict[str, str] = {}
    for error in errors:
        source, cause = (
            (error.source, error.cause) if isinstance(error, InputError) else ("", error)
        )
        key = ids.get(source, printable(Path(source).stem))
        causes[str(error).partition(": ")[0] if key in causes else key] = str(cause)
    return causes


def _tell_written(folder: Path, count: int, exports: list[str], clips: "ClipFolder | None") -> None:
    tell(f"Wrote {count} TextGrids, CTM and segments.csv to {folder}")
    if suffixes := [f".{name}" for name in exports if name != "clips"]:
        tell(f"Exported each recording as {', '.join(suffixes)} to {folder}")
    if clips:
        left_out = f"Sentences left out: {clips.left_out:,}"
        tell(f"Clips exported: {clips.clips:,}. {left_out}. See {clips.manifest}")


def _tell_what_to_check(
    folder: Path, alignments: list[Alignment], failures: int, unknown_words: int
) -> int:
    """Return the number of recordings to check."""
    if unknown_words:
        tell(f"Words that no lexicon has: {unknown_words}. See {folder / 'unknown_words.txt'}")
    doubts = sum(len(alignment.doubts) for alignment in alignments)
    unspoken = f"Words taken as unspoken: {sum(map(_count_unspoken, alignments)):,}"
    tell(f"Stretches to check: {doubts:,}. {unspoken}. See {folder / 'doubts.csv'}")
    to_check = failures + sum(bool(alignment.quality.flag) for alignment in alignments)
    total = failures + len(alignments)
    tell(f"{to_check} of {total} recordings to check: see {folder / 'quality.csv'}")
    return to_check


def _count_unspoken(alignment: Alignment) -> int:
    """Count the words within doubts, since an aside such as `[laughter]` has no times either."""
    words = (word for sentence in alignment.sentences for word in sentence.words)
    places = sorted(word.offsets[0] for word in words if word.start is None)
    spans = (doubt.offsets for doubt in alignment.doubts if doubt.kind == UNSPOKEN)
    return sum(bisect_left(places, end) - bisect_left(places, first) for first, end in spans)
