"""Folders of recordings: which transcript is whose, their ids, and the files that are left over."""

import json
import logging
import unicodedata

import numpy as np
import pytest
import soundfile

from structlat import InputError, StructlatWarning, Turn, read_recordings
from tests.conftest import cli
from tests.inputs.media import encode
from tests.inputs.test_transcripts import textgrid


@pytest.fixture
def read(tmp_path, caplog):
    """Write the files, of which those with None for a text are audio, and read the folder."""
    caplog.set_level(logging.INFO, "structlat")

    def read(files, **options):
        for name, text in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                samples = np.zeros(8 * 8000 + len(name))  # so that no file is a copy of another
                soundfile.write(path, samples, 8000, format="WAV")
            else:
                path.write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())
        caplog.clear()
        return read_recordings(tmp_path, **{"words": True} | options)

    return read


def texts(recordings):
    return {recording.id: " ".join(recording.tokens) for recording in recordings}


def srt(*cues):
    return "\n".join(
        f"{number}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text}\n"
        for number, (start, end, text) in enumerate(cues, 1)
    )


def whisper(*turns, **more):
    return {"segments": [dict(zip(Turn._fields, turn, strict=False)) | more for turn in turns]}


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["take.flac", "take.wav"], ["take.flac", "take.wav"]),
        (["ann/Story.wav", "bo/story.wav"], ["ann/Story", "bo/story"]),
        (["my take 1.wav", "my_take_1.wav"], ["my take 1", "my_take_1~2"]),
        (["a b.wav", "a_b.wav", "a_b~2.wav"], ["a b", "a_b~3", "a_b~2"]),
        (["a/caf\xe9.wav", "b/cafe\u0301.wav"], ["a/caf\xe9", "b/cafe\u0301"]),
    ],
    ids=["same stem", "case", "spaces", "numbered", "unicode"],
)
def test_ids_stay_apart_on_any_disk_and_in_ctm(read, names, ids):
    found = read(dict.fromkeys(names), transcripts=False)
    composed = [unicodedata.normalize("NFC", recording.id) for recording in found]
    assert composed == [unicodedata.normalize("NFC", key) for key in ids]


def test_recordings_with_one_stem_may_have_a_transcript_each(read, caplog):
    files = dict.fromkeys(["a.wav", "a.flac", "a.mp4"]) | {"a.txt": "both", "a.wav.txt": "own"}
    assert texts(read(files)) == {"a.flac": "both", "a.wav": "own"}
    assert "not used: a.mp4" in caplog.text


def test_a_recording_and_its_conversions_are_one(read, caplog, tmp_path):
    soundfile.write(tmp_path / "a.sph", np.zeros(8000), 8000, format="NIST")
    soundfile.write(tmp_path / "a.wav", np.zeros(16_000), 16_000)
    encode(tmp_path / "a.m4a", np.zeros(16_000), "ipod", "aac")
    [found] = read({"a.txt": "a"})
    assert (found.id, found.source.name) == ("a", "a.wav")
    assert "the length of another recording: a.m4a, a.sph." in caplog.text
    assert texts(read({"a.m4a.txt": "b"})) == {"a.m4a": "b", "a.wav": "a"}


@pytest.mark.parametrize(
    "name",
    ["talk.en.srt", "talk.pt-BR.srt", "talk.eng.forced.srt", "talk.transcript.vtt", "Talk.srt"]
    + ["talk.wav.json", "talk.wav.en.srt", "talk.normalized.txt"],
)
def test_a_transcript_with_a_longer_name(read, name):
    text = whisper((1, 2, "a b")) if name.endswith(".json") else srt((1, 2, "a b"))
    files = {"talk.wav": None, name: text, "talk.info.json": {"id": "x", "title": "Talk"}}
    assert texts(read(files)) == {"talk": "a b"}


