"""Surrogates, optimisers and the trainer, on binary problems whose losses have closed forms."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from pytest import approx

from structlat import G2P, Stage, StructlatError
from structlat.learn import probit
from structlat.learn.optimiser import Optimiser
from structlat.learn.surrogates import surrogate_named
from structlat.learn.trainer import Trainer, mean_loss
from structlat.values.stage import OPTIMISERS
from tests.learn.problems import Binary, noisy_problem

MARGINS = np.array([-3, -0.6, -0.2, 0.2, 0.6, 3])
CLOSED_FORMS = {
    "perceptron": np.maximum(0, -MARGINS),
    "orbit": np.maximum(0, -MARGINS),
    "hinge": np.maximum(0, 1 - MARGINS),
    "log": np.log1p(np.exp(-MARGINS)),
    "ramp": np.clip(1 - MARGINS, 0, 1),
    "direct": np.clip(1 - MARGINS, 0, 1),
    "ramp-good": np.clip(-MARGINS, 0, 1),
    "ramp-both": np.clip(1 - MARGINS, 0, 2),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_values_match_the_closed_forms(name):
    scored = Binary(MARGINS[:, None]).score(np.arange(6), np.ones(1))
    assert surrogate_named(name).step(scored, 1.0).values == approx(CLOSED_FORMS[name])


def mean_gradient(estimate, sigma):
    rng, total = np.random.default_rng(0), np.zeros(2)
    pool = probit.NoisePool(2, rng)
    for _ in range(8000):
        step = estimate(pool.draw(sigma))
        total -= step.factors[0] * step.directions.values
    return total / 8000


@pytest.mark.parametrize(("margin", "sigma"), [(0.0, 1.0), (0.7, 1.0), (-0.4, 0.5)])
def test_probit_estimators_against_the_closed_form(margin, sigma):
    point, only = np.array([0.6, -0.8]), np.arange(1)
    data, weights = Binary([point]), margin * point
    exact = -NormalDist(0, sigma).pdf(margin) * point  # the gradient of P(noise >= margin)
    unbiased = mean_gradient(
        lambda noise: probit.unbiased_step(data, only, weights, noise, 1.0), sigma
    )
    assert unbiased == approx(exact, abs=0.025)
    direct = mean_gradient(lambda noise: probit.direct_step(data, only, weights, noise, 0.2), sigma)
    assert direct == approx(exact, abs=0.04)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("cccp", [0, 2])
def test_every_optimiser_learns(optimiser, cccp):
    stages = [Stage("hinge", 6, optimiser), Stage("ramp", 4, optimiser, cccp=cccp)]
    weights = Trainer(noisy_problem(), None, 4).run(stages, np.zeros(5))
    assert mean_loss(noisy_problem(1), weights, 64) < 0.06


def test_cccp_freezes_the_term_that_pulls_up():
    data = Binary([[-1.0]])
    now, frozen = (data.score(np.arange(1), np.array([w])) for w in (-0.5, 2.0))
    assert surrogate_named("ramp").step(now, 1.0).directions.values == approx([-1])
    assert surrogate_named("ramp").step(now, 1.0, frozen).directions.values == 0


@pytest.mark.parametrize("optimiser", ["sgd", "adagrad"])
def test_l2_reaches_the_regularised_optimum(optimiser):
    data = noisy_problem(flipped=0.1)
    stage = Stage("log", 60, optimiser, {"sgd": 0.01, "adagrad": 0.1}[optimiser], l2=30.0)
    weights = Trainer(data, None, 4).run([stage], np.zeros(5))
    gradient = 30 * weights - data.points.T @ (1 / (1 + np.exp(data.points @ weights)))
    assert np.abs(gradient).max() < 0.1 * np.abs(30 * weights).max()


def test_averaging_weighs_the_iterates_by_their_time():
    data, stage = noisy_problem(size=20), Stage("hinge", optimiser="adagrad")
    optimiser, seen = Optimiser(np.zeros(5), 20), []
    for example in range(20):
        scored = data.score(np.array([example]), optimiser.weights)
        optimiser.apply(stage, surrogate_named("hinge").step(scored, 1.0))
        seen.append(optimiser.weights.copy())
    assert optimiser.current(stage) == approx(np.average(seen, 0, np.arange(20) + 0.5), abs=1e-5)


def test_early_stopping_keeps_the_best_epoch():
    dev = noisy_problem(1)
    trainer = Trainer(noisy_problem(flipped=0.3), dev, 4)
    weights = trainer.run([Stage("perceptron", 50, patience=2, average=False)], np.zeros(5))
    losses = [record["dev_loss"] for record in trainer.history]
    assert len(losses) < 50
    assert mean_loss(dev, weights, 64) == min(losses) == losses[-3]


@pytest.mark.parametrize(
    "bad",
    [{"surrogate": "hing"}, {"rate": math.nan}, {"epochs": 0}, {"l2": -1}],
)
def test_bad_stages_are_refused(bad):
    with pytest.raises(StructlatError):
        Stage(**{"surrogate": "log", **bad})


def test_arow_is_refused_for_a_surrogate_without_a_margin():
    with pytest.raises(StructlatError, match="arow needs a margin"):
        G2P(stages=[Stage("log", optimiser="arow")]).fit({"at": "A T"})
