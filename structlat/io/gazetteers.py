"""Lists of names: one a line, which a tab and its type may follow."""

import csv
from pathlib import PurePath

from structlat.errors import InputError
from structlat.io.text import PathLike, name_of, read_lines, without_invisibles
from structlat.limits import MAX_GAZETTEER_TYPES


def read_gazetteer(path: PathLike, encoding: str | None = None) -> dict[str, list[str]]:
    """Each type's names. The default type is the file's name. A .csv file has commas for tabs."""
    name, by_type = name_of(path), dict[str, list[str]]()
    is_csv = ".csv" in PurePath(name.lower()).suffixes
    for number, line in read_lines(path, encoding):
        line = without_invisibles(line)
        try:
            cells = (
                next(csv.reader([line]), []) if is_csv and "\t" not in line else line.split("\t")
            )
        except csv.Error as error:
            raise InputError(name, str(error), number) from None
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
    return by_type
