"""A saved tagger has no path, no order of words, and no string that only one example had."""

import pickle
import random
import re
import shutil

import pytest
from sklearn.base import clone

import structlat
from structlat import Tagger
from tests.released.stored import ENCODER

SECRETS = ["Quillon", "Vexmoor", "4929173650284417", "sarcoidosis", "Zbq."]
PRIVATE = ["Quillon", "Vexmoor", "of", "Zbq.", "paid", "4929173650284417", "for", "sarcoidosis"]
PRIVATE_TAGS = ["B-PER", "I-PER", "O", "B-ORG", "O", "B-CARD", "O", "B-ILL"]
COMMON = [f"{a}{b}{c}word" for a in "zmf" for b in "qhb" for c in "xkc"]  # not in sorted order


def corpus():
    rng = random.Random(0)
    sentences = [COMMON] + [["Ann", "paid", "for", *rng.sample(COMMON, 4)] for _ in range(38)]
    labels = [["B-PER" if word == "Ann" else "O" for word in words] for words in sentences]
    return [*sentences, PRIVATE], [*labels, PRIVATE_TAGS]


def as_dicts(sentences):
    return [[{"word": word, "lower": word.lower()} for word in words] for words in sentences]


def with_dicts(sentences):
    return [[(word, {"upper": word.upper()}) for word in words] for words in sentences]


def with_a_column(sentences):
    return [[(word, word.upper()) for word in words] for words in sentences]


def saved(tagger, tmp_path):
    tagger.save(tmp_path / "saved.model")
    return (tmp_path / "saved.model").read_bytes()


def secrets_in(data):
    return [secret for secret in SECRETS if secret.lower().rstrip(".").encode() in data.lower()]


@pytest.mark.parametrize("convert", [list, as_dicts, with_dicts, with_a_column])
def test_rare_strings_are_not_saved_and_are_still_known(convert, tmp_path):
    sentences, labels = corpus()
    tagger, private = Tagger(epochs=2).fit(convert(sentences), labels), convert([PRIVATE])
    assert secrets_in(saved(tagger, tmp_path)) == secrets_in(pickle.dumps(tagger)) == []
    for copy in structlat.load(tmp_path / "saved.model"), pickle.loads(pickle.dumps(tagger)):
        assert copy.predict(private)[0][:2] == PRIVATE_TAGS[:2]
        assert copy.predict_nbest(private, 3) == tagger.predict_nbest(private, 3)
        names = {name for name, _ in copy.state_features_}
        assert any("ann" in name.lower() for name in names)
        assert names - {n for n, _ in tagger.state_features_} == {n for n in names if "<rare" in n}
        assert secrets_in(saved(copy, tmp_path)) == []


@pytest.mark.parametrize("convert", [list, as_dicts, with_dicts])
def test_shared_words_are_not_saved_in_the_order_of_the_text(convert, tmp_path):
    sentences = [[*COMMON, "once"], [*COMMON, "twice"]]
    labels = [[word[2] for word in words] for words in sentences]
    data = saved(Tagger(epochs=2).fit(convert(sentences), labels), tmp_path).decode("latin-1")
    assert COMMON[0] in data
    for pattern in "[a-z]{3}word", "[A-Z]{3}WORD":
        found = [word.lower() for word in dict.fromkeys(re.findall(pattern, data))]
        followers = dict(zip(COMMON, COMMON[1:], strict=False))
        assert sum(followers.get(a) == b for a, b in zip(found, found[1:], strict=False)) < 6


def test_a_repeated_sentence_is_one_example(tmp_path):
    sentences, labels = corpus()
    tagger = Tagger(epochs=2).fit([*sentences, PRIVATE], [*labels, PRIVATE_TAGS])
    assert secrets_in(saved(tagger, tmp_path)) == []


def test_shards_and_further_training_keep_no_rare_string(tmp_path):
    sentences, labels = corpus()
    first = Tagger(epochs=2, shards=tmp_path).fit(sentences, labels)
    assert secrets_in(saved(first, tmp_path)) == []
    for start in first, tmp_path / "saved.model":
        second = Tagger(epochs=2).fit(sentences[:20], labels[:20], init=start)
        assert secrets_in(saved(second, tmp_path)) == []


def test_no_path_is_saved_and_the_model_can_be_trained_again(write, tmp_path):
    gazetteer = write("client-acme/people.txt", "Ann\n")
    template = write(
        "client-acme/template", "# acme\nU1:%x[0,0]\nU1:%x[1,0]\nU2:%x[-1,0]/%x[0,0]\nB"
    )
    tagger = Tagger(epochs=2, gazetteers=[gazetteer], template=template).fit(*corpus())
    assert b"acme" not in saved(tagger, tmp_path) + pickle.dumps(tagger)
    expected = tagger.predict_nbest([PRIVATE, ["Ann"]], 3)
    for copy in structlat.load(tmp_path / "saved.model"), pickle.loads(pickle.dumps(tagger)):
        assert clone(copy).fit(*corpus()).predict_nbest([PRIVATE, ["Ann"]], 3) == expected


def test_a_text_of_several_sentences_is_one_example(tmp_path):
    private = "Quillon Vexmoor of Zbq. has sarcoidosis. We saw Quillon Vexmoor of Zbq. again today."
    spans = [(m.start(), m.end(), "PER") for m in re.finditer(r"Quillon Vexmoor|Zbq\.", private)]
    texts = [f"Ann paid for {word}." for word in COMMON]
    tagger = Tagger(epochs=2).fit([*texts, private], [*[[(0, 3, "PER")]] * len(texts), spans])
    assert secrets_in(saved(tagger, tmp_path)) == []


def test_an_encoders_folder_is_saved_without_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "quillon"))
    folder = shutil.copytree(ENCODER, home / "encoder")
    tagger = Tagger(epochs=1, encoder=folder, stacking=False).fit(*corpus())
    assert secrets_in(saved(tagger, tmp_path)) == []
    assert structlat.load(tmp_path / "saved.model").predict([COMMON]) == tagger.predict([COMMON])
