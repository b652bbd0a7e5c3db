"""NLTK's tagger and chunker interfaces, trained straight from its corpus readers."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

try:
    from nltk.chunk import ChunkParserI, conlltags2tree, tree2conlltags
    from nltk.tag import TaggerI
    from nltk.tree import Tree
except ImportError as error:
    raise ImportError(
        "structlat.nltk needs NLTK: install structlat with its `nltk` extra"
    ) from error

from structlat.tagging.estimator import Tagger
from structlat.tagging.partial_labels import Label

__all__ = ["NLTKChunker", "NLTKTagger"]

TaggerOption = Any  # the value of any keyword argument of `Tagger`
TaggedWord = Sequence[str]  # a word, any further columns, and its label


def _train_on_rows(
    sentences: Iterable[Iterable[TaggedWord]], options: dict[str, TaggerOption]
) -> Tagger:
    rows = [list(sentence) for sentence in sentences]
    tokens = [[row[0] if len(row) == 2 else tuple(row[:-1]) for row in s] for s in rows]
    return Tagger(**options).fit(tokens, [[row[-1] for row in sentence] for sentence in rows])


class NLTKTagger(TaggerI):
    """NLTK's `TaggerI`, around a trained `structlat.Tagger`.

    Example:
        >>> NLTKTagger.train([[("a", "DT"), ("dog", "NN")]]).tag(["a", "dog"])
        [('a', 'DT'), ('dog', 'NN')]
    """

    _last_sentence: tuple[list[str], list[Label]] = ([], [])

    def __init__(self, tagger: Tagger) -> None:
        self.tagger = tagger

    @property
    def _taggers(self) -> list[Self]:
        """NLTK's chain of back-offs, which ends here."""
        return [self]

    def choose_tag(self, tokens: Sequence[str], index: int, history: Sequence[str]) -> Label:
        """Return the tag of one word, as NLTK asks it of a `backoff`. `history` is not used."""
        words, tags = self._last_sentence
        if words != list(tokens):
            words, tags = self._last_sentence = list(tokens), self.tagger.predict_single(tokens)
        return tags[index]

    def tag_one(self, tokens: Sequence[str], index: int, history: Sequence[str]) -> Label:
        """Do as `choose_tag` does. NLTK asks this of a `backoff` while it trains."""
        return self.choose_tag(tokens, index, history)

    @classmethod
    def train(cls, tagged_sents: Iterable[Iterable[TaggedWord]], **options: TaggerOption) -> Self:
        """Train a new tagger.

        Args:
            tagged_sents: Lists of (word, tag), as a corpus's `tagged_sents()` gives them.
            **options: The arguments of `structlat.Tagger`.
        """
        return cls(_train_on_rows(tagged_sents, options))

    def tag(self, tokens: Sequence[str]) -> list[tuple[str, Label]]:
        """Return (word, tag) for each word of one sentence."""
        return self.tag_sents([tokens])[0]

    def tag_sents(self, sentences: Iterable[Sequence[str]]) -> list[list[tuple[str, Label]]]:
        """Tag many sentences, which is quicker than one at a time."""
        sentences = [s if isinstance(s, str) else list(s) for s in sentences]
        found = self.tagger.predict(sentences)
        return [list(zip(s, tags, strict=True)) for s, tags in zip(sentences, found, strict=True)]


class NLTKChunker(ChunkParserI):
    """NLTK's `ChunkParserI`, around a `structlat.Tagger` that was trained on (word, tag) tokens."""

    def __init__(self, tagger: Tagger) -> None:
        self.tagger = tagger

    @classmethod
    def train(
        cls, chunked_sents: Iterable[Tree | Iterable[TaggedWord]], **options: TaggerOption
    ) -> Self:
        """Train a new chunker.

        Args:
            chunked_sents: Trees, as a corpus's `chunked_sents()` gives them, or lists of
                (word, tag, chunk tag).
            **options: The arguments of `structlat.Tagger`.
        """
        rows = (tree2conlltags(s) if isinstance(s, Tree) else s for s in chunked_sents)
        return cls(_train_on_rows(rows, options))

    def parse(self, tokens: Sequence[tuple[str, str]]) -> Tree:
        """Return the chunk tree of a sentence of (word, tag)."""
        tags = self.tagger.predict_single([tuple(token) for token in tokens])
        return conlltags2tree([(*token, tag) for token, tag in zip(tokens, tags, strict=True)])
