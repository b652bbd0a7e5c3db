"""brat's standoff files: each text in NAME.txt, and its annotations in NAME.ann."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from structlat.errors import InputError, note, warn
from structlat.io.folders import Folder, name_some
from structlat.io.spans.span_format import partner_file
from structlat.io.spans.span_records import FileRecord
from structlat.io.text import PathLike, read_lines, read_text

_TEXT_BOUND = re.compile(r"T\S*\s+(\S+) (\d{1,18} \d{1,18}(?:; ?\d{1,18} \d{1,18})*)(?:\s(.*))?")
_OTHER_LINE = re.compile(r"([REAMN#])\d\S*\t|(\*)\t")
_OTHER_KINDS = {
    "R": "relations",
    "*": "relations",
    "E": "events",
    "A": "attributes",
    "M": "attributes",
    "N": "normalisations",
    "#": "notes",
}


def _list_files(path: PathLike) -> list[Path]:
    """Return a folder's files, or a file with its partner. Each .ann must have its text."""
    if os.path.isdir(path):
        folder = Folder(path, lambda error: warn(f"not read: {error}"))
        files = [Path(file.path) for file in folder.files]
    elif Path(path).suffix.lower() in (".ann", ".txt"):
        files = [partner_file(Path(path), suffix) for suffix in (".ann", ".txt")]
    else:
        raise InputError(path, "for brat, give an .ann file or a folder")
    for file in files:
        if file.suffix.lower() == ".ann" and not (text := partner_file(file, ".txt")).is_file():
            cause = f"its text, {text.name}, is not beside it"
            raise InputError(file, cause if file.exists() else "No such file or directory")
    return files


def read_rows(path: PathLike, encoding: str | None) -> Iterator[FileRecord]:
    """Yield a record for each text, in the order of their names."""
    files = _list_files(path)
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    unused, without_spans, split = Counter[str](), 0, Counter[str]()
    for text_file in texts:
        text, annotations = "".join(read_text(text_file, encoding)), partner_file(text_file, ".ann")
        record = {"file": os.fspath(text_file), "text": text}
        if not annotations.is_file():
            yield FileRecord(os.fspath(text_file), None, None, record, is_annotated=False)
            continue
        spans = list(_read_spans(annotations, text, encoding, unused, split))
        without_spans += not spans
        yield FileRecord(os.fspath(annotations), None, None, {**record, "spans": spans})
    parts = [f"read {len(texts):,} {'text' if len(texts) == 1 else 'texts'} in brat's format"]
    if without_spans:
        parts.append(f"took the {without_spans:,} whose .ann has no span as having no entities")
    if unused:
        parts.append("did not use " + ", ".join(f"{kind} ({n:,})" for kind, n in unused.items()))
    if others := [file.name for file in files if file.suffix.lower() not in (".ann", ".txt")]:
        parts.append(f"passed over the other files ({len(others):,}: {name_some(others)})")
    note(f"{os.fspath(path)}: {'; '.join(parts)}.")
    if split:
        warn(
            f"{split.total():,} spans are in fragments with words between them, the first in "
            f"{next(iter(split))}. Each fragment was read as a span of its own"
        )


def _read_spans(
    path: Path, text: str, encoding: str | None, unused: Counter[str], split: Counter[str]
) -> Iterator[dict[str, object]]:
    with open(partner_file(path, ".txt"), "rb") as file:
        has_mark = file.read(3) == codecs.BOM_UTF8
    for number, line in read_lines(path, encoding):
        if other := _OTHER_LINE.match(line):
            unused[_OTHER_KINDS[other[1] or other[2]]] += 1
        elif match := _TEXT_BOUND.fullmatch(line):
            label, quote = match[1], (match[3] or "").rstrip("\t")
            places = [tuple(map(int, part.split())) for part in match[2].split(";")]
            # brat counts a byte-order mark as a character, and `text` is without it.
            if has_mark and not text.startswith(quote.partition(" ")[0], places[0][0]):
                places = [(start - 1, end - 1) for start, end in places]
            # brat cuts a span at each line break, so such fragments are one span.
            if all(a[1] <= b[0] and not text[a[1] : b[0]].strip() for a, b in pairwise(places)):
                yield {"start": places[0][0], "end": places[-1][1], "label": label, "text": quote}
            else:
                split[os.fspath(path)] += 1
                yield from ({"start": start, "end": end, "label": label} for start, end in places)
        elif line.strip():
            cause = f"expected a line such as 'T1<tab>PER 0 3<tab>Ada', not {line!r:.60}"
            raise InputError(path, cause, number)
