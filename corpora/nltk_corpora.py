"""Tagged corpora that NLTK distributes. Each split is a pair (sentences, labels).

- CoNLL-2000 chunking: Tjong Kim Sang and Buchholz (2000). There is no dev set.
- CoNLL-2002 named entities, Spanish and Dutch: Tjong Kim Sang (2002). `testa` is dev.
- The Penn Treebank sample: the Linguistic Data Consortium; non-commercial use only. Files 1-159
  are train, 160-179 dev and 180-199 test, without empty elements.
- The Brown corpus: Francis and Kucera; non-commercial use only. Of every 20 files, the 10th is dev
  and the 20th test.
"""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nltk

import structlat
from corpora import MissingCorpus, data_home

Split = tuple[list[list[Any]], list[list[str]]]


def folder(name: str) -> Path:
    """A corpus's folder, wherever NLTK looks or in the data folder, downloaded if it is missing."""
    if (download_folder := str(data_home() / "nltk_data")) not in nltk.data.path:
        nltk.data.path.append(download_folder)
    for may_download in (True, False):
        for root in map(Path, nltk.data.path):
            found, packed = root / "corpora" / name, root / "corpora" / f"{name}.zip"
            if not found.is_dir() and packed.exists():
                found = Path(download_folder, "corpora", name)
                zipfile.ZipFile(packed).extractall(found.parent)
            if found.is_dir():
                return found
        if may_download:
            nltk.download(name, quiet=True)
    raise MissingCorpus(
        f"The corpus {name} is missing and could not be downloaded. On a machine that is online, "
        f"run `python -m nltk.downloader {name}`, copy its nltk_data folder here, and set "
        "NLTK_DATA to it."
    )


def _split(tagged: Iterable[list[tuple[str, str]]]) -> Split:
    kept = [[pair for pair in sentence if pair[1] != "-NONE-"] for sentence in tagged]
    return [[word for word, _ in s] for s in kept], [[tag for _, tag in s] for s in kept]


def conll2000() -> dict[str, Split]:
    return {s: structlat.read_columns(folder("conll2000") / f"{s}.txt") for s in ("train", "test")}


def conll2002(language: str) -> dict[str, Split]:
    """`language` is "esp" or "ned"."""
    splits = {}
    for split, suffix in {"train": "train", "dev": "testa", "test": "testb"}.items():
        path = folder("conll2002") / f"{language}.{suffix}"
        try:
            splits[split] = structlat.read_columns(path)
        except structlat.InputError:  # as first published
            splits[split] = structlat.read_columns(path, encoding="latin-1")
    return splits


def treebank() -> dict[str, Split]:
    folder("treebank")
    parts = {"train": range(1, 160), "dev": range(160, 180), "test": range(180, 200)}
    return {
        split: _split(nltk.corpus.treebank.tagged_sents([f"wsj_{n:04}.mrg" for n in numbers]))
        for split, numbers in parts.items()
    }


def brown() -> dict[str, Split]:
    folder("brown")
    files = nltk.corpus.brown.fileids()
    dev, test = files[9::20], files[19::20]
    parts = {"train": [name for name in files if name not in dev + test], "dev": dev, "test": test}
    return {split: _split(nltk.corpus.brown.tagged_sents(names)) for split, names in parts.items()}
