"""AN4, Carnegie Mellon University's census recordings; see the LICENSE that comes with it.

It has its own train and test sets. Dev is every 8th training speaker: 9 of the 74.
"""

import hashlib
import io
import tempfile
import zipfile
from pathlib import Path

import soundfile

import structlat
from corpora import data_home
from corpora.download import check, download

_COMMIT = "6f7ee67e2665f945235db4f8ff0473a7b0781b98"
_SOURCE = f"https://github.com/cmusphinx/an4/archive/{_COMMIT}.zip"
_SHA256 = "c583d60fbb4000a158c912bd4679dcbc9fc25c2df14579929d49d403bbc64025"
_TEXTS = ("an4.dic", "an4_train.transcription", "an4_test.transcription")


def checksum(home: Path) -> str:
    """Of the words and the samples, so that neither the archive's packing nor FLAC changes it."""
    digest = hashlib.sha256()
    for name in _TEXTS:
        digest.update(b" ".join((home / "etc" / name).read_bytes().split()))
    for path in sorted((home / "wav").rglob("*")):
        if path.suffix in (".wav", ".flac"):
            samples = soundfile.read(path, dtype="int16")[0]
            digest.update(path.stem.encode() + samples.astype("<i2").tobytes())
    return digest.hexdigest()


def folder() -> Path:
    home = data_home() / "an4"
    if not home.is_dir():
        packed = io.BytesIO(download(_SOURCE, home))
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as draft:
            zipfile.ZipFile(packed).extractall(draft)
            [unpacked] = Path(draft).iterdir()
            check(_SOURCE, checksum(unpacked), _SHA256)
            unpacked.rename(home)
    return home


def lexicon() -> Path:
    return folder() / "etc" / "an4.dic"


def splits() -> dict[str, list[structlat.Recording]]:
    train, test = (
        structlat.read_recordings(folder() / "wav" / audio, transcripts=folder() / "etc" / listing)
        for audio, listing in [
            ("an4_clstk", "an4_train.transcription"),
            ("an4test_clstk", "an4_test.transcription"),
        ]
    )
    held = sorted({str(recording.speaker) for recording in train})[7::8]
    return {
        "train": [r for r in train if r.speaker not in held],
        "dev": [r for r in train if r.speaker in held],
        "test": test,
    }
