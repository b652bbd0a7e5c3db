"""Labels that are unknown, or one of a set. The searches are in the conformance suite."""

import json
import random

import numpy as np
import pytest

import structlat
from structlat import StructlatError, StructlatWarning, Tagger, registry
from tests import samples
from tests.cli.test_flags import printed, run

X, Y = samples.tagged(60)
NEW = samples.tagged(30, seed=1)


def hidden(mark, share=0.6, labels=Y):
    rng = random.Random(0)
    return [[mark if rng.random() < share else tag for tag in tags] for tags in labels]


def scores(tagger):
    return tagger.predict_nbest(NEW[0][:3], 2)


@pytest.mark.parametrize("surrogate", registry.SURROGATES)
def test_every_surrogate_learns_with_most_labels_unknown(surrogate):
    tagger = Tagger(surrogate=surrogate, epochs=4).fit(X, hidden(None))
    assert tagger.classes_ == ["B-NP", "B-VP", "I-NP", "O"]
    assert tagger.score(*NEW) > 0.95


@pytest.mark.parametrize(
    "loss", ["f1", "edit", {"B-NP": {"O": 2}}, lambda a, b: sum(map(str.__ne__, a, b))]
)
def test_every_loss_learns_with_most_labels_unknown(loss):
    assert Tagger(loss=loss, epochs=4).fit(X, hidden(None)).score(*NEW) > 0.95


def test_every_mark_of_an_unknown_label_gives_the_same_model():
    expected = scores(Tagger(epochs=2).fit(X, hidden(None)))
    for mark, params in [(-100, {}), ("-100", {}), ("?", {"unknown_label": "?"}), ({None}, {})]:
        assert scores(Tagger(epochs=2, **params).fit(X, hidden(mark))) == expected


def test_numbered_labels_take_minus_100_in_arrays():
    numbers = [[["B-NP", "B-VP", "I-NP", "O"].index(tag) for tag in tags] for tags in Y]
    tagger = Tagger().fit(X, list(map(np.array, hidden(-100, labels=numbers))))
    assert tagger.classes_ == [0, 1, 2, 3] and tagger.score(X, numbers) > 0.95


def test_sets_of_one_label_change_nothing():
    as_sets = [[{tag} for tag in tags] for tags in Y]
    assert scores(Tagger(epochs=2).fit(X, as_sets)) == scores(Tagger(epochs=2).fit(X, Y))


@pytest.mark.parametrize("surrogate", ["hinge", "log", "probit"])
def test_a_label_that_is_never_given_alone_is_learned_where_its_sets_meet(surrogate):
    labels = [[{"a", "m"}], [{"m", "z"}], [{"a", "z"}], [{"q", "z"}]] * 5
    tagger = Tagger(surrogate=surrogate).fit([["x"], ["x"], ["y"], ["y"]] * 5, labels)
    assert tagger.predict([["x"], ["y"]]) == [["m"], ["z"]]


def test_a_rare_word_has_weights_for_each_label_of_its_set(monkeypatch):
    monkeypatch.setattr("structlat.tagging.training.weight_choice._ALL_ROWS_FULL_UP_TO", 0)
    tagger = Tagger(template="U:%x[0,0]").fit([["x"], ["y"], ["y"]], [[{"b", "c"}], ["a"], ["a"]])
    assert tagger.predict([["x"]]) != [["a"]]


def test_shards_take_partial_labels(tmp_path, monkeypatch):
    monkeypatch.setattr("structlat.tagging.training.corpus._SHARD_TOKENS", 100)
    labels = hidden(None)[:30] + hidden({"B-NP", "I-NP", "B-VP", "O"})[30:]
    assert Tagger(shards=tmp_path).fit(X, labels).score(*NEW) > 0.95


def test_unknown_labels_are_not_scored():
    tagger = Tagger(epochs=2).fit(X, Y, dev=(X[:2], [[None] * len(x) for x in X[:2]]))
    assert {record["dev_loss"] for record in tagger.history_} == {0}
    sentence = [("dog", "NN"), ("saw", "VB"), ("cat", "NN"), (".", ".")]
    result = tagger.evaluate([sentence], [[None, {"B-VP", "O"}, {"B-VP", "O"}, "O"]])
    assert (result["tokens"], result["errors"]) == (3, 1)


def test_the_scheme_is_told_and_mended_around_gaps():
    sentences = [list("abcd")] * 6
    labels = [["B-X", None, "I-X", "O"]] * 5 + [[None, "O", "I-X", "O"]]
    with pytest.warns(StructlatWarning, match="mended ill-formed IOB2 tags in 1 of"):
        tagger = Tagger(scheme="iob2", surrogate="hinge").fit(sentences, labels)
    assert tagger.losses([list("ce")], [[None, None]], names=["hinge"]) == {"hinge": 0}
    [ranked] = Tagger().fit(sentences[:5], labels[:5]).predict_nbest([["a"]], 9)
    assert sorted(tags for [tags], _ in ranked) == ["B-X", "O"]


def test_clashing_tags_beside_a_gap_are_still_learned():
    with pytest.warns(StructlatWarning, match="mended"):
        tagger = Tagger(scheme="iob2", surrogate="hinge")
        tagger.fit([list("abc"), ["d"]], [[None, "O", "I-X"], ["B-Y"]])
    assert tagger.predict([list("abc")])[0][1:] == ["O", "B-X"]


def test_the_command_takes_an_unknown_label_and_remembers_it(tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    data.write_text(samples.columns_text(X, hidden("_", 0.02)), "utf-8")
    done = run("train", "tag", data, "-o", model, "--unknown-label", "_", "--epochs", 2)
    assert done.exit_code == 0
    assert scores(structlat.load(model)) == scores(Tagger(epochs=2).fit(X, hidden(None, 0.02)))
    result = json.loads(printed("evaluate", model, data, "--json"))
    assert result["tokens"] == sum(tag != "_" for tags in hidden("_", 0.02) for tag in tags)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([["O"], [set()]], "sentence 1 has the label set()"),
        ([["O"], [["O", "B-X"]]], "sentence 1 has the label .*a set of the labels"),
        ([[None], [None]], "every label is unknown"),
        ([["O"], [{1, 2}]], "all strings or all numbers"),
    ],
)
def test_bad_labels_are_explained(labels, message):
    with pytest.raises(StructlatError, match=message):
        Tagger().fit([["a"], ["b"]], labels)
