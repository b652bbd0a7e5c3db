"""The one way in for text: any line ending, a byte-order mark or gzip, from a file or from `-`."""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from structlat.errors import InputError, StructlatError, option
from structlat.limits import MAX_LINE_LENGTH
from structlat.ragged import Ints

PathLike = str | os.PathLike[str]
NumberedLine = tuple[int, str]  # counted from 1

_BLOCK = 1 << 18  # characters
_FEW_LINES = 64  # that are as quick to read one by one
_FIELD = re.compile(r"[^ \t]+")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_JOINER = re.compile("[\u200c\u200d]")
_JOINING_SCRIPT = re.compile("[^\0-\u058f\u1d00-\u25ff]")  # as a complement, it compiles sooner
_MARKED_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")
# Control characters, those that reorder the rest of a line, and a file name's undecodable bytes.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Strict decoding would lose the lines before a bad byte, and with them the number of its line. So
# a bad byte is read as this mark, which starts with the NUL that no text may have.
_BAD_BYTE = "\0\ufffd"
codecs.register_error("structlat.mark", lambda error: (_BAD_BYTE, error.end))


class BinaryFileError(InputError):
    """A file that should be text has a NUL byte."""


def visible(text: str, spare: str = "\t\n") -> str:
    """Spell out each unsafe character but those to `spare`, as JSON and Python both spell it."""
    return _UNSAFE.sub(lambda c: c[0] if c[0] in spare else f"\\u{ord(c[0]):04x}", text)


def name_of(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def fields_of(line: str) -> list[str]:
    """Split at spaces and tabs only: a no-break or ideographic space can be part of a token."""
    return _FIELD.findall(line)


def without_invisibles(text: str) -> str:
    """Remove invisible characters, but keep joiners in scripts that need them, such as Persian."""
    text = _INVISIBLE.sub("", text)
    return text if _JOINING_SCRIPT.search(text) else _JOINER.sub("", text)


def code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def text_of(points: Ints) -> str:
    return str(np.ascontiguousarray(points).data, "utf-32-le", "surrogatepass")


def _utf8(text: str) -> Ints:
    """Return the text's bytes, which NumPy searches faster than `str` can, and without the GIL."""
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)


def line_feeds_in(text: str) -> int:
    return int(np.count_nonzero(_utf8(text) == ord("\n")))


class Block(NamedTuple):
    first_line: int
    text: str  # whole lines, each ending in a line feed

    def lines(self) -> Iterator[NumberedLine]:
        return enumerate(self.text.split("\n")[:-1], self.first_line)


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[NumberedLine]:
    """Yield each line with its number, and without its ending or its trailing spaces."""
    return chain.from_iterable(map(Block.lines, read_blocks(path, encoding)))


def read_filled_lines(path: PathLike, encoding: str | None) -> list[NumberedLine]:
    """Return the lines of `read_lines` that are not blank."""
    return [(number, line) for number, line in read_lines(path, encoding) if line.strip()]


def read_blocks(
    path: PathLike, encoding: str | None = None, limits_lines: bool = True
) -> Iterator[Block]:
    """Yield the lines of `read_lines`, some thousands at a time, or as a pipe delivers them."""
    longest = MAX_LINE_LENGTH if limits_lines else sys.maxsize - 1
    for line, text in _read_pieces(path, encoding, None, longest + 1):
        last_start = text.rfind("\n", 0, -1) + 1  # only the last line can be longer than a block
        if len(text) - last_start - text.endswith("\n") > longest:
            cause = f"the line is longer than the limit of {longest:,} characters"
            raise InputError(name_of(path), cause, line + text.count("\n", 0, last_start))
        yield Block(line, _trimmed(text if text.endswith("\n") else text + "\n"))


