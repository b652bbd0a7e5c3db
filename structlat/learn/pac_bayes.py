"""PAC-Bayes bounds for a linear model, from examples that its prior has never seen."""

from typing import TypedDict, Unpack

import numpy as np

from structlat import bounds
from structlat.learn.loss_values import noisy_losses, surrogate_values
from structlat.parallel import Map
from structlat.ragged import Floats
from structlat.search.structure import Measurable
from structlat.values.certificate import Certificate

_MONTE_CARLO_SHARE = 0.2  # of delta


class _Description(TypedDict):
    loss: str
    examples: str
    prior: str
    prior_examples: int


def certify_best(
    candidates: list[Floats],
    data: Measurable,
    with_references: Measurable,
    centre: Floats,
    sigma: float,
    delta: float,
    draws: int,
    seed: int,
    mapper: Map,
    **description: Unpack[_Description],
) -> tuple[Floats, Certificate]:
    """Return the candidate with the best bound. `centre` and `sigma` must not depend on the data.

    A PAC-Bayes bound holds for all posteriors at once, so choosing one is free. Each Monte Carlo
    estimate can fail on its own, so they share their part of delta.
    """
    n, limits = data.size, data.loss_limits()
    passes = -(-draws // n)
    main_delta = delta * (1 - _MONTE_CARLO_SHARE)
    estimate_delta = (delta - main_delta) / len(candidates)
    divergences = [
        float(np.square(weights - centre, dtype=np.float64).sum() / (2 * sigma**2))
        for weights in candidates
    ]
    weights, best = centre, None
    for index in np.argsort(divergences).tolist():
        divergence = divergences[index]
        if best and bounds.kl_bound(0.0, divergence, n, main_delta) >= best.bound:
            break  # not even a loss of zero would make up for this divergence
        losses = noisy_losses(data, candidates[index], sigma, passes, seed + index, mapper)
        mean = float(np.minimum(losses / limits[:, None], 1).mean())
        limit = bounds.monte_carlo_bound(mean, losses.size, estimate_delta)
        catoni = bounds.theorem_2(limit, divergence, n, main_delta)
        found = Certificate(
            bound=bounds.kl_bound(limit, divergence, n, main_delta),
            delta=delta,
            n=n,
            sigma=sigma,
            divergence=divergence,
            empirical_loss=mean,
            empirical_limit=limit,
            draws=n * passes,
            others={"theorem_2" if centre.any() else "corollary_1": catoni},
            **description,
        )
        if best is None or found.bound < best.bound:
            weights, best = candidates[index], found
    assert best is not None
    if not centre.any():
        best.others.update(_ramp_bounds(with_references, weights, limits, delta))
    return weights, best


def _ramp_bounds(
    data: Measurable, weights: Floats, limits: Floats, delta: float
) -> dict[str, float]:
    """Return the bounds of Theorem 4 and (15), where the structure can bound |phi| and count S.

    Dividing an example's features by their bound changes no prediction and gives |phi| <= 1.
    Lemma 1 is concave in ln|S|, so the mean of that may stand for each example's own.
    """
    extents = data.extents()
    if extents is None:
        return {}
    norms, log_size = np.maximum(extents[0], 1e-12), float(extents[1].mean())
    ramps = np.fromiter(surrogate_values(data, weights, "ramp", norms / limits), float) / norms
    ramp, norm = float(np.minimum(ramps, 1).mean()), float(np.linalg.norm(weights))
    given = ramp, norm, log_size, data.size, delta
    return {
        "theorem_4": bounds.theorem_4(*given),
        "theorem_4_sigma": bounds.best_sigma(*given),
        "equation_15": bounds.equation_15(*given),
    }
