"""Cutting raw text into tokens and sentences, with exact offsets."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import regex

from structlat.io.spans.documents import Document, spans_in
from structlat.io.tags.sentences import Sentences
from structlat.io.unspaced import TOKEN_PER_CHARACTER
from structlat.ragged import Ints

PARAGRAPH_BREAK = "\n\n"
PIECE = 1 << 16  # characters that are tagged at a time

_MARK = r"[\p{M}\u200c\u200d\xad]"
_PLAIN = r"[A-Za-z]++(?=[ ,])|[.,](?= )"  # most tokens, found quickly
_URL = r"(?:https?://|www\.)[!#-;=?-~]*[\w/](?<=[!-~])"
_NUMBER = r"\d++(?:[.,:]\d++)++(?!\p{M})"
_CLITIC = rf"['’](?<=\p{{L}}{_MARK}*.)[a-z]{{1,2}}\b"
_FLAG = r"\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})"  # \X is quadratic in a row of flags
_ANY_OTHER = rf"\.{{2,}}|-{{2,}}|{_FLAG}|(?![\s\p{{Cc}}\u200b\ufeff])\X"

_CLOSERS = r"""[\p{Pe}\p{Pf}"']*+"""
_LINE_END = r"(?:\r\n?+|(?<!\r)\n)"
_LINE_RULES = {
    "always": _LINE_END,
    "short": rf"(?=[\r\n])(?<![^\r\n]{{40}}){_LINE_END}",  # headings and lists, not wrapped text
    "never": r"\u2029",
}
# A missed break costs little, and a false one can cut a name. So initials, "Mr." and "3." go on.
_LIKE_ABBREVIATIONS = r"\p{L}", r"\p{Lu}\p{Ll}{1,2}", r"\d\d?", r"(?<=\.)\p{L}{2}", "Prof", "Corp"
_MOST_ABBREVIATIONS = 500
_STEM = r"\p{L}[\p{L}.]{0,7}"  # an abbreviation without its last stop
_INNER_MARK = r"\p{L}([-_.&/'’])\p{L}"
_COST_OF_A_CUT = 20  # a span that cuts a token is lost, where a needless split costs little
_WORD_AND_STOP = r"\b(\p{L}{2,8})\.(?=\s+\p{Ll}|,)"

# This is searched for backwards, so its look ahead runs at every space, and must be short.
_SURE_STOP = r"\p{Ll}{5} ?[.!?]\s(?=\s{0,8}+\p{Lu})|[。।]"
_PLACES_TO_CUT = r"\n\r?\n", _SURE_STOP, r"\n", r"\s", r"\P{M}(?=\P{M})"  # the best first


class Tokenised(NamedTuple):
    words: list[str]
    starts: Ints
    ends: Ints
    sentence_spans: Ints  # as `Sentences` has them

    @property
    def sentences(self) -> Sentences:
        return Sentences(self.words, self.sentence_spans)


@dataclass(frozen=True)
class Tokenizer:
    """Two patterns for the `regex` package. A model keeps them, and so its tokens never change."""

    token: str
    sentence_end: str

    @classmethod
    def for_spans(cls, documents: Collection[Document]) -> Self:
        """Fit the patterns, so that a mark stays in its word if spans hold it and rarely end at it.

        An abbreviation must be in two texts, since the patterns are saved with the model.
        """
        texts = [document.text for document in documents]
        joining, stopped = Counter[str](), Counter[str]()  # evidence for, less evidence against
        crossings = 0
        for text, span in ((d.text, span) for d in documents for span in spans_in(d)):
            joining.update(regex.findall(_INNER_MARK, span.text))
            stopped.update(regex.findall(rf"\b({_STEM})\.(?!\p{{L}})", span.text))
            for edge in (
                text[max(span.start - 2, 0) : span.start + 1],
                text[span.end - 1 : span.end + 2],
            ):
                if not edge.endswith(("'s", "’s")):
                    joining.subtract(regex.findall(_INNER_MARK, edge) * _COST_OF_A_CUT)
            if text.startswith(".", span.end):
                stopped.subtract(regex.findall(rf"\b({_STEM})$", span.text))
            crossings += "\n" in span.text
        joiners = sorted(mark for mark, count in joining.items() if count >= 3)
        going_on = Counter(word for text in texts for word in regex.findall(_WORD_AND_STOP, text))
        in_names = _shared_stems(stopped, 1, texts)
        abbreviations = in_names + _shared_stems(going_on, 3, texts)
        lines = sum(len(regex.findall(r"\S[ \r]*\n *\S", text)) for text in texts)
        rule = "never" if 200 * crossings > lines else "always" if lines >= 200 else "short"
        # Korean joins particles to names.
        word = _word(TOKEN_PER_CHARACTER + r"\p{Hangul}", joiners, in_names, splits_possessive=True)
        return cls(_token(word), _sentence_end(abbreviations, rule))

    @classmethod
    def like(cls, words: Collection[str], shared: Iterable[str]) -> Self:
        """Fit the patterns to the words that a model was trained on. Only `shared` are quoted."""
        text, often = "\n".join(words), len(words) // 1000

        def common(pattern: str) -> list[str]:
            counts = Counter(regex.findall(pattern, text, regex.MULTILINE))
            return sorted(mark for mark, count in counts.items() if count > often)

        abbreviations = sorted(regex.findall(rf"^({_STEM})\.$", "\n".join(shared), regex.MULTILINE))
        word = _word(TOKEN_PER_CHARACTER, common(_INNER_MARK), abbreviations, "'s" in words)
        if marks := common(r"^([@#])\w"):
            word = f"{_any_of(marks)}?{word}"
        return cls(_token(word), _sentence_end(abbreviations, "short"))

    @classmethod
    def from_patterns(cls, token: str, sentence_end: str) -> Self:
        """Check and take the patterns of a model file."""
        tokenizer = cls(token, sentence_end)
        with suppress(regex.error):
            if tokenizer.patterns[0].groups == 1:
                return tokenizer
        raise ValueError("bad tokeniser")

    @cached_property
    def patterns(self) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
        return regex.compile(f"(?V1)({self.token})"), regex.compile(f"(?V1){self.sentence_end}")

    def __call__(self, text: str) -> Tokenised:
        token, sentence_end = self.patterns
        parts = token.split(text, concurrent=False)  # gaps and tokens in turn
        edges = np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()
        starts, ends = edges[:-1:2], edges[1::2]
        breaks = starts.searchsorted([match.end() for match in sentence_end.finditer(text)])
        return Tokenised(parts[1::2], starts, ends, np.unique([0, *breaks, len(starts)]))


def _shared_stems(counts: Counter[str], least: int, texts: list[str]) -> list[str]:
    """Return the commonest of the stems that two different texts have with a stop after them."""
    stems = sorted((s for s in counts if counts[s] >= least), key=lambda s: (-counts[s], s))
    distinct = set(texts)
    return [
        stem
        for stem in stems[:_MOST_ABBREVIATIONS]
        if len(list(islice((text for text in distinct if f"{stem}." in text), 2))) == 2
    ]


def _any_of(strings: Iterable[str]) -> str:
    kept = list(dict.fromkeys(strings))[:_MOST_ABBREVIATIONS]
    return f"(?:{'|'.join(map(regex.escape, kept))})"


def _word(
    unspaced: str, joiners: list[str], abbreviations: list[str], splits_possessive: bool
) -> str:
    letter = rf"[[\p{{L}}\p{{N}}]--[{unspaced}]]"
    part = rf"(?:[A-Za-z0-9]++|(?![\0-~]){letter})(?:[A-Za-z0-9]++|(?![\0-~])[{letter}{_MARK}])*+"
    possessive = r"(?!['’]s\b)" * splits_possessive
    joined = rf"(?:{possessive}{_any_of(joiners)}{part})*+" * bool(joiners)
    return part + joined + rf"(?:\.(?<=\b{_any_of(abbreviations)}\.))?" * bool(abbreviations)


def _token(word: str) -> str:
    return f"(?! )(?:{'|'.join([_PLAIN, _URL, _NUMBER, word, _CLITIC, _ANY_OTHER])})"


def _sentence_end(abbreviations: list[str], line_rule: str) -> str:
    unfinished = "|".join([*_LIKE_ABBREVIATIONS, *([_any_of(abbreviations)] * bool(abbreviations))])
    stop = rf"\p{{Sentence_Terminal}}(?<!\b(?:{unfinished})\.){_CLOSERS}(?=\s++[^\p{{Ll}},;:])"
    blank_line = rf"{_LINE_END}[^\S\r\n]*+{_LINE_END}"
    return "|".join([stop, rf"[。！？]++{_CLOSERS}", blank_line, _LINE_RULES[line_rule]])


def pieces(stream: Iterable[str]) -> Iterator[str]:
    """Yield a long text in pieces that end where sentences do, however the stream has cut it."""
    pending = ""
    for text in stream:
        pending, start = pending + text, 0
        while len(pending) - start > PIECE:
            window = start + PIECE // 2, start + PIECE
            places = (regex.search(p, pending, regex.REVERSE, *window) for p in _PLACES_TO_CUT)
            end = next((place.end() for place in places if place), start + PIECE)
            yield pending[start:end]
            start = end
        pending = pending[start:]
    yield pending
