"""The commands, and how their failures reach the user.

Each command imports what only it needs, so that `--help` and the quick commands start soon.
"""

import io
import logging
import os
import signal
import sys
import warnings
from functools import partial
from typing import Any

import click

import structlat
from structlat import registry
from structlat.cli import options, outputs
from structlat.cli.guarantee import accept, add_thresholds, certify_model_command
from structlat.cli.task_commands import TaskCommands
from structlat.cli.terminal import emit_json, show, tell, visible
from structlat.errors import StructlatError, options_spelled_by
from structlat.extras import optional
from structlat.io.models.model_file import damaged, read_model
from structlat.loading import find_model_file, load

_search = options.combined(
    click.option(
        "--search",
        type=click.Choice(["beam", "exact"]),
        help="How a G2P model searches.  [default: beam]",
    ),
    click.option(
        "--known-words/--no-known-words",
        default=None,
        help="Whether a G2P model gives its own lexicon's pronunciations.  [default: it does]",
    ),
)
_noisy = click.option(
    "--noisy",
    type=click.IntRange(min=0),
    metavar="SEED",
    help="Use the draw of the certified predictor that has this seed.",
)
_encoder = click.option(
    "--encoder", metavar="NAME|DIR", help="The model's encoder, if it has moved."
)
_threshold = click.option(
    "--threshold", type=float, metavar="P", help="Give every span with at least this confidence."
)
_running = options.combined(options.encoding, options.jobs, options.scheduler)


def _commands_of(task: str) -> TaskCommands:
    if task in registry.PYTHON_TASKS:
        raise StructlatError("this model needs your structure's code: open it by structlat.load")
    return registry.resolve(registry.TASKS[task].commands)


class _ByTask(click.Group):
    """`train` or `certify`: a subcommand for each task that offers one, imported when named."""

    def list_commands(self, context: click.Context) -> list[str]:
        return sorted(
            name for name in [*self.commands, *registry.TASKS] if self.get_command(context, name)
        )

    def get_command(self, context: click.Context, task: str) -> click.Command | None:
        command = (
            getattr(_commands_of(task), str(self.name))
            if task in registry.TASKS
            else self.commands.get(task)
        )
        return command and outputs.guard_outputs(command)


class _Commands(click.Group):
    """The top group. A command that has a module of its own is imported only when named."""

    _OTHERS = "check", "proofread", "score"  # each is in the module of its name

    def list_commands(self, context: click.Context) -> list[str]:
        return sorted({*self.commands, *self._OTHERS})

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        # An unknown name loads them all, so that click can suggest the nearest.
        wanted = [name] if name in self._OTHERS else [] if name in self.commands else self._OTHERS
        for other in wanted:
            self.add_command(registry.resolve(f"cli.{other}:{other}"))
        command = super().get_command(context, name)
        return (
            command if isinstance(command, click.Group | None) else outputs.guard_outputs(command)
        )


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(structlat.__version__, prog_name="structlat")
def cli() -> None:
    """Sequence labelling with latent alignments, trained on the loss that it is judged by."""
    click.get_current_context().with_resource(options_spelled_by(options.as_flag))


cli.add_command(_ByTask("train", help="Train a model."))
_certify = _ByTask("certify", help="Bound a trained model's loss, or train a task with a bound.")
cli.add_command(_certify)


def _run(name: str, model_path: str, path: str, flags: dict[str, Any]) -> Any:
    """Load the model, and call its task's function `name`. Any flag left over is refused."""
    from structlat.executor import Executor

    model = load(model_path)
    if (seed := flags.pop("noisy", None)) is not None:
        if model.certificate_ is None:
            cure = "make one with `structlat certify`"
            raise StructlatError(f"{model_path} has no certificate: {cure}")
        model = model.noisy(seed)
    if (command := getattr(_commands_of(model.task), name)) is None:
        lack = "no guarantees" if name == "read_held_out" else f"nothing to {name}: use `predict`"
        raise StructlatError(f"a {model.task} model has {lack}")
    may_fork = bool(click.get_current_context().obj)
    flags["executor"] = executor = Executor(flags.pop("jobs"), flags.pop("scheduler"), may_fork)
    arguments = options.take_arguments(command, flags)
    if "executor" not in arguments:
        model.set_params(jobs=executor.jobs, scheduler=executor.scheduler)
    options.refuse_flags(flags, f"to this {model.task} model")
    return command(model, path, **arguments)


_held_out_reading = options.combined(
    *(options.transcripts, options.span_reading, _encoder, options.device),
    *(options.file_format, options.probabilities, _running),
)
_certify.add_command(certify_model_command(partial(_run, "read_held_out"), _held_out_reading))


@cli.command()
@click.argument("model")
@click.argument("source", metavar="INPUT")
@click.option(
    "--nbest",
    type=options.positive,
    metavar="K",
    help="Print the K best outputs, with their scores.",
)
@click.option(
    "--probabilities", is_flag=True, help="For G2P, print a lexicon: word, probability, phones."
)
@click.option(
    "--text",
    is_flag=True,
    help="INPUT is raw text. A tagger prints its spans as JSON, and G2P the phones of each line.",
)
@click.option("--ipa", is_flag=True, help="For G2P, write ARPAbet in IPA.")
@click.option("--lexicon", metavar="FILE", help="For G2P, pronunciations that come first.")
@click.option("--language", metavar="CODE", help="For G2P's --text, the language of its numbers.")
@click.option(
    "--lines", is_flag=True, help="Read each line as a raw text, and print its spans as JSON."
)
@click.option(
    "--least-sure",
    type=options.positive,
    metavar="N",
    help="Print only the N texts that are most worth annotating.",
)
@options.combined(
    *(_threshold, _encoder, options.device, _search, _noisy),
    *(options.file_format, options.text_key, _running),
)
def predict(model: str, source: str, **flags: Any) -> None:
    """Print a model's output for INPUT, which may be - for standard input.

    MODEL may be `english-g2p`, which pronounces English and needs no training.
    """
    _run("predict", model, source, flags)


