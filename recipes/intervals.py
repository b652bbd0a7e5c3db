"""Error rates from counts, and paired bootstrap intervals for their differences."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from structlat import Recognizer, Recording, metrics

Counts = NDArray[np.float64]  # (..., items, 2): each item's errors, and its size

_RESAMPLES = 2000


def rate(counts: Counts) -> float:
    """In percent. With several seeds, the mean of theirs."""
    totals = np.sum(counts, -2)
    return float(np.mean(100 * totals[..., 0] / totals[..., 1]))


def paired_interval(first: Counts, second: Counts) -> tuple[float, float]:
    """95%, for the first rate less the second. Both are (seeds, items, 2).

    Items are drawn together for the two systems, and each system's seeds apart.
    """
    rng, (seeds, items, _) = np.random.default_rng(0), first.shape
    differences = []
    for _ in range(_RESAMPLES):
        chosen = rng.integers(items, size=items)
        rates = [rate(side[rng.integers(seeds, size=seeds)][:, chosen]) for side in (first, second)]
        differences.append(rates[0] - rates[1])
    low, high = np.percentile(differences, [2.5, 97.5])
    return low, high


def shown(interval: Sequence[float]) -> str:
    return f"{interval[0]:+.2f} to {interval[1]:+.2f}"


def token_counts(references: list[list[str]], predictions: list[list[str]]) -> Counts:
    pairs = zip(references, predictions, strict=True)
    return np.array([(np.not_equal(true, found).sum(), len(true)) for true, found in pairs], float)


def chunk_counts(references: list[list[str]], predictions: list[list[str]], beta: float) -> Counts:
    """Their rate is 100 - F-beta."""
    rows = []
    for true, found in zip(references, predictions, strict=True):
        scores = metrics.tagging_scores([true], [found], scheme="iob2")
        size = beta**2 * scores["reference_chunks"] + scores["predicted_chunks"]
        rows.append((size - (1 + beta**2) * scores["correct_chunks"], size))
    return np.array(rows, float)


def edit_counts(
    references: list[list[str]], predictions: list[list[str]], fold: str | None = None
) -> Counts:
    pairs = zip(references, predictions, strict=True)
    scores = (metrics.error_rates([true], [found], fold=fold) for true, found in pairs)
    return np.array([(score["errors"], score["reference_length"]) for score in scores], float)


def by_speaker(recordings: list[Recording]) -> list[list[Recording]]:
    """One speaker's errors go together, so in speech the items are speakers."""
    speakers = dict.fromkeys(recording.speaker for recording in recordings)
    return [[r for r in recordings if r.speaker == speaker] for speaker in speakers]


def speaker_counts(model: Recognizer, recordings: list[Recording], fold: str | None) -> Counts:
    scores = (model.evaluate(group, fold=fold) for group in by_speaker(recordings))
    return np.array([(score["errors"], score["reference_length"]) for score in scores], float)
