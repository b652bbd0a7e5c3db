"""Finding chunks with their confidences, by one chain or by several whose chunks may overlap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple, Protocol, Self

import numpy as np

from structlat.io.models.model_file import require
from structlat.io.tags.sentences import Sentences
from structlat.kernels.tagging import Tokens
from structlat.ragged import Floats, Ints
from structlat.search.overlaps import best_compatible
from structlat.tagging.confidence import SpanCalibration
from structlat.tagging.model import ChainModel
from structlat.tagging.structure import ScoredSentences
from structlat.values.calibration import log_odds, logistic

# How one chunk lies in another, as "inside", "same" or "crossing", between the types of the two.
Overlap = tuple[str, str, str]

LEAST_CANDIDATE = 0.03  # the probability in some layer that makes a chunk a candidate
_LEAST_LISTED = 1e-3  # a caller's low threshold brings that probability down, but only to this


class ChunkFinder(Protocol):
    @property
    def types(self) -> list[str]: ...

    def find_chunks(self, sentences: Sentences, threshold: float | None) -> tuple[Ints, Floats]:
        """Return a row (first token, one past the last, type) for each chunk, and its confidence.

        They are the best, or with a threshold all that have that confidence.
        """

    def token_confidences(self, sentences: Sentences) -> Floats:
        """Return the probability of each token's likeliest label."""


class FlatChunks(NamedTuple):
    chain: ChainModel
    calibration: SpanCalibration

    @property
    def types(self) -> list[str]:
        return self.chain.label_states.chunk_types[0]

    def find_chunks(self, sentences: Sentences, threshold: float | None) -> tuple[Ints, Floats]:
        return self.calibration.find_chunks(self.chain.score(sentences), threshold)

    def token_confidences(self, sentences: Sentences) -> Floats:
        return self.chain.score(sentences).label_marginals(self.calibration.temperature).max(1)


class Nesting(NamedTuple):
    """How the opinions of a model's layers become one set of chunks."""

    temperatures: list[float]  # of each layer
    coefficients: list[float]  # of `describe_candidates`, for the log-odds that a chunk is right
    # The confidence from which a chunk is expected to raise F. If None, only best paths count.
    threshold: float | None
    overlaps: list[Overlap]  # those that the training data had

    @classmethod
    def from_dict(cls, saved: Mapping[str, object], layers: Sequence[ChainModel]) -> Self:
        temperatures, coefficients = (np.array(saved[name], float) for name in cls._fields[:2])
        threshold, overlaps = saved["threshold"], np.array(saved["overlaps"], str).reshape(-1, 3)
        require(temperatures.shape == (len(layers),) and (temperatures > 0).all(), "nesting")
        require(
            coefficients.shape == (count_coefficients(layers),) and np.isfinite(coefficients).all(),
            "nesting",
        )
        if not (threshold is None or isinstance(threshold, float)):
            raise ValueError("bad nesting")
        return cls(
            temperatures.tolist(),
            coefficients.tolist(),
            threshold,
            list(map(tuple, overlaps.tolist())),
        )


