"""Proofreading, from the arguments of `Tagger.fit` to a list in the caller's own offsets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, islice
from typing import cast

import numpy as np

from structlat.arguments import check_count
from structlat.chunk_tags import Chunk
from structlat.io.spans.documents import Document, Span, spans_in
from structlat.io.spans.given_documents import as_documents
from structlat.io.tags.sentences import Token
from structlat.ragged import Ints
from structlat.tagging.inputs import CorpusLike, TargetsLike
from structlat.tagging.options import TaggerOptions
from structlat.tagging.proofreading.disagreements import (
    Concordance,
    Disagreement,
    find_disagreements,
    suspicion,
)
from structlat.tagging.proofreading.held_out import deal_sentences, judge_sentences
from structlat.tagging.raw_text.span_labels import tag_documents, tokenizer_for
from structlat.tagging.raw_text.tokenizer import Tokenizer
from structlat.tagging.training.corpus import read_corpus
from structlat.tagging.training.mending import choose_scheme, mend_tags
from structlat.values.doubted_annotation import DoubtedAnnotation


def proofread(
    options: TaggerOptions, sentences: CorpusLike, labels: TargetsLike, count: int, folds: int
) -> list[DoubtedAnnotation]:
    check_count("count", count)
    check_count("folds", folds, 2)
    if (documents := as_documents(sentences, labels)) is None:
        return list(islice(_rank_annotations(options, sentences, labels, folds), count))
    tokenizer = tokenizer_for(documents)
    words, [tags], _ = tag_documents(documents, tokenizer, most_layers=1)
    in_sentences = _rank_annotations(options, words, tags, folds)
    listed = islice(_in_documents(in_sentences, words, documents, tokenizer), count)
    positions = _positions_of(documents, cast(Sequence[object], sentences))
    return [replace(doubt, index=positions[doubt.index]) for doubt in listed]


def _rank_annotations(
    options: TaggerOptions, sentences: CorpusLike, labels: TargetsLike, folds: int
) -> Iterator[DoubtedAnnotation]:
    """Yield every disagreement, worst first, with offsets that count its sentence's tokens."""
    corpus = read_corpus(sentences, labels, options.unknown_label, None)
    [(tokens, given)] = corpus.shards
    # Settled once, so that the folds agree and any warning names a sentence of the whole corpus.
    scheme = choose_scheme(options.scheme, corpus.bigrams)
    tags, are_chunks = list(mend_tags(iter(given), scheme, corpus.bigrams, set())), bool(scheme)
    words = [list(map(_word_of, sentence)) for sentence in tokens]
    numbers: dict[str, int] = {}
    copy_of = np.array([numbers.setdefault("".join(w).casefold(), len(numbers)) for w in words])

    fold_of = deal_sentences(copy_of, tags, folds)
    judged = judge_sentences(replace(options, scheme=scheme), tokens, tags, fold_of)
    places = [p for one in judged for p in find_disagreements(tags[one.number], one, are_chunks)]
    concordance = Concordance(words, tags, copy_of, are_chunks)
    places.sort(key=lambda place: (-suspicion(place, concordance), place.sentence, place.start))
    return (_describe(place, words[place.sentence], are_chunks) for place in places)


def _word_of(token: Token) -> str:
    """Return the token's word. Features and vectors have none, and stand for themselves."""
    first = token[0] if isinstance(token, tuple) and token else token
    return first if isinstance(first, str) else repr(token)


def _describe(place: Disagreement, words: list[str], are_chunks: bool) -> DoubtedAnnotation:
    def as_spans(chunks: list[Chunk]) -> list[Span]:
        return [Span(start, end, label, " ".join(words[start:end])) for label, start, end in chunks]

    return DoubtedAnnotation(
        place.sentence,
        place.kind if are_chunks else "wrong tag",
        place.start,
        place.end,
        " ".join(words[place.start : place.end]),
        as_spans(place.annotated),
        as_spans(place.suggested),
        place.probability,
    )


def _in_documents(
    doubts: Iterator[DoubtedAnnotation],
    sentences: list[list[str]],
    documents: list[Document],
    tokenizer: Tokenizer | None,
) -> Iterator[DoubtedAnnotation]:
    """Move doubts from the sentences to the documents that those were cut from."""
    tokenise = cache(lambda text: cast(Tokenizer, tokenizer)(text))
    sizes = [len((d.tokens or tokenise(d.text)).words) for d in documents]
    document_starts = np.array([0, *accumulate(sizes)])
    sentence_starts = [0, *accumulate(map(len, sentences))]
    for doubt in doubts:
        number = int(document_starts.searchsorted(sentence_starts[doubt.index], "right")) - 1
        document, moved = documents[number], replace(doubt, index=number)
        if not document.tokens:
            first = sentence_starts[doubt.index] - document_starts[number]
            tokens = tokenise(document.text)
            moved = _in_characters(moved, document, tokens.starts[first:], tokens.ends[first:])
            # Tags cannot nest, so the model may suggest an inner span that the annotator did mark.
            if moved.suggested and set(moved.suggested) <= set(spans_in(document)):
                continue
        yield moved


def _in_characters(
    doubt: DoubtedAnnotation, document: Document, starts: Ints, ends: Ints
) -> DoubtedAnnotation:
    def place(span: Span) -> Span:
        start, end = int(starts[span.start]), int(ends[span.end - 1])
        return Span(start, end, span.label, document.text[start:end])

    def as_annotated(widened: Span) -> Span:
        """Return the annotator's own span, which may start or end inside a token."""
        inside = [
            span
            for span in spans_in(document)
            if span.label == widened.label and widened.start <= span.start < span.end <= widened.end
        ]
        return max(inside, key=lambda span: span.end - span.start, default=widened)

    whole = place(Span(doubt.start, doubt.end, ""))
    return replace(
        doubt,
        start=whole.start,
        end=whole.end,
        text=whole.text,
        annotated=[as_annotated(place(span)) for span in doubt.annotated],
        suggested=list(map(place, doubt.suggested)),
    )


def _positions_of(documents: list[Document], given: Sequence[object]) -> list[int]:
    """Return where each document was given, since records may have been left out or merged."""
    names = {document.name for document in documents}
    return [n for n, x in enumerate(given) if isinstance(x, Document) or f"document {n}" in names]
