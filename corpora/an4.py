"""AN4, Carnegie Mellon University's census recordings; see the LICENSE that comes with it.

It has its own train and test sets. Dev is every 8th training speaker: 9 of the 74.
"""

import zipfile
from pathlib import Path

import structlat
from corpora import data_home
from corpora.download import fetch

_SOURCE = "https://github.com/cmusphinx/an4/archive/refs/heads/master.zip"


def folder() -> Path:
    home = data_home() / "an4"
    if not home.is_dir():
        packed = fetch(_SOURCE, data_home() / "an4.zip")
        zipfile.ZipFile(packed).extractall(data_home())
        (data_home() / "an4-master").rename(home)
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
