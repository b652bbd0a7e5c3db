"""Fetching a corpus's files from its publisher."""

import urllib.request
from pathlib import Path

from corpora import MissingCorpus


def fetch(url: str, target: Path) -> Path:
    if not target.exists():
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                content = response.read()
        except OSError as error:
            raise MissingCorpus(
                f"Could not download {url} ({error}). Save it as {target}, "
                "or set STRUCTLAT_DATA to a folder that has the corpus."
            ) from None
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(target.name + ".part")
        draft.write_bytes(content)
        draft.replace(target)
    return target
