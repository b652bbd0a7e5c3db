"""The numbered results of McAllester and Keshet (2011)."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
from pytest import approx

from structlat import Stage, StructlatError, StructuredModel, bounds
from structlat.learn.surrogates import surrogate_named
from structlat.search.enumerated import Enumerated

NORMAL = NormalDist()


def binary(x):
    return [(y, None, y * np.asarray(x) / 2) for y in (1, -1)]


def with_weights(weights, structure=binary, **options):
    model = StructuredModel(structure, **options)
    model.weights_ = np.array(weights, np.float32)
    return model


def random_problem(seed, pairs=6):
    """x lists pairs whose features have norm at most 1; y is a loss in [0, 1], and the truth 0."""
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((pairs, 3))
    features /= np.linalg.norm(features, axis=1).max()
    return [
        (y, z, f)
        for z, (y, f) in enumerate(zip([0, *rng.random(pairs - 1)], features, strict=True))
    ], rng.standard_normal(3)


def values(x, weights, **options):
    return with_weights(weights, lambda x: x, loss=lambda truth, y: y).losses([x], [0], **options)


@pytest.mark.parametrize("margin", [-2, -0.4, 0, 0.3, 1.5])
def test_the_binary_losses(margin):
    found = with_weights([margin]).losses([[1.0]], [1], draws=2000)
    assert found.pop("probit") == approx(NORMAL.cdf(-margin), abs=0.035)
    assert found == approx(
        {
            "task": float(margin <= 0),  # a tie counts as the worse
            "log": math.log1p(math.exp(-margin)),
            "hinge": max(0, 1 - margin),
            "ramp": min(1, max(0, 1 - margin)),
            "ramp-good": min(1, max(0, -margin)),
        }
    )


def test_equation_1():
    apart = 0
    for seed in range(30):
        x, weights = random_problem(seed)
        near, far = (
            values(x, scale * weights, names=["task", "ramp", "ramp-good"]) for scale in (1, 1e4)
        )
        assert far["ramp"] == approx(far["task"]) == approx(far["ramp-good"])
        apart += near["ramp"] > near["task"] + 0.05
    assert apart > 5  # so the limit is what makes them equal


@pytest.mark.parametrize("name", ["ramp", "ramp-good"])
def test_equation_3(name):
    # With y x ~ N(mean, I), the loss is Phi(-w.mean / |w|), whose gradient is known.
    mean, weights = np.array([1.0, 0.5]), np.array([0.6, -0.8])
    points = mean + np.random.default_rng(0).standard_normal((400_000, 2))
    right = np.tile([True, False], (len(points), 1))
    data = Enumerated(points[:, None] * [[0.5], [-0.5]], right | True, 1.0 - right, right)
    gradient = -NORMAL.pdf(weights @ mean) * (mean - (weights @ mean) * weights)

    def error(alpha):
        step = surrogate_named(name).step(data.score(np.arange(data.size), alpha * weights), 1.0)
        update = np.bincount(step.directions.indices, step.directions.values, 2) / data.size
        return np.linalg.norm(-alpha * update - gradient)

    assert error(30) < 0.03 and error(1) > 0.1


@pytest.mark.parametrize("sigma", [0.01, 0.05, 0.2])
def test_lemma_1(sigma):
    for seed in range(15):
        x, weights = random_problem(seed)
        found = values(x, weights, names=["ramp", "probit"], sigma=sigma, draws=100)
        assert found["probit"] <= bounds.lemma_1(min(found["ramp"], 1), sigma, math.log(len(x)))


def test_lemma_1_needs_its_slack_and_its_assumption():
    # One right pair leads 200 wrong ones by exactly the margin at which the ramp loss is 0.
    x = [(float(z > 0), z, np.eye(201)[z]) for z in range(201)]
    found = values(x, np.eye(201)[0], names=["ramp", "probit"], sigma=0.3, draws=300)
    assert found["ramp"] == 0 and 0.15 < found["probit"] <= bounds.lemma_1(0, 0.3, math.log(201))
    # With |phi| = 100 the same inequality is false.
    large = values(
        [(y, z, 100 * f) for y, z, f in x],
        np.eye(201)[0] / 100,
        names=["ramp", "probit"],
        sigma=0.02,
        draws=50,
    )
    assert large["ramp"] == approx(0, abs=1e-6) and large["probit"] > bounds.lemma_1(
        0, 0.02, math.log(201)
    )
    with pytest.raises(StructlatError, match="phi"):
        bounds.lemma_1(0, 0.02, 1, feature_norm=100)


def test_the_formulas():
    log = math.log(20)
    assert bounds.theorem_2(0.1, 8, 1000, lam=2) == approx((0.1 + 2 * (8 + log) / 1000) / 0.75)
    assert bounds.corollary_1(0.1, 4, 1000, lam=2) == bounds.theorem_2(0.1, 8, 1000, lam=2)
    assert bounds.theorem_2(0.1, 8, 1000, lam=[2, 2]) == bounds.theorem_2(
        0.1, 8, 1000, 0.025, lam=2
    )
    sigma = (2 * 16 / 10**6) ** (1 / 3)
    written = (0.1 + sigma * (1.5 + math.sqrt(8 * math.log(5 / sigma))) + 2 * log / 10**6) / 0.75
    given = 0.1, 4, math.log(5), 10**6
    assert (
        bounds.equation_15(*given, lam=2)
        == approx(written)
        == approx(bounds.theorem_4(*given, lam=2, sigma=sigma))
    )
    assert bounds.theorem_4(*given, lam=2) < written
    assert bounds.kl_inverse(0, 0.5) == approx(1 - math.exp(-0.5))
    assert bounds.kl_inverse(0.5, math.log(5 / 3)) == approx(0.9)
    for bad in [
        (1.1, 1, 10),
        (0.1, -1, 10),
        (0.1, 1, 0),
        (0.1, 1, 10, 1.0),
        (0.1, 1, 10, 0.05, 0.5),
    ]:
        with pytest.raises(StructlatError):
            bounds.theorem_2(*bad)


def test_the_schedules_of_theorems_1_and_3():
    sizes = [10**power for power in (10, 20, 40, 80)]
    for growing in (bounds.probit_schedule, lambda n: bounds.ramp_schedule(n) / math.log(n) ** 2):
        assert all(growing(b) > 1.3 * growing(a) for a, b in zip(sizes, sizes[1:], strict=False))
    assert (
        bounds.probit_schedule(10**10) * 23 / 10**10 < 1e-7 > bounds.ramp_schedule(10**10) / 10**10
    )


@pytest.mark.parametrize("size", [60, 600])
@pytest.mark.parametrize("surrogate", ["ramp", "probit"])
def test_training_on_a_theorems_schedule_reaches_its_minimiser(surrogate, size):
    """With one input and one label, rules (4) and (11) are functions of one weight."""
    grid = np.linspace(0, 200, 200_001)
    if surrogate == "ramp":  # with an input this small, the L2 term stops short of the margin
        x, strength = 0.01, 1 + math.log(size) ** 2.5 / 3
        loss = np.clip(1 - x * grid, 0, 1)
    else:
        x, strength = 1.0, 1 + math.log(size) / 10
        loss = np.array([NORMAL.cdf(-weight) for weight in grid])
    best = grid[(size * loss + strength / 2 * grid**2).argmin()]
    stages = [Stage("hinge", 1, rate=0.01), Stage(surrogate, 60, rate=0.02, loss_scale=1.0)]
    if surrogate == "probit":
        stages[1] = replace(stages[1], loss_scale=0.2, rate=0.3)
    model = StructuredModel(binary, stages=stages, l2="theorem").fit([[x]] * size, [1] * size)
    assert model.weights_[0] == approx(best, rel=0.1)
    assert model.history_[-1]["epoch"] == 60  # it does not stop early


def test_the_schedules_are_only_for_ramp_and_probit():
    with pytest.raises(StructlatError, match="for the ramp and probit losses"):
        StructuredModel(binary, surrogate="hinge", l2="theorem").fit([[1.0]], [1])


@pytest.mark.parametrize("surrogate", ["ramp", "probit", "hinge", "log"])
def test_ramp_and_probit_resist_outliers_and_convex_losses_do_not(surrogate):
    from recipes.paper.consistency import Source

    source = Source(latent=False)
    model = source.train(surrogate, 30_000 if surrogate == "ramp" else 1500, seed=0)
    excess = source.true_loss(model.weights_) - source.best_loss
    assert excess < 0.02 if surrogate in ("ramp", "probit") else excess > 0.05


@pytest.mark.parametrize("prior", ["zero", "trained"])
def test_no_bound_fails_more_often_than_delta(prior):
    """Labels follow the first of 8 coordinates, 15% of them flipped, so the true loss is known."""
    points = (
        np.array([[1.0, *signs] for signs in np.random.default_rng(0).choice([-1, 1], (32, 7))])
        / 8**0.5
    )

    def true_loss(weights, sigma):
        wrong = np.array([NORMAL.cdf(-margin / sigma) for margin in points @ weights])
        return float(np.mean(0.85 * wrong + 0.15 * (1 - wrong)))

    failures, slack, delta, trials = {}, [], 0.2, 200
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        inputs, outputs = points[rng.integers(32, size=50)], np.where(rng.random(50) < 0.15, -1, 1)
        model = StructuredModel(binary, seed=seed, epochs=2, stages=[Stage("hinge"), Stage("ramp")])
        found = model.certify(inputs, outputs, delta=delta, prior=prior, draws=100)
        every = {"kl": found.bound, **found.others}
        sigmas = {"theorem_4": every.pop("theorem_4_sigma", None)}
        every.pop("equation_15", None)  # never below theorem_4, and for another sigma
        for name, bound in every.items():
            failures[name] = failures.get(name, 0) + (
                true_loss(model.weights_, sigmas.get(name, found.sigma)) > bound
            )
        failures["empirical"] = failures.get("empirical", 0) + (
            true_loss(model.weights_, found.sigma) > found.empirical_loss
        )
        slack.append(found.bound)
    assert (
        failures.pop("empirical") > delta * trials
    )  # the test would catch a bound without its terms
    assert max(failures.values()) <= delta * trials and np.mean(slack) < 0.75
