"""How a CTC model's labels spell words, and which words are likely."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, product

import numpy as np

from structlat.arguments import as_list, check_finite, in_order_of_number
from structlat.ctc import pieces
from structlat.ctc.automata import NO_AUTOMATON, NgramModel, Trie, hot_word_automaton
from structlat.ctc.scores import CtcScores
from structlat.ctc.spelling import AnyCase, Speller, Spelling
from structlat.ctc.word_graphs import WordGraphs
from structlat.errors import StructlatError, warn
from structlat.io.lexicons.lexicon_forms import Pronunciations, as_lexicon
from structlat.io.text import PathLike
from structlat.kernels.ctc_beam import BREAK, NO_WORD, ROOT, Automaton, Words
from structlat.limits import MAX_BONUS, MAX_HOT_PHRASE_SYMBOLS
from structlat.ragged import Floats, Ints, Ragged, offsets_of

_NOT_WORDS = "<s>", "</s>", "<unk>", "<UNK>"
_GIVEN = "labels", "_pronunciations", "_is_closed", "_model", "_words"  # all that a pickle holds


class Vocabulary:
    """The text of a CTC model's labels, with any lexicon and language model.

    Make it once, and pass it to every call of a CTC decoder. The lexicon, the language model,
    hot words and texts need not be in the same case as the labels.

    Args:
        labels: The text of each label, in order, or a mapping such as a tokenizer's `get_vocab()`.
            Words are parted by a label " ", "|" or "<space>", or by the marks of word pieces: "▁",
            "Ġ", "##", "@@" or "</w>". Without those or a lexicon, each label is a word.
        lexicon: The only words allowed. A list of words is spelled by the labels' characters. A
            mapping, as from `read_lexicon`, gives each word's pronunciations in whole labels.
        language_model: The path of an n-gram model in the ARPA format, plain or gzipped.
        encoding: The encoding of the language model's file, if it is not UTF-8.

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
        self._model = None if language_model is None else NgramModel.read(language_model, encoding)
        if lexicon is not None:
            words = as_list(self._pronunciations or lexicon, "words")
        else:
            words = [w for w in self._model.words if w not in _NOT_WORDS] if self._model else []
        self._words = list(dict.fromkeys(unicodedata.normalize("NFC", str(w)) for w in words))
        self._check_spelled(self._spell_words())

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in _GIVEN}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({name: state[name] for name in _GIVEN})
        self._spell_words()

    def _spell_words(self) -> list[str]:
        """Build the search's tables, and return the words that the labels cannot spell."""
        self._speller = Speller(self.labels, self._words, self._is_closed, self._pronunciations)
        spellings = list(map(self._speller.spellings, self._words))
        self._tables = self._build_tables(spellings)
        self._graphs: dict[tuple[int, int], WordGraphs] = {}
        self._blanks = pieces.blank_candidates(self.labels)
        return [word for word, ways in zip(self._words, spellings, strict=True) if not ways]

    def _check_width(self, width: int) -> None:
        """Check the number of labels. A tokenizer may have special tokens that its model lacks."""
        count, extra = len(self.labels), self.labels[width:]
        if count >= width and all(map(pieces.is_special, extra)):
            return
        if extra:
            advice = f"Is it this model's? Only special tokens may be left over, not {extra!r:.60}"
        elif self._blanks or count + 1 < width:
            advice = "It must list them all, with any tokens that were added to the tokenizer"
        else:
            advice = 'It must list the blank too: put "" in its place, which in NeMo is the last'
        raise StructlatError(
            f"the vocabulary has {count} labels, but log_probs has {width}. {advice}"
        )

    def _find_blank(self, given: CtcScores) -> int:
        """Return the label that is named as the blank or, if in doubt, that wins most frames."""
        named = [label for label in self._blanks if label < given.labels]
        if len(named) == 1:
            return named[0]
        wins = np.bincount(given.rows.argmax(1), minlength=given.labels)
        if not named and wins[0] <= wins[1:].max(initial=0) and wins.any():
            raise StructlatError(
                'no label has the name of a blank, such as "<blank>", "[PAD]" or "", and label 0 '
                f"is {self.labels[0]!r}. Say which it is with blank=, where -1 is the last"
            )
        return max(named, key=wins.__getitem__, default=0)

    def _word_graphs(self, width: int, blank: int) -> WordGraphs:
        if (width, blank) not in self._graphs:
            self._graphs[width, blank] = WordGraphs(self._speller, width, blank)
        return self._graphs[width, blank]

    def _tables_for(self, width: int) -> Words:
        """Return the tables with the end of the string just after the labels that have scores."""
        if width == len(self.labels):
            return self._tables
        starts, offsets = self._tables.starts_word, self._tables.spelling_start
        return self._tables._replace(
            starts_word=np.append(starts[:width], starts[-1]),
            spelling_start=np.append(offsets[: width + 1], offsets[width]),
        )

    def _build_tables(self, spellings: list[list[Spelling]]) -> Words:
        trie, speller, model = Trie(Ragged.of(chain(*spellings))), self._speller, self._model
        word_of = np.arange(len(spellings)).repeat(list(map(len, spellings)))
        model_word = np.full(len(self._words) + 2, -1)
        lookahead: Floats = np.zeros(trie.size)
        unknown_score = symbol_score = 0.0
        if model:
            known = map(AnyCase(model.words).written, self._words)
            model_word[:-2] = [model.words.get(word, model.unknown) for word in known]
            model_word[-2:] = model.unknown, model.words.get("</s>", -1)
            lookahead = _best_below(trie, model.unigram_scores(model_word[word_of]))
            unknown_score = float(model.unigram_scores(model_word[-2]))
            symbol_score = -math.log(len(speller.symbols) + 1)
        return Words(
            speller.starts_word,
            speller.label_spellings.offsets,
            speller.label_spellings.values,
            trie.first_child,
            trie.symbol,
            trie.depth,
            lookahead,
            offsets_of(np.bincount(trie.ends, minlength=trie.size)),
            word_of[np.argsort(trie.ends, kind="stable")],
            model_word,
            unknown_score,
            -math.inf if self._is_closed else symbol_score,
            speller.ends_word,
        )

    def _check_spelled(self, unspelled: list[str]) -> None:
        """Complain of words that the labels cannot spell. A language model may well have some."""
        source = "lexicon" if self._is_closed else "language model"
        if self._is_closed and not self._words:
            raise StructlatError("the lexicon has no entries")
        if unspelled and len(unspelled) == len(self._words):
            raise StructlatError(
                f"the labels spell no word of the {source}, such as {unspelled[-1]!r}. Are they in "
                "the same alphabet, and does a label part the words?"
            )
        if len(unspelled) > (0 if self._is_closed else len(self._words) / 2):
            warn(
                f"the labels cannot spell {len(unspelled):,} of the {len(self._words):,} words of "
                f"the {source}, such as {unspelled[-1]!r}"
            )

    def _build_hot_words(self, bonuses: Mapping[str, float]) -> Automaton:
        patterns: dict[Spelling, float] = {}
        for phrase, bonus in bonuses.items():
            check_finite(f"the bonus of the hot word {phrase!r:.60}", bonus)
            spellings = self._spell_phrase(phrase)
            _check_hot_phrase(phrase, spellings, bonus)
            for way in product(*spellings):
                patterns[(BREAK, *chain(*((*spelling, BREAK) for spelling in way)))] = bonus
        if not patterns:
            return NO_AUTOMATON
        return hot_word_automaton(Ragged.of(patterns), np.array(list(patterns.values()), float))

    def _spell_phrase(self, phrase: str) -> list[list[Spelling]]:
        """Return the spellings of each word of a hot phrase."""
        words, spell = unicodedata.normalize("NFC", phrase).split(), self._speller.spellings
        _check_phrase_size(phrase, len(words))  # before the time that it takes to spell them
        if self._speller.labels_are_words:  # a phrase in a script without spaces is several labels
            words = [part for word in words for part in ([word] if spell(word) else word)]
        if self._is_closed:
            words = list(map(self._lexicon.written, words))
            if missing := [word for word in words if word not in self._lexicon.words]:
                raise StructlatError(f"the hot word {missing[0]!r} is not in the lexicon")
        spellings = list(map(spell, words))
        if not words or not all(spellings):
            raise StructlatError(f"the labels cannot spell the hot word {phrase!r}")
        return spellings

    @cached_property
    def _lexicon(self) -> AnyCase:
        return AnyCase(dict.fromkeys(self._words))

    def _text(self, labels: Ints, ended_words: Ints) -> str:
        if self._is_closed:
            return " ".join(self._words[word] for word in ended_words[ended_words != NO_WORD])
        return self._speller.text(labels.tolist())


