"""Labelling raw text with a slow tagger, for a fast one to learn from."""

from collections.abc import Iterable
from itertools import chain, pairwise

import numpy as np

from structlat.arguments import as_list
from structlat.errors import StructlatError, note
from structlat.executor import Executor
from structlat.io.tags.sentences import Sentences, Token, TokenColumns, token_width
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.partial_labels import Reference
from structlat.tagging.raw_text.span_labels import number_text
from structlat.tagging.raw_text.tokenizer import Tokenizer
from structlat.tagging.structure import ScoredSentences
from structlat.tagging.training.corpus import TaggedCorpus

Unlabelled = Iterable[str | Iterable[Token]]  # raw texts, or sentences of tokens

_PLAUSIBLE = 0.2  # the probability from which a label stays open to the student


def read_unlabelled(
    given: Unlabelled, corpus: TaggedCorpus, tokenizer: Tokenizer | None
) -> tuple[Sentences, list[int]]:
    """Return the sentences, and a number for the text of each."""
    tokens = corpus.shards[0].sentences.tokens
    width = token_width(tokens[0]) if len(tokens) else 1
    in_tuples = len(tokens) > 0 and isinstance(tokens[0], tuple)
    sentences, texts = list[list[Token]](), list[int]()
    rows: list[list[Token]]
    for item in as_list(given, "unlabelled texts"):
        if not isinstance(item, str):
            rows = [as_list(item, "tokens for each unlabelled sentence")]
        elif width != 1:
            raise StructlatError(
                "the labelled tokens have more than a word, and raw text does not. Train on the "
                "words alone, or give the unlabelled sentences as such tokens"
            )
        else:
            if tokenizer is None:
                words = set(TokenColumns.of(tokens, 1).column(0))
                tokenizer = Tokenizer.like(words, words)
            cut = tokenizer(item).sentences
            rows = [[(str(word),) if in_tuples else word for word in row] for row in cut]
        sentences += filter(None, rows)
        texts += [number_text(map(str, chain(*rows)))] * (len(sentences) - len(texts))
    if not sentences:
        raise StructlatError("the unlabelled text has no words")
    return Sentences.of(sentences), texts


def label_sentences(teacher: TaggerModel, sentences: Sentences, jobs: int) -> list[list[Reference]]:
    """Give each token the teacher's best label. Where it is in doubt, give a set of labels."""
    labels = teacher.chain.label_states.labels

    def label(scored: ScoredSentences) -> list[list[Reference]]:
        best = scored.best_labels()
        is_open = scored.label_marginals(teacher.temperature) >= _PLAUSIBLE
        is_open[np.arange(len(best)), best] = True
        found: list[Reference] = [labels[number] for number in best.tolist()]
        for token in np.flatnonzero(is_open.sum(1) > 1).tolist():
            found[token] = frozenset(labels[n] for n in np.flatnonzero(is_open[token]))
        return [found[start:end] for start, end in pairwise(scored.spans.tolist())]

    note(f"Labelling {len(sentences.tokens):,} words with the teacher.")
    return list(chain(*teacher.decode_batches(label, sentences, None, Executor(jobs, None))))


def add_taught(
    corpus: TaggedCorpus, sentences: Sentences, labels: list[list[Reference]], texts: list[int]
) -> TaggedCorpus:
    [given] = corpus.shards
    own_texts = corpus.texts or [number_text(map(str, row)) for row in given.sentences]
    both = LabelledSentences(Sentences.of([*given.sentences, *sentences]), given.labels + labels)
    return TaggedCorpus.in_memory(both)._replace(texts=own_texts + texts, taught=len(labels))
