import numpy as np
import pytest

from structlat import StructlatError, StructuredModel
from structlat.registry import SURROGATES
from tests.test_paper import binary


class OnlyBest:
    dimension = 3

    def features(self, x, y, z):
        return y * x / 2

    def best(self, weights, x):
        return 1 if weights @ x > 0 else -1, None


class Complete(OnlyBest):
    def best_with_loss(self, weights, x, truth, scale):
        return truth if truth * (weights @ x) > scale else -truth, None

    def best_given(self, weights, x, truth):
        return truth, None

    def total(self, weights, x):
        half = weights @ x / 2
        return np.logaddexp(half, -half), np.tanh(half) * x / 2

    def total_given(self, weights, x, truth):
        return truth * (weights @ x) / 2, truth * x / 2


POINTS = np.random.default_rng(0).standard_normal((150, 3))


SIGNS = np.sign(POINTS @ [1, -2, 0.5]).astype(int)


@pytest.mark.parametrize("surrogate", SURROGATES)
@pytest.mark.parametrize("structure", [binary, Complete()], ids=["listed", "class"])
def test_every_surrogate_on_a_users_structure(structure, surrogate):
    assert (
        StructuredModel(structure, surrogate=surrogate, epochs=4)
        .fit(POINTS, SIGNS)
        .score(POINTS, SIGNS)
        > 0.93
    )


def test_a_structure_gets_the_surrogates_that_it_can_answer():
    assert StructuredModel(OnlyBest()).fit(POINTS, SIGNS).score(POINTS, SIGNS) > 0.9
    with pytest.raises(
        StructlatError, match="hinge needs .*`best_with_loss`.*allow: probit-unbiased"
    ):
        StructuredModel(OnlyBest(), surrogate="hinge").fit(POINTS, SIGNS)
    assert StructuredModel(OnlyBest()).certify(POINTS, SIGNS, prior="zero", draws=500).bound < 0.5
