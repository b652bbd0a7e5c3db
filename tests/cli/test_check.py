"""`structlat check` tells what kind of data it has, and shows what it understood."""

import json

import pytest
import soundfile
from click.testing import CliRunner

from structlat.cli.main import cli as root
from tests import samples
from tests.conftest import cli

COLUMNS = samples.columns_text(*samples.tagged(30))
PLAIN_COLUMNS = "".join(f"the\tDET\n{word}\tNOUN\n\n" for word in ("cat", "dog", "owl"))
NUMBERED = "sentence,word,tag\n" + "".join(f"{n},the,DET\n{n},cat,NOUN\n" for n in range(1, 31))
SPANS = json.dumps({"text": "Ada left.", "spans": [{"start": 0, "end": 3, "label": "PER"}]})
SUBTITLES = "1\n00:00:01,000 --> 00:00:02,000\nHello there\n"
WHISPER = json.dumps({"text": "Hi", "segments": [{"start": 0, "end": 1, "text": "Hello there"}]})


def understood(*arguments):
    result = CliRunner().invoke(root, ["check", *map(str, arguments), "--json"])
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


@pytest.mark.filterwarnings("ignore:.*skipped as a header")
@pytest.mark.parametrize(
    ("name", "text", "kind", "count", "label"),
    [
        ("data.txt", COLUMNS, "tag", ("sentences", 30), "B-NP"),
        ("data.txt", PLAIN_COLUMNS, "tag", ("tokens", 6), "NOUN"),
        ("data.csv", NUMBERED, "tag", ("sentences", 30), "NOUN"),
        ("data.jsonl", SPANS, "tag", ("spans", 1), "PER"),
        ("data.txt", "cat\tK AE T\nact\tAE K T\n", "g2p", ("words", 2), "AE"),
        ("data.txt", "cat\tK AE T\n\nact\tAE K T\n\n\n", "g2p", ("words", 2), "AE"),
        ("data.txt", "CAT  K AE T\nACT  AE K T\n", "g2p", ("words", 2), "AE"),
        ("data.txt", "hello there (u1)\ngood morning (u2)\n", "score", ("words", 4), "hello"),
        ("data.txt", "utt_1 hello there\nutt_2 so it is\n", "score", ("words", 5), "hello"),
        ("data.txt", "hello there everyone\ngood morning\n", "score", ("utterances", 2), "hello"),
        ("data.json", '{"audio_filepath": "a.wav", "text": "hi you"}', "score", ("words", 2), "hi"),
        ("data.srt", SUBTITLES, "transcript", ("words", 2), "Hello"),
        ("data.txt", SUBTITLES, "transcript", ("turns", 1), "Hello"),
        ("data.json", WHISPER, "transcript", ("words", 2), "Hello"),
        ("data.phn", "0 800 sil\n800 1600 aa\n", "transcript", ("phones with times", 2), "aa"),
    ],
)
def test_each_kind_of_file_is_told_apart(name, text, kind, count, label, tmp_path):
    (tmp_path / name).write_text(text)
    found = understood(tmp_path / name)
    assert found["kind"] == kind and count in found["counts"].items() and label in found["labels"]
    assert 1 <= len(found["examples"]) <= 3


def test_a_folder_of_recordings_is_read_and_nothing_is_written(tmp_path):
    soundfile.write(tmp_path / "one.wav", samples.spoken(["MA", "SI"])[0], 16000)
    (tmp_path / "one.txt").write_text("MA SI")
    found = understood(tmp_path)
    assert found["kind"] == "speech" and found["examples"] == ["one: MA SI"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one.txt", "one.wav"]


def test_a_textgrid_gives_the_tier_that_is_asked_for(tmp_path):
    tiers = {"words": "ma", "phones": "m"}
    rows = (f'"IntervalTier"\n"{name}"\n0\n1\n1\n0\n1\n"{text}"\n' for name, text in tiers.items())
    head = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n1\n<exists>\n2\n'
    (path := tmp_path / "one.TextGrid").write_text(head + "".join(rows))
    assert understood(path, "--words")["labels"] == understood(path)["labels"] == {"ma": 1}
    assert understood(path, "--phones")["labels"] == {"m": 1}


def test_flags_reach_the_reader(tmp_path):
    (tmp_path / "data").write_text(COLUMNS)
    assert "NN" in understood(tmp_path / "data", "--columns", "1,2")["labels"]
    assert understood(tmp_path / "data", "--as", "score")["kind"] == "score"
    assert "--tier does not apply" in cli("check", tmp_path / "data", "--tier=x", ok=False).stderr


def test_the_report_has_three_examples_and_no_escape():
    shown = cli("check", "-", stdin="\x1b[2J\tB-X\nb\tO\n\n" * 5).stdout.splitlines()
    assert shown[:3] == ["format: columns (tsv)", "sentences: 5", "tokens: 10"]
    assert shown[3:] == ["labels: B-X (5), O (5)", "examples:", *["  \\u001b[2J/B-X b/O"] * 3]


def test_it_fails_as_training_would(tmp_path):
    (tmp_path / "data.jsonl").write_text('{"text": "Ada left.", "spans": []}\n')
    training = cli("train", "tag", tmp_path / "data.jsonl", "-o", tmp_path / "model", ok=False)
    assert cli("check", tmp_path / "data.jsonl", ok=False).stderr.endswith(training.stderr)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("lines", "red fox\nred\n"),
        ("trn", "red fox (u1)\nred (u2)\n"),
        ("kaldi", "u1 red fox\nu2 red\n"),
        ("stm", "call A ann 0.0 1.0 red fox\ncall A bob 1.0 2.0 red\n"),
        ("ctm", "u1 A 0.0 0.5 red\nu1 A 0.5 0.5 fox\nu2 A 0.0 0.5 red\n"),
        ("json", '{"id": "u1", "text": "red fox"}\n{"id": "u2", "text": "red"}\n'),
    ],
)
def test_utterances(tmp_path, format, text):
    (tmp_path / "data").write_text(text)
    found = understood(tmp_path / "data", "--as", "score")
    assert found["format"].startswith(format) and found["counts"]["utterances"] == 2
    assert found["labels"] == {"red": 2, "fox": 1} and found["examples"][0].endswith(": red fox")


def test_a_lexicon(tmp_path):
    (tmp_path / "data").write_text("a\tAH\na\tEY\nat\tAE T\ntea\tT IY\n")
    found = understood(tmp_path / "data", "--as", "g2p")
    assert found["counts"] == {"words": 3, "pronunciations": 4, "phones": 5}
    assert found["labels"]["T"] == 2 and found["examples"] == ["a: AH", "a: EY", "at: AE T"]


@pytest.mark.parametrize(("kind", "cause"), [("g2p", "no phones"), ("score", "no words")])
def test_the_errors_are_those_of_the_commands(tmp_path, kind, cause):
    (tmp_path / "data").write_text("utt_1\nutt_2\n")
    assert cause in cli("check", tmp_path / "data", "--as", kind, ok=False).stderr
