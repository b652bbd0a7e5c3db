"""A column that says where sentences start, in a table that has no blank rows to say so."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

SENTENCE_HEADER = re.compile(r"sent(ence)?[ _]?(#|id|idx|index|no|num|number)?", re.I)
_ID = re.compile(r"(.*\d.*)?")


class SentenceColumn(NamedTuple):
    """A column that has each sentence's id, in every row or its first, or that counts tokens."""

    index_in_row: int
    first_count: str | None = None  # "0" or "1", if it counts

    def opens_sentence(self, before: Sequence[str], row: Sequence[str]) -> bool:
        index = self.index_in_row
        if min(len(before), len(row)) <= index:
            return False
        if self.first_count is not None:
            return row[index] == self.first_count
        return bool(row[index]) and row[index] != before[index]


def find_sentence_column(
    header: Sequence[str], rows: Sequence[Sequence[str]], candidates: Iterable[int]
) -> SentenceColumn | None:
    """Return the column that the header names, or else the one that cuts these rows finest."""
    found = []
    for index in candidates:
        cells = [row[index] for row in rows]
        is_named = index < len(header) and SENTENCE_HEADER.fullmatch(header[index])
        # "sent" may also head a column of sentiments, which come back and have no digits.
        if is_named and (all(map(_ID.fullmatch, cells)) or _are_distinct(_runs(cells))):
            return SentenceColumn(index)
        restarts = len(set(cells)) > 2 and cells[0] in cells[1:]
        if restarts and counts_tokens(cells):
            found.append(SentenceColumn(index, cells[0]))
        elif _are_ids(cells):
            found.append(SentenceColumn(index))

    def cuts(column: SentenceColumn) -> int:
        return sum(column.opens_sentence(*pair) for pair in pairwise(rows))

    return max(found, key=cuts, default=None)


def counts_tokens(cells: Sequence[str]) -> bool:
    """Return whether the cells count up from 0 or 1, and perhaps start again for each sentence."""
    numbers = [int(cell) if cell.isdecimal() and len(cell) < 5 else -1 for cell in cells]
    are_counts = all(b in (0, 1, a + 1) for a, b in pairwise([0, *numbers]))
    return len(cells) > 2 and 2 in numbers and are_counts


def _runs(cells: list[str]) -> list[str]:
    return [cell for before, cell in pairwise(["", *cells]) if cell and cell != before]


def _are_distinct(ids: list[str]) -> bool:
    return len(ids) == len(set(ids))


def _are_ids(cells: list[str]) -> bool:
    ids = _runs(cells)
    are_runs = _are_distinct(ids) and 2 <= len(ids) <= len(cells) / 2
    return are_runs and bool(cells[0]) and all(map(_ID.fullmatch, ids))
