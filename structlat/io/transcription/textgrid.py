"""Reading and writing Praat's TextGrid, in its long or short text form.

By Praat's manual, the content is the file's free-standing numbers, quoted strings and <flags>, in
order. All else, such as `xmin =` and `item [1]:`, is a comment.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from structlat.errors import InputError
from structlat.extras import optional
from structlat.io.atomic import replacing
from structlat.io.text import PathLike, read_blocks
from structlat.ragged import Seconds

_TOKEN = re.compile(r'"[^"]*(?:""[^"]*)*"|!.*|\[[^\[\]\n"]*\]|[^\s"=]+')
_KINDS = {
    "a number": re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?"),
    "a quoted text": re.compile(r'".*"', re.S),
    "a flag": re.compile(r"<\w+>"),
}


class Interval(NamedTuple):
    start: Seconds
    end: Seconds
    label: str


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]
    has_points: bool = False  # each is then an interval that ends where it starts


class _Values:
    def __init__(self, path: PathLike, text: str) -> None:
        self._path, self._text = path, text
        self._values = (
            (kind, token)
            for token in _TOKEN.finditer(text)
            for kind, pattern in _KINDS.items()
            if pattern.fullmatch(token[0])
        )
        self._place = 0

    def error(self, cause: str) -> InputError:
        line = self._text.count("\n", 0, self._place) + 1
        return InputError(self._path, f"not a readable TextGrid: {cause}", line)

    def take(self, wanted: str | None) -> str:
        """Return the next value, which must be of this kind. None stands for the file's end."""
        kind, token = next(self._values, (None, None))
        self._place = token.start() if token else max(len(self._text) - 1, 0)
        if kind != wanted:
            found = repr(token[0][:40]) if token else "the end of the file"
            raise self.error(f"expected {wanted or 'no more intervals'} but found {found}")
        return token[0] if token else ""

    def number(self) -> float:
        return float(self.take("a number").replace(",", "."))

    def count(self) -> int:
        if not 0 <= (value := self.number()) < 1e9 or value % 1:
            raise self.error(f"expected a count but found {value:g}")
        return int(value)

    def string(self) -> str:
        return self.take("a quoted text")[1:-1].replace('""', '"')

    def interval(self) -> Interval:
        interval = Interval(self.number(), self.number(), self.string())
        if not -1e9 < interval.start <= interval.end < 1e9:
            raise self.error("an interval ends before it starts")
        return interval

    def point(self) -> Interval:
        time = self.number()
        return Interval(time, time, self.string())


def read_tiers(path: PathLike, encoding: str | None) -> list[Tier]:
    values = _Values(path, "".join(block.text for block in read_blocks(path, encoding)))
    if not values.string().startswith("ooTextFile") or values.string() != "TextGrid":
        raise values.error('in Praat, choose "Save as text file"')
    values.number(), values.number()  # the start and end of the whole
    tiers = []
    for _ in range(values.count() if values.take("a flag") == "<exists>" else 0):
        kind, name = values.string(), values.string()
        values.number(), values.number()
        read = values.interval if kind == "IntervalTier" else values.point
        tiers.append(Tier(name, [read() for _ in range(values.count())], kind != "IntervalTier"))
    values.take(None)
    return tiers


def write_tiers(path: PathLike, tiers: Iterable[Tier], duration: float) -> None:
    """Write a TextGrid. Gaps become empty intervals, and a repeated name gets "(original)"."""
    praat, tiers = optional("praatio.textgrid", "speech"), list(tiers)
    edges = [0.0, duration, *(time for tier in tiers for i in tier.intervals for time in i[:2])]
    start, end = min(edges), max(edges)
    grid = praat.Textgrid()
    for name, intervals, has_points in tiers:
        while name in grid.tierNames:
            name += " (original)"
        if has_points:
            grid.addTier(praat.PointTier(name, [(i.start, i.label) for i in intervals], start, end))
            continue
        entries, reached = [], start
        for interval in sorted(intervals):  # praatio refuses overlaps and empty spans
            if interval.label and interval.end > reached and interval.end > interval.start:
                entries.append((max(interval.start, reached), interval.end, interval.label))
                reached = interval.end
        grid.addTier(praat.IntervalTier(name, entries, start, end))
    with replacing(path, durable=False) as draft:
        grid.save(str(draft), "long_textgrid", includeBlankSpaces=True)
