"""Files with a timed label on each line, as TIMIT, HTK, Audacity and ESPS write them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from structlat.errors import InputError
from structlat.io.text import NumberedLine, PathLike
from structlat.io.transcription.turns import LATEST_TIME, TIME_TOLERANCE
from structlat.ragged import Seconds

HTK_TICKS = 10_000_000  # in a second
TIME = re.compile(r"(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?", re.A)
SCORE = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.A)
_HTK_NAME = re.compile(r'"(?:[^"\\]|\\.)*"(?!\S)|\S+')
_HTK_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")


class TimedLabel(NamedTuple):
    line: int
    start: Seconds | None
    end: Seconds | None
    text: str


def as_time(text: str) -> float:
    return float(text.replace(",", "."))


def check_order(path: PathLike, labels: Sequence[TimedLabel], may_overlap: bool) -> None:
    previous_end = 0.0
    for line, start, end, _ in labels:
        if start is not None and end is not None:
            if max(start, end) > LATEST_TIME:
                raise InputError(path, "the time is out of range", line)
            if end < start or (start < previous_end - TIME_TOLERANCE and not may_overlap):
                raise InputError(path, "the times run backward or overlap", line)
            previous_end = end


def start_end_labels(
    path: PathLike, lines: Sequence[NumberedLine], ticks: float
) -> list[TimedLabel]:
    """Read lines of a start, an end and a label, whose times count `ticks` a second."""
    labels = []
    for number, line in lines:
        cells = line.split()
        if cells[0] == "\\":  # Audacity's range of frequencies, for the label above
            continue
        if len(cells) < 2 or not all(map(TIME.fullmatch, cells[:2])):
            raise InputError(path, "expected a start, an end and a label", number)
        words = cells[2:]
        is_in_one_cell = " ".join(words) == line.rpartition("\t")[2].strip()  # as Audacity has it
        if len(words) == 2 and not is_in_one_cell and re.fullmatch(r"-[\d.]+|\d*\.\d+", words[1]):
            words.pop()  # a score
        start, end = (as_time(cell) / ticks for cell in cells[:2])
        labels.append(TimedLabel(number, start, end, " ".join(words)))
    return labels


def esps_labels(path: PathLike, lines: Sequence[NumberedLine]) -> list[TimedLabel]:
    """Read lines of an end in seconds, a colour and a label, after a header that ends in `#`."""
    texts = [line.strip() for _, line in lines]
    labels, start = [], 0.0
    for number, line in lines[texts.index("#") + 1 if "#" in texts else 0 :]:
        end, _, text = [*line.split(None, 2), "", ""][:3]
        if not TIME.fullmatch(end):
            raise InputError(path, "expected an end, a colour and a label", number)
        labels.append(TimedLabel(number, start, as_time(end), text.partition(";")[0]))
        start = as_time(end)
    return labels


def htk_labels(
    lines: Sequence[NumberedLine], top_level: bool, duration: Seconds | None
) -> list[TimedLabel]:
    """Read the HTK Book's lines: `[start [end]] name [score] {auxname [auxscore]}`.

    Further names belong to higher levels, such as the word that a phone begins. `///` starts an
    alternative transcription, and only the first is read. Without an end, a label runs to the next.
    """
    rows: list[tuple[TimedLabel, list[str]]] = []
    for number, line in lines:
        if line.strip() == "///":
            break
        cells, times = _HTK_NAME.findall(line), list[float | None]()
        while len(times) < 2 and len(cells) > 1 and cells[0].isascii() and cells[0].isdigit():
            times.append(float(cells.pop(0)) / HTK_TICKS)
        names: list[str] = []
        follows_name = False
        for cell in cells:
            follows_name = not (follows_name and SCORE.fullmatch(cell))
            if follows_name:
                names.append(_unescaped(cell))
        start, end = [*times, None, None][:2]
        rows.append((TimedLabel(number, start, end, ""), names))
    level = max((len(names) for _, names in rows), default=1) - 1 if top_level else 0
    labels: list[TimedLabel] = []
    for index, (row, names) in enumerate(rows):
        end = row.end
        if end is None and row.start is not None:
            is_last = index + 1 == len(rows)
            end = max(duration or 0, row.start) if is_last else rows[index + 1][0].start
        if len(names) > level:
            labels.append(row._replace(end=end, text=names[level]))
        elif labels:  # a further phone of the word
            labels[-1] = labels[-1]._replace(end=end)
    return labels


def _unescaped(name: str) -> str:
    """Undo HTK's quoting of a name, and its octal escapes for the bytes outside ASCII."""
    if len(name) > 1 and name[0] == name[-1] == '"':
        name = name[1:-1]
    if "\\" not in name:
        return name
    raw = _HTK_ESCAPE.sub(
        lambda m: bytes([int(m[1], 8)]) if len(m[1]) == 3 else m[1], name.encode()
    )
    return raw.decode(errors="backslashreplace")
