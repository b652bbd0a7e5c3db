"""A PAC-Bayes certificate for a linear model, from examples that its prior has never seen."""

import dataclasses
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from structlat import bounds
from structlat.learn.values import noisy_losses, surrogate_values
from structlat.parallel import Map
from structlat.ragged import Array
from structlat.structures.questions import Measurable

_MONTE_CARLO_SHARE = 0.2  # of delta


@dataclass(frozen=True)
class Certificate:
    """`bound` is the kl-inverse bound. Each of `others` holds at the same confidence on its own."""

    bound: float
    delta: float
    loss: str
    examples: str  # what one example is
    n: int
    prior: str  # "trained" or "zero"
    prior_examples: int
    sigma: float
    divergence: float
    empirical_loss: float  # of the noisy predictor, by Monte Carlo
    empirical_limit: float  # its upper confidence limit
    draws: int
    others: dict[str, float]

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        prior = "has mean zero" if self.prior == "zero" else "is centred on a trained model"
        if self.prior_examples:
            prior += f", and was made from {self.prior_examples:,} others"
        text = (
            f"With {100 * (1 - self.delta):g}% confidence, the expected loss on a new "
            f"{self.examples} is at most {np.ceil(1e4 * self.bound) / 1e4:.4f}. The loss is "
            f"{self.loss}. This is certified for the noisy predictor, which adds Gaussian noise "
            f"of deviation {self.sigma:.3g} to every weight and is averaged over that noise, and "
            f"not for the plain one. It assumes that each {self.examples}, in the data and in "
            f"use, is drawn independently from one source. It rests on {self.n:,} examples, where "
            f"the noisy predictor's loss was {self.empirical_loss:.4f}. The prior {prior}."
        )
        return textwrap.fill(text, 80)


def certify(
    data: Measurable,
    guided: Measurable,
    centre: Array,
    candidates: list[Array],
    sigma: float,
    delta: float,
    draws: int,
    seed: int,
    mapper: Map,
    **described: Any,
) -> tuple[Array, Certificate]:
    """The candidate with the best bound. `centre` and `sigma` must not depend on the data.

    A PAC-Bayes bound holds for all posteriors at once, so choosing one is free. Each Monte Carlo
    estimate can fail on its own, so they share their part of delta.
    """
    n, limits = data.size, data.loss_limits()
    passes, main_delta = -(-draws // n), delta * (1 - _MONTE_CARLO_SHARE)
    divergences = [
        float(np.square(w - centre, dtype=np.float64).sum() / (2 * sigma**2)) for w in candidates
    ]
    best: tuple[float, int, float, float] | None = None
    for index in np.argsort(divergences).tolist():
        if best and bounds.kl_bound(0.0, divergences[index], n, main_delta) >= best[0]:
            break
        losses = noisy_losses(data, candidates[index], sigma, passes, seed + index, mapper)
        mean = float(np.minimum(losses / limits[:, None], 1).mean())
        limit = bounds.monte_carlo_bound(mean, losses.size, (delta - main_delta) / len(candidates))
        found = bounds.kl_bound(limit, divergences[index], n, main_delta), index, mean, limit
        best = min(best or found, found)
    assert best is not None
    bound, index, mean, limit = best
    catoni = bounds.theorem_2(limit, divergences[index], n, main_delta)
    others = {"theorem_2": catoni}
    if not centre.any():
        others = {"corollary_1": catoni, **_ramp_bounds(guided, candidates[index], limits, delta)}
    certificate = Certificate(
        bound=bound,
        delta=delta,
        n=n,
        sigma=sigma,
        divergence=divergences[index],
        empirical_loss=mean,
        empirical_limit=limit,
        draws=n * passes,
        others=others,
        **described,
    )
    return candidates[index], certificate


def _ramp_bounds(data: Measurable, weights: Array, limits: Array, delta: float) -> dict[str, float]:
    """Theorem 4 and (15), where the structure can bound |phi| and count S.

    Dividing an example's features by their bound changes no prediction and gives |phi| <= 1.
    Lemma 1 is concave in ln|S|, so the mean of that may stand for each example's own.
    """
    extents = data.extents()
    if extents is None:
        return {}
    norms, log_size = np.maximum(extents[0], 1e-12), float(extents[1].mean())
    ramps = np.fromiter(surrogate_values(data, weights, "ramp", norms / limits), float) / norms
    given = (
        float(np.minimum(ramps, 1).mean()),
        float(np.linalg.norm(weights)),
        log_size,
        data.size,
        delta,
    )
    return {
        "theorem_4": bounds.theorem_4(*given),
        "theorem_4_sigma": bounds.best_sigma(*given),
        "equation_15": bounds.equation_15(*given),
    }
