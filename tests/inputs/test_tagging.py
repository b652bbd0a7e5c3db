import csv
import json
import random

import nltk
import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict

import structlat
from structlat import G2P, InputError, StructlatError, StructlatWarning, Tagger, read_columns
from structlat.decode import marginals, tag_constraints
from structlat.nltk import NLTKTagger
from tests import samples
from tests.conftest import cli

X, Y = samples.tagged(60)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("tagger") / "model"
    Tagger(epochs=2).fit(X, Y).save(path)
    return path


@pytest.mark.parametrize("stray", ["_", "o"])
def test_a_stray_label_is_named_and_the_constraints_stay(write, tmp_path, stray):
    data = write("data", samples.columns_text(X, Y).replace(". . O", f". . {stray}", 1))
    done = cli("train", "tag", data, "-o", tmp_path / "model", "--epochs", 1)
    assert f"data:{len(X[0])}: {stray!r}" in done.stderr
    assert json.loads(cli("info", tmp_path / "model", "--json").stdout)["scheme"] == "iob2"
    [ranked] = structlat.load(tmp_path / "model").predict_nbest([X[0][:2]], 100)
    assert all(not labels[0].startswith("I-") for labels, _ in ranked)


def test_an_end_scheme_constrains_the_tagger():
    labels = [["I-X", "E-X", "O", "E-X"]] * 3
    [ranked] = Tagger().fit([list("abcd")] * 3, labels).predict_nbest([list("ab")], 100)
    legal = {"O O", "O E-X", "E-X O", "E-X E-X", "I-X E-X"}
    assert {" ".join(tags) for tags, _ in ranked} == legal
    with pytest.warns(StructlatWarning, match="mended ill-formed IOE2"):
        tagger = Tagger(scheme="ioe2").fit([list("abc")], [["I-X", "I-X", "O"]])
    assert tagger.predict([list("abc")]) == [["I-X", "E-X", "O"]]


@pytest.mark.parametrize("tags", [{"O": 2, "B-X": 0, "I-X": 1}, {2: "O", 1: "I-X", 0: "B-X"}])
def test_a_mapping_of_tags_is_taken_by_its_numbers(tags):
    for found, expected in zip(
        tag_constraints(tags), tag_constraints(["B-X", "I-X", "O"]), strict=True
    ):
        assert np.array_equal(found, expected)


def test_extreme_scores_give_the_right_marginals_or_none():
    emission = np.array([[-1e30, -1e30], [0.0, 1.0], [-1e30, -1e30]])
    expected = [[0.5, 0.5], [1 / (1 + np.e), 1 / (1 + 1 / np.e)], [0.5, 0.5]]
    for scores in (
        [emission, np.zeros((2, 2))],
        [emission * [[0], [1], [0]], np.full((2, 2), -1e30)],
    ):
        try:
            found = marginals(*scores).labels
        except StructlatError as error:
            assert "rounding" in str(error)
        else:
            assert np.allclose(found, expected, atol=1e-5)


def test_lists_for_tuples_are_named():
    with pytest.warns(StructlatWarning, match="lists of your own features.*tuples"):
        Tagger(epochs=1).fit(json.loads(json.dumps(X)), Y)
    Tagger(epochs=1).fit([[["bias", f"word={w}", f"pos={p}"] for w, p in s] for s in X], Y)


def test_costs_under_log_loss_are_named():
    with pytest.warns(StructlatWarning, match="log does not train on the task loss"):
        Tagger(surrogate="log", loss={"O": {"B-NP": 5}}, epochs=1).fit(X, Y)


def test_marginals_without_calibration_are_named():
    with pytest.warns(StructlatWarning, match="not calibrated"):
        Tagger().fit(X[:30], Y[:30]).predict_marginals(X[:1])
    Tagger(epochs=1).fit(X, Y).predict_marginals(X[:1])


@pytest.mark.parametrize("surrogate", ["ramp-good", "ramp-both"])
def test_theorem_3_is_about_ramp_alone(surrogate):
    with pytest.warns(StructlatWarning, match="Theorem 3 is about `ramp` alone"):
        Tagger(surrogate=surrogate, l2="theorem", epochs=1).fit(X, Y)


