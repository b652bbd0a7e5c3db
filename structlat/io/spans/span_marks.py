"""One span as a file writes it, before its offsets are matched with the text."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeGuard

from structlat.errors import StructlatError
from structlat.io.spans.documents import Span

Record = Mapping[str, object]

# Label Studio puts a region's list of labels under the name of the control's type.
STUDIO_LABEL_KEYS = "labels", "hypertextlabels", "htmllabels", "taxonomy"
_LABEL_KEYS = "label", *STUDIO_LABEL_KEYS, "entity_group", "entity_type", "entity", "type", "tag"
_OFFSET_KEYS = (
    ("start", "end"),
    ("start_offset", "end_offset"),
    ("startOffset", "endOffset"),
    ("start_char", "end_char"),
    ("begin", "end"),
)
_PART_OF_A_SPAN = re.compile("start|begin|offset|label|entity", re.I)
_TOO_LARGE = 10**18  # for NumPy's integers
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,18})(?:\.0)?")


class Mark(NamedTuple):
    start: int  # in the file's own unit
    end: int
    label: str
    quote: str = ""  # the text that the span says it has


def are_strings(items: Sequence[object]) -> TypeGuard[Sequence[str]]:
    try:
        "".join(items)  # type: ignore[arg-type]  # many times quicker than asking each
    except TypeError:
        return False
    return True


def whole_number(value: object) -> int | None:
    """Read an offset or a tag's number, which a data frame may have made into 3.0 or "3"."""
    if type(value) is int:
        return value if abs(value) < _TOO_LARGE else None
    match = _WHOLE_NUMBER.fullmatch(str(value))
    return int(match[1]) if match else None


def label_named(label: str, names: Sequence[str]) -> str:
    """Return the name that a numbered label stands for. Any other label stays as it is."""
    number = whole_number(label)
    return label if label in names or number is None else name_of_number(number, names)


def name_of_number(number: int, names: Sequence[str]) -> str:
    if not 0 <= number < len(names):
        raise StructlatError(f"the tag {number} is not among the {len(names)} that are named")
    return names[number]


@lru_cache(maxsize=1 << 12)
def _tidy_label(label: str) -> str:
    return unicodedata.normalize("NFC", " ".join(label.split()))


def labels_in(given: object) -> list[str] | None:
    """Read a label or a list of them, or return None. A taxonomy's path becomes `Place/Town`."""
    labels = []
    for label in given if isinstance(given, list) else [given]:
        if isinstance(label, list):
            label = "/".join(map(str, label))
        if not isinstance(label, (str, int)) or not (tidy := _tidy_label(str(label))):
            return None
        labels.append(tidy)
    return labels


def label_field(item: Record) -> object:
    for key in _LABEL_KEYS:
        if key in item:
            return item[key]
    return None


def _parsed(item: object) -> list[Mark] | None:
    start: object
    end: object
    quote: object = None
    if isinstance(item, (list, tuple)) and len(item) == 3:
        start, end, given = item
    elif isinstance(item, Span):
        start, end, given, quote = item.start, item.end, item.label, item.text
    elif isinstance(item, (dict, Mapping)):
        for start_key, end_key in _OFFSET_KEYS:  # noqa: B007
            if start_key in item:
                break
        start, end = item.get(start_key), item.get(end_key)
        given, quote = label_field(item), item.get("text")
    else:
        return None
    first, last, labels = whole_number(start), whole_number(end), labels_in(given)
    if first is None or last is None or labels is None:
        return None
    return [Mark(first, last, label, quote if isinstance(quote, str) else "") for label in labels]


def is_span(item: object) -> bool:
    # Three bare numbers are as likely to be a colour or a place.
    is_bare = isinstance(item, list | tuple) and not any(isinstance(x, str) for x in item)
    return not is_bare and _parsed(item) is not None


def resembles_span(item: object) -> bool:
    """Return whether this has a span's offsets or label, in a shape that cannot be read."""
    return isinstance(item, dict) and any(_PART_OF_A_SPAN.search(str(key)) for key in item)


def _plain_mark(item: object) -> Mark | None:
    """Return the mark of a span that needs no conversion, as nearly all do. This is for speed."""
    fields: Sequence[object]
    if type(item) is dict:
        label = item.get("label")
        if label is None and type(labels := item.get("labels")) is list and len(labels) == 1:
            label = labels[0]
        fields = item.get("start"), item.get("end"), label, item.get("text", "")
    elif type(item) is list and len(item) == 3:
        fields = *item, ""
    elif type(item) is Span:
        fields = item.start, item.end, item.label, item.text
    else:
        return None
    start, end, label, quote = fields
    if type(start) is int and type(end) is int and type(label) is str and type(quote) is str:
        label = _tidy_label(label)
        return Mark(start, end, label, quote) if label and 0 <= start < end < _TOO_LARGE else None
    return None


def marks_of(item: object) -> list[Mark]:
    """Return a mark for each of the span's labels."""
    if mark := _plain_mark(item):
        return [mark]
    if (marks := _parsed(item)) is None:
        raise StructlatError(f"a span needs a start, an end and a label, unlike {item!r:.100}")
    return marks
