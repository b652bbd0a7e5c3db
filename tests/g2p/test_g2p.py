import pickle
import random
import unicodedata

import numpy as np
import pytest

import structlat
from structlat import G2P, NotFittedError, Stage, StructlatError, StructlatWarning
from structlat.g2p.defaults import REFERENCES_ONLY
from structlat.g2p.inputs import structure_of
from structlat.g2p.model import TransducerModel
from structlat.g2p.templates import letter_templates, template_array
from structlat.g2p.weight_choice import compact_model, extend_model, find_ngram_paths
from structlat.g2p.weight_table import Rows
from structlat.io.lexicons.lexicon_forms import as_lexicon
from structlat.losses import Edit
from structlat.registry import SURROGATES
from tests import samples
from tests.learn.damage import damaged, repair_stage

ENTRIES = list(samples.lexicon(400).items())
TRAIN, TEST = dict(ENTRIES[:300]), dict(ENTRIES[300:])


@pytest.fixture(scope="module")
def model():
    return G2P().fit(TRAIN)


def test_the_default_ends_in_ramp_or_probit(model):
    assert model.history_[-1]["surrogate"].startswith(("ramp", "probit"))
    assert model.score(TEST) >= 0.97


@pytest.mark.parametrize("surrogate", SURROGATES)
def test_a_surrogate_gets_the_stages_that_it_needs(surrogate):
    trained = G2P(surrogate=surrogate, epochs=3).fit(TRAIN, dev=dict(ENTRIES[:20]))
    assert trained.history_[-1]["surrogate"] == surrogate
    assert trained.score(TEST) >= 0.9


@pytest.mark.parametrize("surrogate", SURROGATES)
def test_each_surrogate_alone_repairs_a_model(model, surrogate):
    stages = repair_stage(surrogate, 0.003, 0.005)
    assert G2P(stages=stages).fit(TRAIN, init=damaged(model, TEST)).score(TEST) > 0.88


@pytest.mark.parametrize(
    "params",
    [
        {"loss": "hamming"},
        {"search": "exact"},
        {"surrogate": "ramp", "cccp": 2, "l2": 0.1, "optimiser": "sgd"},
        {"stages": [Stage("log", 2), Stage("probit", 1, rate=0.01, samples=2)]},
    ],
)
def test_options(params, tmp_path):
    G2P(epochs=2, **params).fit(TRAIN).save(tmp_path / "model")
    loaded = structlat.load(tmp_path / "model")
    assert loaded.score(TEST) >= 0.9
    assert all(loaded.get_params()[name] == value for name, value in params.items())


