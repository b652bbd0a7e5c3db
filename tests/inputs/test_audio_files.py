"""Audio as people's devices save it: formats, channels, and files that must not be followed."""

import os
import shutil
import socket

import numpy as np
import pytest
import soundfile
from praatio import textgrid

import structlat
from structlat import Aligner, InputError, Recognizer, Recording, Turn, read_recordings
from tests import samples
from tests.conftest import cli
from tests.inputs.media import encode
from tests.released.runs import as_words

TALK, TURNS, WORDS = samples.interview(4)
TEXT = " ".join(word for word, *_ in WORDS)


@pytest.fixture(scope="module")
def aligner():
    return Aligner(lexicon=samples.WORDS).fit(as_words(samples.recordings(24), 0))


@pytest.fixture(scope="module")
def recognizer():
    model = Recognizer(lexicon=samples.WORDS, random_features=60, epochs=1)
    return model.fit(as_words(samples.recordings(24), 0))


def edges(segments):
    return np.array([segment[1:3] for segment in segments if segment[0]])


def assert_on_time(segments, words, within=0.04):
    assert np.abs(edges(segments) - edges(words)).max() < within


@pytest.mark.parametrize(
    ("name", "format", "codec", "more"),
    [
        ("talk.m4a", "ipod", "aac", {}),
        ("talk.MOV", "mov", "aac", {"picture": True}),
        ("talk.mp4", "mp4", "aac", {"picture": True, "lost": (-1, 0.2)}),
        ("talk.webm", "webm", "libopus", {"piped": True}),
        ("talk.mkv", "matroska", "flac", {"lost": (TURNS[1].start - 0.2, TURNS[1].start + 0.1)}),
        ("talk.wav", "ipod", "alac", {}),
        ("talk.memo", "ipod", "aac", {}),
    ],
    ids=["m4a", "mov", "late sound", "webm", "drop-out", "misnamed", "odd suffix"],
)
@pytest.mark.parametrize("in_turns", [False, True])
def test_phone_and_video_formats(aligner, write, tmp_path, name, format, codec, more, in_turns):
    encode(tmp_path / name, TALK, format, codec, **more)
    labels = "".join(f"{start}\t{end}\t{text}\n" for start, end, text, _ in TURNS)
    write("talk.txt", labels if in_turns else TEXT)
    [found] = aligner.align(tmp_path)
    assert_on_time(found.words, WORDS)
    assert found.words[-1].end == pytest.approx(len(TALK) / 16_000, abs=0.04)


def test_a_flac_whose_header_has_no_length(aligner, write, tmp_path):
    """An encoder that writes to a pipe leaves the count of samples and the checksum as zeros."""
    soundfile.write(path := tmp_path / "talk.flac", TALK, 16_000)
    content = path.read_bytes()
    path.write_bytes(content[:22] + bytes(20) + content[42:])
    write("talk.txt", TEXT)
    assert_on_time(aligner.align(tmp_path)[0].words, WORDS)


def test_an_mp3_whose_first_frame_misstates_its_length(aligner, write, tmp_path):
    """Its bit rate falls after the first frames, and it has no header that counts them."""
    parts = []
    for rate, part in [(320_000, TALK[:4000]), (64_000, TALK[4000:])]:
        options = {"write_xing": "0", "id3v2_version": "0"}
        encode(tmp_path / "talk.mp3", part, "mp3", "libmp3lame", options=options, bit_rate=rate)
        parts.append((tmp_path / "talk.mp3").read_bytes())
    (tmp_path / "talk.mp3").write_bytes(b"".join(parts))
    write("talk.txt", TEXT)
    [found] = aligner.align(tmp_path)
    assert found.words[-1].end == pytest.approx(len(TALK) / 16_000, abs=0.15)


def test_a_playlist_opens_no_other_file_and_no_address(aligner, write, tmp_path):
    encode(tmp_path / "other.ts", TALK, "mpegts", "aac")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n#EXT-X-ENDLIST\n"
        write("data/a.m4a", playlist.format(tmp_path / "other.ts"))
        write("data/b.m3u8", playlist.format(address))
        write("data/c.mp4", "ffconcat version 1.0\nfile .other.ts\n")
        shutil.copy(tmp_path / "other.ts", tmp_path / "data/.other.ts")
        for stem in "abc":
            write(f"data/{stem}.txt", TEXT)
        errors = []
        assert aligner.align(tmp_path / "data", on_error=errors.append) == []
        assert [error.cause[:21] for error in errors] == ["cannot read the audio"] * 3
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_channels_in_opposite_phase(aligner, tmp_path):
    stereo = np.column_stack([TALK, -TALK])
    soundfile.write(tmp_path / "talk.wav", stereo, 16_000)
    for found in aligner.align([tmp_path / "talk.wav", stereo], [TEXT, TEXT]):
        assert_on_time(found.words, WORDS)


