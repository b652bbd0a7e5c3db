import tracemalloc
from dataclasses import replace

import pytest

import structlat
from structlat import InputError, Recognizer, Stage, StructlatError, StructlatWarning, Tagger
from structlat.learn.trainer import Trainer
from structlat.speech.training import recognizer
from structlat.tagging.training import corpus, encoding
from tests import samples
from tests.conftest import cli

TRAIN, TEST = samples.tagged(400), samples.tagged(50, seed=1)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(corpus, "_SHARD_TOKENS", 500)
    monkeypatch.setattr(recognizer, "_SHARD_SECONDS", 8.0)


def test_a_tagger_learns_from_streams_and_leaves_no_files(tmp_path):
    model = Tagger(shards=tmp_path / "shards", jobs=2).fit(*map(iter, TRAIN))
    whole = Tagger().fit(*TRAIN)
    assert model.score(*TEST) >= whole.score(*TEST) - 0.01
    assert model.history_[-1]["dev_loss"] is not None
    assert not list((tmp_path / "shards").iterdir())
    model.save(tmp_path / "model")
    assert structlat.load(tmp_path / "model").shards is None


def test_labels_and_words_of_the_last_shard_are_learned(tmp_path):
    sentences, labels = [["a", "b"]] * 600 + [["z"]] * 5, [["x", "y"]] * 600 + [["rare"]] * 5
    model = Tagger(shards=tmp_path).fit(sentences, labels, dev=(sentences, labels))
    assert model.predict([["z"], ["a", "b"]]) == [["rare"], ["x", "y"]]


def test_faults_are_placed_in_the_whole_corpus(tmp_path):
    sentences, labels = [["a", "b"]] * 600, [["B-X", "I-X"]] * 599
    with pytest.warns(StructlatWarning, match="first in sentence 600"):
        Tagger(shards=tmp_path, epochs=1).fit(sentences, [*labels, ["O", "I-X"]])
    with pytest.raises(StructlatError, match="sentence 599 has 2 tokens but 1"):
        Tagger(shards=tmp_path).fit(sentences, [*labels, ["O"]])
    with pytest.raises(StructlatError, match="more sentences than"):
        Tagger(shards=tmp_path).fit(sentences, labels)
    with pytest.raises(StructlatError, match="no tokens"):
        Tagger(shards=tmp_path).fit([], [])
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot hold shards"):
        Tagger(shards=tmp_path / "file").fit(*TRAIN)


def test_memory_stays_flat_even_if_every_word_is_new(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "_MAX_ATTRIBUTES", 5000)

    def peak(size):
        sentences = ([f"{n}-{t}" for t in range(100)] for n in range(size))
        model = Tagger(shards=tmp_path, stages=[Stage("hinge", 1, patience=None)])
        tracemalloc.start()
        try:
            model.fit(sentences, (["x", "y"] * 50 for _ in range(size)))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # compiles
    assert peak(1000) < 1.5 * peak(100)


def test_a_sharded_run_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTLAT_CHECKPOINT_SECONDS", "0")
    model = Tagger(shards=tmp_path, epochs=2, stacking=False, checkpoint=tmp_path / "state")
    first = model.fit(*TRAIN).top_features()
    monkeypatch.delattr(Trainer, "_epoch")
    assert model.fit(*TRAIN).top_features() == first


@pytest.mark.parametrize("loss", ["edit", "hamming"])
def test_a_recognizer_trains_on_every_shard(loss, tmp_path, monkeypatch):
    recordings = [r for seed in range(6) for r in samples.recordings(8, seed)]
    recordings.append(replace(recordings[0], tokens=["a"] * 500, times=None, speaker="alone"))
    seen, original = [], Trainer.run
    monkeypatch.setattr(
        Trainer, "run", lambda self, *a: seen.append(self.data) or original(self, *a)
    )
    with pytest.warns(StructlatWarning, match="too short"):
        model = Recognizer(shards=tmp_path, loss=loss, epochs=1, random_features=60).fit(recordings)
    assert seen[0].size == 48 and len(seen[0].parts) > 3
    assert model.score(samples.recordings(8, seed=9)) > 0.9


def test_command_line(tmp_path):
    text, model = samples.columns_text(*TRAIN), tmp_path / "model"
    cli("train", "tag", "-", "-o", model, "--shards", tmp_path / "shards", stdin=text)
    assert structlat.load(model).score(*TEST) > 0.95