def test_the_ramp_schedule_keeps_lambda_above_a_half():
    for n in np.unique(np.geomspace(2, 1e12, 300).astype(int)).tolist():
        assert structlat.bounds.ramp_schedule(n) / np.log(n) ** 2 > 0.5


@pytest.mark.parametrize("gap", ["\t", " "])
@pytest.mark.parametrize("comment", ["# id 0a1b\tdomain=en", "# id 0a1b", "# from the news, 1999"])
def test_comments_are_not_tokens_and_stay_in_the_output(write, model, gap, comment):
    blocks = samples.columns_text(X, Y, gap).split("\n\n")[:-1]
    data = write("data", "".join(f"{comment}\n{block}\n\n" for block in blocks))
    assert read_columns(data) == (X, Y)
    assert cli("predict", model, data).stdout.splitlines().count(comment) == len(X)


def test_a_comment_with_as_many_cells_as_a_row(write):
    data = write("data", "# id 0a1b\tdomain=en\nOslo\tB-LOC\n#\tO\n\n#news\tO\n")
    assert read_columns(data) == ([["Oslo", "#"], ["#news"]], [["B-LOC", "O"], ["O"]])
    assert read_columns(data, comments=True)[0] == [["Oslo"]]
    assert read_columns(data, comments=False)[0][0][0] == "# id 0a1b"


def test_conll_2012s_edges_of_documents(write):
    data = write("data", "#begin document (x); part 000\na O\nb O\n\n#end document\n")
    assert read_columns(data) == ([["a", "b"]], [["O", "O"]])


def test_a_header_that_puts_the_word_second(write):
    data = write("data", "Sentence #,Word,Tag\n7,Oslo,B-LOC\n7,is,O\n")
    with pytest.warns(StructlatWarning, match="skipped as a header"):
        assert read_columns(data) == ([["Oslo", "is"]], [["B-LOC", "O"]])


def test_germeval(write, tmp_path):
    sentence = "#\tsource\t[2001-02-03]\n1\tIn\tO\tO\n2\tBad\tB-LOC\tO\n3\tEms\tI-LOC\tB-LOC\n\n"
    data = write("data", sentence * 2)
    with pytest.raises(InputError, match="counts the tokens.*columns="):
        read_columns(data)
    words, labels = read_columns(data, columns=[2, 3])
    assert (words[1], labels[1]) == (["In", "Bad", "Ems"], ["O", "B-LOC", "I-LOC"])
    cli("train", "tag", data, "-o", tmp_path / "model", "--columns", "2,3")
    lines = cli("predict", tmp_path / "model", data, "--columns", "2").stdout.splitlines()
    assert lines[:3] == [*sentence.split("\n")[:1], "1\tIn\tO\tO\tO", "2\tBad\tB-LOC\tO\tB-LOC"]
    with pytest.raises(InputError, match="data:2: columns= names a column past the last"):
        read_columns(data, columns=[2, 5])


def test_labels_in_the_first_column(write):
    rows = (
        "".join(f"{y} {pos} {w}\n" for (w, pos), y in zip(*pair, strict=True))
        for pair in zip(X, Y, strict=True)
    )
    data = write("data", "\n".join(rows))
    with pytest.raises(InputError, match=r"holds chunk tags.*columns=\[3, 1\]"):
        read_columns(data)
    assert read_columns(data, columns=[3, 2, 1]) == (X, Y)


@pytest.mark.parametrize(("top", "gap"), [("sep=;\n", ";"), ("", ", "), ("", "; ")])
def test_a_spreadsheets_habits(write, top, gap):
    assert read_columns(write("data", top + samples.columns_text(X, Y, gap))) == (X, Y)


def test_what_a_reader_took_is_said_and_a_flag_overrides_it(write, model):
    data = write("data", "mot,cat,bloc\n# a note\n" + samples.columns_text(X, Y, ","))

    def evaluate(*flags):
        done = cli("evaluate", model, data, "--json", *flags)
        return json.loads(done.stdout)["tokens"] - sum(map(len, X)), done.stderr

    more_tokens, said = evaluate("--no-header")
    assert more_tokens == 1 and "read as csv" in said and "took 1 of the lines as comments" in said
    assert evaluate("--header", "--comments")[0] == 0
    assert "data:2: expected 3" in cli("evaluate", model, data, "--no-comments", ok=False).stderr


