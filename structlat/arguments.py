"""Checks on the arguments that callers pass."""

from collections.abc import Collection, Iterable, Iterator
from numbers import Integral
from typing import TypeVar

from structlat.errors import StructlatError

Item = TypeVar("Item")


def check_count(name: str, value: object, least: int = 1, most: int = 1 << 62) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"at least {least}" if most == 1 << 62 else f"from {least} to {most:,}"
        raise StructlatError(f"{name} must be a whole number {limits}, not {value!r}")


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise StructlatError(f"unknown {what} {value!r}: choose from {', '.join(choices)}")


def as_iterator(items: Iterable[Item], what: str) -> Iterator[Item]:
    """The items, refusing the string that is so easily passed in place of a list."""
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise StructlatError(f"expected a list of {what}, not {items!r:.60}")
    return iter(items)


def as_list(items: Iterable[Item], what: str) -> list[Item]:
    return list(items if type(items) is list else as_iterator(items, what))
