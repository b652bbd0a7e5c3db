"""Pronunciation lexicons: tab-separated, CMUdict style, or saved from a spreadsheet."""

import math
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from structlat.arguments import check_choice
from structlat.errors import InputError, note, option, warn
from structlat.io.lexicons import lexicon_ipa
from structlat.io.lexicons.lexicon_checks import check_is_lexicon
from structlat.io.lexicons.lexicon_notes import (
    NUMBER,
    LexiconRow,
    without_comments,
    without_headings,
    without_output_symbols,
)
from structlat.io.separators import (
    SEPARATOR_HINT,
    SEPARATORS,
    SPACES,
    TAB,
    find_separator,
    format_of,
    split_csv,
)
from structlat.io.text import (
    NumberedLine,
    PathLike,
    name_of,
    read_blocks,
    read_filled_lines,
    without_invisibles,
)
from structlat.limits import MAX_WORD_LENGTH

Lexicon = dict[str, list[list[str]]]
Entry = tuple[str, list[str]]  # a word, and one pronunciation of it


class WeightedLexicon(dict[str, list[list[str]]]):
    """A lexicon with the probability of each pronunciation, over that of its word's likeliest."""

    def __init__(self, entries: Lexicon, probabilities: dict[str, list[float]]) -> None:
        super().__init__(entries)
        self.probabilities = probabilities  # of the words whose pronunciations differ in it


def probabilities_of(lexicon: object) -> dict[str, list[float]]:
    return lexicon.probabilities if isinstance(lexicon, WeightedLexicon) else {}


_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_DECIMAL = re.compile(r"[-+]?(\d*[.,]\d+([eE][-+]?\d+)?|\d+[eE]-\d+)")
_LEAST_PROBABILITY = 1e-9
_MOST_NUMBERS = 4  # the Montreal Forced Aligner has one for the pronunciation, and 3 for silence


class LexiconOptions(NamedTuple):
    """The options of `read_lexicon`, as a command gathers them."""

    encoding: str | None
    probabilities: bool | None
    format: str | None
    header: bool | None

    def read(self, path: PathLike) -> Lexicon:
        return read_lexicon(path, **self._asdict())


