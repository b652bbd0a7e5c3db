"""The `proofread` command."""

from typing import Any

import click

import structlat
from structlat.cli import options
from structlat.cli.terminal import emit
from structlat.io.lexicons.lexicon import read_lexicon
from structlat.loading import load


@click.command()
@click.argument("lexicon")
@click.option(
    "--count", type=options.positive, default=50, show_default=True, help="Of entries to list."
)
@click.option(
    "--g2p", metavar="MODEL", help="A model of other words.  [default: train on folds of LEXICON]"
)
@options.combined(options.lexicon_reading, options.encoding, options.jobs)
def proofread(lexicon: str, count: int, g2p: str | None, jobs: int, **reading: Any) -> None:
    """List a lexicon's least likely entries, to catch typing errors.

    Each line has the word, its phones, their probability, and the model's own phones.
    """
    entries = read_lexicon(lexicon, **reading)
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
