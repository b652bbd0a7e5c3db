import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from pytest import approx

import structlat
from structlat import (
    G2P,
    Aligner,
    InputError,
    Recognizer,
    Recording,
    StructlatError,
    StructlatWarning,
)
from structlat.learn.stage import SURROGATES
from structlat.structures import long_paths
from tests import samples
from tests.conftest import cli, need

TRAIN, TEST = samples.recordings(24), samples.recordings(8, seed=1)
SMALL = {"random_features": 60, "epochs": 1}


def as_words(recordings, seed):
    texts = samples.sentences(len(recordings), seed)
    return [
        replace(r, tokens=words, times=None) for r, words in zip(recordings, texts, strict=True)
    ]


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer(**SMALL).fit(TRAIN)


@pytest.fixture(scope="module")
def word_recognizer():
    return Recognizer(lexicon=samples.WORDS, **SMALL).fit(as_words(TRAIN, 0))


@pytest.fixture(scope="module")
def aligner():
    return Aligner(lexicon=samples.WORDS, random_features=60, epochs=2).fit(TRAIN)


def test_timed_phones(recognizer):
    assert recognizer.history_[-1]["surrogate"].startswith(("ramp", "probit"))
    assert recognizer.score(TEST) > 0.95


def test_held_out_recordings_are_trained_on_in_the_end():
    model = Recognizer(**SMALL).fit(samples.recordings(40))
    assert model.history_[-1]["dev_loss"] is not None and model.score(TEST) > 0.95


def test_a_flat_start_on_words(word_recognizer):
    assert word_recognizer.score(as_words(TEST, 1)) > 0.9


def test_the_warm_start_has_a_language_model(recognizer, word_recognizer):
    for model in (recognizer._acoustic, word_recognizer._acoustic):
        assert model.links[model.hmm.token_links() > 0].mean() < -1


def test_a_flat_start_on_phones():
    model = Recognizer(features="fbank", **SMALL).fit(
        [r.source for r in TRAIN], [r.tokens for r in TRAIN]
    )
    assert model.score([r.source for r in TEST], [r.tokens for r in TEST]) > 0.9


@pytest.mark.parametrize(
    "options", [*({"surrogate": name} for name in SURROGATES), {"loss": "hamming"}], ids=str
)
def test_every_surrogate_trains_the_recognizer(recognizer, options):
    assert Recognizer(epochs=1, **options).fit(TRAIN[:6], init=recognizer).score(TEST) > 0.9


@pytest.mark.parametrize(
    "options", [*({"surrogate": name} for name in SURROGATES), {"loss": "tau-alignment"}], ids=str
)
def test_every_surrogate_trains_the_aligner(aligner, options):
    assert Aligner(epochs=1, **options).fit(TRAIN[:6], init=aligner).score(TEST) > 0.9


def test_the_aligner(aligner, tmp_path):
    aligner.save(tmp_path / "model")
    result = structlat.load(tmp_path / "model").evaluate(TEST)
    assert result == aligner.evaluate(TEST) and result["within_10ms"] > 0.9
    with pytest.raises(StructlatError, match="marked times"):
        Aligner().fit(as_words(TRAIN, 0))