@dataclass(frozen=True)
class NestedChunks:
    """The first layer tags the outermost chunks, the second the innermost, and others the rest.

    A chunk that overlaps no other is in every layer, so each learns from nearly all the chunks.
    """

    layers: Sequence[ChainModel]
    nesting: Nesting

    @cached_property
    def types(self) -> list[str]:
        return _list_types(self.layers)

    def _score(self, sentences: Sentences) -> list[ScoredSentences]:
        embedded: dict[int, Tokens] = {}
        return [layer.score(sentences, embedded) for layer in self.layers]

    def token_confidences(self, sentences: Sentences) -> Floats:
        pairs = zip(self._score(sentences), self.nesting.temperatures, strict=True)
        return np.min([scored.label_marginals(own).max(1) for scored, own in pairs], 0)

    def find_chunks(self, sentences: Sentences, threshold: float | None) -> tuple[Ints, Floats]:
        if threshold is not None:
            least = max(min(LEAST_CANDIDATE, threshold / 3), _LEAST_LISTED)
        else:
            least = 1.0 if self.nesting.threshold is None else LEAST_CANDIDATE
        chunks, inputs = self.describe_candidates(self._score(sentences), least)
        confidences = logistic(inputs @ self.nesting.coefficients).round(4)
        if threshold is None:
            kept = self.choose(chunks, confidences - (self.nesting.threshold or -1e-4))
        else:
            kept = np.flatnonzero(confidences >= threshold)
        kept = kept[np.lexsort([-chunks[kept, 1], chunks[kept, 0]])]  # the outer before the inner
        return chunks[kept], confidences[kept]

    def renumber(self, layer: int, chunks: Ints) -> Ints:
        """Return a layer's chunks, with their types numbered as in `types`."""
        numbers = np.searchsorted(self.types, self.layers[layer].label_states.chunk_types[0])
        return np.column_stack([chunks[:, :2], numbers[chunks[:, 2]]])

    def describe_candidates(
        self, scored: Sequence[ScoredSentences], least: float
    ) -> tuple[Ints, Floats]:
        """Return the candidate chunks, and for each the inputs of `Nesting.coefficients`.

        A candidate is on some layer's best path, or has at least the probability `least` in some
        layer. With a `least` of 1, only the best paths count.
        """
        layers = list(enumerate(zip(scored, self.nesting.temperatures, strict=True)))
        found = [self.renumber(n, own.likely_chunks(heat, least)) for n, (own, heat) in layers]
        best = [self.renumber(n, own.best_chunks()) for n, (own, _) in layers]
        chunks, which = np.unique(np.concatenate([*best, *found]), axis=0, return_inverse=True)
        chances = np.zeros((len(chunks), len(layers)))
        for n, (own, heat) in layers:
            types = self.layers[n].label_states.chunk_types[0]
            in_layer = np.array([types.index(t) if t in types else -1 for t in self.types])
            kinds = in_layer[chunks[:, 2]]
            known = np.column_stack([chunks[:, :2], kinds])[kinds >= 0]
            chances[kinds >= 0, n] = own.chunk_posteriors(known, heat)
        is_kept = (chances.max(1) >= least) & (least < 1)
        is_kept[which.ravel()[: sum(map(len, best))]] = True
        chunks, chances = chunks[is_kept], chances[is_kept]
        rivals = _weigh_neighbours(chunks, chances)
        by_type = rivals[:, :1] * (chunks[:, 2:] == np.arange(len(self.types)))
        ones = np.ones(len(chunks))
        return chunks, np.column_stack([log_odds(chances.max(1)), ones, chances, rivals, by_type])

    def choose(self, chunks: Ints, gains: Floats) -> Ints:
        """Return the places of the best set of chunks that overlap only as training's did."""
        useful, allowed = np.flatnonzero(gains > 0), set(self.nesting.overlaps)
        rows = [(start, end, self.types[kind]) for start, end, kind in chunks[useful].tolist()]
        chosen = best_compatible(
            [row[:2] for row in rows],
            gains[useful].tolist(),
            lambda first, second: describe_overlap(rows[first], rows[second]) in allowed,
        )
        return useful[chosen]


def count_coefficients(layers: Sequence[ChainModel]) -> int:
    """Count the columns of `describe_candidates`, of which three are `_weigh_neighbours`'s."""
    return 5 + len(layers) + len(_list_types(layers))


def _list_types(layers: Sequence[ChainModel]) -> list[str]:
    return sorted({name for layer in layers for name in layer.label_states.chunk_types[0]})


def _weigh_neighbours(chunks: Ints, chances: Floats) -> Floats:
    """Return how likely each chunk is to lie in another, to hold one, and to be of another type.

    The chunks are in order of their starts, and then of their ends.
    """
    found, firsts, best = np.zeros((len(chunks), 3)), np.arange(len(chunks)), chances.max(1)
    for step in count(1):
        firsts = firsts[firsts + step < len(chunks)]
        firsts = firsts[chunks[firsts + step, 0] < chunks[firsts, 1]]
        if not len(firsts):
            break
        for one, other in [(firsts, firsts + step), (firsts + step, firsts)]:
            (start, end), (its_start, its_end) = chunks[one, :2].T, chunks[other, :2].T
            is_same = (start == its_start) & (end == its_end)
            is_inside = (its_start <= start) & (end <= its_end) & ~is_same
            found[one, 0] += is_inside * chances[other, 0]
            found[other, 1] += is_inside * chances[one, 1]
            found[one, 2] += is_same * best[other]
    return found.clip(0, 1)


def describe_overlap(one: tuple[int, int, str], other: tuple[int, int, str]) -> Overlap:
    first, second = sorted([one, other], key=lambda chunk: (chunk[0], -chunk[1], chunk[2]))
    kind = "same" if first[:2] == second[:2] else "inside" if second[1] <= first[1] else "crossing"
    return second[2], kind, first[2]


def list_overlaps(chunks: Sequence[tuple[int, int, str]]) -> Iterator[Overlap]:
    still_open: list[tuple[int, int, str]] = []
    for chunk in sorted(chunks):
        still_open = [other for other in still_open if other[1] > chunk[0]]
        yield from (describe_overlap(other, chunk) for other in still_open)
        still_open.append(chunk)
