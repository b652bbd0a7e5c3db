"""Brands in Reddit comments, as Explosion exported them from Prodigy; MIT."""

import structlat
from corpora import data_home
from corpora.download import fetch

_SOURCE = (
    "https://raw.githubusercontent.com/explosion/projects/v3/tutorials/ner_fashion_brands/assets"
)
_FILES = {
    "train": ("training", "f782cf228ab4dffa9d68a088cf32e814736629a3c9fb13475fb6bdb9a4f6140d"),
    "test": ("eval", "4127a4f8df8095fe39651d43d66a00cdd7c4e6682638d30ee4e77f3ad6daf284"),
}


def documents(split: str) -> list[structlat.Document]:
    """`split` is "train" or "test"."""
    name = f"fashion_brands_{_FILES[split][0]}.jsonl"
    return structlat.read_spans(
        fetch(f"{_SOURCE}/{name}", data_home() / "fashion" / name, _FILES[split][1])
    )
