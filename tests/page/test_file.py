"""The page as a file: its audio, what it keeps private, and what it refuses."""

import base64
import io
import re
import tracemalloc
from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile

from structlat import Recording
from structlat.errors import InputError
from structlat.io.exports.page import soundtrack
from tests.inputs.media import encode
from tests.page.samples import build_alignment, make_hum

LINES = [(0.1, None, "", "Hello there.")]


def hear_page(source, folder, rate=16_000):
    build_alignment(source, LINES, rate=rate).write_page(folder / "page.html")
    parts = re.findall(rb'<script type="audio/mp4">(.*?)<', (folder / "page.html").read_bytes())
    with av.open(io.BytesIO(b"".join(map(base64.b64decode, parts)))) as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


def write_wav(folder, samples, rate):
    soundfile.write(folder / "talk.wav", samples, rate)
    return folder / "talk.wav"


SOURCES = {
    "whole numbers": lambda folder, x: (32767 * x).astype(np.int16),
    "faint": lambda folder, x: x / 50,
    "one of four channels": lambda folder, x: np.stack([0 * x, 0 * x, x, 0 * x], 1),
    "opposite phase": lambda folder, x: np.stack([x, -x], 1),
    "44.1 kHz": lambda folder, x: write_wav(folder, make_hum(3, [2.5], 44_100), 44_100),
    "video": lambda folder, x: encode(folder / "talk.mp4", x, "mp4", "aac", picture=True),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_any_source_is_heard_at_its_time_and_at_a_good_volume(kind, tmp_path):
    heard = hear_page(SOURCES[kind](tmp_path, make_hum(3, [2.5])), tmp_path)
    assert np.argmax(abs(heard) > 0.4) / 16_000 == pytest.approx(2.5, abs=0.002)
    assert 0.02 < abs(heard[8000:32000]).max() < 0.1


@pytest.mark.parametrize("seconds", [3.0, 3.005, 3.5])
def test_blocks_join_with_no_seam_and_nothing_lost(seconds, tmp_path, monkeypatch):
    source = make_hum(seconds, [2.5], 44_100)
    whole = hear_page(source, tmp_path, 44_100)
    monkeypatch.setattr(soundtrack, "_BLOCK_SECONDS", 1)
    assert len(whole) >= 16_000 * seconds
    np.testing.assert_allclose(hear_page(source, tmp_path, 44_100), whole, atol=1e-4)


def test_a_long_recording_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(soundtrack, "_BLOCK_SECONDS", 2)
    alignment = build_alignment(write_wav(tmp_path, samples := make_hum(120), 16_000), LINES)
    tracemalloc.start()
    alignment.write_page(tmp_path / "page.html")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < samples.nbytes / 2


def test_a_moment_of_silence_is_written(tmp_path):
    assert not hear_page(np.zeros(400, np.float32), tmp_path).any()


def test_no_folder_is_named(tmp_path):
    (folder := tmp_path / "private-folder").mkdir()
    alignment = build_alignment(write_wav(folder, make_hum(1), 16_000), LINES, id="")
    alignment.write_page(folder / "out.html")
    page = (folder / "out.html").read_bytes()
    audio = base64.b64decode(re.findall(rb'"audio/mp4">(.*?)<', page)[0])
    assert b'"title":"out"' in page and b"private-folder" not in page + audio


@pytest.mark.parametrize(
    ("source", "cause"),
    [(np.zeros((100, 39)), "is frames"), ("a.npy", "is frames"), ("gone.wav", "cannot read")],
)
def test_without_audio_the_earlier_page_is_kept(source, cause, tmp_path):
    (path := tmp_path / "page.html").write_text("earlier")
    alignment = replace(build_alignment(None, LINES), recording=Recording(source, id="talk"))
    with pytest.raises(InputError, match=cause):
        alignment.write_page(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"
