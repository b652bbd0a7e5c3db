"""The chain structure: a label for each token, with the sub-state of each label latent."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from structlat.errors import StructlatError
from structlat.kernels import tagging as kernels
from structlat.kernels.chunks import ReferenceChunks
from structlat.kernels.tagging import Layout, Tokens
from structlat.kernels.trellis import Trellis
from structlat.limits import check_cells
from structlat.losses import ChunkF, Function, LabelLoss, SequenceLoss
from structlat.ragged import Array, Ragged
from structlat.search import paths
from structlat.search.chain import ChainMarginals, Transitions, padded, padded_width, path_sums
from structlat.search.k_best import Example, Judge, KBestLists, or_reference
from structlat.search.structure import Answer, Directions, Noise
from structlat.tagging.chunk_search import ChunkSearch
from structlat.tagging.label_states import LabelStates
from structlat.tagging.partial_labels import Reference, allowed_by, completed, is_partial

ChainLoss = LabelLoss | SequenceLoss | ChunkF | Function

_SEARCH_BUDGET = 20_000  # nodes, for a loss between whole strings
_LOWEST_LEVEL = 0.1
_NEGLIGIBLE = 1e-4  # differences of marginals below this give no gradient


@dataclass(frozen=True)
class ChainStructure:
    label_states: LabelStates
    layout: Layout
    dimension: int
    tokens: Tokens
    gold: Ragged  # each sentence's labels, as indices of `references`
    loss: ChainLoss
    has_transitions: bool = True  # whether transitions have weights
    other_references: tuple[Reference, ...] = ()  # partial labels, and those that the model lacks
    f_level: float = 0.5  # for `ChunkF`: the F that the model is expected to reach
    token_share: float = 0.0  # for `ChunkF`: the share of Hamming loss in the search
    example_name: str = "sentence"  # for messages, as is the next
    first_example: int = 0

    @property
    def size(self) -> int:
        return self.gold.size

    @property
    def references(self) -> list[Reference]:
        return [*self.label_states.labels, *self.other_references]

    @cached_property
    def label_costs(self) -> Array:
        """(references, predicted labels). A partial label costs as its kindest member does."""
        loss, labels, numbers = self.loss, self.label_states.labels, self.label_states.numbers
        assert isinstance(loss, LabelLoss)
        costs, more_rows = loss.matrix(labels), []
        for reference in self.other_references:
            allowed = allowed_by(reference, labels)
            rows = [costs[numbers[x]] if x in numbers else loss._row(x, labels) for x in allowed]
            more_rows.append(np.min(rows, 0))
        return np.vstack([costs, *more_rows])

    @cached_property
    def state_costs(self) -> Array:
        return padded(self.label_costs[:, self.label_states.label_of].astype(np.float32), 0)

    @cached_property
    def state_masks(self) -> Array:
        """For each reference, 0 at the states that it allows and -inf elsewhere."""
        allowed = self.label_states.allowed_states(self.other_references)
        return padded(np.where(allowed, 0, -np.inf).astype(np.float32))

    @cached_property
    def chunk_search(self) -> ChunkSearch:
        return ChunkSearch(self.label_states, self.references)

    @cached_property
    def zero_row(self) -> Array:
        return padded(np.zeros((1, self.layout.states), np.float32))

    @cached_property
    def judge(self) -> Judge | None:
        """For a loss that is searched over k-best lists."""
        loss, has_partial = self.loss, any(map(is_partial, self.other_references))
        if isinstance(loss, SequenceLoss) and has_partial:  # its search needs plain references
            loss = Function(loss)
        if not isinstance(loss, Function):
            return None
        references = Ragged(np.array(self.references, object)[self.gold.values], self.gold.offsets)
        examples = [
            Example(f"{self.example_name} {number}", [reference])
            for number, reference in enumerate(references.lists(), self.first_example)
        ]
        judge = Judge(loss.function, loss.k, self.label_states.labels, examples)
        return replace(judge, completed=completed if has_partial else None).calibrated(
            self.label_states.is_legal
        )

    @cached_property
    def gold_states(self) -> Array | None:
        """The references' states, where nothing about them is latent."""
        has_others = self.gold.values.max(initial=0) >= len(self.label_states.labels)
        if self.label_states.substates > 1 or has_others:
            return None
        return self.label_states.first_states(self.gold).astype(np.int32)

    @cached_property
    def max_features(self) -> int:
        """Of one state at one step."""
        return int(np.diff(self.tokens.offsets).max(initial=0)) + self.tokens.vectors.shape[1] + 2

    def expecting(self, loss: float) -> "ChainStructure":
        if not isinstance(self.loss, ChunkF):
            return self
        # At a level of 0 spurious chunks would be free, and a bias for chunks would run away.
        return replace(self, f_level=max(1 - loss, _LOWEST_LEVEL))

    def loss_limits(self) -> Array:
        labels = self.label_states.labels
        largest_cost = self.loss._largest_cost(labels) if isinstance(self.loss, LabelLoss) else 1.0
        return np.maximum(self.gold.lengths, 1) * largest_cost

    def extents(self) -> tuple[Array, Array]:
        # |phi| is at most the sum over tokens of their values and of one transition, plus the end.
        offsets, attributes, values, vectors = self.tokens
        sizes = Ragged((attributes >= 0) * (np.abs(values) if len(values) else 1), offsets).sums()
        sizes += 1 + (np.linalg.norm(vectors, axis=1) if vectors.size else 0)
        norms = Ragged(sizes, self.gold.offsets).sums() + 1
        return norms, self.gold.lengths * np.log(self.layout.states)

    def score(
        self, examples: Array, weights: Array, noise: Noise | None = None
    ) -> "ScoredSentences":
        return ScoredSentences(self, examples, weights, noise)


