"""The bounds of McAllester and Keshet (2011), and the kl-inverse bound, as plain formulas.

Each assumes a loss in [0, 1] and n examples drawn independently, and fails with probability at most
`delta`. `lam` must be fixed before seeing the data; given several, the best is taken, and `delta`
is shared among them by a union bound. A result above 1 says nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from structlat.arguments import check_count
from structlat.errors import StructlatError

__all__ = [
    "best_sigma",
    "corollary_1",
    "equation_15",
    "kl_bound",
    "kl_inverse",
    "lemma_1",
    "monte_carlo_bound",
    "probit_schedule",
    "ramp_schedule",
    "theorem_2",
    "theorem_4",
]

Lambdas = float | Sequence[float]
_LAMBDAS = tuple(0.5 + 2.0 ** (step / 2) for step in range(-5, 11))


def _check(loss: float, n: int = 1, delta: float = 0.5, **sizes: float) -> None:
    check_count("n", n)
    if not 0 <= loss <= 1:
        raise StructlatError(f"the bounds need a loss in [0, 1], not {loss}")
    if not 0 < delta < 1:
        raise StructlatError(f"delta must lie between 0 and 1, not {delta}")
    for name, size in sizes.items():
        if not size >= 0:
            raise StructlatError(f"{name} must not be negative, but is {size}")


def _with_log_confidence(lam: Lambdas, delta: float) -> list[tuple[float, float]]:
    """Return each lambda with ln(1 / its share of delta)."""
    values = np.atleast_1d(lam).tolist()
    if not values or not min(values) > 0.5:
        raise StructlatError(f"lambda must be above 1/2, not {lam}")
    return [(value, math.log(len(values) / delta)) for value in values]


def _catoni(loss: float, divergence: float, n: int, delta: float, lam: Lambdas) -> float:
    return min(
        (loss + value * (divergence + log) / n) / (1 - 0.5 / value)
        for value, log in _with_log_confidence(lam, delta)
    )


def theorem_2(
    loss: float, divergence: float, n: int, delta: float = 0.05, lam: Lambdas = _LAMBDAS
) -> float:
    """Return Catoni's bound (5) on a posterior's expected loss.

    Args:
        loss: The posterior's mean loss on the n examples.
        divergence: Its KL divergence from the prior.
        n: The number of examples.
        delta: The probability with which the bound may fail.
        lam: A lambda above 1/2, or several. By default, a grid of 16.

    Example:
        >>> round(theorem_2(0.1, divergence=8, n=1000, lam=2), 3)
        0.163
    """
    _check(loss, n, delta, divergence=divergence)
    return _catoni(loss, divergence, n, delta, lam)


def corollary_1(
    probit: float, norm: float, n: int, delta: float = 0.05, lam: Lambdas = _LAMBDAS
) -> float:
    """Return bound (6) on the probit loss of weights w. `theorem_2` describes the rest.

    Args:
        probit: The probit loss of w on the n examples, under unit noise.
        norm: The Euclidean norm of w.
    """
    _check(probit, norm=norm)
    return theorem_2(probit, norm**2 / 2, n, delta, lam)


def lemma_1(ramp: float, sigma: float, log_size: float, feature_norm: float = 1.0) -> float:
    """Return bound (12) on the probit loss of w / sigma.

    Args:
        ramp: The ramp loss of w.
        sigma: The deviation of the noise on each weight.
        log_size: The log of the number of pairs (y, z) that an input has, ln|S|.
        feature_norm: The largest |phi|, which must be at most 1.
    """
    _check(ramp, log_size=log_size)
    if not feature_norm <= 1 + 1e-6:
        raise StructlatError(f"this bound needs |phi| <= 1, not {feature_norm}: scale the features")
    if not sigma > 0:
        raise StructlatError(f"sigma must be positive, not {sigma}")
    return ramp + sigma + sigma * math.sqrt(8 * max(log_size - math.log(sigma), 0))


def theorem_4(
    ramp: float,
    norm: float,
    log_size: float,
    n: int,
    delta: float = 0.05,
    lam: Lambdas = _LAMBDAS,
    *,
    sigma: float | None = None,
    feature_norm: float = 1.0,
) -> float:
    """Return bound (13) on the probit loss of w / sigma.

    `n`, `delta` and `lam` are as for `theorem_2`.

    Args:
        ramp: The ramp loss of w on the n examples.
        norm: The Euclidean norm of w.
        log_size: The log of the number of pairs (y, z) that an input has, ln|S|.
        sigma: The deviation of the noise, by default `best_sigma`. The bound holds for every sigma
            at once, so choosing it costs nothing.
        feature_norm: The largest |phi|, which must be at most 1.
    """
    _check(ramp, n, delta, norm=norm)
    sigma = best_sigma(ramp, norm, log_size, n, delta, lam) if sigma is None else sigma
    return _catoni(
        lemma_1(ramp, sigma, log_size, feature_norm), (norm / sigma) ** 2 / 2, n, delta, lam
    )


def best_sigma(
    ramp: float, norm: float, log_size: float, n: int, delta: float = 0.05, lam: Lambdas = _LAMBDAS
) -> float:
    """Return the sigma, of a fine grid, at which `theorem_4` of these arguments is least."""
    grid = np.geomspace(1e-6, 1, 600).tolist()
    return min(grid, key=lambda sigma: theorem_4(ramp, norm, log_size, n, delta, lam, sigma=sigma))


def equation_15(
    ramp: float,
    norm: float,
    log_size: float,
    n: int,
    delta: float = 0.05,
    lam: Lambdas = _LAMBDAS,
    *,
    feature_norm: float = 1.0,
) -> float:
    """Return `theorem_4` of these arguments, at the paper's sigma = (lambda |w|^2 / n)^(1/3)."""
    _check(ramp, n, delta, norm=norm)
    return min(
        theorem_4(
            ramp,
            norm,
            log_size,
            n,
            math.exp(-log),
            value,
            sigma=max((value * norm**2 / n) ** (1 / 3), 1e-12),
            feature_norm=feature_norm,
        )
        for value, log in _with_log_confidence(lam, delta)
    )


