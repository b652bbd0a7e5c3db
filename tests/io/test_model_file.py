import os

import pytest

import structlat
from structlat import InputError
from structlat.io.models import model_file
from structlat.migrations.formats import upgrade
from tests import samples
from tests.conftest import FIXTURES
from tests.custom.test_ready_structures import made_up_task

MODEL = FIXTURES / "format1-g2p.model"


def test_a_format_1_g2p_model_opens_whole():
    model = structlat.load(MODEL)
    assert model.predict(["cice", "shaxo"]) == [["S", "I", "S"], ["SH", "A", "K", "S", "O"]]
    assert model.predict_nbest(["cice"], 1)[0][0][1] == pytest.approx(1.8146, abs=1e-3)


def test_a_format_1_tagger_opens_whole():
    model = structlat.load(FIXTURES / "format1-tag.model")
    [[best]] = model.predict_nbest([[("the", "DT"), ("Zoë", "NN"), ("purrs", "VB")]], 1)
    assert best == (["B-NP", "I-NP", "B-VP"], pytest.approx(2.2905, abs=1e-3))


def test_format_2_models_open_whole():
    [[best]] = structlat.load(FIXTURES / "format2-tag.model").predict_nbest([["q", "w", "cue"]], 1)
    assert best == (["-", "hit", "-"], pytest.approx(4.1987, abs=1e-3))
    sentence = [("the", "DT"), ("Zoë", "NN"), ("purrs", "VB")]
    found, expected = (
        structlat.load(FIXTURES / name).predict_nbest([sentence], 5)
        for name in ("format2-header-as-array.model", "format1-tag.model")
    )
    assert found == expected


def test_a_format_3_model_opens_whole():
    model = structlat.load(FIXTURES / "format3-tag.model")
    params = model.get_params()
    assert [params[name] for name in ("incomplete", "unknown_label", "folds")] == [0.2, "_", 2]
    assert model.loss == structlat.losses.ChunkF(2) and model.history_[-1]["stacking"]
    [[best]] = model.predict_nbest([[("the", "DT"), ("Zoë", "NN"), ("purrs", "VB")]], 1)
    assert best == (["B-NP", "I-NP", "B-VP"], pytest.approx(4.5858, abs=1e-3))


def test_a_format_6_model_opens_whole():
    model = structlat.load(FIXTURES / "format6-g2p.model")
    assert model.effort == "high" and model.history_[-1]["stacking"]
    assert model.predict_nbest(["cice"], 2)[0] == [
        (["S", "I", "S"], pytest.approx(2.3121, abs=1e-3)),
        (["S", "I", "S", "E"], pytest.approx(-1.7507, abs=1e-3)),
    ]
    [[_, (_, probability)]] = model.predict_nbest(["cice"], 2, probabilities=True)
    assert probability == pytest.approx(8.76e-08, rel=0.02)


def test_format_7_models_open_whole():
    g2p, tagger, custom = (
        structlat.load(FIXTURES / f"format7-{task}.model") for task in ("g2p", "tag", "custom")
    )
    assert g2p.predict(["cice"]) == [["X"]]  # a known word
    [[best]] = g2p.predict_nbest(["shaxo"], 1)
    assert best == (["SH", "A", "K", "S", "O"], pytest.approx(1.0017, abs=1e-3))
    [[best]] = tagger.predict_nbest([[("the", "DT"), ("Zoë", "NN"), ("purrs", "VB")]], 1)
    assert best == (["B-NP", "I-NP", "B-VP"], pytest.approx(2.9554, abs=1e-3))
    assert custom.weights_["letters:a", "A"] == pytest.approx(0.2944, abs=1e-3)
    assert custom.set_params(structure=made_up_task("order")[0]).predict(["bbac"]) == [list("BAC")]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.model")), ids=lambda path: path.stem)
def test_every_model_is_written_in_the_one_format(path, tmp_path):
    assert model_file.read_model(path).header["format"] == int(path.name[len("format")])
    structlat.load(path).save(tmp_path / "first")
    assert model_file.read_model(tmp_path / "first").header["format"] == 7
    structlat.load(tmp_path / "first").save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_format_1_speech_models_open_whole():
    audio = samples.spoken(["MA", "SI"], seed=5)[0]
    recognizer, aligner = (
        structlat.load(FIXTURES / f"format1-{task}.model") for task in ("speech", "aligner")
    )
    assert recognizer.predict([audio]) == [["MA", "SI"]]
    word = recognizer.align([audio], ["MA SI"])[0].words[1]
    assert word[1:] == pytest.approx((0.34, 0.57, 0.9941), abs=1e-3)
    starts = [phone.start for phone in aligner.align([audio], ["m a s i"])[0].phones]
    assert starts == pytest.approx([0, 0.345, 0.46, 0.58, 0.705, 0.84])


@pytest.mark.parametrize(
    ("kind", "starts"),
    [
        ("format5-word", [0, 0.34, 0.4696, 0.5804, 0.7084, 0.8404]),
        ("format5-marked", [0, 0.3487, 0.46, 0.58, 0.703, 0.8382]),
        ("format7-word", [0.0, 0.3401, 0.4645, 0.5779, 0.7, 0.8487]),
    ],
)
def test_aligners_open_whole(kind, starts):
    aligner = structlat.load(FIXTURES / f"{kind}-aligner.model")
    [found] = aligner.align([samples.spoken(["MA", "SI"], seed=5)[0]], ["MA SI"])
    assert [phone.start for phone in found.phones] == pytest.approx(starts, abs=3e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"cat\tK AE T\n", "not a structlat model"),
        (lambda content: b"", "empty"),
        (lambda content: content[:-10], "truncated"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b'format\\": 1', b'format\\": 9'), "newer format 9"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, change, message):
    (tmp_path / "model").write_bytes(change(MODEL.read_bytes()))
    with pytest.raises(InputError, match=message):
        structlat.load(tmp_path / "model")


def test_indices_are_checked_even_under_a_good_checksum(tmp_path):
    contents = upgrade(model_file.read_model(MODEL))
    contents.header["slots"][1][0] = 10**6
    model_file.write_model(tmp_path / "model", contents)
    with pytest.raises(InputError, match="bad slots"):
        structlat.load(tmp_path / "model")


def test_a_full_disk_leaves_the_old_model(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        structlat.load(MODEL).save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
