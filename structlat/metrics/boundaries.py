"""How close predicted boundaries lie to marked ones."""

from collections.abc import Sequence

import numpy as np

from structlat.errors import StructlatError


def boundary_scores(
    references: Sequence[Sequence[float]], predictions: Sequence[Sequence[float]]
) -> dict[str, float]:
    """The shares within 10 to 50 ms, of times paired in order. One marked at 0 is not counted."""
    if [len(times) for times in references] != [len(times) for times in predictions]:
        raise StructlatError("each utterance needs as many predicted boundaries as marked ones")
    marked, found = (
        np.array([t for times in side for t in times]) for side in (references, predictions)
    )
    errors = np.abs(found - marked)[marked > 0]
    if not len(errors):
        raise StructlatError("there are no boundaries to score")
    within = {
        f"within_{ms}ms": float(np.mean(errors <= ms / 1000 + 1e-9)) for ms in (10, 20, 30, 40, 50)
    }
    return {"boundaries": len(errors), **within, "mean_error_ms": float(1000 * errors.mean())}
