import json

import numpy as np
import pytest
import soundfile

from structlat import InputError, read_recordings
from tests.conftest import cli


@pytest.fixture
def read(write, tmp_path):
    def read(suffix, text, **options):
        soundfile.write(tmp_path / "u.wav", np.zeros(48_000), 16_000)
        write("u" + suffix, text)
        [recording] = read_recordings(tmp_path, **options)
        return recording.tokens, recording.times and [pytest.approx(t) for t in recording.times]

    return read


def test_numbers_that_open_a_sentence_are_words(read):
    assert len(read(".txt", "12 1945 was a cold day\n", words=True)[0]) == 6
    assert read(".txt", "0 48000 A cold day.\n", words=True)[0] == ["A", "cold", "day."]
    assert len(read(".txt", "0 48000 A cold day.\n", words=True, format="plain")[0]) == 5


@pytest.mark.parametrize("suffix", [".txt", ".lab"])
def test_an_audacity_label_of_several_words(read, suffix):
    assert read(suffix, "0.1\t1.2\twarm the kettle\n", words=True)[0] == ["warm", "the", "kettle"]


TIMES = [(0, 1), (1, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "0 a\n10000000 b\n",
        "0 10000000 a -310.5\n10000000 30000000 b -98.25\n",
        "0 10000000 a -310.5 word -408.75\n10000000 30000000 b -98.25\n",
        "0 10000000 a word\n10000000 30000000 b\n",
        "0 10000000 a\n10000000 30000000 b\n///\n0 30000000 c\n",
    ],
    ids=["starts", "scores", "words and scores", "words", "alternatives"],
)
def test_htk_labels(read, text):
    assert read(".lab", text) == (["a", "b"], TIMES)
    if "word" in text:
        assert read(".lab", text, words=True) == (["word"], [(0, 3)])


def textgrid(tiers):
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = 3\n'
    text += f"tiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        text += f'item [{number}]:\nclass = "IntervalTier"\nname = "{name}"\nxmin = 0\nxmax = 3\n'
        text += f"intervals: size = {len(intervals)}\n"
        for index, (start, end, label) in enumerate(intervals, 1):
            quoted = label.replace('"', '""')
            text += f'intervals [{index}]:\nxmin = {start}\nxmax = {end}\ntext = "{quoted}"\n'
    return text


def test_a_textgrid_time_with_an_exponent(read):
    text = textgrid({"phones": [(0, 6.25e-05, ""), (6.25e-05, 3, "a")]})
    assert read(".TextGrid", text) == (["a"], [(6.25e-05, 3)])


def test_a_textgrid_label_that_looks_like_its_syntax(read):
    text = textgrid({"notes": [(0, 3, "see item [2]: xmin = 1")], "phones": [(0, 3, "a")]})
    assert read(".TextGrid", text) == (["a"], [(0, 3)])


def test_tiers_named_for_their_speakers(read):
    tiers = {"Ann - words": [(0, 1, "ah")], "Ann - phones": [(0, 1, "a")]}
    assert read(".TextGrid", textgrid(tiers)) == (["a"], [(0, 1)])
    assert read(".TextGrid", textgrid(tiers), words=True)[0] == ["ah"]
    tiers["Bob - phones"] = [(0.5, 2, "b")]
    with pytest.raises(InputError, match="overlap.*tier="):
        read(".TextGrid", textgrid(tiers))
    assert read(".TextGrid", textgrid(tiers), tier="Bob - phones")[0] == ["b"]


def test_flags_name_the_tier_and_the_format(write):
    def mean_error(*arguments):
        return json.loads(cli("score", *arguments, "--unit", "boundary", "--json").stdout)[
            "mean_error_ms"
        ]

    grids = [
        write(
            f"{edge}.TextGrid",
            textgrid(
                {"phones": [(0, 1, "a"), (1, 3, "b")], "mine": [(0, edge, "a"), (edge, 3, "b")]}
            ),
        )
        for edge in (1, 2)
    ]
    assert (mean_error(*grids), mean_error(*grids, "--tier", "mine")) == (0, 1000)
    labels = (
        write("a.lab", "0 16000 a\n16000 48000 b\n"),
        write("b.lab", "0 32000 a\n32000 48000 b\n"),
    )
    assert mean_error(*labels) == pytest.approx(1.6)
    assert mean_error(*labels, "--transcript-format", "samples") == 1000
