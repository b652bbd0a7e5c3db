"""Options that several commands share."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from structlat import registry
from structlat.chunk_tags import SCHEME_NAMES
from structlat.cli import outputs
from structlat.io.formats import (
    COLUMN_FORMATS,
    CONLLU_FIELDS,
    EXPORTS,
    MIN_CLIP_CONFIDENCE,
    OFFSET_UNITS,
    SPAN_FORMATS,
    TRANSCRIPT_FORMATS,
)
from structlat.io.separators import SEPARATORS
from structlat.values.stage import OPTIMISERS

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
Options = TypeVar("Options")

_SWEEPABLE = (
    *("surrogate", "epochs", "optimiser", "rate", "l2", "cccp"),
    *("template", "substates", "chunk_ends", "tied", "features", "random_features"),
)


def combined(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def as_flag(name: str, value: object = None) -> str:
    """Spell an argument and any value as a flag, such as `--no-header` or `--columns 2,3`."""
    flag = "--" + "no-" * (value is False) + name.replace("_", "-").replace(".", "-")
    if value is None or isinstance(value, bool):
        return flag
    return f"{flag} {','.join(map(str, value)) if isinstance(value, list) else value}"


def is_given(name: str) -> bool:
    """Return whether the user named this parameter of the running command."""
    source = click.get_current_context().get_parameter_source(name)
    return source is ParameterSource.COMMANDLINE


def refuse_flags(names: Iterable[str], reason: str) -> None:
    """Raise "FLAG does not apply REASON" if the user gave any of these parameters."""
    context, given = click.get_current_context(), set(filter(is_given, names))
    for option in context.command.params:
        if option.name in given:
            is_negated = context.params[option.name] is False and option.secondary_opts
            flag = (option.secondary_opts if is_negated else option.opts)[-1]
            raise click.UsageError(f"{flag} does not apply {reason}")


def gather(kind: type[Options], flags: Mapping[str, Any]) -> Options:
    """Make a NamedTuple or TypedDict of options from the flags that have its fields' names."""
    return kind(**{name: flags[name] for name in kind.__annotations__ if name in flags})


def take_arguments(function: Command, flags: dict[str, Any]) -> dict[str, Any]:
    """Remove the flags that a function has parameters for, and return them as its arguments.

    A parameter whose type is a NamedTuple gathers the flags that have its fields' names.
    """
    arguments, given = {}, flags.copy()
    for name, parameter in inspect.signature(function).parameters.items():
        if fields := getattr(parameter.annotation, "_fields", ()):
            arguments[name] = gather(parameter.annotation, given)
        elif name in given:
            arguments[name] = given[name]
        for taken in fields or [name]:
            flags.pop(taken, None)
    return arguments


