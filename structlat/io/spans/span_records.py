"""From the records that annotation tools write to checked documents, one for each text."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from structlat.errors import InputError, StructlatError, note, option, warn
from structlat.io.spans import label_studio
from structlat.io.spans.documents import Document
from structlat.io.spans.span_keys import (
    USUAL_KEYS,
    Keys,
    SpanOptions,
    is_named_like_labels,
    list_under,
)
from structlat.io.spans.span_marks import Mark, Record, label_named, marks_of
from structlat.io.spans.span_offsets import find_unit, place_spans, why_spans_cut_words
from structlat.io.spans.token_rows import token_document

_DOCCANO = "doccano's export"
_REFUSALS = "reject", "ignore"  # Prodigy's, for a text or for one span


class FileRecord(NamedTuple):
    """A record, with its place in a file."""

    source: str
    line: int | None
    item: int | None  # counted from 1, where a line can hold several
    value: object
    is_annotated: bool = True  # False where the file, and not the record, says so

    @property
    def name(self) -> str:
        place = self.source if self.line is None else f"{self.source}:{self.line}"
        return place if self.item is None else f"{place}, item {self.item}"

    def fault(self, error: StructlatError) -> InputError:
        cause = str(error) if self.item is None else f"item {self.item}: {error}"
        return InputError(self.source, cause, self.line)


@dataclass(slots=True)
class AnnotatedText:
    """One text of a file, which several rows may have annotated."""

    row: FileRecord  # the first
    position: int  # of that row, counted from 0
    text: str
    marks: list[Mark] | None = None  # None if it was rejected, skipped or never annotated
    document: Document | None = None
    refused: Sequence[Mark] = ()  # by Prodigy's annotator


def as_record(value: object) -> Record:
    """Return a mapping as it is, and spaCy's `[text, {"entities": [...]}]` as one."""
    if isinstance(value, (dict, Mapping)):
        return value
    match value:
        case (str() as text, Mapping() as rest):
            return {"text": text, **rest}
        case (str() as text, spans):
            return {"text": text, "spans": spans}
    raise StructlatError(f'expected an object such as {{"text": ...}}, not {value!r:.60}')


def _flat_record(row: FileRecord, unused: Counter[str]) -> Record:
    """Return the row's record, with its text and each list of spans under a key of its own."""
    try:
        record = as_record(row.value)
        if label_studio.is_task(record):
            return label_studio.as_json_min(record, unused)
    except StructlatError as error:
        raise row.fault(error) from None
    return record


def _lift_nested_lists(records: list[Record]) -> None:
    """Give the lists in `{"spans": {"sc": [...]}}` and its like such keys as `spans.sc`."""
    for key in filter(is_named_like_labels, dict.fromkeys(chain.from_iterable(records))):
        for position, record in enumerate(records):
            if isinstance(groups := record.get(key), dict):
                lifted = {f"{key}.{name}": x for name, x in groups.items() if isinstance(x, list)}
                if lifted or not groups:
                    records[position] = {k: v for k, v in record.items() if k != key} | lifted


def texts_to_tag(
    rows: Sequence[FileRecord], options: SpanOptions
) -> Iterator[tuple[Record, str | list[str]]]:
    """Yield each record with its text or its tokens. A fault is raised only when its turn comes."""
    records, fault = list[Record](), None
    try:
        records.extend(_flat_record(row, Counter()) for row in rows)
    except InputError as error:
        fault = error
    keys = Keys(records, options)
    for row, record in zip(rows, records, strict=False):
        try:
            words = keys.words(record)
            yield as_record(row.value), keys.text(record) if words is None else words
        except StructlatError as error:
            raise row.fault(error) from None
    if fault:
        raise fault


