"""Any function as the loss. With lists that hold every output, it is in the conformance suite."""

import numpy as np
import pytest
from pytest import approx

import structlat
from structlat import G2P, Recognizer, StructlatError, Tagger, losses
from structlat.search.graph import Graph
from structlat.search.k_best import Example, Judge, KBestLists
from tests import samples
from tests.oracle import levenshtein
from tests.released.runs import FRAMES, as_frames, noisy_lexicon, noisy_tags

TAGS, LEXICON = noisy_tags(30, 0), noisy_lexicon(30, 0)
RECORDINGS = as_frames(samples.recordings(5), 0)
DEV_TAGS = noisy_tags(8, 1)
DEV_TAGS[1][3][-1] = "B-UNSEEN"
DEV_LEXICON = noisy_lexicon(8, 1) | {"ta": [["T", "UNSEEN"]]}
DEV_RECORDINGS = as_frames(samples.recordings(3, 1), 1)
DEV_RECORDINGS[0].tokens[0] = "unseen"

# How to train each, and its dev set's references and predictions.
TASKS = {
    "sentence": (
        lambda loss: Tagger(loss=loss, epochs=2).fit(*TAGS, dev=DEV_TAGS),
        lambda model: (DEV_TAGS[1], model.predict(DEV_TAGS[0])),
    ),
    "word": (
        lambda loss: G2P(loss=loss, epochs=2).fit(LEXICON, dev=DEV_LEXICON),
        lambda model: ([p for [p] in DEV_LEXICON.values()], model.predict(DEV_LEXICON)),
    ),
    "recording": (
        lambda loss: Recognizer(loss=loss, epochs=2, **FRAMES).fit(RECORDINGS, dev=DEV_RECORDINGS),
        lambda model: ([r.tokens for r in DEV_RECORDINGS], model.predict(DEV_RECORDINGS)),
    ),
}


def edits(reference, prediction):
    return levenshtein(tuple(reference), tuple(prediction))


@pytest.mark.parametrize("task", TASKS)
def test_the_dev_loss_is_the_mean_of_the_function(task, tmp_path):
    def loss(reference, prediction):
        return 0.25 + 7 * edits(reference, prediction) + ("unseen" in str(reference).lower())

    train, pairs = TASKS[task]
    model = train(loss)
    kept = [record for record in model.history_ if record["best"]][-1]
    assert kept["dev_loss"] == approx(np.mean(list(map(loss, *pairs(model)))))
    model.save(tmp_path / "model")
    loaded = structlat.load(tmp_path / "model")
    assert pairs(loaded) == pairs(model) and loaded.loss == "Function"


@pytest.mark.parametrize("task", TASKS)
def test_the_functions_scale_and_floor_do_not_matter(task):
    small, large = (
        [r["objective"] for r in TASKS[task][0](loss).history_]
        for loss in (lambda a, b: edits(a, b) / 64, lambda a, b: 8 + 128 * edits(a, b))
    )
    assert small == approx(large) and small[0] > 0


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("value", "message"),
    [
        (lambda: 1 / 0, r"raised ZeroDivisionError \(division by zero\)"),
        (lambda: float("nan"), "gave nan"),
        (lambda: -1, "gave -1"),
        (lambda: float("inf"), "gave inf"),
        (lambda: None, "gave None"),
    ],
)
def test_a_bad_value_names_its_example(task, value, message):
    name, marked = {
        "sentence": ("dev sentence 3", DEV_TAGS[1][3]),
        "word": ("the word 'ta'", ["T", "UNSEEN"]),
        "recording": ("recording 0", DEV_RECORDINGS[0].tokens),
    }[task]
    with pytest.raises(StructlatError, match=f"{message} on {name}, with the reference"):
        TASKS[task][0](lambda true, found: value() if true == marked else edits(true, found))


def test_shards_name_a_sentence_by_its_place_in_the_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr("structlat.tagging.training.corpus._SHARD_TOKENS", 10)
    with pytest.raises(StructlatError, match="on sentence 25,"):
        tagger = Tagger(loss=lambda true, _: -(true == ["b"]), shards=tmp_path)
        tagger.fit([["x"]] * 30, [["a"]] * 25 + [["b"]] + [["a"]] * 4)


def test_the_function_decides_what_is_predicted():
    def missing_b_is_bad(reference, prediction):
        return (reference != prediction) * (8 if "B" in reference else 1)

    data = [["x"]] * 30, [["A"], ["A"], ["B"]] * 10
    assert Tagger().fit(*data).predict([["x"]]) == [["A"]]
    assert Tagger(loss=missing_b_is_bad).fit(*data).predict([["x"]]) == [["B"]]


def test_the_function_chooses_among_a_words_readings():
    # Each word ends in x, which is A twice as often as it is B.
    words = [
        "".join(letters) + "x"
        for letters in np.random.default_rng(0).choice(list("pqrstu"), (120, 4))
    ]
    lexicon = {word: [*word[:-1].upper(), "AAB"[n % 3]] for n, word in enumerate(words[:90])}

    def share_of_b(cost):
        model = G2P(loss=lambda a, b: edits(a, b) * (cost if "B" in a else 1), epochs=2)
        return np.mean([phones[-1] == "B" for phones in model.fit(lexicon).predict(words[90:])])

    assert share_of_b(10) > share_of_b(1) + 0.3


def test_a_short_list_says_that_it_is_not_exact():
    one_state = np.zeros(3, int), np.zeros(3, int), np.arange(3), np.arange(3), np.zeros(3), [0.0]
    trellis = Graph(*one_state).trellis(np.array([[3.0, 2.0, 1.9]]))
    lists = KBestLists(Judge(edits, 2, "abc", [Example("it", [["c"]])]), trellis, np.array([0]))
    assert [lists.best(scale).gaps[0] for scale in (0, 1, -0.5, -5)] == [0, np.inf, 0, 4]
    assert Tagger(loss=edits, epochs=1).fit(*TAGS).history_[0]["exact"] == 0


def test_a_subclass_of_loss_is_a_function_too():
    class Wrong(losses.Loss):
        def __call__(self, reference, prediction):
            return reference != prediction

    sentences, labels = samples.tagged(20)
    assert Tagger(loss=Wrong()).fit(sentences, labels).predict(sentences) == labels


def test_misuse_is_explained():
    for call, message in [
        (lambda: losses.Function(edits, k=1), "k must be"),
        (lambda: losses.Function("edit"), "expected a function"),
        (lambda: Tagger(loss=losses.Hamming).fit(*TAGS), "unknown loss"),
        (lambda: G2P(loss=edits).certify(LEXICON), "which Function is not"),
        (lambda: Recognizer(loss=edits).certify(RECORDINGS), "which Function is not"),
    ]:
        with pytest.raises(StructlatError, match=message):
            call()
