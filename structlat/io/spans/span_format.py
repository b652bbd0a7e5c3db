"""Telling a file of spans from any other, without waiting for the import of their readers."""

import os
import re
from pathlib import Path, PurePath

from structlat.io.folders import Folder
from structlat.io.formats import SPAN_FORMATS
from structlat.io.text import PathLike, first_text

_SUFFIXES = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".spacy": "spacy"}
_LOOKS_LIKE_JSON = re.compile(r'\s*\[?\s*\{\s*"[^"\n]*"\s*:')


def partner_file(path: Path, suffix: str) -> Path:
    """Return the other of brat's two files, with its suffix in the same case."""
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def _is_brat(path: PathLike) -> bool:
    """Return whether this is an .ann file, a .txt file beside one, or a folder with any."""
    if os.path.isdir(path):
        return any(file.suffix == ".ann" for file in Folder(path, lambda error: None).files)
    suffix = Path(path).suffix.lower()
    return suffix == ".ann" or (suffix == ".txt" and partner_file(Path(path), ".ann").is_file())


def span_format(path: PathLike, format: str | None, encoding: str | None) -> str | None:
    """Return one of SPAN_FORMATS, or None for any other kind of file."""
    if format is not None:
        return format if format in SPAN_FORMATS else None
    suffix = PurePath(os.fspath(path).lower().removesuffix(".gz")).suffix
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if _is_brat(path):
        return "brat"
    return "json" if _LOOKS_LIKE_JSON.match(first_text(path, encoding)) else None
