"""What separates the cells of a lexicon or a column file."""

import csv
import re
from collections.abc import Iterable

from structlat.errors import InputError

TAB, SPACES = "\t", " "
SEPARATORS = {"tsv": TAB, "spaces": SPACES, "csv": ",", "csv-semicolon": ";", "csv-bar": "|"}
SEPARATOR_HINT = re.compile(r"sep=([,;|\t])[,;|\t]*")  # Excel's first line
# A spreadsheet may drop the white space before a formula's sign. A signed number is no formula.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+(?![-+][\d.,]++\Z)[-=+@＝＋－＠]\W*+\w)")


def format_of(separator: str) -> str:
    return next(name for name, mark in SEPARATORS.items() if mark == separator)


def find_separator(lines: Iterable[str], marks: str, cells_hold_spaces: bool) -> str:
    """Return TAB if most lines have one, or else the commonest of `marks`, or else SPACES.

    Where cells hold spaces, as phones do, a mark need only be in most lines. Elsewhere it must be
    in nearly all, and in more than spaces are, since a token such as `1,000` may hold it.
    Spaces that follow the mark are part of it.
    """
    sample = [line.rstrip(TAB) for line in lines if line.strip()]

    def share(pattern: str) -> float:
        return sum(bool(re.search(pattern, line)) for line in sample) / max(len(sample), 1)

    if share(TAB) > 0.5:
        return TAB
    # A mark that follows a space is a token or a phone. One alone is a spreadsheet's blank row.
    shares = {mark: share(rf"\S\{mark}|^\{mark}[\{mark} ]*$") for mark in marks}

    def is_common(mark: str) -> bool:
        needed = 0.5 if cells_hold_spaces else max(0.9, share(rf"[^{mark} ] "))
        return shares[mark] > needed

    return max(filter(is_common, marks), key=shares.__getitem__, default=SPACES)


def split_csv(line: str, separator: str, name: str, number: int) -> list[str]:
    """Return the cells of one row, with a spreadsheet's quoting undone."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(name, f"not a row of CSV ({error})", number) from None


def as_text_cell(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would take for a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
