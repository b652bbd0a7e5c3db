"""How far a score can be trusted: resampling whole utterances, with a fixed seed."""

from collections.abc import Iterable
from typing import TypedDict, Unpack

import numpy as np

from structlat.errors import StructlatError
from structlat.metrics.edits import Comparison, EditOptions, ScoredTexts, compare_corpora
from structlat.metrics.figures import Ratio, error_ratio
from structlat.ragged import Floats

_RESAMPLES = 2000


class PairedTest(TypedDict):
    difference: float
    interval: list[float]
    p_value: float


def _counts(compared: Iterable[Comparison], ratio: Ratio) -> Floats:
    """Return each utterance's numerator and denominator, as (utterances, 2)."""
    counts = np.array(list(map(ratio, compared)), float)
    if not len(counts):
        raise StructlatError("there are no utterances to resample")
    return counts


def _rate(totals: Floats) -> Floats:
    return totals[..., 0] / np.maximum(totals[..., 1], 1)


def _resampled(rows: Floats) -> Floats:
    """Return the column totals of bootstrap samples. Equal rows are drawn together, for speed."""
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    return np.array(
        [rng.multinomial(len(rows), counts / len(rows)) @ kinds for _ in range(_RESAMPLES)]
    )


def _swapped(rows: Floats) -> Floats:
    """Return the column totals when each utterance's two systems are swapped at random."""
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    rng, change = np.random.default_rng(0), np.roll(kinds, 2, 1) - kinds
    return counts @ kinds + [rng.binomial(counts, 0.5) @ change for _ in range(_RESAMPLES)]


def _central_95(values: Floats) -> list[float]:
    return np.percentile(values, [2.5, 97.5]).tolist()


def interval_of(compared: Iterable[Comparison], ratio: Ratio) -> list[float]:
    return _central_95(_rate(_resampled(_counts(compared, ratio))))


def difference_of(
    first: Iterable[Comparison], second: Iterable[Comparison], ratio: Ratio
) -> PairedTest:
    rows = np.hstack([_counts(first, ratio), _counts(second, ratio)])

    def difference(totals: Floats) -> Floats:
        return _rate(totals[..., :2]) - _rate(totals[..., 2:])

    observed = float(difference(rows.sum(0)))
    as_extreme = np.abs(difference(_swapped(rows))) >= abs(observed) - 1e-12
    return {
        "difference": observed,
        "interval": _central_95(difference(_resampled(rows))),
        "p_value": float((as_extreme.sum() + 1) / (_RESAMPLES + 1)),
    }


def bootstrap_interval(
    references: ScoredTexts, hypotheses: ScoredTexts, **options: Unpack[EditOptions]
) -> list[float]:
    """Compute a 95% bootstrap interval for the error rate (Bisani and Ney, 2004).

    Args:
        references: The reference utterances, as `error_rates` takes them.
        hypotheses: One hypothesis for each reference, in the same form.
        **options: The options of `error_rates`, such as `unit`.

    Returns:
        The interval as [low, high], in fractions.
    """
    return interval_of(compare_corpora(references, hypotheses, options), error_ratio)


def paired_test(
    references: ScoredTexts, first: ScoredTexts, second: ScoredTexts, **options: Unpack[EditOptions]
) -> PairedTest:
    """Compare the error rates of two systems on the same utterances.

    Args:
        references: The reference utterances, as `error_rates` takes them.
        first: One system's hypotheses.
        second: The other system's hypotheses.
        **options: The options of `error_rates`, such as `unit`.

    Returns:
        `difference`, the first rate less the second; its 95% `interval`, as [low, high]; and the
        `p_value` of a two-sided permutation test.
    """
    return difference_of(
        compare_corpora(references, first, options),
        compare_corpora(references, second, options),
        error_ratio,
    )
