"""Telling a lexicon's comments, titles and headers from its entries."""

import re
from typing import NamedTuple

from structlat.errors import option, warn

_PROSE = re.compile(r"[^\W\d_][a-zà-ÿ]{2}|[A-Z]{4}")  # more letters than a phone's name has
_LONG_WORD = re.compile(r"[^\W\d_]{5}")
_COLUMN_NAME = re.compile(r"(ipa|pron|phon|arpa|(x-?)?sampa|transcri).*", re.I)
_WORD_COLUMN = re.compile(r"(word|grapheme|spelling|orthography|text|token|entry|lemma)s?", re.I)
NOT_SPEECH = re.compile(r"[!<\[{(+].*|sil(ence)?|noise|unk|oov", re.I)  # `!SIL`, `<UNK>`
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_HEADING_LINES = 5


class LexiconRow(NamedTuple):
    line: int
    word: str
    cells: list[list[str]]  # the tokens of each further column

    @property
    def tokens(self) -> list[str]:
        return [token for cell in self.cells for token in cell]


def sample_rows(rows: list[LexiconRow], size: int) -> list[LexiconRow]:
    return rows[:: len(rows) // size + 1]


def _phone_set(rows: list[LexiconRow]) -> set[str]:
    """Return the tokens after the words and before any `#`, skipping rows that may be a header."""
    phones: set[str] = set()
    for row in rows[min(3, len(rows) // 2) :]:
        if row.word.startswith("#"):
            continue
        for tokens in row.cells:
            if "#" in tokens:
                phones.update(tokens[: tokens.index("#")])
                break
            phones.update(tokens)
    return phones


def _is_prose(cells: list[list[str]], phones: set[str]) -> bool:
    return any(t not in phones and _PROSE.search(t) for tokens in cells for t in tokens)


def without_comments(rows: list[LexiconRow]) -> tuple[list[LexiconRow], int]:
    """Return the rows without comments, and their number. `#` starts one only before prose."""
    phones, kept, comments = _phone_set(rows), [], 0
    for row in rows:
        if row.word.startswith("#") and (not row.cells or _is_prose(row.cells, phones)):
            comments += 1
            continue
        for index, tokens in enumerate(row.cells):
            if "#" in tokens:
                mark = tokens.index("#")
                if _is_prose([tokens[mark + 1 :], *row.cells[index + 1 :]], phones):
                    before = [*row.cells[:index], tokens[:mark]]
                    row, comments = row._replace(cells=list(filter(None, before))), comments + 1
                    break
        kept.append(row)
    return kept, comments


def without_headings(
    name: str, rows: list[LexiconRow], header: bool | None, are_ipa: bool = False
) -> list[LexiconRow]:
    """Leave out titles and a header. Unspaced IPA looks like words, but it has no capitals."""
    if header is not None:
        return rows[header:]
    sample = rows[:2000]
    phones = _phone_set(sample)

    def phones_are_words() -> bool:
        return 2 * sum(_is_prose(row.cells, set()) for row in sample) > max(len(sample), 6)

    for index, row in enumerate(rows[:-1]):
        tokens = row.tokens
        is_title = not tokens and " " in row.word
        names_columns = _WORD_COLUMN.fullmatch(row.word) and any(
            map(_COLUMN_NAME.fullmatch, tokens)
        )
        if are_ipa:
            is_odd = bool(tokens) and tokens[0].isalpha() and not tokens[0].islower()
        else:
            shares_a_phone = any(token in phones and token.isalpha() for token in tokens)
            is_odd = _is_prose(row.cells, phones) and not (shares_a_phone or phones_are_words())
        is_unlike_the_rest = is_odd and not NOT_SPEECH.fullmatch(row.word)
        has_long_word = is_unlike_the_rest and any(map(_LONG_WORD.search, tokens))
        where = f"{name}:{row.line}"
        if row.line <= _HEADING_LINES and (is_title or names_columns or has_long_word):
            cure = f"{option('header', False)} keeps it"
            warn(f"{where}: skipped as a title or header: {row.word!r}; {cure}")
            continue
        if is_unlike_the_rest and row.line == 1 and len(rows) > 10:
            cure = f"{option('header', True)} skips it"
            warn(f"{where}: kept {row.word!r}, though its phones are odd; {cure}")
        return rows[index:]
    return rows[-1:]


def without_output_symbols(name: str, rows: list[LexiconRow]) -> list[LexiconRow]:
    """Remove the `[text]` that HTK allows before the phones, to print in place of the word."""

    def is_symbol(token: str) -> bool:
        return token[0] == "[" and token[-1] == "]"

    marked = [i for i, row in enumerate(rows) if row.cells and is_symbol(row.cells[0][0])]
    marked = [i for i in marked if sum(map(len, rows[i].cells)) > 1]
    if not marked or any(is_symbol(t) for row in rows for t in sum(row.cells, [])[1:]):
        return rows
    rows, first = list(rows), rows[marked[0]]
    for index in marked:
        cells = rows[index].cells
        rows[index] = rows[index]._replace(cells=list(filter(None, [cells[0][1:], *cells[1:]])))
    warn(
        f"{name}:{first.line}: left out {len(marked):,} of HTK's output symbols, "
        f"such as {first.cells[0][0]!r}"
    )
    return rows