@cli.command()
@click.argument("model")
@click.argument("data")
@options.combined(options.reporting, options.strict, options.scheme, options.fold)
@click.option("--thresholds", is_flag=True, help="Show what each threshold on confidence gives.")
@click.option("--plot", type=outputs.PICTURE, help="Draw that, as curves of error and precision.")
@options.combined(accept, _threshold, _search, _noisy, _held_out_reading)
def evaluate(model: str, data: str, thresholds: bool, plot: str | None, **flags: Any) -> None:
    """Score a model on labelled DATA."""
    from structlat.cli.report import Display, report

    display, accept = Display(*map(flags.pop, Display.__annotations__)), flags.pop("accept")
    if not (thresholds or plot):
        options.refuse_flags(["accept"], "without --thresholds or --plot")
    elif plot:
        optional("matplotlib", "plot")  # fails now, and not after the scoring
    outcome = _run("evaluate", model, data, dict(flags))
    if thresholds or plot:
        if (held_out := outcome.held_out) is None:
            raise StructlatError("this model has no confidences to put a threshold on")
        held_out.model.set_params(jobs=flags["jobs"], scheduler=flags["scheduler"])
        outcome = add_thresholds(outcome, held_out, accept, thresholds, plot)
    report(outcome, display)


@cli.command()
@click.argument("model")
@click.argument("data")
@click.option(
    "-o",
    "--output",
    type=outputs.FOLDER,
    help="The folder to write in.  [default for speech: aligned]",
)
@click.option(
    "--verbatim", is_flag=True, help="The text is exact: every word was said, and nothing else."
)
@options.exporting
@click.option("--plot", is_flag=True, help="Draw each spectrogram with its boundaries.")
@click.option("--keep-folders", is_flag=True, help="Write into sub-folders like those of DATA.")
@click.option("--fail-if-flagged", is_flag=True, help="Exit with 1 if any file needs checking.")
@click.option("--quiet", is_flag=True, help="Show no progress bar.")
@options.combined(options.pronunciations, options.language, options.transcripts, _encoder, _running)
def align(model: str, data: str, **flags: Any) -> None:
    """Align the inputs of DATA with their known outputs.

    MODEL may be `english` or, for any other language, `universal`. Neither needs training.
    """
    _run("align", model, data, flags)


@cli.command()
@click.argument("model")
@options.as_json
def info(model: str, as_json: bool) -> None:
    """Describe a model and how it was trained."""
    model = os.fspath(find_model_file(model))
    header = read_model(model).header
    try:
        facts = {"task": header["task"], "format": header["format"], **header["summary"]}
        facts |= {"written_by": header["written_by"], "bytes": os.path.getsize(model)}
        if header.get("interrupted"):
            facts["interrupted"] = "yes: this is a partial model, saved on Ctrl-C"
        if header.get("certificate"):
            facts["certified_bound"] = header["certificate"]["bound"]
        if guarantee := header.get("guarantee"):
            facts["guaranteed_bound"] = guarantee["bound"]
            promise = guarantee["acceptance"] or {}
            facts |= {
                n: promise[n] for n in ("max_error", "min_recall", "threshold") if promise.get(n)
            }
        params = {
            name: value for name, value in header["params"].items() if value not in (None, "")
        }
        # What training chose, such as the scheme, is shown in place of a parameter's `auto`.
        lines = [f"{name}: {value}" for name, value in (facts | params | facts).items()]
        kept = {record["stage"]: record for record in header["history"] if record["best"]}
        for stage, record in kept.items():
            loss = "" if record["dev_loss"] is None else f", dev loss {record['dev_loss']:.4f}"
            name = ("stacking by " if record.get("stacking") else "") + record["surrogate"]
            lines.append(f"stage {stage + 1}: {name}, epoch {record['epoch']}{loss}")
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise damaged(model, error) from None
    if as_json:
        emit_json({**facts, "params": params, "history": header["history"]})
    else:
        show(lines)


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    tell(f"warning: {message}")


class _VisibleFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return visible(super().format(record))


def main(may_fork: bool = False) -> None:
    """Run a command. `may_fork` says that nothing else runs in this process."""
    for stream, errors in [(sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")]:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)
    # As an exception, so that drafts of files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    warnings.showwarning = _show_warning
    for name in ("distributed.client", "distributed.batched"):  # they log tracebacks as they retry
        logging.getLogger(name).disabled = True
    logger = logging.getLogger("structlat")
    handler = logging.StreamHandler()
    handler.setFormatter(_VisibleFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        cli(prog_name="structlat", obj=may_fork)
    except StructlatError as error:
        sys.exit(visible(f"error: {error}"))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(visible(f"error: {where}{error.strerror or error}"))
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        sys.exit(
            f"error: out of memory{detail}. Split the input, or use fewer --jobs; "
            "docs/limits.md says what each size takes"
        )
