"""Ids for recordings, which name their output files and their rows in tables."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import count
from posixpath import basename, splitext

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def printable(name: str) -> str:
    """Spell each byte of a file's name that is not UTF-8 as a URL does, such as `caf%E9`."""
    return _UNDECODED_BYTE.sub(lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", name)


def fold_name(name: str) -> str:
    """Return what two names share if a disk may take them for one."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).upper().casefold())


def _key(name: str) -> str:
    """Return what two ids share if a disk, or CTM with its underscores, would confuse them."""
    return "_".join(fold_name(name).split())


def ids_of(paths: Sequence[str]) -> list[str]:
    """Give each relative path its stem, with its folder or suffix where that tells it apart."""
    paths = list(map(printable, paths))
    bare = [splitext(path)[0] for path in paths]
    stems = list(map(basename, bare))
    repeats = Counter(map(_key, stems))
    if len(repeats) == len(paths):
        return stems
    bare_repeats, path_repeats = Counter(map(_key, bare)), Counter(map(_key, paths))
    ids = []
    for path, stem, without_suffix in zip(paths, stems, bare, strict=True):
        if repeats[_key(stem)] == 1:
            ids.append(stem)
        else:
            suffix_helps = path_repeats[_key(path)] < bare_repeats[_key(without_suffix)]
            ids.append(path if suffix_helps else without_suffix)
    return make_distinct(ids)


def make_distinct(ids: Sequence[str]) -> list[str]:
    """Add `~2`, `~3` and so on to each id that a disk or CTM would confuse with an earlier one."""
    taken, result = set(map(_key, ids)), []
    numbers: dict[str, count[int]] = {}
    for name in ids:
        if (key := _key(name)) in numbers:
            numbered = (f"{name}~{number}" for number in numbers[key])
            name = next(other for other in numbered if _key(other) not in taken)
            taken.add(_key(name))
        else:
            numbers[key] = count(2)
        result.append(name)
    return result
