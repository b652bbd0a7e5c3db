"""A fast tagger that learns from an encoder's, and how that encoder is run."""

import numpy as np
import pytest
import torch

import structlat
from structlat import StructlatError, Tagger
from structlat.io.tags.sentences import Sentences
from structlat.pretrained.int8 import quantise_linear_layers
from structlat.tagging.features.network import network_named
from structlat.tagging.training import teaching
from tests.conftest import cli_here
from tests.spans.test_features import NAMES, tagged, tiny_encoder

TRAIN, TEST = tagged(NAMES[:200]), tagged(NAMES[200:])
RAW = [f"to {name} bay" for name in NAMES[200:]] * 2


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("client"), 0, hidden_size=256)


def test_the_student_knows_words_that_only_the_teacher_met(encoder, folder, caplog):
    with caplog.at_level("INFO", "structlat"):
        Tagger(teacher=encoder).fit(*TRAIN, unlabelled=RAW).save("model")
    assert caplog.text.count("Holding out 20 of 200 examples") == 2  # never the teacher's labels
    model = structlat.load("model")
    assert model.encoder is None and model._model.chain.encoder.kind == "tokens"
    assert model.evaluate(*TEST)["f1"] > 0.9 > 0.75 > Tagger().fit(*TRAIN).evaluate(*TEST)["f1"]
    saved = (folder / "model").read_bytes()
    assert b"client" not in saved and not any(name.encode() in saved for name in NAMES[200:])


def test_doubtful_tokens_stay_latent():
    teacher = Tagger(surrogate="log").fit([["a"], ["a"], ["b"]] * 9, [["X"], ["Y"], ["Z"]] * 9)
    found = teaching.label_sentences(teacher._model, Sentences.of([["a"], ["b"]]), 1)
    assert found == [[frozenset("XY")], ["Z"]]


def test_the_command(encoder, folder):
    rows = ("".join(map("{} {}\n".format, *pair)) for pair in zip(*TRAIN, strict=True))
    (folder / "train").write_text("\n".join(rows))
    (folder / "raw.txt").write_text("\n".join(RAW))
    (folder / "empty.txt").write_text("\n")
    line = "train", "tag", "train", "-o", "model"
    teach = *line, "--teacher", encoder, "--no-int8", "--device", "cpu"
    assert cli_here(*teach, "--unlabelled", "raw.txt").returncode == 0
    assert structlat.load("model").evaluate(*TEST)["f1"] > 0.9
    assert "--teacher and --unlabelled need each other" in cli_here(*teach).stderr
    assert "empty.txt: it has no text" in cli_here(*teach, "--unlabelled", "empty.txt").stderr
    for flag in ("--int8", "--no-int8"):
        assert f"{flag} does not apply" in cli_here(*line, flag).stderr
    assert (
        "--device does not apply" in cli_here("predict", "model", "train", "--device", "cpu").stderr
    )


def test_raw_text_teaches_a_tagger_whose_tokens_are_tuples_of_one_word(encoder):
    train, test = (tagged(names, lambda word: (word,)) for names in (NAMES[:200], NAMES[200:]))
    assert Tagger(teacher=encoder).fit(*train, unlabelled=RAW).evaluate(*test)["f1"] > 0.9


def test_raw_text_cannot_teach_a_tagger_of_more_columns(encoder):
    with pytest.raises(StructlatError, match="more than a word"):
        Tagger(teacher=encoder).fit(*tagged(NAMES[:9], lambda w: (w, w[0])), unlabelled=RAW)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_layer_on_integers_is_near_the_true_one_whatever_its_batch(threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 40), torch.randn(2, 50, 256)
    inputs[..., 7] *= 40  # as a few of a transformer's values are
    inputs[1] *= 100
    with torch.inference_mode():
        exact = layer(inputs)
        quantise_linear_layers(layer, lambda: layer(inputs))
        rounded = layer(inputs)
        assert torch.equal(layer(inputs[:1, :3]), rounded[:1, :3])
    assert 1e-4 < ((rounded - exact).norm(dim=2) / exact.norm(dim=2)).median() < 0.04


def test_a_model_runs_its_encoder_as_it_was_trained(encoder):
    vectors = []
    for int8 in (True, False):
        Tagger(encoder=encoder, int8=int8, encoder_cache="cache", epochs=1).fit(*TEST).save("model")
        network_named.cache_clear()
        model = structlat.load("model").set_params(encoder_cache="cache", int8=not int8)
        part = model._located_model.chain.encoder.parts[0].features
        vectors.append(part._embed(Sentences.of(TEST[0])))
    assert 1e-4 < np.linalg.norm(np.subtract(*vectors)) / np.linalg.norm(vectors[1]) < 0.05


def test_a_device_that_torch_lacks_is_named(encoder):
    with pytest.raises(StructlatError, match="torch cannot use device='cuda:99'"):
        Tagger(encoder=encoder, device="cuda:99").fit(*TEST)
