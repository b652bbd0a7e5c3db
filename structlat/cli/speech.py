"""The commands for recognisers and aligners."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import structlat
from structlat.cli import options
from structlat.cli.fitting import train_and_save
from structlat.cli.options import emit
from structlat.cli.report import Outcome
from structlat.cli.summaries import boundary_lines, error_lines
from structlat.errors import StructlatError, warn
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


def _read(
    model: "SpeechEstimator",
    data: str,
    words: bool,
    transcripts: str | bool | None,
    encoding: str | None,
    on_error: OnError,
) -> list[Recording]:
    frames, transcripts = (
        model.frame_shift is not None,
        True if transcripts is None else transcripts,
    )
    return read_recordings(
        data,
        words=words,
        frames=frames,
        transcripts=transcripts,
        encoding=encoding,
        on_error=on_error,
    )


def _training_data(
    model: "SpeechEstimator", words: bool, data: str, transcripts: str | None, encoding: str | None
) -> list[Recording]:
    return _read(
        model, data, words, transcripts, encoding, lambda e: warn(f"left out of training: {e}")
    )


def _train(
    kind: Any,
    data: str,
    dev: str | None,
    init: str | None,
    encoding: str | None,
    transcripts: str | None,
    probabilities: bool | None,
    **params: Any,
) -> None:
    if params["lexicon"]:
        params["lexicon"] = read_lexicon(
            params["lexicon"], encoding=encoding, probabilities=probabilities
        )

    def fit(model: Any) -> None:
        start = model._continued(init)
        words = kind._TASK == "speech" and bool(
            model.lexicon or model.g2p or (start and start._lexicon)
        )
        held = _training_data(model, words, dev, transcripts, encoding) if dev else None
        model.fit(_training_data(model, words, data, transcripts, encoding), dev=held, init=start)

    train_and_save(kind, fit, **params)


@click.command("speech")
@options.training("edit", "hamming")
@hearing_options
def train_recognizer(**given: Any) -> None:
    """Learn to recognise phones or words from a folder of audio and transcripts."""
    _train(structlat.Recognizer, **given)


@click.command("aligner")
@options.training("tau-insensitive", "tau-alignment")
@hearing_options
@click.option("--tau", type=float, metavar="SECONDS", help="The loss's tolerance.")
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
        recordings = _read(model, source, False, False, encoding, failures)
    done = 0
    for name, tokens in model._transcribe(recordings, failures):
        emit([" ".join([*tokens, f"({name})"])])
        done += 1
    failures.finish(done)


def evaluate(
    model: Any, data: str, fold: str | None, transcripts: str | None, encoding: str | None
) -> Outcome:
    words = model._TASK == "speech" and model._lexicon is not None
    recordings = _read(model, data, words, transcripts, encoding, None)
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
    recordings = _read(model, data, words, transcripts, encoding, failures)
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
