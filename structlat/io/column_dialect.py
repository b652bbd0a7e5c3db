"""How the rows of a column file are split, told from comments, and written with labels."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from structlat.errors import InputError, warn
from structlat.io.text import Block, code_points, fields_of
from structlat.ragged import Array, offsets_of, spread

CONLLU_FIELDS = {"lemma": 2, "upos": 3, "xpos": 4, "feats": 5, "deprel": 7, "misc": 9}
_CONLLU_ID = re.compile(r"\d+([-.]\d+)?")
_COMMENT = re.compile(r"# ?[\w.-]+( \w+)? ?=|# new(doc|par)$")
_HEADER = re.compile(
    r"(word|token|form|text)s?\t(.*\t)?(label|tag|pos|upos|ner|chunk|class)s?", re.I
)
_HASHED = re.compile(r"\n(#.*)")
# By separator: what makes a plain split differ from that of one row at a time.
_IRREGULAR = {" ": "\t\v\f\x1c\x1d\x1e\x1f", "\t": (" \t", "\t ", "\n ")}


@dataclass
class Sentence:
    lines: list[str] = field(default_factory=list)  # every line, tokens or not
    places: list[int] = field(default_factory=list)  # of the tokens in `lines`
    rows: list[list[str]] = field(default_factory=list)
    first_line: int = 0


class Table(NamedTuple):
    """Sentences whose every line is a token, as places in their text."""

    text: str
    points: Array  # its code points
    starts: Array  # (columns, tokens)
    ends: Array
    spans: Array  # of the sentences


class Dialect:
    """How a file's rows are split, which its first rows settle."""

    def __init__(self, name: str, head: Iterable[tuple[int, str]], single: bool) -> None:
        """With `single`, rows may have one column, so a comma alone does not make them CSV."""
        self.name = name
        sample = [
            line.rstrip("\t")
            for _, line in head
            if line.strip() and not (line.startswith("-DOCSTART-") or _COMMENT.match(line))
        ]
        tabbed = [line.split("\t") for line in sample if "\t" in line]
        self.conllu = (
            bool(tabbed) and len(tabbed[0]) == 10 and bool(_CONLLU_ID.fullmatch(tabbed[0][0]))
        )
        self.separator = "\t" if self.conllu or 2 * len(tabbed) > len(sample) else " "
        # In tab-separated text a quote is a token, unless a spreadsheet has quoted every cell.
        self._quoted = bool(tabbed) and all(
            len(c) > 1 and c[0] == c[-1] == '"' for row in tabbed for c in row
        )
        for mark in ",;" if self.separator == " " else "":
            share = sum(mark in line for line in sample) / max(len(sample), 1)
            spaced = sum(" " in line for line in sample) / max(len(sample), 1)
            if share > max(0.9, spaced) and (len(sample) > 3 or not single):
                self.separator = mark
        self.width, self._width_line = 10 if self.conllu else 0, 0

    def _split(self, number: int, line: str) -> list[str]:
        if self.separator == " ":
            return line.split() if line.isascii() else fields_of(line)
        if self.separator == "\t" and not self._quoted:
            cells = line.split("\t")
        else:
            try:
                cells = next(csv.reader([line], delimiter=self.separator), [])
            except csv.Error as error:
                raise InputError(self.name, f"not a row of CSV ({error})", number) from None
        cells = [cell.strip(" ") for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def _is_token(self, line: str, cells: list[str]) -> bool:
        if self.conllu:
            return not line.startswith("#") and not ("-" in cells[0] or "." in cells[0])
        if cells[0] == "#" and self.separator == " ":
            return not _COMMENT.match(line)
        return cells[0] != "-DOCSTART-" and not (len(cells) == 1 and line.startswith("# "))

    def is_blank(self, number: int, line: str) -> bool:
        return not self._split(number, line)

    def _is_header(self, cells: list[str]) -> bool:
        return bool(_HEADER.fullmatch("\t".join(cells))) and cells[-1] != "POS"

    def settle_width(self, block: Block) -> None:
        """Take the number of columns from the first token, if this block has it."""
        for number, line in [] if self.width else block.lines():
            cells = self._split(number, line)
            if cells and not self._is_header(cells) and self._is_token(line, cells):
                self.width, self._width_line = len(cells), number
                return

    def table(self, block: Block) -> Table | None:
        """The block, split with no Python for each row; None unless that is sure to be right.

        That is quicker, and leaves the GIL free for other threads.
        """
        text, gap = "\n" + block.text, self.separator
        if self.conllu or self._quoted or gap in ",;" or block.first_line < self._width_line:
            return None
        if any(mark in text for mark in ("-DOCSTART-", *_IRREGULAR[gap])):
            return None
        if not all(self._is_token(line, line.split(gap)) for line in _HASHED.findall(text)):
            return None
        if not unicodedata.is_normalized("NFC", text):
            return None
        points = code_points(text)
        breaks = np.flatnonzero((points == ord(gap)) | (points == ord("\n")))
        starts, ends, closing = breaks[:-1] + 1, breaks[1:], points[breaks] == ord("\n")
        filled = (starts < ends) | ~(closing[:-1] & closing[1:])
        starts, ends, closing = starts[filled], ends[filled], closing[1:][filled]
        if not self.width or not len(starts) or len(starts) % self.width or (starts == ends).any():
            return None
        if (closing.reshape(-1, self.width) != (np.arange(self.width) == self.width - 1)).any():
            return None
        starts, ends = (places.reshape(-1, self.width).T.copy() for places in (starts, ends))
        seams = np.flatnonzero(starts[0, 1:] > ends[-1, :-1] + 1) + 1
        return Table(text, points, starts, ends, np.concatenate([[0], seams, [len(starts[0])]]))

    def columns(self, table: Table) -> list[list[str]]:
        cells = list(filter(None, table.text.replace("\n", self.separator).split(self.separator)))
        return [cells[column :: self.width] for column in range(self.width)]

    def table_with_labels(self, table: Table, names: list[str], labels: Array) -> str:
        """The rows, each with names[label] added, and a blank line after each sentence."""
        gap = "\t" if self.width == 1 else self.separator
        tails = [f"{gap}{name}\n\n" for name in names]
        edges = len(table.points) + offsets_of(list(map(len, tails)))
        starts = np.stack([table.starts[0], edges[labels]], 1)
        ends = np.stack([table.ends[-1], edges[labels + 1] - 1], 1)
        ends[table.spans[1:] - 1, 1] += 1
        places, _ = spread(starts.ravel(), (ends - starts).ravel())
        points = np.append(table.points, code_points("".join(tails))).take(places)
        return points.tobytes().decode("utf-32-le", "surrogatepass")

    def sentences(self, block: Block) -> Iterator[Sentence]:
        sentence, width, width_line = Sentence(), self.width, self._width_line
        for number, line in block.lines():
            cells = self._split(number, line)
            if not cells:
                if sentence.lines:
                    yield sentence
                sentence = Sentence()
                continue
            if (not width or number < width_line) and self._is_header(cells):
                warn(f"{self.name}:{number}: skipped as a header: {line!r}")
                continue
            if (cells[0][:1] not in "#-" and not self.conllu) or self._is_token(line, cells):
                if len(cells) != width:
                    like = f", as on line {width_line}," if width_line else ""
                    cause = f"expected {width} columns{like} but found {len(cells)}"
                    raise InputError(self.name, cause, number)
                sentence.first_line = sentence.first_line or number
                sentence.places.append(len(sentence.lines))
                sentence.rows.append(cells)
            sentence.lines.append(line)
        if sentence.lines:
            yield sentence

    def tokens(self, sentence: Sentence, columns: int) -> list[Any]:
        """Strings, or tuples of `columns` strings. Rows may have one more column, the label."""
        width = 1 if self.conllu or not sentence.rows else len(sentence.rows[0])
        if sentence.rows and width not in (columns, columns + 1):
            cause = (
                f"the model takes {columns} columns, or one more for the label, but found {width}"
            )
            raise InputError(self.name, cause, sentence.first_line)
        if columns == 1:
            return [row[self.conllu] for row in sentence.rows]
        return [tuple(row[:columns]) for row in sentence.rows]

    def with_labels(self, sentence: Sentence, labels: list[Any], conllu_field: str) -> list[str]:
        """The sentence's lines with the labels added, and a blank line."""
        lines = [*sentence.lines, ""]
        for place, row, label in zip(sentence.places, sentence.rows, map(str, labels), strict=True):
            if self.conllu:
                at = CONLLU_FIELDS[conllu_field]
                lines[place] = "\t".join([*row[:at], label, *row[at + 1 :]])
            elif self.separator in ",;":
                csv.writer(
                    text := io.StringIO(), delimiter=self.separator, lineterminator=""
                ).writerow([*row, label])
                lines[place] = text.getvalue()
            else:
                lines[place] = (
                    lines[place].rstrip("\t") + ("\t" if len(row) == 1 else self.separator) + label
                )
        return lines
