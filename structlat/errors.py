"""The errors, warnings and notes that structlat gives on purpose."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class StructlatError(ValueError):
    """Something that the caller can put right. The message says what."""


class InputError(StructlatError):
    """A fault in a file, shown as `file:line: cause`.

    Attributes:
        source: The name of the file or recording.
        cause: What is wrong with it.
        line: The line of the fault, counted from 1, or None if it has no one line.
    """

    def __init__(self, source: object, cause: str, line: int | None = None) -> None:
        super().__init__(source, cause, line)
        self.source, self.cause, self.line = str(source), cause, line

    def __str__(self) -> str:
        where = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{where}: {self.cause}"


class NotFittedError(StructlatError, AttributeError):
    """An estimator was used before `fit`."""


class StructlatWarning(UserWarning):
    """Part of the input could not be used as given."""


def _as_argument(name: str, value: object) -> str:
    name = name.rpartition(".")[2]
    return f"{name}=" if value is None else f"{name}={value!r}"


# This is set for the whole process, so that threads and forks spell alike.
_spell_option: Callable[[str, object], str] = _as_argument


def option(name: str, value: object = None) -> str:
    """Spell an option, with any value, as the reader of a message would write it.

    A Python caller reads `encoding='latin-1'`, and the user of a command `--encoding latin-1`.
    A name such as "transcript.format" is the argument `format=` and the flag `--transcript-format`.
    Call this as the message is made, and never in a module's constant.
    """
    return _spell_option(name, value)


@contextmanager
def options_spelled_by(spell: Callable[[str, object], str]) -> Iterator[None]:
    """Let a front end, such as the command line, spell the options that messages name."""
    global _spell_option
    before, _spell_option = _spell_option, spell
    try:
        yield
    finally:
        _spell_option = before


class HeldWarning(NamedTuple):
    message: str
    subject: str  # a command reports each subject once, however many blocks of input have it


_collector: ContextVar[list[HeldWarning] | None] = ContextVar("collector", default=None)


def warn(message: str, subject: str | None = None) -> None:
    if (held := _collector.get()) is not None:
        held.append(HeldWarning(message, subject or message))
    else:
        warnings.warn(message, StructlatWarning, stacklevel=3)


def note(message: str) -> None:
    """Say what is being done, or what was inferred. The command prints this on standard error."""
    logging.getLogger("structlat").info(message)


@contextmanager
def collected_warnings() -> Iterator[list[HeldWarning]]:
    """Hold back this thread's warnings. `warnings.catch_warnings` would take every thread's."""
    held: list[HeldWarning] = []
    token = _collector.set(held)
    try:
        yield held
    finally:
        _collector.reset(token)
