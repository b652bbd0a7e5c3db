import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from tests.conftest import ROOT, cli


@pytest.fixture
def score(tmp_path):
    def score(reference, hypothesis, *options, ok=True):
        (tmp_path / "ref").write_bytes(reference.encode())
        (tmp_path / "hyp").write_bytes(hypothesis.encode())
        return cli("score", tmp_path / "ref", tmp_path / "hyp", *options, ok=ok)

    return score


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("\nred fox\n\n\n", "\ufeffum\r\nred fox"),
        ("(u1)\nred fox (u2)\n", "red fox (u2)\n\num (u1)\n"),
        ("utt1\nutt2 red fox\n", "utt2\tred fox\nutt1 um\n"),
        ("one\t\ntwo\tred box\ntwo\tred fox\n", "one\tum\ntwo\tred fox\n"),
    ],
)
def test_formats(score, reference, hypothesis):
    found = json.loads(score(reference, hypothesis, "--json").stdout)
    assert (
        found["insertions"],
        found["errors"],
        found["reference_length"],
        found["sentences"],
    ) == (1, 1, 2, 2)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "message"),
    [
        ("a\nb\nc\n", "a\n", [], "ref:2: .*hyp ends after 1 lines"),
        ("a (u1)\nb (u2)\n", "a (u1)\nb (u3)\n", [], "ref:2: the id 'u2' is not in"),
        ("u1 a\n", "u1 a\nu2 b\n", [], "hyp:2: the id 'u2' is not in"),
        ("a (u1)\nb (u1)\n", "a (u1)\n", [], "ref:2: .*also on line 1"),
        ("a O\nb O\n", "a O\n", ["--unit", "tag"], "ref:1: this sentence has 2 tokens"),
    ],
)
def test_the_first_difference_is_named(score, reference, hypothesis, options, message):
    assert re.search(message, score(reference, hypothesis, *options, ok=False).stderr)


def test_tags_and_boundaries(score, tmp_path):
    assert (
        "strict IOB2"
        in score("a O\nb B-X\n", "a O O\nb B-X I-X\n", "--unit", "tag", "--strict").stdout
    )
    (tmp_path / "a.phn").write_text("0 1600 x\n1600 3200 y\n3200 4800 z\n")
    (tmp_path / "b.lab").write_text("0.0 0.105 x\n0.105 0.215 y\n0.215 0.3 z\n")
    found = json.loads(
        cli("score", tmp_path / "a.phn", tmp_path / "b.lab", "--unit", "boundary", "--json").stdout
    )
    assert (found["within_10ms"], found["within_20ms"]) == (0.5, 1)


def test_boundaries_survive_a_deleted_phone_and_a_missing_file(tmp_path):
    marked, found = tmp_path / "marked", tmp_path / "found"
    marked.mkdir(), found.mkdir()
    for name in ("a", "b"):
        (marked / f"{name}.phn").write_text("0 1600 w\n1600 3200 x\n3200 4800 y\n4800 6400 z\n")
    (found / "a.lab").write_text("0.0 0.205 W\n0.205 0.315 Y\n0.315 0.4 Z\n")
    done = cli("score", marked, found, "--unit", "boundary", "--json")
    result = json.loads(done.stdout)
    assert "b.phn" in done.stderr and result["mean_error_ms"] == pytest.approx(10)
    assert (result["boundaries"], result["unpaired"], result["unpaired_files"]) == (2, 1, 1)
    assert "files with no counterpart" in cli("score", marked, found, "--unit", "boundary").stdout
    (found / "a.lab").rename(found / "c.lab")
    assert "counterpart" in cli("score", marked, found, "--unit", "boundary", ok=False).stderr


def test_word_boundaries_are_starts_and_ends(tmp_path):
    (tmp_path / "a.wrd").write_text("1600 3200 um\n3200 4800 red\n6400 8000 fox\n")
    (tmp_path / "b.lab").write_text("0.2 0.34 Red\n0.4 0.5 fox\n0.5 0.6 ran\n")
    options = "--unit", "word-boundary", "--json"
    result = json.loads(cli("score", tmp_path / "a.wrd", tmp_path / "b.lab", *options).stdout)
    assert (result["boundaries"], result["within_30ms"], result["unpaired"]) == (4, 0.75, 2)


def test_the_report_keeps_text_as_text(score, tmp_path):
    hostile, page = "<script>alert(1)</script> {x} &amp;", tmp_path / "page.html"
    options = "--html", page, "--alignments", "--confusions", 3, "--against", tmp_path / "ref"
    printed = score(f"{hostile} (<img/src=x>)\n", "{x} &amp; ok (<img/src=x>)\n", *options).stdout
    assert "REF: <script>" in printed and "p = " in printed
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page.read_text("utf-8"))
    assert not {"script", "img", "link"} & set(tags) and {*hostile.split(), "<img/src=x>"} <= set(
        texts
    )


def test_a_closed_pipe_and_an_ascii_locale(tmp_path):
    (tmp_path / "é").write_text("café\n" * 30_000, "utf-8")
    (tmp_path / "hyp").write_text("x\n" * 30_000)
    ascii_only = "LC_ALL=C PYTHONCOERCECLOCALE=0 PYTHONUTF8=0"
    command = f"{ascii_only} {sys.executable} -m structlat score {tmp_path}/é {tmp_path}/hyp"
    command += " --alignments | head -n 6"
    done = subprocess.run(command, shell=True, capture_output=True, cwd=ROOT, encoding="utf-8")
    assert done.stderr == "" and "REF: café" in done.stdout


def test_ids_may_come_in_any_order(tmp_path):
    (tmp_path / "ref").write_text("a (u1)\nb (u2)\nc (u3)\n")
    score = ["score", tmp_path / "ref", "-", "--json"]
    assert json.loads(cli(*score, stdin="c (u3)\nx (u1)\nb (u2)\n").stdout)["errors"] == 1
    extra = "z (u9)\nc (u3)\nx (u1)\nb (u2)\n"
    assert "standard input:1: the id 'u9'" in cli(*score, stdin=extra, ok=False).stderr