def test_the_same_seed_gives_the_same_file(tmp_path):
    for name in "ab":
        Recognizer(jobs=2, **SMALL).fit(TRAIN[:4]).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_users_own_frames(tmp_path):
    rng = np.random.default_rng(0)
    for index, recording in enumerate(TRAIN):
        frames = rng.standard_normal((len(recording.source) // 320, 40))
        for phone, (start, end) in zip(recording.tokens, recording.times, strict=True):
            frames[round(start * 50) : round(end * 50), "aims".index(phone)] += 9
        np.save(tmp_path / f"u{index}.npy", frames)
        rows = zip(recording.times, recording.tokens, strict=True)
        (tmp_path / f"u{index}.lab").write_text(
            "".join(f"{a:.3f} {b:.3f} {p}\n" for (a, b), p in rows)
        )
    with pytest.raises(InputError, match="frame shift"):
        Recognizer().fit(tmp_path)
    assert Recognizer(frame_shift=0.02, **SMALL).fit(tmp_path).score(tmp_path) > 0.95
    assert Aligner(frame_shift=0.02, **SMALL).fit(tmp_path).score(tmp_path) > 0.9


@pytest.mark.parametrize(
    ("rate", "name", "subtype", "channels"),
    [
        (8000, "a.wav", "PCM_16", 1),
        (22050, "a.flac", "PCM_24", 2),
        (44100, "a.WAV", "FLOAT", 2),
        (48000, "a.sph", "PCM_16", 1),
    ],
)
def test_audio_as_users_have_it(aligner, tmp_path, rate, name, subtype, channels):
    words = ["MA", "SI"] * 20
    audio, _, times = samples.spoken(words, rate=rate)
    form = "NIST" if name.endswith("sph") else None
    soundfile.write(
        tmp_path / name, np.outer(audio, [1, 0.5][:channels]), rate, subtype, format=form
    )
    [found] = aligner.align([tmp_path / name], [words])
    assert [s.start for s in found.phones if s.label] == approx(
        [start for start, _ in times], abs=0.025
    )


@pytest.mark.parametrize("name", ["aligner", "word_recognizer"])
def test_tiers_are_gapless_and_end_with_the_audio(name, request):
    audio = samples.spoken(["MA", "SI"], pause=1)[0][:16123]
    [found] = request.getfixturevalue(name).align([audio], ["Ma, si!"])
    assert [s.label for s in found.words] == ["", "Ma,", "si!", ""]
    for tier in (found.phones, found.words):
        assert [0, *(s.end for s in tier)] == [*(s.start for s in tier), 1.0076875]
        assert all(s.start < s.end and 0 <= s.confidence <= 1 for s in tier)


@pytest.mark.parametrize("hiss", [0, 1])
def test_a_word_ends_where_the_speech_does(aligner, hiss):
    audio, _, times = samples.spoken(["SAM"], pause=20)
    audio[round(times[-1][1] * 16000) :] *= hiss
    [word] = [s for s in aligner.align([audio], ["SAM"])[0].words if s.label]
    assert word.end == approx(times[-1][1], abs=0.04)


def test_g2p_fills_in_missing_words(aligner):
    audio = samples.spoken(["MA", "SI"])[0]
    with pytest.raises(InputError, match="not in the lexicon: masi"):
        aligner.align([audio], ["masi"])
    guessing = structlat.Aligner._from(aligner._contents()).set_params(g2p=G2P().fit(samples.WORDS))
    assert [s.label for s in guessing.align([audio], ["masi"])[0].phones if s.label] == list("masi")


def test_a_lexicon_may_differ_in_case_and_stress(recognizer):
    other = Recognizer._from(recognizer._contents()).set_params(lexicon={"ma": "M A1"})
    [found] = other.align([samples.spoken(["MA"])[0]], ["ma"])
    assert [s.label for s in found.phones] == ["", "m", "a", ""]


def test_a_beam_is_declared_and_finds_the_exact_path(word_recognizer, monkeypatch):
    words = ["MA", "SI"] * 60
    audio = samples.spoken(words)[0]
    [exact] = word_recognizer.align([audio], [words])
    monkeypatch.setattr(long_paths, "_TOKENS", 200_000)
    [pruned] = word_recognizer.align([audio], [words])
    assert exact.exact and not pruned.exact and pruned.phones == exact.phones
    monkeypatch.setattr(long_paths, "_TOKENS", 1)
    monkeypatch.setattr(long_paths, "_FIRST_BEAM", 0.001)
    assert (
        len([s for s in word_recognizer.align([audio], [["SAM"] * 200])[0].words if s.label]) == 200
    )


def test_one_long_recording_is_a_corpus():
    recording = Recording(*samples.spoken(["MA", "SI", "MIS"] * 25))
    assert Recognizer(**SMALL).fit([recording]).score([recording]) > 0.95
    assert Aligner(**SMALL).fit([recording]).score([recording]) > 0.9


def test_a_bad_training_recording_is_named():
    short = Recording(TRAIN[0].source[:800], ["a", "i", "a"], id="short")
    with pytest.warns(StructlatWarning, match="short: .*too short"):
        Recognizer(**SMALL).fit([*TRAIN[:2], short])


@pytest.mark.parametrize(
    ("name", "text", "times"),
    [
        ("a.phn", "0 800 m\n800 1600 a\n", [(0, 0.1), (0.1, 0.2)]),
        ("a.lab", "0 1000000 m -3.1\r\n1000000 2000000 a -2\r\n", [(0, 0.1), (0.1, 0.2)]),
        ("a.lab", "0,0\t0,1\tm\n0,1\t0,2\ta\n", [(0, 0.1), (0.1, 0.2)]),
        ("a.lab", "m a", None),
        ("a.txt", "0 33076 m a\n", None),
        ("a.txt", "<s> m a </s> (a)\n", None),
        ("all.transcription", "<s> m a </s> (a)\n", None),
    ],
)
def test_transcript_formats(tmp_path, name, text, times):
    soundfile.write(tmp_path / "a.wav", np.zeros(1600), 8000)
    (tmp_path / name).write_bytes(text.encode())
    [found] = structlat.read_recordings(tmp_path)
    assert (found.tokens, found.times) == (["m", "a"], times)


@pytest.fixture
def folder(tmp_path):
    for index, recording in enumerate(as_words(TRAIN, 0)):
        stem = tmp_path / "data" / f"s{index % 2}" / f"u{max(index, 1)}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(f"{stem}.wav", recording.source, 16000)
        stem.with_suffix(".txt").write_text(" ".join(recording.tokens))
    (tmp_path / "lexicon").write_text(samples.lexicon_text(samples.WORDS))
    return tmp_path


def test_certify_on_the_command_line(folder):
    options = ["--lexicon", folder / "lexicon", "--epochs", 1, "--random-features", 30, "--json"]
    done = cli(
        "certify", "speech", folder / "data", "-o", folder / "model", "--draws", 20, *options
    )
    assert json.loads(done.stdout)["bound"] == structlat.load(folder / "model").certificate_.bound


def test_command_line(folder):
    data, model, out = folder / "data", folder / "model", folder / "out"
    cli(
        "train",
        "speech",
        data,
        "-o",
        model,
        "--lexicon",
        folder / "lexicon",
        "--epochs",
        1,
        "--random-features",
        60,
    )
    lines = cli("predict", model, data).stdout.splitlines()
    assert len(lines) == 24 and {"(s0/u1)", "(s1/u1)", "(u2)"} <= {
        line.split()[-1] for line in lines
    }
    assert json.loads(cli("evaluate", model, data, "--json").stdout)["rate"] < 0.1

    (data / "s0/u2.txt").write_text("MA " * 99)
    (data / "s0/u4.txt").write_text("MA BOO")
    (data / "s0/u6.wav").write_text("not audio")
    said = cli("align", model, data, "-o", out, ok=False).stderr
    for name, reason in [("u2", "too short"), ("u4", "BOO"), ("u6", "cannot read")]:
        assert any(f"{name}.wav" in line and reason in line for line in said.splitlines())
    assert len(list(out.rglob("*.TextGrid"))) == 21
    grid = textgrid.openTextgrid(str(out / "u3.TextGrid"), includeEmptyIntervals=False)
    assert [e.label for e in grid.getTier("words").entries] == (
        data / "s1/u3.txt"
    ).read_text().split()
    assert all(0 <= float(e.label) <= 1 for e in grid.getTier("phones confidence").entries)

    # Its own TextGrids, as Praat would save them, are timed transcripts for an aligner.
    for name in ("u3", "u5"):
        shutil.copy(data / f"s1/{name}.wav", out)
        (out / f"{name}.TextGrid").write_text((out / f"{name}.TextGrid").read_text(), "utf-16")
    cli("train", "aligner", out, "-o", model, "--epochs", 1, "--random-features", 60)
    assert "within 20 ms" in cli("evaluate", model, out).stdout
    assert cli("predict", model, out / "u3.wav").stdout.endswith(" (u3)\n")
    assert "overwritten" in cli("align", model, out, "-o", out, ok=False).stderr
    cli("align", model, out / "u3.wav", "-o", folder / "one", "--plot")
    assert (folder / "one/u3.png").read_bytes()[1:4] == b"PNG"


def test_sclite_reads_our_trn_and_ctm(word_recognizer, folder):
    need(shutil.which("sctk"), "sclite: install Debian's sctk")
    word_recognizer.save(folder / "model")
    (folder / "hyp.trn").write_text(cli("predict", folder / "model", folder / "data").stdout)
    cli("align", folder / "model", folder / "data", "-o", folder)
    recordings = sorted(structlat.read_recordings(folder / "data"), key=lambda r: r.id)
    (folder / "ref.trn").write_text("".join(f"{' '.join(r.tokens)} ({r.id})\n" for r in recordings))
    (folder / "ref.stm").write_text(
        "".join(f"{r.id} 1 s 0 99 {' '.join(r.tokens)}\n" for r in recordings)
    )
    for files in ("-r ref.trn trn -h hyp.trn trn -i wsj", "-r ref.stm stm -h words.ctm ctm"):
        command = ["sctk", "sclite", *files.split(), "-o", "rsum", "stdout"]
        printed = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True
        ).stdout
        row = next(line for line in printed.splitlines() if "Sum" in line).replace("|", " ").split()
        assert int(row[2]) == sum(len(r.tokens) for r in recordings) and int(row[7]) <= 3


def test_full_timit_layout(tmp_path):
    from corpora import timit

    for speaker in ("TRAIN/DR1/FCJF0", "TEST/DR1/MDAB0", "TEST/DR1/FAKS0"):
        (tmp_path / speaker).mkdir(parents=True)
        for sentence in ("SA1", "SX13"):
            soundfile.write(
                tmp_path / speaker / f"{sentence}.WAV", np.zeros(800), 16000, format="NIST"
            )
            (tmp_path / speaker / f"{sentence}.PHN").write_text("0 200 h#\n200 400 q\n400 800 ux\n")
    splits = timit.full(tmp_path)
    assert {split: [r.speaker for r in own] for split, own in splits.items()} == {
        "train": ["fcjf0"],
        "dev": ["faks0"],
        "test": ["mdab0"],
    }
    [folded] = timit.with_48_phones(splits["test"])
    assert (folded.tokens, folded.times) == (["sil", "uw"], [(0, 0.0125), (0.0125, 0.05)])


def test_a_small_model_of_real_speech(corpora):
    from corpora import timit

    splits = {split: timit.with_48_phones(own) for split, own in timit.sample().items()}
    model = Recognizer(random_features=300, epochs=1).fit(splits["train"], dev=splits["dev"])
    assert model.evaluate(splits["dev"], fold="timit39")["rate"] < 0.38


def test_the_real_corpora_have_their_stated_sizes(corpora):
    from corpora import an4, timit

    assert (
        sum(len(structlat.metrics.fold_phones(r.tokens, "timit39")) for r in timit.sample()["test"])
        == 1229
    )
    splits = an4.splits()
    assert sum(len(r.tokens) for r in splits["test"]) == 773
    assert len({r.speaker for r in splits["dev"]}) == 9
