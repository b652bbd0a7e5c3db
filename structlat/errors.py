"""The exceptions and the warning that structlat raises on purpose."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral


class StructlatError(ValueError):
    """Something that the caller can put right. The message says what."""


class InputError(StructlatError):
    """A fault in a file, shown as `file:line: cause`."""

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


_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


def warn(message: str) -> None:
    if (messages := _collector.get()) is not None:
        messages.append(message)
    else:
        warnings.warn(message, StructlatWarning, stacklevel=3)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Hold back this thread's warnings. `warnings.catch_warnings` would take every thread's."""
    messages: list[str] = []
    token = _collector.set(messages)
    try:
        yield messages
    finally:
        _collector.reset(token)


def check_count(name: str, value: object, least: int = 1, most: int = 1 << 62) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"at least {least}" if most == 1 << 62 else f"from {least} to {most:,}"
        raise StructlatError(f"{name} must be a whole number {limits}, not {value!r}")


def check_choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise StructlatError(f"unknown {what} {value!r}: choose from {', '.join(choices)}")
