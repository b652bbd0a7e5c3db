"""The one way in for text: any line ending, a byte-order mark or gzip, from a file or from `-`."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

from structlat.errors import InputError, StructlatError
from structlat.limits import LONGEST_LINE

PathLike = str | os.PathLike[str]

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
_UNDECODED = "\ud800"  # stands for bad bytes, so that the line they are on can be named
codecs.register_error("structlat.mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))
_FIELD = re.compile(r"[^ \t]+")


def name_of(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def fields_of(line: str) -> list[str]:
    """Split at spaces and tabs only: a no-break or ideographic space can be part of a token."""
    return _FIELD.findall(line)


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Numbered lines, without their endings or trailing spaces. The default encoding is UTF-8."""
    name, number = name_of(path), 0
    try:
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if not hasattr(raw, "peek"):
                raw = io.BufferedReader(raw)
            if raw.peek(2)[:2] == b"\x1f\x8b":
                raw = stack.enter_context(gzip.GzipFile(fileobj=raw))
            head = raw.peek(4)
            encoding = next((e for mark, e in _MARKS if head.startswith(mark)), encoding or "utf-8")
            text = _decoded(raw, encoding)
            stack.callback(text.detach)
            while line := text.readline(LONGEST_LINE + 1):
                number += 1
                if _UNDECODED in line or "\0" in line or len(line) > LONGEST_LINE:
                    raise InputError(name, _fault(line, encoding), number)
                # Files joined with `cat` have a mark at each seam.
                yield number, line.lstrip("\ufeff").rstrip(" \n\x1a")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(name, f"damaged gzip data ({error})", number + 1) from None
    except UnicodeError as error:
        raise InputError(name, f"not {encoding} text ({error})", number + 1) from None
    except OSError as error:
        raise InputError(name, error.strerror or str(error)) from None


def _decoded(raw: IO[bytes], encoding: str) -> io.TextIOWrapper:
    try:
        return io.TextIOWrapper(raw, encoding, "structlat.mark")
    except LookupError:
        raise StructlatError(f"unknown encoding {encoding!r}") from None


def _fault(line: str, encoding: str) -> str:
    if len(line) > LONGEST_LINE:
        return f"the line is longer than the limit of {LONGEST_LINE:,} characters"
    if "\0" in line:
        return (
            "this is not plain text (it has a NUL byte). Save a spreadsheet as CSV or text; "
            "for UTF-16 without a byte-order mark, pass --encoding utf-16-le"
        )
    return f"not valid {encoding}. Name the file's encoding, for example --encoding latin-1"
