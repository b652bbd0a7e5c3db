"""Every structure answers every question as enumeration does, so every surrogate is right on it."""

from functools import cache

import numpy as np
import pytest
from pytest import approx

from structlat.learn.surrogates import surrogate_named
from structlat.search.structure import Noise
from tests.oracle import log_sum
from tests.search.cases import CASES

CLOSE = {"abs": 2e-4}


@cache
def build(name, seed):
    return CASES[name](np.random.default_rng(seed))


class Problem:
    def __init__(self, name, seed):
        self.data, self.listing = build(name, seed)
        self.rng, self.examples = np.random.default_rng(seed), np.arange(self.data.size)
        normal = self.rng.standard_normal(self.data.dimension)
        # Everything tied, many ties, nearly flat, and peaked.
        kinds = [0 * normal, np.round(normal / 3), normal / 20, normal / 2]
        self.weights = kinds[seed % 4].astype(np.float32)
        self.scored = self.data.score(self.examples, self.weights)
        self.scores = [np.array([p.score(self.weights) for p in pairs]) for pairs in self.listing]
        self.losses = [np.array([p.loss for p in pairs]) for pairs in self.listing]
        self.correct = [np.array([p.correct for p in pairs], bool) for pairs in self.listing]

    def dense(self, directions, example):
        entries = slice(*directions.offsets[example : example + 2])
        return np.bincount(
            directions.indices[entries], directions.values[entries], self.data.dimension
        )

    def expected_features(self, example, allowed):
        scores = np.where(allowed, self.scores[example], -np.inf)
        total = np.zeros(self.data.dimension)
        for pair, chance in zip(
            self.listing[example], np.exp(scores - log_sum(scores)), strict=True
        ):
            total[np.array(list(pair.features), int)] += chance * np.array(
                list(pair.features.values())
            )
        return total

    def values(self, name, weights=None):
        scored = self.scored if weights is None else self.data.score(self.examples, weights)
        return surrogate_named(name).step(scored, 1.0).values


@pytest.fixture(params=[(name, seed) for name in CASES for seed in range(12)], ids=str)
def problem(request):
    return Problem(*request.param)


@pytest.mark.parametrize("scale", [0.0, 1.0, -1.0, 0.3, -4.0, 4.0])
def test_best_with_loss(problem, scale):
    answer = problem.scored.best(scale)
    assert answer.gaps is None or not answer.gaps.any()
    for i, (scores, losses) in enumerate(zip(problem.scores, problem.losses, strict=True)):
        best = (scores + scale * losses).max(initial=-np.inf)
        assert answer.scores[i] + scale * answer.losses[i] == approx(best, **CLOSE)
        named = np.isclose(scores, answer.scores[i], atol=2e-4) & np.isclose(
            losses, answer.losses[i]
        )
        assert named.any() or best == -np.inf


def test_best_given(problem):
    expected = [
        s[c].max(initial=-np.inf) for s, c in zip(problem.scores, problem.correct, strict=True)
    ]
    assert problem.scored.best_given().scores == approx(expected, **CLOSE)


def test_sums_and_marginals(problem):
    free, given = problem.scored.total(False), problem.scored.total(True)
    difference = problem.scored.difference(given, free)
    for i, (scores, correct) in enumerate(zip(problem.scores, problem.correct, strict=True)):
        assert free.scores[i] == approx(log_sum(scores), **CLOSE)
        assert given.scores[i] == approx(log_sum(scores[correct]), **CLOSE)
        if correct.any():
            expected = problem.expected_features(i, correct) - problem.expected_features(i, True)
            np.testing.assert_allclose(problem.dense(difference, i), expected, atol=5e-3)


def test_difference_of_two_paths(problem):
    up, down = problem.scored.best(-1.0), problem.scored.best(2.0)
    difference, probe = (
        problem.scored.difference(up, down),
        problem.rng.random(problem.data.dimension),
    )
    for i, pairs in enumerate(problem.listing):
        probed = np.array([pair.score(probe) for pair in pairs])
        ups, downs = (
            probed[np.isclose(problem.scores[i], a.scores[i], atol=2e-4)] for a in (up, down)
        )
        if pairs:
            found = problem.dense(difference, i) @ probe
            assert np.isclose(ups[:, None] - downs, found, atol=1e-4).any()


def test_noise_is_one_draw_a_weight(problem):
    draws = problem.rng.standard_normal(problem.data.dimension, np.float32)
    scored = problem.data.score(problem.examples, problem.weights, Noise(draws, 0.5))
    noisy, touched = problem.weights + 0.5 * draws, scored.touched()
    for i, pairs in enumerate(problem.listing):
        best = max((pair.score(noisy) for pair in pairs), default=-np.inf)
        assert scored.best().scores[i] == approx(best, **CLOSE)
        listed = set(touched.indices[touched.offsets[i] : touched.offsets[i + 1]])
        assert all(listed >= set(pair.features) for pair in pairs)


def test_hinge_bounds_ramp_bounds_task_loss(problem):
    hinge, ramp = problem.values("hinge"), problem.values("ramp")
    for i, scores in enumerate(problem.scores):
        if len(scores):
            pessimistic = problem.losses[i][scores >= scores.max() - 1e-9].max()
            assert hinge[i] + 1e-4 >= ramp[i] >= pessimistic - 1e-4


def test_log_gradient_against_finite_differences(problem):
    step = surrogate_named("log").step(problem.scored, 1.0)
    nudge = (problem.rng.standard_normal(problem.data.dimension) / 200).astype(np.float32)
    above, below = (problem.values("log", problem.weights + sign * nudge) for sign in (1, -1))
    for i in np.flatnonzero(step.factors):
        slope = -problem.dense(step.directions, i) @ nudge
        assert (above[i] - below[i]) / 2 == approx(slope, abs=3e-4, rel=0.01)


def test_an_answer_does_not_depend_on_its_batch(problem):
    alone = [problem.data.score(np.array([i]), problem.weights).best(1.0) for i in problem.examples]
    assert [a.scores[0] for a in alone] == approx(problem.scored.best(1.0).scores, **CLOSE)


def test_extents_bound_the_features_and_count_the_pairs(problem):
    if hasattr(problem.data, "extents") and problem.data.extents():
        for pairs, norm, log_size in zip(problem.listing, *problem.data.extents(), strict=True):
            assert all(np.linalg.norm(list(p.features.values())) <= norm + 1e-6 for p in pairs)
            assert len(pairs) <= np.exp(log_size) + 1e-6
