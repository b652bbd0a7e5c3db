"""The `proofread` command."""

from collections.abc import Callable
from typing import Any

import click

import structlat
from structlat import registry
from structlat.chunk_tags import SCHEME_NAMES
from structlat.cli import options
from structlat.cli.terminal import emit
from structlat.errors import note
from structlat.io.formats import COLUMN_FORMATS, SPAN_FORMATS
from structlat.io.lexicons.lexicon import LexiconOptions
from structlat.io.separators import SEPARATORS
from structlat.io.text import name_of
from structlat.loading import load

_MEANINGS = {"tag": "a tagger's data", "g2p": "a lexicon"}


def _proofread_lexicon(
    data: str, count: int, g2p: str | None, jobs: int, reading: LexiconOptions
) -> None:
    if reading.format not in (None, *SEPARATORS):
        raise click.UsageError(f"--format {reading.format} does not apply to a lexicon")
    entries = reading.read(data)
    if g2p is None:
        judged = structlat.G2P(jobs=jobs).proofread(entries, count)
    elif isinstance(model := load(g2p), structlat.G2P):
        judged = model.set_params(jobs=jobs).least_likely(entries, count)
    else:
        raise structlat.InputError(g2p, f"this is a {model.task} model, and not a G2P model")
    emit(
        f"{word}\t{' '.join(phones)}\t{probability:.3g}\t{' '.join(predicted)}"
        for word, phones, probability, predicted in judged
    )


def _guess_kind(data: str, flags: dict[str, Any]) -> str:
    from structlat.cli.data_kinds import kind_of  # it imports every reader
    from structlat.io.spans.span_format import span_format

    reading = data, flags["format"], flags["encoding"]
    if span_format(*reading):
        return "tag"
    if flags["g2p"] is not None or flags["probabilities"] is not None:
        return "g2p"
    if flags["columns"] or kind_of(*reading) == "tag":
        note(f"Took {name_of(data)} as {_MEANINGS['tag']}; --as g2p reads it as a lexicon.")
        return "tag"
    return "g2p"


@click.command()
@click.argument("data")
@click.option(
    "--count",
    type=options.positive,
    default=50,
    show_default=True,
    help="The most entries or annotations to list.",
)
@click.option(
    "--as",
    "kind",
    type=click.Choice(list(_MEANINGS)),
    help="Whether DATA has tags or spans, or is a lexicon.  [default: as it looks]",
)
@click.option("--table", is_flag=True, help="For tags and spans, print a line for each doubt.")
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    default=5,
    show_default=True,
    help="For tags and spans, the number of models to train.",
)
@click.option(
    "--encoder", metavar="NAME|DIR", help="For tags and spans, a frozen transformer to judge with."
)
@click.option(
    "--scheme",
    type=click.Choice(["auto", *SCHEME_NAMES, "none"]),
    default="auto",
    help="The scheme of the chunk tags.  [default: as they look]",
)
@click.option(
    "--g2p",
    metavar="MODEL",
    help="For a lexicon, a model of other words.  [default: train on folds of DATA]",
)
@click.option(
    "--format",
    type=click.Choice([*COLUMN_FORMATS, *SPAN_FORMATS]),
    help="The format of DATA.  [default: as it looks]",
)
@options.combined(options.column_reading, options.span_reading)
@options.combined(options.field, options.unknown_label, options.probabilities)
@options.combined(options.encoding, options.jobs)
def proofread(data: str, kind: str | None, **flags: Any) -> None:
    """List the least likely tags, spans or lexicon entries, to catch mistakes.

    For tags and spans, it prints the doubted records as JSON lines, worst first, with suggestions
    under "doubts". For a lexicon, each line has the word, its phones, their probability, and the
    model's own phones.
    """
    kind = kind or _guess_kind(data, flags)
    run: Callable[..., None] = (
        registry.resolve("cli.proofread_tags:proofread") if kind == "tag" else _proofread_lexicon
    )
    arguments = options.take_arguments(run, flags)
    options.refuse_flags(flags, f"to {_MEANINGS[kind]}; --as names another kind of data")
    run(data, **arguments)
