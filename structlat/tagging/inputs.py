"""From what a caller passes to a tagger's sentences, labels and encoder."""

import os
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from structlat import registry
from structlat.arguments import as_iterator, as_list
from structlat.errors import StructlatError
from structlat.io.sentences import Sentences, Token, token_width
from structlat.io.text import PathLike, read_lines
from structlat.tagging.encoders import Encoder
from structlat.tagging.partial_labels import GivenLabel, Label, Reference, as_references
from structlat.tagging.template_encoder import TemplateEncoder
from structlat.tagging.templates import parse_templates

SentencesLike = Iterable[Iterable[Token]]
LabelsLike = Iterable[Iterable[GivenLabel]]
Pairs = Iterable[tuple[Iterable[Token], Iterable[GivenLabel]]]  # a sentence with its labels

_SHARD_TOKENS = 100_000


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
    yield LabelledSentences.of(shard_sentences, shard_labels, unknown_label, first)


def encoder_for(
    token: Token, template: PathLike | None, few_features: bool = False
) -> tuple[Encoder, bool]:
    """A new encoder for tokens like this one, and whether transitions are to have weights."""
    if template is None:
        kinds = map(registry.resolve, registry.ENCODERS.values())
        return next(filter(None, (kind.for_token(token, few_features) for kind in kinds))), True
    columns = token_width(token)
    if not columns:
        raise StructlatError("templates need tokens that are strings or tuples of strings")
    if isinstance(template, str) and ("%x" in template or "\n" in template):
        name, lines = "template", list(enumerate(template.splitlines(), 1))
    else:
        name, lines = os.fspath(template), list(read_lines(template))
    templates, identifiers, has_transitions = parse_templates(lines, name, columns)
    shared = identifiers if len(set(identifiers)) < len(templates) else None
    return TemplateEncoder(templates, columns, identifiers=shared), has_transitions
