"""Words with their times, from an alignment of labels or by aligning a text."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import regex

from structlat.ctc import alignments
from structlat.ctc.alignments import ForcedAlignment
from structlat.ctc.vocabulary import Vocabulary
from structlat.ctc.word_graphs import BETWEEN_WORDS, WORD, Ways
from structlat.errors import StructlatError
from structlat.kernels.ctc_beam import NEVER, NO_WORD
from structlat.kernels.ctc_graph import LABEL
from structlat.ragged import Floats, Ints

_PUNCTUATION = regex.compile(r"\p{P}")
_JOINERS = regex.compile(r"[\p{Pd}/]|\.{2,}|…")  # what they join is said as separate words


@dataclass(frozen=True)
class TimedWord:
    """A word, and the frames in which a CTC model's labels spell it.

    Attributes:
        text: The word.
        start: The first frame of its first label.
        stop: The frame after the last of its last label.
        confidence: The mean, over the frames of its labels, of each label's probability.
    """

    text: str
    start: int
    stop: int
    confidence: float


class SpelledText(NamedTuple):
    """Words as they are written, and the parts that the labels spell as words."""

    words: list[str]
    parts: list[Ways]
    word_of_part: Sequence[int]


def time_words(words: Sequence[str], word_of: Ints, found: ForcedAlignment) -> list[TimedWord]:
    """`word_of` gives the word of each aligned label, or BETWEEN_WORDS."""
    spelled = np.flatnonzero(word_of != BETWEEN_WORDS)
    if not len(spelled):
        return []
    numbers, starts, stops = word_of[spelled], found.starts[spelled], found.stops[spelled]
    firsts, lengths = numbers.searchsorted(np.arange(len(words))), stops - starts
    sums = np.add.reduceat(found.confidences[spelled] * lengths, firsts)
    confidences = sums / np.add.reduceat(lengths, firsts)
    edges = starts[firsts].tolist(), np.maximum.reduceat(stops, firsts).tolist()
    return list(map(TimedWord, words, *edges, confidences.tolist()))


class WordTimer:
    """Finds the words in the scores of one model, which has `width` labels."""

    def __init__(self, vocabulary: Vocabulary, width: int, blank: int) -> None:
        self._vocabulary, self._speller, self._blank = vocabulary, vocabulary._speller, blank
        self._graphs = vocabulary._word_graphs(width, blank)

    def _group_labels(self, labels: Ints) -> tuple[list[list[int]], Ints]:
        """Return the labels that spell each word, and each label's word."""
        speller = self._speller
        breaks = speller.starts_word[labels] != NEVER
        breaks[1:] |= speller.ends_word[labels[:-1]]
        spelled = np.flatnonzero(speller.label_spellings.lengths[labels])
        word_of = np.full(len(labels), BETWEEN_WORDS)
        word_of[spelled] = np.unique(breaks.cumsum()[spelled], return_inverse=True)[1]
        pairs = zip(word_of[spelled].tolist(), labels[spelled].tolist(), strict=True)
        groups = groupby(pairs, key=lambda pair: pair[0])
        return [[label for _, label in group] for _, group in groups], word_of

    def words_of_labels(self, labels: Ints, found: ForcedAlignment) -> list[TimedWord]:
        groups, word_of = self._group_labels(labels)
        return time_words(list(map(self._speller.text, groups)), word_of, found)

    def read_hypothesis(self, labels: Ints, ended_words: Ints) -> SpelledText:
        """Take the words from the lexicon, or else from the labels' own spelling."""
        vocabulary, speller = self._vocabulary, self._speller
        if vocabulary._is_closed:
            words = [vocabulary._words[word] for word in ended_words[ended_words != NO_WORD]]
            parts = [tuple(speller.spellings(word)) for word in words]
        else:
            groups = self._group_labels(labels)[0]
            words = list(map(speller.text, groups))
            parts = [(speller.spelling_of(group),) for group in groups]
        return SpelledText(words, parts, range(len(words)))

    def read_text(self, text: str, name: str) -> SpelledText:
        """Spell a typed text. Punctuation that the labels lack is passed over."""
        words, parts, word_of_part = list[str](), list[Ways](), list[int]()
        for typed in text.split():
            is_unspaced = self._speller.labels_are_words and not self._spell_typed(typed, False)
            for word in regex.findall(r"\X", typed) if is_unspaced else [typed]:
                if (spelled := self._spell_typed(word, True)) is None:
                    lack = "the lexicon lacks" if self._vocabulary._pronunciations else None
                    raise StructlatError(
                        f"{name} has {typed!r:.60}, which {lack or 'the labels cannot spell'}. "
                        "Write each word, number and symbol as the model would"
                    )
                word_of_part += [len(words)] * len(spelled)
                words += [word] if spelled else []
                parts += spelled
        return SpelledText(words, parts, word_of_part)

    def _spell_typed(self, word: str, may_split: bool) -> list[Ways] | None:
        """Return the parts of a word, which are none if it is all punctuation, or else None."""
        word = unicodedata.normalize("NFC", word)
        plain = word.replace("’", "'")
        if ways := self._ways(word) or self._ways(plain):
            return [ways]
        parts = []
        for part in _JOINERS.split(plain) if may_split else [plain]:
            stripped = regex.sub(r"^\p{P}+|\p{P}+$", "", part)
            bare = _PUNCTUATION.sub("", part)
            if bare and not (ways := self._ways(stripped) or self._ways(bare)):
                return None
            parts += [ways] if bare else []
        return parts

    def _ways(self, word: str) -> Ways:
        vocabulary = self._vocabulary
        word = vocabulary._lexicon.written(word) if vocabulary._is_closed else word
        ways = tuple(self._speller.spellings(word))
        return ways if self._graphs.can_spell(ways) else ()

    def align(
        self, frames: Floats, text: SpelledText
    ) -> tuple[Ints, ForcedAlignment, list[TimedWord]]:
        """Return the labels of the text's best alignment, that alignment, and its words."""
        graph = self._graphs.graph(text.parts)
        tokens, found = alignments.align_graph(frames, graph, self._blank)
        word_of = np.append(text.word_of_part, BETWEEN_WORDS).astype(int)[
            graph.tokens[WORD, tokens]
        ]
        return graph.tokens[LABEL, tokens], found, time_words(text.words, word_of, found)