def test_a_longer_name_is_not_taken_if_it_is_ambiguous_or_another_recordings(read, tmp_path):
    with pytest.raises(InputError, match=r"several languages \(de, en\): .*language="):
        read({"talk.wav": None, "talk.en.srt": srt((1, 2, "a")), "talk.de.srt": srt((1, 2, "b"))})
    assert texts(read({}, language="de")) == {"talk": "b"}
    assert texts(read({"talk.de.wav": None})) == {"talk.de": "b", "talk": "a"}
    assert texts(read_recordings(tmp_path / "talk.wav", words=True)) == {"talk": "a"}


def test_a_meeting_as_zoom_saves_it_is_one_recording(read, caplog):
    files = {"GMT1_Recording_gvo_1280x720.mp4": None}
    files |= {"GMT1_Recording.transcript.vtt": srt((1, 2, "a b"))}
    assert texts(read(files)) == {"GMT1_Recording_gvo_1280x720": "a b"}
    assert texts(read({"GMT1_Recording.m4a": None})) == {"GMT1_Recording": "a b"}
    assert "not used: GMT1_Recording_gvo_1280x720.mp4" in caplog.text


def json_lines(key, folder):
    rows = {"u1": 'say "a, b', "u2": "c d"}.items()
    return "".join(json.dumps({key: f"{folder}/{n}.wav", "text": t}) + "\n" for n, t in rows)


LISTINGS = {
    "wavs/7-1.trans.txt": 'u1 say "a, b\nu2 c d\n',
    "metadata.csv": 'u1|say "A., B.|say "a, b\nu2|c d|\n',
    "index.csv": 'file_name,transcription\nwavs/u1.wav,"say ""a, b"\nwavs/u2.wav,c d\n',
    "sheet.csv": 'sep=;\nInterviews;\n\nFile;Text\nu1.wav;"say ""a, b"\nu2.wav;c d\n',
    "validated.tsv": 'client_id\tpath\tsentence\nann\tu1.mp3\tsay "a, b\nbo\tu2.mp3\tc d\n',
    "metadata.jsonl": json_lines("file_name", "wavs"),
    "train.json": json_lines("audio_filepath", "/elsewhere/wavs"),
    "filelist.txt": 'wavs/u1.wav|3|say "a, b\nwavs/u2.wav|4|c d\n',
    "etc/txt.done.data": '( u1 "say "a, b" )\n( u2 "c d" )\n',
    "text": 'u1 say "a, b\nu2 c d\n',
}


@pytest.mark.parametrize("name", LISTINGS)
def test_a_listing_in_the_folder_is_found(read, tmp_path, name):
    files = {"wavs/u1.wav": None, "wavs/u2.wav": None, "utt2dur": "u1 8.0\nu2 8.0\n"}
    found = read(files | {name: LISTINGS[name]})
    assert texts(found) == {"u1": 'say "a, b', "u2": "c d"}
    assert found[0].speaker == ("ann" if name == "validated.tsv" else "wavs")
    listing = tmp_path / name
    assert texts(read_recordings(tmp_path / "wavs", transcripts=listing)) == texts(found)


def test_a_table_with_no_column_of_text_is_not_guessed_at(read):
    with pytest.raises(InputError, match="metadata.csv:1: the header names no column of trans"):
        read({"a.wav": None, "metadata.csv": "file_name,speaker\na.wav,Ann Li\n"})


def test_listings_that_disagree_or_name_another_folder_are_not_believed(read):
    errors = []
    files = dict.fromkeys(["ann/1.wav", "ann/2.wav", "ann/3.wav"])
    files |= {"a.trn": "a (2)\nc (3)\n", "b.trn": "b (2)\nc (3)\nd (bo/1)\n"}
    with pytest.warns(StructlatWarning, match=r"no audio for 1 of the listed.*'bo/1' \(.*b.trn:3"):
        assert texts(read(files, on_error=errors.append)) == {"3": "c"}
    assert "1.wav: no transcript" in str(errors[0]) and "2.wav: has two" in str(errors[1])


