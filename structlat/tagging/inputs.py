"""From what a caller passes to a tagger's sentences, labels and encoder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from structlat import registry
from structlat.arguments import as_iterator, as_list
from structlat.errors import StructlatError
from structlat.io.spans.documents import Document
from structlat.io.spans.span_records import Record, as_documents
from structlat.io.tags.column_checks import (
    are_typed_chunk_tags,
    why_nothing_to_learn,
    why_sentences_run_on,
)
from structlat.io.tags.sentences import Sentences, Token, token_width
from structlat.io.text import PathLike, read_lines
from structlat.metrics.spans import SpanLike
from structlat.tagging.combined_encoder import STRINGS, WORD, CombinedEncoder, Part, leading_strings
from structlat.tagging.encoders import Encoder, Features
from structlat.tagging.gazetteers import Gazetteer, GazetteerEncoder
from structlat.tagging.partial_labels import UNKNOWN, GivenLabel, Label, Reference, as_references
from structlat.tagging.pretrained import PretrainedEncoder, Source
from structlat.tagging.span_labels import tagged_sentences
from structlat.tagging.template_encoder import TemplateEncoder
from structlat.tagging.templates import is_template_text, parse_templates
from structlat.tagging.tokenizer import Tokenizer

DocumentLike = Document | Record | tuple[str, object]  # the last is a text and its spans
SentencesLike = Iterable[Iterable[Token]]
LabelsLike = Iterable[Iterable[GivenLabel]]
SpansLike = Sequence[Sequence[SpanLike]]
Pairs = Iterable[tuple[Iterable[Token], Iterable[GivenLabel]]]  # a sentence with its labels

_SHARD_TOKENS = 100_000
_SAMPLE_TOKENS = 200


class LabelledSentences(NamedTuple):
    sentences: Sentences
    labels: list[list[Reference]]

    @classmethod
    def of(
        cls,
        sentences: SentencesLike | Pairs,
        labels: LabelsLike | None,
        unknown_label: Label | None = None,
        first: int = 0,
    ) -> "LabelledSentences":
        """Checked to agree. `first` is the number of the first sentence, for messages."""
        if labels is None:
            pairs = list(_pairs(sentences, None))
            sentences, labels = [tokens for tokens, _ in pairs], [tags for _, tags in pairs]
        checked = Sentences.of(sentences)  # type: ignore[arg-type]
        rows = one_for_each_token(labels, checked.lengths.tolist(), first)
        return cls(checked, as_references(rows, unknown_label, first))


def as_corpus(part: LabelledSentences) -> LabelledSentences:
    """Return the sentences, unless they cannot be what the caller meant to train on."""
    sentences, labels = part
    if fault := why_sentences_run_on(sentences):
        raise StructlatError(
            f"{fault}. Give each sentence a list of its own; in raw text, end each with a stop "
            "and start the next with a capital, or put a blank line between them"
        )
    if fault := why_nothing_to_learn(_two_known(labels), len(sentences.tokens)):
        raise StructlatError(fault)
    words = (token for token in sentences.tokens[:_SAMPLE_TOKENS] if isinstance(token, str))
    first_labels = islice(chain.from_iterable(labels), _SAMPLE_TOKENS)
    if are_typed_chunk_tags(words) and not are_typed_chunk_tags(first_labels):
        raise StructlatError("the tokens are chunk tags: give the sentences first, then the labels")
    return part


def _two_known(labels: list[list[Reference]]) -> set[Reference]:
    """Return the first two distinct labels, which mostly takes no more than one sentence."""
    found = set[Reference]()
    for row in labels:
        if len(found := found.union(row) - {UNKNOWN}) > 1:
            break
    return found


def dev_sentences(
    dev: Sequence[object], tokenizer: Tokenizer | None, unknown_label: Label | None
) -> LabelledSentences:
    """From documents, or from a pair as `fit` takes its first two arguments."""
    dev = as_list(dev, "dev documents, or a pair (sentences, labels)")
    documents = as_documents(dev) if len(dev) != 2 else as_documents(*dev) or as_documents(dev)
    pair = dev if documents is None else tagged_sentences(documents, tokenizer)[:2]
    if len(pair) != 2:
        raise StructlatError("dev must be a list of documents, or a pair (sentences, labels)")
    return as_corpus(LabelledSentences.of(*pair, unknown_label))  # type: ignore[call-arg]


def one_for_each_token(
    labels: Iterable[Iterable[Any]], lengths: list[int], first: int = 0
) -> list[list[Any]]:
    """The labels as lists, which must have these lengths."""
    rows = [as_list(row, "labels for each sentence") for row in as_list(labels, "lists of labels")]
    if len(rows) != len(lengths):
        raise StructlatError(f"{len(lengths)} sentences but {len(rows)} lists of labels")
    for index, (row, length) in enumerate(zip(rows, lengths, strict=True), first):
        if len(row) != length:
            raise StructlatError(f"sentence {index} has {length} tokens but {len(row)} labels")
    return rows


def _pairs(sentences: Iterable[Any], labels: LabelsLike | None) -> Iterator[tuple[Any, Any]]:
    """Each sentence with its labels. Each iterable is read once."""
    if labels is None:
        for pair in as_iterator(sentences, "sentences"):
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise StructlatError(f"give labels, or pairs (tokens, labels), not {pair!r:.60}")
            yield pair[0], pair[1]
        return
    missing = object()
    both = as_iterator(sentences, "sentences"), as_iterator(labels, "lists of labels")
    for tokens, tags in zip_longest(*both, fillvalue=missing):
        if tokens is missing:
            raise StructlatError("there are more lists of labels than sentences")
        if tags is missing:
            raise StructlatError("there are more sentences than lists of labels")
        yield tokens, tags


def in_shards(
    sentences: SentencesLike | Pairs, labels: LabelsLike | None, unknown_label: Label | None
) -> Iterator[LabelledSentences]:
    """The corpus, about _SHARD_TOKENS at a time."""
    shard_sentences: list[list[Token]] = []
    shard_labels: list[Iterable[GivenLabel]] = []
    first = token_count = 0
    for tokens, tags in _pairs(sentences, labels):
        if token_count >= _SHARD_TOKENS:
            yield LabelledSentences.of(shard_sentences, shard_labels, unknown_label, first)
            first += len(shard_sentences)
            shard_sentences, shard_labels, token_count = [], [], 0
        shard_sentences.append(as_list(tokens, "tokens for each sentence"))
        shard_labels.append(tags)
        token_count += len(shard_sentences[-1])
    last = LabelledSentences.of(shard_sentences, shard_labels, unknown_label, first)
    yield last if first else as_corpus(last)


def encoder_for(
    token: Token,
    template: PathLike | None,
    few_features: bool = False,
    gazetteers: Sequence[Gazetteer] | None = None,
    source: Source | None = None,
) -> tuple[Encoder, bool]:
    """A new encoder for tokens like this one, and whether transitions are to have weights."""
    strings, items = leading_strings(token), token if isinstance(token, tuple) else (token,)
    if (gazetteers or source) and not strings:
        raise StructlatError(
            "gazetteers and an encoder need each token's word. Put it first in a tuple, as in "
            '("Ada", {"your": "features"})'
        )
    of_words: list[Features] = []
    if gazetteers:
        of_words.append(GazetteerEncoder.of(gazetteers))
    if source:
        of_words.append(PretrainedEncoder.of(source))
    if not of_words and strings in (0, len(items)):
        return _plain_encoder(token, template, few_features)
    built_in, has_transitions = _plain_encoder(items[:strings], template, few_features)
    parts = [Part.new(built_in, STRINGS), *(Part.new(features, WORD) for features in of_words)]
    for index, item in enumerate(items[strings:], strings):
        if isinstance(item, str | tuple) or not hasattr(item, "__iter__"):
            raise StructlatError(
                f"a token's columns must be strings, not {items[strings]!r:.60}. Only dicts, "
                "lists of features and vectors may follow them"
            )
        parts.append(Part.new(_plain_encoder(item, None, few_features)[0], index))
    return CombinedEncoder.of(parts, token), has_transitions


def _plain_encoder(
    token: Token, template: PathLike | None, few_features: bool
) -> tuple[Encoder, bool]:
    if template is None:
        kinds = map(registry.resolve, registry.ENCODERS.values())
        return next(filter(None, (kind.for_token(token, few_features) for kind in kinds))), True
    columns = token_width(token)
    if not columns:
        raise StructlatError("templates need tokens that are strings or tuples of strings")
    if is_template_text(template):
        name, lines = "template", list(enumerate(template.splitlines(), 1))
    else:
        name, lines = os.fspath(template), list(read_lines(template))
    templates, identifiers, has_transitions = parse_templates(lines, name, columns)
    shared = identifiers if len(set(identifiers)) < len(templates) else None
    return TemplateEncoder(templates, columns, identifiers=shared), has_transitions
