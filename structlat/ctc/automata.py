"""Tries, and the two weighted automata that are built on them: n-grams and hot words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from structlat.errors import InputError
from structlat.io.models.arpa import read_arpa
from structlat.io.text import PathLike, name_of
from structlat.kernels.ctc_beam import BREAK, ROOT, Automaton
from structlat.ragged import Floats, Ints, Ragged

_SYMBOLS = 1 << 31


class Trie:
    """A trie of strings of symbols. Its nodes are numbered by depth, then parent, then symbol."""

    def __init__(self, strings: Ragged) -> None:
        lengths, keys, self._levels = strings.lengths, [np.array([-1])], [1]
        self.ends = np.zeros(strings.size, np.int64)  # the node of each string
        longer = np.arange(strings.size)
        for depth in range(lengths.max(initial=0)):
            longer = longer[lengths[longer] > depth]
            arcs = self.ends[longer] * _SYMBOLS + strings.values[strings.offsets[longer] + depth]
            level, places = np.unique(arcs, return_inverse=True)
            self.ends[longer] = self._levels[-1] + places
            keys.append(level)
            self._levels.append(self._levels[-1] + len(level))
        self._keys = np.concatenate(keys)
        self.size, self.parent = len(self._keys), self._keys // _SYMBOLS
        self.symbol = (self._keys % _SYMBOLS).astype(np.int32)
        self.first_child = self.parent.searchsorted(np.arange(self.size + 1))
        self.depth = np.arange(len(self._levels)).repeat(np.diff(self._levels, prepend=0))

    def levels(self) -> Iterator[Ints]:
        """Yield the nodes of each depth from 1 on."""
        return map(np.arange, self._levels, self._levels[1:])

    def children(self, nodes: Ints, symbols: Ints) -> Ints:
        """Return each node's child by its symbol, or ROOT where there is none."""
        wanted = nodes * _SYMBOLS + symbols
        found = np.minimum(self._keys.searchsorted(wanted), self.size - 1)
        return np.where(self._keys[found] == wanted, found, ROOT)

    def suffix_links(self) -> Ints:
        """Return each node's longest proper suffix, as in Aho and Corasick's matcher."""
        shorter = np.zeros(self.size, np.int64)
        for nodes in self.levels():
            context = self.parent[nodes]
            while (left := (context != ROOT) & (shorter[nodes] == ROOT)).any():
                nodes, context = nodes[left], shorter[context[left]]
                shorter[nodes] = self.children(context, self.symbol[nodes])
        return shorter


class NgramModel(NamedTuple):
    words: dict[str, int]  # their symbols
    automaton: Automaton
    unknown: int  # the symbol of every other word

    @classmethod
    def read(cls, path: PathLike, encoding: str | None) -> "NgramModel":
        words, ngrams, scores, backoffs, lines = read_arpa(path, encoding)
        trie = Trie(ngrams)
        weight, backoff = np.full(trie.size, np.nan), np.zeros(trie.size)
        weight[ROOT], weight[trie.ends], backoff[trie.ends] = 0, scores, backoffs
        if (is_orphan := np.isnan(weight[trie.parent[trie.ends]])).any():
            cause = "this n-gram, less its last word, is not in the model"
            raise InputError(name_of(path), cause, int(lines[is_orphan.argmax()]))
        automaton = Automaton(trie.first_child, trie.symbol, weight, trie.suffix_links(), backoff)
        unknown = words.get("<unk>", words.get("<UNK>"))
        if unknown is None:  # the rarest word stands in
            ordinary = [number for word, number in words.items() if word != "<s>"]
            unknown = min(ordinary, key=lambda number: weight[1 + number], default=0)
        return cls(words, automaton, unknown)

    @property
    def start(self) -> int:
        """The state at the start of a sentence."""
        return 1 + self.words.get("<s>", -1)

    def unigram_scores(self, symbols: Ints) -> Floats:
        return self.automaton.weight[1 + symbols]


def hot_word_automaton(patterns: Ragged, bonuses: Floats) -> Automaton:
    """Build an automaton in which a pattern gains its bonus for each of its symbols but BREAK.

    The gain is lent symbol by symbol, so that the beam keeps a pattern that is half spelled, and is
    taken back if the pattern fails.
    """
    trie = Trie(patterns)
    shorter, letters = trie.suffix_links(), np.zeros(trie.size)
    award, rate, lent = np.zeros((3, trie.size))
    for nodes in trie.levels():
        letters[nodes] = letters[trie.parent[nodes]] + (trie.symbol[nodes] != BREAK)
    award[trie.ends], rate[trie.ends] = bonuses * letters[trie.ends], bonuses
    for nodes in reversed(list(trie.levels())):
        np.maximum.at(rate, trie.parent[nodes], rate[nodes])
    for nodes in trie.levels():
        loan = lent[trie.parent[nodes]] + rate[nodes] * (trie.symbol[nodes] != BREAK)
        lent[nodes] = np.where(award[nodes] == 0, loan, 0)
        award[nodes] += award[shorter[nodes]]
    weight = award + lent - lent[trie.parent]
    return Automaton(trie.first_child, trie.symbol, weight, shorter, lent[shorter] - lent)


NO_AUTOMATON = hot_word_automaton(Ragged.of([]), np.zeros(0))
