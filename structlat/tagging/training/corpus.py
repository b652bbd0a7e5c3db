"""A tagger's training corpus: read and checked, in memory or as shards on disk."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, Self, cast

from structlat.arguments import as_list
from structlat.chunk_tags import Bigrams, tag_bigrams
from structlat.errors import StructlatError, note
from structlat.io.spans.given_documents import as_documents
from structlat.io.spool import Spool
from structlat.io.tags.column_checks import (
    are_typed_chunk_tags,
    why_nothing_to_learn,
    why_sentences_run_on,
)
from structlat.io.tags.sentences import Token
from structlat.io.text import PathLike
from structlat.tagging.inputs import (
    CorpusLike,
    LabelledSentences,
    Pairs,
    TargetsLike,
    zip_with_labels,
)
from structlat.tagging.partial_labels import UNKNOWN, GivenLabel, Label, plain_bigrams
from structlat.tagging.raw_text.span_labels import tag_documents
from structlat.tagging.raw_text.tokenizer import Tokenizer

_SHARD_TOKENS = 100_000
_SAMPLE_TOKENS = 200


class TaggedCorpus(NamedTuple):
    shards: list[LabelledSentences] | Spool[LabelledSentences]  # only one, if it is in memory
    size: int  # in sentences
    bigrams: Bigrams  # of the labels, as `plain_bigrams` gives them
    folder: PathLike | None = None  # of the shards
    texts: list[int] | None = None  # a number for each sentence's raw text, if it was cut from one
    taught: int = 0  # the number of its last sentences that a teacher labelled

    @classmethod
    def in_memory(cls, data: LabelledSentences) -> Self:
        return cls([data], len(data.labels), plain_bigrams(tag_bigrams(data.labels)))


def read_corpus(
    sentences: CorpusLike,
    labels: TargetsLike,
    unknown_label: Label | None,
    folder: PathLike | None,
    learned: Collection[Label] = (),
) -> TaggedCorpus:
    """With a `folder`, the corpus is written there as it is read. See `check_corpus`."""
    if folder is None:
        data = LabelledSentences.of(sentences, labels, unknown_label)
        return TaggedCorpus.in_memory(check_corpus(data, learned))
    shards, size, bigrams = Spool[LabelledSentences](folder), 0, Bigrams()
    for shard in _cut_into_shards(zip_with_labels(sentences, labels), unknown_label, learned):
        shards.append(shard)
        size += len(shard.labels)
        bigrams.update(tag_bigrams(shard.labels))
    note(f"Encoding {size:,} sentences as {len(shards):,} shards.")
    return TaggedCorpus(shards, size, plain_bigrams(bigrams), folder)


def _cut_into_shards(
    pairs: Pairs, unknown_label: Label | None, learned: Collection[Label]
) -> Iterator[LabelledSentences]:
    shard: list[tuple[list[Token], Iterable[GivenLabel]]] = []
    first = token_count = 0
    for tokens, labels in pairs:
        if token_count >= _SHARD_TOKENS:
            yield LabelledSentences.of(shard, None, unknown_label, first)
            first, shard, token_count = first + len(shard), [], 0
        shard.append((as_list(tokens, "tokens for each sentence"), labels))
        token_count += len(shard[-1][0])
    last = LabelledSentences.of(shard, None, unknown_label, first)
    yield last if first else check_corpus(last, learned)


def read_dev(
    dev: Sequence[object],
    tokenizer: Tokenizer | None,
    unknown_label: Label | None,
    learned: Collection[Label],
    layers: int,
) -> list[LabelledSentences]:
    """Read documents, or a pair as `fit` takes its first two arguments, for each layer of spans."""
    given = as_list(dev, "dev documents, or a pair (sentences, labels)")
    documents = as_documents(*given) if len(given) == 2 else None
    documents, inner = documents or as_documents(given), list[list[list[str]]]()
    if documents is not None:
        words, (outer, *inner), _ = tag_documents(documents, tokenizer, layers, layers)
        given = [words, outer]
    if len(given) != 2:
        raise StructlatError("dev must be a list of documents, or a pair (sentences, labels)")
    sentences, labels = cast(tuple[CorpusLike, TargetsLike], given)
    data = check_corpus(LabelledSentences.of(sentences, labels, unknown_label), learned)
    others = [LabelledSentences.of(data.sentences, own, unknown_label) for own in inner]
    return [data, *(others or [data] * (layers - 1))]


def check_corpus(data: LabelledSentences, learned: Collection[Label] = ()) -> LabelledSentences:
    """Return the data, unless it cannot be what the caller meant to train on.

    `learned` has the labels of any initial model. Text with only one of those still teaches it.
    """
    sentences, labels = data
    if fault := why_sentences_run_on(sentences):
        raise StructlatError(
            f"{fault}. Give each sentence a list of its own; in raw text, end each with a stop "
            "and start the next with a capital, or put a blank line between them"
        )
    found = set(chain.from_iterable(labels)) - {UNKNOWN}
    if found.isdisjoint(learned) and (fault := why_nothing_to_learn(found, len(sentences.tokens))):
        raise StructlatError(fault)
    words = (token for token in sentences.tokens[:_SAMPLE_TOKENS] if isinstance(token, str))
    first_labels = islice(chain.from_iterable(labels), _SAMPLE_TOKENS)
    if are_typed_chunk_tags(words) and not are_typed_chunk_tags(first_labels):
        raise StructlatError("the tokens are chunk tags: give the sentences first, then the labels")
    return data