def read_lexicon(
    path: PathLike,
    *,
    encoding: str | None = None,
    probabilities: bool | None = None,
    format: str | None = None,
    header: bool | None = None,
) -> Lexicon:
    """Read a pronunciation lexicon. docs/g2p.md shows the forms that it may have.

    Args:
        path: The file, or "-" for standard input.
        encoding: The encoding of a file that has no byte-order mark. By default, UTF-8.
        probabilities: Whether numbers may stand between word and phones. Alignment uses the first.
            If this is None and there seem to be some, the file is refused as ambiguous.
        format: What follows the word: "tsv", "spaces", "csv", "csv-semicolon" or "csv-bar". By
            default, it is inferred from the lines.
        header: Whether the first row names the columns. By default, it is inferred.

    Returns:
        Each word with its distinct pronunciations, as lists of phones, in the order of the file.

    Raises:
        InputError: If an entry cannot be read, or the file is not a lexicon. It names the line.
    """
    name = name_of(path)
    filled = read_filled_lines(path, encoding)
    hint = SEPARATOR_HINT.fullmatch(filled[0][1]) if filled else None
    lines = [(number, line) for number, line in filled[bool(hint) :] if not line.startswith(";;;")]
    if format is not None:
        check_choice("format", format, SEPARATORS)
        separator = SEPARATORS[format]
    else:
        sample = (line for _, line in lines[:: len(lines) // 1000 + 1] if not line.startswith("#"))
        separator = hint[1] if hint else find_separator(sample, ";,|", cells_hold_spaces=True)
    rows, comments = without_comments(list(_rows(name, lines, separator)))
    if lexicon_ipa.is_dictionary_ipa(rows):
        rows = lexicon_ipa.cut_into_phones(name, rows, header)
    else:
        rows = without_headings(name, rows, header)
    if not rows:
        raise InputError(name, "no entries; expected lines of a word, a tab, and its phones")
    comments += len(filled) - bool(hint) - len(lines)
    if format is None or comments:
        left_out = f", leaving out {comments:,} comments" if comments else ""
        note(f"{name}: read as {format_of(separator)}{left_out}; {option('format')} names another.")
    rows = without_output_symbols(name, rows)
    check_is_lexicon(name, rows)
    _check_probabilities(name, rows, probabilities)
    lexicon: Lexicon = {}
    spelling: dict[str, str] = {}  # each word in NFC, to its first spelling
    written: dict[str, list[str]] = {}  # the first cell of each pronunciation
    for row in _usable(name, rows):
        phones = list(map(sys.intern, _phones(name, row, bool(probabilities))))  # saves memory
        word = _VARIANT.sub("", row.word) if row.word.endswith(")") else row.word
        word = spelling.setdefault(unicodedata.normalize("NFC", word), word)
        if phones not in lexicon.setdefault(word, []):
            lexicon[word].append(phones)
            if probabilities:
                written.setdefault(word, []).append(row.cells[0][0])
    if not probabilities:
        return lexicon
    relative = {word: _relative(numbers) for word, numbers in written.items() if len(numbers) > 1}
    return WeightedLexicon(lexicon, {word: p for word, p in relative.items() if min(p) < 1})


def _relative(written: list[str]) -> list[float]:
    """Divide probabilities, counts or logarithms by the largest. A missing one counts as 1."""
    numbers = [float(t.replace(",", ".")) if NUMBER.fullmatch(t) else 1.0 for t in written]
    numbers = [min(max(number, -1e30), 1e30) for number in numbers]
    if min(numbers) < 0:
        numbers = [math.exp(number - max(numbers)) for number in numbers]
    return [max(n / max(numbers), _LEAST_PROBABILITY) if any(numbers) else 1.0 for n in numbers]


def _check_probabilities(name: str, rows: list[LexiconRow], probabilities: bool | None) -> None:
    numbered = [row for row in rows if row.cells and NUMBER.fullmatch(row.cells[0][0])]
    if probabilities and not numbered:
        raise InputError(name, f"no probability after {rows[0].word!r}", rows[0].line)
    if probabilities is not None or not numbered:
        return
    # Whole numbers are phones in X-SAMPA, and tones elsewhere.
    decimals = [row for row in numbered if _DECIMAL.fullmatch(row.cells[0][0])]
    row = (decimals or numbered)[0]
    cause = (
        f"{row.cells[0][0]!r} may be a probability or a phone: "
        f"pass {option('probabilities', True)} or {option('probabilities', False)}"
    )
    if decimals or len(numbered) == len(rows):
        raise InputError(name, cause, row.line)
    if all(other.cells[0][0] == "1" for other in numbered):
        warn(f"{name}:{row.line}: {cause}. It is taken as a phone")


def _usable(name: str, rows: list[LexiconRow]) -> Iterator[LexiconRow]:
    """Yield the rows without invisible characters, and skip words that are over the limit."""
    cleaned_lines = []
    for row in rows:
        if len(row.word) > MAX_WORD_LENGTH:
            warn(f"{name}:{row.line}: skipped, since {too_long(row.word)}")
            continue
        if not (row.word + "".join(map("".join, row.cells))).isprintable():
            cells = [without_invisibles(" ".join(tokens)).split() for tokens in row.cells]
            clean = LexiconRow(
                row.line, without_invisibles(row.word).strip(), list(filter(None, cells))
            )
            if clean != row:
                cleaned_lines.append(row.line)
                row = clean
        if row.word or row.cells:
            yield row
    if cleaned_lines:
        warn(
            f"{name}:{cleaned_lines[0]}: dropped invisible characters, such as soft hyphens and "
            f"zero-width spaces, from {len(cleaned_lines):,} of the entries, first here"
        )


def too_long(word: str) -> str:
    return f"{word[:20]!r}... is over the limit of {MAX_WORD_LENGTH} characters a word"


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and cell[1] != " "
    return cell[1:-1].replace('""', '"').strip() if quoted else cell


def _rows(name: str, lines: list[NumberedLine], separator: str) -> Iterator[LexiconRow]:
    is_csv = separator not in (TAB, SPACES)
    for number, line in lines:
        if is_csv and not line.startswith("# "):
            cells = split_csv(line, separator, name, number)
        elif TAB in line and not is_csv:
            cells = list(map(_unquoted, line.split(TAB))) if '"' in line else line.split(TAB)
        else:
            cells = line.split(None, 1)
        further = [tokens for cell in cells[1:] if (tokens := cell.split())]
        if further or cells[0].strip():
            yield LexiconRow(number, cells[0].strip(), further)


def _after_probabilities(cells: list[list[str]]) -> list[list[str]]:
    """Return the cells without the probabilities that open them.

    After the first number, a whole number is a phone, unless it has a column or decimals beside it.
    """
    tokens = [token for cell in cells for token in cell]
    numbers = len(list(takewhile(NUMBER.fullmatch, tokens[:-1][:_MOST_NUMBERS])))
    has_silence = numbers == _MOST_NUMBERS and any(map(_DECIMAL.fullmatch, tokens[1:numbers]))
    for index in range(numbers):
        if index and not (has_silence or len(cells[0]) == 1 or _DECIMAL.fullmatch(tokens[index])):
            break
        cells = [cell for cell in [cells[0][1:], *cells[1:]] if cell]
    return [] if len(tokens) == 1 and NUMBER.fullmatch(tokens[0]) else cells


def _phones(name: str, row: LexiconRow, probabilities: bool) -> list[str]:
    cells = _after_probabilities(row.cells) if probabilities else row.cells
    if not row.word:
        raise InputError(name, "phones without a word before them", row.line)
    if not cells:
        cause = f"{row.word!r} has no phones; expected a word, a tab, and phones between spaces"
        raise InputError(name, cause, row.line)
    if len(cells) > 1 and any(len(tokens) > 1 for tokens in cells):
        cause = f"expected 2 columns, a word and its phones, but found {len(row.cells) + 1}"
        raise InputError(name, cause, row.line)
    return cells[0] if len(cells) == 1 else [tokens[0] for tokens in cells]


def entries_of(lexicon: Lexicon) -> list[Entry]:
    return [(word, phones) for word, variants in lexicon.items() for phones in variants]


def read_words(
    path: PathLike,
    encoding: str | None = None,
    on_error: Callable[[InputError], object] | None = None,
) -> Iterator[list[str]]:
    """Yield a list of words for each block of lines. What follows a tab is left out.

    With `on_error`, a word that is over the limit is handed to it and left out.
    """
    for block in read_blocks(path, encoding):
        words = list(map(str.strip, block.text.split("\n")))
        if "\t" in block.text:
            words = [line.partition("\t")[0].strip() for line in words]
        if on_error and max(map(len, words)) > MAX_WORD_LENGTH:
            for index, word in enumerate(words):
                if len(word) > MAX_WORD_LENGTH:
                    on_error(InputError(name_of(path), too_long(word), block.first_line + index))
                    words[index] = ""
        yield list(filter(None, words))
