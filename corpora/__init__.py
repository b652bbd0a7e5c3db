"""Public corpora: the source, terms and split of each, and its conversion to plain files."""

import importlib.metadata
import os
from pathlib import Path


class MissingCorpus(SystemExit):
    """Ends a recipe with advice on where to get its data."""


def data_home() -> Path:
    """The folder of corpora: $STRUCTLAT_DATA, or a cache in the home folder."""
    return Path(os.environ.get("STRUCTLAT_DATA") or Path.home() / ".cache" / "structlat")


def package_file(package: str, name: str) -> Path:
    """A data file that comes in a Python package, which need not be imported."""
    try:
        return Path(str(importlib.metadata.distribution(package).locate_file(name)))
    except importlib.metadata.PackageNotFoundError:
        raise MissingCorpus(f"The corpus is missing: run `pip install {package}`.") from None
