"""What separates the cells of a lexicon or a column file."""

import csv
import re
from collections.abc import Iterable

from structlat.arguments import check_choice
from structlat.errors import InputError

TAB, SPACES = "\t", " "
SEPARATORS = {"tsv": TAB, "spaces": SPACES, "csv": ",", "csv-semicolon": ";", "csv-bar": "|"}


def separator_named(format: str) -> str:
    check_choice("format", format, SEPARATORS)
    return SEPARATORS[format]


def find_separator(lines: Iterable[str], marks: str, cells_hold_spaces: bool) -> str:
    """TAB if most lines have one. Or else the commonest of `marks`, if it is common; or SPACES.

    Where cells hold spaces, as phones do, a mark need only be in most lines. Elsewhere it must be
    in nearly all, and in more than spaces are, since a token such as `1,000` may hold it.
    """
    sample = [line.rstrip(TAB) for line in lines if line.strip()]

    def share(pattern: str) -> float:
        return sum(bool(re.search(pattern, line)) for line in sample) / max(len(sample), 1)

    if share(TAB) > 0.5:
        return TAB
    # A mark that follows a space is a token or a phone. One alone is a spreadsheet's blank row.
    shares = {mark: share(rf"\S\{mark}|^\{mark}[\{mark} ]*$") for mark in marks}
    needed = 0.5 if cells_hold_spaces else max(0.9, share(SPACES))
    return max(
        (mark for mark in marks if shares[mark] > needed), key=shares.__getitem__, default=SPACES
    )


def split_csv(line: str, separator: str, name: str, number: int) -> list[str]:
    """The cells of one row, with a spreadsheet's quoting undone."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(name, f"not a row of CSV ({error})", number) from None
