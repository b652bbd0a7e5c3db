"""VoxAngeles, by Chodroff, Pažon, Baker and Moran (2024); CC BY-NC 4.0, so non-commercial.

Single words in many languages, with phone boundaries that phoneticians corrected. 28 languages are
used. In the order of their codes, every second one is for dev, from the first, and the rest test.
"""

import structlat
from corpora import MissingCorpus, data_home

_SOURCE = "https://github.com/pacscilab/voxangeles"
_LANGUAGES = [
    *("ace", "ajp", "bem", "bfd", "bhk", "brv", "bwr", "cha", "col", "dag", "dyo", "ell", "eus"),
    *("ffm", "gaa", "gwx", "haw", "hni", "idu", "kea", "kub", "lad", "led", "lkt", "njm", "run"),
    *("tsw", "wuu"),
]
SPLITS = {"dev": _LANGUAGES[::2], "test": _LANGUAGES[1::2]}


def recordings(language: str) -> list[structlat.Recording]:
    """Return one language's words, each as a recording with its marked phones."""
    folder = data_home() / "voxangeles" / language
    if not folder.is_dir():
        raise MissingCorpus(
            f"VoxAngeles is missing: unpack the languages in data/audited_aligned of {_SOURCE} "
            f"into {folder.parent}, with a folder for each."
        )
    return structlat.read_recordings(folder)
