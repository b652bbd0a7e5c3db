"""How close predicted boundaries lie to marked ones."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from structlat.errors import StructlatError
from structlat.metrics.edits import compare_each
from structlat.ragged import Seconds

if TYPE_CHECKING:
    from structlat.io.transcription.turns import TimedTokens


def boundary_scores(
    references: Sequence[Sequence[Seconds]], predictions: Sequence[Sequence[Seconds]]
) -> dict[str, float]:
    """Score times that are paired in order. A boundary marked at 0 is not counted.

    Args:
        references: For each utterance, its marked times in seconds.
        predictions: For each utterance, the same number of predicted times.

    Returns:
        `within_10ms` to `within_50ms` as fractions, `mean_error_ms`, and the count `boundaries`.

    Example:
        >>> boundary_scores([[0.10, 0.25]], [[0.11, 0.28]])["within_20ms"]
        0.5
    """
    if [len(times) for times in references] != [len(times) for times in predictions]:
        raise StructlatError("each utterance needs as many predicted boundaries as marked ones")
    marked = np.array([time for times in references for time in times])
    found = np.array([time for times in predictions for time in times])
    errors = np.abs(found - marked)[marked > 0]
    if not len(errors):
        raise StructlatError("there are no boundaries to score")
    within = {
        f"within_{ms}ms": float(np.mean(errors <= ms / 1000 + 1e-9)) for ms in (10, 20, 30, 40, 50)
    }
    return {"boundaries": len(errors), **within, "mean_error_ms": float(1000 * errors.mean())}


def segment_scores(
    utterances: Sequence[tuple["TimedTokens", "TimedTokens"]], ends: bool
) -> dict[str, float]:
    """Return `boundary_scores` of the segments' starts, and with `ends` of their ends too.

    The count `unpaired` is there only if some segments have no counterpart.
    """
    marked, predicted, unpaired = list[float](), list[float](), 0
    for expected, found in utterances:
        places = _paired([s[0] for s in expected], [s[0] for s in found])
        unpaired += len(expected) + len(found) - 2 * len(places)
        for i, j in places:
            marked += expected[i][1:] if ends else [expected[i][1]]
            predicted += found[j][1:] if ends else [found[j][1]]
    return boundary_scores([marked], [predicted]) | ({"unpaired": unpaired} if unpaired else {})


def _paired(expected: list[str], found: list[str]) -> list[tuple[int, int]]:
    """Pair the labels' places in order, unless insertions and deletions make for fewer edits."""
    compared = next(compare_each([([expected], found)], ignore_case=True))
    mismatches = sum(a != b for a, b in zip(compared.reference, compared.hypothesis, strict=False))
    if (len(expected), mismatches) == (len(found), len(compared.edits)):
        return [(place, place) for place in range(len(expected))]
    deleted = {i for kind, i, _ in compared.edits if kind == "delete"}
    inserted = {j for kind, _, j in compared.edits if kind == "insert"}
    kept = sorted({*range(len(expected))} - deleted), sorted({*range(len(found))} - inserted)
    return list(zip(*kept, strict=True))
