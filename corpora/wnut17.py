"""WNUT-17: rare entities in social media, by Derczynski et al. (2017); CC BY 4.0.

Crowd workers labelled it. Train is from Twitter; dev and test are from other sites.
"""

import structlat
from corpora import data_home
from corpora.download import fetch
from corpora.nltk_corpora import Split

_SOURCE = "https://raw.githubusercontent.com/leondz/emerging_entities_17/master"
_FILES = {
    "train": "wnut17train.conll",
    "dev": "emerging.dev.conll",
    "test": "emerging.test.annotated",
}
_SHA256 = {
    "train": "731820e13f71af324c6b55a1575ec2ce59fbaa2a0806f8f0400b98d56cd6a7a5",
    "dev": "e053b752b8155113ca66e7db08af5f2f5f43ab993694e4774f1ec5bad42312d8",
    "test": "2aa79b764e56ec9264a1b30fdd9b70195bd00ff400b62edd8f399d5f13c178f0",
}


def splits() -> dict[str, Split]:
    """Each is a pair (sentences, labels)."""
    return {
        split: structlat.read_columns(
            fetch(f"{_SOURCE}/{name}", data_home() / "wnut17" / name, _SHA256[split])
        )
        for split, name in _FILES.items()
    }
