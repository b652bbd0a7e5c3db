"""SIGMORPHON 2020 task 1: G2P for 15 languages, with 3,600 / 450 / 450 words each.

Gorman et al. (2020), from Wiktionary's contributors; CC BY-SA 3.0.
"""

from pathlib import Path

from corpora import data_home
from corpora.download import fetch

LANGUAGES = (
    *("ady", "arm", "bul", "dut", "fre", "geo", "gre", "hin"),
    *("hun", "ice", "jpn", "kor", "lit", "rum", "vie"),
)
_SOURCE = "https://raw.githubusercontent.com/sigmorphon/2020/master/task1/data"


def checksums() -> dict[str, str]:
    """The SHA-256 of each file, by its name."""
    lines = Path(__file__).with_suffix(".sha256").read_text().splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def files(language: str) -> dict[str, Path]:
    """The train, dev and test lexicons of one language."""
    names = {split: f"{split}/{language}_{split}.tsv" for split in ("train", "dev", "test")}
    return {
        split: fetch(f"{_SOURCE}/{name}", data_home() / "sigmorphon2020" / name, checksums()[name])
        for split, name in names.items()
    }
