"""Feature templates for tokens: the defaults, and CRF++'s template language."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import NamedTuple, TypeGuard

from structlat.errors import InputError
from structlat.kernels.layouts import LOWER, PREFIX, RAW, SHAPE, SHORT_SHAPE, SUFFIX

# A *name* is a run of capitalised tokens. All anchors but TOKEN are for tokens in a name. Templates
# that start with a NEARBY atom share their attributes, and so make a bag of words.
TOKEN, NAME_START, NAME_END, NEARBY = range(4)
_VIEW_NAMES = ("", "lower", "prefix", "suffix", "shape", "short-shape")
_MACRO = re.compile(r"%x\[\s*([-+]?\d{1,4})\s*,\s*(\d{1,4})\s*\]")
_NEARBY_WORDS = 7
_SCRIPTS = (0x3040, 0x309F, "あ"), (0x30A0, 0x30FF, "ア"), (0x3400, 0x9FFF, "字")
_OF_EACH_SHAPE = str.maketrans("do", "0\u05d0")  # the other shapes are their own examples


class Atom(NamedTuple):
    """One view of one nearby cell, as %x[offset,column] is in CRF++."""

    offset: int
    column: int = 0
    view: int = RAW
    size: int = 0  # of a prefix or suffix
    anchor: int = TOKEN  # what the offset counts from

    def __str__(self) -> str:
        source = f"column{self.column}" if self.column else "word"
        view = f".{_VIEW_NAMES[self.view]}{self.size or ''}" if self.view else ""
        place = ("{}", "name start{:+}", "name end{:+}", "nearby")[self.anchor].format(self.offset)
        return f"{source}[{place}]{view}"


Template = tuple[Atom, ...]  # its atoms' values, together, are one attribute


def lower_of(character: str) -> str:
    return character.lower()[0]


@cache
def shape_of(character: str) -> str:
    """Return X, x or d for a capital, small letter or digit, or an uncased letter's script."""
    if character.isupper() or character.islower() or character.isdigit():
        return "X" if character.isupper() else "x" if character.islower() else "d"
    if not character.isalpha():
        return character
    point = ord(character)
    return next((sample for low, high, sample in _SCRIPTS if low <= point <= high), "o")


def apply_view(text: str, atom: Atom) -> str:
    """Return what an atom sees of a string. The kernels hash the same without building it."""
    if atom.view in (SHAPE, SHORT_SHAPE):
        most = 4 if atom.view == SHAPE else 1
        return "".join("".join(run)[:most] for _, run in groupby(map(shape_of, text)))
    if atom.view != RAW:
        text = text.lower() if text.isascii() else "".join(map(lower_of, text))
    return text[-atom.size :] if atom.view == SUFFIX else text[: atom.size or None]


def stand_in(text: str, atom: Atom) -> str:
    """Return a string that looks the same to this atom, and shows nothing more of the text."""
    seen = apply_view(text, atom)
    return seen.translate(_OF_EACH_SHAPE) if atom.view in (SHAPE, SHORT_SHAPE) else seen


def default_templates(columns: int) -> list[Template]:
    def word(offset: int, anchor: int = TOKEN) -> Atom:
        return Atom(offset, 0, LOWER, anchor=anchor)

    def shapes(*offsets: int) -> Template:
        return tuple(Atom(offset, 0, SHORT_SHAPE) for offset in offsets)

    templates: list[Template] = [
        (),
        (Atom(0),),
        *((word(offset),) for offset in range(-2, 3)),
        *((word(a), word(b)) for a, b in [(-1, 0), (0, 1), (-2, -1), (1, 2)]),
        *((Atom(0, 0, PREFIX, size),) for size in range(1, 5)),
        *((Atom(0, 0, SUFFIX, size),) for size in range(1, 6)),
        *((Atom(offset, 0, SUFFIX, 3),) for offset in (-1, 1)),
        (Atom(0, 0, SHAPE),),
        *(shapes(*offsets) for offsets in [(0,), (-1, 0), (0, 1), (-1, 0, 1)]),
        (word(-1), *shapes(0)),
        (word(1), *shapes(0)),
    ]
    first_word, last_word, before = word(0, NAME_START), word(0, NAME_END), word(-1, NAME_START)
    templates += [
        *((word(-offset, NAME_START),) for offset in range(3)),
        *((word(offset, NAME_END),) for offset in range(3)),
        *((before, other) for other in (word(-2, NAME_START), word(1, NAME_END))),
        (first_word, last_word),
        *(
            (word(offset, NEARBY),)
            for offset in range(-_NEARBY_WORDS, _NEARBY_WORDS + 1)
            if abs(offset) > 1
        ),
    ]
    for column in range(1, columns):
        templates += [
            tuple(Atom(offset, column) for offset in range(first, first + length))
            for length in (1, 2, 3)
            for first in range(-2, 4 - length)
        ]
        templates += [
            (word(a), Atom(b, column)) for a, b in [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]
        ]
    return templates


def few_templates(columns: int) -> list[Template]:
    """These suit a prior of mean zero, where every feature adds noise and every weight costs."""
    if columns > 1:
        return [(), (Atom(0, 1),)]
    return [(), (Atom(0, 0, SUFFIX, 2),), (Atom(0, 0, SHORT_SHAPE),)]


def is_template_text(template: object) -> TypeGuard[str]:
    """Tell CRF++ templates from the path of a file that has them."""
    return isinstance(template, str) and ("%x" in template or "\n" in template)


def parse_templates(
    lines: Iterable[tuple[int, str]], name: str, columns: int
) -> tuple[list[Template], list[int], bool]:
    """Return a CRF++ file's unigram templates, their identifiers, and whether it has a `B` line.

    An attribute in CRF++ is the line with its macros filled in, so lines that are alike but for
    their macros share attributes. Their identifier is the index of the first of them.
    """
    identifiers: list[int] = []
    first_with: dict[str, int] = {}
    templates: list[Template] = []
    has_transitions = False
    for number, line in lines:
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        atoms = tuple(Atom(int(row), int(column)) for row, column in _MACRO.findall(line))
        if line[0] not in "UB" or "%" in _MACRO.sub("", line):
            raise InputError(name, "expected `B`, or `U` and macros such as U01:%x[-1,0]", number)
        if any(atom.column >= columns for atom in atoms):
            raise InputError(name, f"the data has only the columns 0 to {columns - 1}", number)
        if line[0] == "B" and atoms:
            raise InputError(
                name, "transitions cannot depend on tokens: use U here, and a bare B", number
            )
        if line[0] == "B":
            has_transitions = True
        else:
            identifiers.append(first_with.setdefault(_MACRO.sub("%", line), len(templates)))
            templates.append(atoms)
    if not templates:
        raise InputError(name, "no U templates")
    return templates, identifiers, has_transitions


def write_templates(
    templates: list[Template], identifiers: list[int] | None, has_transitions: bool
) -> str | None:
    """Return the text that `parse_templates` reads as these, or None if CRF++ has no such text."""
    if any(atom != Atom(atom.offset, atom.column) for atoms in templates for atom in atoms):
        return None
    lines = [
        f"U{identifier}:" + "/".join(f"%x[{atom.offset},{atom.column}]" for atom in atoms)
        for identifier, atoms in zip(identifiers or range(len(templates)), templates, strict=True)
    ]
    return "".join(f"{line}\n" for line in lines + ["B"] * has_transitions)
