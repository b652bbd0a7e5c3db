"""Reading a tagger's labelled data, in columns or as spans, for `train`, `evaluate` and `check`."""

from collections import Counter
from collections.abc import Collection
from itertools import chain

from structlat.cli import options
from structlat.cli.understood import EXAMPLES, Understood
from structlat.errors import InputError
from structlat.io.spans.documents import Document, spans_in
from structlat.io.spans.span_files import read_reference
from structlat.io.spans.span_format import span_format
from structlat.io.spans.span_keys import SpanOptions
from structlat.io.tags.column_checks import why_nothing_to_learn
from structlat.io.tags.column_dialect import ColumnOptions
from structlat.io.tags.columns import LabelledFile
from structlat.io.tags.sentences import Sentences
from structlat.io.text import name_of
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.partial_labels import Label, unknown_marks

_FOR_COLUMNS = "header", "comments", "columns"
_FOR_SPANS = "tag_names", "text_key", "spans_key", "offsets"
_FORMAT_NAMES = {"json": "JSON with spans", "spacy": "spaCy's DocBin", "brat": "brat's standoff"}
_EXAMPLE_LENGTH = 100


def refuse_idle_flags(*, reads_columns: bool, reads_spans: bool) -> None:
    if not reads_columns:
        options.refuse_flags(_FOR_COLUMNS, "here: it is only for column files")
    if not reads_spans:
        options.refuse_flags(_FOR_SPANS, "here: it is only for files of spans, such as JSON")


def span_formats(reading: SpanOptions, paths: list[str]) -> list[str | None]:
    """Return each file's format of spans, or None for columns. Each flag must suit one file."""
    kinds = [span_format(path, reading.format, reading.encoding) for path in paths]
    refuse_idle_flags(reads_columns=not all(kinds), reads_spans=any(kinds))
    return kinds


def read_training_columns(
    file: LabelledFile, learned: Collection[Label] = ()
) -> tuple[str, Sentences, list[list[str]]]:
    """Return the file's format, sentences and labels, if anything can be learned from them.

    `learned` has the labels of any initial model. Text with only one of those still teaches it.
    """
    opened = file.open()
    sentences, labels = file.read(opened)
    known = set(chain.from_iterable(labels)) - set(file.unknown_marks)
    if known.isdisjoint(learned) and (fault := why_nothing_to_learn(known, len(sentences.tokens))):
        raise InputError(name_of(file.path), fault)
    return opened.dialect.format, sentences, labels


def check(
    data: str,
    field: str,
    unknown_label: str | None,
    as_spans: SpanOptions,
    as_columns: ColumnOptions,
) -> Understood:
    """Read DATA as `train tag` does, with its errors and warnings, and train nothing."""
    if kind := span_formats(as_spans, [data])[0]:
        return _check_spans(data, kind, as_spans, unknown_label)
    return _check_columns(LabelledFile(data, as_columns, field, unknown_marks(unknown_label)))


def _check_spans(
    data: str, kind: str, reading: SpanOptions, unknown_label: str | None
) -> Understood:
    # `predict` shares this module, and needs no training code.
    from structlat.tagging.raw_text.span_labels import tag_documents, tokenizer_for
    from structlat.tagging.training.corpus import check_corpus

    annotations = read_reference(data, reading)
    documents = annotations.documents
    words, (tags, *inner), _ = tag_documents(documents, tokenizer_for(documents))
    sentences = check_corpus(LabelledSentences.of(words, tags, unknown_label)).sentences
    types = Counter(span.label for document in documents for span in spans_in(document))
    counts = {"texts": len(documents), "spans": types.total()}
    if inner:
        counts["layers of nested spans"] = 1 + len(inner)
    if left_out := len(annotations.entries) - len(documents):
        counts["texts left out"] = left_out
    return Understood(
        annotations.tool or _FORMAT_NAMES[kind],
        {**counts, "sentences": len(sentences), "tokens": len(sentences.tokens)},
        types,
        [_mark_start(document) for document in documents if document.spans][:EXAMPLES],
    )


def _check_columns(file: LabelledFile) -> Understood:
    format, sentences, labels = read_training_columns(file)
    return Understood(
        "CoNLL-U" if format == "conllu" else f"columns ({format})",
        {"sentences": len(sentences), "tokens": len(sentences.tokens)},
        Counter(chain.from_iterable(labels)),
        [
            _shorten(
                " ".join(f"{t if isinstance(t, str) else '/'.join(t)}/{tag}" for t, tag in row)
            )
            for row in map(zip, sentences[:EXAMPLES], labels)
        ],
    )


def _mark_start(document: Document) -> str:
    """Return the text from just before its first span, with spans as in `[Ada PER] left`."""
    spans, parts = spans_in(document)[:_EXAMPLE_LENGTH], []
    place = max(spans[0].start - _EXAMPLE_LENGTH // 3, 0)
    parts.append("…" * bool(place))
    for span in spans:
        if span.start >= place:
            parts += [document.text[place : span.start], f"[{span.text} {span.label}]"]
            place = span.end
    return _shorten("".join([*parts, document.text[place : place + _EXAMPLE_LENGTH]]))


def _shorten(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _EXAMPLE_LENGTH else line[: _EXAMPLE_LENGTH - 1] + "…"
