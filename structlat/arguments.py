"""Checks on the arguments that callers pass."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import TypeVar

from structlat.errors import StructlatError, option

Item = TypeVar("Item")

IGNORE_INDEX = -100  # PyTorch's mark for a token without a label


def check_count(name: str, value: object, least: int = 1, most: int = 1 << 62) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"at least {least}" if most == 1 << 62 else f"from {least} to {most:,}"
        raise StructlatError(f"{name} must be a whole number {limits}, not {value!r}")


def check_finite(name: str, value: float, limit: float = math.inf) -> None:
    if not hasattr(value, "__float__") or not math.isfinite(value):
        raise StructlatError(f"{name} must be finite, not {value!r:.60}")
    if abs(value) > limit:
        raise StructlatError(f"{name} must be from -{limit} to {limit}, not {value!r:.60}")


def parse_size(name: str, value: object) -> int:
    """Return a number of bytes, given as a number or as text such as "500kB" or "1.5 MB"."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([kmg])(i?))?b?", str(value).strip().lower())
    power = " kmg".index(found[2] or " ") if found else 0
    if not found or (size := round(float(found[1]) * (1024 if found[3] else 1000) ** power)) < 1:
        raise StructlatError(f"{option(name)} takes a size such as 500kB or 2MB, not {value!r:.60}")
    return size


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise StructlatError(f"unknown {what} {value!r}: choose from {', '.join(choices)}")


def as_iterator(items: Iterable[Item], what: str) -> Iterator[Item]:
    """Iterate over the items, refusing the string that is so easily passed in place of a list."""
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise StructlatError(f"expected a list of {what}, not {items!r:.60}")
    return iter(items)


def as_list(items: Iterable[Item], what: str) -> list[Item]:
    return list(items if type(items) is list else as_iterator(items, what))


def in_order_of_number(
    names: Sequence[str] | Mapping[str, int] | Mapping[int, str], what: str
) -> list[str]:
    """Return a model's labels, from a list or from a mapping in either direction."""
    if isinstance(names, set | frozenset):
        raise StructlatError(
            f"a set of {what} has no order: give a list, or a mapping to their numbers"
        )
    if not isinstance(names, Mapping):
        return list(names)
    is_id2label = all(isinstance(value, str) for value in names.values())
    pairs = names.items() if is_id2label else zip(names.values(), names, strict=True)
    # JSON turns the numbers into strings.
    by_number = {str(number): str(name) for number, name in pairs}
    if by_number.keys() != set(map(str, range(len(names)))):
        raise StructlatError(f"the numbers of the {what} must be 0 to {len(names) - 1}, once each")
    return [by_number[str(number)] for number in range(len(names))]
