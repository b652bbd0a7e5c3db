import pickle
import unicodedata

import numpy as np
import pytest
from pytest import approx

import structlat
from structlat import NotFittedError, StructlatError, StructlatWarning, Tagger
from structlat.registry import SURROGATES
from structlat.tagging.training import weight_choice
from tests import samples
from tests.learn.damage import damaged, repair_stage

X, Y = samples.tagged(120)
TEST = samples.tagged(40, seed=1)


@pytest.fixture(scope="module")
def model():
    return Tagger().fit(X, Y)


def each_token(convert, sentences):
    return [[convert(*token) for token in sentence] for sentence in sentences]


def test_the_default_ends_in_ramp_or_probit(model):
    assert model.history_[-1]["surrogate"].startswith(("ramp", "probit"))
    assert model.evaluate(*TEST)["f1"] == 1


@pytest.mark.parametrize("surrogate", SURROGATES)
def test_a_surrogate_gets_the_stages_that_it_needs(surrogate):
    tagger = Tagger(surrogate=surrogate, epochs=3, stacking=False).fit(X, Y)
    assert tagger.history_[-1]["surrogate"] == surrogate and tagger.score(*TEST) > 0.98


@pytest.mark.parametrize("surrogate", SURROGATES)
@pytest.mark.parametrize("substates", [1, 2])
def test_each_surrogate_alone_repairs_a_tagger(surrogate, substates):
    """About one draw of the noise in five leaves `ramp` in a local minimum, so three are tried."""
    trained = Tagger(loss="hamming", substates=substates, seed=2).fit(X, Y)
    tagger = Tagger(loss="hamming", stages=repair_stage(surrogate, 0.01, 0.01))
    starts = (damaged(trained, *TEST, seed=seed) for seed in range(3))
    assert np.median([tagger.fit(X, Y, init=start).score(*TEST) for start in starts]) > 0.87


def test_marginals_are_calibrated_on_dev():
    def tagged(size, seed):
        """One token, whose label is wrong one time in ten."""
        rng = np.random.default_rng(seed)
        words = rng.choice(["a", "b"], size)
        labels = np.where(rng.random(size) < 0.1, np.where(words == "a", "b", "a"), words)
        return words[:, None].tolist(), labels[:, None].tolist()

    def confidence(tagger):
        return np.mean([tagger.predict_marginals_single([word])[0][word] for word in "ab"])

    stages = [structlat.Stage("hinge", 5, "arow", patience=None)]  # so that nothing is held out
    uncalibrated = Tagger(stages=stages).fit(*tagged(500, 0))
    calibrated = Tagger(stages=stages).fit(*tagged(500, 0), dev=tagged(100, 1))
    with pytest.warns(structlat.StructlatWarning, match="not calibrated"):
        assert confidence(uncalibrated) < 0.78
    assert confidence(calibrated) == approx(0.9, abs=0.05)


def test_pairs_and_indices(model):
    from_pairs = Tagger().fit(zip(X, Y, strict=True))
    assert from_pairs.predict_nbest(X[:3], 2) == model.predict_nbest(X[:3], 2)
    labels = [label for tags in model.predict(TEST[0]) for label in tags]
    assert [model.classes_[index] for index in model.predict_indices(TEST[0])] == labels
    with pytest.raises(StructlatError, match="give labels, or pairs"):
        Tagger().fit(X)


@pytest.mark.parametrize("tokens", [1, 50])
def test_batches_do_not_change_predictions(model, monkeypatch, tokens):
    sentences = [[], *TEST[0], [], []]
    fixed = [["O", *[None] * (len(sentence) - 1)][: len(sentence)] for sentence in sentences]

    def predictions():
        return model.predict(sentences, fixed=fixed), model.predict_indices(sentences).tolist()

    whole = predictions()
    monkeypatch.setattr("structlat.tagging.labelling._PREDICTION_BATCH", tokens)
    assert predictions() == whole


@pytest.mark.parametrize(
    "convert",
    [
        lambda word, tag: word,
        lambda word, tag: {
            "w": word,
            "upper": word.isupper(),
            "n": len(word) / 5,
            "more": {"t": [tag]},
        },
        lambda word, tag: [f"w={word}", f"t={tag}"],
        lambda word, tag: 100.0 * (np.array(["DT", "JJ", "NN", "VB", "."]) == tag),
    ],
)
def test_kinds_of_token_train_save_and_pickle(convert, tmp_path):
    tagger, test = Tagger().fit(each_token(convert, X), Y), each_token(convert, TEST[0])
    assert tagger.score(test, TEST[1]) > 0.98
    tagger.save(tmp_path / "model")
    for copy in (structlat.load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger))):
        assert copy.predict_marginals(test) == tagger.predict_marginals(test)
        assert copy.top_features(5) == tagger.top_features(5)
    assert tagger.predict([[]]) == [[]]


def test_latent_substates_learn_what_one_state_cannot():
    sentences, labels = [["x"] * 6] * 30, [list("aabaab")] * 30
    scores = [
        Tagger(template="U:%x[0,0]\nB", substates=n, surrogate="log", epochs=40, rate=0.5)
        .fit(sentences, labels)
        .score(sentences, labels)
        for n in (1, 3)
    ]
    assert scores[0] < scores[1] == 1


