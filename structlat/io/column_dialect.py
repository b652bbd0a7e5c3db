"""How the rows of a column file are split, told from comments, and written with labels."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from structlat.arguments import check_choice
from structlat.errors import InputError, warn
from structlat.io.sentences import Token, TokenColumns
from structlat.io.separators import SEPARATORS, SPACES, TAB, find_separator, split_csv
from structlat.io.text import Block, code_points, fields_of, text_of
from structlat.ragged import Array, concatenated_ranges, offsets_of

COLUMN_FORMATS = (*SEPARATORS, "conllu")
CONLLU_FIELDS = {"lemma": 2, "upos": 3, "xpos": 4, "feats": 5, "deprel": 7, "misc": 9}
_CONLLU_FORM, _CONLLU_WIDTH = 1, 10
_CONLLU_ID = re.compile(r"\d+([-.]\d+)?")
_COMMENT = re.compile(r"# ?[\w.-]+( \w+)? ?=|# new(doc|par)$")
_HEADER = re.compile(
    r"(word|token|form|text)s?\t(.*\t)?(label|tag|pos|upos|ner|chunk|class)s?", re.I
)
_LINE_WITH_HASH = re.compile(r"\n(#.*)")
# By separator: what makes splitting a whole block differ from splitting one row at a time.
_IRREGULAR = {SPACES: "\t\v\f\x1c\x1d\x1e\x1f", TAB: (" \t", "\t ", "\n ")}


@dataclass
class SentenceRows:
    """One sentence as the file has it."""

    lines: list[str] = field(default_factory=list)  # every line, tokens or not
    token_lines: list[int] = field(default_factory=list)  # the places of the tokens in `lines`
    rows: list[list[str]] = field(default_factory=list)  # the cells of each token
    first_line: int = 0


class Dialect:
    """How a file's rows are split: as `format` says, or else as its first lines look."""

    def __init__(
        self, name: str, head: Iterable[str], format: str | None, one_column_fits: bool
    ) -> None:
        self.name = name
        sample = [
            line.rstrip(TAB)
            for line in head
            if line.strip() and not (line.startswith("-DOCSTART-") or _COMMENT.match(line))
        ]
        tabbed = [line.split(TAB) for line in sample if TAB in line]
        if format is not None:
            check_choice("format", format, COLUMN_FORMATS)
        elif tabbed and len(tabbed[0]) == _CONLLU_WIDTH and _CONLLU_ID.fullmatch(tabbed[0][0]):
            format = "conllu"
        self.is_conllu = format == "conllu"
        if format is not None:
            self.separator = TAB if self.is_conllu else SEPARATORS[format]
        else:
            # A few words with commas in them are no sign of CSV.
            marks = "" if one_column_fits and len(sample) <= 3 else ";,"
            self.separator = find_separator(sample, marks, cells_hold_spaces=False)
        self._is_csv = self.separator not in (TAB, SPACES)
        # In tab-separated text a quote is a token, unless a spreadsheet has quoted every cell.
        self._is_quoted = bool(tabbed) and all(
            len(cell) > 1 and cell[0] == cell[-1] == '"' for row in tabbed for cell in row
        )
        self.width = _CONLLU_WIDTH if self.is_conllu else 0  # 0 until a token has been seen
        self._width_line = 0

    def _split(self, number: int, line: str) -> list[str]:
        if self.separator == SPACES:
            return line.split() if line.isascii() else fields_of(line)
        if self._is_csv or self._is_quoted:
            cells = split_csv(line, self.separator, self.name, number)
        else:
            cells = line.split(TAB)
        cells = [cell.strip(" ") for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def _is_token(self, line: str, cells: list[str]) -> bool:
        if self.is_conllu:  # 1-2 is a range of words, and 1.1 an empty node
            return not line.startswith("#") and not ("-" in cells[0] or "." in cells[0])
        if cells[0] == "#" and self.separator == SPACES:
            return not _COMMENT.match(line)
        return cells[0] != "-DOCSTART-" and not (len(cells) == 1 and line.startswith("# "))

    def is_blank(self, number: int, line: str) -> bool:
        return not self._split(number, line)

    def _is_header(self, cells: list[str]) -> bool:
        # POS in capitals is the Penn Treebank's tag for a possessive.
        return bool(_HEADER.fullmatch(TAB.join(cells))) and cells[-1] != "POS"

    def settle_width(self, block: Block) -> None:
        """Take the number of columns from the first token, if this block has it."""
        if self.width:
            return
        for number, line in block.lines():
            cells = self._split(number, line)
            if cells and not self._is_header(cells) and self._is_token(line, cells):
                self.width, self._width_line = len(cells), number
                return

    def label_column(self, conllu_field: str) -> int:
        return CONLLU_FIELDS[conllu_field] if self.is_conllu else -1

    # A row at a time.

    def sentences(self, block: Block) -> Iterator[SentenceRows]:
        sentence, width, width_line = SentenceRows(), self.width, self._width_line
        for number, line in block.lines():
            cells = self._split(number, line)
            if not cells:
                if sentence.lines:
                    yield sentence
                sentence = SentenceRows()
                continue
            if (not width or number < width_line) and self._is_header(cells):
                warn(f"{self.name}:{number}: skipped as a header: {line!r}")
                continue
            is_plain_token = cells[0][:1] not in "#-" and not self.is_conllu  # a quick test first
            if is_plain_token or self._is_token(line, cells):
                if len(cells) != width:
                    like = f", as on line {width_line}," if width_line else ""
                    cause = f"expected {width} columns{like} but found {len(cells)}"
                    raise InputError(self.name, cause, number)
                sentence.first_line = sentence.first_line or number
                sentence.token_lines.append(len(sentence.lines))
                sentence.rows.append(cells)
            sentence.lines.append(line)
        if sentence.lines:
            yield sentence

    def tokens(self, sentence: SentenceRows, columns: int) -> list[Token]:
        """Strings, or tuples of `columns` strings. Rows may have one more column, the label."""
        width = 1 if self.is_conllu else self.width
        if sentence.rows and width not in (columns, columns + 1):
            cause = (
                f"the model takes {columns} columns, or one more for the label, but found {width}"
            )
            raise InputError(self.name, cause, sentence.first_line)
        if columns > 1:
            return [tuple(row[:columns]) for row in sentence.rows]
        word_column = _CONLLU_FORM if self.is_conllu else 0
        return [row[word_column] for row in sentence.rows]

    def with_labels(
        self, sentence: SentenceRows, labels: Sequence[object], conllu_field: str
    ) -> list[str]:
        """The sentence's lines with the labels added, and a blank line."""
        lines = [*sentence.lines, ""]
        tokens = zip(sentence.token_lines, sentence.rows, map(str, labels), strict=True)
        for place, row, label in tokens:
            if self.is_conllu:
                column = CONLLU_FIELDS[conllu_field]
                lines[place] = TAB.join([*row[:column], label, *row[column + 1 :]])
            elif self._is_csv:
                text = io.StringIO()
                csv.writer(text, delimiter=self.separator, lineterminator="").writerow(
                    [*row, label]
                )
                lines[place] = text.getvalue()
            else:
                lines[place] = lines[place].rstrip(TAB) + self._gap_before_label + label
        return lines

    @property
    def _gap_before_label(self) -> str:
        return TAB if self.width == 1 else self.separator

    # A block at a time, which is quicker and leaves the GIL free for other threads.

    def table(self, block: Block) -> tuple[TokenColumns, Array] | None:
        """All the block's cells, and its sentences' spans. None unless that is sure to be right."""
        text = "\n" + block.text
        if not self.width or block.first_line < self._width_line or not self._is_regular(text):
            return None
        points = code_points(text)
        breaks = np.flatnonzero((points == ord(self.separator)) | (points == ord("\n")))
        is_line_end = points[breaks] == ord("\n")
        starts, ends = breaks[:-1] + 1, breaks[1:]
        is_cell = (starts < ends) | ~(is_line_end[:-1] & is_line_end[1:])  # not a blank line
        starts, ends, ends_row = starts[is_cell], ends[is_cell], is_line_end[1:][is_cell]
        if not len(starts) or len(starts) % self.width or (starts == ends).any():
            return None
        if (ends_row.reshape(-1, self.width) != (np.arange(self.width) == self.width - 1)).any():
            return None
        cells = TokenColumns.from_rows(points, starts, ends, self.width)
        after_blank_line = np.flatnonzero(cells.starts[0, 1:] > cells.ends[-1, :-1] + 1) + 1
        return cells, np.concatenate([[0], after_blank_line, [len(cells)]])

    def _is_regular(self, text: str) -> bool:
        """Whether every line is blank or a token, and one plain character parts its cells."""
        if self.is_conllu or self._is_csv or self._is_quoted:
            return False
        if any(mark in text for mark in ("-DOCSTART-", *_IRREGULAR[self.separator])):
            return False
        hashed = _LINE_WITH_HASH.findall(text)
        are_tokens = all(self._is_token(line, line.split(self.separator)) for line in hashed)
        return are_tokens and unicodedata.is_normalized("NFC", text)

    def table_with_labels(
        self, cells: TokenColumns, spans: Array, names: list[str], labels: Array
    ) -> str:
        """The rows, each with names[label] added, and a blank line after each sentence."""
        # Each row is two ranges of the text with these tails appended. A tail's second line feed
        # is taken only at the end of a sentence.
        tails = [f"{self._gap_before_label}{name}\n\n" for name in names]
        tail_starts = len(cells.points) + offsets_of(list(map(len, tails)))
        starts = np.stack([cells.starts[0], tail_starts[labels]], 1)
        ends = np.stack([cells.ends[-1], tail_starts[labels + 1] - 1], 1)
        ends[spans[1:] - 1, 1] += 1
        places, _ = concatenated_ranges(starts.ravel(), (ends - starts).ravel())
        return text_of(np.append(cells.points, code_points("".join(tails))).take(places))
