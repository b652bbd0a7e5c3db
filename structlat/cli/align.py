"""The `align` command, for a speech model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from structlat.cli.terminal import Failures, tell
from structlat.errors import InputError, StructlatError
from structlat.extras import optional
from structlat.io import alignment_tables
from structlat.io.alignments import Alignment
from structlat.io.atomic import write_atomically
from structlat.io.lexicon import read_lexicon
from structlat.io.recordings import Recording, read_recordings

if TYPE_CHECKING:
    from structlat.speech.base import SpeechEstimator


def align(
    model: "SpeechEstimator",
    data: str,
    *,
    output: str | None,
    lexicon: str | None,
    g2p: str | None,
    language: str | None,
    clean_labels: bool | None,
    keep_folders: bool,
    fail_if_flagged: bool,
    quiet: bool,
    transcripts: str | None,
    transcript_format: str | None,
    tier: str | None,
    plot: bool,
    probabilities: bool | None,
    format: str | None,
    header: bool | None,
    encoding: str | None,
) -> None:
    if plot:
        optional("matplotlib", "plot")  # fails now, and not after the aligning
    model.g2p, model.progress, model.language = g2p, not quiet, language or model.language
    if lexicon:
        model.lexicon = read_lexicon(
            lexicon, encoding=encoding, probabilities=probabilities, format=format, header=header
        )
    words = bool(lexicon or g2p or model.lexicon_ or model.language)
    failures, errors = Failures("recordings"), list[StructlatError]()

    def on_error(error: StructlatError) -> None:
        failures(error)
        errors.append(error)

    recordings = read_recordings(
        data,
        words=words,
        frames=model.frame_shift_ is not None,
        transcripts=transcripts or True,
        encoding=encoding,
        on_error=on_error,
        format=transcript_format,
        tier=tier,
    )
    folder = Path(output or "aligned")
    stems = {r.id: _stem(folder, r, Path(data) if keep_folders else None) for r in recordings}
    if lexicon and Path(lexicon).resolve() == (folder / "unknown_words.txt").resolve():
        raise StructlatError(f"{lexicon} would be overwritten: move it, or choose another -o")
    folder.mkdir(parents=True, exist_ok=True)

    def write(alignment: Alignment) -> None:
        stem = stems[alignment.recording.id]
        stem.parent.mkdir(parents=True, exist_ok=True)
        alignment.write_textgrid(f"{stem}.TextGrid")
        if plot:
            alignment.plot(f"{stem}.png")

    alignments = model.align(
        recordings,
        on_error=on_error,
        clean_labels=clean_labels,
        spoken_noise=True,
        on_aligned=write,
    )
    for alignment in alignments:
        if not alignment.exact:
            tell(f"{alignment.recording.name}: long, so searched a part at a time")
    to_check = _write_tables(folder, alignments, _causes(errors, recordings), words)
    failures.finish(len(alignments))
    if to_check and fail_if_flagged:
        raise SystemExit(1)


def _stem(folder: Path, recording: Recording, mirrored: Path | None) -> Path:
    """Where its files go, less their suffixes."""
    source, stem = Path(recording.name), folder / recording.id
    if mirrored is not None and source.parent.is_relative_to(mirrored):
        stem = folder / source.parent.relative_to(mirrored) / Path(recording.id).name
    if Path(f"{stem}.TextGrid").exists() and stem.parent.samefile(source.parent):
        raise StructlatError(f"{stem}.TextGrid would be overwritten: choose another folder with -o")
    return stem


def _causes(errors: Sequence[StructlatError], recordings: Sequence[Recording]) -> dict[str, str]:
    """By the id of the recording, or else by the name of the file at fault."""
    ids = {recording.name: recording.id for recording in recordings}
    causes: dict[str, str] = {}
    for error in errors:
        source, cause = (
            (error.source, error.cause) if isinstance(error, InputError) else ("", error)
        )
        key = ids.get(source, Path(source).stem)
        causes[str(error).partition(": ")[0] if key in causes else key] = str(cause)
    return causes


def _write_tables(
    folder: Path, alignments: list[Alignment], failures: dict[str, str], words: bool
) -> int:
    """Returns the number of recordings to check."""
    alignments.sort(key=lambda alignment: alignment.recording.id)  # as sclite needs
    for tier in ["phones", "words"] if words else ["phones"]:
        text = "".join(alignment.ctm(words=tier == "words") for alignment in alignments)
        write_atomically(folder / f"{tier}.ctm", text.encode())
    alignment_tables.write_segments(folder / "segments.csv", alignments)
    alignment_tables.write_quality(folder / "quality.csv", alignments, failures)
    unknown = alignment_tables.write_unknown_words(folder / "unknown_words.txt", alignments)
    tell(f"Wrote {len(alignments)} TextGrids, CTM and segments.csv to {folder}")
    if unknown:
        tell(f"Words that no lexicon has: {unknown}. See {folder / 'unknown_words.txt'}")
    to_check = len(failures) + sum(bool(alignment.quality.flag) for alignment in alignments)
    total = len(failures) + len(alignments)
    tell(f"{to_check} of {total} recordings to check: see {folder / 'quality.csv'}")
    return to_check
