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
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.limits import LONGEST_LINE
from structlat.ragged import Array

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
_BLOCK = 1 << 17  # bytes
_FIELD = re.compile(r"[^ \t]+")


def name_of(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def fields_of(line: str) -> list[str]:
    """Split at spaces and tabs only: a no-break or ideographic space can be part of a token."""
    return _FIELD.findall(line)


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


class Block(NamedTuple):
    first_line: int
    text: str  # whole lines, each ending in a line feed

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.text.split("\n")[:-1], self.first_line)


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Numbered lines, without their endings or trailing spaces. The default encoding is UTF-8."""
    return chain.from_iterable(map(Block.lines, read_blocks(path, encoding)))


def read_blocks(path: PathLike, encoding: str | None = None) -> Iterator[Block]:
    """The same lines, as many at a time as have come, up to some thousands."""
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
            for chunk in _whole_lines(raw, encoding):
                sound = _sound_length(chunk)
                if sound:
                    yield Block(number + 1, cleaned := _cleaned(chunk[:sound]))
                    number += cleaned.count("\n")
                if sound < len(chunk):
                    line = chunk[sound:].partition("\n")[0]
                    raise InputError(name, _fault(line, encoding), number + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(name, f"damaged gzip data ({error})", number + 1) from None
    except UnicodeError as error:
        raise InputError(name, f"not {encoding} text ({error})", number + 1) from None
    except OSError as error:
        raise InputError(name, error.strerror or str(error)) from None


def _whole_lines(raw: io.BufferedIOBase, encoding: str) -> Iterator[str]:
    """Decoded text that stops at line ends. It does not wait for a pipe to fill a block."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # refuses codecs that are not for text
    except LookupError:
        raise StructlatError(f"unknown encoding {encoding!r}") from None
    codec = codecs.getincrementaldecoder(encoding)("structlat.mark")
    decoder, unfinished = io.IncrementalNewlineDecoder(codec, translate=True), ""
    while len(unfinished) <= LONGEST_LINE and (data := raw.read1(_BLOCK)):
        lines, end, rest = decoder.decode(data).rpartition("\n")
        if end:
            yield unfinished + lines + end
        unfinished = rest if end else unfinished + rest
    yield unfinished + decoder.decode(b"", final=len(unfinished) <= LONGEST_LINE)


def _sound_length(chunk: str) -> int:
    """Up to the first line that cannot be read. Only a chunk's first can be too long."""
    faults = [place for mark in (_UNDECODED, "\0") if (place := chunk.find(mark)) >= 0]
    if len(chunk) > LONGEST_LINE and "\n" not in chunk[: LONGEST_LINE + 1]:
        return 0
    return chunk.rfind("\n", 0, min(faults)) + 1 if faults else len(chunk)


def _cleaned(chunk: str) -> str:
    chunk += "" if chunk.endswith("\n") else "\n"
    if not any(mark in chunk for mark in ("\ufeff", " \n", "\x1a")):
        return chunk
    # Files joined with `cat` have a mark at each seam.
    return "\n".join(line.lstrip("\ufeff").rstrip(" \x1a") for line in chunk.split("\n"))


def _fault(line: str, encoding: str) -> str:
    if len(line) > LONGEST_LINE:
        return f"the line is longer than the limit of {LONGEST_LINE:,} characters"
    if "\0" in line:
        return (
            "this is not plain text (it has a NUL byte). Save a spreadsheet as CSV or text; "
            "for UTF-16 without a byte-order mark, pass --encoding utf-16-le"
        )
    return f"not valid {encoding}. Name the file's encoding, for example --encoding latin-1"
