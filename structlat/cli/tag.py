"""The commands for taggers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import click
import numpy as np

import structlat
from structlat.chunk_tags import SCHEME_NAMES
from structlat.cli import options, spans, tag_data
from structlat.cli.outputs import CACHE
from structlat.cli.report import Outcome, tagging_outcome
from structlat.cli.span_page import MarkedText
from structlat.cli.task_commands import HeldOut, TaskCommands
from structlat.cli.terminal import emit_text
from structlat.cli.training import Job, certify_command, train_command
from structlat.errors import InputError, StructlatError, warn
from structlat.executor import Executor
from structlat.io.spans.documents import spans_of_tags
from structlat.io.spans.span_files import reference_documents
from structlat.io.spans.span_format import span_format
from structlat.io.spans.span_keys import SpanOptions
from structlat.io.tags.column_checks import why_nothing_to_score
from structlat.io.tags.column_dialect import ColumnOptions, Dialect
from structlat.io.tags.columns import ColumnFile, LabelledFile
from structlat.io.tags.costs import read_costs
from structlat.io.tags.gazetteers import read_gazetteer
from structlat.io.tags.sentences import Sentences, token_width
from structlat.io.text import Block
from structlat.loading import initial_model
from structlat.metrics.chunks import tagging_scores
from structlat.ragged import Ragged
from structlat.tagging.defaults import CERTIFIED_LOSSES, LOSSES
from structlat.tagging.partial_labels import keep_known, unknown_marks

if TYPE_CHECKING:
    from structlat.tagging.estimator import Tagger
    from structlat.tagging.inputs import SentencesLike

_model_options = options.combined(
    options.combined(options.file_format, options.span_reading),
    options.combined(options.field, options.unknown_label),
    click.option("--costs", metavar="FILE", help="The loss, as lines of: gold predicted cost."),
    click.option("--template", metavar="FILE", help="CRF++ feature templates."),
    click.option(
        "--gazetteer", "gazetteers", multiple=True, metavar="FILE", help="Names, one on each line."
    ),
    click.option(
        "--encoder", metavar="NAME|DIR", help="A frozen transformer, from the hub or a folder."
    ),
    click.option("--encoder-cache", type=CACHE, help="Keeps its vectors from run to run."),
    click.option("--int8/--no-int8", default=True, help="Run the encoder on 8-bit integers."),
    options.device,
    click.option("--vectors", metavar="NAME|DIR|FILE", help="Word vectors, which the model keeps."),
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
        "--tied/--no-tied",
        default=None,
        help="Share weights among chunk states in training.  [default: with vectors]",
    ),
)
_teaching_options = options.combined(
    click.option(
        "--teacher", metavar="NAME|DIR", help="An encoder, whose tagger teaches this one."
    ),
    click.option("--unlabelled", metavar="FILE", help="Texts for the teacher to label."),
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
    as_columns: ColumnOptions,
    as_spans: SpanOptions,
    field: str,
    costs: str | None,
    scheme: str,
    gazetteers: tuple[str, ...],
    missed_share: float | None = None,
    unlabelled: str | None = None,
    **params: Any,
) -> Job:
    kinds = tag_data.span_formats(as_spans, [data, dev] if dev else [data])
    if costs and params["loss"]:
        raise click.UsageError("give --costs or --loss, not both")
    if costs:
        params["loss"] = read_costs(costs, as_spans.encoding)
    if missed_share:
        params["incomplete"] = missed_share
    if gazetteers:
        params["gazetteers"] = [read_gazetteer(path, as_spans.encoding) for path in gazetteers]
    model = structlat.Tagger(
        scheme=None if scheme == "none" else scheme, conllu_field=field, **params
    )
    # A template or an initial model says which columns there are, and so does DATA for --dev.
    start = None if init is None else structlat.load(init)
    initial = initial_model(start, model)
    if not (model.encoder or model.teacher):
        options.refuse_flags(["int8"], "without --encoder or --teacher")
        if not (isinstance(start, structlat.Tagger) and start.encoder):
            options.refuse_flags(["device"], "without --encoder or --teacher")
    learned = initial.chain.label_states.labels if initial else []
    has_columns = bool(model.template) or bool(initial and initial.chain.encoder.columns != 1)
    file = LabelledFile(data, as_columns, field, unknown_marks(model.unknown_label), has_columns)
    training_data: tuple[object, ...]
    if kinds[0]:
        training_data = (reference_documents(data, as_spans),)
    elif model.shards:
        training_data = (file,)
    else:
        _, sentences, labels = tag_data.read_training_columns(file, learned)
        training_data = sentences, labels
        file = replace(file, keeps_constant_columns=token_width(sentences.tokens[0]) > 1)
    dev_data: object = None
    if dev and kinds[1]:
        dev_data = reference_documents(dev, as_spans)
    elif dev:
        dev_data = tag_data.read_training_columns(replace(file, path=dev), learned)[1:]
    texts = None if unlabelled is None else _read_unlabelled(unlabelled, as_spans)
    return Job(model, training_data, dev_data, start, {"unlabelled": texts})


def _read_unlabelled(path: str, reading: SpanOptions) -> list[str | list[str]]:
    """Read records as `predict` does, or else a text on each line."""
    reading = SpanOptions(encoding=reading.encoding, text_key=reading.text_key)
    is_records = span_format(path, None, reading.encoding)
    blocks = (
        spans.record_blocks(path, reading)
        if is_records
        else spans.line_blocks(path, reading.encoding)
    )
    texts = [text for block in blocks for _, text in block]
    if not any(text.strip() if isinstance(text, str) else text for text in texts):
        raise InputError(path, "it has no text for the teacher to label")
    return texts


def _place_encoder(model: "Tagger", encoder: str | None, device: str) -> None:
    if not model.encoder:
        options.refuse_flags(["device"], "to this model, which has no encoder")
    model.set_params(encoder=encoder or model.encoder, device=device)


def _columns_of(model: "Tagger") -> int:
    if model.n_columns_ is None:
        raise StructlatError("this model takes features or vectors, which only Python can give it")
    return model.n_columns_


def _say_accepted(model: "Tagger", sentences: "SentencesLike") -> Iterable[str]:
    """Say yes or no of each sentence, or else number the tokens of its accepted spans from 1."""
    if (acceptance := spans.acceptance_of(model)) is None:
        return ("" for _ in sentences)
    if acceptance.output != "span":
        return ("yes" if is_accepted else "no" for is_accepted in model.accepts(sentences))
    return (
        " ".join(f"{s.start + 1}-{s.end}:{s.label}" for s in own if s.accepted) or "none"
        for own in model.predict_chunks(sentences)
    )


def _label_block(model: "Tagger", dialect: Dialect, block: Block, nbest: int | None) -> str:
    columns, field = _columns_of(model), model.conllu_field or "upos"
    if (
        nbest is None
        and not spans.acceptance_of(model)
        and dialect.width in (columns, columns + 1)
        and (table := dialect.table(block))
    ):
        cells, starts = table
        labels = model.predict_indices(Sentences(cells.first_columns(columns), starts))
        return dialect.table_with_labels(cells, starts, list(map(str, model.classes_)), labels)
    try:
        sentences = list(dialect.sentences(block))
        tokens = [dialect.tokens(sentence, columns) for sentence in sentences]
    except InputError as error:  # the rows are not columns of the right width
        hint = ". For raw text, pass --text or --lines" if columns == 1 else ""
        raise InputError(error.source, error.cause + hint, error.line) from None
    lines = []
    if nbest is None:
        rows = zip(sentences, model.predict(tokens), _say_accepted(model, tokens), strict=True)
        for sentence, best, accepted in rows:
            lines += [f"# accepted = {accepted}"] if best and accepted else []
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
    executor: Executor,
    nbest: int | None,
    text: bool,
    lines: bool,
    least_sure: int | None,
    threshold: float | None,
    encoder: str | None,
    device: str,
    as_columns: ColumnOptions,
    as_spans: SpanOptions,
) -> None:
    _place_encoder(model, encoder, device)
    if model.encoder:  # a network runs on its library's threads, which a fork does not keep
        executor = Executor(executor.jobs, executor.scheduler)
    encoding = as_spans.encoding
    kind = None if text or lines else span_format(source, as_spans.format, encoding)
    tag_data.refuse_idle_flags(reads_columns=not (text or lines or kind), reads_spans=bool(kind))
    if nbest and (text or lines or kind):
        raise click.UsageError("--nbest is for column files")
    if least_sure or not (text or lines or kind):
        options.refuse_flags(["threshold"], "here: it is for the spans of raw text")
    if lines or kind:
        blocks = (
            spans.record_blocks(source, as_spans) if kind else spans.line_blocks(source, encoding)
        )
        if least_sure:
            spans.predict_least_sure(model, executor, blocks, least_sure)
        else:
            spans.predict_records(model, executor, blocks, threshold)
    elif least_sure:
        raise click.UsageError("--least-sure chooses among texts: give JSON lines, or --lines")
    elif text:
        spans.predict_text(model, executor, source, encoding, threshold)
    else:
        file = ColumnFile(source, as_columns, one_column_fits=_columns_of(model) == 1)
        if fault := file.why_not_words():
            warn(f"{file.name}: {fault}")
        parts = ((file.dialect, block) for block in file.blocks())
        for labelled in executor.map(lambda part: _label_block(model, *part, nbest), parts):
            emit_text(labelled)


def evaluate(
    model: "Tagger",
    data: str,
    *,
    strict: bool,
    scheme: str | None,
    threshold: float | None,
    encoder: str | None,
    device: str,
    as_columns: ColumnOptions,
    as_spans: SpanOptions,
) -> Outcome:
    _place_encoder(model, encoder, device)
    if tag_data.span_formats(as_spans, [data])[0]:
        documents = reference_documents(data, as_spans)
        found = model.predict_spans(
            (document.to_tag for document in documents), threshold=threshold
        )
        return replace(spans.span_outcome(documents, found), held_out=HeldOut(model, documents))
    options.refuse_flags(["threshold"], "to columns: see --thresholds")
    sentences, written = _read_labelled(model, data, as_columns)
    unknown = unknown_marks(model.unknown_label)
    labels = set(chain.from_iterable(written))
    if labels - unknown != {"O"} and (fault := why_nothing_to_score(labels, model.classes_)):
        raise InputError(data, fault)
    names = np.array(list(map(str, model.classes_)), object)
    predicted = Ragged(names[model.predict_indices(sentences)], sentences.spans).lists()
    scored = keep_known(written, predicted, model.unknown_label)
    outcome = tagging_outcome(tagging_scores(*scored, strict=strict, scheme=scheme), *scored)
    texts = _mark_texts(sentences, written, predicted)
    return replace(outcome, texts=texts, held_out=_as_held_out(model, sentences, written))


def _read_labelled(
    model: "Tagger", data: str, as_columns: ColumnOptions
) -> tuple[Sentences, list[list[str]]]:
    field, unknown = model.conllu_field or "upos", unknown_marks(model.unknown_label)
    expected = _columns_of(model)
    sentences, written = LabelledFile(data, as_columns, field, unknown, expected > 1).read()
    if (found := token_width(sentences.tokens[0])) != expected:
        cause = f"expected {expected + 1} columns, the last the label, but found {found + 1}"
        raise InputError(data, cause)
    return sentences, written


def read_held_out(
    model: "Tagger",
    data: str,
    *,
    encoder: str | None,
    device: str,
    as_columns: ColumnOptions,
    as_spans: SpanOptions,
) -> HeldOut:
    _place_encoder(model, encoder, device)
    if tag_data.span_formats(as_spans, [data])[0]:
        return HeldOut(model, reference_documents(data, as_spans))
    return _as_held_out(model, *_read_labelled(model, data, as_columns))


def _as_held_out(model: "Tagger", sentences: Sentences, written: list[list[str]]) -> HeldOut:
    """Turn the labels of a file into the model's own, which may be numbers."""
    if all(isinstance(label, str) for label in model.classes_):
        return HeldOut(model, sentences, written)
    by_name = {str(label): label for label in model.classes_}
    return HeldOut(model, sentences, [[by_name.get(tag, tag) for tag in tags] for tags in written])


def _mark_texts(sentences: Sentences, *taggings: list[list[str]]) -> Iterator[MarkedText]:
    for number, (tokens, *sides) in enumerate(zip(sentences, *taggings, strict=True), 1):
        words = [str(token[0] if isinstance(token, tuple) else token) for token in tokens]
        marked = (spans_of_tags(words, tags) for tags in sides)
        yield MarkedText(f"sentence {number}", " ".join(words), *marked)


COMMANDS = TaskCommands(
    train=train_command(
        prepare,
        LOSSES.names,
        _model_options,
        _incomplete_options,
        _teaching_options,
        options.max_size,
        options.stacking,
        options.shards,
        help="Learn to tag from columns, with the label last, CoNLL-U, or texts with spans.",
        default_loss="f1 for entities, and hamming for plain labels",
    ),
    certify=certify_command(
        prepare,
        CERTIFIED_LOSSES.names,
        _model_options,
        help="Train and certify on columns or CoNLL-U.",
    ),
    predict=predict,
    evaluate=evaluate,
    read_held_out=read_held_out,
)