@dataclass
class Annotations:
    """The texts of one file, read together, since only all of them show its keys and its unit."""

    name: str
    rows: Sequence[FileRecord]
    options: SpanOptions = SpanOptions()
    is_hypothesis: bool = False
    usual_unit: str | None = None  # which then is not inferred, though a quote can overrule it
    entries: list[AnnotatedText] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self._unused, self._keys_read = Counter[str](), dict[str, None]()
        self._records = [_flat_record(row, self._unused) for row in self.rows]
        _lift_nested_lists(self._records)
        self._keys = Keys(self._records, self.options, self.is_hypothesis)
        if self.rows and not self.is_hypothesis:
            self._keys.check_named_keys(self.name)
        self._read_entries()
        self._tell_of_keys()
        self._place_marks()
        if not self.is_hypothesis:
            self._warn_of_left_out()

    @property
    def documents(self) -> list[Document]:
        return [entry.document for entry in self.entries if entry.document]

    @property
    def tool(self) -> str | None:
        """The tool that wrote the records, where they show it."""
        first = self._records[0]
        if (document := self.entries[0].document) and document.tokens:
            return "rows of tokens and tags"
        if label_studio.is_json_min(first):
            return "Label Studio's export"
        if "Comments" in first:
            return _DOCCANO
        return "Prodigy's export" if "_input_hash" in first else None

    def _read_entries(self) -> None:
        by_task: dict[Hashable, AnnotatedText] = {}
        latest: dict[Hashable, Record] = {}  # of a task's rows, where that is not its first
        passes = 0
        for position, (row, record) in enumerate(zip(self.rows, self._records, strict=True)):
            try:
                entry = self._entry(row, position, record)
            except StructlatError as error:
                raise row.fault(error) from None
            task = None if entry.document else _task_of(record, entry.text)
            earlier = entry if task is None else by_task.setdefault(task, entry)
            if earlier is entry:
                self.entries.append(entry)
            elif label_studio.is_json_min(record):
                self._unused[label_studio.OTHER_ANNOTATIONS] += 1
                chosen = latest.get(task, self._records[earlier.position])
                if entry.marks is not None and (
                    earlier.marks is None or label_studio.is_later(record, chosen)
                ):
                    earlier.marks, latest[task] = entry.marks, record
            else:
                _add_pass(earlier, entry)
                passes += 1
        if passes and not self.is_hypothesis:
            note(f"{self.name}: merged Prodigy's further passes over the same texts ({passes:,}).")

    def _entry(self, row: FileRecord, position: int, record: Record) -> AnnotatedText:
        keys, options = self._keys, self.options
        if (words := keys.words(record)) is not None:
            key = keys.tag_key(record, len(words))
            self._keys_read[key] = None
            document = token_document(words, list_under(record, key), options.tag_names, row.name)
            return AnnotatedText(row, position, document.text, document=document)
        span_keys = keys.span_keys(record)
        entry = AnnotatedText(row, position, keys.text(record))
        items: list[object] = []
        for key in span_keys:
            self._keys_read[key] = None
            items += list_under(record, key)
        for key in keys.of_lists:
            if (value := record.get(key)) and isinstance(value, (str, dict)):
                raise StructlatError(f'"{key}" must be a list, not {value!r:.60}')
        is_of_studio = label_studio.is_json_min(record)
        if is_of_studio:
            label_studio.check_is_not_address(entry.text, items)
            items = label_studio.without_details(items, self._unused)
        if keys.has_html:
            from structlat.io.spans.html_text import Page  # few exports need the HTML parser

            page = Page(entry.text)
            entry.text, items = page.text, [label_studio.in_page(page, item) for item in items]
        answer = record.get("answer")
        marks, entry.refused = self._marks(items, answer == "reject")
        if is_of_studio and not span_keys and not label_studio.is_annotated(record):
            return entry
        if row.is_annotated and answer not in _REFUSALS:
            entry.marks = marks
        return entry

    def _marks(self, items: list[object], all_rejected: bool) -> tuple[list[Mark], list[Mark]]:
        """Return the spans that were accepted, and those that were rejected."""
        accepted: list[Mark] = []
        refused: list[Mark] = []
        names = self.options.tag_names
        for item in items:
            marks = marks_of(item)
            if names:
                marks = [mark._replace(label=label_named(mark.label, names)) for mark in marks]
            if isinstance(item, dict) and item.get("answer") in _REFUSALS:
                self._unused["rejected spans"] += 1
                refused += marks
            elif not marks:
                self._unused["regions with no label"] += 1
            else:
                accepted += marks
        # A rejection of several spans at once does not say which of them is wrong.
        return accepted, refused + accepted if all_rejected and len(items) == 1 else refused

    def _place_marks(self) -> None:
        marked = [(entry, entry.marks) for entry in self.entries if entry.marks is not None]
        # `predict` counts code points, whatever the reference does.
        named = None if self.is_hypothesis and self._keys.has_guesses else self.options.offsets
        unit = named or self.usual_unit or find_unit(self.name, [(e.text, m) for e, m in marked])
        for entry, marks in marked:
            try:
                spans = place_spans(entry.text, marks, unit, unit_is_named=bool(named))
            except StructlatError as error:
                raise entry.row.fault(error) from None
            entry.document = Document(entry.text, spans, entry.row.name)

    def _tell_of_keys(self) -> None:
        keys, read = self._keys, self._keys_read
        text_key = self.options.text_key or keys.inferred_text_key
        unread = [
            k for k in keys.filled if k not in (*read, text_key) and keys.looks_like_labels(k)
        ]
        self.unread_keys = unread
        if (text_key and not self.options.text_key) or (
            not self.options.spans_key and read.keys() - USUAL_KEYS
        ):
            where = f"the text under {text_key!r} and " if text_key else ""
            note(
                f"{self.name}: read {where}the labels under {_quoted(read) or 'no key'}; "
                f"{option('text_key')} and {option('spans_key')} name other keys."
            )
        passed_over = list(filter(keys.holds_annotations, unread))
        if passed_over and not self.is_hypothesis and not self.options.spans_key:
            warn(
                f"{self.name}: did not use the spans under {_quoted(passed_over)}. To use them, "
                f"name every key that is wanted, as in {option('spans_key', [*read, *passed_over])}"
            )
            unread = [key for key in unread if key not in passed_over]
        unused = [f"the {'guesses under' if keys.is_guessed(k) else 'key'} {k!r}" for k in unread]
        unused += [f"{what} ({count:,})" for what, count in self._unused.items() if count]
        if unused:
            note(f"{self.name}: did not use {', '.join(unused):.400}.")

    def _warn_of_left_out(self) -> None:
        if left_out := [entry.row for entry in self.entries if not entry.document]:
            warn(
                f"left out {len(left_out):,} texts that were rejected, skipped or never annotated, "
                f"the first at {left_out[0].name}"
            )
        if len(left_out) == len(self.entries):
            raise InputError(self.name, "there are no annotated texts")

    def check_as_reference(self) -> None:
        """Refuse documents that nothing can be learned from, or scored against."""
        documents = self.documents
        check_reference(self.name, documents, self.unread_keys)
        if self.tool == _DOCCANO and (empty := sum(not document.spans for document in documents)):
            note(
                f"{self.name}: took the texts with no span ({empty:,}) as having no entities. "
                "doccano also exports texts that nobody has read, unless it is told to export only "
                "the approved ones."
            )


