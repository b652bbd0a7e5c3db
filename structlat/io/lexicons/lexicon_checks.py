"""Refusing a file that has a lexicon's layout, but cannot be one."""

import re
from collections.abc import Callable

from structlat.chunk_tags import are_chunk_tags
from structlat.errors import InputError
from structlat.io.lexicons import ipa
from structlat.io.lexicons.lexicon_notes import LexiconRow, sample_rows

_ENOUGH = 20  # rows, to judge a file by its counts
_WORD = re.compile(r"[^\W\d_\u0250-\u02ff]{7}")  # longer than the name of any phone or syllable
_COUNT = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def check_is_lexicon(name: str, rows: list[LexiconRow]) -> None:
    sample = [row for row in sample_rows(rows, 1000) if row.cells and row.word]
    if _are_swapped(sample):
        cause = (
            f"the columns look swapped: {sample[0].word!r} is taken as the word. The word must "
            "come first, and then its phones"
        )
        raise InputError(name, cause, sample[0].line)
    # A recogniser's units may be whole words or their pieces.
    sample = [row for row in sample_rows(sample, 200) if not _is_spelled_out(row)]
    if content := _other_content(sample):
        cause = (
            f"this does not look like a lexicon: its words are followed by {content}, such as "
            f"{' '.join(sample[0].tokens)!r:.60}. Expected a word, a tab, and phones between spaces"
        )
        raise InputError(name, cause, sample[0].line)


def _is_spelled_out(row: LexiconRow) -> bool:
    return _letters(row.word) in _letters("".join(row.tokens))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold())) or text


def _most(rows: list[LexiconRow], test: Callable[[LexiconRow], object], share: float) -> bool:
    return sum(bool(test(row)) for row in rows) > share * max(len(rows), 2)


def _are_swapped(rows: list[LexiconRow]) -> bool:
    """Return whether the words look like phones, or repeat while the last column does not."""

    def is_reversed(row: LexiconRow) -> bool:
        first = row.cells[0][0]
        if len(row.cells[0]) > 1 or len(row.cells) > 1 or len(first) < 3 or not first.isalpha():
            return False
        has_ipa = ipa.has_ipa_letters(row.word) and not ipa.has_ipa_letters(first)
        return " " in row.word or ipa.is_enclosed(row.word) or has_ipa

    firsts, lasts = {row.word for row in rows}, {row.cells[-1][-1] for row in rows}
    return _most(rows, is_reversed, 0.6) or len(lasts) > max(2 * len(firsts), 0.8 * len(rows), 40)


def _other_content(rows: list[LexiconRow]) -> str | None:
    lasts = {row.tokens[-1] for row in rows}
    if "O" in lasts and any(len(last) > 2 for last in lasts) and are_chunk_tags(lasts):
        return "chunk tags, which a tagger learns"
    tokens = {token for row in rows for token in row.tokens}
    if sum(bool(_WORD.search(token)) for token in tokens) > max(0.1 * len(tokens), 5):
        return "other words, or by phones that are not IPA and have no spaces"
    spelled = [row for row in rows if len(row.word) > 3]
    if len(spelled) >= _ENOUGH and _most(spelled, lambda row: len(row.tokens) == 1, 0.9):
        if _most(spelled, lambda row: _COUNT.fullmatch(row.tokens[0]), 0.9):
            return "counts or ids"
        return "one label each, or by phones that are not IPA and have no spaces"
    return None
