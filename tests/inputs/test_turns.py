"""Long recordings with the times of their utterances, in the forms that people keep."""

import json

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from structlat import InputError, Turn, read_recordings

SRT = (
    "1\n00:00:01,000 --> 00:00:02,500\n<i>Hello,</i>\nthere &amp; 2\n\n"
    "2\n00:00:05,000 --> 00:00:06,000\n42\n"
)
VTT = (
    "WEBVTT\n\nNOTE a remark\n\n00:01.000 --> 00:02.500 line:0\nHello, there & 2\n\n"
    "00:05.000 --> 00:06.000\n42"
)
SEGMENTS = [(1, 2.5, " Hello, there & 2"), (5, 6, " 42")]
WHISPER = {"text": "", "segments": [{"start": a, "end": b, "text": t} for a, b, t in SEGMENTS]}
TRANSFORMERS = {"chunks": [{"timestamp": [a, b], "text": t} for a, b, t in SEGMENTS]}
WHISPER_CPP = {
    "transcription": [
        {"offsets": {"from": 1000 * a, "to": 1000 * b}, "text": t} for a, b, t in SEGMENTS
    ]
}


@pytest.fixture
def read(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.zeros(8 * 8000), 8000)

    def read(files, **options):
        for name, text in files.items():
            (tmp_path / name).write_text(
                text if isinstance(text, str) else json.dumps(text), "utf-8"
            )
        return read_recordings(tmp_path, words=True, **options)

    return read


@pytest.mark.parametrize(
    "files",
    [
        {"talk.srt": SRT},
        {"talk.srt": "\ufeff" + SRT.replace("\n\n", "\n").replace("\n", "\r\n")},
        {"talk.vtt": VTT},
        {"talk.json": WHISPER},
        {"talk.json": TRANSFORMERS},
        {"talk.json": WHISPER_CPP},
    ],
)
def test_subtitles_and_whisper_give_turns_with_some_room(read, files):
    assert read(files)[0].turns == [Turn(0.75, 2.75, "Hello, there & 2"), Turn(4.75, 6.25, "42")]


def test_subtitles_that_touch_are_one_turn_unless_their_speakers_differ(read):
    cues = "00:01.000 --> 00:02.000\n<v Ann>a\n\n00:02.000 --> 00:03.000\n<v {}>b\n"
    assert read({"talk.vtt": cues.format("Ann")})[0].turns == [Turn(0.75, 3.25, "a b", "Ann")]
    assert [t.speaker for t in read({"talk.vtt": cues.format("Bo")})[0].turns] == ["Ann", "Bo"]


def test_a_format_chooses_among_a_recordings_files(read):
    files = {"talk.txt": "plain words", "talk.json": WHISPER}
    assert read(files)[0].tokens == ["plain", "words"]
    assert read(files, format="whisper")[0].tokens[0] == "Hello,"


def test_audacity_labels_may_be_ranges_or_points(read):
    labels = "1.000000\t2.000000\ta b\n\\\t100.0\t900.0\n3.000000\t3.000000\tc\n5.0\t6.0\td e\n"
    assert read({"talk.txt": labels})[0].turns == [
        Turn(1, 2, "a b"),
        Turn(3, 5, "c"),
        Turn(5, 6, "d e"),
    ]


def test_a_tier_for_each_speaker_with_overlaps(read, tmp_path):
    grid = textgrid.Textgrid()
    tiers = {"Ann": [(1, 3, "a b"), (5, 6, "e")], "Bo": [(2, 4, "c d")], "notes": [(0, 8, "a hum")]}
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, 8))
    grid.save(str(tmp_path / "talk.TextGrid"), "short_textgrid", True)
    turns = [Turn(1, 3, "a b", "Ann"), Turn(2, 4, "c d", "Bo"), Turn(5, 6, "e", "Ann")]
    assert read({})[0].turns == read({}, tier="Ann, Bo")[0].turns == turns
    assert read({}, tier="Bo")[0].turns == turns[1:2]


KALDI = {
    "wav.scp": "rec talk.wav\n",
    "segments": "u2 rec 4 6\nu1 rec 1.0 2.5\n",
    "text": "u1 a b\nu2 c\n",
    "utt2spk": "u1 ann\nu2 bo\n",
}


def test_a_kaldi_folder_with_and_without_segments(read):
    [whole] = read({"wav.scp": "u1 talk.wav\n", "text": "u1 a b\n", "utt2spk": "u1 ann\n"})
    assert (whole.id, whole.tokens, whole.speaker, whole.turns) == ("u1", ["a", "b"], "ann", None)
    [cut] = read(KALDI)
    assert (cut.id, cut.turns) == ("rec", [Turn(1, 2.5, "a b", "ann"), Turn(4, 6, "c", "bo")])


def test_a_command_in_wav_scp_is_never_run(read, tmp_path):
    errors, scp = [], f"rec talk.wav\nother touch {tmp_path}/ran |\n"
    assert [r.id for r in read(KALDI | {"wav.scp": scp}, on_error=errors.append)] == ["rec"]
    assert "wav.scp:2: 'other' is a command" in str(errors[0]) and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"talk.srt": SRT.replace("00:00:06,000", "soon")}, "talk.srt:7: expected 00:00:01"),
        ({"talk.srt": SRT.replace(":06,", ":04,")}, "talk.srt:7: the subtitle ends before"),
        ({"talk.json": '{"segments":\n[oops'}, "talk.json:2: not JSON"),
        ({"talk.json": {"segments": [{"text": "a"}]}}, "segment 1 needs a start"),
        (KALDI | {"segments": "u1 rec 1\nu2 rec 4 6\n"}, "segments:1: expected an id"),
        (KALDI | {"text": "u1 a\n"}, "segments:1: 'u2' has no line"),
        (KALDI | {"wav.scp": "rec gone.wav\n"}, "wav.scp:1: no such file"),
        ({"wav.scp": "../up talk.wav\n", "text": "../up a\n"}, "cannot name a file"),
    ],
)
def test_a_fault_is_named_with_its_line(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)
