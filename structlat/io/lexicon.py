"""Pronunciation lexicons: tab-separated, CMUdict style, or saved from a spreadsheet."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from structlat.errors import InputError, warn
from structlat.io.separators import SPACES, TAB, find_separator, separator_named, split_csv
from structlat.io.text import PathLike, name_of, read_blocks, read_lines

Lexicon = dict[str, list[list[str]]]
Entry = tuple[str, list[str]]  # a word, and one pronunciation of it

_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_PROSE = re.compile(r"[^\W\d_][a-zà-ÿ]{2}|[A-Z]{4}")  # more letters than a phone's name has
_SEPARATOR_HINT = re.compile(r"sep=.")  # Excel's first line


class _Row(NamedTuple):
    line: int
    word: str
    cells: list[list[str]]  # the tokens of each further column


def read_lexicon(
    path: PathLike,
    *,
    encoding: str | None = None,
    probabilities: bool | None = None,
    format: str | None = None,
) -> Lexicon:
    """Read a pronunciation lexicon. docs/g2p.md shows the forms that it may have.

    Args:
        path: The file, or "-" for standard input.
        encoding: For a file with no byte-order mark. By default, UTF-8.
        probabilities: Whether numbers stand between word and phones. They are not used. If this is
            None and every entry has them, the file is refused as ambiguous.
        format: What follows the word: "tsv", "spaces", "csv", "csv-semicolon" or "csv-bar". By
            default, as most lines look.

    Returns:
        Each word with its distinct pronunciations, as lists of phones, in the order of the file.

    Raises:
        InputError: With the line, if an entry cannot be read.
    """
    name = name_of(path)
    lines = [(number, line) for number, line in read_lines(path, encoding) if _may_be_entry(line)]
    if format is None:
        sample = (line for _, line in lines[:: len(lines) // 1000 + 1] if not line.startswith("#"))
        separator = find_separator(sample, ";,|", cells_hold_spaces=True)
    else:
        separator = separator_named(format)
    rows = _without_notes(name, list(_rows(name, lines, separator)))
    if not rows:
        raise InputError(name, "no entries; expected lines of a word, a tab, and its phones")
    numbered = all(row.cells and _NUMBER.fullmatch(row.cells[0][0]) for row in rows)
    if probabilities is None and numbered:
        cause = (
            f"{rows[0].cells[0][0]!r} may be a probability or a phone: "
            "pass --probabilities or --no-probabilities"
        )
        raise InputError(name, cause, rows[0].line)
    lexicon: Lexicon = {}
    spelling: dict[str, str] = {}  # each word in NFC, to its first spelling
    shared: dict[str, str] = {}  # so that equal phones take the memory of one
    for row in rows:
        phones = [shared.setdefault(p, p) for p in _phones(name, row, bool(probabilities))]
        word = _VARIANT.sub("", row.word) if row.word.endswith(")") else row.word
        word = spelling.setdefault(unicodedata.normalize("NFC", word), word)
        if phones not in lexicon.setdefault(word, []):
            lexicon[word].append(phones)
    return lexicon


def _may_be_entry(line: str) -> bool:
    is_cmudict_comment = line.startswith(";;;") and line.strip(";")
    return bool(line.strip()) and not is_cmudict_comment and not _SEPARATOR_HINT.fullmatch(line)


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and cell[1] != " "
    return cell[1:-1].replace('""', '"').strip() if quoted else cell


def _rows(name: str, lines: list[tuple[int, str]], separator: str) -> Iterator[_Row]:
    is_csv = separator not in (TAB, SPACES)
    for number, line in lines:
        if is_csv and not line.startswith("# "):
            cells = split_csv(line, separator, name, number)
        elif TAB in line and not is_csv:
            cells = [_unquoted(cell) for cell in line.split(TAB)]
        else:
            cells = line.split(None, 1)
        further = [tokens for cell in cells[1:] if (tokens := cell.split())]
        if further or cells[0].strip():
            yield _Row(number, cells[0].strip(), further)


def _without_notes(name: str, rows: list[_Row]) -> list[_Row]:
    """Drop comments, titles and headers. Each is told from data by its words not being phones."""
    phones = _phone_set(rows[min(3, len(rows) // 2) :])  # the first rows may be a header

    def is_prose(cells: list[list[str]]) -> bool:
        return any(t not in phones and _PROSE.search(t) for tokens in cells for t in tokens)

    def without_comment(row: _Row) -> _Row:
        for index, tokens in enumerate(row.cells):
            if "#" in tokens:
                mark = tokens.index("#")
                if is_prose([tokens[mark + 1 :], *row.cells[index + 1 :]]):
                    before = [*row.cells[:index], tokens[:mark]]
                    return row._replace(cells=[cell for cell in before if cell])
        return row

    def is_heading(row: _Row) -> bool:
        is_title = not row.cells and " " in row.word
        has_phones = any(t in phones and t.isalpha() for tokens in row.cells for t in tokens)
        return (is_title or is_prose(row.cells)) and not has_phones

    kept: list[_Row] = []
    for row in rows:
        if row.word.startswith("#") and (not row.cells or is_prose(row.cells)):
            continue
        row = without_comment(row)
        if not kept and row.line <= 5 and len(rows) > 1 and is_heading(row):
            warn(f"{name}:{row.line}: skipped as a title or header: {row.word!r}")
        else:
            kept.append(row)
    return kept


def _phone_set(rows: list[_Row]) -> set[str]:
    """The tokens after the words, up to any `#`."""
    phones: set[str] = set()
    for row in rows:
        if row.word.startswith("#"):
            continue
        for tokens in row.cells:
            if "#" in tokens:
                phones.update(tokens[: tokens.index("#")])
                break
            phones.update(tokens)
    return phones


def _phones(name: str, row: _Row, probabilities: bool) -> list[str]:
    cells = row.cells
    if probabilities:
        if not cells or not _NUMBER.fullmatch(cells[0][0]):
            raise InputError(name, f"no probability after {row.word!r}", row.line)
        cells = [tokens for tokens in [cells[0][1:], *cells[1:]] if tokens]
        while len(cells) > 1 and len(cells[0]) == 1 and _NUMBER.fullmatch(cells[0][0]):
            cells = cells[1:]  # the Montreal Forced Aligner's silence probabilities
    if not row.word:
        raise InputError(name, "phones without a word before them", row.line)
    if not cells:
        cause = f"{row.word!r} has no phones; expected a word, a tab, and phones between spaces"
        raise InputError(name, cause, row.line)
    if len(cells) > 1 and any(len(tokens) > 1 for tokens in cells):
        cause = f"expected 2 columns, a word and its phones, but found {len(row.cells) + 1}"
        raise InputError(name, cause, row.line)
    return cells[0] if len(cells) == 1 else [tokens[0] for tokens in cells]


def entries_of(lexicon: Lexicon) -> list[Entry]:
    return [(word, phones) for word, variants in lexicon.items() for phones in variants]


def read_words(path: PathLike, encoding: str | None = None) -> Iterator[list[str]]:
    """A word a line, in blocks as they come. What follows a tab is left out."""
    for block in read_blocks(path, encoding):
        words = map(str.strip, block.text.split("\n"))
        if "\t" in block.text:
            words = map(str.strip, [line.partition("\t")[0] for line in words])
        yield list(filter(None, words))
