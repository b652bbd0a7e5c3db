"""Tagged text: one token a row, in columns or CoNLL-U, with a blank row after each sentence."""

import csv
import functools
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from structlat.errors import InputError, StructlatError, warn
from structlat.io.text import PathLike, fields_of, name_of, read_lines

CONLLU_FIELDS = {"lemma": 2, "upos": 3, "xpos": 4, "feats": 5, "deprel": 7, "misc": 9}
_CONLLU_ID = re.compile(r"\d+([-.]\d+)?")
_COMMENT = re.compile(r"# ?[\w.-]+( \w+)? ?=|# new(doc|par)$")
_HEADER = re.compile(
    r"(word|token|form|text)s?\t(.*\t)?(label|tag|pos|upos|ner|chunk|class)s?", re.I
)


@dataclass
class Sentence:
    lines: list[str] = field(default_factory=list)  # every line, tokens or not
    places: list[int] = field(default_factory=list)  # of the tokens in `lines`
    rows: list[list[str]] = field(default_factory=list)
    first_line: int = 0


class ColumnFile:
    """A file's sentences, read as they are needed. Its first rows settle how all are split."""

    def __init__(self, path: PathLike, encoding: str | None = None, single: bool = False) -> None:
        """With `single`, rows may have one column, so a comma alone does not make them CSV."""
        self.name, lines = name_of(path), read_lines(path, encoding)
        head = list(islice(lines, 200))
        self._lines = chain(head, lines)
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

    def __iter__(self) -> Iterator[Sentence]:
        sentence, width, width_line = Sentence(), 10 if self.conllu else 0, 0
        for number, line in self._lines:
            cells = self._split(number, line)
            if not cells:
                if sentence.lines:
                    yield sentence
                sentence = Sentence()
                continue
            if not width and _HEADER.fullmatch("\t".join(cells)) and cells[-1] != "POS":
                warn(f"{self.name}:{number}: skipped as a header: {line!r}")
                continue
            if (cells[0][:1] not in "#-" and not self.conllu) or self._is_token(line, cells):
                if not width:
                    width, width_line = len(cells), number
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


def read_columns(
    path: PathLike, *, encoding: str | None = None, field: str = "upos"
) -> tuple[list[list[Any]], list[list[str]]]:
    """Sentences and their labels: the last column, or `field` of CoNLL-U.

    A token is a string, or a tuple of strings where columns stand between the word and its label.
    """
    if field not in CONLLU_FIELDS:
        raise StructlatError(f"unknown field {field!r}: choose from {', '.join(CONLLU_FIELDS)}")
    file = ColumnFile(path, encoding)
    sentences, labels = [], []
    shared: dict[Any, Any] = {}
    composed = functools.cache(functools.partial(unicodedata.normalize, "NFC"))
    for sentence in file:
        if not sentence.rows:
            continue
        width = len(sentence.rows[0])
        if width < 2:
            raise InputError(
                file.name, "expected a token and its label, but found 1 column", sentence.first_line
            )
        at = CONLLU_FIELDS[field] if file.conllu else -1
        tokens = file.tokens(sentence, 1 if file.conllu else width - 1)
        sentences.append([shared.setdefault(token, token) for token in tokens])
        labels.append([composed(row[at]) for row in sentence.rows])
    if not sentences:
        raise InputError(file.name, "no tokens; expected rows of a token and its label")
    if file.conllu and all(label == "_" for row in labels for label in row):
        raise InputError(
            file.name, f"the {field.upper()} field is empty; choose another with --field"
        )
    return sentences, labels
