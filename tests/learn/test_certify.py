import math
from statistics import NormalDist

import pytest
from pytest import approx

import structlat
from structlat import G2P, Recognizer, StructlatError, StructuredModel, Tagger
from tests import samples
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
    assert all(
        words in " ".join(str(found).split())
        for words in ("95%", "noisy predictor", "independently")
    )
    model.save(tmp_path / "model")
    loaded = structlat.load(tmp_path / "model")
    assert loaded.certificate_ == found and (loaded._model.weights == model._model.weights).all()
    noise = loaded.noisy(1)._model.weights - model._model.weights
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


def test_the_bound_from_first_principles():
    """One input, so that the noisy predictor's true loss has a closed form."""
    inputs, outputs = [[1.0]] * 400, [1] * 340 + [-1] * 60
    model = StructuredModel(binary)
    found = model.certify(inputs, outputs, prior="zero", delta=0.1, draws=8000)
    [weight] = model.weights_
    wrong = NormalDist().cdf(-weight)
    assert weight > 1 and found.divergence == approx(weight**2 / 2)
    assert found.empirical_loss == approx(0.85 * wrong + 0.15 * (1 - wrong), abs=0.01)
    # A fifth of delta pays for the draws, and the rest for Maurer's bound.
    assert 8000 * kl(found.empirical_loss, found.empirical_limit) == approx(math.log(1 / 0.02))
    budget = weight**2 / 2 + math.log(2 * math.sqrt(400) / 0.08)
    assert 400 * kl(found.empirical_limit, found.bound) == approx(budget, rel=1e-5)


def kl(q, p):
    return q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p))


def test_the_certifying_part_does_not_shape_the_prior():
    sentences, labels = [[f"w{i}"] for i in range(50)], [["a"], ["b"]] * 25
    model = Tagger(template="U:%x[0,0]", epochs=1)
    found = model.certify(sentences, labels, draws=50)
    assert found.prior_examples == 30 >= model._model.chain.encoder.size and found.bound > 0.5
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