def call():
    """Two people who talk over each other, each heard faintly on the other's channel."""
    sides = [samples.interview(4, seed) for seed in (1, 2)]
    stereo = np.zeros((max(len(audio) for audio, _, _ in sides) + 8000, 2))
    turns, words = [], {}
    for channel, (speaker, (audio, own, said)) in enumerate(zip(["Bo", "Ann"], sides, strict=True)):
        late = 0.5 * channel
        stereo[8000 * channel :][: len(audio), channel] = audio
        turns += [Turn(a + late + 0.2, b + late - 0.2, text, speaker) for a, b, text, _ in own]
        words[speaker] = [(word, a + late, b + late) for word, a, b, _ in said]
    return stereo + 0.003 * stereo[:, ::-1], turns, words


def test_each_speaker_is_aligned_on_their_own_channel(aligner, tmp_path):
    stereo, turns, words = call()
    soundfile.write(tmp_path / "call.wav", stereo, 16_000)
    grid = textgrid.Textgrid()
    for speaker in ("Ann", "Bo"):  # not in the order of the channels
        own = [turn[:3] for turn in turns if turn.speaker == speaker]
        grid.addTier(textgrid.IntervalTier(speaker, own, 0, len(stereo) / 16_000))
    grid.save(str(tmp_path / "call.TextGrid"), "short_textgrid", True)
    [found] = aligner.align(tmp_path)
    for speaker, said in words.items():
        assert_on_time(found.speakers[speaker].words, said)


def test_a_turn_that_is_given_to_the_wrong_speaker_is_still_heard(aligner):
    audio, turns, words = samples.interview(8)
    stereo = np.zeros((len(audio), 2))
    for number, turn in enumerate(turns):
        rows = slice(round(16_000 * turn.start), round(16_000 * turn.end))
        stereo[rows, number % 2] = audio[rows]
    turns[2] = turns[2]._replace(speaker=turns[1].speaker)
    assert_on_time(aligner.align([Recording(stereo, turns=turns)])[0].words, words)


@pytest.fixture
def kaldi_call(write, tmp_path):
    stereo, turns, words = call()
    soundfile.write(tmp_path / "call.wav", stereo, 16_000)
    rows = {f"u{number}": turn for number, turn in enumerate(turns)}
    write("wav.scp", "call call.wav\n")
    write("text", "".join(f"{key} {turn.text}\n" for key, turn in rows.items()))
    segments = (f"{k} call {t.start} {t.end} {int(t.speaker == 'Ann')}\n" for k, t in rows.items())
    write("segments", "".join(segments))
    return rows, words


def test_kaldis_segments_name_their_channels(aligner, recognizer, kaldi_call, write, tmp_path):
    rows, words = kaldi_call
    [found] = aligner.align(tmp_path)
    assert_on_time(found.speakers["channel 1"].words, words["Ann"])
    assert recognizer.evaluate(tmp_path)["rate"] < 0.1
    write("utt2spk", "".join(f"{key} {turn.speaker}\n" for key, turn in rows.items()))
    assert_on_time(aligner.align(tmp_path)[0].speakers["Bo"].words, words["Bo"])
    soundfile.write(tmp_path / "call.wav", TALK, 16_000)
    with pytest.raises(InputError, match="has no channel 1"):
        recognizer.predict(tmp_path)


def test_predict_gives_a_line_for_each_kaldi_segment(recognizer, kaldi_call, tmp_path):
    recognizer.save(tmp_path / ".model")
    lines = cli("predict", tmp_path / ".model", tmp_path).stdout.splitlines()
    assert lines == [f"{turn.text} ({key})" for key, turn in kaldi_call[0].items()]


def test_a_name_that_is_not_utf8_is_read_and_gets_an_id_that_is(aligner, tmp_path):
    folder = tmp_path / os.fsdecode(b"zo\xeb")
    try:
        folder.mkdir()
    except OSError:
        pytest.skip("this disk takes only UTF-8 names")
    encode(folder / os.fsdecode(b"caf\xe9.m4a"), TALK, "ipod", "aac")
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text(TEXT)
    [recording] = read_recordings(tmp_path, words=True)
    assert (recording.id, recording.speaker) == ("caf%E9", "zo%EB")
    assert_on_time(aligner.align([recording])[0].words, WORDS)


