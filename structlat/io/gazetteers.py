"""Lists of names: one a line, which a tab and its type may follow."""

from pathlib import PurePath

from structlat.errors import InputError, note
from structlat.io.separators import SPACES, TAB, find_separator, split_csv
from structlat.io.text import PathLike, name_of, read_lines, without_invisibles
from structlat.limits import MAX_GAZETTEER_TYPES


def read_gazetteer(path: PathLike, encoding: str | None = None) -> dict[str, list[str]]:
    """Each type's names. The default type is the file's name."""
    name, by_type = name_of(path), dict[str, list[str]]()
    lines = [(number, without_invisibles(line)) for number, line in read_lines(path, encoding)]
    # In any other file, a comma is part of a name such as "Paris, Texas".
    marks = ",;" if ".csv" in PurePath(name.lower()).suffixes else ""
    separator = find_separator((line for _, line in lines[:200]), marks, cells_hold_spaces=True)
    for number, line in lines:
        if line.startswith('"') or separator in marks:
            cells = split_csv(line, TAB if separator == SPACES else separator, name, number)
        else:
            cells = line.split(TAB)
        cells = [cell.strip() for cell in cells if cell.strip()]
        if len(cells) > 2:
            raise InputError(name, f"expected a name and its type, not {len(cells)} fields", number)
        if cells:
            kind = cells[1] if cells[1:] else PurePath(name).name.partition(".")[0]
            by_type.setdefault(kind, []).append(cells[0])
        if len(by_type) > MAX_GAZETTEER_TYPES:
            cause = f"over {MAX_GAZETTEER_TYPES} types: put the name first, and then its type"
            raise InputError(name, cause, number)
    if not by_type:
        raise InputError(name, "the gazetteer has no entries")
    note(f"{name}: read {sum(map(len, by_type.values())):,} names of {', '.join(by_type):.100}.")
    return by_type
