"""Files of texts with spans: JSON lines, one JSON array, or spaCy's DocBin."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import PurePath
from typing import NamedTuple

from structlat.errors import InputError, StructlatError, warn
from structlat.extras import optional
from structlat.io import span_records
from structlat.io.documents import Document
from structlat.io.formats import SPAN_FORMATS
from structlat.io.span_records import Record
from structlat.io.text import Block, PathLike, first_text, name_of, read_text
from structlat.parallel import batched

_SUFFIXES = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".spacy": "spacy"}
_LOOKS_LIKE_JSON = re.compile(r'\s*\[?\s*\{\s*"[^"\n]*"\s*:')
_ONE_ARRAY = re.compile(r"\s*\[(?=\s*(?:[][{]|$))")
_ONE_OBJECT = re.compile(r"\s*\{[ \t]*[\r\n]")
_GAP = re.compile(r"[\s\ufeff\x1a]*")
_UNPRINTABLE = re.compile("[\x85\u2028\u2029\ud800-\udfff]")  # in UTF-8, on one line


class Row(NamedTuple):
    source: str
    line: int | None
    item: int | None  # counted from 1, where a line can hold several
    value: object

    @property
    def name(self) -> str:
        place = self.source if self.line is None else f"{self.source}:{self.line}"
        return place if self.item is None else f"{place}, item {self.item}"

    def _fault(self, error: StructlatError) -> InputError:
        cause = str(error) if self.item is None else f"item {self.item}: {error}"
        return InputError(self.source, cause, self.line)

    def with_text(self) -> tuple[Record, str]:
        try:
            record = span_records.as_record(self.value)
            return record, span_records.text_of_record(record)
        except StructlatError as error:
            raise self._fault(error) from None

    def document(self, tag_names: Sequence[str] | None) -> Document | None:
        try:
            record = span_records.as_record(self.value)
            return span_records.document_of(record, self.name, tag_names)
        except StructlatError as error:
            raise self._fault(error) from None


def span_format(path: PathLike, format: str | None, encoding: str | None) -> str | None:
    """One of SPAN_FORMATS, or None for any other kind of file."""
    if format is not None:
        return format if format in SPAN_FORMATS else None
    suffix = PurePath(os.fspath(path).lower().removesuffix(".gz")).suffix
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    return "json" if _LOOKS_LIKE_JSON.match(first_text(path, encoding)) else None


def row_blocks(path: PathLike, format: str | None, encoding: str | None) -> Iterator[list[Row]]:
    """Some rows at a time. JSON lines are a stream, and do not wait for a pipe to fill."""
    name = name_of(path)
    if span_format(path, format, encoding) == "spacy":
        yield from batched(_spacy_rows(path), 1000)
        return
    blocks = _whole_lines(read_text(path, encoding))
    for first_line, text in blocks:
        if first_line == 1 and (_ONE_ARRAY.match(text) or _ONE_OBJECT.match(text)):
            text += "".join(block.text for block in blocks)
        rows: list[Row] = []
        try:
            rows.extend(_json_rows(name, Block(first_line, text)))
        finally:  # the rows before a fault are still handed on
            yield from batched(rows, 1000)


def _whole_lines(texts: Iterator[str]) -> Iterator[Block]:
    """Of any length, since an export is often one line."""
    pending, line = list[str](), 1
    for text in texts:
        head, line_feed, rest = text.rpartition("\n")
        if line_feed:
            yield Block(line, whole := "".join([*pending, head, line_feed]))
            pending, line = [], line + whole.count("\n")
        pending.append(rest)
    yield Block(line, "".join(pending))


def _json_rows(name: str, block: Block) -> Iterator[Row]:
    (line, text), decoder = block, json.JSONDecoder()
    array = _ONE_ARRAY.match(text) if line == 1 else None
    place, counted, item = array.end() if array else 0, 0, 0

    def after_gap(place: int) -> int:
        return _GAP.match(text, place).end()  # type: ignore[union-attr]

    while (place := after_gap(place)) < len(text):
        line, counted, item = line + text.count("\n", counted, place), place, item + 1
        if array and text[place] == "]":
            array = _ONE_ARRAY.match(text, place + 1)  # exports may have been joined
            place = array.end() if array else place + 1
            continue
        try:
            value, place = decoder.raw_decode(text, place)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "pos", place)
            # A line that was cut short shows only where the next one begins.
            line += text.count("\n", place, at) if array or _ONE_OBJECT.match(text) else 0
            cause = f"not valid JSON ({getattr(error, 'msg', error)}) near {text[at : at + 30]!r}"
            raise InputError(name, cause, line) from None
        yield Row(name, line, item if array else None, value)
        if text.startswith(",", after_gap(place)):
            place = after_gap(place) + 1
    if array:
        raise InputError(name, "the JSON array has no end: is the file cut short?", line)


def _spacy_rows(path: PathLike) -> Iterator[Row]:
    spacy, name = optional("spacy", "spacy"), name_of(path)
    try:
        docs = spacy.tokens.DocBin().from_disk(path).get_docs(spacy.vocab.Vocab())
        for number, doc in enumerate(docs, 1):
            entities = doc.ents or doc.spans.get("sc", ())
            spans = [
                {"start": e.start_char, "end": e.end_char, "label": e.label_} for e in entities
            ]
            yield Row(name, None, number, {"text": doc.text, "spans": spans})
    except OSError as error:
        raise InputError(name, error.strerror or str(error)) from None
    except (ValueError, LookupError, TypeError):
        raise InputError(name, "not a file that spaCy's DocBin wrote, or a damaged one") from None


def read_spans(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    tag_names: Sequence[str] | None = None,
) -> list[Document]:
    """Read the export of Prodigy, doccano, Label Studio or spaCy, or rows of tokens and tags.

    Args:
        path: The file, or "-" for standard input.
        format: "json", for lines or an array, or "spacy". By default, as the name suggests.
        encoding: The file's, if it is not UTF-8.
        tag_names: What numbers in `ner_tags` stand for.

    Returns:
        The documents, for `Tagger.fit` or `evaluate`. A warning counts those that are left out
        because they were rejected, skipped or never annotated.
    """
    rows = list(chain.from_iterable(row_blocks(path, format, encoding)))
    documents = [row.document(tag_names) for row in rows]
    _warn_of_left_out([row for row, found in zip(rows, documents, strict=True) if not found])
    if not any(documents):
        raise InputError(name_of(path), "there are no annotated texts")
    return list(filter(None, documents))


def _warn_of_left_out(rows: list[Row]) -> None:
    if rows:
        warn(
            f"left out {len(rows):,} texts that were rejected, skipped or never annotated, the "
            f"first at {rows[0].name}"
        )


def matched_documents(
    paths: Sequence[str], format: str | None, encoding: str | None, tag_names: Sequence[str] | None
) -> Iterator[list[Document]]:
    """For each text of the first file, its document in every file."""
    files = [chain.from_iterable(row_blocks(path, format, encoding)) for path in paths]
    left_out = []
    for rows in zip_longest(*files):
        if None in rows:
            extra = next(filter(None, rows))
            raise InputError(name_of(paths[rows.index(None)]), f"it ends before {extra.name}")
        texts = [row.with_text()[1] for row in rows]
        for row, text in zip(rows, texts, strict=True):
            if text != texts[0]:
                raise InputError(row.source, f"the text is not that of {rows[0].name}", row.line)
        reference, *others = (row.document(tag_names) for row in rows)
        if reference:
            yield [reference, *(found or Document(reference.text) for found in others)]
        else:
            left_out.append(rows[0])
    _warn_of_left_out(left_out)


def json_text(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else _UNPRINTABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", text)
