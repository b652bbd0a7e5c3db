"""Lexicons whose pronunciations are IPA between slashes or brackets, or IPA with no spaces."""

from itertools import takewhile

from structlat.errors import note
from structlat.io.lexicons import ipa
from structlat.io.lexicons.lexicon_notes import (
    NOT_SPEECH,
    NUMBER,
    LexiconRow,
    sample_rows,
    without_headings,
)


def _parts(row: LexiconRow) -> tuple[list[str], str, str]:
    """Return the row's probabilities, its pronunciations, and its further columns."""
    numbers = list(takewhile(NUMBER.fullmatch, row.tokens[:-1]))
    skipped = len(numbers)
    cells = []
    for cell in row.cells:
        cells.append(" ".join(cell[skipped:]))
        skipped = max(skipped - len(cell), 0)
    cells = list(filter(None, cells))
    spoken = list(filter(ipa.is_enclosed, cells)) or cells[:1]
    return numbers, " ".join(spoken), " ".join(cell for cell in cells if cell not in spoken)


def _sample(rows: list[LexiconRow]) -> list[tuple[str, str]]:
    speech = (row for row in sample_rows(rows, 100) if not NOT_SPEECH.fullmatch(row.word))
    return [(row.word, _parts(row)[1]) for row in speech if row.cells]


def is_dictionary_ipa(rows: list[LexiconRow]) -> bool:
    entries = _sample(rows)
    enclosed = sum(ipa.is_enclosed(text) for _, text in entries)
    return 2 * enclosed > len(entries) or ipa.are_unspaced(entries)


def cut_into_phones(name: str, rows: list[LexiconRow], header: bool | None) -> list[LexiconRow]:
    """Return a row for each pronunciation, with its phones apart, and without any header."""
    is_unspaced = ipa.are_unspaced(_sample(rows))
    cut, unused = [], []
    for row in without_headings(name, rows, header, are_ipa=True):
        numbers, text, further = _parts(row)
        variants, left_over = ipa.variants_of(text)
        if further or left_over:
            unused.append((row.line, further or left_over))
        if NOT_SPEECH.fullmatch(row.word) and not ipa.is_enclosed(text):
            readings = [text.split()]
        elif is_unspaced:
            readings = [phones for variant in variants for phones in ipa.readings_of(variant)]
        else:
            readings = [variant.split() for variant in variants]
        cells = ([numbers + phones] for phones in readings if phones)
        cut += [row._replace(cells=each) for each in cells] or [row._replace(cells=[])]
    if is_unspaced:
        example = next((row for row in cut if row.cells), cut[0])
        note(
            f"{name}: cut the IPA into phones, without stress or syllable marks, as in "
            f"{example.word!r}: {' '.join(example.tokens)}. Phones between spaces stay as written."
        )
    if unused:
        line, text = unused[0]
        note(f"{name}:{line}: left out {text!r:.40}, and such text in {len(unused):,} rows in all.")
    return cut
