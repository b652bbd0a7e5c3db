"""The certificate that bounds a model's loss on new data."""

import dataclasses
import math
import textwrap
from dataclasses import dataclass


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
        """Return the attributes in a form that JSON can hold."""
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        prior = "has mean zero" if self.prior == "zero" else "is centred on a trained model"
        if self.prior_examples:
            prior += f", and was made from {self.prior_examples:,} others"
        text = (
            f"With {100 * (1 - self.delta):g}% confidence, the expected loss on a new "
            f"{self.examples} is at most {math.ceil(1e4 * self.bound) / 1e4:.4f}. The loss is "
            f"{self.loss}. This is certified for the noisy predictor, which adds Gaussian noise "
            f"of deviation {self.sigma:.3g} to every weight and is averaged over that noise, and "
            f"not for the plain one. It assumes that each {self.examples}, in the data and in "
            f"use, is drawn independently from one source. It rests on {self.n:,} examples, where "
            f"the noisy predictor's loss was {self.empirical_loss:.4f}. The prior {prior}."
        )
        return textwrap.fill(text, 80)
