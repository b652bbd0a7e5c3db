"""From held-out evidence to bounds, and to thresholds that keep a promise.

A tenth of the units are a *pilot*. They fix everything that a test must not learn from its own
data: the most outputs that one unit counts for, and where a sequence of tests starts.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from structlat.errors import StructlatError, option
from structlat.guarantees.betting import Sample
from structlat.guarantees.evidence import Evidence, Measure, Outputs
from structlat.guarantees.forecast import plan_tests
from structlat.ragged import Floats, Ints
from structlat.values.guarantee import LOWEST_THRESHOLD, Acceptance, Bound, Guarantee

_PILOT = 10  # one unit in so many
_COVERED = 0.95  # of the pilot's counts, that the limit on one unit's weight leaves in
_LOGITS = np.arange(9.25, -7, -0.05)
_THRESHOLDS: list[float] = sorted(set((1 / (1 + np.exp(-_LOGITS))).round(4).tolist()), reverse=True)
_THRESHOLDS = [threshold for threshold in _THRESHOLDS if threshold >= LOWEST_THRESHOLD]
_SAFETY = 3  # times the units that would only just pass, at the luckiest threshold


def _split(count: int) -> list[Ints]:
    """Return the pilot's units and the others, in an order that does not depend on the data."""
    return np.split(np.random.default_rng(0).permutation(count), [-(-count // _PILOT)])


def _choose_limit(sizes: Floats | Ints) -> int:
    limits = np.arange(1, math.ceil(sizes.max(initial=1)) + 1)
    return next(int(n) for n in limits if np.minimum(sizes, n).sum() >= _COVERED * sizes.sum())


def _weigh_down(errors: Floats | Ints, sizes: Floats | Ints, limit: int) -> Sample:
    """A unit that is larger than the limit counts as if it had that size."""
    weights = limit / np.maximum(sizes, limit)
    return Sample(errors * weights, sizes * weights, limit, False)


def bound_measure(measure: Measure, delta: float) -> Bound:
    pilot, tested = _split(len(measure.errors))
    limit, observed = None, float(measure.errors.sum() / max(measure.sizes.sum(), 1e-12))
    if measure.pooled:
        limit = _choose_limit(measure.sizes[pilot])
        sample = _weigh_down(measure.errors[tested], measure.sizes[tested], limit)
    else:
        every = np.append(pilot, tested)
        sample = Sample(measure.errors[every], measure.sizes[every], 1, measure.is_binary)
    bound = sample.upper_bound(delta)
    return Bound(measure.name, bound, observed, measure.is_score, limit, measure.pooled)


def limit_errors(evidence: Evidence, outputs: Outputs, error: float, delta: float) -> Acceptance:
    """Find the lowest threshold at which at most this share of the accepted outputs is wrong.

    The thresholds are tested from the strictest down, and each that passes hands its share of delta
    to the next. This is Learn then Test (Angelopoulos et al., 2021), by the fallback procedure.
    """
    count, (pilot, tested) = evidence.size, _split(evidence.size)
    thresholds = [*_THRESHOLDS, 0.0]
    limit, shares = plan_tests(
        outputs.of_units(pilot), len(pilot), len(tested), thresholds, error, delta
    )
    is_eligible = (outputs.ranks() < limit) | (not outputs.can_limit)

    def sample_at(threshold: float) -> Sample:
        is_accepted = is_eligible & (outputs.confidences >= threshold)
        wrong, accepted = (
            np.bincount(outputs.units, own, count)[tested]
            for own in (is_accepted & ~outputs.is_right, is_accepted)
        )
        sample = _weigh_down(wrong, accepted, limit)
        return sample._replace(is_binary=limit == 1 and outputs.can_limit)

    chosen, budget, passed = None, 0.0, -1
    counts = np.sort(-outputs.confidences).searchsorted(np.negative(thresholds), "right")
    for threshold, own, reaching in zip(thresholds, delta * shares, counts, strict=True):
        budget += own
        if budget and (reaching == passed or sample_at(threshold).is_below(error, budget)):
            chosen, passed = threshold, reaching
        else:
            budget = 0.0
    if chosen is None:
        promise = f"at most {100 * error:g}% of the accepted {outputs.name}s are wrong"
        raise _unsupported(evidence, promise, sample_at, thresholds[::4], error, delta)
    is_accepted = is_eligible & (outputs.confidences >= chosen)
    share, wrong = float(is_accepted.mean()), float(1 - outputs.is_right[is_accepted].mean())
    return Acceptance(
        outputs.name, chosen, limit, outputs.can_limit, error, None, share, wrong, None
    )


def keep_recall(evidence: Evidence, candidates: Outputs, recall: float, delta: float) -> Acceptance:
    """Find the highest threshold at which at least this share of the references is found."""
    count, (pilot, tested) = evidence.size, _split(evidence.size)
    references = candidates.references
    assert references is not None
    limit = _choose_limit(references[pilot])

    def sample_at(threshold: float) -> Sample:
        is_found = candidates.is_right & (candidates.confidences >= threshold)
        missed = references - np.bincount(candidates.units, is_found, count)
        return _weigh_down(missed[tested], references[tested], limit)

    chosen = None
    for threshold in reversed(_THRESHOLDS):
        if not sample_at(threshold).is_below(1 - recall, delta):
            break
        chosen = threshold
    if chosen is None:
        promise = f"at least {100 * recall:g}% of the {candidates.name}s are found"
        raise _unsupported(evidence, promise, sample_at, _THRESHOLDS[-1:], 1 - recall, delta)
    right = candidates.is_right[candidates.confidences >= chosen]
    wrong, found = float(1 - right.mean()), float(right.sum() / references.sum())
    return Acceptance(candidates.name, chosen, limit, False, None, recall, None, wrong, found)


def _unsupported(
    evidence: Evidence,
    promise: str,
    sample_at: Callable[[float], Sample],
    thresholds: Sequence[float],
    rate: float,
    delta: float,
) -> StructlatError:
    count, units = evidence.size, f"{evidence.unit}s"
    samples = [sample for sample in map(sample_at, thresholds) if sample.sizes.any()]
    needed = min((sample.units_needed(rate, delta / 2) for sample in samples), default=math.inf)
    if math.isfinite(needed):
        more = max(_SAFETY * needed - count, count / 2, 1)
        advice = f"About {float(f'{math.ceil(more):.2g}'):,.0f} more {units} like these would"
    elif samples:
        advice = (
            f"More {units} would not help: at its best threshold, the model fails on "
            f"{min(sample.rate for sample in samples):.1%} of what counts. Ask for less"
        )
    else:
        advice = "They give nothing to test it on"
    return StructlatError(f"these {count:,} {units} cannot show that {promise}. {advice}")


def make_guarantee(
    evidence: Evidence, max_error: float | None, min_recall: float | None, delta: float
) -> Guarantee:
    acceptance = None
    if max_error is not None:
        if evidence.outputs is None:
            raise StructlatError(f"{option('max_error')} needs confidences, which this model lacks")
        acceptance = limit_errors(evidence, evidence.outputs, max_error, delta)
    elif min_recall is not None:
        if evidence.candidates is None:
            raise StructlatError(f"{option('min_recall')} is for the spans that a tagger finds")
        acceptance = keep_recall(evidence, evidence.candidates, min_recall, delta)
    bounds = [bound_measure(measure, delta) for measure in evidence.measures]
    if min_recall is not None:  # the model will then give other spans too
        bounds = [own._replace(loss=f"for its best labelling alone, {own.loss}") for own in bounds]
    return Guarantee(delta, evidence.unit, evidence.size, bounds, acceptance)
