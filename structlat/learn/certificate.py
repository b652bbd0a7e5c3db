"""A PAC-Bayes certificate for a linear model, from examples that its prior has never seen."""

import dataclasses
import textwrap
from dataclasses import dataclass
from typing import NamedTuple, TypedDict, Unpack

import numpy as np

from structlat import bounds
from structlat.learn.values import noisy_losses, surrogate_values
from structlat.parallel import Map
from structlat.ragged import Array
from structlat.search.structure import Measurable

_MONTE_CARLO_SHARE = 0.2  # of delta


@dataclass(frozen=True)
class Certificate:
    """A bound on the noisy predictor's expected loss on new data. `str()` says it in words.

    Attributes:
        bound: The kl-inverse bound, on a loss in [0, 1].
        delta: The probability with which the bound may fail.
        loss: The loss that is bounded, in words.
        examples: What one example is, such as "sentence".
        n: The number of examples that certified.
        prior: "trained" or "zero".
        prior_examples: The number of other examples that made the prior.
        sigma: The deviation of the noise on each weight.
        divergence: The KL divergence of the posterior from the prior.
        empirical_loss: The noisy predictor's loss on the n examples, by Monte Carlo.
        empirical_limit: The upper confidence limit of that estimate.
        draws: The number of Monte Carlo draws.
        others: The paper's bounds by name. Each holds at the same confidence on its own.
    """

    bound: float
    delta: float
    loss: str
    examples: str
    n: int
    prior: str
    prior_examples: int
    sigma: float
    divergence: float
    empirical_loss: float
    empirical_limit: float
    draws: int
    others: dict[str, float]

    def as_dict(self) -> dict[str, object]:
        """The attributes, in a form that JSON can hold."""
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


class _Description(TypedDict):
    loss: str
    examples: str
    prior: str
    prior_examples: int


class _Estimate(NamedTuple):
    bound: float
    candidate: int
    empirical_loss: float
    empirical_limit: float


def certify_best(
    candidates: list[Array],
    data: Measurable,
    with_references: Measurable,
    centre: Array,
    sigma: float,
    delta: float,
    draws: int,
    seed: int,
    mapper: Map,
    **description: Unpack[_Description],
) -> tuple[Array, Certificate]:
    """The candidate weights with the best bound. `centre` and `sigma` must not depend on the data.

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
    best: _Estimate | None = None
    for index in np.argsort(divergences).tolist():
        if best and bounds.kl_bound(0.0, divergences[index], n, main_delta) >= best.bound:
            break  # not even a loss of zero would make up for this divergence
        losses = noisy_losses(data, candidates[index], sigma, passes, seed + index, mapper)
        mean = float(np.minimum(losses / limits[:, None], 1).mean())
        limit = bounds.monte_carlo_bound(mean, losses.size, estimate_delta)
        bound = bounds.kl_bound(limit, divergences[index], n, main_delta)
        if best is None or bound < best.bound:
            best = _Estimate(bound, index, mean, limit)
    assert best is not None
    weights, divergence = candidates[best.candidate], divergences[best.candidate]
    catoni = bounds.theorem_2(best.empirical_limit, divergence, n, main_delta)
    if centre.any():
        others = {"theorem_2": catoni}
    else:
        others = {"corollary_1": catoni, **_ramp_bounds(with_references, weights, limits, delta)}
    return weights, Certificate(
        bound=best.bound,
        delta=delta,
        n=n,
        sigma=sigma,
        divergence=divergence,
        empirical_loss=best.empirical_loss,
        empirical_limit=best.empirical_limit,
        draws=n * passes,
        others=others,
        **description,
    )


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
    ramp, norm = float(np.minimum(ramps, 1).mean()), float(np.linalg.norm(weights))
    given = ramp, norm, log_size, data.size, delta
    return {
        "theorem_4": bounds.theorem_4(*given),
        "theorem_4_sigma": bounds.best_sigma(*given),
        "equation_15": bounds.equation_15(*given),
    }
