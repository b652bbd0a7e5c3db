import json
import pickle
import unicodedata

import numpy as np
import pytest
from pytest import approx

import structlat
from structlat import InputError, NotFittedError, StructlatError, StructlatWarning, Tagger
from structlat.learn.stage import SURROGATES
from structlat.structures import chain_model
from tests import samples
from tests.conftest import cli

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
@pytest.mark.parametrize("substates", [1, 2])
def test_every_surrogate_learns(surrogate, substates):
    assert Tagger(surrogate=surrogate, substates=substates, epochs=3).fit(X, Y).score(*TEST) > 0.98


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
    assert tagger._model.space.scheme == scheme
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
        monkeypatch.setattr(chain_model, "_ALL_FULL_WEIGHTS", 0)
        monkeypatch.setattr(chain_model, "_FULL_WEIGHTS", 100)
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


def test_column_files(tmp_path):
    def read(text):
        (tmp_path / "data").write_text(text, "utf-8")
        return structlat.read_columns(tmp_path / "data")

    for gap in " \t,;":
        assert read(samples.columns_text(X, Y, gap).replace("\n\n", f"\n{gap}{gap}\n\n")) == (X, Y)
    assert read("-DOCSTART- O\n\n# #\n: _\n} :") == ([["#", ":", "}"]], [["#", "_", ":"]])
    assert read('"a b"\t"O"\n""""\t"e\u0301"\n') == ([["a b", '"']], [["O", "é"]])
    assert read('"\t"\n') == ([['"']], [['"']])
    assert read("10 000\tB-NUM\n#\tO\n") == ([["10 000", "#"]], [["B-NUM", "O"]])
    with pytest.raises(InputError, match="data:3: expected 3 columns.* found 2"):
        read("a X O\nb Y O\nc O\n")


def test_command_line_on_columns(tmp_path):
    data, saved, template = tmp_path / "data", tmp_path / "model", tmp_path / "template"
    data.write_text("-DOCSTART- -X- O\n\n" + samples.columns_text(X, Y), "utf-8")
    template.write_text("# words\nU00:%x[0,0]\nU01:%x[-1,1]/%x[0,1]\n\nB\n")
    cli("train", "tag", data, "-o", saved, "--template", template, "--epochs", 3)
    rows = "-DOCSTART- -X- O\n\nthe DT\ndog NN\n"
    assert (
        cli("predict", saved, "-", stdin=rows).stdout
        == "-DOCSTART- -X- O\n\nthe DT B-NP\ndog NN I-NP\n\n"
    )
    assert cli("predict", saved, "-", stdin="dog\tNN\tO\n").stdout == "dog\tNN\tO\tB-NP\n\n"
    assert cli("predict", saved, "-", "--nbest", 2, stdin="dog NN\n").stdout.count("# score") == 2
    assert "takes 2 columns" in cli("predict", saved, "-", stdin="dog\n", ok=False).stderr
    assert json.loads(cli("evaluate", saved, data, "--json").stdout)["f1"] == 1


def test_command_line_on_conllu(tmp_path):
    def text(first, second):
        rows = [("1-2", "del", "_"), ("1", "de", first), ("2", "el", second), ("2.1", "x", "_")]
        return (
            "# text = del\n"
            + "".join(f"{i}\t{w}\t_\t{tag}" + "\t_" * 6 + "\n" for i, w, tag in rows)
            + "\n"
        )

    (tmp_path / "data").write_text(text("ADP", "DET"))
    cli("train", "tag", tmp_path / "data", "-o", tmp_path / "model")
    assert cli("predict", tmp_path / "model", "-", stdin=text("_", "_")).stdout == text(
        "ADP", "DET"
    )


def test_nltk_adapters(corpora):
    import nltk

    from corpora import nltk_corpora
    from structlat.nltk import NLTKChunker, NLTKTagger

    nltk_corpora.folder("conll2000")
    tagged, trees = nltk.corpus.conll2000.tagged_sents(), nltk.corpus.conll2000.chunked_sents()
    assert NLTKTagger.train(tagged[:800], epochs=2).accuracy(tagged[800:1000]) > 0.9
    assert NLTKChunker.train(trees[:800], epochs=2).accuracy(trees[800:1000]).f_measure() > 0.87


def test_a_missing_corpus_says_what_to_do(monkeypatch):
    from corpora import MissingCorpus, nltk_corpora

    monkeypatch.setattr("nltk.download", lambda *_, **__: False)
    with pytest.raises(MissingCorpus, match="nltk.downloader absent"):
        nltk_corpora.folder("absent")
