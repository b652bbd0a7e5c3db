"""A file of misclassification costs."""

import unicodedata

from structlat.errors import InputError
from structlat.io.text import PathLike, fields_of, name_of, read_lines


def read_costs(path: PathLike, encoding: str | None = None) -> dict[str, dict[str, float]]:
    """Read lines that each have a gold label, a predicted label and a cost."""
    costs: dict[str, dict[str, float]] = {}
    for number, line in read_lines(path, encoding):
        if cells := fields_of(unicodedata.normalize("NFC", line)):
            try:
                gold, predicted, cost = cells
                costs.setdefault(gold, {})[predicted] = float(cost)
            except ValueError:
                cause = "expected a gold label, a predicted label and a cost"
                raise InputError(name_of(path), cause, number) from None
    return costs
