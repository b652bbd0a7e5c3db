"""What `check` is told of a lexicon, and of a file of utterances."""

import pytest

from structlat import InputError
from structlat.cli import g2p, utterances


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
    found = utterances.check(str(tmp_path / "data"))
    assert found.format.startswith(format) and found.counts["utterances"] == 2
    assert found.labels == {"red": 2, "fox": 1} and found.examples[0].endswith(": red fox")


def test_a_lexicon(tmp_path):
    (tmp_path / "data").write_text("a\tAH\na\tEY\nat\tAE T\ntea\tT IY\n")
    found = g2p.check(str(tmp_path / "data"))
    assert found.counts == {"words": 3, "pronunciations": 4, "phones": 5}
    assert found.labels["T"] == 2 and found.examples == ["a: AH", "a: EY", "at: AE T"]


@pytest.mark.parametrize(
    ("check", "cause"), [(g2p.check, "no phones"), (utterances.check, "no words")]
)
def test_the_errors_are_those_of_the_commands(tmp_path, check, cause):
    (tmp_path / "data").write_text("utt_1\nutt_2\n")
    with pytest.raises(InputError, match=cause):
        check(str(tmp_path / "data"))
