"""Pronunciation lexicons: tab-separated, CMUdict style, or saved from a spreadsheet."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from structlat.errors import InputError, warn
from structlat.io.text import PathLike, name_of, read_blocks, read_lines

Lexicon = dict[str, list[list[str]]]

_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_PROSE = re.compile(r"[^\W\d_][a-zà-ÿ]{2}|[A-Z]{4}")  # more letters than a phone's name has
_SEPARATOR_HINT = re.compile(r"sep=.")  # Excel's first line


class _Row(NamedTuple):
    line: int
    word: str
    cells: list[list[str]]  # the tokens of each further column


def read_lexicon(
    path: PathLike, *, encoding: str | None = None, probabilities: bool | None = None
) -> Lexicon:
    """Each word with its distinct pronunciations, in the order of the file.

    `probabilities` says whether numbers stand between word and phones. They are not used. If it is
    None and every entry has them, the file is refused as ambiguous.
    """
    name = name_of(path)
    lines = [
        (number, line)
        for number, line in read_lines(path, encoding)
        if line.strip()
        and not (line.startswith(";;;") and line.strip(";"))
        and not _SEPARATOR_HINT.fullmatch(line)
    ]
    rows = _without_notes(name, list(_rows(name, lines)))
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
    spelling: dict[str, str] = {}
    shared: dict[str, str] = {}
    for row in rows:
        phones = [shared.setdefault(p, p) for p in _phones(name, row, bool(probabilities))]
        word = _VARIANT.sub("", row.word) if row.word.endswith(")") else row.word
        word = spelling.setdefault(unicodedata.normalize("NFC", word), word)
        if phones not in lexicon.setdefault(word, []):
            lexicon[word].append(phones)
    return lexicon


def _separator(lines: list[tuple[int, str]]) -> str | None:
    sample = [line for _, line in lines[:: len(lines) // 1000 + 1] if not line.startswith("#")]
    if 2 * sum("\t" in line.strip("\t") for line in sample) >= max(len(sample), 1):
        return "\t"
    # A mark among the phones of a CMUdict-style line has a space before it.
    counts = {mark: sum(bool(re.search(rf"\S\{mark}", line)) for line in sample) for mark in ";,|"}
    mark = max(counts, key=counts.__getitem__)
    return mark if 2 * counts[mark] > len(sample) else None


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and cell[1] != " "
    return cell[1:-1].replace('""', '"').strip() if quoted else cell


def _rows(name: str, lines: list[tuple[int, str]]) -> Iterator[_Row]:
    separator = _separator(lines)
    for number, line in lines:
        if separator in ("\t", None) and "\t" in line:
            cells = [_unquoted(cell) for cell in line.split("\t")]
        elif separator in ("\t", None) or line.startswith("# "):
            cells = line.split(None, 1)
        else:
            try:
                cells = next(csv.reader([line], delimiter=separator or ",", skipinitialspace=True))
            except csv.Error as error:
                raise InputError(name, f"not a row of CSV ({error})", number) from None
        further = [tokens for cell in cells[1:] if (tokens := cell.split())]
        if further or cells[0].strip():
            yield _Row(number, cells[0].strip(), further)


def _without_notes(name: str, rows: list[_Row]) -> list[_Row]:
    """Drop comments, titles and headers. Each is told from data by its words not being phones."""
    phones: set[str] = set()
    for row in rows[min(3, len(rows) // 2) :]:
        for tokens in [] if row.word.startswith("#") else row.cells:
            phones.update(tokens[: tokens.index("#")] if "#" in tokens else tokens)
            if "#" in tokens:
                break

    def is_prose(cells: list[list[str]]) -> bool:
        return any(t not in phones and _PROSE.search(t) for tokens in cells for t in tokens)

    kept: list[_Row] = []
    for row in rows:
        if row.word.startswith("#") and (not row.cells or is_prose(row.cells)):
            continue
        for index, tokens in enumerate(row.cells):
            if "#" in tokens:
                at = tokens.index("#")
                if is_prose([tokens[at + 1 :], *row.cells[index + 1 :]]):
                    row = row._replace(cells=[*row.cells[:index], tokens[:at]][: index + (at > 0)])
                    break
        title = not row.cells and " " in row.word
        leading = not kept and row.line <= 5 and len(rows) > 1 and (title or is_prose(row.cells))
        if leading and not any(t in phones and t.isalpha() for ts in row.cells for t in ts):
            warn(f"{name}:{row.line}: skipped as a title or header: {row.word!r}")
        else:
            kept.append(row)
    return kept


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


def read_words(path: PathLike, encoding: str | None = None) -> Iterator[list[str]]:
    """A word a line, in blocks as they come. What follows a tab is left out."""
    for block in read_blocks(path, encoding):
        words = map(str.strip, block.text.split("\n"))
        if "\t" in block.text:
            words = map(str.strip, [line.partition("\t")[0] for line in words])
        yield list(filter(None, words))
