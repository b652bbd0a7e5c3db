"""The commands for taggers."""

from itertools import tee
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import click

import structlat
from structlat.cli import options
from structlat.cli.fitting import train_and_save
from structlat.cli.options import emit_text
from structlat.cli.report import Outcome, tagging_outcome
from structlat.errors import StructlatError
from structlat.io.column_dialect import CONLLU_FIELDS, Dialect
from structlat.io.columns import ColumnFile, read_columns, tagged_sentences
from structlat.io.costs import read_costs
from structlat.io.text import Block
from structlat.metrics.chunks import SCHEMES, tagging_scores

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
@options.shards
@options.sweep
def train(
    data: str,
    dev: str | None,
    init: str | None,
    encoding: str | None,
    field: str,
    **given: Any,
) -> None:
    """Learn to tag from columns, with the label last, or from CoNLL-U."""
    whole = None if given["shards"] else read_columns(data, encoding=encoding, field=field)
    held = read_columns(dev, encoding=encoding, field=field) if dev else None

    def fit(tagger: "Tagger") -> None:
        tagger._field = field
        streams = tee(tagged_sentences(data, encoding, field))
        sentences, labels = whole or (map(itemgetter(n), own) for n, own in enumerate(streams))
        tagger.fit(sentences, labels, dev=held, init=init)

    train_and_save(structlat.Tagger, fit, **parameters(given, encoding))


def _columns(model: "Tagger") -> int:
    encoder = model._model.encoder
    if not hasattr(encoder, "columns"):
        raise StructlatError(f"this model takes {encoder.kind}, which only Python can give it")
    return encoder.columns


def _labelled_text(model: "Tagger", dialect: Dialect, block: Block, nbest: int | None) -> str:
    columns, field = _columns(model), model._field or "upos"
    fits = nbest is None and dialect.width in (columns, columns + 1)
    if fits and (table := dialect.table(block)):
        names = list(map(str, model.classes_))
        return dialect.table_with_labels(table, names, model._label_table(table))
    sentences, lines = list(dialect.sentences(block)), []
    tokens = [dialect.tokens(sentence, columns) for sentence in sentences]
    if nbest is None:
        for sentence, labels in zip(sentences, model.predict(tokens), strict=True):
            lines += dialect.with_labels(sentence, labels, field)
    else:
        for sentence, results in zip(sentences, model.predict_nbest(tokens, nbest), strict=True):
            for rank, (labels, score) in enumerate(results, 1):
                lines += [f"# rank = {rank}", f"# score = {score:.4f}"] if labels else []
                lines += dialect.with_labels(sentence, labels, field)
    return "\n".join([*lines, ""])


def predict(model: "Tagger", source: str, nbest: int | None, encoding: str | None) -> None:
    file, single = ColumnFile(source, encoding, single=_columns(model) == 1), model._single()
    parts = ((file.dialect, block) for block in file.blocks())
    for text in model._map(lambda part: _labelled_text(single, part[0], part[1], nbest), parts):
        emit_text(text)


def evaluate(model: "Tagger", data: str, strict: bool, encoding: str | None) -> Outcome:
    sentences, labels = read_columns(data, encoding=encoding, field=model._field or "upos")
    token = sentences[0][0]
    if (width := 1 if isinstance(token, str) else len(token)) != _columns(model):
        cause = f"expected {_columns(model) + 1} columns, the last the label, but found {width + 1}"
        raise structlat.InputError(data, cause)
    found = [list(map(str, tags)) for tags in model.predict(sentences)]
    return tagging_outcome(tagging_scores(labels, found, strict=strict), labels, found)
