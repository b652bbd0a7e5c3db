"""Dask, on a LocalCluster of this module's own."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

import structlat
from corpora import nltk_corpora
from structlat import G2P, Recognizer, Stage, StructlatError, Tagger
from structlat.cluster import connected
from structlat.tagging.training import corpus
from tests import samples
from tests.conftest import cli

TRAIN, TEST = samples.tagged(300), samples.tagged(50, seed=1)


@pytest.fixture(scope="module")
def address():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster.scheduler_address


def test_a_tagger_trains_and_predicts(address, tmp_path, monkeypatch):
    monkeypatch.setattr("structlat.tagging.labelling._PREDICTION_BATCH", 50)
    model = Tagger(scheduler=address, epochs=2).fit(*TRAIN)
    model.save(tmp_path / "model")
    local = structlat.load(tmp_path / "model")
    assert local.scheduler is None and local.score(*TEST) > 0.95
    assert model.predict(TEST[0]) == local.predict(TEST[0])
    with pytest.raises(StructlatError, match="each token must be"):
        model.predict([[3]])


def test_shards_go_to_the_workers(address, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "_SHARD_TOKENS", 400)
    assert Tagger(scheduler=address, shards=tmp_path, epochs=2).fit(*TRAIN).score(*TEST) > 0.95


def test_speech_trains_and_names_bad_recordings(address):
    recordings, errors = samples.recordings(12), []
    model = Recognizer(scheduler=address, epochs=1, random_features=40).fit(recordings)
    assert model.score(recordings) > 0.9
    transcripts = [recordings[0].tokens, ["q"], recordings[2].tokens]
    found = model.align(recordings[:3], transcripts, on_error=errors.append)
    assert [alignment.recording.id for alignment in found] == ["recording 0", "recording 2"]
    assert [error.source for error in errors] == ["recording 1"]


def test_g2p_on_the_command_line(address, tmp_path):
    entries, lexicon, model = samples.lexicon(200), tmp_path / "lexicon", tmp_path / "model"
    lexicon.write_text(samples.lexicon_text(entries))
    cli("train", "g2p", lexicon, "-o", model, "--epochs", 2, "--scheduler", address)
    assert structlat.load(model).score(entries) > 0.9
    words = "ж\n" + lexicon.read_text() * 8 + "aж\n"
    there, here = (
        cli("predict", model, "-", *where, stdin=words) for where in (["--scheduler", address], [])
    )
    assert there.stdout == here.stdout
    assert there.stderr.count("U+0436") == here.stderr.count("U+0436") == 1


def test_a_sweep_finds_the_same_model_there_as_here(address):
    grid = {"template": ["U:%x[-3,0]\n", "U:%x[0,0]\nB\n"], "epochs": [1, 2]}
    here, there = (structlat.sweep(Tagger(scheduler=a), grid, *TRAIN) for a in (None, address))
    assert len(here.sweep_) == 4 and here.sweep_ == there.sweep_
    assert there.template == grid["template"][1]
    assert there.top_features() == here.top_features()


def test_losing_the_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("structlat.cluster._CONNECT_SECONDS", 1)
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:

        def closing():
            yield 1
            cluster.close()
            yield from range(100)

        lost = pytest.raises(StructlatError, match="lost the Dask scheduler")
        with lost, connected(cluster.scheduler_address) as connection:
            list(connection.map(str, closing()))


def test_an_address_that_is_not_a_scheduler(monkeypatch):
    monkeypatch.setattr("structlat.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(StructlatError, match="no Dask scheduler answers"):
            G2P(scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}").fit({"a": "A"})


def test_conll2000_is_within_0_3_of_one_process(address, corpora):
    splits = nltk_corpora.conll2000()
    models = (Tagger(scheduler=a).fit(*splits["train"]) for a in (None, address))
    alone, mixed = (model.set_params(scheduler=None).evaluate(*splits["test"]) for model in models)
    assert mixed["f1"] > alone["f1"] - 0.003


def test_losing_a_worker_in_mid_epoch_changes_nothing(address, tmp_path):
    token, tester = tmp_path / "one life", os.getpid()

    class Problem:
        """Signs of points. While the token is there, the first worker far into its part dies."""

        dimension, calls = 5, 0

        def features(self, x, y, z):
            return y * x

        def best(self, w, x):
            return (1 if x @ w > 0 else -1), None

        def best_given(self, w, x, y):
            self.calls += 1
            if self.calls == 70 and os.getpid() != tester:
                try:
                    Path(token).unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileNotFoundError:
                    pass
            return y, None

    points = list(np.random.default_rng(0).standard_normal((100, 5)))
    signs = [1 if x[0] > x[1] else -1 for x in points]
    stages = [Stage("perceptron", 4, patience=None)]
    model = structlat.StructuredModel(Problem(), stages=stages, scheduler=address)
    unbroken = model.fit(points, signs).weights_.tolist()
    token.touch()
    assert model.fit(points, signs).weights_.tolist() == unbroken
    assert not token.exists() and unbroken[0] > 0 > unbroken[1]