def test_every_file_is_used_or_accounted_for(read, caplog):
    files = {"a.wav": None, "a.txt": "a", "a.docx": "", "gone.txt": "b", "README.txt": "", ".x": ""}
    files |= {f"pictures/{number}.png": "" for number in range(9)}
    with pytest.warns(StructlatWarning, match="no audio for these transcripts: gone.txt$"):
        assert texts(read(files)) == {"a": "a"}
    [line] = [message for message in caplog.messages if "not used" in message]
    assert all(part in line for part in ("9 .png files", "README.txt", "a.docx", ".x"))


def test_a_kaldi_folder_accounts_for_its_other_files(read, caplog):
    read({"a.wav": None, "b.wav": None, "wav.scp": "a a.wav\n", "text": "a x\n", "spk2age": ""})
    assert "not used: b.wav, spk2age." in caplog.text


def test_a_link_back_up_is_not_followed(read, tmp_path):
    (tmp_path / "again").symlink_to(tmp_path)
    assert texts(read({"a.wav": None, "a.txt": "a"})) == {"a": "a"}


def test_results_in_the_folder_are_not_transcripts_and_a_listing_is_not_replaced(read, tmp_path):
    listing = "file,text\na.wav,a\n"
    read({"a.wav": None, "segments.csv": listing})
    for _ in range(2):
        said = cli("align", "english", tmp_path, "-o", tmp_path / "aligned").stderr
    assert "aligned/a.TextGrid" in said and "no audio" not in said
    said = cli("align", "english", tmp_path, "-o", tmp_path, "--overwrite", ok=False).stderr
    assert "an input" in said and (tmp_path / "segments.csv").read_text() == listing


def test_audio_that_cannot_be_read_fails_the_command(read, tmp_path):
    read({"a.wav": None, "a.txt": "a", "b.pcm": "\0" * 999, "b.txt": "b"})
    said = cli("align", "english", tmp_path, "-o", tmp_path / "out", ok=False).stderr
    assert "b.pcm: cannot read the audio" in said and (tmp_path / "out/a.TextGrid").exists()


@pytest.mark.parametrize(
    ("name", "text", "part"),
    [
        ("a.json", whisper((1, 2, "a"), speaker_label="Ann"), "the key 'speaker_label'"),
        ("a.TextGrid", textgrid({"text": [(0, 3, "a")], "Bo": [(0, 3, "b")]}), "the tier 'Bo'"),
        ("metadata.csv", "file_name,text,phonemes\na.wav,a,eI\n", "the column 'phonemes'"),
    ],
    ids=["key", "tier", "column"],
)
def test_what_looks_like_text_or_speakers_is_named_if_unused(read, caplog, name, text, part):
    assert texts(read({"a.wav": None, name: text})) == {"a": "a"}
    assert f"not used in the transcripts: {part} (of a.wav)" in caplog.text


def test_boundary_scoring_accounts_for_its_files(write, tmp_path):
    for side in ("marked", "found"):
        write(f"{side}/a.lab", "0.0 0.1 a\n0.1 0.2 b\n")
    write("marked/b.txt", "0.0\t0.1\ta\n")
    said = cli("score", tmp_path / "marked", tmp_path / "found", "--unit", "boundary").stderr
    assert "not used: b.txt" in said


