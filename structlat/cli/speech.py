"""The commands for recognisers and aligners."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from structlat import registry
from structlat.cli import options
from structlat.cli.align import align
from structlat.cli.options import refuse_flags
from structlat.cli.outputs import CACHE
from structlat.cli.report import Outcome
from structlat.cli.speech_flags import (
    TranscriptFlags,
    check_aligner_flags,
    check_feature_flags,
    check_transcript_flags,
    move_encoder,
    read_any_lexicon,
)
from structlat.cli.summaries import boundary_lines, error_lines
from structlat.cli.task_commands import HeldOut, TaskCommands
from structlat.cli.terminal import Failures, emit
from structlat.cli.training import Job, certify_command, train_command
from structlat.executor import Executor
from structlat.io.folders import Folder
from structlat.io.lexicons.lexicon import LexiconOptions
from structlat.io.sound.audio import load_audio
from structlat.io.sound.sounds import RATE
from structlat.io.speech.recordings import (
    OnError,
    Recording,
    leave_out_of_training,
    recordings_in,
    report_or_raise,
    timed_phones,
)
from structlat.io.speech.words_and_phones import read_words_and_phones
from structlat.io.transcription.transcripts import TranscriptOptions
from structlat.loading import initial_model, load
from structlat.metrics.edits import compare_each, summarise
from structlat.speech import defaults

if TYPE_CHECKING:
    from structlat.speech.aligner import Aligner
    from structlat.speech.base import SpeechEstimator
    from structlat.speech.recognizer import Recognizer

_model_options = options.combined(
    options.pronunciations,
    options.language,
    options.transcripts,
    click.option(
        "--features",
        type=click.Choice(list(registry.FRONT_ENDS)),
        default="mfcc",
        help="[default: mfcc; for an aligner of words, the ready models' own]",
    ),
    click.option(
        "--frame-shift", type=float, metavar="SECONDS", help="Read .npy frames, not audio."
    ),
    click.option(
        "--random-features",
        type=int,
        default=3000,
        show_default=True,
        help="The RBF kernel's size.",
    ),
    click.option("--substates", type=options.positive, help="HMM states per phone.  [default: 3]"),
)

_recognizer_options = options.combined(
    _model_options,
    click.option(
        "--all-weights/--no-all-weights",
        default=None,
        help="Train every weight on the loss, before stacking.  [default: where stacking cannot]",
    ),
    click.option(
        "--encoder",
        metavar="NAME|DIR",
        help="A frozen network such as wav2vec 2.0, from the hub or a folder, to make the frames.",
    ),
    click.option(
        "--encoder-layer", type=options.positive, help="Its layer.  [default: the best on dev]"
    ),
    click.option("--encoder-cache", type=CACHE, help="Keeps its frames from run to run."),
    options.stacking,
)


def _read(
    folder: str, reading: TranscriptOptions, frame_shift: float | None, on_error: OnError = None
) -> list[Recording]:
    return recordings_in(_open(folder, on_error), reading, frames=frame_shift is not None)


def _open(folder: str, on_error: OnError) -> Folder:
    return Folder(folder, lambda error: report_or_raise(error, on_error))


def prepare(
    task: str,
    on_error: OnError,
    data: str,
    dev: str | None,
    init: str | None,
    reading: TranscriptFlags,
    lexicon_reading: LexiconOptions,
    **params: Any,
) -> Job:
    # `--help` and `predict` need not wait for these.
    from structlat.speech.options import make_reader
    from structlat.speech.training.aligner import trains_on_words

    params["lexicon"] = read_any_lexicon(params["lexicon"], lexicon_reading)
    model: SpeechEstimator = registry.resolve(registry.TASKS[task].estimator)(**params)
    initial = None if init is None else load(init)
    start = initial_model(initial, model)
    reader = make_reader(model, start)
    frame_shift, words = start.own_frame_shift if start else model.frame_shift, reader.takes_words
    takes_corrections = task == "aligner" and start is not None and start.adapts
    if takes_corrections:
        refuse_flags(["dev", "sweep", "scheduler"], "to an aligner of words, which cross-validates")
    elif task == "aligner":
        words = trains_on_words(reader, timed_phones(data, reading.options(False, reader.language)))
        check_aligner_flags(words)
    check_feature_flags(model, start, floored=task == "aligner" and words)

    def read(folder: str) -> list[Recording]:
        # A cluster's worker has its own working folder.
        folder = os.path.abspath(folder) if model.scheduler else folder
        chosen = reading.options(words, reader.language)
        if takes_corrections:
            return read_words_and_phones(_open(folder, on_error), chosen, frame_shift is not None)
        return _read(folder, chosen, frame_shift, on_error)

    check_transcript_flags(recordings := read(data))
    return Job(model, (recordings,), read(dev) if dev else None, initial)


def predict(
    model: "SpeechEstimator",
    source: str,
    *,
    executor: Executor,
    encoding: str | None,
    encoder: str | None,
) -> None:
    move_encoder(model, encoder)
    failures, done = Failures("recordings"), 0
    if source == "-":
        samples, _ = load_audio("stdin", source, RATE)
        recordings = [Recording(samples, id="stdin")]
    else:
        reading = TranscriptOptions(False, encoding, transcripts=False)
        recordings = _read(source, reading, model.frame_shift_, failures)
    for name, tokens in model.transcribe(recordings, on_error=failures, executor=executor):
        emit([" ".join([*tokens, f"({name})"])])
        done += 1
    failures.finish(done)


def _read_transcribed(
    model: "SpeechEstimator", data: str, reading: TranscriptFlags, words: bool
) -> list[Recording]:
    recordings = _read(data, reading.options(words, model.language), model.frame_shift_)
    check_transcript_flags(recordings)
    return recordings


def evaluate_recognizer(
    model: "Recognizer",
    data: str,
    executor: Executor,
    fold: str | None,
    reading: TranscriptFlags,
    encoder: str | None,
) -> Outcome:
    move_encoder(model, encoder)
    words = model.lexicon_ is not None
    recordings = _read_transcribed(model, data, reading, words)
    references = ([tokens] for tokens in model.references(recordings))
    heard = (tokens for _, tokens in model.transcribe(recordings, executor=executor))
    compared = list(compare_each(zip(references, heard, strict=True), fold=fold))
    result = summarise(compared)
    lines = error_lines(result, "WER" if words else "PER")
    ids = [recording.id for recording in recordings]
    return Outcome(result, lines, ids, compared, held_out=HeldOut(model, recordings))


def evaluate_aligner(
    model: "Aligner", data: str, executor: Executor, reading: TranscriptFlags
) -> Outcome:
    recordings = _read_transcribed(model, data, reading, model.trained_on_words_)
    result = model.evaluate(recordings, executor=executor)
    return Outcome(result, boundary_lines(result), held_out=HeldOut(model, recordings))


def read_held_out(
    model: "SpeechEstimator", data: str, reading: TranscriptFlags, encoder: str | None
) -> HeldOut:
    move_encoder(model, encoder)
    words = getattr(model, "trained_on_words_", model.lexicon_ is not None)
    return HeldOut(model, _read_transcribed(model, data, reading, words))


RECOGNIZER_COMMANDS = TaskCommands(
    train=train_command(
        partial(prepare, "speech", leave_out_of_training),
        defaults.RECOGNIZER_LOSSES.names,
        _recognizer_options,
        options.shards,
        help="Learn to recognise phones or words from a folder of audio and transcripts.",
    ),
    certify=certify_command(
        partial(prepare, "speech", None),  # leaving out hard recordings would bias the bound
        defaults.CERTIFIED_LOSSES.names,
        _recognizer_options,
        help="Train and certify on a folder of audio and transcripts.",
    ),
    predict=predict,
    evaluate=evaluate_recognizer,
    read_held_out=read_held_out,
    align=align,
)

ALIGNER_COMMANDS = TaskCommands(
    train=train_command(
        partial(prepare, "aligner", leave_out_of_training),
        defaults.ALIGNER_LOSSES.names,
        _model_options,
        click.option(
            "--networks/--no-networks",
            default=None,
            help="On marked phones, score with networks too.  [default: unless --init has none]",
        ),
        click.option("--tau", type=float, metavar="SECONDS", help="The loss's tolerance."),
        click.option(
            "--flat-start", is_flag=True, help="On words, borrow no ready model's phones."
        ),
        help="Learn to align from a folder of audio, with words, corrections or timed phones.",
    ),
    predict=predict,
    evaluate=evaluate_aligner,
    read_held_out=read_held_out,
    align=align,
)
