"""Telling a file of spans from any other, without waiting for the import of their readers."""

import os
import re
from pathlib import PurePath

from structlat.io.formats import SPAN_FORMATS
from structlat.io.spans import brat
from structlat.io.text import PathLike, first_text

_SUFFIXES = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".spacy": "spacy"}
_LOOKS_LIKE_JSON = re.compile(r'\s*\[?\s*\{\s*"[^"\n]*"\s*:')


def span_format(path: PathLike, format: str | None, encoding: str | None) -> str | None:
    """One of SPAN_FORMATS, or None for any other kind of file."""
    if format is not None:
        return format if format in SPAN_FORMATS else None
    suffix = PurePath(os.fspath(path).lower().removesuffix(".gz")).suffix
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if brat.is_brat(path):
        return "brat"
    return "json" if _LOOKS_LIKE_JSON.match(first_text(path, encoding)) else None
