"""Public corpora: the source, terms and split of each, and its conversion to plain files."""

import os
from pathlib import Path


class MissingCorpus(SystemExit):
    """Ends a recipe with advice on where to get its data."""


def data_home() -> Path:
    """The folder of corpora: $STRUCTLAT_DATA, or a cache in the home folder."""
    return Path(os.environ.get("STRUCTLAT_DATA") or Path.home() / ".cache" / "structlat")