def test_the_seed_decides_the_weights(tmp_path):
    models = [G2P(seed=seed, epochs=2).fit(TRAIN) for seed in (1, 1, 2)]
    first, same, other = (model.predict_nbest(TEST, 1) for model in models)
    assert first == same != other
    for name, model in zip("ab", models, strict=False):
        model.save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_saving_and_pickling_change_nothing(model, tmp_path):
    model.save(tmp_path / "model")
    for copy in (structlat.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.predict_nbest(TEST, 2) == model.predict_nbest(TEST, 2)


def test_nbest_is_distinct_ordered_and_led_by_the_prediction(model):
    for results, best in zip(model.predict_nbest(TEST, 4), model.predict(TEST), strict=True):
        sounds, scores = zip(*results, strict=True)
        assert sounds[0] == best and len(set(map(tuple, sounds))) == len(sounds)
        assert list(scores) == sorted(scores, reverse=True)


def test_align(model):
    found, impossible = model.align(["xame", "ta"], ["K S A M", "SH SH SH"])
    assert found == [("x", ["K", "S"]), ("a", ["A"]), ("m", ["M"]), ("e", [])]
    assert impossible is None


def test_case_is_folded_and_unseen_letters_are_named(model):
    with pytest.warns(StructlatWarning) as caught:
        found = model.predict(["Tama", "TAMA", "tamá", "123", ""])
    assert found == [list("TAMA")] * 3 + [[], []]
    assert sorted(str(w.message)[1] for w in caught) == ["1", "2", "3", "\u0301"]


def test_variants_spaces_scripts_and_long_readings():
    entries = {
        "w": [["D", "AH1", "B", "AH0", "L", "Y", "UW0"]],
        "ai cập": [["ʔ", "aː", "j", "˧˧", "k", "ə", "p̚", "˧˨"]],
        "가게": [["k", "a", "ɡ", "e"], ["k", "aː", "ɡ", "e"]],
        "#_": [["#", ":", "_", "}"]],
    }
    trained = G2P().fit(entries)
    assert trained.set_params(known_words=False).evaluate(entries)["wer"] == 0
    assert trained.predict([unicodedata.normalize("NFD", "ai cập")]) == entries["ai cập"]


def test_capitals_can_tell_words_apart():
    entries = {"US": "Y UW EH S", "us": "AH S", "sun": "S AH N"}
    assert G2P(epochs=20, known_words=False).fit(entries).score(entries) == 1


def test_a_large_lexicon_learns_what_a_far_ending_does_to_a_vowel(monkeypatch):
    rng, entries = random.Random(0), {}
    while len(entries) < 700:
        vowel, ending = rng.choice("ou"), rng.choice(["tis", "mis"])
        word = "".join(rng.choice("ptkmns") + v for v in f"a{vowel}iiii") + ending
        is_reduced = (vowel == "o") == (ending == "tis")  # neither alone says anything
        entries[word] = list(word.replace("a", "e" if is_reduced else "a").upper())
    train, test = list(entries.items())[:600], list(entries.items())[600:]
    assert G2P().fit(train).score(test) < 0.75
    monkeypatch.setattr("structlat.g2p.inputs.SMALL_LEXICON", 0)
    assert G2P().fit(train).score(test) > 0.9


def test_dropping_idle_ngrams_changes_no_score():
    words, phones = list(TRAIN), [spelled[0] for spelled in as_lexicon(TRAIN).values()]
    empty = TransducerModel(template_array(letter_templates(small=False)))
    whole, spellings, alignment = extend_model(empty, words, phones)
    rng = np.random.default_rng(0)
    weights = rng.normal(size=len(whole.weights)) * (rng.random(len(whole.weights)) < 0.1)
    pruned = compact_model(whole, weights, 0, find_ngram_paths(whole, spellings, alignment, map))
    unpruned = compact_model(whole, weights, 0, None)
    scores = [
        structure_of(model, as_lexicon(TRAIN), Edit(), REFERENCES_ONLY)
        .score(np.arange(len(words)), model.weights)
        .best_given()
        .scores
        for model in (pruned, unpruned)
    ]
    np.testing.assert_allclose(*scores, atol=1e-3)
    ngrams = [Rows.of(model.table).in_ngrams().sum() for model in (pruned, unpruned)]
    assert ngrams[0] < 0.6 * ngrams[1]


def test_a_large_lexicon_drops_ngrams_unless_some_are_of_another_model(monkeypatch):
    def count_ngrams(trained):
        return Rows.of(trained._model.transducer.table).in_ngrams().sum()

    monkeypatch.setattr("structlat.g2p.inputs.SMALL_LEXICON", 0)
    first = G2P().fit(TRAIN)
    assert count_ngrams(first) < 0.8 * count_ngrams(G2P().fit(TRAIN, init=first))


def test_a_letter_with_more_readings_than_a_page():
    entries = {f"{chr(0x4E00 + i)}a": [["x", f"p{i}"]] for i in range(70)}
    entries |= {chr(0x4E00 + i): [["x"]] for i in range(70)}
    assert G2P(known_words=False).fit(entries, dev=entries).score(entries) == 1


def test_an_entry_past_the_limit_is_listed_and_still_scored():
    entries = {"ta": "T A", "at": "A T", "t": "A " * 13}
    with pytest.warns(StructlatWarning, match="skipped 1 .*\n  t\tA A"):
        trained = G2P().fit(entries)
    assert trained.score(entries) == 1
    assert trained.set_params(known_words=False).evaluate(entries)["wer"] == 1 / 3


def test_continued_training_keeps_the_old_and_learns_the_new(model):
    new = {"zazo": "Z A Z O", "tiz": "T I Z"}
    continued = G2P(known_words=False).fit(new, init=model)
    assert continued.score(new) == 1 and continued.score(TEST) >= 0.95
    assert "z" not in model._model.transducer.alphabet.letters


def test_misuse_is_explained(model):
    with pytest.raises(NotFittedError):
        G2P().predict(["a"])
    for call, message in [
        (lambda: G2P().fit([], []), "no entries"),
        (lambda: G2P().fit(["a"], []), "1 words but 0"),
        (lambda: G2P().fit({w: "".join(p[0]) for w, p in TRAIN.items()}), "need spaces"),
        (lambda: G2P(loss="bleu").fit(TRAIN), "unknown loss"),
        (lambda: model.predict("tama"), "list of words"),
        (lambda: model.predict(["a" * 1001]), "limit"),
        (lambda: model.predict_nbest(["ta"], 0), "k must"),
    ]:
        with pytest.raises(StructlatError, match=message):
            call()


def test_a_real_language(corpora):
    from corpora import sigmorphon2020

    files = sigmorphon2020.files("hun")
    assert G2P(epochs=2).fit(files["train"], dev=files["dev"]).evaluate(files["dev"])["wer"] < 0.07


def test_a_third_of_cmudict(corpora):
    from corpora import cmudict

    files = cmudict.files()
    third = dict(list(structlat.read_lexicon(files["train"]).items())[::3])
    assert G2P().fit(third).evaluate(files["dev"])["wer"] < 0.325  # the perceptron gives 0.343