def test_names_in_latin_1_reach_the_tables_and_can_be_scored(aligner, tmp_path):
    aligner.save(tmp_path / "model")
    (data := tmp_path / "data").mkdir()
    stem = os.fsdecode(b"caf\xe9")
    try:
        (data / f"{stem}.lab").write_text("".join(f"{a} {b} {word}\n" for word, a, b, _ in WORDS))
    except OSError:
        pytest.skip("this disk takes only UTF-8 names")
    soundfile.write(os.fsencode(data / f"{stem}.wav"), TALK, 16_000)
    cli("align", tmp_path / "model", data, "-o", out := tmp_path / "out")
    for table in ("quality.csv", "segments.csv", "words.ctm"):
        assert "caf%E9" in (out / table).read_text("utf-8")
    assert "not scored" not in cli("score", data, out, "--unit", "word-boundary").stderr


def test_recordings_with_alike_names_each_get_a_textgrid_and_a_ctm_id(aligner, write, tmp_path):
    aligner.save(tmp_path / "model")
    names = ["ann/Story.wav", "bo/story.wav", "take.wav", "take.flac", "a 1.wav", "a_1.wav"]
    (tmp_path / "data").mkdir()
    for name in names:
        write(f"data/{name.partition('.')[0]}.txt", TEXT)
        soundfile.write(tmp_path / "data" / name, TALK[len(name) :], 16_000)
    for _ in range(2):  # the second run may replace what the first wrote
        cli("align", tmp_path / "model", tmp_path / "data", "-o", out := tmp_path / "out")
    assert len({str(path).lower() for path in out.rglob("*.TextGrid")}) == len(names)
    ids = [line.split()[0] for line in (out / "words.ctm").read_text().splitlines()]
    assert len(set(ids)) == len(names) and len(ids) == len(names) * len(WORDS)


def test_a_vowel_that_opens_and_closes_every_transcript_is_not_silence():
    recordings, truths = [], []
    for seed in range(12):
        clock = np.arange(2400) / 16_000
        phones = ["a", "ms"[seed % 2], "a"]
        tones = [sum(np.sin(2 * np.pi * f * clock) for f in samples.TONES[p]) for p in phones]
        audio = 0.2 * np.concatenate([np.zeros(8000), *tones, np.zeros(8000)])
        audio += 0.002 * np.random.default_rng(seed).standard_normal(len(audio))
        recordings.append(Recording(audio, phones))
        truths.append([(phone, 0.5 + 0.15 * n, 0.65 + 0.15 * n) for n, phone in enumerate(phones)])
    model = Recognizer(random_features=30, epochs=1).fit(recordings)
    for found, truth in zip(model.align(recordings), truths, strict=True):
        assert_on_time(found.phones, truth, within=0.1)


@pytest.mark.parametrize(("language", "number"), [("ja", "25"), ("vi", "25"), ("am", "20240101")])
def test_a_number_that_cannot_be_said_is_spoken_noise(aligner, tmp_path, language, number):
    aligner.save(tmp_path / "model")
    model = structlat.load(tmp_path / "model").set_params(language=language)
    [found] = model.align([TALK], [f"{TEXT} {number}"])
    assert found.unknown_words and all(p == [["spn"]] for p in found.unknown_words.values())


def test_each_impossible_transcript_is_named_and_the_rest_are_aligned(aligner, write, tmp_path):
    segment = '{{"segments": [{{"start": {}, "end": null, "text": "MA"}}]}}'
    bad = {
        "deep.json": ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
        "endless.json": (segment.format("1e999"), "out of range"),
        "huge.json": (segment.format("9" * 400), "needs a start"),
        "digits.json": (segment.format("9" * 5000), "too many digits"),
        "ticks.lab": (f"0 {'9' * 5000} MA\n1 2 SI\n", "out of range"),
        "late.srt": (f"{'9' * 305}:00:00,0 --> {'9' * 305}:00:01,0\nMA\n", "out of range"),
        "book.txt": ("MA SI " * 110_000, "too short for its transcript of 220,000 words"),
        "dashes.txt": ("MA-" * 5000, "too short for its transcript of 5,000 words"),
    }
    texts = {name: text for name, (text, _) in bad.items()}
    for name, text in (texts | {"good.txt": TEXT, "number.txt": f"{'9' * 5000} MA"}).items():
        soundfile.write(write(name, text).with_suffix(".wav"), TALK, 16_000)
    errors = []
    found = aligner.align(tmp_path, on_error=errors.append)
    assert [one.recording.id for one in found] == ["good", "number"]
    causes = {os.path.basename(error.source).partition(".")[0]: error.cause for error in errors}
    for name, (_, cause) in bad.items():
        assert cause in causes[name.partition(".")[0]]
