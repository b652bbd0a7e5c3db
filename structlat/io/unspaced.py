"""Scripts that put no spaces between words, such as Chinese, Japanese and Thai."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

# These are for character classes of `regex`. The tagger's tokeniser makes a token of each of these.
TOKEN_PER_CHARACTER = r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=Complex_Context}"
# Scoring counts each of these. It lists the length marks and full-width punctuation by number,
# since `scx` would also take in marks that Latin text has.
UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\u3001-\u303f\u30fb\u30fc\uff01-\uff0f\uff1a-\uff20\uff61-\uff9f"
)
_CHARACTER = rf"[{UNSPACED}]\p{{M}}*"
_LONGEST_WORDS = 5  # in characters, on average; longer runs are phrases
_LEAST_SHARE = 0.1  # of the tokens; fewer are quotations, which hardly move a rate


@functools.cache
def compile_regex(pattern: str) -> "regex.Pattern[str]":
    import regex  # which most text need not wait for

    return regex.compile(pattern)


def _may_be_unspaced(text: str) -> bool:
    return not text.isascii() and any("\u0e00" <= c < "\u1800" or c >= "\u2e80" for c in set(text))


def mixed_tokens(text: str) -> list[str]:
    """Split text into the characters of unspaced scripts, and the words of all others."""
    if not _may_be_unspaced(text):
        return text.split()
    return compile_regex(rf"{_CHARACTER}|[^\s{UNSPACED}]+").findall(text)


def is_unspaced(text: str) -> bool:
    """Tell whether much of the text is in such a script, and has not been cut into words.

    Line feeds separate its utterances.
    """
    if not _may_be_unspaced(text):
        return False
    characters = len(compile_regex(_CHARACTER).findall(text))
    spaces = len(compile_regex(rf"[{UNSPACED}][^\S\n]+(?=[{UNSPACED}])").findall(text))
    tokens = len(mixed_tokens(text))
    joined = tokens - len(text.split())
    return joined > _LEAST_SHARE * tokens and characters > _LONGEST_WORDS * spaces
