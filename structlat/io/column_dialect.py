"""How the rows of a column file are split, told from comments, and written with labels."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, repeat
from typing import Any, NamedTuple

from structlat.errors import InputError, warn
from structlat.io.text import Block, fields_of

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
    """Sentences whose every line is a token."""

    lines: list[str]
    columns: list[list[str]]
    edges: list[int]  # of the sentences, from 0 to the number of lines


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
        """The block, split with no Python for each row; None unless that is sure to be right."""
        text, gap = "\n" + block.text, self.separator
        if self.conllu or self._quoted or gap in ",;" or block.first_line < self._width_line:
            return None
        if any(mark in text for mark in ("-DOCSTART-", *_IRREGULAR[gap])):
            return None
        if not all(self._is_token(line, line.split(gap)) for line in _HASHED.findall(text)):
            return None
        sentences = list(filter(None, text.strip("\n").split("\n\n")))
        lines = "\n".join(sentences).split("\n")
        cells = gap.join(lines).split(gap)
        if not all(cells) or set(map(str.count, lines, repeat(gap))) != {self.width - 1}:
            return None
        edges = [0, *accumulate(sentence.count("\n") + 1 for sentence in sentences)]
        return Table(lines, [cells[column :: self.width] for column in range(self.width)], edges)

    def table_with_labels(self, table: Table, labels: list[str]) -> str:
        pieces = ["", "\t" if self.width == 1 else self.separator, "", "\n"] * len(labels)
        pieces[0::4], pieces[2::4] = table.lines, labels
        for edge in table.edges[1:]:
            pieces[4 * edge - 1] = "\n\n"
        return "".join(pieces)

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
