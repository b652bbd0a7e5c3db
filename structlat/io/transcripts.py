"""Transcripts: timed (.phn, .wrd, TextGrid, .lab) or plain (.txt, .lab, Sphinx, trn, Kaldi)."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from structlat.errors import InputError
from structlat.extras import optional
from structlat.io.text import PathLike, name_of, read_lines

_SENTENCE_MARKS = ("<s>", "</s>", "<sil>")
_TIME = re.compile(r"\d+([.,]\d*)?([eE][-+]?\d+)?")
_HTK_TICKS = 10_000_000


class Transcript(NamedTuple):
    tokens: list[str]
    times: list[tuple[float, float]] | None = None  # in seconds


def split_id(line: str) -> tuple[str, str] | None:
    """The text and the id of a line `text (id)`, as sclite and Sphinx write them."""
    text, opened, key = line.rstrip().removesuffix(")").rpartition("(")
    closed = line.rstrip().endswith(")") and opened and key.strip() and not text[-1:].strip()
    return (text.rstrip(), key.strip()) if closed else None


def _spoken(text: str) -> list[str]:
    return [token for token in text.split() if token not in _SENTENCE_MARKS]


def utterances(
    name: str, lines: Iterable[tuple[int, str]], format: str | None = None
) -> Iterator[tuple[int, str, str]]:
    """(line, id, text) of each utterance in a "trn" or "kaldi" file; by default, as it looks."""
    seen: dict[str, int] = {}
    for number, line in lines:
        if not line.strip() or line.startswith(";;"):
            continue
        parts = split_id(line)
        format = format or ("trn" if parts else "kaldi")
        if format == "kaldi":
            key, text = [*line.split(None, 1), ""][:2]
        elif parts:
            text, key = parts
        else:
            raise InputError(name, "expected the line to end with (id)", number)
        if seen.setdefault(key, number) != number:
            raise InputError(name, f"the id {key!r} is also on line {seen[key]}", number)
        yield number, key, text


def read_listing(path: PathLike, encoding: str | None) -> dict[str, Transcript]:
    found = utterances(name_of(path), read_lines(path, encoding))
    return {key: Transcript(_spoken(text)) for _, key, text in found}


def _timed(
    path: Path, rows: list[tuple[int, list[str]]], ticks: float, overlap: bool
) -> Transcript:
    """Rows of start, end and label, whose times count `ticks` a second."""
    tokens, times = [], [(0.0, 0.0)]
    for number, cells in rows:
        if len(cells) < 2 or not all(map(_TIME.fullmatch, cells[:2])):
            raise InputError(path, "expected a start, an end and a label", number)
        start, end = (float(cell.replace(",", ".")) / ticks for cell in cells[:2])
        if not start <= end < math.inf or (start < times[-1][1] - 1e-4 and not overlap):
            raise InputError(path, "the times run backward or overlap", number)
        if cells[2:]:
            tokens.append(cells[2])
            times.append((start, end))
    return Transcript(tokens, times[1:])


def _textgrid(path: Path, tier: str, encoding: str | None) -> Transcript | None:
    """None if it has only the other of the tiers `phones` and `words`."""
    textgrid = optional("praatio.textgrid", "speech")
    text = "".join(line + "\n" for _, line in read_lines(path, encoding))
    try:
        with tempfile.TemporaryDirectory() as folder:  # praatio reads only files
            Path(folder, "clean").write_text(text, "utf-8")
            grid = textgrid.openTextgrid(f"{folder}/clean", False, "silence", "rename")
    except Exception as error:  # its parser fails in many ways
        raise InputError(path, f"not a readable TextGrid ({error!s:.200})") from None
    # By name, in the singular.
    tiers = {
        t.name.strip().lower().rstrip("s"): t for t in grid.tiers if t.tierType == "IntervalTier"
    }
    if tier[:-1] in tiers:
        chosen = tiers[tier[:-1]]
    elif "phone" in tiers or "word" in tiers:
        return None
    elif len(tiers) == 1:
        [chosen] = tiers.values()
    else:
        raise InputError(path, f"no interval tier is named {tier!r}; found {list(grid.tierNames)}")
    entries = [entry for entry in chosen.entries if entry.label.strip()]
    tokens = [token for entry in entries for token in entry.label.split()]
    if len(tokens) != len(entries):  # some interval holds several tokens
        return Transcript(tokens)
    return Transcript(tokens, [(entry.start, entry.end) for entry in entries])


def read_transcript(path: Path, words: bool, rate: int, encoding: str | None) -> Transcript | None:
    """`rate` is that of the samples which .phn and .wrd files count."""
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return _textgrid(path, "words" if words else "phones", encoding)
    lines = [(number, line) for number, line in read_lines(path, encoding) if line.strip()]
    rows = [(number, line.split()) for number, line in lines]
    in_whole_numbers = all(cell.isdigit() for _, cells in rows for cell in cells[:2])
    if suffix in (".phn", ".wrd"):
        return _timed(path, rows, rate if in_whole_numbers else 1, overlap=suffix == ".wrd")
    timed = [cells for _, cells in rows if len(cells) > 2 and all(map(_TIME.fullmatch, cells[:2]))]
    if len(rows) == len(timed) == 1 and timed[0][1].isdigit() and int(timed[0][1]) > 999:
        return Transcript(timed[0][2:])  # TIMIT's .txt: first sample, last sample, text
    has_labels = not all(cells[-1].isdigit() for _, cells in rows)
    if len(rows) > 1 and 2 * len(timed) > len(rows) and has_labels:
        return _timed(path, rows, _HTK_TICKS if in_whole_numbers else 1, overlap=False)
    tokens = []
    for _, line in lines:
        text, key = split_id(line) or (line, None)
        tokens += _spoken(text if key == path.stem or "</s>" in line else line)
    return Transcript(tokens)