def why_no_spans(documents: Sequence[Document], unread_keys: Sequence[str]) -> str | None:
    if any(document.spans for document in documents):
        return None
    hint = "Is this the export with the annotations?"
    if unread_keys:
        hint = f"If spans are under {_quoted(unread_keys)}, name that key in {option('spans_key')}."
    return (
        f"none of the {len(documents):,} texts has a span. {hint} All spans need a start, an end "
        "and a label"
    )


def check_reference(name: str, documents: Sequence[Document], unread_keys: Sequence[str]) -> None:
    if cause := why_no_spans(documents, unread_keys) or why_spans_cut_words(documents):
        raise InputError(name, cause)


def _quoted(keys: Iterable[str]) -> str:
    return f"{', '.join(map(repr, keys)):.200}"


def _task_of(record: Record, text: str) -> Hashable | None:
    """Return what the rows that annotate one text share, in the tools that write several."""
    if label_studio.is_json_min(record):
        return (str(record["id"]), text) if "id" in record else None
    return (str(record["_input_hash"]), text) if "_input_hash" in record else None


def _add_pass(earlier: AnnotatedText, later: AnnotatedText) -> None:
    """Merge Prodigy's passes over a text. Where two speak of the same place, the later holds."""
    relabelled = {mark[:2] for mark in later.marks or ()}
    refused = {mark[:3] for mark in later.refused}
    if earlier.marks is not None or later.marks is not None:
        kept = [m for m in earlier.marks or () if m[:2] not in relabelled and m[:3] not in refused]
        earlier.marks = kept + (later.marks or [])