def test_costs_move_the_decision():
    sentences, labels = [["x"]] * 30, [["a"], ["a"], ["b"]] * 10
    assert Tagger().fit(sentences, labels).predict([["x"]]) == [["a"]]
    for loss in ({"b": {"a": 8}}, [[0, 1], [8, 0]]):
        assert Tagger(loss=loss).fit(sentences, labels).predict([["x"]]) == [["b"]]
    assert Tagger(loss="edit", epochs=2).fit(X, Y).score(*TEST) > 0.98


def test_marginals_nbest_and_fixed_labels(model):
    sentence, gold = TEST[0][0], TEST[1][0]
    for chances, label in zip(model.predict_marginals_single(sentence), gold, strict=True):
        assert sum(chances.values()) == approx(1) and max(chances, key=chances.get) == label
    [ranked] = model.predict_nbest([sentence], 6)
    assert ranked[0][0] == gold and len({tuple(labels) for labels, _ in ranked}) == 6
    free = [None] * (len(sentence) - 1)
    assert model.predict([sentence], fixed=[[*free, "B-VP"]])[0][-1] == "B-VP"
    with pytest.raises(StructlatError, match="no legal labelling"):
        model.predict([sentence], fixed=[["I-NP", *free]])


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [
        ("B-X I-X O B-Y I-Y", "iob2"),
        ("I-X B-X O I-Y I-Y", "iob1"),
        ("B-X I-X E-X S-Y O", "bioes"),
        ("B M E S S", "bioes"),
        ("VBD XBD IN B O", None),
    ],
)
def test_schemes_are_detected_and_kept(labels, scheme):
    tagger = Tagger().fit([list("abcde")], [labels.split()])
    assert tagger._model.chain.label_states.scheme == scheme
    for tags, _ in tagger.predict_nbest([list("ecbb")], 2000)[0] if scheme else []:
        chunks = structlat.metrics.chunks.chunks_of
        assert chunks(tags) == chunks(tags, strict=scheme)


def test_ill_formed_training_tags_are_mended_aloud():
    with pytest.warns(StructlatWarning, match="first in sentence 121"):
        tagger = Tagger(epochs=2).fit([*X, [("dog", "NN")]], [*Y, ["I-NP"]])
    assert tagger.predict([[("dog", "NN")]]) == [["B-NP"]]


@pytest.mark.parametrize("sparse", [False, True])
def test_continued_training_with_new_labels(sparse, monkeypatch):
    if sparse:
        monkeypatch.setattr(weight_choice, "_ALL_ROWS_FULL_UP_TO", 0)
        monkeypatch.setattr(weight_choice, "_FULL_ROW_BUDGET", 100)
    first, more = (
        Tagger(epochs=3).fit(X, Y),
        ([[("oh", "UH"), (".", ".")]] * 3, [["B-INTJ", "O"]] * 3),
    )
    idle = Tagger(stages=[structlat.Stage("hinge", 1, rate=1e-9)]).fit(*more, init=first)
    assert idle.predict_nbest(X[:1], 1)[0][0][1] == approx(
        first.predict_nbest(X[:1], 1)[0][0][1], abs=1e-4
    )
    continued = Tagger().fit(*more, init=first)
    assert continued.score(*more) == 1 and continued.score(*TEST) > 0.95


def test_top_features_are_named():
    tagger = Tagger().fit([["Paris"], ["runs"], ["eats"]], [["N"], ["V"], ["V"]])
    names = {name for name, state, weight in tagger.top_features(99, "N") if weight > 0}
    assert {"word[0]=Paris", "word[0].suffix2=is", "word[0].short-shape=Xx"} <= names


def test_normal_forms_and_odd_tokens(model):
    decomposed = each_token(lambda w, t: (unicodedata.normalize("NFD", w), t), TEST[0])
    assert model.predict_nbest(decomposed, 1) == model.predict_nbest(TEST[0], 1)
    tagger = Tagger().fit([[], ["", "hi"]], [[], [1, 2]])
    assert tagger.predict([[], ["", "hi"]]) == [[], [1, 2]]


def test_scikit_learn():
    from sklearn.base import clone
    from sklearn.model_selection import GridSearchCV

    assert clone(Tagger(substates=2, loss={"O": {"B-NP": 2}})).substates == 2
    search = GridSearchCV(
        Tagger(epochs=2), {"surrogate": ["hinge", "ramp"]}, cv=2, error_score="raise"
    )
    assert search.fit(X, Y).best_estimator_.score(*TEST) > 0.98


def test_misuse_is_explained(model):
    with pytest.raises(NotFittedError):
        Tagger().predict([["a"]])
    for call, message in [
        (lambda: Tagger().fit([], []), "no tokens"),
        (lambda: Tagger().fit([["a"]], [["x", "y"]]), "1 tokens but 2 labels"),
        (lambda: Tagger().fit([[{"f": np.nan}]], [["x"]]), "nan"),
        (lambda: Tagger().fit([np.full((1, 2), np.nan)], [["x"]]), "NaN"),
        (lambda: Tagger(loss=np.ones((2, 2))).fit(X, Y), "4 by 4"),
        (lambda: Tagger(template="U:%x[0,2]").fit(X, Y), "template:1: .*columns 0 to 1"),
        (lambda: Tagger(template="U:%x[0,0]\nB:%x[0,0]").fit(X, Y), "template:2"),
        (lambda: model.predict(["the dog"]), "list of tokens"),
        (lambda: model.predict([["the", "dog"]]), "tuple of 2"),
    ]:
        with pytest.raises(StructlatError, match=message):
            call()