class ScoredSentences:
    """An answer's parts are the state of each token or, for a sum, `ChainMarginals`."""

    def __init__(
        self, data: ChainStructure, examples: Array, weights: Array, noise: Noise | None
    ) -> None:
        self._data, self._examples = data, examples
        self._positions, self.spans = data.gold.positions(examples)
        self._gold = data.gold.values[self._positions]
        check_cells(len(self._gold) * padded_width(data.layout.states), "tokens times states")
        self._emission = data.zero_row.repeat(len(self._gold), 0)
        scores = data.label_states.constraints
        terms = [(weights, 1.0)] if noise is None else [(weights, 1.0), (noise.draws, noise.sigma)]
        for vector, factor in terms:
            kernels.add_emissions(
                data.layout, data.tokens, self._positions, vector, factor, self._emission
            )
            if data.has_transitions:
                scores = scores + np.float32(factor) * vector[: scores.size].reshape(scores.shape)
        self._transitions = Transitions(scores)

    def fix_labels(self, labels: Array) -> None:
        """Allow only the given label wherever it is not negative."""
        self._emission[labels >= 0] += self._data.state_masks[labels[labels >= 0]]

    @cached_property
    def trellis(self) -> Trellis:
        graph = self._transitions.graph(self._data.label_states.label_of)
        return graph.trellis(self._emission, self.spans)

    def best_labels(self) -> Array:
        """The prediction: the number of each token's label."""
        states, scores = self._transitions.viterbi(self._emission, self.spans)
        if not (scores > -np.inf).all():
            raise StructlatError("a sentence has no legal labelling that keeps its fixed labels")
        return self._data.label_states.label_of[states]

    def marginals(self, temperature: float) -> Array:
        """(tokens, states), with every score divided by the temperature."""
        transitions = Transitions(self._transitions.scores / np.float32(temperature))
        return transitions.marginals(self._emission / np.float32(temperature), self.spans).states

    def constrained_emission(self) -> Array:
        """The emissions with only the reference's states allowed."""
        emission = self._data.state_masks.take(self._gold, 0)
        emission += self._emission
        return emission

    def best(self, scale: float = 0.0) -> Answer:
        loss = self._data.loss
        if isinstance(loss, ChunkF):
            return self._best_by_chunks(loss, scale)
        if self._data.judge:
            found = self._k_best_lists.best(scale)
            found = found._replace(parts=self.trellis.column[found.parts])
            if scale < 0:
                given = self.best_given()
                found = or_reference(found, given.scores, given.parts, scale, self.spans)
            return found
        if isinstance(loss, SequenceLoss):
            references = paths.terminated(Ragged(self._gold, self.spans))
            found = loss._search(self.trellis, references, scale, _SEARCH_BUDGET)
            return found._replace(parts=self.trellis.column[found.parts])
        costs, emission = self._data.state_costs, self._emission
        if scale:
            emission = (np.float32(scale) * costs).take(self._gold, 0)
            emission += self._emission
        path, objectives = self._transitions.viterbi(emission, self.spans)
        losses = path_sums(costs, self._gold, path, self.spans)
        return Answer(objectives - scale * losses, losses, path)

    @cached_property
    def _k_best_lists(self) -> KBestLists:
        assert self._data.judge
        return KBestLists(self._data.judge, self.trellis, self._examples)

    @cached_property
    def _reference_chunks(self) -> ReferenceChunks:
        return self._data.chunk_search.reference_chunks(Ragged(self._gold, self.spans))

    def _best_by_chunks(self, loss: ChunkF, scale: float) -> Answer:
        data, reference = self._data, self._reference_chunks
        search, share = data.chunk_search, data.token_share
        missed, spurious = (1 - share) * np.array(loss._chunk_costs(data.f_level))
        token_costs = np.where(data.state_masks < 0, np.float32(share), np.float32(0))
        if scale:
            emission = self._emission + (np.float32(scale) * token_costs).take(self._gold, 0)
            chain = emission, self.spans, self._transitions.scores
            path, objectives = search.best(*chain, reference, scale * missed, scale * spurious)
        else:
            path, objectives = self._transitions.viterbi(self._emission, self.spans)
        counts = search.count(path, self.spans, reference)
        losses = missed * counts.missed + spurious * counts.spurious
        losses += path_sums(token_costs, self._gold, path, self.spans)
        ratios = np.column_stack(loss._ratio(*counts))
        return Answer(objectives - scale * losses, losses, path, ratios=ratios)

    def best_given(self) -> Answer:
        if self._data.gold_states is None:
            path, scores = self._transitions.viterbi(self.constrained_emission(), self.spans)
        else:
            path = self._data.gold_states[self._positions]
            scores = self._transitions.path_scores(path, self._emission, self.spans)
        return Answer(scores, np.zeros(len(scores)), path)

    def total(self, given: bool) -> Answer:
        emission = self.constrained_emission() if given else self._emission
        marginals = self._transitions.marginals(emission, self.spans, transitions=True)
        return Answer(marginals.log_totals, np.zeros(len(marginals.log_totals)), marginals)

    def difference(self, up: Answer, down: Answer) -> Directions:
        if isinstance(up.parts, ChainMarginals):
            states = up.parts.states - down.parts.states
            transitions = up.parts.transitions - down.parts.transitions
            return self._expected_features(_significant(states), _significant(transitions))
        data, both = self._data, np.array([up.parts, down.parts])
        differing_tokens = int(np.count_nonzero(both[0] != both[1]))
        found = self._allocate(2 * differing_tokens * (data.max_features + 1))
        kernels.path_difference(
            data.layout,
            data.tokens,
            self._positions,
            self.spans,
            both,
            data.has_transitions,
            *found,
        )
        return _trimmed(found)

    def touched(self) -> Directions:
        states = np.ones((len(self._gold), self._transitions.states))
        transitions = np.ones((len(self.spans) - 1, *self._transitions.scores.shape))
        return self._expected_features(states, transitions)

    def _expected_features(self, states: Array, transitions: Array) -> Directions:
        data, sentences = self._data, len(transitions)
        counts = (
            transitions.reshape(sentences, -1) if data.has_transitions else np.zeros((sentences, 0))
        )
        entries = np.count_nonzero(states) * data.max_features + np.count_nonzero(counts)
        found = self._allocate(int(entries))
        kernels.expected_features(
            data.layout, data.tokens, self._positions, self.spans, states, counts, *found
        )
        return _trimmed(found)

    def _allocate(self, entries: int) -> Directions:
        offsets = np.zeros(len(self.spans), np.int64)
        return Directions(offsets, np.empty(entries, np.int64), np.empty(entries, np.float32))


def _significant(differences: Array) -> Array:
    return differences * (abs(differences) > _NEGLIGIBLE)


def _trimmed(found: Directions) -> Directions:
    offsets, indices, values = found
    return Directions(offsets, indices[: offsets[-1]], values[: offsets[-1]])