def test_a_formula_in_a_csv_that_we_write_stays_text(write, model):
    tokens = ["=1+1", "@SUM(A1)", "-LRB-", "-5", "+", "dog"]
    printed = cli("predict", model, write("data", "".join(f"{t},NN\n" for t in tokens))).stdout
    cells = [row[0] for row in csv.reader(printed.splitlines()) if row]
    assert cells == ["'=1+1", "'@SUM(A1)", "'-LRB-", "-5", "+", "dog"]
    assert [word for word, _ in read_columns(write("again", printed))[0][0]] == tokens


def test_crfpp_templates_with_one_identifier_share_their_features(tmp_path):
    # In training the cue is only ever to the left.
    train = [["cue", "w", "z"], ["z", "w", "z"]] * 10, [["-", "hit", "-"], ["-", "-", "-"]] * 10

    def lift(second):
        template = f"U00:%x[-1,0]\n{second}:%x[1,0]\nU02:%x[0,0]\n"
        Tagger(template=template, surrogate="log").fit(*train).save(tmp_path / "model")
        found = structlat.load(tmp_path / "model").predict_marginals(
            [["q", "w", "cue"], ["q", "w", "q"]]
        )
        return found[0][1]["hit"] - found[1][1]["hit"]

    assert lift("U00") > 0.01 and abs(lift("U01")) < 1e-12


@pytest.mark.parametrize("kind", [np.array, list])
def test_a_vector_in_a_feature_dict(kind):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((80, 5, 4))
    sentences = [[{"bias": 1.0, "v": kind(v)} for v in sentence] for sentence in vectors]
    labels = np.where(vectors[..., 2] > 0, "up", "down").tolist()
    assert Tagger().fit(sentences[:60], labels[:60]).score(sentences[60:], labels[60:]) > 0.9


def test_cross_val_predict():
    found = cross_val_predict(Tagger(epochs=2), X, Y, cv=2)
    assert np.mean([list(a) == b for a, b in zip(found, Y, strict=True)]) > 0.9
    words, phones = zip(*((w, p[0]) for w, p in samples.lexicon(60).items()), strict=True)
    assert len(cross_val_predict(G2P(epochs=1), words, phones, cv=2)) == 60


def test_nltk_backs_off_to_our_tagger():
    ours = NLTKTagger.train(X, epochs=2)
    chained = nltk.UnigramTagger([[("the", "MINE")], [("dog", "NN")]], backoff=ours)
    assert chained.tag(["the", "red", "cat"]) == [("the", "MINE"), ("red", "JJ"), ("cat", "NN")]


@pytest.mark.parametrize("as_matrix", [False, True])
def test_certify_with_costs_for_a_rare_label(as_matrix):
    rng = random.Random(0)
    sentences = [[rng.choice("ab")] for _ in range(100)] + [["c"]]
    labels = [[word.upper() for word in sentence] for sentence in sentences]
    loss = 1 - np.eye(3) if as_matrix else {"C": {"A": 2}}
    for seed in range(3):
        tagger = Tagger(loss=loss, seed=seed, epochs=1)
        assert tagger.certify(sentences, labels, prior_share=0.2, draws=100).bound < 1


def test_fixed_labels_may_be_sets_as_in_fit():
    sentences = [["Ada", "left"], ["Paris", "left"], ["we", "left"]]
    labels = [["B-PER", "O"], ["B-LOC", "O"], ["O", "O"]]
    tagger, words = Tagger(unknown_label="_").fit(sentences, labels), [["Ada", "left"]]
    assert tagger.predict(words, fixed=[[{"B-PER", "O"}, -100]]) == [["B-PER", "O"]]
    [[first, second]] = tagger.predict(words, fixed=[[{"B-LOC", "O"}, "_"]])
    assert first != "B-PER" and second == "O"
    [ranked] = tagger.predict_nbest(words, 10, fixed=[[{"B-LOC", "O"}, {"O"}]])
    assert sorted(labels for labels, _ in ranked) == [["B-LOC", "O"], ["O", "O"]]
