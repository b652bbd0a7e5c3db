"""Where an annotation and a held-out model disagree, and how much each such place is suspected."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from structlat.chunk_tags import Chunk, chunks_of
from structlat.ragged import Ints
from structlat.tagging.partial_labels import Reference, is_partial
from structlat.tagging.proofreading.held_out import JudgedSentence

# Suspicion is in nats. These were chosen with planted mistakes, as docs/results.md describes.
_ANNOTATED_SO_ELSEWHERE = -7.0  # a slip is seldom made twice in the same way
_SUGGESTED_SO_ELSEWHERE = 3.0
_ONLY_THE_LABEL = 1.0  # the model and the annotator at least agree on what the name is
_SEVERAL_CHANGES = -2.0  # a slip changes one thing, so these are more often the model's fault
_LEAST_PROBABILITY = 1e-12

_OUTSIDE, _NOT_KNOWN = -2, -4  # even, like the codes of the tokens that open a chunk


class Disagreement(NamedTuple):
    """Chunks that overlap each other. Their offsets count the tokens of their sentence."""

    sentence: int
    start: int
    end: int
    annotated: list[Chunk]
    suggested: list[Chunk]
    probability: float

    @property
    def kind(self) -> str:
        if not (self.annotated and self.suggested):
            return "spurious span" if self.annotated else "missed span"
        same_places = [c[1:] for c in self.annotated] == [c[1:] for c in self.suggested]
        return "wrong label" if same_places else "wrong edges"

    @property
    def is_one_change(self) -> bool:
        both = self.annotated + self.suggested
        keeps_label = len({label for label, _, _ in both}) == 1
        return len(both) <= 2 and (keeps_label or self.kind == "wrong label")


def marked_chunks(labels: Sequence[Reference], are_chunk_tags: bool) -> list[Chunk]:
    """Return the chunks that the known labels mark. A plain label is a chunk of one token."""
    if are_chunk_tags:
        return chunks_of(["O" if is_partial(label) else str(label) for label in labels])
    return [(str(label), n, n + 1) for n, label in enumerate(labels) if not is_partial(label)]


def find_disagreements(
    labels: list[Reference], judged: JudgedSentence, are_chunk_tags: bool
) -> Iterator[Disagreement]:
    annotated = set(marked_chunks(labels, are_chunk_tags))
    runs: list[list[Chunk]] = []
    end = 0
    differing = annotated.symmetric_difference(marked_chunks(judged.predicted, are_chunk_tags))
    for chunk in sorted(differing, key=lambda chunk: chunk[1:]):
        if chunk[1] >= end:
            runs.append([])
        runs[-1].append(chunk)
        end = max(end, chunk[2])
    margin = int(are_chunk_tags)  # a chunk may go on into a neighbour whose label is not known
    for run in runs:
        start, end = run[0][1], max(chunk[2] for chunk in run)
        if any(map(is_partial, labels[max(start - margin, 0) : end + margin])):
            continue
        # A product over the tokens, or their lowest, would put every long name first.
        disputed = [n for n in range(start, end) if labels[n] != judged.predicted[n]]
        probability = float(judged.probabilities[disputed or slice(start, end)].max())
        sides = [c for c in run if c in annotated], [c for c in run if c not in annotated]
        yield Disagreement(judged.number, start, end, *sides, probability)


class Concordance:
    """How the same words are annotated in the other sentences of a corpus."""

    def __init__(
        self,
        words: list[list[str]],
        labels: list[list[Reference]],
        copy_of: Ints,
        are_chunk_tags: bool,
    ) -> None:
        numbers: dict[str, int] = {}
        flat = [numbers.setdefault(word, len(numbers)) for word in chain.from_iterable(words)]
        self._words, self._copy_of = np.array(flat, np.int64), copy_of
        lengths = np.array(list(map(len, words)))
        self._ends = lengths.cumsum()
        self._starts = self._ends - lengths
        self._sentence_of = np.arange(len(words)).repeat(lengths)
        self._counts = np.bincount(self._words)
        self._places = np.split(self._words.argsort(kind="stable"), self._counts.cumsum()[:-1])
        self._types: dict[str, int] = {}
        codes = [self._encode(marked_chunks(row, are_chunk_tags), len(row)) for row in labels]
        self._codes = np.concatenate([*codes, [_OUTSIDE]])
        self._codes[:-1][list(map(is_partial, chain.from_iterable(labels)))] = _NOT_KNOWN

    def _encode(self, chunks: list[Chunk], length: int) -> Ints:
        """Give each token twice its chunk's type, and one more if it continues that chunk."""
        codes = np.full(length, _OUTSIDE)
        for label, start, end in chunks:
            codes[start:end] = 2 * self._types.setdefault(label, len(self._types))
            codes[start + 1 : end] += 1
        return codes

    def count_support(self, place: Disagreement) -> tuple[int, int]:
        """Count the sentences that mark these words as annotated here, and as suggested."""
        steps = np.arange(place.end - place.start)
        phrase = self._words[self._starts[place.sentence] + place.start + steps]
        rarest = int(self._counts[phrase].argmin())
        anchors = self._places[phrase[rarest]]
        starts, sentences = anchors - rarest, self._sentence_of[anchors]
        fits = (starts >= self._starts[sentences]) & (starts + len(steps) <= self._ends[sentences])
        starts = starts[fits]
        starts = starts[(self._words[starts[:, None] + steps] == phrase).all(1)]
        starts = starts[self._codes[starts + len(steps)] % 2 == 0]  # not within a longer chunk
        found = self._codes[starts[:, None] + steps]
        copies = self._copy_of[self._sentence_of[starts]]

        def marked_as(chunks: list[Chunk]) -> Ints:
            return np.unique(
                copies[(found == self._encode(chunks, place.end)[place.start :]).all(1)]
            )

        # This sentence supports its own annotation, and so do any copies that repeat the slip.
        return len(marked_as(place.annotated)) - 1, len(marked_as(place.suggested))


def suspicion(place: Disagreement, concordance: Concordance) -> float:
    as_annotated, as_suggested = concordance.count_support(place)
    return (
        -math.log(max(place.probability, _LEAST_PROBABILITY))
        + _ANNOTATED_SO_ELSEWHERE * (as_annotated > 0)
        + _SUGGESTED_SO_ELSEWHERE * (as_suggested > 0)
        + math.log1p(as_suggested)
        + _ONLY_THE_LABEL * (place.kind == "wrong label")
        + _SEVERAL_CHANGES * (not place.is_one_change)
    )
