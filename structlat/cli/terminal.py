"""Standard output and error. Escapes in users' text are spelled out, or a terminal would obey."""

import json
import os
import sys
from collections.abc import Iterable, Mapping

import click

from structlat.errors import InputError, StructlatError
from structlat.io.text import visible


def emit_text(text: str) -> None:
    """Write data to standard output. A file or a pipe gets it just as it is."""
    try:
        sys.stdout.write(visible(text) if sys.stdout.isatty() else text)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit tries again
        raise InputError("standard output", f"could not be written ({error.strerror})") from None


def emit(lines: Iterable[str]) -> None:
    emit_text("\n".join([*lines, ""]))


def show(lines: Iterable[str]) -> None:
    """Print lines for people, with escapes spelled out even in a pipe, as to a pager."""
    emit(map(visible, lines))


def emit_json(result: Mapping[str, object]) -> None:
    show([json.dumps(result, ensure_ascii=False, indent=2)])


def tell(message: str) -> None:
    click.echo(visible(message), err=True)


class Failures:
    """A callback that reports each bad item as it comes, and fails the command at the end."""

    def __init__(self, items: str) -> None:
        self._items, self._count = items, 0

    def __call__(self, error: StructlatError) -> None:
        self._count += 1
        tell(f"error: {error}")

    def finish(self, done: int) -> None:
        if self._count:
            raise StructlatError(f"{self._count} of {self._count + done} {self._items} failed")
