"""The `align` command, for a speech model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from structlat.cli.outputs import output_folder
from structlat.cli.speech_flags import TranscriptFlags, check_transcript_flags, read_any_lexicon
from structlat.cli.terminal import Failures, tell
from structlat.errors import InputError, StructlatError
from structlat.executor import Executor
from structlat.extras import optional
from structlat.io.folders import Folder
from structlat.io.lexicons.lexicon import LexiconOptions
from structlat.io.output_folder import OutputFolder
from structlat.io.recording_ids import printable
from structlat.io.speech import alignment_tables
from structlat.io.speech.alignments import Alignment
from structlat.io.speech.recordings import Recording, recordings_in

if TYPE_CHECKING:
    from structlat.speech.base import SpeechEstimator


def align(
    model: "SpeechEstimator",
    data: str,
    *,
    executor: Executor,
    output: str | None,
    lexicon: str | None,
    g2p: str | None,
    language: str | None,
    keep_folders: bool,
    fail_if_flagged: bool,
    quiet: bool,
    plot: bool,
    reading: TranscriptFlags,
    lexicon_reading: LexiconOptions,
) -> None:
    if plot:
        optional("matplotlib", "plot")  # fails now, and not after the aligning
    entries = read_any_lexicon(lexicon, lexicon_reading)
    model.set_params(
        lexicon=entries, g2p=g2p, language=language or model.language, progress=not quiet
    )
    words = bool(lexicon or g2p or model.lexicon_ or model.language)
    failures, errors = Failures("recordings"), list[StructlatError]()

    def on_error(error: StructlatError) -> None:
        failures(error)
        errors.append(error)

    files, options = Folder(data, on_error), reading.options(words, model.language)
    recordings = recordings_in(files, options, frames=model.frame_shift_ is not None)
    check_transcript_flags(recordings)
    stems = {r.id: _stem(r, Path(data) if keep_folders else None) for r in recordings}
    suffixes = [".TextGrid", ".png"] if plot else [".TextGrid"]
    sources = {stems[r.id] + suffix: r.name for r in recordings for suffix in suffixes}
    tables = dict.fromkeys(alignment_tables.names(words))
    inputs = [*(Path(file.path) for file in files.used), *_files_beside(recordings)]
    folder = output_folder(output or "aligned", sources | tables, inputs)

    def write(alignment: Alignment) -> None:
        stem = stems[alignment.recording.id]
        folder.write(f"{stem}.TextGrid", alignment.write_textgrid)
        if plot:
            folder.write(f"{stem}.png", alignment.plot)

    alignments = model.align(recordings, on_error=on_error, on_aligned=write, executor=executor)
    for alignment in alignments:
        if not alignment.exact:
            tell(f"{alignment.recording.name}: long, so searched a part at a time")
    to_check = _write_tables(folder, alignments, _causes(errors, recordings), words)
    failures.finish(len(alignments))
    if to_check and fail_if_flagged:
        raise SystemExit(1)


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


def _write_tables(
    folder: OutputFolder, alignments: list[Alignment], failures: dict[str, str], words: bool
) -> int:
    """Write the tables, and return the number of recordings to check."""
    unknown = alignment_tables.write_tables(folder, alignments, failures, words)
    tell(f"Wrote {len(alignments)} TextGrids, CTM and segments.csv to {folder.path}")
    if unknown:
        tell(f"Words that no lexicon has: {unknown}. See {folder.path / 'unknown_words.txt'}")
    to_check = len(failures) + sum(bool(alignment.quality.flag) for alignment in alignments)
    total = len(failures) + len(alignments)
    tell(f"{to_check} of {total} recordings to check: see {folder.path / 'quality.csv'}")
    return to_check
