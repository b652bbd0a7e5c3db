"""The forms in which a caller may pass sentences and labels, and the checks that they agree."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, Self, cast

from structlat.arguments import as_iterator, as_list
from structlat.errors import StructlatError
from structlat.io.spans.documents import Document
from structlat.io.spans.span_records import Record
from structlat.io.tags.sentences import Sentences, Token
from structlat.metrics.spans import SpanLike
from structlat.tagging.partial_labels import GivenLabel, Label, Reference, as_references

DocumentLike = Document | Record | tuple[str, object]  # the last is a text and its spans
SentencesLike = Iterable[Iterable[Token]]
LabelsLike = Iterable[Iterable[GivenLabel]]
Pairs = Iterable[tuple[Iterable[Token], Iterable[GivenLabel]]]  # a sentence with its labels
# The first two arguments of `fit`, and its dev data.
CorpusLike = SentencesLike | Pairs | Sequence[DocumentLike]
TargetsLike = LabelsLike | Sequence[Sequence[SpanLike]] | None
DevLike = tuple[SentencesLike, TargetsLike] | Sequence[DocumentLike]


class LabelledSentences(NamedTuple):
    sentences: Sentences
    labels: list[list[Reference]]

    @classmethod
    def of(
        cls,
        sentences: CorpusLike,
        labels: TargetsLike,
        unknown_label: Label | None = None,
        first: int = 0,
    ) -> Self:
        """Check that the two agree. `first` is the number of the first sentence, for messages."""
        if labels is None:
            pairs = list(zip_with_labels(sentences, None))
            sentences, labels = [tokens for tokens, _ in pairs], [tags for _, tags in pairs]
        checked = Sentences.of(cast(SentencesLike, sentences))
        rows = as_label_rows(cast(LabelsLike, labels), checked.lengths.tolist(), first)
        return cls(checked, as_references(rows, unknown_label, first))


def as_label_rows(labels: LabelsLike, lengths: list[int], first: int = 0) -> list[list[Any]]:
    """Return the labels as lists, which must have these lengths."""
    rows = [as_list(row, "labels for each sentence") for row in as_list(labels, "lists of labels")]
    if len(rows) != len(lengths):
        raise StructlatError(f"{len(lengths)} sentences but {len(rows)} lists of labels")
    for index, (row, length) in enumerate(zip(rows, lengths, strict=True), first):
        if len(row) != length:
            raise StructlatError(f"sentence {index} has {length} tokens but {len(row)} labels")
    return rows


def zip_with_labels(sentences: CorpusLike, labels: TargetsLike) -> Iterator[Any]:
    """Yield each sentence with its labels. Each iterable is read once."""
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
