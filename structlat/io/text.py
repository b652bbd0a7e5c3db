"""The one way in for text: any line ending, a byte-order mark or gzip, from a file or from `-`."""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from structlat.errors import InputError, StructlatError, option
from structlat.limits import MAX_LINE_LENGTH
from structlat.ragged import Array

PathLike = str | os.PathLike[str]

_BLOCK = 1 << 18  # bytes
_FIELD = re.compile(r"[^ \t]+")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_JOINER = re.compile("[\u200c\u200d]")
_JOINING_SCRIPT = re.compile("[^\0-\u058f\u1d00-\u25ff]")  # as a complement, it compiles sooner
_MARKED_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # "surrogateescape" turns each bad byte into one
# Control characters, those that reorder the rest of a line, and a file name's undecodable bytes.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str, spare: str = "\t\n") -> str:
    """Spell out each unsafe character but those to `spare`, as JSON and Python both spell it."""
    return _UNSAFE.sub(lambda c: c[0] if c[0] in spare else f"\\u{ord(c[0]):04x}", text)


def name_of(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def fields_of(line: str) -> list[str]:
    """Split at spaces and tabs only: a no-break or ideographic space can be part of a token."""
    return _FIELD.findall(line)


def without_invisibles(text: str) -> str:
    """Joiners stay in the scripts that spell with them, such as Persian and Devanagari."""
    text = _INVISIBLE.sub("", text)
    return text if _JOINING_SCRIPT.search(text) else _JOINER.sub("", text)


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def text_of(points: Array) -> str:
    return str(np.ascontiguousarray(points).data, "utf-32-le", "surrogatepass")


def _utf8(text: str) -> Array:
    """For searching a block, which numpy does far more quickly than `str`, and without the GIL."""
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)


def line_feeds_in(text: str) -> int:
    return int(np.count_nonzero(_utf8(text) == ord("\n")))


class Block(NamedTuple):
    first_line: int
    text: str  # whole lines, each ending in a line feed

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.text.split("\n")[:-1], self.first_line)


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Numbered lines, without their endings or trailing spaces. The default encoding is UTF-8."""
    return chain.from_iterable(map(Block.lines, read_blocks(path, encoding)))


def read_blocks(path: PathLike, encoding: str | None = None) -> Iterator[Block]:
    """The same lines, up to some thousands at a time. It does not wait for a pipe to fill."""
    line = 1
    with _decoded(path, encoding, lambda: line) as (texts, encoding):
        for text in _whole_lines(texts):
            readable, fault = _up_to_fault(text, encoding)
            if readable:
                yield Block(line, _trimmed(readable))
                line += line_feeds_in(readable)
            if fault:
                raise InputError(name_of(path), fault, line)


def read_text(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """The text just as it is, but for a byte-order mark, in parts that may end anywhere."""
    line = 1
    with _decoded(path, encoding, lambda: line) as (texts, encoding):
        for text in texts:
            if found := _NOT_TEXT.search(text):
                yield text[: found.start()]
                line += text.count("\n", 0, found.start())
                raise InputError(name_of(path), _not_text("\0" in text, encoding), line)
            yield text
            line += text.count("\n")


def first_text(path: PathLike, encoding: str | None = None) -> str:
    """A little of the text, which is left to be read. A named pipe gives none."""
    if path == "-" and isinstance(sys.stdin.buffer, io.BufferedReader):
        head = sys.stdin.buffer.peek(_BLOCK)
        return head.decode(_encoding_of(head, encoding), "replace")
    if path == "-" or not os.path.isfile(path):
        return ""
    with _decoded(path, encoding, lambda: 1) as (texts, _):
        return next(texts, "")


@contextmanager
def _decoded(
    path: PathLike, encoding: str | None, line: Callable[[], int]
) -> Iterator[tuple[Iterator[str], str]]:
    """The parts of the text, and its encoding. `line` says where the reader is, for an error."""
    name = name_of(path)
    try:
        with _open_bytes(path) as file:
            encoding = _encoding_of(file.peek(4), encoding)
            pieces = iter(partial(file.read1, _BLOCK), b"")
            yield codecs.iterdecode(pieces, encoding, "surrogateescape"), encoding
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(name, f"damaged gzip data ({error})", line()) from None
    except UnicodeError as error:
        cause = f"not {encoding} text, here or further on ({error})"
        raise InputError(name, cause, line()) from None
    except OSError as error:
        raise InputError(name, error.strerror or str(error)) from None


@contextmanager
def _open_bytes(path: PathLike) -> "Iterator[io.BufferedReader[Any] | gzip.GzipFile]":
    with ExitStack() as stack:
        source = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        file = source if isinstance(source, io.BufferedReader) else io.BufferedReader(source)  # type: ignore[type-var]
        is_gzip = file.peek(2).startswith(b"\x1f\x8b")
        yield stack.enter_context(gzip.GzipFile(fileobj=file)) if is_gzip else file


def _encoding_of(head: bytes, named: str | None) -> str:
    """That of the byte-order mark, or else the one named. Nothing is guessed."""
    if (marked := json.detect_encoding(head)) in _MARKED_ENCODINGS:
        return marked
    try:
        "".encode(named or "utf-8")
    except LookupError:
        raise StructlatError(f"unknown encoding {named!r}") from None
    return named or "utf-8"


def _whole_lines(texts: Iterable[str]) -> Iterator[str]:
    """The text again, in runs of lines that each end in a line feed."""
    pending = ""
    for text in texts:
        pending += text
        # A carriage return at the very end may be the first half of CRLF.
        end = max(pending.rfind("\n"), pending.rfind("\r", 0, -1)) + 1
        if end:
            yield _with_line_feeds(pending[:end])
            pending = pending[end:]
        if len(pending) > MAX_LINE_LENGTH:
            break
    if pending:
        yield _with_line_feeds(pending + "\n")


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _up_to_fault(text: str, encoding: str) -> tuple[str, str | None]:
    """The lines before the first that cannot be read, and what is wrong with that one."""
    if text.find("\n") > MAX_LINE_LENGTH:  # only the first line can span blocks
        return "", f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters"
    if (text.isascii() and "\0" not in text) or not (found := _NOT_TEXT.search(text)):
        return text, None
    start = text.rfind("\n", 0, found.start()) + 1
    return text[:start], _not_text("\0" in text[start : text.index("\n", start)], encoding)


def _not_text(has_nul: bool, encoding: str) -> str:
    if has_nul:
        return (
            "this is not plain text (it has a NUL byte). Save a spreadsheet as CSV or text; "
            f"for UTF-16 without a byte-order mark, pass {option('encoding', 'utf-16-le')}"
        )
    name = encoding.removesuffix("-sig")
    return (
        f"not valid {name}. Name the file's encoding, for example {option('encoding', 'latin-1')}"
    )


def _trimmed(text: str) -> str:
    written = _utf8(text)
    has_spaces = ((written[:-1] == ord(" ")) & (written[1:] == ord("\n"))).any()
    if not (has_spaces or "\ufeff" in text or "\x1a" in text):
        return text
    # Files joined with `cat` have a byte-order mark at each seam, and DOS ends a file with 0x1a.
    return "\n".join(line.lstrip("\ufeff").rstrip(" \x1a") for line in text.split("\n"))
