import numpy as np
import pytest
import soundfile

from structlat import StructlatError
from structlat.cli.check_recordings import check
from structlat.cli.speech_flags import TranscriptFlags
from structlat.io.speech.recordings import holds_recordings


def test_it_counts_what_it_reads_and_names_what_it_cannot(tmp_path, capsys):
    assert not holds_recordings(tmp_path)
    for speaker in ("ann", "bo"):
        (tmp_path / speaker).mkdir()
        soundfile.write(tmp_path / speaker / "u.wav", np.zeros(24_000), 8000)
        (tmp_path / speaker / "u.phn").write_text("0 800 m\n800 1600 a\n")
    assert holds_recordings(tmp_path) and holds_recordings(tmp_path / "bo/u.wav")
    found = check(str(tmp_path), TranscriptFlags())
    assert found.format == "recordings (2 .wav) with transcripts of phones"
    expected = {"recordings": 2, "speakers": 2, "minutes": 0.1, "phones": 4}
    assert expected.items() <= found.counts.items()
    assert (found.labels, found.examples) == ({"m": 2, "a": 2}, ["ann/u: m a", "bo/u: m a"])

    for speaker in ("ann", "bo"):
        (tmp_path / speaker / "u.txt").write_text("ma")
    assert check(str(tmp_path), TranscriptFlags()).labels == {"ma": 2}
    (tmp_path / "bo/u.wav").write_text("not audio")
    with pytest.raises(StructlatError, match="1 of 2 recordings failed"):
        check(str(tmp_path), TranscriptFlags())
    assert "u.wav: cannot read the audio" in capsys.readouterr().err
