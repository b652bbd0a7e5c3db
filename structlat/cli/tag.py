"""The commands for taggers."""

from typing import TYPE_CHECKING, Any

import click

import structlat
from structlat.chunk_tags import SCHEME_NAMES
from structlat.cli import options
from structlat.cli.report import Outcome, tagging_outcome
from structlat.cli.task_commands import TaskCommands
from structlat.cli.terminal import emit_text
from structlat.cli.training import Job, certify_command, train_command
from structlat.cluster import parallel_map
from structlat.errors import InputError, StructlatError
from structlat.io.column_dialect import CONLLU_FIELDS, ColumnOptions, Dialect
from structlat.io.columns import ColumnFile, LabelledFile
from structlat.io.costs import read_costs
from structlat.io.sentences import Sentences, token_width
from structlat.io.text import Block
from structlat.metrics.chunks import tagging_scores
from structlat.tagging.defaults import CERTIFIED_LOSSES, LOSSES
from structlat.tagging.partial_labels import scorable, unknown_marks

if TYPE_CHECKING:
    from structlat.tagging.tagger import Tagger

_model_options = options.combined(
    options.file_format,
    click.option("--costs", metavar="FILE", help="The loss, as lines of: gold predicted cost."),
    click.option("--unknown-label", metavar="LABEL", help="Marks a label that is not known."),
    click.option("--template", metavar="FILE", help="CRF++ feature templates."),
    click.option(
        "--substates", type=options.positive, default=1, help="Latent states for each label."
    ),
    click.option(
        "--scheme",
        type=click.Choice(["auto", *SCHEME_NAMES, "none"]),
        default="auto",
        help="Of chunk tags.",
    ),
    click.option("--chunk-ends/--no-chunk-ends", default=True, help="Learn IOB2 tags as BIOES."),
    click.option(
        "--field", type=click.Choice(list(CONLLU_FIELDS)), default="upos", help="CoNLL-U's label."
    ),
)
_incomplete_options = options.combined(
    click.option("--incomplete", is_flag=True, help="An O may be an entity that nobody marked."),
    click.option(
        "--missed-share",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        help="Roughly how many were not marked, from 0 to 1.  [default: as --dev suggests]",
    ),
)


def prepare(
    data: str,
    dev: str | None,
    init: str | None,
    encoding: str | None,
    format: str | None,
    header: bool | None,
    comments: bool | None,
    columns: list[int] | None,
    field: str,
    costs: str | None,
    scheme: str,
    missed_share: float | None = None,
    **params: Any,
) -> Job:
    if costs and params["loss"]:
        raise click.UsageError("give --costs or --loss, not both")
    if costs:
        params["loss"] = read_costs(costs, encoding)
    if missed_share:
        params["incomplete"] = missed_share
    model = structlat.Tagger(
        scheme=None if scheme == "none" else scheme, conllu_field=field, **params
    )
    reading = ColumnOptions(encoding, format, header, comments, columns)
    unknown = unknown_marks(model.unknown_label)
    file = LabelledFile(data, reading, field, unknown)
    training_data = (file,) if model.shards else file.read()
    dev_data = LabelledFile(dev, reading, field, unknown).read() if dev else None
    return Job(model, training_data, dev_data, init)


def _columns_of(model: "Tagger") -> int:
    if model.n_columns_ is None:
        raise StructlatError("this model takes features or vectors, which only Python can give it")
    return model.n_columns_


def _labelled_text(model: "Tagger", dialect: Dialect, block: Block, nbest: int | None) -> str:
    columns, field = _columns_of(model), model.conllu_field or "upos"
    if (
        nbest is None
        and dialect.width in (columns, columns + 1)
        and (table := dialect.table(block))
    ):
        cells, spans = table
        labels = model.predict_indices(Sentences(cells.first_columns(columns), spans))
        return dialect.table_with_labels(cells, spans, list(map(str, model.classes_)), labels)
    sentences, lines = list(dialect.sentences(block)), []
    tokens = [dialect.tokens(sentence, columns) for sentence in sentences]
    if nbest is None:
        for sentence, best in zip(sentences, model.predict(tokens), strict=True):
            lines += dialect.with_labels(sentence, best, field)
    else:
        for sentence, results in zip(sentences, model.predict_nbest(tokens, nbest), strict=True):
            for rank, (labelling, score) in enumerate(results, 1):
                if labelling:
                    lines += [f"# rank = {rank}", f"# score = {score:.4f}"]
                lines += dialect.with_labels(sentence, labelling, field)
    return "\n".join([*lines, ""])


def predict(
    model: "Tagger",
    source: str,
    *,
    nbest: int | None,
    encoding: str | None,
    format: str | None,
    header: bool | None,
    comments: bool | None,
    columns: list[int] | None,
) -> None:
    # The work is shared out here, so that threads and workers also split and join their own rows.
    jobs, scheduler = model.jobs, model.scheduler
    model.set_params(jobs=1, scheduler=None)
    reading = ColumnOptions(encoding, format, header, comments, columns)
    file = ColumnFile(source, reading, one_column_fits=_columns_of(model) == 1)

    def label_block(part: tuple[Dialect, Block]) -> str:
        return _labelled_text(model, *part, nbest)

    parts = ((file.dialect, block) for block in file.blocks())
    for text in parallel_map(label_block, parts, jobs, scheduler):
        emit_text(text)


def evaluate(
    model: "Tagger",
    data: str,
    *,
    strict: bool,
    scheme: str | None,
    encoding: str | None,
    format: str | None,
    header: bool | None,
    comments: bool | None,
    columns: list[int] | None,
) -> Outcome:
    reading = ColumnOptions(encoding, format, header, comments, columns)
    field, unknown = model.conllu_field or "upos", unknown_marks(model.unknown_label)
    sentences, written = LabelledFile(data, reading, field, unknown).read()
    expected, found = _columns_of(model), token_width(sentences.tokens[0])
    if found != expected:
        cause = f"expected {expected + 1} columns, the last the label, but found {found + 1}"
        raise InputError(data, cause)
    predicted = [list(map(str, tags)) for tags in model.predict(sentences)]
    labels, predicted = scorable(written, predicted, model.unknown_label)
    return tagging_outcome(
        tagging_scores(labels, predicted, strict=strict, scheme=scheme), labels, predicted
    )


COMMANDS = TaskCommands(
    train=train_command(
        prepare,
        LOSSES.names,
        _model_options,
        _incomplete_options,
        options.stacking,
        options.shards,
        help="Learn to tag from columns, with the label last, or from CoNLL-U.",
    ),
    certify=certify_command(
        prepare,
        CERTIFIED_LOSSES.names,
        _model_options,
        help="Train and certify on columns or CoNLL-U.",
    ),
    predict=predict,
    evaluate=evaluate,
)
