"""Labels in which an O may be an entity that nobody marked."""

import random

import pytest

import structlat
from structlat import StructlatError, StructlatWarning, Tagger
from tests import samples
from tests.cli.test_flags import printed


def corpus(size, seed, marked):
    """Each sentence has a new name, which is marked with this chance, and a new plain word."""
    rng, sentences, labels = random.Random(seed), [], []
    for _ in range(size):
        name, word = ("".join(rng.choices("abcdefgh", k=6)) for _ in range(2))
        sentences.append(["Dr", name.title(), "saw", "a", word])
        labels.append(["O", "B-PER" if rng.random() < marked else "O", "O", "O", "O"])
    return sentences, labels


TRAIN, DEV, TEST = corpus(120, 0, 0.3), corpus(20, 1, 1), corpus(50, 2, 1)


def test_unmarked_names_are_found_with_a_dev_set_or_a_share(caplog):
    assert Tagger(loss="hamming").fit(*TRAIN).evaluate(*TEST)["recall"] < 0.4
    caplog.set_level("INFO", "structlat")
    for tagger in Tagger(incomplete=True).fit(*TRAIN, dev=DEV), Tagger(incomplete=0.7).fit(*TRAIN):
        assert tagger.evaluate(*TEST)["f1"] > 0.95
    share = 1 - sum("B-PER" in tags for tags in TRAIN[1]) / 120
    assert f"about {share:.0%} of the training set's entities" in caplog.text


def test_a_smaller_share_finds_fewer():
    assert Tagger(incomplete=0.02, loss="hamming").fit(*TRAIN).evaluate(*TEST)["recall"] < 0.5


def test_the_commands_flags(tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    rows = [[(word,) for word in sentence] for sentence in TRAIN[0][:30]]
    data.write_text(samples.columns_text(rows, TRAIN[1][:30]), "utf-8")
    train = "train", "tag", data, "-o", model, "--epochs", 1, "--incomplete"
    printed(*train, "--missed-share", 0.7)
    assert structlat.load(model).incomplete == 0.7
    with pytest.warns(StructlatWarning, match="assuming that 30% of the entities"):
        printed(*train)
    assert structlat.load(model).incomplete is True


def test_misuse_is_explained(tmp_path):
    for call, message in [
        (lambda: Tagger(incomplete=50).fit(*TRAIN), "the share of entities that were missed"),
        (
            lambda: Tagger(incomplete=0.5, loss="hamming").fit([["a"]] * 2, [["N"]] * 2),
            "chunk tags",
        ),
        (lambda: Tagger(incomplete=0.5).fit([["a", "b"]], [["B-X", "O"]]), "two sentences"),
        (lambda: Tagger(incomplete=0.5, shards=tmp_path).fit(*TRAIN), "no shards"),
        (lambda: Tagger(incomplete=0.5, loss="hamming").certify(*TRAIN), "give complete ones"),
    ]:
        with pytest.raises(StructlatError, match=message):
            call()