def read_text(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """Yield the text with its own line endings, in pieces that may end anywhere."""
    return (text for _, text in _read_pieces(path, encoding, "", _BLOCK))


def first_text(path: PathLike, encoding: str | None = None) -> str:
    """Return the start of the text, and leave it to be read. A named pipe gives nothing."""
    if path == "-" and isinstance(sys.stdin.buffer, io.BufferedReader):
        head = sys.stdin.buffer.peek(_BLOCK)
        return head.decode(_encoding_of(head, encoding), "replace")
    if path == "-" or not os.path.isfile(path):
        return ""
    with _open_text(path, encoding, "", lambda: 1) as file:
        return _read_piece(file, _BLOCK)


class _Stream(io.BufferedIOBase):
    """A pipe or gzip data, which counts the lines that have arrived and so need no waiting for."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file, self.ready_lines = file, 0

    def readable(self) -> bool:
        return True

    def read1(self, size: int | None = -1) -> bytes:
        delivered = self._file.read1(_BLOCK)
        self.ready_lines = delivered.count(b"\n") or delivered.count(b"\r")
        return delivered


def _read_pieces(
    path: PathLike, encoding: str | None, newline: str | None, line_limit: int
) -> Iterator[tuple[int, str]]:
    """Yield pieces of text, each with the number of its first line, up to any line that is bad.

    A piece ends with a whole line, unless that line is cut at `line_limit`.
    """
    line = 1
    with _open_text(path, encoding, newline, lambda: line) as file:
        while text := _read_piece(file, line_limit):
            if (fault := text.find("\0")) >= 0:
                if start := text.rfind("\n", 0, fault) + 1:
                    yield line, text[:start]
                bad_line = text[start:].partition("\n")[0]
                raise _not_text(path, file.encoding, bad_line, line + text.count("\n", 0, start))
            yield line, text
            line += line_feeds_in(text)


def _read_piece(file: io.TextIOWrapper, line_limit: int) -> str:
    if not isinstance(stream := file.buffer, _Stream):
        return file.read(_BLOCK) + file.readline(line_limit)
    parts = [file.readline(line_limit)]  # `read` would wait until it had a whole block
    if not parts[0].endswith(("\n", "\r")):
        return parts[0]
    ready, stream.ready_lines = max(stream.ready_lines - 1, 0), 0
    while ready > _FEW_LINES and (part := file.read(ready)):  # each line has a character at least
        parts.append(part)
        ready -= part.count("\n") or part.count("\r")
    return "".join([*parts, *islice(file, ready)])


@contextmanager
def _open_text(
    path: PathLike, encoding: str | None, newline: str | None, line: Callable[[], int]
) -> Iterator[io.TextIOWrapper]:
    """Open a file as text, and raise any failure to read it as an InputError at `line()`."""
    try:
        with ExitStack() as stack:
            source = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            file = source if isinstance(source, io.BufferedReader) else io.BufferedReader(source)  # type: ignore[type-var]
            is_gzip = file.peek(2).startswith(b"\x1f\x8b")
            data = stack.enter_context(gzip.GzipFile(fileobj=file)) if is_gzip else file
            encoding = _encoding_of(data.peek(4), encoding)
            buffer = _Stream(data) if is_gzip or not file.seekable() else data
            text = io.TextIOWrapper(cast(BinaryIO, buffer), encoding, "structlat.mark", newline)
            stack.callback(lambda: text.closed or text.detach())  # standard input must stay open
            yield text
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(name_of(path), f"damaged gzip data ({error})", line()) from None
    except UnicodeError as error:  # UTF-16 with no byte-order mark, for one
        raise InputError(name_of(path), f"not {encoding} text ({error})", line()) from None
    except OSError as error:
        raise InputError(name_of(path), error.strerror or str(error)) from None


def _encoding_of(head: bytes, named: str | None) -> str:
    """Return the encoding of the byte-order mark, or else the named one, or else UTF-8."""
    if (marked := json.detect_encoding(head)) in _MARKED_ENCODINGS:
        return marked
    try:
        "".encode(named or "utf-8")
    except LookupError:
        raise StructlatError(f"unknown encoding {named!r}") from None
    return named or "utf-8"


def _not_text(path: PathLike, encoding: str, text: str, line: int) -> InputError:
    if "\0" in text.replace(_BAD_BYTE, ""):
        cause = (
            "this is not plain text (it has a NUL byte). Save a spreadsheet as CSV or text; "
            f"for UTF-16 without a byte-order mark, pass {option('encoding', 'utf-16-le')}"
        )
        return BinaryFileError(name_of(path), cause, line)
    cure = f"Name the file's encoding, for example {option('encoding', 'latin-1')}"
    return InputError(name_of(path), f"not valid {encoding.removesuffix('-sig')}. {cure}", line)


def _trimmed(text: str) -> str:
    written = _utf8(text)
    has_spaces = ((written[:-1] == ord(" ")) & (written[1:] == ord("\n"))).any()
    if not (has_spaces or "\ufeff" in text or "\x1a" in text):
        return text
    # Files joined with `cat` have a byte-order mark at each seam, and DOS ends a file with 0x1a.
    return "\n".join(line.lstrip("\ufeff").rstrip(" \x1a") for line in text.split("\n"))
