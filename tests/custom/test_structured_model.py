import tracemalloc
from itertools import product

import numpy as np
import pytest
from scipy import sparse

import structlat
from structlat import Stage, StructlatError, StructuredModel
from structlat.registry import SURROGATES
from tests.conftest import cli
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
        StructuredModel(structure, surrogate=surrogate, epochs=3)
        .fit(POINTS[:90], SIGNS[:90], dev=(POINTS[90:], SIGNS[90:]))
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


def by_name(x):
    return [(y, None, {("point", n): y * v / 2 for n, v in enumerate(x)}) for y in (1, -1)]


def as_sparse(x):
    return [(y, None, sparse.csr_matrix(y * x / 2)) for y in (1, -1)]


def as_flat_sparse(x):
    return [(y, None, sparse.coo_array(y * x / 2)) for y in (1, -1)]


@pytest.mark.parametrize("structure", [by_name, as_sparse, as_flat_sparse])
def test_each_form_of_features_gives_the_same_weights(structure):
    expected, found = (
        StructuredModel(kind, epochs=2).fit(POINTS[:30], SIGNS[:30]).weights_
        for kind in (binary, structure)
    )
    if structure is by_name:
        assert found["unheard of"] == 0 and "unheard of" not in found and len(found) == 3
        found = [found["point", n] for n in range(3)]
    assert list(found) == expected.tolist()


class Topics:
    """One word of a text gives its topic, and the features have names."""

    def features(self, words, topic, place):
        return [(words[place], topic)]

    def best_with_loss(self, w, words, truth, scale):
        pairs = product("ab", range(len(words)))
        return max(pairs, key=lambda p: w[words[p[1]], p[0]] + scale * (p[0] != truth))

    def best(self, w, words):
        return self.best_with_loss(w, words, None, 0)

    def best_given(self, w, words, truth):
        return self.best_with_loss(w, words, truth, -1e9)


TOPICS = ["ab"[n % 2] for n in range(60)]
TEXTS = [np.roll([f"{y}{n % 3}", f"word{n}"], n // 2).tolist() for n, y in enumerate(TOPICS)]


@pytest.mark.parametrize("surrogate", [None, "probit", "probit-unbiased"])
def test_a_search_reads_its_weights_by_name(surrogate):
    model = StructuredModel(Topics(), surrogate=surrogate, epochs=4).fit(TEXTS, TOPICS)
    assert model.predict_latent([["new", "b1"], ["a2", "newer"]]) == [("b", 1), ("a", 0)]


def test_a_file_holds_the_named_weights_and_no_code(tmp_path):
    model = StructuredModel(by_name, loss=lambda a, b: abs(a - b), epochs=2).fit(POINTS, SIGNS)
    model.save(path := tmp_path / "model")
    loaded = structlat.load(path)
    assert dict(loaded.weights_) == dict(model.weights_)
    with pytest.raises(StructlatError, match=r"set_params\(structure="):
        loaded.predict(POINTS)
    assert loaded.set_params(structure=by_name).predict(POINTS) == model.predict(POINTS)
    with pytest.raises(StructlatError, match=r"set_params\(loss="):
        loaded.score(POINTS, SIGNS)
    assert "weights: 3" in cli("info", path).stdout
    assert "structlat.load" in cli("predict", path, "-", ok=False).stderr


def test_training_goes_on_from_a_model_with_other_names():
    start = StructuredModel(Topics())
    start.weights_ = {("old", "b"): 5.0}
    model = StructuredModel(Topics(), epochs=2).fit(TEXTS, TOPICS, init=start)
    assert model.weights_["old", "b"] == 5 and model.score(TEXTS, TOPICS) == 1


@pytest.mark.parametrize(
    "features, message",
    [
        ({"a": float("nan")}, "finite numbers, but 'a' is nan"),
        ({"a": None}, "the feature 'a' has the value None"),
        ({frozenset(): 1}, "name must be a string, a number"),
        (np.ones((2, 2)), "a list of names, or one vector"),
        ({}, "have no features"),
    ],
)
def test_bad_features_are_named(features, message):
    with pytest.raises(StructlatError, match=message):
        StructuredModel(lambda x: [(1, None, features)]).fit([0], [1])


def test_memory_follows_the_nonzero_features_and_not_their_number():
    def list_pairs(x):
        return [(y, None, {(x * 20 + n, y): 1 for n in range(20)}) for y in range(5)]

    def peak(size):
        tracemalloc.start()
        StructuredModel(list_pairs, stages=[Stage("hinge", 1)]).fit(range(size), [0] * size)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(10)  # compiles the kernels
    small, large = peak(100), peak(400)
    assert large < 5 * small and large < 400 * 100 * 400


def noisy_source(size, seed):
    """A tenth of the labels are wrong on points that lie far out, which misleads a convex loss."""
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((size, 2))
    signs = np.sign(points[:, 0]).astype(int)
    points[::10] = np.outer(signs[::10], [-5, 2])
    return points, signs


def test_the_default_keeps_a_last_stage_only_where_it_helps():
    model = StructuredModel(binary, epochs=6).fit(*noisy_source(300, 0), dev=noisy_source(300, 2))
    hinge = StructuredModel(binary, surrogate="hinge", epochs=6).fit(
        *noisy_source(300, 0), dev=noisy_source(300, 2)
    )
    assert model.history_[-1]["surrogate"] in ("ramp-both", "probit")
    assert model.score(*noisy_source(500, 1)) > hinge.score(*noisy_source(500, 1)) + 0.03

    model = StructuredModel(Topics()).fit(TEXTS, TOPICS)
    assert {setting["surrogate"] for setting, _ in model.sweep_} == {"hinge", "ramp-both", "probit"}
    assert {record["surrogate"] for record in model.history_} == {"hinge"}


def test_a_named_setting_is_not_searched_for():
    model = StructuredModel(binary, surrogate="hinge", optimiser="sgd", rate=0.25)
    [(setting, _)] = model.fit(POINTS, SIGNS).sweep_
    assert (setting["optimiser"], setting["rate"]) == ("sgd", 0.25)


def test_ctrl_c_in_the_search_keeps_its_best_model():
    class Impatient(Complete):
        calls = 0

        def best(self, weights, x):
            self.calls += 1
            if self.calls == 4000:
                raise KeyboardInterrupt
            return super().best(weights, x)

    model = StructuredModel(Impatient())
    with pytest.raises(KeyboardInterrupt):
        model.fit(POINTS, SIGNS)
    assert model.interrupted_ and model.score(POINTS, SIGNS) > 0.9
