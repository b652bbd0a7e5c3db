"""WikiGold: named entities in Wikipedia, by Balasuriya et al. (2009); CC BY.

The split, and the distant labels that a knowledge base gave to train, are by Liang et al. (2020).
The files are those of Meng et al. (2021).
"""

import random

from corpora import data_home
from corpora.download import fetch

Split = tuple[list[list[str]], list[list[str]]]

_SOURCE = "https://raw.githubusercontent.com/yumeng5/RoSTER/main/data/wikigold"
_SHA256 = {
    "train_text": "39d05e7fbaac6a52638f1e521e75752a0ee5077947d93b09a71dc6012df0325f",
    "train_label_true": "f8eb55d94f9292dea3b73971b00948e3231effe378d49e014e25d544eabde60a",
    "train_label_dist": "26fd6a60fb985f04b0c7679f18e92781458872fe61cb602c6833ca153fc2bfd8",
    "valid_text": "68ad7e1f164cef98faf5d2f2e64d146ce7f12454466c4b6e6289660fdc96a466",
    "valid_label_true": "933e66d39027f4cde3b9a6ef733e0ba93af4015bded02de949693717aebc45f5",
    "test_text": "b876eba96dd883ad0496fa9edb6004517a2eee7b1a61f7be27973b959d9a8ed1",
    "test_label_true": "fef04b59241f6fa64f79c035e8a88ee39fa3841c7d8a9aa6d4bb6191ee093365",
}


def _rows(name: str) -> list[list[str]]:
    path = fetch(f"{_SOURCE}/{name}.txt", data_home() / "wikigold" / f"{name}.txt", _SHA256[name])
    return [line.split() for line in path.read_text("utf-8").splitlines()]


def splits() -> dict[str, Split]:
    """Each is a pair (sentences, labels)."""
    names = {"train": "train", "dev": "valid", "test": "test"}
    return {s: (_rows(f"{name}_text"), _rows(f"{name}_label_true")) for s, name in names.items()}


def distant_labels() -> list[list[str]]:
    """For the sentences of train."""
    return _rows("train_label_dist")


def with_hidden_entities(labels: list[list[str]], share: float, seed: int) -> list[list[str]]:
    """IOB2 tags in which each entity has become `O` with this chance."""
    rng, is_hidden = random.Random(seed), False
    return [
        [
            "O" if (is_hidden := is_hidden if tag[0] != "B" else rng.random() < share) else tag
            for tag in tags
        ]
        for tags in labels
    ]
