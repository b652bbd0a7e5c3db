"""The shapes in which annotation tools write a text and its spans."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from structlat.chunk_tags import is_in_chunk
from structlat.errors import InputError, StructlatError
from structlat.io.documents import Document, Span, TaggedWords, spans_of_tags

Record = Mapping[str, object]

# Prodigy's and our own first, so that a prediction wins over what its input held.
SPAN_KEYS = "spans", "entities", "ents", "label", "labels"
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,18})(?:\.0)?")
_SPACES = re.compile(r"\s+|\\n")  # Label Studio quotes a line break as \n


def as_record(value: object) -> Record:
    """spaCy's `[text, {"entities": [...]}]` becomes a record like the others."""
    if isinstance(value, Mapping):
        return value
    match value:
        case (str() as text, Mapping() as rest):
            return {"text": text, **rest}
        case (str() as text, spans):
            return {"text": text, "spans": spans}
    raise StructlatError(f'expected an object such as {{"text": ...}}, not {value!r:.60}')


def words_of(record: Record) -> list[str] | None:
    """Of a row of tokens. A record that has its text is not one, unless it has their tags too."""
    words = record.get("tokens")
    if words is None or ("text" in record and "ner_tags" not in record):
        return None
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise StructlatError(f'"tokens" must be a list of strings, not {words!r:.60}')
    return words


def text_of_record(record: Record) -> str:
    if (words := words_of(record)) is not None:
        return " ".join(words)
    text = record.get("text", record.get("data"))
    if isinstance(text, Mapping):  # Label Studio's, whose field may have any name
        strings = [value for value in text.values() if isinstance(value, str)]
        text = text.get("text", strings[0] if len(strings) == 1 else None)
    if not isinstance(text, str):
        found = f"{record['text']!r:.40}" if "text" in record else f"the keys {list(record)!r:.100}"
        raise StructlatError(f'expected a string as "text", but found {found}')
    return text


def document_of(record: Record, name: str, tag_names: Sequence[str] | None) -> Document | None:
    """None for one that was rejected, skipped or never annotated."""
    text = text_of_record(record)
    if (words := words_of(record)) is not None:
        tags = _tags(record.get("ner_tags"), len(words), tag_names)
        return Document(text, spans_of_tags(words, tags), name, TaggedWords(words, tags))
    items = _span_items(record) if record.get("answer", "accept") == "accept" else None
    return None if items is None else Document(text, checked_spans(text, items), name)


def _tags(given: object, count: int, names: Sequence[str] | None) -> list[str]:
    if not isinstance(given, list) or len(given) != count:
        raise StructlatError(f'expected {count} "ner_tags", one for each token, not {given!r:.60}')

    def named(tag: object) -> str:
        if isinstance(tag, str) or tag in (None, -100):
            return tag if isinstance(tag, str) else "-100"
        if names is None:
            raise StructlatError(
                "the tags are numbers: name them in order, as in --tag-names O,B-PER,I-PER"
            )
        if not isinstance(tag, int) or not 0 <= tag < len(names):
            raise StructlatError(f"the tag {tag!r} is not among the {len(names)} that are named")
        return names[tag]

    tags = list(map(named, given))
    if any(map(is_in_chunk, tags)):
        return tags
    # Bare types, where each run is one entity.
    return [
        tag if tag in ("O", "-100") else f"{'I' if tag == before else 'B'}-{tag}"
        for before, tag in pairwise(["O", *tags])
    ]


def _span_items(record: Record) -> Iterable[object] | None:
    for key in SPAN_KEYS:
        items = record.get(key)
        if isinstance(items, list | tuple) and (items or key == "spans"):
            if not all(isinstance(item, str) for item in items) or key == "spans":  # not classes
                return items
        elif items and key == "spans":
            raise StructlatError(f'"spans" must be a list, not {items!r:.60}')
    if isinstance(record.get("data"), Mapping):
        return _label_studio_items(record.get("annotations") or record.get("completions") or [])
    return []


