"""What is particular to Label Studio's exports."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from structlat.errors import StructlatError
from structlat.io.spans.span_marks import STUDIO_LABEL_KEYS, Record, label_field, whole_number
from structlat.io.spans.span_offsets import has_quote

if TYPE_CHECKING:
    from structlat.io.spans.html_text import Page

OTHER_ANNOTATIONS = "other annotations of the same task"
_NOT_AN_EXPORT = "these annotations are not as Label Studio exports them"
_TASK_LISTS = "annotations", "completions", "predictions", "drafts"
_ADDRESS = re.compile(r"/data/(upload|local-files)/.*|(https?|s3|gs|azure-blob|file)://\S+")


def is_task(record: Record) -> bool:
    """Return whether this is a task of the full JSON export, or of a file to import."""
    return isinstance(record.get("data"), dict) and (
        "text" not in record or "annotations" in record or "completions" in record
    )


def is_json_min(record: Record) -> bool:
    return "annotation_id" in record and "annotator" in record


def is_region(item: object) -> bool:
    if isinstance(item, dict) and "start" in item:
        for key in STUDIO_LABEL_KEYS:
            if isinstance(item.get(key), list):
                return True
    return False


def is_html_region(item: object) -> bool:
    return isinstance(item, dict) and "startOffset" in item and isinstance(item.get("start"), str)


def is_annotated(row: Record) -> bool:
    return row["annotation_id"] not in (None, "") and not row.get("was_cancelled")


def is_later(row: Record, other: Record) -> bool:
    """Return whether `row` is the newer annotation, by its id, since JSON-MIN has no order."""
    first, second = (whole_number(x["annotation_id"]) or 0 for x in (row, other))
    return first >= second


def as_json_min(task: Record, unused: Counter[str]) -> Record:
    """Flatten a task as JSON-MIN does: its data, and each control's regions under its name.

    The annotation is the one that is marked as the truth, or else the last. `unused` counts the
    other kinds of result.
    """
    data = task["data"]
    assert isinstance(data, dict)
    row = {key: value for key, value in data.items() if not isinstance(value, list)}
    if "text" not in task and not any(isinstance(value, str) for value in row.values()):
        raise StructlatError(f"the task's data has no text, only {data!r:.60}")
    for key, value in task.items():  # `predict` adds such fields
        if key == "text" or (isinstance(value, list) and key not in _TASK_LISTS):
            row[key] = value
    for key in ("predictions", "drafts"):
        if task.get(key):
            unused[key] += 1
    annotations = task.get("annotations") or task.get("completions") or []
    if not isinstance(annotations, list):
        raise StructlatError(_NOT_AN_EXPORT)
    try:
        done = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
        if done:
            chosen = done[0]
            if len(annotations) > 1:
                chosen = max(reversed(done), key=lambda a: bool(a.get("ground_truth")))
                unused[OTHER_ANNOTATIONS] += len(done) - 1
                unused["skipped annotations"] += len(annotations) - len(done)
            row |= _regions_by_control(chosen["result"], unused)
        elif "annotations" not in task and "spans" in row:
            return row
    except (AttributeError, KeyError, TypeError):
        raise StructlatError(_NOT_AN_EXPORT) from None
    row["annotator"], row["annotation_id"] = None, 0 if done else None
    return row


def _regions_by_control(results: Sequence[Record], unused: Counter[str]) -> dict[str, list[object]]:
    regions: dict[str, list[object]] = {}
    for result in results:
        if is_region(result.get("value")):
            regions.setdefault(str(result.get("from_name", "label")), []).append(result["value"])
        else:
            unused[f"results of the type {result.get('type')!r:.40}"] += 1
    return regions


def without_details(items: list[object], unused: Counter[str]) -> list[object]:
    """Leave out a taxonomy that only describes a region which another control has labelled."""
    regions = [item for item in items if isinstance(item, dict)]
    if not any("taxonomy" in region for region in regions):
        return items

    def place(region: Record) -> str:
        return str([region.get(key) for key in ("start", "end", "startOffset", "endOffset")])

    labelled = {place(r) for r in regions if "taxonomy" not in r and label_field(r)}
    kept: list[object] = [r for r in regions if "taxonomy" not in r or place(r) not in labelled]
    unused["taxonomies of labelled regions"] += len(items) - len(kept)
    return kept


def check_is_not_address(text: str, items: Sequence[object]) -> None:
    """Refuse a task that holds only the place of its text, unless that itself was annotated."""
    if not _ADDRESS.fullmatch(text):
        return
    quotes = [item.get("text") for item in items if isinstance(item, dict)]
    if not all(isinstance(quote, str) and quote in text for quote in quotes):
        raise StructlatError(
            f"the text is only an address, {text!r:.80}: Label Studio leaves the texts out of the "
            'export of a project with valueType="url". Put the contents of each file in place of '
            "its address"
        )


def in_page(page: "Page", item: object) -> object:
    """Give a region of HTML, which has two XPaths, its offsets in the page's text."""
    if not is_html_region(item):
        return item
    assert isinstance(item, dict)
    quote = item["text"] if isinstance(item.get("text"), str) else ""
    first, last = page.extent_of(item["start"]), page.extent_of(str(item.get("end")))
    offsets = whole_number(item["startOffset"]), whole_number(item.get("endOffset"))
    if first and last and offsets[0] is not None and offsets[1] is not None:
        start, end = first.start + offsets[0], last.start + offsets[1]
        if has_quote(page.text[start:end], quote):
            return item | {"start": start, "end": end}
        # The browser counted each emoji as two, so the quote starts a little sooner.
        if (start := page.text.rfind(quote, first.start, min(start + len(quote), last.stop))) >= 0:
            return item | {"start": start, "end": start + len(quote)}
    # A browser may mend a page in ways that the parser does not.
    if quote and page.text.count(quote) == 1:
        start = page.text.index(quote)
        return item | {"start": start, "end": start + len(quote)}
    raise StructlatError(f"the page has no text {quote!r:.40} at {item['start']!r:.80}")
