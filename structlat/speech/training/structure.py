"""The recogniser's structure: frames to tokens, with boundaries, sub-states and variants latent.

The weights are a row for each pdf, then the weight of the GMMs' score, then the graph weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structlat.kernels.trellis import Trellis
from structlat.losses import Function, LabelLoss, SequenceLoss
from structlat.ragged import Array, Floats, Ints, Ragged
from structlat.search import paths
from structlat.search.k_best import Example, Judge, KBestLists
from structlat.search.singles import SingleAnswer, Singles
from structlat.search.structure import Noise, perturbed
from structlat.speech.acoustic.hmm import HmmGraph
from structlat.speech.acoustic.model import AcousticModel

_NEGLIGIBLE = 1e-4  # differences of posteriors below this give no gradient

# Between strings of tokens or, if a LabelLoss, between the phones of frames.
SpeechLoss = SequenceLoss | Function | LabelLoss


class SpeechExample(NamedTuple):
    frames: Floats  # after LDA
    tokens: Sequence[str]
    phones: Ints | None = None  # of each frame in a first alignment, for a `LabelLoss`
    name: str = ""  # of its recording


class _Counts(NamedTuple):
    """An answer's parts."""

    pdfs: Floats  # (frames, pdfs)
    graph_weights: Floats


@dataclass(frozen=True)
class SpeechStructure:
    model: AcousticModel  # whose own weights are not used
    examples: Sequence[SpeechExample]
    loss: SpeechLoss

    @property
    def dimension(self) -> int:
        return self.model.dimension

    @property
    def size(self) -> int:
        return len(self.examples)

    @cached_property
    def pdf_costs(self) -> Floats:
        """The cost of a frame, as an array (phone that it should have, pdf that it has)."""
        assert isinstance(self.loss, LabelLoss)
        return self.loss.matrix(self.model.hmm.phones).repeat(self.model.hmm.substates, 1)

    @cached_property
    def judge(self) -> Judge:
        assert isinstance(self.loss, Function)
        examples = [Example(e.name, [list(e.tokens)]) for e in self.examples]
        return Judge(self.loss.function, self.loss.k, self.model.hmm.tokens, examples).calibrated()

    def loss_limits(self) -> Ints:
        return np.array([max(len(example.tokens), 1) for example in self.examples])

    def extents(self) -> tuple[Floats, Floats]:
        zeros = np.zeros(self.dimension, np.float32)
        norms, log_sizes = [], []
        for index, example in enumerate(self.examples):
            expanded, gmm_scores = self.model.frame_features(example.frames)
            # Each arc has at most three graph weights, and the end has one.
            by_frame = np.linalg.norm(expanded, axis=1) + np.abs(gmm_scores).max(1) + 3
            norms.append(by_frame.sum() + 1)
            # At zero weights the log-partition counts the paths.
            log_sizes.append(max(ScoredUtterance(self, index, zeros).total(False).score, 0))
        return np.array(norms), np.array(log_sizes)

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> Singles:
        weights = perturbed(weights, noise)
        return Singles([ScoredUtterance(self, i, weights) for i in examples])


