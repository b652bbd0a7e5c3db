"""Files of texts with spans: JSON lines, one JSON array, spaCy's DocBin, or brat's."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from structlat.arguments import check_choice
from structlat.errors import InputError, option, warn
from structlat.extras import optional
from structlat.io.formats import OFFSET_UNITS
from structlat.io.spans import brat
from structlat.io.spans.documents import Document
from structlat.io.spans.span_format import span_format
from structlat.io.spans.span_keys import SpanOptions
from structlat.io.spans.span_records import AnnotatedText, Annotations, FileRecord, why_no_spans
from structlat.io.text import Block, PathLike, name_of, read_blocks
from structlat.memory import collector_paused
from structlat.parallel import batched

_ONE_ARRAY = re.compile(r"\s*\[(?=\s*(?:[][{]|$))")
_ONE_OBJECT = re.compile(r"\s*\{[ \t]*[\r\n]")
_GAP = re.compile(r"[\s\ufeff\x1a]*")
_GAP_AND_COMMA = re.compile(f"{_GAP.pattern}(?:,{_GAP.pattern})?")
_UNPRINTABLE = re.compile("[\x85\u2028\u2029\ud800-\udfff]")  # in UTF-8, on one line


def row_blocks(
    path: PathLike, format: str | None, encoding: str | None
) -> Iterator[list[FileRecord]]:
    """Yield some records at a time. JSON lines are given as soon as a pipe delivers them."""
    name, kind = name_of(path), span_format(path, format, encoding)
    if kind in ("spacy", "brat"):
        found = _spacy_rows(path) if kind == "spacy" else brat.read_rows(path, encoding)
        yield from batched(found, 1000)
        return
    blocks = read_blocks(path, encoding, limits_lines=False)  # an export is often one line
    for first_line, text in blocks:
        if first_line == 1 and (_ONE_ARRAY.match(text) or _ONE_OBJECT.match(text)):
            text += "".join(block.text for block in blocks)
        rows: list[FileRecord] = []
        try:
            rows.extend(_json_rows(name, Block(first_line, text)))
        finally:  # the rows before a fault are still handed on
            yield from batched(rows, 1000)


def _after(gap: re.Pattern[str], text: str, place: int) -> int:
    return gap.match(text, place).end()  # type: ignore[union-attr]


def _json_rows(name: str, block: Block) -> Iterator[FileRecord]:
    (line, text), decoder = block, json.JSONDecoder()
    array = _ONE_ARRAY.match(text) if line == 1 else None
    place, counted, item = _after(_GAP, text, array.end() if array else 0), 0, 0
    while place < len(text):
        line, counted, item = line + text.count("\n", counted, place), place, item + 1
        if array and text[place] == "]":
            array = _ONE_ARRAY.match(text, place + 1)  # exports may have been joined
            place = _after(_GAP, text, array.end() if array else place + 1)
            continue
        try:
            value, place = decoder.raw_decode(text, place)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "pos", place)
            # A line that was cut short shows only where the next one begins.
            line += text.count("\n", place, at) if array or _ONE_OBJECT.match(text) else 0
            cause = f"not valid JSON ({getattr(error, 'msg', error)}) near {text[at : at + 30]!r}"
            raise InputError(name, cause, line) from None
        yield FileRecord(name, line, item if array else None, value)
        place = _after(_GAP_AND_COMMA, text, place)
    if array:
        raise InputError(name, "the JSON array has no end: is the file cut short?", line)


def _spacy_rows(path: PathLike) -> Iterator[FileRecord]:
    spacy, name = optional("spacy", "spacy"), name_of(path)
    partly_annotated = 0
    try:
        docs = spacy.tokens.DocBin().from_disk(path).get_docs(spacy.vocab.Vocab())
        for number, doc in enumerate(docs, 1):
            has_entities = doc.has_annotation("ENT_IOB")
            groups = {"ents": doc.ents} if has_entities else {}
            groups |= {f"spans.{group}": spans for group, spans in doc.spans.items()}
            record = {
                key: [{"start": s.start_char, "end": s.end_char, "label": s.label_} for s in spans]
                for key, spans in groups.items()
            }
            if has_entities and not doc.has_annotation("ENT_IOB", require_complete=True):
                partly_annotated += 1
            yield FileRecord(
                name, None, number, {"text": doc.text, **record}, is_annotated=bool(groups)
            )
    except OSError as error:
        raise InputError(name, error.strerror or str(error)) from None
    except (ValueError, LookupError, TypeError):
        raise InputError(name, "not a file that spaCy's DocBin wrote, or a damaged one") from None
    if partly_annotated:
        warn(
            f"{name}: in {partly_annotated:,} docs some tokens have no entity annotation. They "
            "count as outside any entity, so if they may be in one, train with "
            + option("incomplete", True)
        )


@collector_paused()
def read_annotations(
    path: PathLike, options: SpanOptions, is_hypothesis: bool = False
) -> Annotations:
    if options.offsets is not None:
        check_choice("offsets", options.offsets, OFFSET_UNITS)
    rows = list(chain.from_iterable(row_blocks(path, options.format, options.encoding)))
    return Annotations(name_of(path), rows, options, is_hypothesis)


def read_reference(path: PathLike, options: SpanOptions) -> Annotations:
    """Read a file that is to be trained on or scored against, and refuse one that cannot be."""
    annotations = read_annotations(path, options)
    annotations.check_as_reference()
    return annotations


@collector_paused()  # until the records have been freed
def reference_documents(path: PathLike, options: SpanOptions) -> list[Document]:
    return read_reference(path, options).documents


@collector_paused()
def read_spans(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    tag_names: Sequence[str] | None = None,
    text_key: str | None = None,
    spans_key: str | Sequence[str] | None = None,
    offsets: str | None = None,
) -> list[Document]:
    """Read the export of Prodigy, doccano, Label Studio, spaCy or brat, or rows of tokens and tags.

    Args:
        path: The file, a folder of brat's files, or "-" for standard input.
        format: "json" (lines or an array), "spacy" or "brat". By default, the name decides.
        encoding: The encoding of a file that has no byte-order mark. By default, UTF-8.
        tag_names: The names of numbered tags or labels, in order from 0.
        text_key: The key of each record's text or tokens. By default, it is inferred.
        spans_key: The key of each record's spans or tags, or several keys of spans.
        offsets: What the file's offsets count: "code-points", "utf-16", "code-points-lf" or
            "utf-16-lf" (with CR LF as one), "graphemes" or "utf-8". By default, the unit that puts
            the spans' edges on words' edges.

    Returns:
        The documents, for `Tagger.fit` or `evaluate`. Their offsets count code points. A warning
        counts the texts that are left out because they were rejected, skipped or never annotated.
    """
    keys = [spans_key] if isinstance(spans_key, str) else spans_key
    options = SpanOptions(encoding, format, tag_names, text_key, keys, offsets)
    annotations = read_annotations(path, options)
    documents, unread_keys = annotations.documents, annotations.unread_keys
    # Texts with no labels at all may be for tagging. `fit` and `evaluate` refuse those.
    if unread_keys and (cause := why_no_spans(documents, unread_keys)):
        warn(f"{annotations.name}: {cause}")
    return documents


def matched_documents(paths: Sequence[str], options: SpanOptions) -> Iterator[list[Document]]:
    """Yield every file's document for each text of the first file, which is the reference."""
    reference = read_reference(paths[0], options)
    systems = [_in_step(reference, read_annotations(path, options, True)) for path in paths[1:]]
    for expected, *found in zip(reference.entries, *systems, strict=True):
        if expected.document:
            yield [expected.document, *(e.document or Document(expected.text) for e in found)]


def _in_step(reference: Annotations, hypothesis: Annotations) -> list[AnnotatedText]:
    """Return the hypothesis's entry for each of the reference's."""
    found = hypothesis.entries
    if len(found) == len(reference.rows):  # a system need not know which rows repeat a text
        found = [found[entry.position] for entry in reference.entries]
    for expected, entry in zip_longest(reference.entries, found):
        if entry is None:
            raise InputError(hypothesis.name, f"it ends before {expected.row.name}")
        if expected is None:
            raise InputError(reference.name, f"it ends before {entry.row.name}")
        if entry.text != expected.text:
            cause = f"the text is not that of {expected.row.name}"
            raise InputError(entry.row.source, cause, entry.row.line)
    return found


def dump_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else _UNPRINTABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", text)
