"""Options and output that several commands share."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

import click

from structlat.io.atomic import check_writable
from structlat.learn.stage import OPTIMISERS, SURROGATES

Command = Callable[..., Any]
Item = TypeVar("Item")

positive = click.IntRange(min=1)
encoding = click.option("--encoding", help="Of the text files.  [default: UTF-8, or as marked]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
strict = click.option("--strict", is_flag=True, help="Count only well-formed chunks.")
fold = click.option("--fold", metavar="MAP", help="Map phones first: timit39, timit48 or a file.")
jobs = click.option("--jobs", type=positive, default=1, show_default=True, help="Threads.")
probabilities = click.option(
    "--probabilities/--no-probabilities",
    default=None,
    help="Whether a lexicon has a number between word and phones.",
)


def combined(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _writable(context: click.Context, parameter: click.Parameter, path: str | None) -> str | None:
    if path is not None:
        check_writable(path)
    return path


def output_file(*names: str, help: str, required: bool = False) -> Callable[[Command], Command]:
    return click.option(*names, metavar="FILE", callback=_writable, required=required, help=help)


def _strength(text: str) -> float | str:
    return text if text == "theorem" else float(text)


def training(*losses: str) -> Callable[[Command], Command]:
    """DATA, -o, --dev, --init and --encoding, then options named as the estimators' parameters."""
    return combined(
        click.argument("data"),
        output_file("-o", "--output", required=True, help="The model to write."),
        click.option("--dev", metavar="DATA", help="For early stopping.  [default: part of DATA]"),
        click.option("--init", metavar="MODEL", help="Continue from this model."),
        encoding,
        click.option("--surrogate", type=click.Choice(SURROGATES), help="Of the last stage."),
        click.option("--loss", type=click.Choice(losses), help=f"[default: {losses[0]}]"),
        click.option("--epochs", type=positive, help="The most for each stage."),
        click.option("--optimiser", type=click.Choice(OPTIMISERS), help="Of the last stage."),
        click.option("--rate", type=float, help="The last stage's step size."),
        click.option(
            "--l2", type=_strength, metavar="X|theorem", help="The last stage's L2 strength."
        ),
        click.option("--cccp", type=positive, metavar="N", help="Use CCCP rounds of N epochs."),
        click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True),
        jobs,
        output_file("--curve", help="Write the learning curve, as JSON lines."),
        output_file("--curve-plot", help="Draw the learning curve."),
        click.option("--progress/--quiet", default=True, help="Show progress bars."),
    )


def chunked(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def emit(lines: Iterable[str], flush: bool = True) -> None:
    sys.stdout.write("\n".join([*lines, ""]))
    if flush:
        sys.stdout.flush()


def emit_json(result: Mapping[str, Any]) -> None:
    emit([json.dumps(result, ensure_ascii=False, indent=2)])


def only(task: str, options: dict[str, Any], *allowed: str) -> dict[str, Any]:
    """The options that a task takes; giving any other is an error."""
    for name, value in options.items():
        if name not in allowed and value is not None and value is not False:
            raise click.UsageError(f"--{name.replace('_', '-')} does not apply to a {task} model")
    return {name: options[name] for name in allowed}