def _label_studio_items(annotations: object) -> list[object] | None:
    """Those of the annotation that is marked as the truth, or else of the last."""
    try:
        done = [a for a in annotations if not a.get("was_cancelled")]  # type: ignore[attr-defined]
        if not done:
            return None
        chosen = max(reversed(done), key=lambda annotation: bool(annotation.get("ground_truth")))
        return [item["value"] for item in chosen["result"] if item.get("type") == "labels"]
    except (AttributeError, KeyError, TypeError):
        raise StructlatError("these annotations are not as Label Studio exports them") from None


def checked_spans(text: str, items: Iterable[object]) -> list[Span]:
    """In order, each once, and without the white space that a mouse picks up at their edges."""
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise StructlatError(f"expected a list of spans, not {items!r:.60}")
    spans: set[Span] = set()
    for item in items:
        start, end, labels, quoted = _fields(item)
        if quoted and not _is_quoted(text[start:end], quoted):
            start, end = _from_utf16(text, start, end, quoted)
        if not 0 <= start < end <= len(text):
            raise StructlatError(
                f"the span from {start} to {end} is empty, or outside its text of {len(text)} "
                "characters"
            )
        if inner := text[start:end].strip():
            start = text.index(inner, start)
            end = start + len(inner)
        spans.update(Span(start, end, label, text[start:end]) for label in labels)
    return sorted(spans, key=lambda span: (span.start, span.end, span.label))


def _fields(item: object) -> tuple[int, int, list[str], str]:
    """Start, end, labels, and the text that the span says it has."""
    values: Sequence[object] = ()
    if isinstance(item, Span):
        values = item.start, item.end, item.label, item.text
    elif isinstance(item, Mapping):
        start, end = (item.get(key, item.get(f"{key}_offset")) for key in ("start", "end"))
        values = start, end, item.get("label", item.get("labels")), item.get("text")
    elif isinstance(item, list | tuple) and len(item) == 3:
        values = *item, None
    if values and (first := _offset(values[0])) and (last := _offset(values[1])):
        labels = values[2] if isinstance(values[2], list) else [values[2]]
        if labels and all(isinstance(x, str | int) and str(x).strip() for x in labels):
            quoted = values[3] if isinstance(values[3], str) else ""
            names = [unicodedata.normalize("NFC", " ".join(str(x).split())) for x in labels]
            return int(first[1]), int(last[1]), names, quoted
    raise StructlatError(f"a span needs a start, an end and a label, unlike {item!r:.100}")


def _offset(value: object) -> re.Match[str] | None:
    """A data frame may have made 3 into 3.0 or "3"."""
    return _WHOLE_NUMBER.fullmatch(str(value))


def _is_quoted(found: str, quoted: str) -> bool:
    return found == quoted or _SPACES.sub("", found) == _SPACES.sub("", quoted)


def _from_utf16(text: str, start: int, end: int, quoted: str) -> tuple[int, int]:
    """A browser counts an emoji as two. The quoted text must prove that this is the cause."""
    units = text.encode("utf-16-le", "surrogatepass")
    first, last = (len(units[: 2 * n].decode("utf-16-le", "surrogatepass")) for n in (start, end))
    if not _is_quoted(text[first:last], quoted):
        raise StructlatError(
            f"the span from {start} to {end} says {quoted!r:.60}, but the text there is "
            f"{text[start:end]!r:.60}. Was the text changed after it was annotated?"
        )
    return first, last


def as_documents(inputs: object, spans: object = None) -> list[Document] | None:
    """A caller's documents, records, pairs (text, spans), or texts with `spans`; checked.

    None if the inputs are sentences of tokens.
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
    return [found for n, item in enumerate(inputs) if (found := _document(item, f"document {n}"))]


def _hold_spans(rows: object) -> bool:
    if not isinstance(rows, Sequence) or not all(isinstance(row, list | tuple) for row in rows):
        return False
    return all(isinstance(row[0], Span | Mapping | list | tuple) for row in rows if row)


def _document(item: object, name: str) -> Document | None:
    try:
        if not isinstance(item, Document):
            return document_of(as_record(item), name, None)
        text, name = text_of_record({"text": item.text}), item.name or name
        spans = item.spans if item.tokens else checked_spans(text, item.spans)
        return Document(text, spans, name, item.tokens)
    except StructlatError as error:
        raise InputError(name, str(error)) from None
