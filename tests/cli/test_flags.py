"""Each flag reaches what it names, and changes the result. Commands run in this process."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import structlat
from structlat import G2P, InputError, Tagger, losses
from structlat.cli.main import cli as commands
from tests import samples
from tests.conftest import FIXTURES, ROOT
from tests.released.runs import FRAMES, as_frames, noisy_lexicon, noisy_tags
from tests.test_docs import list_flags

TAGS, DEV = noisy_tags(30, 0), noisy_tags(10, 1)


def run(*arguments, stdin=None):
    return CliRunner().invoke(commands, list(map(str, arguments)), stdin, catch_exceptions=False)


def printed(*arguments, stdin=None):
    result = run(*arguments, stdin=stdin)
    assert result.exit_code == 0, result.output
    return result.stdout


def trained(task, data, *flags):
    printed("train", task, data, "--output", "model", "--epochs", 1, *flags)
    return structlat.load("model")


def curve(model):
    return [(record["objective"], record["dev_loss"]) for record in model.history_]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tags").write_text(samples.columns_text(*TAGS), "utf-8")
    (tmp_path / "dev").write_text(samples.columns_text(*DEV), "utf-8")
    (tmp_path / "costs").write_text("O B-NP 4\n")
    (tmp_path / "lexicon").write_text(samples.lexicon_text(noisy_lexicon(30, 0)))


@pytest.fixture
def frames(tmp_path):
    (tmp_path / "frames").mkdir()
    for index, recording in enumerate(as_frames(samples.recordings(5), 0)):
        np.save(f"frames/u{index}.npy", recording.source)
        rows = zip(recording.times, recording.tokens, strict=True)
        text = "".join(f"{start} {end} {phone}\n" for (start, end), phone in rows)
        (tmp_path / f"frames/u{index}.lab").write_text(text)
    return "frames", "--frame-shift", 0.02, "--random-features", 10


def test_every_long_flag_appears_in_a_test():
    sources = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    flags = set().union(*list_flags().values())
    assert not {f for f in flags if f.startswith("--") and not re.search(f'{f}["\\s]', sources)}


@pytest.mark.parametrize(
    ("flags", "params"),
    [
        (["--loss", "edit"], {"loss": "edit"}),
        (["--costs", "costs"], {"loss": {"O": {"B-NP": 4}}}),
        (["--optimiser", "sgd"], {"optimiser": "sgd"}),
        (["--rate", 3], {"rate": 3}),
        (["--l2", 50], {"l2": 50}),
        (["--l2", "theorem"], {"l2": "theorem"}),
        (["--seed", 5], {"seed": 5}),
        (["--jobs", 2], {"jobs": 2}),
        (["--substates", 2], {"substates": 2}),
        (["--scheme", "none"], {"scheme": None}),
        (["--no-chunk-ends"], {"chunk_ends": False}),
        (["--tied"], {"tied": True}),
    ],
)
def test_a_training_flag_does_what_its_parameter_does(flags, params):
    found = curve(trained("tag", "tags", *flags))
    assert found == curve(Tagger(epochs=1, **params).fit(*TAGS))
    assert found != curve(trained("tag", "tags", "--chunk-ends", "--no-tied"))


def test_the_networks_and_all_the_weights_have_flags(frames):
    assert trained("aligner", *frames, "--networks").networks is True
    assert trained("speech", *frames, "--all-weights").all_weights is True


def test_cccp():
    ramp = "--surrogate", "ramp", "--epochs", 2
    found = curve(trained("tag", "tags", *ramp, "--cccp", 2))
    assert found == curve(Tagger(surrogate="ramp", epochs=2, cccp=2).fit(*TAGS))
    assert found != curve(trained("tag", "tags", *ramp))


def test_dev_is_what_the_dev_loss_measures():
    model = trained("tag", "tags", "--dev", "dev", "--loss", "hamming")
    errors = model.evaluate(*DEV)["errors"]
    assert errors and model.history_[-1]["dev_loss"] == errors / len(DEV[0])
    assert trained("tag", "tags").history_[-1]["dev_loss"] is None
    assert trained("g2p", "lexicon", "--dev", "lexicon").history_[-1]["dev_loss"] is not None


def test_progress_and_version():
    train = "train", "tag", "tags", "-o", "model", "--epochs", 1
    assert "hinge 1/1" in run(*train, "--progress").stderr
    assert "hinge 1/1" not in run(*train, "--quiet").stderr
    assert printed("--version") == f"structlat, version {structlat.__version__}\n"


def test_field_is_learned_and_then_filled(tmp_path):
    (tmp_path / "conllu").write_text("1\ta\t_\tUP\tXP" + "\t_" * 5 + "\n\n")
    trained("tag", "conllu", "--field", "xpos")
    blank = "1\ta" + "\t_" * 8 + "\n"
    assert printed("predict", "model", "-", stdin=blank).split("\t")[3:5] == ["_", "XP"]


def test_format(tmp_path):
    (tmp_path / "csv").write_text("New York,B-LOC\nSan Jose,B-CITY\n")
    assert trained("tag", "csv", "--format", "csv").classes_ == ["B-CITY", "B-LOC"]
    found = printed("predict", "model", "csv", "--format", "csv")
    assert found == "New York,B-LOC,B-LOC\nSan Jose,B-CITY,B-CITY\n\n"
    assert "accuracy 100" in printed("evaluate", "model", "csv", "--format", "csv")
    assert "B-" not in printed("score", "csv", "csv", "--unit", "tag", "--format", "csv")
    (tmp_path / "numbers").write_text("1,0 T EH N\n1,1 IH L\n")
    assert trained("g2p", "numbers", "--format", "spaces").predict(["1,0"]) == [["T", "EH", "N"]]


def test_probabilities(tmp_path):
    (tmp_path / "tones").write_text("a\t1 A\nb\t2 B\n")
    with pytest.raises(InputError, match="may be a probability"):
        trained("g2p", "tones")
    assert trained("g2p", "tones", "--no-probabilities").predict(["a"]) == [["1", "A"]]
    assert trained("g2p", "tones", "--probabilities").predict(["a"]) == [["A"]]


def test_search(tmp_path):
    model = G2P(epochs=1).fit("lexicon")
    narrow = replace(model._model, beam_margin=0.0)  # a beam that loses the best path
    model._trained = replace(model._trained, model=narrow)
    model.save("model")
    words = list(samples.lexicon(200, seed=1))
    exact = [" ".join(results[0][0]) for results in model.predict_nbest(words, 101)]

    def predicted(search):
        lines = printed("predict", "model", "-", "--search", search, stdin="\n".join(words))
        return [line.split("\t")[1] for line in lines.splitlines()]

    assert predicted("exact") == exact != predicted("beam")


def test_the_flags_of_a_certificate():
    flags = "--delta", 0.2, "--prior", "zero", "--prior-share", 0.5, "--draws", 40, "--json"
    found = json.loads(printed("certify", "tag", "tags", "-o", "model", "--epochs", 1, *flags))
    described = [found[name] for name in ("delta", "prior", "prior_examples", "n", "draws")]
    assert described == [0.2, "zero", 15, 15, 45]


@pytest.mark.parametrize(
    ("task", "flags", "params"),
    [
        ("speech", ["--loss", "hamming"], {"loss": "hamming"}),
        ("speech", ["--substates", 3], {"substates": 3}),
        ("aligner", ["--tau", 0.02], {"tau": 0.02}),
        ("aligner", ["--tau", 0], {"loss": losses.TauInsensitive(0)}),
        ("aligner", ["--loss", "tau-alignment"], {"loss": "tau-alignment"}),
    ],
)
def test_a_speech_flag_does_what_its_parameter_does(frames, task, flags, params):
    model = trained(task, *frames, *flags)
    assert curve(model) == curve(type(model)(epochs=1, **FRAMES, **params).fit("frames"))
    assert curve(model) != curve(trained(task, *frames))


def test_init_needs_none_of_the_first_runs_flags(frames, tmp_path):
    trained("speech", *frames)
    (tmp_path / "model").rename(tmp_path / "first")
    assert trained("speech", "frames", "--init", "first").frame_shift_ == 0.02
    with pytest.raises(structlat.StructlatError, match="speech model from a tag model"):
        trained("speech", "frames", "--init", FIXTURES / "format1-tag.model")


def test_features_transcripts_g2p_and_fold(tmp_path):
    (tmp_path / "audio").mkdir()
    recordings = samples.recordings(6)
    for index, recording in enumerate(recordings):
        soundfile.write(f"audio/u{index}.wav", recording.source, 16000)
    listing = (f"u{index} {' '.join(r.tokens)}\n" for index, r in enumerate(recordings))
    (tmp_path / "text").write_text("".join(listing))
    listed = "audio", "--transcripts", "text"
    model = trained("speech", *listed, "--features", "fbank", "--random-features", 0)
    assert model._model.acoustic.frame_width == 23

    def length(*flags):
        return json.loads(printed("evaluate", "model", *listed, "--json", *flags))[
            "reference_length"
        ]

    (tmp_path / "map").write_text("s\n")
    assert length() - length("--fold", "map") == sum(r.tokens.count("s") for r in recordings)

    G2P().fit(samples.WORDS).save("g2p")
    (tmp_path / "text").write_text(f"u0 {''.join(recordings[0].tokens)}\n")
    printed("align", "model", "audio/u0.wav", "--transcripts", "text", "--g2p", "g2p", "-o", "out")
    phones = [line.split()[4] for line in (tmp_path / "out/phones.ctm").read_text().splitlines()]
    assert phones == recordings[0].tokens


@pytest.mark.parametrize(
    ("flags", "errors"),
    [
        ([], 3),
        (["--ignore-case"], 2),
        (["--ignore-punctuation"], 2),
        (["--fold", "timit39"], 2),
        (["--ref", "hyp"], 0),
    ],
)
def test_a_scoring_flag_forgives_its_own_error(flags, errors, tmp_path):
    (tmp_path / "ref").write_text("A b. ix d\n")
    (tmp_path / "hyp").write_text("a b ih d\n")
    assert json.loads(printed("score", "ref", "hyp", "--json", *flags))["errors"] == errors


def test_interval_and_sample_rate(tmp_path):
    (tmp_path / "ref").write_text("a\n" * 100)
    (tmp_path / "hyp").write_text("a\nb\n" * 50)
    found = json.loads(printed("score", "ref", "hyp", "--json", "--interval"))
    assert found["interval"] == pytest.approx([0.4, 0.6], abs=0.02)
    (tmp_path / "a.phn").write_text("0 80 x\n80 800 y\n")
    (tmp_path / "b.phn").write_text("0 240 x\n240 800 y\n")
    boundary = "score", "a.phn", "b.phn", "--unit", "boundary"
    assert "mean error 10.0 ms" in printed(*boundary)
    assert "mean error 20.0 ms" in printed(*boundary, "--rate", 8000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["predict", FIXTURES / "format1-tag.model", "-", "--search", "exact"],
            "to this tag model",
        ),
        (
            ["predict", FIXTURES / "format1-speech.model", "-", "--no-header"],
            "--no-header does not",
        ),
        (["train", "tag", "tags", "-o", "m", "--loss", "edit", "--costs", "costs"], "not both"),
        (
            ["score", "tags", "tags", "--unit", "word", "--format", "csv"],
            "does not apply to --unit word",
        ),
        (["score", "tags", "tags", "--unit", "tag", "--ignore-case"], "to --unit tag"),
        (["certify", "aligner", "audio"], "No such command"),
    ],
)
def test_a_flag_that_does_not_apply_is_refused(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 2 and message in result.stderr
