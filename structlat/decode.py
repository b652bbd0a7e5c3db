"""Decoders for your own scores, from a neural network for instance. See docs/decoding.md.

A path y scores start[y[0]] + sum of emissions[t, y[t]] + sum of transitions[y[t - 1], y[t]] +
end[y[-1]]. -inf forbids, as does False in `allowed`, which has the shape of `emissions`.

`emissions` is (T, K) for one result. For a list of results it is a list of such arrays, or
(B, T, K) with optional `lengths`. A sequence with no legal path raises StructlatError.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from structlat.errors import StructlatError, check_count
from structlat.kernels.chain import best_segments
from structlat.limits import MOST_RESULTS, check_cells
from structlat.metrics.chunks import SCHEMES, are_chunk_tags, can_follow
from structlat.ragged import Array, Ragged
from structlat.structures import paths
from structlat.structures.graph import SILENT, Graph
from structlat.structures.links import padded
from structlat.structures.scores import ChainScores, real_array

__all__ = [
    "Path",
    "Posterior",
    "Segmentation",
    "forced_alignment",
    "k_best",
    "log_partition",
    "loss_augmented",
    "marginals",
    "semi_markov",
    "tag_constraints",
    "viterbi",
]


@dataclass(frozen=True)
class Path:
    path: Array  # (T,) labels
    score: float  # the maximum found, with any loss term
    loss: float = 0.0
    exact: bool = True  # whether it is proven that nothing scores higher
    gap: float = 0.0  # if not, how much higher the optimum can be


@dataclass(frozen=True)
class Posterior:
    log_partition: float
    labels: Array  # (T, K): the probability of each label at each step
    transitions: Array  # (K, K): expected counts


@dataclass(frozen=True)
class Segmentation:
    segments: list[tuple[int, int, int]]  # (start, stop, label)
    score: float

    @property
    def path(self) -> Array:
        return np.array(
            [k for start, stop, k in self.segments for _ in range(start, stop)], np.int32
        )


def viterbi(
    emissions: Any,
    transitions: Any,
    *,
    start: Any = None,
    end: Any = None,
    allowed: Any = None,
    lengths: Any = None,
) -> Any:
    """The best Path."""
    given = ChainScores(emissions, transitions, start, end, allowed, lengths)
    path, scores = given.links.best(given.emission, given.spans)
    found = given.split(path)
    return given.results(scores, lambda i: Path(found[i], float(scores[i])))


def loss_augmented(
    emissions: Any,
    transitions: Any,
    reference: Any,
    loss: Any = "hamming",
    scale: float = 1.0,
    *,
    budget: int = 200_000,
    start: Any = None,
    end: Any = None,
    allowed: Any = None,
    lengths: Any = None,
) -> Any:
    """The Path that maximises score + scale * loss, for a scale of either sign.

    `loss` is "hamming"; a (K, K) matrix of costs [reference label, path label]; or "edit", the
    distance from the reference to the path with repeated labels merged. Edit distance with a
    positive scale is searched by A*, which gives up after `budget` nodes with `exact` False.
    """
    given = ChainScores(emissions, transitions, start, end, allowed, lengths)
    if not np.isfinite(scale):
        raise StructlatError(f"scale must be finite, not {scale}")
    if isinstance(loss, str) and loss not in ("hamming", "edit"):
        raise StructlatError(f"unknown loss {loss!r}: choose hamming, edit, or a cost matrix")
    if isinstance(loss, str) and loss == "edit":
        check_count("budget", budget)
        references = paths.closed(given.references(reference, stepwise=False))
        graph = given.links.graph(np.arange(given.labels), merge=True)
        trellis = graph.trellis(given.emission, given.spans)
        arcs, scores, gaps = paths.best_with_edit(trellis, references, scale, budget)
        path, losses = np.append(graph.column, 0)[arcs], paths.distances(trellis, references, arcs)
    else:
        costs = 1 - np.eye(given.labels) if isinstance(loss, str) else loss
        costs = real_array(costs, "the cost matrix", (given.labels, given.labels))
        if not np.isfinite(costs).all():
            raise StructlatError("the cost matrix must be finite")
        gold = given.references(reference, stepwise=True).values
        extra = padded((scale * costs).astype(given.emission.dtype), 0)
        path, scores = given.links.best(given.emission + extra[gold], given.spans)
        losses, gaps = Ragged(costs[gold, path], given.spans).sums(), np.zeros(len(scores))
    found = given.split(path.astype(np.int32))
    return given.results(
        scores,
        lambda i: Path(found[i], float(scores[i]), float(losses[i]), not gaps[i], float(gaps[i])),
    )


def forced_alignment(
    emissions: Any,
    transitions: Any,
    reference: Any,
    *,
    start: Any = None,
    end: Any = None,
    allowed: Any = None,
    lengths: Any = None,
) -> Any:
    """The best Segmentation that gives each reference label, in order, one or more steps."""
    given = ChainScores(emissions, transitions, start, end, allowed, lengths)
    links, references = given.links.scores, given.references(reference, stepwise=False)
    found = []
    for index, emission in enumerate(given.split(given.emission)):
        labels = references.row(index)
        # State n has spent a step or more on n labels. Even arcs move on, and odd ones stay.
        arc = np.arange(2 * len(labels))
        source, target = (arc + 1) // 2, arc // 2 + 1
        column, final = labels[target - 1], np.full(len(labels) + 1, -np.inf)
        final[-1] = links[-1, labels[-1]] if len(labels) else 0
        weight = links[np.append(-2, labels)[source], column]
        graph = Graph(source, target, column, np.full(len(arc), SILENT), weight, final)
        arcs, [score] = paths.best_paths(graph.trellis(emission, np.array([0, len(emission)])))
        edges = [*np.flatnonzero(arcs % 2 == 0).tolist(), len(emission)]
        found.append(
            Segmentation(list(zip(edges, edges[1:], labels.tolist(), strict=False)), float(score))
        )
    return given.results(np.array([item.score for item in found]), found.__getitem__)


def k_best(
    emissions: Any,
    transitions: Any,
    k: int,
    *,
    merge: bool = False,
    start: Any = None,
    end: Any = None,
    allowed: Any = None,
    lengths: Any = None,
) -> Any:
    """A list of the best Paths, at most k. With `merge`, they differ once repeats are merged."""
    check_count("k", k, 1, MOST_RESULTS)
    given = ChainScores(emissions, transitions, start, end, allowed, lengths)
    trellis = given.links.graph(np.arange(given.labels), merge).trellis(given.emission, given.spans)
    found = [
        [
            Path(trellis.column[arcs], float(score))
            for arcs, score in zip(*paths.k_best(trellis, index, k), strict=True)
        ]
        for index in range(len(given.spans) - 1)
    ]
    return given.results(np.array([0 if item else -np.inf for item in found]), found.__getitem__)


def log_partition(
    emissions: Any,
    transitions: Any,
    *,
    start: Any = None,
    end: Any = None,
    allowed: Any = None,
    lengths: Any = None,
) -> Any:
    """The log of the sum of exp(score) over all paths."""
    given = ChainScores(emissions, transitions, start, end, allowed, lengths)
    totals = given.links.marginals(given.emission, given.spans).log_totals
    return given.results(totals, lambda i: float(totals[i]))


def marginals(
    emissions: Any,
    transitions: Any,
    *,
    start: Any = None,
    end: Any = None,
    allowed: Any = None,
    lengths: Any = None,
) -> Any:
    """The Posterior: the log-partition, and its gradients by emissions and transitions."""
    given = ChainScores(emissions, transitions, start, end, allowed, lengths)
    totals, states, links = given.links.marginals(given.emission, given.spans, links=True)
    found = given.split(states)
    return given.results(totals, lambda i: Posterior(float(totals[i]), found[i], links[i, :-2]))


def semi_markov(segments: Any, transitions: Any = None) -> Any:
    """The best Segmentation, where `segments[s, d, k]` scores label k on the steps s to s + d.

    `segments` is (T, D, K), or a list of such arrays. Entries that pass the end are not read.
    """
    if (
        np.ndim(segments[0] if len(segments) and isinstance(segments, list) else 0) == 3
        or getattr(segments, "ndim", 0) == 4
    ):
        return [semi_markov(item, transitions) for item in segments]
    scores = np.ascontiguousarray(real_array(segments, "segments", (None, None, None)), np.float64)
    steps, _, labels = scores.shape
    links = np.zeros((labels, labels)) if transitions is None else transitions
    links = np.ascontiguousarray(real_array(links, "transitions", (labels, labels)), np.float64)
    check_cells(steps * labels, "steps times labels")
    values, choices = np.empty((2, steps + 1, labels)), np.zeros((2, steps + 1, labels), np.int32)
    best_segments(scores, links, values, choices)
    if not steps:
        return Segmentation([], 0.0)
    score = values[0, steps].max(initial=-np.inf)
    if score == -np.inf:
        raise StructlatError("the sequence has no legal segmentation")
    found, stop, label = [], steps, int(values[0, steps].argmax())
    while stop:
        first = stop - int(choices[0, stop, label])
        found.append((first, stop, label))
        stop, label = first, int(choices[1, first, label])
    return Segmentation(found[::-1], float(score))


def tag_constraints(tags: Sequence[str], scheme: str = "iob2") -> tuple[Array, Array, Array]:
    """Transition, start and end scores to add to your own: -inf where chunk tags are illegal."""
    if scheme not in SCHEMES or not are_chunk_tags(tags):
        raise StructlatError(
            f"expected chunk tags such as B-PER, and a scheme of {', '.join(SCHEMES)}"
        )
    legal = [
        [can_follow(scheme, before, after) for after in [*tags, "O"]] for before in [*tags, "O"]
    ]
    scores = np.where(legal, 0.0, -np.inf)
    return scores[:-1, :-1], scores[-1, :-1], scores[:-1, -1]
