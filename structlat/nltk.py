"""NLTK's tagger and chunker interfaces, trained straight from its corpus readers."""

from collections.abc import Iterable, Sequence
from typing import Any

try:
    from nltk.chunk import ChunkParserI, conlltags2tree, tree2conlltags
    from nltk.tag import TaggerI
    from nltk.tree import Tree
except ImportError as error:
    raise ImportError(
        "structlat.nltk needs NLTK: install structlat with its `nltk` extra"
    ) from error

from structlat.tasks.tagger import Tagger

__all__ = ["NLTKChunker", "NLTKTagger"]


def _apart(tagged: Iterable[Sequence[tuple[Any, ...]]]) -> tuple[list[Any], list[Any]]:
    rows = [list(sentence) for sentence in tagged]
    tokens = [[row[0] if len(row) == 2 else tuple(row[:-1]) for row in s] for s in rows]
    return tokens, [[row[-1] for row in sentence] for sentence in rows]


class NLTKTagger(TaggerI):
    """`NLTKTagger.train(treebank.tagged_sents())`, or `NLTKTagger(tagger)` on a trained Tagger."""

    def __init__(self, tagger: Tagger) -> None:
        self.tagger = tagger

    @classmethod
    def train(cls, tagged_sents: Iterable[Any], **options: Any) -> "NLTKTagger":
        """`options` are those of `structlat.Tagger`."""
        return cls(Tagger(**options).fit(*_apart(tagged_sents)))

    def tag(self, tokens: Sequence[str]) -> list[tuple[str, Any]]:
        return self.tag_sents([tokens])[0]

    def tag_sents(self, sentences: Iterable[Sequence[str]]) -> list[list[tuple[str, Any]]]:
        sentences = [s if isinstance(s, str) else list(s) for s in sentences]
        found = self.tagger.predict(sentences)
        return [list(zip(s, tags, strict=True)) for s, tags in zip(sentences, found, strict=True)]


class NLTKChunker(ChunkParserI):
    """`NLTKChunker.train(conll2000.chunked_sents())`, or `NLTKChunker(tagger)`."""

    def __init__(self, tagger: Tagger) -> None:
        self.tagger = tagger

    @classmethod
    def train(cls, chunked_sents: Iterable[Any], **options: Any) -> "NLTKChunker":
        """Takes trees, or lists of (word, tag, chunk tag). `options` are those of `Tagger`."""
        rows = (tree2conlltags(s) if isinstance(s, Tree) else s for s in chunked_sents)
        return cls(Tagger(**options).fit(*_apart(rows)))

    def parse(self, tokens: Sequence[tuple[str, str]]) -> Any:
        """The chunk tree of a sentence of (word, tag)."""
        tags = self.tagger.predict_single([tuple(token) for token in tokens])
        return conlltags2tree([(*token, tag) for token, tag in zip(tokens, tags, strict=True)])
