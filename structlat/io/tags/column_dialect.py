"""How the rows of a column file are split, told from comments, and written with labels."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from structlat.arguments import check_choice
from structlat.errors import InputError, StructlatError, option, warn
from structlat.io.formats import COLUMN_FORMATS, CONLLU_FIELDS
from structlat.io.separators import (
    SEPARATOR_HINT,
    SEPARATORS,
    SPACES,
    TAB,
    as_text_cell,
    find_separator,
    format_of,
    from_text_cell,
    split_csv,
)
from structlat.io.tags.column_checks import ENOUGH_TOKENS
from structlat.io.tags.sentence_column import (
    SENTENCE_HEADER,
    SentenceColumn,
    counts_tokens,
    find_sentence_column,
)
from structlat.io.tags.sentences import Token, TokenColumns
from structlat.io.text import Block, code_points, fields_of, text_of
from structlat.ragged import Ints

_CONLLU_FORM, _CONLLU_WIDTH = 1, 10
_CONLLU_ID = re.compile(r"\d+([-.]\d+)?")
_COMMENT = re.compile(r"# ?[\w.-]+( \w+)? ?=|# new(doc|par)$|# id \S+(\t|$)")
_WORD_COLUMN = re.compile(r"(word|token|form|text)s?", re.I)
_ID_COLUMN = rf"({SENTENCE_HEADER.pattern}|(\w+[ _])?(id|idx|index)|unnamed: 0|)\t"
_HEADER = re.compile(
    rf"({_ID_COLUMN})*{_WORD_COLUMN.pattern}\t(.*\t)?(label|tag|pos|upos|ner|chunk|class)(_tag)?s?"
    rf"|({SENTENCE_HEADER.pattern}\t{_WORD_COLUMN.pattern}|"
    rf"{_WORD_COLUMN.pattern}\t(label|tag)s?\t{SENTENCE_HEADER.pattern})(\t.*)?",
    re.I,
)
_PLACEHOLDERS = {"-X-", "_", "-", "*"}
_HASHTAG = re.compile(r"#\w+")
# By separator: what makes splitting a whole block differ from splitting one row at a time.
_IRREGULAR = {SPACES: "\t\v\f\x1c\x1d\x1e\x1f", TAB: (" \t", "\t ", "\n ")}


class ColumnOptions(NamedTuple):
    """How to read a column file. Whatever is None is taken from how the file looks."""

    encoding: str | None = None
    format: str | None = None
    header: bool | None = None  # whether the first row names the columns
    comments: bool | None = None  # whether lines that start with # are comments
    columns: Sequence[int] | None = None  # those to use, counted from 1, with the label last


@dataclass
class SentenceRows:
    """One sentence as the file has it."""

    lines: list[str] = field(default_factory=list)  # every line, tokens or not
    token_lines: list[int] = field(default_factory=list)  # the places of the tokens in `lines`
    rows: list[list[str]] = field(default_factory=list)  # the cells of each token
    line_numbers: list[int] = field(default_factory=list)  # of each token, in the file

    @property
    def first_line(self) -> int:
        return self.line_numbers[0]


class Dialect:
    """How a file's rows are split: as the options say, or else as its first lines look."""

    def __init__(
        self, name: str, head: Sequence[str], options: ColumnOptions, one_column_fits: bool
    ) -> None:
        self.name, self._options, format = name, options, options.format
        if options.columns is not None and min(options.columns, default=0) < 1:
            raise StructlatError(f"columns are counted from 1, so not {list(options.columns)}")
        hint = SEPARATOR_HINT.fullmatch(head[0]) if head else None
        self._skipped_lines = {1} if hint else set()
        filled = [
            line.rstrip(TAB)
            for line in head[bool(hint) :]
            if line.strip() and not line.startswith("-DOCSTART-")
        ]
        sample = [line for line in filled if not line.startswith("#")] or filled
        tabbed = [line.split(TAB) for line in sample if TAB in line]
        if format is not None:
            check_choice("format", format, COLUMN_FORMATS)
        elif hint:
            format = format_of(hint[1])
        elif tabbed and len(tabbed[0]) == _CONLLU_WIDTH and _CONLLU_ID.fullmatch(tabbed[0][0]):
            format = "conllu"
        else:
            # A few words with commas in them are no sign of CSV.
            marks = "" if one_column_fits and len(sample) <= 3 else ";,"
            format = format_of(find_separator(sample, marks, cells_hold_spaces=False))
        self.format, self.is_conllu = format, format == "conllu"
        if self.is_conllu and options.columns:
            cure = f"choose its label by {option('field')}, or pass {option('format', 'tsv')}"
            raise InputError(name, f"is CoNLL-U: {cure}")
        self.separator = TAB if self.is_conllu else SEPARATORS[format]
        self._is_csv = self.separator not in (TAB, SPACES)
        # In tab-separated text a quote is a token, unless a spreadsheet has quoted every cell.
        self._is_quoted = bool(tabbed) and all(
            len(cell) > 1 and cell[0] == cell[-1] == '"' for row in tabbed for cell in row
        )
        self.width = _CONLLU_WIDTH if self.is_conllu else 0  # 0 until a token has been seen
        self._width_line = 0
        self._awaits_header = bool(options.header)
        self._header: list[str] = []
        self.first_rows: list[list[str]] = []  # the cells of the first tokens
        self.sentence_column: SentenceColumn | None = None
        self._id_columns: set[int] = set()  # which are no part of a token, unless they are chosen
        firsts = [line.split(self.separator)[0] for line in sample]
        self.numbers_its_rows = not self.is_conllu and counts_tokens(firsts[:20])
        self._hash_opens_comment = self.numbers_its_rows or self._all_open_with_hash(head)

    def _all_open_with_hash(self, head: Sequence[str]) -> bool:
        """Return whether each sentence starts with `#`, in a line not known to be a comment."""
        openings = [b for a, b in pairwise(["", *head]) if b.strip() and not a.strip()]
        return len(openings) > 2 and all(
            line.startswith("#" + self.separator) and not _COMMENT.match(line) for line in openings
        )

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
        return list(map(from_text_cell, cells)) if self._is_csv and "'" in line else cells

    def _is_token(self, line: str, cells: list[str], opens_sentence: bool) -> bool:
        if self.is_conllu:  # 1-2 is a range of words, and 1.1 an empty node
            return not line.startswith("#") and not ("-" in cells[0] or "." in cells[0])
        if not cells[0].startswith("#"):
            return cells[0].partition(" ")[0] != "-DOCSTART-"
        if self._options.comments is not None:
            return not self._options.comments
        if cells[0] == "#" and self.separator == SPACES and _COMMENT.match(line):
            return False
        if line.startswith(("#begin document", "#end document")):  # as CoNLL-2012 has them
            return False
        if cells[0].startswith("# "):
            return len(cells) > 1 and not opens_sentence
        # Elsewhere `#` is a token, and so is a hashtag.
        fits = self.width in (0, len(cells)) or bool(_HASHTAG.fullmatch(line))
        return not opens_sentence or (fits and not self._hash_opens_comment)

    def is_blank(self, number: int, line: str) -> bool:
        return not self._split(number, line)

    def opens_sentence(self, number: int, before: str, line: str) -> bool:
        """Return whether the sentence column starts a new sentence at this line."""
        column = self.sentence_column
        return column is not None and column.opens_sentence(
            self._split(number - 1, before), self._split(number, line)
        )

    def _looks_like_header(self, cells: list[str]) -> bool:
        # POS in capitals is the Penn Treebank's tag for a possessive.
        return bool(_HEADER.fullmatch(TAB.join(cells))) and cells[-1] != "POS"

    def settle_width(self, block: Block) -> None:
        """Take the number of columns from the first token, if this block has it."""
        if self.width and not self._awaits_header:
            return
        first = None
        for number, line in block.lines():
            if number in self._skipped_lines or not (cells := self._split(number, line)):
                continue
            if self._awaits_header:
                self._awaits_header, self._header = False, cells
                self._skipped_lines.add(number)
            elif self._options.header is None and not first and self._looks_like_header(cells):
                cure = f"{option('header', False)} keeps it"
                warn(f"{self.name}:{number}: skipped as a header: {line!r}; {cure}")
                self._header = cells
                self._skipped_lines.add(number)
            elif self._is_token(line, cells, opens_sentence=True):
                if not line.startswith("#"):  # which might yet be a comment
                    first = len(cells), number
                    break
                first = first or (len(cells), number)
        if first and not self.width:
            self.width, self._width_line = first
            if max(self._options.columns or [0]) > self.width:
                cause = f"{option('columns')} names a column past the last, which is {self.width}"
                raise InputError(self.name, cause, self._width_line)

    def settle_columns(self, head: Sequence[str]) -> None:
        """Find the columns that only number the rows or the sentences, once the width is known."""
        has_blank_rows = follows_blank = False
        for number, line in enumerate(head, 1):
            cells = self._split(number, line)
            if not cells:
                follows_blank = bool(self.first_rows)
            is_row = len(cells) == self.width and number not in self._skipped_lines
            if cells and is_row and not line.startswith(("#", "-DOCSTART-")):
                self.first_rows.append(cells)
                has_blank_rows = follows_blank
        if self.is_conllu or self.width < (2 if self._header else 3):
            return
        names = self._header[: self.width - 1] if self.width > 2 else self._header
        word = next((n for n, name in enumerate(names) if _WORD_COLUMN.fullmatch(name)), 0)
        candidates = set(range(1 if has_blank_rows else self.width)) - {self.used_columns[-1]}
        if self.width > 2:  # a name outweighs a stray blank row, and a place at the end
            header = self._header[: self.width]
            candidates |= {n for n, name in enumerate(header) if SENTENCE_HEADER.fullmatch(name)}
        found = find_sentence_column(self._header, self.first_rows, sorted(candidates))
        self.sentence_column = found
        self._id_columns = set(range(word))
        if found and found.first_count is None:
            self._id_columns.add(found.index_in_row)
        elif has_blank_rows:
            self.sentence_column = None

    @cached_property
    def has_constant_columns(self) -> bool:
        """Whether the first rows have the same cells between the word and the last column."""
        between = self.used_columns[1:-1]
        middles = {tuple(row[n] for n in between) for row in self.first_rows}
        if len(middles) != 1 or not between or self._options.columns:
            return False
        return len(self.first_rows) >= ENOUGH_TOKENS or set(*middles) <= _PLACEHOLDERS

    @property
    def used_columns(self) -> Sequence[int]:
        """The indices of the cells that hold a token and any label."""
        if self._options.columns:
            return [column - 1 for column in self._options.columns]
        if self.is_conllu:
            return [_CONLLU_FORM]
        if not self._id_columns:
            return range(self.width)
        return [column for column in range(self.width) if column not in self._id_columns]

    def label_column(self, conllu_field: str) -> int:
        return CONLLU_FIELDS[conllu_field] if self.is_conllu else self.used_columns[-1]

    # A row at a time.

    def sentences(self, block: Block) -> Iterator[SentenceRows]:
        """Yield the block's sentences. Comments with no token after them are one with no rows."""
        sentence, width, width_line = SentenceRows(), self.width, self._width_line
        column = self.sentence_column
        for number, line in block.lines():
            if number in self._skipped_lines:
                continue
            cells = self._split(number, line)
            if not cells:
                if sentence.lines:
                    yield sentence
                sentence = SentenceRows()
                continue
            is_plain_token = cells[0][:1] not in "#-" and not self.is_conllu  # a quick test first
            if is_plain_token or self._is_token(line, cells, not sentence.rows):
                if len(cells) != width:
                    like = f", as on line {width_line}," if width_line else ""
                    cause = f"expected {width} columns{like} but found {len(cells)}"
                    raise InputError(self.name, cause, number)
                if column and sentence.rows and column.opens_sentence(sentence.rows[-1], cells):
                    yield sentence
                    sentence = SentenceRows()
                sentence.line_numbers.append(number)
                sentence.token_lines.append(len(sentence.lines))
                sentence.rows.append(cells)
            sentence.lines.append(line)
        if sentence.lines:
            yield sentence

    def tokens(self, sentence: SentenceRows, columns: int) -> list[Token]:
        """Return the tokens as strings, or as tuples of `columns` strings, without any label."""
        if not sentence.rows:
            return []
        used = self.used_columns
        if len(used) not in (columns, columns + 1) and not (
            columns == 1 and self.has_constant_columns
        ):
            cause = (
                f"the model takes {columns} columns, or one more for the label, but found "
                f"{len(used)}; {option('columns')} chooses among them"
            )
            raise InputError(self.name, cause, sentence.first_line)
        return list(map(itemgetter(*used[:columns]), sentence.rows))

    def with_labels(
        self, sentence: SentenceRows, labels: Sequence[object], conllu_field: str
    ) -> list[str]:
        """Return the sentence's lines with the labels added, and then a blank line."""
        lines = [*sentence.lines, ""]
        tokens = zip(sentence.token_lines, sentence.rows, map(str, labels), strict=True)
        for place, row, label in tokens:
            if self.is_conllu:
                column = CONLLU_FIELDS[conllu_field]
                lines[place] = TAB.join([*row[:column], label, *row[column + 1 :]])
            elif self._is_csv:
                text = io.StringIO()
                csv.writer(text, delimiter=self.separator, lineterminator="").writerow(
                    map(as_text_cell, [*row, label])
                )
                lines[place] = text.getvalue()
            else:
                lines[place] = lines[place].rstrip(TAB) + self._gap_before_label + label
        return lines

    @property
    def _gap_before_label(self) -> str:
        return TAB if self.width == 1 else self.separator

    # A block at a time, which is quicker and leaves the GIL free for other threads.

    def table(self, block: Block) -> tuple[TokenColumns, Ints] | None:
        """Return the block's cells and where its sentences start, or None if it is irregular."""
        text = "\n" + block.text
        has_header = block.first_line <= max(self._skipped_lines, default=0)
        if not self.width or has_header or not self._is_regular(text):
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
        for row in np.flatnonzero(points[cells.starts[0]] == ord("#")):
            line = text[cells.starts[0, row] : cells.ends[-1, row]]
            if not self._is_token(line, line.split(self.separator), True):
                return None
        after_blank_line = np.flatnonzero(cells.starts[0, 1:] > cells.ends[-1, :-1] + 1) + 1
        return cells, np.concatenate([[0], after_blank_line, [len(cells)]])

    def _is_regular(self, text: str) -> bool:
        """Return whether one plain character parts the cells, and no line starts a document."""
        if self.is_conllu or self._is_csv or self._is_quoted or self._options.columns:
            return False
        if self.sentence_column or self._id_columns:
            return False
        if any(mark in text for mark in ("-DOCSTART-", *_IRREGULAR[self.separator])):
            return False
        return unicodedata.is_normalized("NFC", text)

    def table_with_labels(
        self, cells: TokenColumns, spans: Ints, names: list[str], labels: Ints
    ) -> str:
        """Return the rows with `names[label]` added, and a blank line after each sentence."""
        from structlat.kernels.text import join_rows  # a reader that never writes needs no numba

        texts = [f"{self._gap_before_label}{name}{end}" for name in names for end in ("\n", "\n\n")]
        tails = np.zeros((len(texts), max(map(len, texts)) + 1), np.int32)
        for tail, text in zip(tails, texts, strict=True):
            tail[: len(text)], tail[-1] = code_points(text), len(text)
        chosen = 2 * labels.astype(np.int64)
        chosen[spans[1:] - 1] += 1
        joined = np.empty(len(cells.points) + len(cells) * tails.shape[1], np.int32)
        length = join_rows(cells.points, cells.starts[0], cells.ends[-1], tails, chosen, joined)
        return text_of(joined[:length])
