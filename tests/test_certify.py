import json

import numpy as np
import pytest
from pytest import approx

import structlat
from structlat import G2P, Recognizer, StructlatError, StructuredModel, Tagger, bounds
from structlat.learn.stage import SURROGATES
from tests import samples
from tests.conftest import cli
from tests.test_paper import binary

TASKS = {
    "tag": (lambda: Tagger(epochs=3), lambda: samples.tagged(300)),
    "g2p": (lambda: G2P(epochs=2), lambda: (samples.lexicon(300),)),
    "speech": (lambda: Recognizer(epochs=1, random_features=40), lambda: (samples.recordings(30),)),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("prior", ["trained", "zero"])
def test_each_task_is_certified_and_the_certificate_is_saved(task, prior, tmp_path):
    model, data = (make() for make in TASKS[task])
    found = model.certify(*data, prior=prior, draws=200, prior_share=0.5)
    assert (
        found.empirical_loss
        < found.empirical_limit
        < found.bound
        <= (0.6 if prior == "trained" else 1)
    )
    assert found.bound == bounds.kl_bound(
        found.empirical_limit, found.divergence, found.n, 0.05 * 0.8
    )
    assert all(
        words in " ".join(str(found).split())
        for words in ("95%", "noisy predictor", "independently")
    )
    model.save(tmp_path / "model")
    loaded = structlat.load(tmp_path / "model")
    assert loaded.certificate_ == found and (loaded._vector() == model._vector()).all()
    noise = loaded.noisy(1)._vector() - model._vector()
    assert noise.std() == approx(found.sigma, rel=0.3)
    assert loaded.noisy(1).score(*data) == model.noisy(1).score(*data)


@pytest.mark.parametrize("task", TASKS)
def test_the_losses_of_each_task(task):
    model, data = (make() for make in TASKS[task])
    found = model.fit(*data).losses(
        *(part if task == "g2p" else part[:20] for part in data), draws=1
    )
    assert found["hinge"] + 1e-4 >= found["ramp"] >= found["task"] - 1e-4
    assert found["log"] > 0 and found["probit"] >= 0 and found["ramp-good"] >= 0


def test_the_certifying_part_does_not_shape_the_prior():
    sentences, labels = [[f"w{i}"] for i in range(50)], [["a"], ["b"]] * 25
    model = Tagger(template="U:%x[0,0]", epochs=1)
    found = model.certify(sentences, labels, draws=50)
    assert found.prior_examples == 30 >= model._model.encoder.size and found.bound > 0.5
    assert model.fit(sentences, labels).certificate_ is None


def test_what_cannot_be_shown_is_refused():
    data = samples.tagged(20)
    for options in ({"init": Tagger().fit(*data)}, {"dev": data}):
        with pytest.raises(StructlatError, match="did not shape"):
            Tagger().certify(*data, **options)
    with pytest.raises(StructlatError, match="part empty"):
        Tagger().certify(*data, prior="zero", prior_share=0)
    with pytest.raises(StructlatError, match=r"loss in \[0, 1\]"):
        StructuredModel(binary, loss=lambda a, b: abs(a - b)).certify([[1.0]] * 9, [1] * 9)
    with pytest.raises(StructlatError, match="no certificate"):
        Tagger().fit(*data).noisy()


def test_command_line(tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    data.write_text(samples.columns_text(*samples.tagged(200)), "utf-8")
    bound = json.loads(cli("certify", "tag", data, "-o", model, "--json", "--draws", 500).stdout)[
        "bound"
    ]
    assert bound < 0.2 and f"certified_bound: {bound}" in cli("info", model).stdout
    assert (
        1 - json.loads(cli("evaluate", model, data, "--noisy", 3, "--json").stdout)["accuracy"]
        < bound
    )
    data.write_text(samples.lexicon_text(samples.lexicon(100)))
    assert "confidence" in cli("certify", "g2p", data, "-o", model, "--draws", 50).stdout
    assert (
        "did not shape"
        in cli("certify", "g2p", data, "-o", model, "--init", model, ok=False).stderr
    )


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
