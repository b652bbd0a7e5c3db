"""The speech structure: frames to tokens, with boundaries, sub-states and variants latent.

The weights are a row for each column (a sub-state of a phone), then the weight of the mixtures'
score, then the HMM's links.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structlat.kernels.trellis import Trellis
from structlat.ragged import Array, Ragged
from structlat.structures import paths
from structlat.structures.hmm import Hmm, Network
from structlat.structures.questions import Noise, perturbed
from structlat.structures.singles import Found, Singles

_EDIT_BUDGET = 20_000
_NEGLIGIBLE = 1e-4


class Observed(NamedTuple):
    features: Array  # (frames, width)
    mixtures: Array  # (frames, columns)

    def emission(self, weights: Array) -> Array:
        size = self.features.shape[1] * self.mixtures.shape[1]
        rows = weights[:size].reshape(self.mixtures.shape[1], -1)
        return self.features @ rows.T + weights[size] * self.mixtures


class Example(NamedTuple):
    frames: Array
    tokens: Array  # one that the model lacks is len(hmm.tokens)
    phones: Array | None = None  # of each frame; if given, the loss is Hamming's


class Counts(NamedTuple):
    columns: Array  # (frames, columns)
    links: Array


@dataclass(frozen=True)
class Speech:
    hmm: Hmm
    observe: Callable[[Array], Observed]
    dimension: int
    examples: Sequence[Example]

    @property
    def size(self) -> int:
        return len(self.examples)

    def loss_limits(self) -> Array:
        return np.array([max(len(example.tokens), 1) for example in self.examples])

    def extents(self) -> tuple[Array, Array]:
        # An arc has at most three links. Paths are counted as the log-partition at zero weights.
        zeros, norms, log_sizes = np.zeros(self.dimension, np.float32), [], []
        for example in self.examples:
            features, mixtures = self.observe(example.frames)
            norms.append((np.linalg.norm(features, axis=1) + np.abs(mixtures).max(1) + 3).sum() + 1)
            log_sizes.append(max(ScoredUtterance(self, example, zeros).total(False).score, 0))
        return np.array(norms), np.array(log_sizes)

    def score(self, examples: Array, weights: Array, noise: Noise | None = None) -> Singles:
        weights = perturbed(weights, noise)
        return Singles([ScoredUtterance(self, self.examples[i], weights) for i in examples])


class ScoredUtterance:
    def __init__(self, data: Speech, example: Example, weights: Array) -> None:
        self._hmm, self._example, self._dimension = data.hmm, example, data.dimension
        self._observed = data.observe(example.frames)
        self._emission = self._observed.emission(weights)
        self._links = weights[-data.hmm.link_count :].copy()

    def _trellis(self, network: Network, extra: Array | float = 0.0) -> Trellis:
        spans = np.array([0, len(self._emission)])
        return network.weighted(self._links).trellis(self._emission + extra, spans)

    @cached_property
    def _wrong(self) -> Array:
        assert self._example.phones is not None
        return np.arange(self._hmm.columns) // self._hmm.substates != self._example.phones[:, None]

    def _problem(self, given: bool) -> tuple[Network, Trellis]:
        hmm, tokens = self._hmm, self._example.tokens
        if not given:
            return hmm.loop, self._trellis(hmm.loop)
        if self._example.phones is not None:
            return hmm.loop, self._trellis(hmm.loop, np.where(self._wrong, -np.inf, 0))
        known = (tokens < len(hmm.tokens)).all()
        network = hmm.given(tokens.tolist() if known else [])
        trellis = self._trellis(network)
        return network, trellis if known else trellis._replace(final=trellis.final - np.inf)

    def _found(
        self, network: Network, arcs: Array, score: float, loss: float, gap: float = 0.0
    ) -> Found:
        if score == -np.inf:
            return Found(score, 0.0, None)
        columns = np.zeros(self._emission.shape, np.float32)
        columns[np.arange(len(arcs)), network.graph.column[arcs]] = 1
        end = network.graph.target[arcs[-1]] if len(arcs) else 0
        links = np.append(network.links[arcs], network.final_links[end]) + 1
        counts = np.bincount(links, minlength=len(self._links) + 1)[1:]
        return Found(score, loss, Counts(columns, counts), gap)

    def best(self, scale: float) -> Found:
        network = self._hmm.loop
        if self._example.phones is None:
            reference = paths.closed(Ragged.of([self._example.tokens]))
            found = paths.best_by_edit(self._trellis(network), reference, scale, _EDIT_BUDGET)
            gap = 0.0 if found.gaps is None else found.gaps[0]
            return self._found(network, found.parts, found.scores[0], found.losses[0], gap)
        arcs, [objective] = paths.best_paths(self._trellis(network, scale * self._wrong))
        loss = self._wrong[np.arange(len(arcs)), network.graph.column[arcs]].sum()
        return self._found(network, arcs, objective - scale * loss, float(loss))

    def best_given(self) -> Found:
        network, trellis = self._problem(given=True)
        arcs, [score] = paths.best_paths(trellis)
        return self._found(network, arcs, score, 0.0)

    def total(self, given: bool) -> Found:
        network, trellis = self._problem(given)
        masses = paths.marginals(trellis)
        links = np.append(network.links, network.final_links) + 1
        amounts = np.append(masses.arcs.repeat(network.links.shape[1]), masses.finals)
        counts = np.bincount(links, amounts, len(self._links) + 1)[1:]
        return Found(masses.log_totals[0], 0.0, Counts(masses.columns.astype(np.float32), counts))

    def difference(self, up: Counts, down: Counts) -> tuple[Array, Array]:
        features, mixtures = self._observed
        change, width = up.columns - down.columns, features.shape[1]
        changed = np.abs(change) > _NEGLIGIBLE
        frames, columns = np.flatnonzero(changed.any(1)), np.flatnonzero(changed.any(0))
        rows = change[np.ix_(frames, columns)].T @ features[frames]
        rest = np.append((change * mixtures).sum(), up.links - down.links)
        used = np.flatnonzero(rest)
        indices = np.append(
            columns[:, None] * width + np.arange(width), self._dimension - len(rest) + used
        )
        return indices, np.append(rows, rest[used].astype(np.float32))

    def touched(self) -> Array:
        return np.arange(self._dimension)
