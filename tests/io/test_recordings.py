import numpy as np
import pytest
import soundfile

import structlat


@pytest.mark.parametrize(
    ("name", "text", "times"),
    [
        ("a.phn", "0 800 m\n800 1600 a\n", [(0, 0.1), (0.1, 0.2)]),
        ("a.lab", "0 1000000 m -3.1\r\n1000000 2000000 a -2\r\n", [(0, 0.1), (0.1, 0.2)]),
        ("a.lab", "0,0\t0,1\tm\n0,1\t0,2\ta\n", [(0, 0.1), (0.1, 0.2)]),
        ("a.lab", "m a", None),
        ("a.txt", "0 33076 m a\n", None),
        ("a.txt", "<s> m a </s> (a)\n", None),
        ("all.transcription", "<s> m a </s> (a)\n", None),
    ],
)
def test_transcript_formats(tmp_path, name, text, times):
    soundfile.write(tmp_path / "a.wav", np.zeros(1600), 8000)
    (tmp_path / name).write_bytes(text.encode())
    [found] = structlat.read_recordings(tmp_path)
    assert (found.tokens, found.times) == (["m", "a"], times)
