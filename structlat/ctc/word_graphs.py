"""Every way in which a model's labels can spell some words, as a graph of tokens.

Each word has two nodes before it: one where a break has been written, and one where it has not.
A token is an arc that writes one label.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from structlat.ctc.spelling import Speller, Spelling
from structlat.kernels.ctc_beam import ALWAYS, NEVER
from structlat.ragged import Ints

WORD = 3  # the row of `tokens` after those that the kernel reads
BETWEEN_WORDS = -1

Ways = tuple[Spelling, ...]  # of spelling one word

_BROKEN, _JOINED = 0, 1  # the two nodes before a word


class TokenGraph(NamedTuple):
    tokens: Ints  # (4, tokens): each one's source, target, label and word
    nodes: int

    @property
    def ends(self) -> Ints:
        return np.array([self.nodes - 2, self.nodes - 1])


class WordGraphs:
    """Makes the graphs for the first `width` of a speller's labels."""

    def __init__(self, speller: Speller, width: int, blank: int) -> None:
        self._starts, self._ends = speller.starts_word.tolist(), speller.ends_word.tolist()
        self._labels_of = defaultdict[Spelling, list[int]](list)
        for label, spelling in enumerate(speller.label_spellings.lists()[:width]):
            if label != blank:
                self._labels_of[tuple(spelling)].append(label)
        self._longest = max(map(len, self._labels_of), default=0)
        self._graph_of_word = lru_cache(1 << 16)(self._make_graph_of_word)

    def _unwritten_tokens(self) -> Iterator[tuple[int, int, int, int]]:
        """Yield the separators and the silent labels, which may stand between words at will."""
        for label in self._labels_of.get((), []):
            breaks = self._starts[label] == ALWAYS or self._ends[label]
            yield _BROKEN, _BROKEN, label, BETWEEN_WORDS
            yield _JOINED, _BROKEN if breaks else _JOINED, label, BETWEEN_WORDS

    def _make_graph_of_word(self, ways: Ways) -> TokenGraph:
        """Return the graph of one word. The nodes after it are left out of the count."""
        firsts = np.cumsum([2, *(len(way) - 1 for way in ways)]).tolist()
        tokens, after = list(self._unwritten_tokens()), firsts[-1]
        for way, first in zip(ways, firsts, strict=False):
            for start, stop in combinations(range(len(way) + 1), 2):
                is_short = stop - start <= self._longest
                for label in self._labels_of.get(way[start:stop], []) if is_short else []:
                    starts, ends = self._starts[label], self._ends[label]
                    if (start and starts == ALWAYS) or (stop < len(way) and ends):
                        continue
                    sources = [first + start - 1] if start else [_BROKEN, _JOINED]
                    target = first + stop - 1 if stop < len(way) else after + (not ends)
                    usable = sources[:1] if starts == NEVER else sources
                    tokens += [(source, target, label, 0) for source in usable]
        return TokenGraph(np.array(tokens, np.int32).reshape(-1, 4).T, after)

    def can_spell(self, ways: Ways) -> bool:
        tokens, nodes = self._graph_of_word(ways)
        reached = {_BROKEN}
        for source, target in tokens[:2].T.tolist():  # which are in order along each way
            reached.update([target] if source in reached else [])
        return max(reached) >= nodes

    def graph(self, words: Sequence[Ways]) -> TokenGraph:
        parts = [self._graph_of_word(ways) for ways in [*words, ()]]
        tokens = np.ascontiguousarray(np.concatenate([part.tokens for part in parts], 1))
        numbers = np.arange(len(parts)).repeat([part.tokens.shape[1] for part in parts])
        firsts = np.cumsum([0, *(part.nodes for part in parts)])
        tokens[:2] += firsts[numbers]
        tokens[WORD] += numbers * (tokens[WORD] == 0)
        return TokenGraph(tokens, int(firsts[-1]))
