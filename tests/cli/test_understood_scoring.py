"""What `check` is told of a lexicon, and of a file of utterances."""

import json

import pytest

from tests.conftest import cli


def check(path, kind):
    return json.loads(cli("check", path, "--as", kind, "--json").stdout)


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
    found = check(tmp_path / "data", "score")
    assert found["format"].startswith(format) and found["counts"]["utterances"] == 2
    assert found["labels"] == {"red": 2, "fox": 1} and found["examples"][0].endswith(": red fox")


def test_a_lexicon(tmp_path):
    (tmp_path / "data").write_text("a\tAH\na\tEY\nat\tAE T\ntea\tT IY\n")
    found = check(tmp_path / "data", "g2p")
    assert found["counts"] == {"words": 3, "pronunciations": 4, "phones": 5}
    assert found["labels"]["T"] == 2 and found["examples"] == ["a: AH", "a: EY", "at: AE T"]


@pytest.mark.parametrize(("kind", "cause"), [("g2p", "no phones"), ("score", "no words")])
def test_the_errors_are_those_of_the_commands(tmp_path, kind, cause):
    (tmp_path / "data").write_text("utt_1\nutt_2\n")
    assert cause in cli("check", tmp_path / "data", "--as", kind, ok=False).stderr