YOUTUBE = (
    "WEBVTT\nKind: captions\n\n"
    "00:01.000 --> 00:02.000 align:start\n \nno<00:01.500><c> more</c>\n\n"
    "00:02.000 --> 00:02.010\nno more\n \n\n"
    "00:02.010 --> 00:03.000\nno more\nno<00:02.500><c> more</c>\n\n"
    "00:03.000 --> 00:03.010\nno more\n \n\n"
    "00:03.010 --> 00:04.000\nno more\ntea\n"
)
PLAIN = srt((1, 3, "no more\nno more"), (3, 4, "tea"))
HIGHLIGHTS = ["<u>no</u> more", "no more", "no <u>more</u>", "<u>no</u> more", "no <u>more</u>"]
SUBTITLES = {
    "rolling.vtt": YOUTUBE,
    "roll-up.srt": srt((1, 2, "no more"), (2, 3, "no more\nno more"), (3, 4, "no more\ntea")),
    "growing.srt": srt((1, 2, "no more"), (2, 3, "no more no more"), (3, 4, "no more no more tea")),
    "highlights.srt": srt(
        *((1 + n / 2, 1.5 + n / 2, text) for n, text in enumerate([*HIGHLIGHTS, "<u>tea</u>"]))
    ),
    "subrip.txt": PLAIN,
    "webvtt.txt": YOUTUBE,
    "printed.txt": "[00:01.000 --> 00:03.000]  no more no more\n[00:03.000 --> 00:04.000]  tea\n",
    "subviewer.sbv": "0:00:01.000,0:00:03.000\nno more\nno more\n\n0:00:03.000,0:00:04.000\ntea\n",
    "blank.srt": PLAIN.replace("more\nno", "more\n\nno"),
    "crcrlf.srt": PLAIN.replace("\n", "\r\r\n"),
    "named.vtt": "WEBVTT\n\nc-1\n00:01.000 --> 00:03.000\nno more\n\nno more\n\nNOTE so\nthere\n\n"
    "c-2\n00:03.000 --> 00:04.000\ntea\n",
    "empty chunk.json": {
        "chunks": [
            {"timestamp": [1, 3], "text": " no more no more"},
            {"timestamp": [3, 0], "text": ""},
            {"timestamp": [3, 4], "text": " tea"},
        ]
    },
}


@pytest.mark.parametrize("name", SUBTITLES)
def test_subtitles_give_each_spoken_word_once(read, name):
    [found] = read({name.partition(".")[0] + ".wav": None, name: SUBTITLES[name]})
    assert found.turns == [Turn(0.75, 4.25, "no more no more tea")]


def test_a_speaker_who_repeats_a_line_is_not_taken_for_rolling_captions(read):
    cues = srt((1, 2, "No."), (2, 3, "No."), (3, 4, "No. Never."), (4, 5, "<i>42</i>"))
    assert texts(read({"a.wav": None, "a.srt": cues})) == {"a": "No. No. No. Never. 42"}


def test_a_run_of_unclosed_tags_is_read_as_text(read):
    [found] = read({"a.wav": None, "a.srt": srt((1, 2, "<i " * 100_000 + "<v " * 100_000))})
    assert len(found.tokens) == 200_000


def test_whisperxs_text_gets_the_times_and_speakers_of_its_json(read, caplog):
    turns = [(1, 2, " We met in Leeds.", "SPEAKER_00"), (4, 5, " So we did.", "SPEAKER_01")]
    text = "[SPEAKER_00]: We met in Leeds.\n[SPEAKER_01]: So we did.\n"
    expected = [
        Turn(0.75, 2.25, "We met in Leeds.", "SPEAKER_00"),
        Turn(3.75, 5.25, "So we did.", "SPEAKER_01"),
    ]
    assert read({"a.wav": None, "a.txt": text, "a.json": whisper(*turns)})[0].turns == expected
    corrected = text.replace("Leeds", "Leith").replace("SPEAKER_00", "Ann")
    assert read({"a.txt": corrected})[0].turns[0] == Turn(0.75, 2.25, "We met in Leith.", "Ann")
    assert texts(read({"a.txt": "[Ann]: Something else.\n"})) == {"a": "Something else."}
    assert "the times in a .json file whose words differ" in caplog.text
    assert read({"a.txt": "b\nc\n", "a.json": whisper((5, 6, "b"), (0, 1, "c"))})[0].turns is None
    assert "whose clock runs backward" in caplog.text
    cues = srt(*((start, end, f"[{who}]:{said}") for start, end, said, who in turns))
    assert read({"a.srt": cues}, format="subtitles")[0].turns == expected
