import json
import shutil
import subprocess
import sys

import pytest
import soundfile
from praatio import textgrid

import structlat
from tests import samples
from tests.conftest import FIXTURES, cli, need
from tests.released.runs import as_words
from tests.speech.conftest import SMALL, TRAIN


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
    for name, reason in [("u2", "too short"), ("u6", "cannot read")]:
        assert any(f"{name}.wav" in line and reason in line for line in said.splitlines())
    assert len(list(out.rglob("*.TextGrid"))) == 22
    assert "BOO" in (out / "unknown_words.txt").read_text()
    grid = textgrid.openTextgrid(str(out / "u3.TextGrid"), includeEmptyIntervals=False)
    assert [e.label for e in grid.getTier("words").entries] == (
        data / "s1/u3.txt"
    ).read_text().split()
    assert all(0 <= float(e.label) <= 1 for e in grid.getTier("phones confidence").entries)

    # Its own TextGrids, as Praat would save them, are timed transcripts for an aligner.
    for name in ("u3", "u5"):
        shutil.copy(data / f"s1/{name}.wav", out)
        (out / f"{name}.TextGrid").write_text((out / f"{name}.TextGrid").read_text(), "utf-16")
    cli(
        "train",
        "aligner",
        out,
        "-o",
        model,
        "--epochs",
        1,
        "--random-features",
        60,
        "--no-networks",
    )
    assert "within 20 ms" in cli("evaluate", model, out).stdout
    assert cli("predict", model, out / "u3.wav").stdout.endswith(" (u3)\n")
    assert "overwritten" in cli("align", model, out, "-o", out, ok=False).stderr
    cli("align", model, out / "u3.wav", "-o", folder / "one", "--plot")
    assert (folder / "one/u3.png").read_bytes()[1:4] == b"PNG"


def test_sclite_reads_our_trn_and_ctm(folder):
    need(shutil.which("sctk"), "sclite: install Debian's sctk")
    structlat.Recognizer(lexicon=samples.WORDS, **SMALL).fit(as_words(TRAIN, 0)).save(
        folder / "model"
    )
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


def test_many_speakers_give_the_same_results_and_errors_on_two_jobs(folder):
    data, model = folder / "many", folder / "model"
    structlat.Recognizer(lexicon=folder / "lexicon", **SMALL).fit(folder / "data").save(model)
    for speaker in range(9):
        (data / f"s{speaker}").mkdir(parents=True)
        for number, source in enumerate(sorted(folder.glob("data/*/*.wav"))[:4]):
            for suffix in (".wav", ".txt"):
                shutil.copy(
                    source.with_suffix(suffix), data / f"s{speaker}/{speaker}{number}{suffix}"
                )
    (data / "s5/51.wav").write_bytes(b"RIFF")
    outputs = []
    for jobs in (1, 2):
        heard = cli("predict", model, data, "--jobs", jobs, ok=False)
        aligned = cli("align", model, data, "-o", folder / f"{jobs}", "--jobs", jobs, ok=False)
        assert "51.wav" in heard.stderr and "51.wav" in aligned.stderr
        outputs.append([heard.stdout, (folder / f"{jobs}/phones.ctm").read_text()])
    assert outputs[0] == outputs[1] and len(outputs[0][0].splitlines()) == 35


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("command", ["predict", "align", "evaluate"])
def test_several_jobs_fork_and_give_the_same_output(command, tmp_path):
    (data := tmp_path / "data").mkdir()
    for number, words in enumerate(samples.sentences(32)):
        soundfile.write(data / f"{number}.wav", samples.spoken(words, number)[0], 16000)
        (data / f"{number}.txt").write_text(" ".join(words))
    outputs = []
    for jobs in (1, 2):
        out = tmp_path / f"out{jobs}"
        flags = "--jobs", jobs, *(["-o", out] if command == "align" else [])
        model, env = FIXTURES / "format1-speech.model", {"PYTHONPROFILEIMPORTTIME": "1"}
        done = cli(command, model, data, *flags, env=env)
        assert ("structlat.forks" in done.stderr) == (jobs == 2)
        outputs.append(done.stdout or (out / "phones.ctm").read_text())
    assert outputs[0] == outputs[1]
