import json
import logging
from dataclasses import replace

import pytest
from click.testing import CliRunner

import structlat
from structlat.cli.main import cli as root
from tests import samples
from tests.conftest import FIXTURES
from tests.exports.scripts import scripted
from tests.exports.test_tables import DOUBTS, SCRIPT
from tests.inputs.test_outputs import ALIGNER, contents, record, run

EVERYTHING = "--export", "srt,vtt", "--export", "JSON, clips,html", "--min-confidence", 0
SUBTITLES = "7\n00:00:00,100 --> 00:00:01,900\n<i>MA</i>\nSI!\n\n"


def invoke(*arguments):
    return CliRunner().invoke(root, ["align", *map(str, arguments)])


def test_every_export_and_a_second_run_with_the_results_inside_the_data(tmp_path, caplog):
    record(tmp_path / "ann", "u", "MA, SI!"), record(tmp_path, "v")
    (tmp_path / "v.txt").unlink()
    (tmp_path / "text").write_text("v MA SI\n")  # so that other listings are looked for
    line = "align", ALIGNER, tmp_path, "-o", tmp_path / "out", "--keep-folders", *EVERYTHING
    assert run(*line) is None
    first = contents(tmp_path)
    assert (tmp_path / "out/ann/u.srt").read_text().endswith("\nMA, SI!\n\n")
    assert (tmp_path / "out/ann/u.vtt").read_text().startswith("WEBVTT\n\n00:00:00.3")
    assert json.loads((tmp_path / "out/ann/u.json").read_text())["text"] == "MA, SI!"
    assert "<html" in (tmp_path / "out/ann/u.html").read_text("utf-8")
    assert not any(str(tmp_path).encode() in content for content in first.values())
    with caplog.at_level(logging.INFO):
        assert run(*line) is None and contents(tmp_path) == first
    assert "the results in out/clips/" in caplog.text
    clips = structlat.read_recordings(tmp_path / "out/clips", words=True)
    assert {c.id: " ".join(c.tokens) for c in clips} == {"u-0001": "MA, SI!", "v-0001": "MA SI"}


def test_subtitles_are_retimed_and_never_replaced(tmp_path):
    record(tmp_path, "u")
    (tmp_path / "u.txt").unlink()
    (tmp_path / "u.srt").write_text(SUBTITLES)
    line = "align", ALIGNER, tmp_path, "--export", "srt", "--overwrite", "-o"
    assert "an input" in run(*line, tmp_path) and (tmp_path / "u.srt").read_text() == SUBTITLES
    assert run(*line, tmp_path / "out") is None
    number, times, *lines = (tmp_path / "out/u.srt").read_text().split("\n")
    assert times.startswith("00:00:00,3") and [number, *lines] == ["7", "<i>MA</i>", "SI!", "", ""]


@pytest.mark.parametrize("name", ["u.srt", "u.json", "u.html", "clips/u-0002.wav", "clips"])
def test_a_file_of_the_users_is_found_before_the_work(name, tmp_path):
    record(tmp_path / "in", "u")
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text("mine")
    before = contents(tmp_path)
    assert name in run("align", ALIGNER, tmp_path / "in", "-o", tmp_path / "out", *EVERYTHING)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "model, flags, message",
    [
        ("missing", ["--export", "srt,ass"], "'ass' is not one of"),
        (FIXTURES / "format1-g2p.model", ["--export", "json"], "--export does not apply"),
        (FIXTURES / "format1-g2p.model", ["--verbatim"], "--verbatim does not apply"),
        (FIXTURES / "format1-aligner.model", ["--export", "srt"], "srt needs words"),
        (ALIGNER, ["--min-confidence", "0.5"], "without --export clips"),
    ],
)
def test_a_flag_that_cannot_work_is_refused_before_the_data_is_read(model, flags, message):
    result = invoke(model, "missing", *flags)
    assert result.exit_code == 2 and message in result.output


def test_frames_have_no_audio_to_export(tmp_path):
    rows = [replace(r, source=r.source[:3200].reshape(40, 80)) for r in samples.recordings(3)]
    model = structlat.Recognizer(frame_shift=0.02, epochs=1, random_features=10, progress=False)
    model.fit([replace(r, tokens=r.tokens[:2], times=None) for r in rows]).save(tmp_path / "model")
    assert "html needs audio" in invoke(tmp_path / "model", "missing", "--export", "html").output


def test_the_last_lines_say_what_to_check_and_what_was_exported(tmp_path, monkeypatch):
    def align(model, recordings, *, verbatim, on_aligned, **_):
        script = f"{SCRIPT}\nAnn| @9 Right ~[laughs]."
        source = samples.interview(9)[0]
        on_aligned(found := scripted(script, [] if verbatim else DOUBTS, source=source))
        return [found]

    monkeypatch.setattr(structlat.Aligner, "align", align)
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "in", "talk")
    assert invoke(ALIGNER, "in", "--export", "clips,vtt,srt").output.splitlines()[-4:] == [
        "Exported each recording as .srt, .vtt to aligned",
        "Clips exported: 1. Sentences left out: 3. See aligned/clips/metadata.jsonl",
        "Stretches to check: 2. Words taken as unspoken: 2. See aligned/doubts.csv",
        "0 of 1 recordings to check: see aligned/quality.csv",
    ]
    assert "\nStretches to check: 0." in invoke(ALIGNER, "in", "--verbatim").output


def test_an_interrupted_run_leaves_a_manifest_of_its_clips(tmp_path, monkeypatch):
    align = structlat.Aligner.align

    def interrupted(*arguments, **options):
        align(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(structlat.Aligner, "align", interrupted)
    record(tmp_path / "in", "u")
    assert invoke(ALIGNER, tmp_path / "in", "-o", tmp_path, *EVERYTHING).exit_code == 1
    assert json.loads((tmp_path / "clips/metadata.jsonl").read_text())["text"] == "MA SI"
