"""How close predicted boundaries lie to marked ones."""

from collections.abc import Sequence

import numpy as np

from structlat.errors import StructlatError


def boundary_scores(
    references: Sequence[Sequence[float]], predictions: Sequence[Sequence[float]]
) -> dict[str, float]:
    """Score times that are paired in order. A boundary marked at 0 is not counted.

    Args:
        references: For each utterance, its marked times in seconds.
        predictions: As many predicted times for each.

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
