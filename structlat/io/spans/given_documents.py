"""The documents that a Python caller passes, checked as those of a file are."""

from collections.abc import Iterable, Mapping, Sequence

from structlat.errors import InputError, StructlatError
from structlat.io.formats import CODE_POINTS
from structlat.io.spans.documents import Document, Span
from structlat.io.spans.span_marks import marks_of
from structlat.io.spans.span_offsets import place_spans
from structlat.io.spans.span_records import Annotations, FileRecord, check_reference

_GIVEN = "the documents"  # a caller's, in messages


def as_documents(inputs: object, spans: object = None) -> list[Document] | None:
    """Check a caller's documents, records, pairs (text, spans), or texts with `spans`.

    They are to be trained on or scored against. Return None if they are sentences of tokens.
    """
    if isinstance(inputs, str) or not isinstance(inputs, Sequence) or not len(inputs):
        return None
    if spans is not None:
        if not isinstance(inputs[0], str) or not _hold_spans(spans):
            return None
        assert isinstance(spans, Sequence)
        if len(spans) != len(inputs):
            raise StructlatError(f"{len(inputs)} texts but {len(spans)} lists of spans")
        inputs = list(zip(inputs, spans, strict=True))
    match inputs[0]:
        case Document() | Mapping() | (str(), Mapping()):
            pass
        case (str(), _) if _hold_spans([pair[-1] for pair in inputs if len(pair)]):
            pass
        case _:
            return None
    documents = {n: _checked(x, n) for n, x in enumerate(inputs) if isinstance(x, Document)}
    numbers, unread_keys = [n for n in range(len(inputs)) if n not in documents], list[str]()
    if rows := [FileRecord(f"document {n}", None, None, inputs[n]) for n in numbers]:
        # A record may come straight from a tool, but a caller's own offsets count code points.
        unit = None if isinstance(rows[0].value, Mapping) else CODE_POINTS
        read = Annotations(_GIVEN, rows, usual_unit=unit)
        documents |= {numbers[e.position]: e.document for e in read.entries if e.document}
        unread_keys = read.unread_keys
    in_order = [documents[number] for number in sorted(documents)]
    check_reference(_GIVEN, in_order, unread_keys)
    return in_order


def _hold_spans(rows: object) -> bool:
    if not isinstance(rows, Sequence) or not all(isinstance(row, list | tuple) for row in rows):
        return False
    return all(isinstance(row[0], Span | Mapping | list | tuple) for row in rows if row)


def _checked(document: Document, number: int) -> Document:
    text, given, name = document.text, document.spans, document.name or f"document {number}"
    if not isinstance(text, str):
        raise InputError(name, f"expected a string as its text, not {text!r:.60}")
    if document.tokens:
        return Document(text, given, name, document.tokens)
    if isinstance(given, (str, dict)) or not isinstance(given, Iterable):
        raise InputError(name, f"expected a list of spans, not {given!r:.60}")
    try:
        marks = [mark for span in given for mark in marks_of(span)]
        return Document(text, place_spans(text, marks, CODE_POINTS, unit_is_named=False), name)
    except StructlatError as error:
        raise InputError(name, str(error)) from None
