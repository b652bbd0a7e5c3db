"""The `certify` commands."""

from typing import Any

import click

import structlat
from structlat.cli import options, speech, tag
from structlat.cli.fitting import train_and_save
from structlat.cli.options import emit, emit_json
from structlat.io.columns import read_columns
from structlat.io.lexicon import read_lexicon

_shared = options.combined(
    click.option(
        "--delta", type=float, default=0.05, show_default=True, help="1 - the confidence."
    ),
    click.option(
        "--prior", type=click.Choice(["trained", "zero"]), default="trained", show_default=True
    ),
    click.option(
        "--prior-share", type=float, help="Of DATA.  [default: 0.6; 0.05 for a zero prior]"
    ),
    click.option(
        "--draws", type=options.positive, default=20_000, show_default=True, help="For Monte Carlo."
    ),
    options.as_json,
)


def _run(kind: Any, data: tuple[Any, ...], as_json: bool, field: str = "", **params: Any) -> None:
    own = {
        name: params.pop(name) for name in ("delta", "prior", "prior_share", "draws", "dev", "init")
    }

    def fit(model: Any) -> None:
        model._field = field
        model.certify(*data, **own)

    certificate = train_and_save(kind, fit, **params).certificate_
    emit_json({**certificate.as_dict(), "statement": str(certificate)}) if as_json else emit(
        [str(certificate)]
    )


@click.group()
def certify() -> None:
    """Train a model, and bound its loss on new data."""


@certify.command("g2p")
@options.training("edit")
@options.probabilities
@_shared
def certify_g2p(data: str, encoding: str | None, probabilities: bool | None, **given: Any) -> None:
    """Train and certify on a lexicon."""
    _run(
        structlat.G2P,
        (read_lexicon(data, encoding=encoding, probabilities=probabilities),),
        **given,
    )


@certify.command("tag")
@options.training("hamming", "edit")
@tag.model_options
@_shared
def certify_tag(data: str, encoding: str | None, **given: Any) -> None:
    """Train and certify on columns or CoNLL-U."""
    _run(
        structlat.Tagger,
        read_columns(data, encoding=encoding, field=given["field"]),
        **tag.parameters(given, encoding),
    )


@certify.command("speech")
@options.training("edit")
@speech.hearing_options
@_shared
def certify_speech(data: str, encoding: str | None, transcripts: str | None, **given: Any) -> None:
    """Train and certify on a folder of audio and transcripts."""
    speech.read_lexicon_option(given, encoding)
    words = bool(given["lexicon"] or given["g2p"])
    recordings = speech.read_folder(given["frame_shift"], data, words, transcripts, encoding, None)
    _run(structlat.Recognizer, (recordings,), **given)
