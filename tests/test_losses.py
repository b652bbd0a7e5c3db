"""The task losses: their values, and their way into every search that takes them."""

import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.base import clone

import structlat
from structlat import G2P, Aligner, Recognizer, StructlatError, Tagger, decode, losses
from tests import samples
from tests.oracle import levenshtein
from tests.released.runs import FRAMES, as_frames, noisy_lexicon, noisy_tags

TAGS, RECORDINGS = noisy_tags(30, 0), as_frames(samples.recordings(5), 0)
COSTS = {"B-NP": {"O": 3}}
texts = st.text("abc", max_size=6).map(tuple)


class Distance(losses.LabelLoss):
    """For labels that are ratings."""

    def cost(self, reference, predicted):
        return abs(reference - predicted)


@given(texts, texts)
def test_edit_is_levenshtein_distance(reference, prediction):
    assert losses.Edit()(reference, prediction) == levenshtein(reference, prediction)


def test_values():
    assert losses.Hamming()("abc", "axx") == 2
    assert losses.Costs({"a": {"b": 0.25}})("aab", "bca") == 2.25
    assert losses.Costs([[0, 2], [5, 0]])([0, 1, 1], [1, 0, 1]) == 7
    marked, found = [1.0, 2.0, 3.0], [1.004, 1.99, 3.03]
    assert losses.TauInsensitive()(marked, found) == approx(0.5 + 2.5)
    assert losses.TauAlignment()(marked, found) == 1
    assert losses.TauAlignment(tau=0)(marked, found) == 3


@pytest.mark.parametrize(
    ("make", "name", "loss", "data"),
    [
        (Tagger, {"loss": "hamming"}, losses.Hamming(), TAGS),
        (Tagger, {"loss": "edit"}, losses.Edit(), TAGS),
        (Tagger, {"loss": COSTS}, losses.Costs(COSTS), TAGS),
        (Tagger, {"loss": 2 - 2 * np.eye(4)}, losses.Costs(2 - 2 * np.eye(4)), TAGS),
        (G2P, {"loss": "hamming"}, losses.Hamming(), [noisy_lexicon(30, 0)]),
        (G2P, {}, losses.Edit(), [noisy_lexicon(30, 0)]),
        (Recognizer, {"loss": "hamming"}, losses.Hamming(), [RECORDINGS]),
        (Recognizer, {"loss": {"a": {"i": 3}}}, losses.Costs({"a": {"i": 3}}), [RECORDINGS]),
        (Aligner, {"loss": "tau-alignment", "tau": 0.02}, losses.TauAlignment(0.02), [RECORDINGS]),
        (Aligner, {}, losses.TauInsensitive(), [RECORDINGS]),
    ],
)
def test_an_object_trains_as_its_name_does_and_is_kept(make, name, loss, data, tmp_path):
    shared = {"epochs": 1, **(FRAMES if make in (Recognizer, Aligner) else {})}
    shared |= {"networks": False} if make is Aligner else {}
    by_name, by_object = (make(**shared, **given).fit(*data) for given in (name, {"loss": loss}))
    objectives = [[record["objective"] for record in m.history_] for m in (by_name, by_object)]
    assert objectives[0] == objectives[1] and objectives[0][0] > 0
    by_object.save(tmp_path / "model")
    copies = structlat.load(tmp_path / "model"), pickle.loads(pickle.dumps(by_object))
    assert [copy.loss for copy in (*copies, clone(by_object))] == [loss] * 3


def test_a_users_label_loss_trains_and_its_model_opens_without_it(tmp_path):
    # Hamming loss is least at the commonest rating, and distance at the median.
    sentences, ratings = [["x"]] * 35, [[0], [0], [0], [5], [6], [7], [7]] * 5
    assert Tagger().fit(sentences, ratings).predict([["x"]]) == [[0]]
    Tagger(loss=Distance(), surrogate="hinge").fit(sentences, ratings).save(tmp_path / "model")
    loaded = structlat.load(tmp_path / "model")
    assert loaded.predict([["x"]]) == [[5]] and loaded.loss == "Distance"


@pytest.mark.parametrize("networks", [False, True])
def test_a_users_boundary_loss_moves_the_boundaries(networks):
    class Lopsided(losses.BoundaryLoss):
        def __init__(self, side):
            self.side = side

        def cost(self, errors):
            return 100 * np.abs(errors - self.side)

    def mean_start(side):
        model = Aligner(loss=Lopsided(side), networks=networks, **FRAMES).fit(RECORDINGS)
        return np.mean([s.start for found in model.align(RECORDINGS) for s in found.phones[1:]])

    assert mean_start(0.02) - mean_start(-0.02) == approx(0.04, abs=0.015)


@pytest.mark.parametrize("loss", [losses.Hamming(), Distance(), losses.Costs({0: {2: 4}})])
@pytest.mark.parametrize("scale", [1.5, -1.5])
def test_the_decoder_maximises_score_plus_the_objects_value(loss, scale):
    rng = np.random.default_rng(0)
    emissions, reference = rng.standard_normal((4, 3)), [0, 2, 0, 1]
    best = max(
        emissions[range(4), path].sum() + scale * loss(reference, path)
        for path in product(range(3), repeat=4)
    )
    found = decode.loss_augmented(emissions, np.zeros((3, 3)), reference, loss, scale)
    assert found.score == approx(best) and found.loss == loss(reference, found.path.tolist())


def test_a_guarantee_bounds_the_f_beta_that_was_named():
    tagger = Tagger(loss="f3", epochs=1).fit(*TAGS)
    assert "F3 is at least" in str(tagger.guarantee(*noisy_tags(60, 5), assume_unseen=True))


def test_a_guarantee_is_the_same_under_a_matrix_and_a_dict_of_costs():
    labels = sorted({label for row in TAGS[1] for label in row})
    table = {a: {b: (a != b) * (0.5 if a < b else 0.25) for b in labels} for a in labels}
    matrix = np.array([list(row.values()) for row in table.values()])
    by_dict, by_matrix = (
        Tagger(loss=costs, epochs=1).fit(*TAGS).guarantee(*noisy_tags(60, 5), assume_unseen=True)
        for costs in (table, matrix)
    )
    assert str(by_matrix) == str(by_dict) and "costs loss" in str(by_dict)


def test_misuse_is_explained():
    for call, message in [
        (lambda: losses.Hamming()("ab", "a"), "reference has 2 and the prediction has 1"),
        (lambda: losses.Costs({"a": 1}), "costs are"),
        (lambda: losses.Costs([[0, 1], [1, 0]])("a", "b"), "row numbers"),
        (lambda: losses.TauAlignment(tau=20), "in seconds"),
        (lambda: Tagger(loss=losses.Costs({"O": {"O": 1}})).fit(*TAGS), "0 for the right label"),
        (lambda: Tagger(loss=losses.Costs({"X": {"O": 1}})).fit(*TAGS), "unknown label"),
        (
            lambda: Tagger(loss=losses.TauAlignment()).fit(*TAGS),
            "choose from hamming, edit, f1, f2, f0.5$",
        ),
        (lambda: Tagger(loss="costs").fit(*TAGS), "unknown loss"),
        (lambda: G2P(loss=np.eye(2)).fit({"a": "A"}), "takes no table of costs"),
        (lambda: G2P(loss=Distance()).fit({"a": "A"}), "choose from edit, hamming$"),
        (lambda: Aligner(loss=losses.TauAlignment(), tau=0.01).fit(RECORDINGS), "by its name"),
    ]:
        with pytest.raises(StructlatError, match=message):
            call()
