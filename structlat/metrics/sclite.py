"""The alignment that NIST's sclite makes: a substitution costs 4, a deletion or insertion 3."""

from collections.abc import Sequence

import numpy as np

from structlat.limits import check_cells

# "replace", "delete" or "insert", and its places in the two sequences.
EditOperation = tuple[str, int, int]

GAP, SUBSTITUTION = 3, 4
PAIR, INSERT, DELETE = range(3)  # in the order that sclite prefers them when they tie


def sclite_edits(reference: Sequence[str], hypothesis: Sequence[str]) -> list[EditOperation]:
    check_cells(
        len(reference) * len(hypothesis), "with sclite's weights, the product of the lengths"
    )
    number: dict[str, int] = {}
    hypothesis_numbers = np.array(
        [number.setdefault(token, len(number)) for token in hypothesis], np.int32
    )
    insertions = GAP * np.arange(len(hypothesis) + 1)
    row, moves = insertions, np.empty((len(reference), len(hypothesis)), np.uint8)
    for index, token in enumerate(reference):
        paired = row[:-1] + SUBSTITUTION * (hypothesis_numbers != number.get(token, -1))
        row = row + GAP
        np.minimum(row[1:], paired, out=row[1:])
        row = np.minimum.accumulate(row - insertions) + insertions  # runs of insertions
        # PAIR where pairing is as good, or else INSERT where inserting is, or else DELETE.
        moves[index] = (row[1:] != paired) * (INSERT + (row[1:] != row[:-1] + GAP))
    edits, i, j = [], len(reference), len(hypothesis)
    while i or j:
        move = int(moves[i - 1, j - 1]) if i and j else DELETE if i else INSERT
        i, j = i - (move != INSERT), j - (move != DELETE)
        if move != PAIR or reference[i] != hypothesis[j]:
            edits.append((("replace", "insert", "delete")[move], i, j))
    return edits[::-1]
