"""Gazetteers, a pretrained encoder and the user's own features, alone and together."""

import shutil

import numpy as np
import pytest
import torch
import transformers

import structlat
from structlat import InputError, StructlatError, Tagger
from structlat.pretrained.windows import windows
from structlat.tagging.features import network
from structlat.tagging.training.tying import tie_weights, untie_weights
from structlat.tagging.training.weight_choice import compact_chain
from tests import samples
from tests.conftest import FIXTURES, cli, forks
from tests.spans.conftest import documents, jsonl, prodigy

RNG = np.random.default_rng(0)
NAMES = list(dict.fromkeys("".join(RNG.choice(list("abcdefgh"), 6)) for _ in range(300)))
TOWNS = NAMES[::2]  # nothing in their spelling tells them from the others


def tagged(names, token=lambda word: word):
    sentences = [[token("to"), token(name), token("bay")] for name in names]
    return sentences, [["O", "B-LOC", "I-LOC"] if n in TOWNS else ["O"] * 3 for n in names]


def f1(token=lambda word: word, **params):
    model = Tagger(**params).fit(*tagged(NAMES[:200], token))
    model.save("model")
    test = tagged(NAMES[200:], token)
    assert structlat.load("model").predict_nbest(test[0], 2) == model.predict_nbest(test[0], 2)
    return model.evaluate(*test)["f1"]


def tiny_encoder(path, seed, hidden_size=128):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *"abcdefgh", *(f"##{c}" for c in "abcdefgh")]
    vocabulary = {piece: number for number, piece in enumerate([*pieces, *NAMES])}
    torch.manual_seed(seed)
    sizes = {"hidden_size": hidden_size, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), num_hidden_layers=4, max_position_embeddings=36, **sizes
    )
    model = transformers.BertModel(config)
    model.embeddings.word_embeddings.weight.data[[vocabulary[town] for town in TOWNS], :32] += 0.05
    model.save_pretrained(path)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(path)
    return path


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"), 0)


def test_the_built_in_features_alone_cannot_tell():
    assert f1() < 0.75


def test_a_gazetteer_is_kept_in_the_model(folder):
    (folder / "towns.txt").write_text("".join(f"{town.title()}  Bay\r\n\r\n" for town in TOWNS))
    assert f1(gazetteers=["towns.txt"]) == 1
    (folder / "towns.txt").unlink()
    model = structlat.load("model")
    assert [span.text for span in model.predict_spans([f"to {TOWNS[-1]} bay"])[0]] == [
        f"{TOWNS[-1]} bay"
    ]
    assert model.top_features(1, "B-LOC")[0][0] == "gazetteer[towns]=first, other"
    sentences, labels = tagged(NAMES[:6])
    more = Tagger().fit([*sentences, ["Ada"]], [*labels, ["B-PER"]], init=model)
    assert more.predict([["Ada"]]) == [["B-PER"]]
    assert more.evaluate(*tagged(NAMES[200:]))["f1"] == 1


def test_a_gazetteer_marks_the_longest_match_of_each_type(folder):
    (folder / "g.csv").write_text(
        'New York,LOC\nYork,LOC\nYork,PER\n"St. Louis, Mo",LOC\n北京,LOC\n', "utf-8"
    )
    words = ["NEW", "York", "St", ".", "Louis", ",", "Mo", "北", "京", "New"]
    with pytest.warns(structlat.StructlatWarning, match="no name of the gazetteers is in"):
        model = Tagger(gazetteers=["g.csv"]).fit([["a"]], [["O"]])
    [marker] = [
        p.features for p in model._model.chain.encoder.parts if p.features.kind == "gazetteers"
    ]
    matches = marker._matches([*words, "York"], np.array([0, 10, 11]))
    assert sorted(matches) == [(0, 0, 2), (0, 2, 7), (0, 7, 9), (0, 10, 11), (1, 1, 2), (1, 10, 11)]


@pytest.mark.parametrize(
    "token",
    [
        lambda word: (word, {"listed": word in TOWNS}),
        lambda word: (word, "NN", np.array([word in TOWNS, 0.5])),
        lambda word: (word, ["x=1"], [float(word in TOWNS)], {"size": len(word) / 6}, [1.0, 0.0]),
    ],
)
def test_a_word_may_have_the_users_features_too(token):
    assert f1(token) > 0.95
    assert any(name.startswith("word[") for name, _ in structlat.load("model").state_features_)


