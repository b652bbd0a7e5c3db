"""Lists of names: one a line, which a tab and its type may follow."""

import re
import unicodedata
from pathlib import PurePath

from structlat.errors import InputError, note
from structlat.io.separators import SEPARATOR_HINT, SPACES, TAB, find_separator, split_csv
from structlat.io.text import PathLike, name_of, read_lines, without_invisibles
from structlat.limits import MAX_GAZETTEER_TYPES

_NAME_HEADER = re.compile(
    r"(\w+[ _])?(name|entity|term|phrase|text|word|entry|pattern|alias|mention|value)s?", re.I
)
_TYPE_HEADER = re.compile(r"(\w+[ _])?(type|label|tag|category|class|kind)s?", re.I)


def type_key(kind: str) -> str:
    """Return what two types share if they differ only in case or spacing."""
    return unicodedata.normalize("NFC", " ".join(kind.split())).casefold()


def read_gazetteer(path: PathLike, encoding: str | None = None) -> dict[str, list[str]]:
    """Return each type's names. The default type is the file's name."""
    name, by_type, spellings = name_of(path), dict[str, list[str]](), dict[str, str]()
    default_type, rows = PurePath(name).name.partition(".")[0], _rows(path, encoding)
    columns = _columns_in_header(rows[0][1], default_type) if len(rows) > 1 else None
    if columns and columns[1:] and _is_used_as_type(rows, columns[1]):
        columns = None
    if columns:
        number, header = rows.pop(0)
        note(f"{name}:{number}: skipped as a header: {', '.join(header):.100}.")
    for number, row in rows:
        if columns and len(row) <= len(header):
            row = [row[column] for column in columns if column < len(row)]
        cells = list(filter(None, row))
        if len(cells) > 2:
            raise InputError(name, f"expected a name and its type, not {len(cells)} fields", number)
        if cells and (row[0] or not columns):
            kind = cells[1] if cells[1:] else default_type
            by_type.setdefault(spellings.setdefault(type_key(kind), kind), []).append(cells[0])
        if len(by_type) > MAX_GAZETTEER_TYPES:
            cause = f"over {MAX_GAZETTEER_TYPES} types: put the name first, and then its type"
            raise InputError(name, cause, number)
    if not by_type:
        raise InputError(name, "the gazetteer has no entries")
    note(f"{name}: read {sum(map(len, by_type.values())):,} names of {', '.join(by_type):.100}.")
    return by_type


def _rows(path: PathLike, encoding: str | None) -> list[tuple[int, list[str]]]:
    """Return the cells of each line that has any, with its number."""
    name, rows = name_of(path), []
    lines = [(number, without_invisibles(line)) for number, line in read_lines(path, encoding)]
    # In any other file, a comma is part of a name such as "Paris, Texas".
    marks = ",;" if ".csv" in PurePath(name.lower()).suffixes else ""
    separator = find_separator((line for _, line in lines[:200]), marks, cells_hold_spaces=True)
    if lines and (hint := SEPARATOR_HINT.fullmatch(lines[0][1])):
        separator, lines = hint[1], lines[1:]
    for number, line in lines:
        if line.startswith('"') or separator not in (TAB, SPACES):
            cells = split_csv(line, TAB if separator == SPACES else separator, name, number)
        else:
            cells = line.split(TAB)
        if any(cells := [cell.strip() for cell in cells]):
            rows.append((number, cells))
    return rows


def _is_used_as_type(rows: list[tuple[int, list[str]]], column: int) -> bool:
    """Return whether later rows have the first row's type, which is then no header."""
    first, *later = (type_key(row[column]) for _, row in rows if column < len(row))
    return first in later


def _columns_in_header(row: list[str], file_type: str) -> list[int] | None:
    """Return the name's column and any type's, if this first row is a header."""
    kind = next((n for n, cell in enumerate(row) if _TYPE_HEADER.fullmatch(cell)), None)
    filled = [n for n, cell in enumerate(row) if cell and n != kind]
    # "Town" heads towns.csv. "Brand Name" might be a name, but not beside "type".
    stems = type_key(file_type), re.sub("ies$", "y", type_key(file_type)).removesuffix("s")
    named = [n for n in filled if _NAME_HEADER.fullmatch(row[n]) or type_key(row[n]) in stems]
    if kind is not None and filled:
        return [(named or filled)[0], kind]
    if not named or " " in row[named[0]]:
        return None
    return filled if len(filled) == 2 and named[0] == filled[0] else named[:1]
