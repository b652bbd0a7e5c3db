"""The commands for taggers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import structlat
from structlat.cli import options
from structlat.cli.fitting import train_and_save
from structlat.cli.options import emit
from structlat.cli.report import Outcome
from structlat.cli.summaries import tagging_lines
from structlat.errors import StructlatError
from structlat.io.columns import CONLLU_FIELDS, ColumnFile, Sentence, read_columns
from structlat.io.costs import read_costs
from structlat.metrics.chunks import SCHEMES, tagging_scores
from structlat.metrics.edits import position_by_position

if TYPE_CHECKING:
    from structlat.tasks.tagger import Tagger

PREDICT_OPTIONS = ("nbest", "encoding")
EVALUATE_OPTIONS = ("strict", "encoding")

model_options = options.combined(
    click.option("--costs", metavar="FILE", help="The loss, as lines of: gold predicted cost."),
    click.option("--template", metavar="FILE", help="CRF++ feature templates."),
    click.option(
        "--substates", type=options.positive, default=1, help="Latent states for each label."
    ),
    click.option(
        "--scheme",
        type=click.Choice(["auto", *SCHEMES, "none"]),
        default="auto",
        help="Of chunk tags.",
    ),
    click.option("--chunk-ends/--no-chunk-ends", default=True, help="Learn IOB2 tags as BIOES."),
    click.option(
        "--field", type=click.Choice(list(CONLLU_FIELDS)), default="upos", help="CoNLL-U's label."
    ),
)


def parameters(given: dict[str, Any], encoding: str | None) -> dict[str, Any]:
    """The options as `Tagger` takes them."""
    params = {name: value for name, value in given.items() if name != "costs"}
    if given["costs"] and given["loss"]:
        raise click.UsageError("give --costs or --loss, not both")
    params["loss"] = read_costs(given["costs"], encoding) if given["costs"] else given["loss"]
    return params | {"scheme": None if given["scheme"] == "none" else given["scheme"]}


@click.command("tag")
@options.training("hamming", "edit")
@model_options
def train(
    data: str,
    dev: str | None,
    init: str | None,
    encoding: str | None,
    field: str,
    **given: Any,
) -> None:
    """Learn to tag from columns, with the label last, or from CoNLL-U."""
    sentences, labels = read_columns(data, encoding=encoding, field=field)
    held = read_columns(dev, encoding=encoding, field=field) if dev else None

    def fit(tagger: "Tagger") -> None:
        tagger._field = field
        tagger.fit(sentences, labels, dev=held, init=init)

    train_and_save(structlat.Tagger, fit, **parameters(given, encoding))


def _columns(model: "Tagger") -> int:
    encoder = model._model.encoder
    if not hasattr(encoder, "columns"):
        raise StructlatError(f"this model takes {encoder.kind}, which only Python can give it")
    return encoder.columns


def _batches(file: ColumnFile) -> Iterator[list[Sentence]]:
    batch, tokens = [], 0
    for sentence in file:
        batch.append(sentence)
        tokens += len(sentence.lines)
        if tokens > 40_000:
            yield batch
            batch, tokens = [], 0
    yield batch


def predict(model: "Tagger", source: str, nbest: int | None, encoding: str | None) -> None:
    columns, field = _columns(model), model._field or "upos"
    file = ColumnFile(source, encoding, single=columns == 1)
    for batch in _batches(file):
        tokens = [file.tokens(sentence, columns) for sentence in batch]
        if nbest is None:
            for sentence, labels in zip(batch, model.predict(tokens), strict=True):
                emit(file.with_labels(sentence, labels, field), flush=False)
            continue
        for sentence, results in zip(batch, model.predict_nbest(tokens, nbest), strict=True):
            for rank, (labels, score) in enumerate(results, 1):
                note = [f"# rank = {rank}", f"# score = {score:.4f}"] if labels else []
                emit([*note, *file.with_labels(sentence, labels, field)], flush=False)
    emit([])


def evaluate(model: "Tagger", data: str, strict: bool, encoding: str | None) -> Outcome:
    sentences, labels = read_columns(data, encoding=encoding, field=model._field or "upos")
    token = sentences[0][0]
    if (width := 1 if isinstance(token, str) else len(token)) != _columns(model):
        cause = f"expected {_columns(model) + 1} columns, the last the label, but found {width + 1}"
        raise structlat.InputError(data, cause)
    found = [list(map(str, tags)) for tags in model.predict(sentences)]
    result, ids = (
        tagging_scores(labels, found, strict=strict),
        [f"sentence {n + 1}" for n in range(len(found))],
    )
    return Outcome(result, tagging_lines(result), ids, position_by_position(labels, found))
