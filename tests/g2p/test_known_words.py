"""A model's own lexicon, a user's entries, and models that must fit a size."""

import json
import pickle
import random
import unicodedata
from itertools import product

import numpy as np
import pytest

import structlat
from structlat import G2P, StructlatError, StructlatWarning
from structlat.g2p.known_words import KnownWords
from structlat.g2p.linear_training import _blank_model, _extend
from structlat.g2p.pronouncing import G2PModel
from structlat.g2p.pruning import PrunableG2P
from structlat.learn.budget import _keep_best
from tests import samples
from tests.conftest import FIXTURES, cli_here

ENTRIES = list(samples.lexicon(700).items())
TEST = dict(ENTRIES[600:])


def with_random_entries(entries, share, seed=0):
    """No weights can learn these from the other words."""
    rng = random.Random(seed)
    return {
        word: [rng.choices("AEIOKSTM", k=len(word))] if rng.random() < share else variants
        for word, variants in entries
    }


TRAIN = with_random_entries(ENTRIES[:600], 0.1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def model():
    return G2P(epochs=1).fit(TRAIN)


def reopened(model):
    model.save("model")
    return structlat.load("model")


def test_every_training_word_comes_back(model):
    for opened in (reopened(model), pickle.loads(pickle.dumps(model))):
        result = opened.evaluate(TRAIN | TEST)
        assert opened.score(TRAIN) == 1 and (result["known_words"], result["words"]) == (600, 700)
        assert opened.set_params(known_words=False).score(TRAIN) < 0.97
        assert opened.evaluate(TRAIN)["known_words"] == 0
    assert structlat.load(FIXTURES / "format1-g2p.model").look_up(["cat"]) == [[]]


def test_the_file_does_not_spell_the_words(folder):
    reopened(G2P(epochs=1).fit(TRAIN | {"mixshotmos": "M I K S"}))
    assert b"mixshotmos" not in (folder / "model").read_bytes()
    assert b"known.keys" in (folder / "model").read_bytes()
    reopened(G2P(epochs=1, known_words=False).fit(TRAIN))
    assert b"known.keys" not in (folder / "model").read_bytes()


def test_odd_entries_come_back_too():
    odd = {
        "%": [list("PERSENTAGESIGN")],
        "Mato": [["M", "A"]],
        "mato": [["T", "O"], ["T", "A"]],
        "cé ta": [["S", "A"]],
        "Tishotsa": [["T"]],
    }
    with pytest.warns(StructlatWarning, match="skipped 1"):
        model = reopened(G2P(epochs=1).fit(TRAIN | odd))
    assert model.look_up(odd) == list(odd.values())
    others = "MATO", "tishotsa", unicodedata.normalize("NFD", "cé ta"), "matoo"
    assert model.look_up(others) == [odd["mato"], odd["Tishotsa"], odd["cé ta"], []]


@pytest.mark.parametrize("seed", range(3))
def test_a_pronunciation_is_spelled_by_the_lowest_slots_if_any_spell_it(seed):
    lexicon = with_random_entries(ENTRIES[:60], 0.2, seed)
    transducer, *_ = _extend(_blank_model(lexicon), lexicon, 1)
    alphabet, rng = transducer.alphabet, random.Random(seed)
    for word in [word for word in lexicon if len(word) <= 4]:
        rows = [transducer.slots[alphabet.letters.index(letter)] for letter in word]
        least = {}
        for slots in product(*(range(len(row)) for row in rows)):
            readings = [
                transducer.readings[row[slot]] for row, slot in zip(rows, slots, strict=True)
            ]
            phones = tuple(alphabet.phones[p] for reading in readings for p in reading[::-1])
            least[phones] = min(least.get(phones, np.inf), sum(slots))
        for phones in (rng.choice(list(least)), tuple(rng.choices("AEKS", k=3))):
            known = KnownWords.of(transducer, {word: [list(phones)]})
            assert known.look_up(word) == [list(phones)]
            assert (np.inf if known.spelled_out else known.slots.values.sum()) == least.get(
                phones, np.inf
            )


def test_lists_put_the_entries_first(model):
    word = next(w for w, [own] in TRAIN.items() if model.look_up([w])[0] != dict(ENTRIES)[w])
    [ranked] = model.predict_nbest([word], 3)
    scores = [score for _, score in ranked]
    assert ranked[0][0] == TRAIN[word][0] and scores == sorted(scores, reverse=True)
    assert len({tuple(phones) for phones, _ in ranked}) == 3
    mine = {word.upper(): [["A"], ["O"]]}
    assert model.predict([word, "ta"], lexicon=mine) == [["A"], *model.predict(["ta"])]
    assert model.predict_nbest([word], 3, probabilities=True, lexicon=mine) == [
        [(["A"], 0.5), (["O"], 0.5)]
    ]


def test_proofreading_has_the_weights_own_opinion():
    model = G2P(epochs=1).fit(dict(ENTRIES[:600]) | {"tatata": "T A T A T O"} | {"tato": "T A T A"})
    doubted = model.least_likely(TEST | {"tato": "T A T A"}, 1)[0]
    assert doubted[0] == "tato" and doubted[2] < 0.9 and model.predict(["tato"]) == [doubted[1]]


def test_continuing_keeps_the_earlier_words(model):
    changed = next(iter(TRAIN))
    new = {changed: [["Z"]], "zaz": [["Z", "A", "Z"]]}
    for size in (None, "1MB"):
        assert G2P(epochs=1, max_size=size).fit(new, init=model).look_up(TRAIN | new) == [
            *(TRAIN | new).values()
        ]


def test_a_larger_size_buys_accuracy_and_every_word_still_comes_back(folder):
    scores = []
    for size in (9000, 60_000):
        fitted = G2P(max_size=size, epochs=2).fit(TRAIN)
        opened = reopened(fitted)
        assert 0.8 * size < (folder / "model").stat().st_size <= size
        assert opened.predict_nbest(TEST, 2) == fitted.predict_nbest(TEST, 2)
        result = opened.evaluate(TRAIN)
        assert result["wer"] == 0 and (result["known_words"] == 600) == (size == 60_000)
        scores.append(opened.set_params(known_words=False).score(TRAIN))
        assert opened.score(TEST) > 0.7
    assert scores[0] < scores[1]


def test_a_size_with_no_room_for_the_exceptions_says_so(folder):
    with pytest.warns(StructlatWarning, match="of the lexicon's 600 words will be mispronounced"):
        model = G2P(max_size=7000, epochs=1).fit(with_random_entries(ENTRIES[:600], 0.9))
    assert (
        reopened(model).look_up(TRAIN) != [[]] * 600 and (folder / "model").stat().st_size <= 7000
    )
    with pytest.raises(StructlatError, match="before it has any weights"):
        G2P(max_size=1000).fit(TRAIN)
    with pytest.raises(StructlatError, match="high effort cannot be pruned"):
        G2P(max_size="1MB", effort="high").fit(TRAIN)


def test_pruning_keeps_the_ngrams_that_lead_to_those_it_keeps():
    transducer, spellings, alignment = _extend(_blank_model(TRAIN), TRAIN, 1)
    whole = PrunableG2P.of(G2PModel(transducer, 1.0, 600), spellings, alignment, map)
    rng = np.random.default_rng(0)
    whole = whole.with_weights(rng.standard_normal(len(transducer.weights), np.float32))
    for count in (20_000, 5000):
        keep = _keep_best(whole.importance(), count)
        needed = whole.parents[keep & (whole.parents >= 0)]
        assert keep.sum() == count and len(needed) > 10 and keep[needed].all()
        whole = whole.pruned(keep)


def test_the_commands(folder):
    (folder / "train").write_text(samples.lexicon_text(TRAIN))
    (folder / "mine").write_text("ta\tM I\nsho\tM O\n")
    (folder / "words").write_text("ta\n")
    train = "train", "g2p", "train", "--epochs", 1, "-o"
    assert cli_here(*train, "small", "--max-size", "40kB", "--known-words").returncode == 0
    assert (folder / "small").stat().st_size <= 40_000
    assert "known words: 600 of 600, which came" in cli_here("evaluate", "small", "train").stdout
    result = json.loads(cli_here("evaluate", "small", "train", "--no-known-words", "--json").stdout)
    assert result["known_words"] == 0 < result["wrong_words"]
    assert cli_here("predict", "small", "words", "--lexicon", "mine").stdout == "ta\tM I\n"
    assert "converts ARPAbet" in cli_here("predict", "small", "words", "--ipa").stderr
    assert "--language does not" in cli_here("predict", "small", "words", "--language", "en").stderr