positive = click.IntRange(min=1)
encoding = click.option(
    "--encoding", help="The encoding of the text files.  [default: UTF-8, or as marked]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
strict = click.option("--strict", is_flag=True, help="Count only well-formed chunks.")
fold = click.option(
    "--fold", metavar="MAP", help="Map phones before scoring, by timit39, timit48 or a file."
)
jobs = click.option(
    "--jobs", type=positive, default=1, show_default=True, help="The number of threads."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
shards = click.option("--shards", metavar="DIR", help="Keep the encoded corpus in this folder.")
device = click.option(
    "--device", default="cpu", show_default=True, help="Where an encoder runs, such as cuda or mps."
)
max_size = click.option("--max-size", metavar="SIZE", help="Prune the model to fit, as in 500kB.")
stacking = combined(
    click.option(
        "--stacking/--no-stacking",
        default=None,
        help="End by fitting a few weights on held-out scores.  [default: where it helps]",
    ),
    click.option(
        "--folds",
        type=click.IntRange(min=0),
        help="The number of folds of DATA to stack on; 0 stacks on --dev alone.",
    ),
)
tier = click.option(
    "--tier",
    metavar="NAME",
    help="The TextGrid tier to read, or several with commas.  [default: phones or words]",
)
transcript_format = click.option(
    "--transcript-format",
    type=click.Choice(list(TRANSCRIPT_FORMATS)),
    help="The format of .txt and .lab files, or of the listing.  [default: as each looks]",
)
transcripts = combined(
    click.option(
        "--transcripts",
        metavar="FILE",
        help="Read all transcripts from this Sphinx, trn, Kaldi or HTK listing.",
    ),
    transcript_format,
    tier,
)
scheme = click.option(
    "--scheme",
    type=click.Choice(SCHEME_NAMES, case_sensitive=False),
    help="The scheme of the chunk tags.  [default: as they look]",
)
header = click.option(
    "--header/--no-header", default=None, help="Whether the first row names the columns."
)
field = click.option(
    "--field",
    type=click.Choice(list(CONLLU_FIELDS)),
    default="upos",
    help="The field of CoNLL-U that holds the label.  [default: upos]",
)
unknown_label = click.option(
    "--unknown-label", metavar="LABEL", help="The label that marks a token as unlabelled."
)
sentence_marks = click.option(
    "--sentence-marks", is_flag=True, help="Count <s>, </s> and <sil> as words."
)
ref_key = click.option(
    "--ref-key", metavar="KEY", help="The JSON key of a reference's words.  [default: text]"
)


def _column_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


column_reading = combined(
    header,
    click.option(
        "--comments/--no-comments", default=None, help="Whether # starts a comment in columns."
    ),
    click.option(
        "--columns",
        type=_column_numbers,
        metavar="N,M",
        help="The columns to use, counted from 1, with the label last.",
    ),
)
file_format = combined(
    click.option(
        "--format",
        type=click.Choice([*COLUMN_FORMATS, *SPAN_FORMATS]),
        help="The format of the columns, spans or lexicon.  [default: as it looks]",
    ),
    column_reading,
)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


tag_names = click.option(
    "--tag-names",
    type=_names,
    metavar="O,B-X,…",
    help="The names of numbered tags, in order from 0.",
)
text_key = click.option(
    "--text-key", metavar="KEY", help="The JSON key of the text or tokens.  [default: as it looks]"
)
span_reading = combined(
    tag_names,
    text_key,
    click.option(
        "--spans-key",
        type=_names,
        metavar="KEY,…",
        help="The JSON key of the spans or tags.  [default: as it looks]",
    ),
    click.option(
        "--offsets",
        type=click.Choice(list(OFFSET_UNITS)),
        help="What spans' offsets count; -lf takes CR LF as one.  [default: what fits the words]",
    ),
)
language = click.option(
    "--language",
    metavar="CODE",
    help="The language in which to read numbers, such as de. With en, a lexicon is built in.",
)
probabilities = click.option(
    "--probabilities/--no-probabilities",
    default=None,
    help="Whether a lexicon has numbers between word and phones.",
)
lexicon_reading = combined(
    click.option(
        "--format",
        type=click.Choice(list(SEPARATORS)),
        help="The format of the lexicon.  [default: as it looks]",
    ),
    probabilities,
    header,
)
pronunciations = combined(
    click.option(
        "--lexicon",
        metavar="FILE",
        help="Read transcripts as words, and pronounce them by this lexicon.",
    ),
    lexicon_reading,
    click.option(
        "--g2p", metavar="MODEL", help="Pronounce the words that the lexicon lacks with this model."
    ),
)
reporting = combined(
    as_json,
    click.option(
        "--alignments", is_flag=True, help="Show each wrong utterance beside its reference."
    ),
    click.option("--confusions", type=positive, metavar="N", help="Show the N commonest errors."),
    click.option(
        "--interval", is_flag=True, help="Add a 95% bootstrap interval of the error rate or F1."
    ),
    click.option(
        "--html",
        "page",
        type=outputs.PAGE,
        help="Write the scores and the errors as one self-contained page.",
    ),
)


def _split_exports(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    choice = click.Choice(EXPORTS, case_sensitive=False)
    names = {choice.convert(name, parameter, context) for v in values for name in _names(v)}
    return [name for name in EXPORTS if name in names]


exporting = combined(
    click.option(
        "--export",
        "exports",
        multiple=True,
        metavar="NAME,…",
        callback=_split_exports,
        help=f"Also write any of these: {', '.join(EXPORTS)}.",
    ),
    click.option(
        "--min-confidence",
        type=click.FloatRange(0, 1),
        default=MIN_CLIP_CONFIDENCE,
        show_default=True,
        metavar="P",
        help="The least confidence of a sentence that is exported as a clip.",
    ),
)


def _strength(text: str) -> float | str:
    return text if text == "theorem" else float(text)


def _grid(
    context: click.Context, _: click.Parameter, specs: tuple[str, ...]
) -> dict[str, list[object]]:
    """Parse `--sweep`. Each value is read as the option of the same name would read it."""
    known = {p.name: p for p in context.command.params if p.name in _SWEEPABLE}
    grid: dict[str, list[object]] = {}
    for spec in specs:
        name, _equals, values = spec.lstrip("-").partition("=")
        option = known.get(name.replace("-", "_"))
        if option is None or not values:
            names = ", ".join(str(name).replace("_", "-") for name in known)
            raise click.BadParameter(f"expected NAME=A,B with a NAME of {names}, not {spec!r}")
        converted = [option.type.convert(value, option, context) for value in values.split(",")]
        grid.setdefault(str(option.name), []).extend(converted)
    return grid


sweep = click.option(
    "--sweep",
    multiple=True,
    metavar="NAME=A,B",
    callback=_grid,
    help="Try each value of an option, and keep the best on dev.",
)


def training(loss_names: Sequence[str], default_loss: str | None = None) -> Decorator:
    """Add DATA, -o, --dev, --init, --encoding, and the options that every estimator has."""
    return combined(
        click.argument("data"),
        click.option(
            "-o", "--output", type=outputs.MODEL, required=True, help="The model to write."
        ),
        click.option(
            "--dev",
            metavar="DATA",
            help="Held-out data, for early stopping.  [default: part of DATA]",
        ),
        click.option("--init", metavar="MODEL", help="Continue from this model."),
        encoding,
        click.option(
            "--surrogate",
            type=click.Choice(list(registry.SURROGATES)),
            help="The surrogate loss of the last stage.",
        ),
        click.option(
            "--loss",
            type=click.Choice(loss_names),
            help=f"The task loss to train for.  [default: {default_loss or loss_names[0]}]",
        ),
        click.option("--epochs", type=positive, help="The most epochs that each stage may take."),
        click.option(
            "--optimiser", type=click.Choice(OPTIMISERS), help="The last stage's optimiser."
        ),
        click.option("--rate", type=float, help="The last stage's step size."),
        click.option(
            "--l2", type=_strength, metavar="X|theorem", help="The last stage's L2 strength."
        ),
        click.option(
            "--cccp", type=click.IntRange(min=0), metavar="N", help="Use CCCP rounds of N epochs."
        ),
        click.option(
            "--seed",
            type=click.IntRange(min=0),
            default=0,
            show_default=True,
            help="The random seed.",
        ),
        jobs,
        scheduler,
        click.option(
            "--curve", type=outputs.CURVE, help="Write the learning curve, as JSON lines."
        ),
        click.option("--curve-plot", type=outputs.PICTURE, help="Draw the learning curve."),
        click.option("--progress/--quiet", default=True, help="Show progress bars."),
    )