class ScoredUtterance:
    def __init__(self, data: SpeechStructure, index: int, weights: Floats) -> None:
        self._data, self._index, self._example = data, index, data.examples[index]
        self._hmm = data.model.hmm
        self._tokens = self._hmm.number_tokens(self._example.tokens)
        self._features = data.model.frame_features(self._example.frames)
        self._emission = self._features.emission(weights)
        self._graph_weights = weights[-self._hmm.num_graph_weights :].copy()

    def _trellis(self, graph: HmmGraph, extra: Floats | float = 0.0) -> Trellis:
        return graph.weighted(self._graph_weights).trellis(self._emission + extra)

    def _constrained(self) -> tuple[HmmGraph, Trellis]:
        """Return the paths that have no loss."""
        hmm, tokens, phones = self._hmm, self._tokens, self._example.phones
        if isinstance(self._data.loss, LabelLoss):
            assert phones is not None
            is_right = np.arange(hmm.num_pdfs) // hmm.substates == phones[:, None]
            graph = hmm.decoding_graph
            return graph, self._trellis(graph, np.where(is_right, 0, -np.inf))
        if len(hmm.tokens) not in tokens:
            graph = hmm.reference_graph(tokens)
            return graph, self._trellis(graph)
        graph = hmm.reference_graph([])  # no path writes a token that the model lacks
        trellis = self._trellis(graph)
        return graph, trellis._replace(final=trellis.final - np.inf)

    def _answer(
        self, graph: HmmGraph, arcs: Ints, score: float, loss: float, gap: float = 0.0
    ) -> SingleAnswer:
        if score == -np.inf:
            return SingleAnswer(score, 0.0, None)
        pdfs = np.zeros(self._emission.shape, np.float32)
        pdfs[np.arange(len(arcs)), graph.graph.column[arcs]] = 1
        last_state = graph.graph.target[arcs[-1]] if len(arcs) else 0
        used = np.append(graph.arc_weights[arcs], graph.final_weights[last_state])
        return SingleAnswer(score, loss, _Counts(pdfs, self._count_weights(used)), gap)

    def _count_weights(self, indices: Ints, amounts: Floats | None = None) -> Array:
        """The indices are shifted by one, so that NO_WEIGHT falls in a bin that is dropped."""
        return np.bincount(indices + 1, amounts, len(self._graph_weights) + 1)[1:]

    def best(self, scale: float) -> SingleAnswer:
        graph, task_loss = self._hmm.decoding_graph, self._data.loss
        if isinstance(task_loss, Function):
            return self._best_of_list(scale)
        if isinstance(task_loss, SequenceLoss):
            reference = paths.terminated(Ragged.of([self._tokens]))
            found = task_loss._search(self._trellis(graph), reference, scale, paths.SEARCH_BUDGET)
            gap = 0.0 if found.gaps is None else found.gaps[0]
            return self._answer(graph, found.parts, found.scores[0], found.losses[0], gap)
        costs = self._data.pdf_costs[self._example.phones]
        arcs, [objective] = paths.best_paths(self._trellis(graph, scale * costs))
        loss = costs[np.arange(len(arcs)), graph.graph.column[arcs]].sum()
        return self._answer(graph, arcs, objective - scale * loss, float(loss))

    @cached_property
    def _k_best_list(self) -> KBestLists:
        trellis = self._trellis(self._hmm.decoding_graph)
        return KBestLists(self._data.judge, trellis, np.array([self._index]))

    def _best_of_list(self, scale: float) -> SingleAnswer:
        [score], [loss], arcs, gaps, ratios = self._k_best_list.best(scale)
        assert gaps is not None and ratios is not None
        found = self._answer(self._hmm.decoding_graph, arcs, score, loss)
        if scale < 0 and (given := self.best_given()).score > score + scale * loss:
            found = given
        return found._replace(gap=gaps[0], reported=ratios[0, 0])

    def best_given(self) -> SingleAnswer:
        graph, trellis = self._constrained()
        arcs, [score] = paths.best_paths(trellis)
        return self._answer(graph, arcs, score, 0.0)

    def total(self, given: bool) -> SingleAnswer:
        graph = self._hmm.decoding_graph
        graph, trellis = self._constrained() if given else (graph, self._trellis(graph))
        marginals = paths.marginals(trellis)
        counts = self._count_weights(
            np.append(graph.arc_weights, graph.final_weights),
            np.append(marginals.arcs.repeat(graph.arc_weights.shape[1]), marginals.finals),
        )
        pdfs = marginals.columns.astype(np.float32)
        return SingleAnswer(marginals.log_totals[0], 0.0, _Counts(pdfs, counts))

    def difference(self, up: _Counts, down: _Counts) -> tuple[Ints, Floats]:
        expanded, gmm_scores = self._features
        change, width = up.pdfs - down.pdfs, expanded.shape[1]
        changed = np.abs(change) > _NEGLIGIBLE
        frames, pdfs = np.flatnonzero(changed.any(1)), np.flatnonzero(changed.any(0))
        rows = change[np.ix_(frames, pdfs)].T @ expanded[frames]
        rest = np.append((change * gmm_scores).sum(), up.graph_weights - down.graph_weights)
        nonzero = np.flatnonzero(rest)
        row_indices = pdfs[:, None] * width + np.arange(width)
        indices = np.append(row_indices, self._data.dimension - len(rest) + nonzero)
        return indices, np.append(rows, rest[nonzero].astype(np.float32))

    def touched(self) -> Ints:
        return np.arange(self._data.dimension)