def _check_phrase_size(phrase: str, symbols: float) -> None:
    if symbols > MAX_HOT_PHRASE_SYMBOLS:
        raise StructlatError(
            f"the hot phrase {phrase!r:.60} is too long: its length times the number of ways to "
            f"pronounce it may be at most {MAX_HOT_PHRASE_SYMBOLS:,}. Split it into shorter phrases"
        )


def _check_hot_phrase(phrase: str, spellings: list[list[Spelling]], bonus: float) -> None:
    length = sum(max(map(len, ways)) for ways in spellings)
    _check_phrase_size(phrase, length * math.prod(float(len(ways)) for ways in spellings))
    if abs(bonus) * length > MAX_BONUS:
        raise StructlatError(
            f"the bonus of the hot word {phrase!r:.60} is too large: it is {bonus} for each of "
            f"{length} characters, and the limit is {MAX_BONUS} in all. The default is 1.5 for each"
        )


def _best_below(trie: Trie, scores: Floats) -> Floats:
    """Return, for each node but the root, the best score of a string that passes through it."""
    best = np.full(trie.size, -np.inf)
    np.maximum.at(best, trie.ends, scores)
    for nodes in reversed(list(trie.levels())):
        np.maximum.at(best, trie.parent[nodes], best[nodes])
    best[ROOT] = 0
    return best
