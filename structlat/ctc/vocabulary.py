"""How a CTC model's labels spell words, and which words are likely."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, product

import numpy as np

from structlat.arguments import as_list, in_order_of_number
from structlat.ctc.automata import NO_AUTOMATON, NgramModel, Trie, hot_word_automaton
from structlat.errors import StructlatError, warn
from structlat.io.lexicon_forms import Pronunciations, as_lexicon
from structlat.io.text import PathLike
from structlat.kernels.ctc_beam import ALWAYS, BREAK, MAYBE, NEVER, NO_WORD, ROOT, Automaton, Words
from structlat.ragged import Array, Ragged, offsets_of

Spelling = tuple[int, ...]

_SEPARATORS = " ", "|"
_SPECIAL = re.compile(r"<.+>|\[.+\]")  # such as <pad> and [UNK]
_NOT_WORDS = "<s>", "</s>", "<unk>", "<UNK>"


class Vocabulary:
    """What `ctc_beam_search` needs to know of words. Make it once, and use it for every search.

    Args:
        labels: The text of each label, in order, or a mapping such as a tokenizer's `get_vocab()`.
            Words are parted by a label " " or "|", or by the marks of word pieces: a leading "▁",
            or "##" on those that continue a word. Without those or a lexicon, each label is a word.
        lexicon: The only words allowed. A list of words is spelled by the labels' characters. A
            mapping, as from `read_lexicon`, gives each word's pronunciations in whole labels.
        language_model: The path of an n-gram model in the ARPA format, plain or gzipped.
        encoding: That file's, if it is not UTF-8.

    Example:
        >>> Vocabulary(["<pad>", "|", "a", "b"], lexicon=["ab", "baa"]).labels[2:]
        ['a', 'b']
    """

    def __init__(
        self,
        labels: Sequence[str] | Mapping[str, int] | Mapping[int, str],
        *,
        lexicon: Iterable[str] | Mapping[str, Pronunciations] | None = None,
        language_model: PathLike | None = None,
        encoding: str | None = None,
    ) -> None:
        self.labels = in_order_of_number(labels, "labels")
        if not all(isinstance(label, str) for label in self.labels):
            raise StructlatError(f"labels must be strings, not {self.labels!r:.60}")
        self._pronunciations = as_lexicon(lexicon) if isinstance(lexicon, Mapping) else None
        self._is_closed = lexicon is not None
        self._read_labels()
        self._model = None if language_model is None else NgramModel.read(language_model, encoding)
        if lexicon is not None:
            words = as_list(self._pronunciations or lexicon, "words")
        else:
            words = [w for w in self._model.words if w not in _NOT_WORDS] if self._model else []
        self._words = list(dict.fromkeys(unicodedata.normalize("NFC", str(w)) for w in words))
        self._tables = self._word_tables()

    def _read_labels(self) -> None:
        """Find which labels start a word, and the symbols that each adds to it."""
        labels, self._pieces = self.labels, list(self.labels)
        if self._pronunciations:
            starts = [label in _SEPARATORS for label in labels]
            self._pieces = [label * (label not in _SEPARATORS) for label in labels]
        elif any(label.startswith("▁") for label in labels):
            starts = [label.startswith("▁") for label in labels]
            self._pieces = [label.removeprefix("▁") for label in labels]
        elif any(label.startswith("##") for label in labels):
            starts = [not label.startswith("##") for label in labels]
            self._pieces = [label.removeprefix("##") for label in labels]
        else:
            separator = " " if any(label.startswith(" ") for label in labels) else "|"
            starts = [label.startswith(separator) for label in labels]
            self._pieces = [label.removeprefix(separator) for label in labels]
        self._labels_are_words = not any(starts) and not self._is_closed
        otherwise = NEVER if any(starts) else MAYBE if self._is_closed else ALWAYS
        self._starts_word = np.where([*starts, True], ALWAYS, otherwise)
        self._by_character = not (self._pronunciations or self._labels_are_words)
        units = list(map(self._units, self._pieces))
        self._symbols = {u: n for n, u in enumerate(dict.fromkeys(chain(*units)), BREAK + 1)}
        self._label_spellings = Ragged.of([self._symbols[u] for u in row] for row in [*units, ()])

    def _units(self, text: str) -> Sequence[str]:
        if self._by_character and not _SPECIAL.fullmatch(text):
            return unicodedata.normalize("NFD", text)
        return [unicodedata.normalize("NFD", text)] if text else []

    def _spellings(self, word: str) -> list[Spelling]:
        """Those that the labels can give."""
        ways = [self._units(word)]
        if self._pronunciations:
            ways = [
                [
                    unit
                    for phone in phones
                    if phone not in _SEPARATORS
                    for unit in self._units(phone)
                ]
                for phones in self._pronunciations.get(word, [])
            ]
        spellings = dict.fromkeys(tuple(map(self._symbols.get, way)) for way in ways if way)
        return [spelling for spelling in spellings if None not in spelling]  # type: ignore[misc]

    def _word_tables(self) -> Words:
        spellings = list(map(self._spellings, self._words))
        self._check_spelled([w for w, ways in zip(self._words, spellings, strict=True) if not ways])
        trie, model = Trie(Ragged.of(chain(*spellings))), self._model
        word_of = np.arange(len(spellings)).repeat(list(map(len, spellings)))
        model_word = np.full(len(self._words) + 2, -1)
        lookahead, unknown_score, symbol_score = np.zeros(trie.size), 0.0, 0.0
        if model:
            model_word[:-1] = [model.words.get(w, model.unknown) for w in [*self._words, "<unk>"]]
            model_word[-1] = model.words.get("</s>", -1)
            lookahead = _best_below(trie, model.unigram_scores(model_word[word_of]))
            unknown_score = float(model.unigram_scores(model_word[-2]))
            symbol_score = -math.log(len(self._symbols) + 1)
        return Words(
            self._starts_word,
            self._label_spellings.offsets,
            self._label_spellings.values,
            trie.first_child,
            trie.symbol,
            trie.depth,
            lookahead,
            offsets_of(np.bincount(trie.ends, minlength=trie.size)),
            word_of[np.argsort(trie.ends, kind="stable")],
            model_word,
            unknown_score,
            -math.inf if self._is_closed else symbol_score,
        )

    def _check_spelled(self, unspelled: list[str]) -> None:
        """A language model may well have some words that the labels cannot give."""
        source = "lexicon" if self._is_closed else "language model"
        if self._is_closed and not self._words:
            raise StructlatError("the lexicon has no entries")
        if unspelled and len(unspelled) == len(self._words):
            raise StructlatError(
                f"the labels spell no word of the {source}, such as {unspelled[-1]!r}. Are they in "
                "the same case and alphabet, and does a label part the words?"
            )
        if len(unspelled) > (0 if self._is_closed else len(self._words) / 2):
            warn(
                f"the labels cannot spell {len(unspelled):,} of the {len(self._words):,} words of "
                f"the {source}, such as {unspelled[-1]!r}"
            )

    def _hot_word_automaton(self, bonuses: Mapping[str, float]) -> Automaton:
        patterns: dict[Spelling, float] = {}
        for phrase, bonus in bonuses.items():
            words = unicodedata.normalize("NFC", phrase).split()
            if self._labels_are_words:  # a phrase in a script without spaces is several labels
                words = [part for w in words for part in ([w] if self._spellings(w) else w)]
            if self._is_closed and (missing := set(words).difference(self._words)):
                raise StructlatError(f"the hot word {min(missing)!r} is not in the lexicon")
            ways = list(product(*map(self._spellings, words)))
            if not words or not ways:
                raise StructlatError(f"the labels cannot spell the hot word {phrase!r}")
            for way in ways:
                patterns[(BREAK, *chain(*((*spelling, BREAK) for spelling in way)))] = bonus
        if not patterns:
            return NO_AUTOMATON
        return hot_word_automaton(Ragged.of(patterns), np.array(list(patterns.values()), float))

    def _text(self, labels: Array, ended_words: Array) -> str:
        if self._is_closed:
            return " ".join(self._words[word] for word in ended_words[ended_words != NO_WORD])
        is_spaced = not self._labels_are_words or any(
            len(label) > 1 and not _SPECIAL.fullmatch(label) for label in self.labels
        )
        spaces = (self._starts_word[labels] == ALWAYS) & is_spaced
        pieces = map(self._pieces.__getitem__, labels.tolist())
        text = "".join(" " * n + piece for n, piece in zip(spaces.tolist(), pieces, strict=True))
        return " ".join(text.split())


def _best_below(trie: Trie, scores: Array) -> Array:
    """For each node but the root, the best score of a string that passes through it."""
    best = np.full(trie.size, -np.inf)
    np.maximum.at(best, trie.ends, scores)
    for nodes in reversed(list(trie.levels())):
        np.maximum.at(best, trie.parent[nodes], best[nodes])
    best[ROOT] = 0
    return best
