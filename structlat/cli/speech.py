"""The commands for recognisers and aligners."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import structlat
from structlat.cli import options
from structlat.cli.fitting import train_and_save
from structlat.cli.options import emit
from structlat.cli.report import Outcome
from structlat.cli.summaries import boundary_lines, error_lines
from structlat.errors import StructlatError
from structlat.extras import optional
from structlat.io.atomic import write_atomically
from structlat.io.audio import read_audio
from structlat.io.lexicon import read_lexicon
from structlat.io.recordings import OnError, Recording, read_recordings
from structlat.metrics.edits import summarise

if TYPE_CHECKING:
    from structlat.tasks.speech import SpeechEstimator

PREDICT_OPTIONS = ("encoding",)
EVALUATE_OPTIONS = ("fold", "transcripts", "encoding")
ALIGN_OPTIONS = ("output", "lexicon", "g2p", "transcripts", "plot", "probabilities", "encoding")

transcripts_option = click.option(
    "--transcripts", metavar="FILE", help="A Sphinx, trn or Kaldi listing, in place of a file each."
)
word_options = options.combined(
    click.option("--lexicon", metavar="FILE", help="Pronunciations; transcripts are then words."),
    click.option("--g2p", metavar="MODEL", help="Pronounces words that the lexicon lacks."),
    transcripts_option,
    options.probabilities,
)
hearing_options = options.combined(
    word_options,
    click.option("--features", type=click.Choice(["mfcc", "fbank"]), default="mfcc"),
    click.option(
        "--frame-shift", type=float, metavar="SECONDS", help="Read .npy frames, not audio."
    ),
    click.option(
        "--random-features", type=int, default=3000, show_default=True, help="For the RBF kernel."
    ),
    click.option("--substates", type=options.positive, help="Of each phone.  [default: 3]"),
)


def read_folder(
    frame_shift: float | None,
    data: str,
    words: bool,
    transcripts: str | bool | None,
    encoding: str | None,
    on_error: OnError,
) -> list[Recording]:
    return read_recordings(
        data,
        words=words,
        frames=frame_shift is not None,
        transcripts=True if transcripts is None else transcripts,
        encoding=encoding,
        on_error=on_error,
    )


def read_lexicon_option(params: dict[str, Any], encoding: str | None) -> None:
    """Put the lexicon itself in place of its path, and take out the option for reading it."""
    path, probabilities = params["lexicon"], params.pop("probabilities")
    params["lexicon"] = path and read_lexicon(path, encoding=encoding, probabilities=probabilities)


def _train(
    kind: Any,
    data: str,
    dev: str | None,
    init: str | None,
    encoding: str | None,
    transcripts: str | None,
    **params: Any,
) -> None:
    from structlat.tasks.speech import skip  # imports numba, which `--help` must not

    read_lexicon_option(params, encoding)
    start = None if init is None else structlat.load(init)
    probe = kind(frame_shift=params["frame_shift"])
    known = start and probe._continued(start)._lexicon
    words = kind._TASK == "speech" and bool(params["lexicon"] or params["g2p"] or known)
    place = os.path.abspath if params["scheduler"] else str  # a worker has its own working folder
    recordings, held = (
        folder and read_folder(probe.frame_shift, place(folder), words, transcripts, encoding, skip)
        for folder in (data, dev)
    )
    train_and_save(kind, lambda model: model.fit(recordings, dev=held, init=start), **params)


@click.command("speech")
@options.training("edit", "hamming")
@hearing_options
@options.shards
@options.sweep
def train_recognizer(**given: Any) -> None:
    """Learn to recognise phones or words from a folder of audio and transcripts."""
    _train(structlat.Recognizer, **given)


@click.command("aligner")
@options.training("tau-insensitive", "tau-alignment")
@hearing_options
@click.option("--tau", type=float, metavar="SECONDS", help="The loss's tolerance.")
@options.sweep
def train_aligner(**given: Any) -> None:
    """Learn to place boundaries from a folder of audio and timed phones."""
    _train(structlat.Aligner, **given)


class _Failures:
    """Names each bad recording as it comes, and fails the command once the rest are done."""

    count = 0

    def __call__(self, error: StructlatError) -> None:
        self.count += 1
        click.echo(f"error: {error}", err=True)

    def finish(self, done: int) -> None:
        if self.count:
            raise StructlatError(f"{self.count} of {self.count + done} recordings failed")


def predict(model: Any, source: str, encoding: str | None) -> None:
    failures = _Failures()
    if source == "-":
        samples, rate = read_audio(source)
        recordings = [Recording(samples, id="stdin", rate=rate)]
    else:
        recordings = read_folder(model.frame_shift, source, False, False, encoding, failures)
    done = 0
    for name, tokens in model._transcribe(recordings, failures):
        emit([" ".join([*tokens, f"({name})"])])
        done += 1
    failures.finish(done)


def evaluate(
    model: Any, data: str, fold: str | None, transcripts: str | None, encoding: str | None
) -> Outcome:
    words = model._TASK == "speech" and model._lexicon is not None
    recordings = read_folder(model.frame_shift, data, words, transcripts, encoding, None)
    if model._TASK == "aligner":
        result = model.evaluate(recordings)
        return Outcome(result, boundary_lines(result))
    result = summarise(compared := model._compared(recordings, fold))
    return Outcome(
        result, error_lines(result, "WER" if words else "PER"), [r.id for r in recordings], compared
    )


def align(
    model: "SpeechEstimator",
    data: str,
    output: str | None,
    lexicon: str | None,
    g2p: str | None,
    transcripts: str | None,
    plot: bool,
    probabilities: bool | None,
    encoding: str | None,
) -> None:
    if plot:
        optional("matplotlib", "plot")
    model.g2p = g2p
    model.lexicon = (
        read_lexicon(lexicon, encoding=encoding, probabilities=probabilities) if lexicon else None
    )
    words, failures, folder = (
        bool(lexicon or g2p or model._lexicon),
        _Failures(),
        Path(output or "aligned"),
    )
    recordings = read_folder(model.frame_shift, data, words, transcripts, encoding, failures)
    for recording in recordings:
        marked = folder / f"{recording.id}.TextGrid"
        if marked.exists() and marked.parent.samefile(Path(recording.source).parent):
            raise StructlatError(f"{marked} would be overwritten: choose another folder with -o")
    folder.mkdir(parents=True, exist_ok=True)
    alignments = model.align(recordings, on_error=failures)
    for alignment in alignments:
        stem = folder / alignment.recording.id
        stem.parent.mkdir(parents=True, exist_ok=True)
        alignment.write_textgrid(f"{stem}.TextGrid")
        if plot:
            alignment.plot(f"{stem}.png")
        if not alignment.exact:
            click.echo(f"{alignment.recording.name}: long, so searched in a beam", err=True)
    alignments.sort(key=lambda alignment: alignment.recording.id)  # as sclite needs
    for tier in ["phones", *["words"] * words]:
        text = "".join(alignment.ctm(words=tier == "words") for alignment in alignments)
        write_atomically(folder / f"{tier}.ctm", text.encode())
    click.echo(f"Wrote {len(alignments)} TextGrids, and CTM, to {folder}", err=True)
    failures.finish(len(alignments))
