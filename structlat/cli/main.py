"""The commands, and how their failures reach the user."""

import gc
import io
import logging
import os
import sys
import warnings
from types import ModuleType
from typing import Any

import click

import structlat
from structlat.cli import certify, g2p, options, score, speech, tag
from structlat.cli.options import emit, emit_json, only
from structlat.cli.report import report, report_options
from structlat.errors import StructlatError
from structlat.io.model_file import FORMAT_VERSION, damaged, read_model

_TASKS: dict[str, ModuleType] = {"g2p": g2p, "tag": tag, "speech": speech, "aligner": speech}

_search = click.option(
    "--search", type=click.Choice(["beam", "exact"]), help="G2P's search.  [default: beam]"
)

_noisy = click.option(
    "--noisy",
    type=click.IntRange(min=0),
    metavar="SEED",
    help="Use a draw of the certified predictor.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(structlat.__version__, prog_name="structlat")
def cli() -> None:
    """Sequence labelling with latent alignments, trained on the loss that it is judged by."""


@cli.group(commands=[g2p.train, tag.train, speech.train_recognizer, speech.train_aligner])
def train() -> None:
    """Train a model."""


cli.add_command(certify.certify)
cli.add_command(score.score)


def _open(path: str, given: dict[str, Any]) -> tuple[Any, ModuleType]:
    """The model and its commands. Takes from `given` the options that say how to run it."""
    model, noisy = structlat.load(path), given.pop("noisy", None)
    if noisy is not None:
        if model.certificate_ is None:
            raise StructlatError(f"{path} has no certificate: make one with `structlat certify`")
        model = model.noisy(noisy)
    model.jobs, model.scheduler = given.pop("jobs"), given.pop("scheduler")
    return model, _TASKS[model._TASK]


@cli.command()
@click.argument("model")
@click.argument("source", metavar="INPUT")
@click.option("--nbest", type=options.positive, metavar="K", help="The K best, with scores.")
@_search
@_noisy
@options.encoding
@options.jobs
@options.scheduler
def predict(model: str, source: str, **given: Any) -> None:
    """Print a model's output for INPUT, which may be - for standard input."""
    estimator, task = _open(model, given)
    task.predict(estimator, source, **only(estimator._TASK, given, *task.PREDICT_OPTIONS))


@cli.command()
@click.argument("model")
@click.argument("data")
@report_options
@options.strict
@options.fold
@speech.transcripts_option
@_search
@_noisy
@options.probabilities
@options.encoding
@options.jobs
@options.scheduler
def evaluate(model: str, data: str, **given: Any) -> None:
    """Score a model on labelled DATA."""
    estimator, task = _open(model, given)
    shown = {
        name: given.pop(name)
        for name in ("as_json", "alignments", "confusions", "interval", "page")
    }
    report(
        task.evaluate(estimator, data, **only(estimator._TASK, given, *task.EVALUATE_OPTIONS)),
        **shown,
    )


@cli.command()
@click.argument("model")
@click.argument("data")
@click.option(
    "-o", "--output", metavar="DIR", help="Where to write.  [default for speech: aligned]"
)
@click.option("--plot", is_flag=True, help="Draw each spectrogram with its boundaries.")
@speech.word_options
@options.encoding
@options.jobs
@options.scheduler
def align(model: str, data: str, **given: Any) -> None:
    """Align the inputs of DATA with their known outputs."""
    estimator, task = _open(model, given)
    if not hasattr(task, "align"):
        raise StructlatError(f"a {estimator._TASK} model has nothing to align: use `predict`")
    task.align(estimator, data, **only(estimator._TASK, given, *task.ALIGN_OPTIONS))


@cli.command()
@click.argument("model")
@options.as_json
def info(model: str, as_json: bool) -> None:
    """Describe a model and how it was trained."""
    header = read_model(model).header
    try:
        facts = {"task": header["task"], "format": FORMAT_VERSION, **header["summary"]}
        facts |= {"written_by": header["written_by"], "bytes": os.path.getsize(model)}
        if header.get("certificate"):
            facts["certified_bound"] = header["certificate"]["bound"]
        chosen = {name: value for name, value in header["params"].items() if value is not None}
        lines = [f"{name}: {value}" for name, value in (facts | chosen).items()]
        kept = {record["stage"]: record for record in header["history"] if record["best"]}
        for number, record in kept.items():
            loss = "" if record["dev_loss"] is None else f", dev loss {record['dev_loss']:.4f}"
            lines.append(
                f"stage {number + 1}: {record['surrogate']}, epoch {record['epoch']}{loss}"
            )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise damaged(model, error) from None
    emit_json({**facts, "params": chosen, "history": header["history"]}) if as_json else emit(lines)


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    click.echo(f"warning: {message}", err=True)


def main() -> None:
    for stream, errors in [(sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")]:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)
    gc.set_threshold(200_000, 50)  # corpora are millions of small objects, with no cycles
    warnings.showwarning = _show_warning
    for name in ("distributed.client", "distributed.batched"):  # they log tracebacks as they retry
        logging.getLogger(name).disabled = True
    logger = logging.getLogger("structlat")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        cli(prog_name="structlat")
    except StructlatError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
        )
    except MemoryError:
        sys.exit("error: out of memory")
    finally:
        gc.freeze()  # spares the exit a walk over every object
