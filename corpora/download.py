"""Fetching a corpus's files from its publisher."""

import hashlib
import urllib.request
from pathlib import Path

from corpora import MissingCorpus


def download(url: str, target: Path) -> bytes:
    """`target` is where the user may put the corpus by hand."""
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return response.read()
    except OSError as error:
        raise MissingCorpus(
            f"Could not download {url} ({error}). Save it as {target}, "
            "or set STRUCTLAT_DATA to a folder that has the corpus."
        ) from None


def check(url: str, found: str, expected: str) -> None:
    if found != expected:
        raise MissingCorpus(
            f"{url} is not the corpus that the results were measured on: "
            f"its checksum is {found}, and not {expected}."
        )


def fetch(url: str, target: Path, sha256: str) -> Path:
    """The file, downloaded and checked if it is not there yet."""
    if not target.exists():
        content = download(url, target)
        check(url, hashlib.sha256(content).hexdigest(), sha256)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(target.name + ".part")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        except OSError as error:
            raise MissingCorpus(f"Could not write {target} ({error.strerror}).") from None
        finally:
            draft.unlink(missing_ok=True)
    return target