def kl_inverse(observed: float, budget: float) -> float:
    """Return the largest p whose Bernoulli divergence kl(observed || p) is within a budget.

    Args:
        observed: A mean, in [0, 1].
        budget: The largest divergence, in nats.
    """
    _check(observed, budget=budget)
    low, high = observed, 1.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        pairs = [(observed, middle), (1 - observed, 1 - middle)]
        divergence = sum(q * math.log(q / p) for q, p in pairs if q > 0)
        low, high = (middle, high) if divergence <= budget else (low, middle)
    return high


def kl_bound(loss: float, divergence: float, n: int, delta: float = 0.05) -> float:
    """Return the PAC-Bayes bound in kl form, with Maurer's constant 2 sqrt(n).

    The arguments are as for `theorem_2`, but it needs no lambda.
    """
    _check(loss, n, delta, divergence=divergence)
    constant = 2 * math.sqrt(n) if n >= 8 else n + 1
    return kl_inverse(loss, (divergence + math.log(constant / delta)) / n)


def monte_carlo_bound(mean: float, draws: int, delta: float) -> float:
    """Return an upper confidence limit on an expectation, by Chernoff's bound.

    Args:
        mean: The mean of independent draws, each in [0, 1].
        draws: The number of draws.
        delta: The probability with which the limit may fail.
    """
    _check(mean, draws, delta)
    return kl_inverse(mean, math.log(1 / delta) / draws)


def probit_schedule(n: int) -> float:
    """Return the L2 strength lambda_n of Theorem 1, for n examples.

    It grows without bound, and lambda_n ln(n) / n goes to 0.
    """
    return 1 + math.log(n) / 10


def ramp_schedule(n: int) -> float:
    """Return the L2 strength gamma_n of Theorem 3, for n examples.

    The proof's lambda_n = gamma_n / ln(n)^2 is above 1/2 for every n, as Theorem 4 needs, and grows
    without bound. And gamma_n / n goes to 0: the theorem as printed asks only
    gamma_n / (n ln n) -> 0, but its equation (14) needs this too.
    """
    return 1 + math.log(n) ** 2.5 / 3