def test_tied_weights_fold_into_the_same_scores():
    model = tie_weights(Tagger().fit(*samples.tagged(20))._model.chain)
    weights = RNG.standard_normal(len(model.weights), np.float32)
    sentences, labels = samples.tagged(3, seed=1)
    given = structlat.tagging.inputs.LabelledSentences.of(sentences, labels)
    folded = compact_chain(untie_weights(model, weights), np.arange(model.encoder.size))
    tied, plain = (
        m.structure_of(given, structlat.losses.Hamming()).score(np.arange(3), w)
        for m, w in [(model, weights), (folded, folded.weights)]
    )
    best, gold = tied.best(), tied.best_given()
    assert best.scores == pytest.approx(plain.best().scores, 1e-4)
    offsets, indices, values = tied.difference(best, gold)
    margins = np.add.reduceat(weights[indices] * values, offsets[:-1])
    assert margins == pytest.approx(best.scores - gold.scores, 1e-4)


def test_an_encoder_from_a_folder(encoder, folder):
    shutil.copytree(encoder, "here")
    assert f1(encoder="here", gazetteers=[{"other": ["bay"]}]) > 0.95
    assert f1(encoder="here", shards="shards", folds=2) > 0.95
    shutil.move("here", "moved")
    network.network_named.cache_clear()
    model, test = structlat.load("model"), tagged(NAMES[200:])
    with pytest.raises(InputError, match="here: could not load this encoder"):
        model.predict(test[0])
    assert model.set_params(encoder="moved").evaluate(*test)["f1"] > 0.95
    with pytest.raises(InputError, match="not the encoder that the model was made on"):
        model.set_params(encoder=tiny_encoder(folder / "other", 1)).predict(test[0])


def test_a_corpus_is_encoded_once(encoder, monkeypatch):
    seen, vectors = [], network.Network._vectors
    network.network_named(str(encoder), None, None, "cpu", True)
    monkeypatch.setattr(network.Network, "_vectors", lambda n, s: seen.extend(s) or vectors(n, s))
    model = Tagger(encoder=encoder, encoder_cache="cache", incomplete=0.2, epochs=1)
    structlat.sweep(model, {"rate": [0.01, 0.1]}, *tagged(NAMES[:50]))
    assert len(seen) == 50
    model.fit(*tagged(NAMES[:60]))
    assert len(seen) == 60


def test_a_long_sentence_is_windowed(encoder):
    for length in range(1, 100):
        found = list(windows(0, length, 16))
        assert [n for w in found for n in range(w.first_kept, w.last_kept)] == list(range(length))
        assert all(w.start <= w.first_kept < w.last_kept <= w.end <= w.start + 16 for w in found)
    odd = ["\0", "\ud83d", "[SEP]", "ab" * 500, ""]
    long, start, end, strange = network.Network(str(encoder), None, None, "cpu", False).vectors(
        [NAMES, NAMES[:32], NAMES[-32:], odd]
    )
    assert len(long) == len(NAMES) and len(strange) == len(odd) and np.isfinite(strange).all()
    assert long[:28] == pytest.approx(start[:28], abs=0.01)
    assert long[-4:] == pytest.approx(end[-4:], abs=0.01)


def test_the_commands_take_them(encoder, folder):
    (folder / "train").write_text(jsonl(map(prodigy, documents(20))), "utf-8")
    (folder / "names").write_text("Zoë\tPER\n", "cp1252")
    (folder / "columns").write_text("Zoë B-PER\nleft O\n", "cp1252")
    flags = (
        "--encoder",
        encoder,
        "--encoder-cache",
        folder / "cache",
        "--gazetteer",
        folder / "names",
    )
    done = cli(
        "train", "tag", folder / "columns", "-o", folder / "model", *flags, "--encoding", "cp1252"
    )
    assert "encoding: 100%" in done.stderr and "Loading" not in done.stderr
    assert (folder / "cache").stat().st_size
    assert "gazetteer[PER]" in str(structlat.load("model").state_features_)
    assert not forks(folder / "model", folder / "train", "--jobs", 2)
    offline = {"HF_HUB_OFFLINE": "1"}
    failed = cli(
        "evaluate",
        folder / "model",
        folder / "train",
        "--encoder",
        "no/such-model",
        ok=False,
        env=offline,
    )
    assert "no/such-model: could not load this encoder" in failed.stderr


@pytest.mark.parametrize(
    ("params", "token", "message"),
    [
        ({"gazetteers": ["missing"]}, "a", "missing: No such file"),
        ({"gazetteers": [["Paris"]]}, "a", "a gazetteer is a file, or"),
        ({"gazetteers": [{"X": ["a"]}]}, {"word": "a"}, "need each token's word"),
        ({"encoder": "."}, "a", "not a text encoder"),
        ({}, ("a", 3), "columns must be strings"),
    ],
)
def test_a_misuse_is_explained(params, token, message):
    with pytest.raises(StructlatError, match=message):
        Tagger(**params).fit([[token]], [["O"]])


def test_a_format_4_model_opens_whole():
    model = structlat.load(FIXTURES / "format4-tag.model")
    [[person, place]] = model.predict_spans(["Alan went to Oslo."])
    assert (person.text, place.text, place.label) == ("Alan", "Oslo", "LOC")
    assert place.confidence == pytest.approx(0.9223, abs=1e-3)
