"""The searches of a chain under each kind of loss, wherever its scores come from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from structlat.kernels.chunks import ReferenceChunks
from structlat.kernels.trellis import Trellis
from structlat.losses import ChunkF, Function, LabelLoss, SequenceLoss
from structlat.ragged import Floats, Ints, Ragged
from structlat.search import paths
from structlat.search.chain import Transitions, padded, path_sums
from structlat.search.k_best import Example, Judge, KBestLists, or_reference
from structlat.search.structure import Answer
from structlat.tagging.chunk_search import ChunkSearch
from structlat.tagging.label_states import LabelStates
from structlat.tagging.partial_labels import Reference, allowed_by, completed, is_partial

ChainLoss = LabelLoss | SequenceLoss | ChunkF | Function


@dataclass(frozen=True)
class ChainReferences:
    """The labels of a data set, and the loss against them."""

    label_states: LabelStates
    gold: Ragged  # each sentence's labels, as indices of `references`
    loss: ChainLoss
    other_references: tuple[Reference, ...] = ()  # partial labels, and those that the model lacks
    f_level: float = 0.5  # for `ChunkF`: the F that the model is expected to reach
    token_share: float = 0.0  # for `ChunkF`: the share of Hamming loss in the search
    example_name: str = "sentence"  # for messages, as is the next
    first_example: int = 0
    dtype: type[np.floating] = np.float32  # of the scores

    @property
    def size(self) -> int:
        return self.gold.size

    @property
    def references(self) -> list[Reference]:
        return [*self.label_states.labels, *self.other_references]

    @cached_property
    def label_costs(self) -> Floats:
        """The costs (references, predicted labels). A partial label takes its members' lowest."""
        loss, labels, numbers = self.loss, self.label_states.labels, self.label_states.numbers
        assert isinstance(loss, LabelLoss)
        costs, more_rows = loss.matrix(labels), []
        for reference in self.other_references:
            allowed = allowed_by(reference, labels)
            rows = [costs[numbers[x]] if x in numbers else loss._row(x, labels) for x in allowed]
            more_rows.append(np.min(rows, 0))
        return np.vstack([costs, *more_rows])

    @cached_property
    def state_costs(self) -> Floats:
        return padded(self.label_costs[:, self.label_states.label_of].astype(self.dtype), 0)

    @cached_property
    def state_masks(self) -> Floats:
        """For each reference, 0 at the states that it allows and -inf elsewhere."""
        allowed = self.label_states.allowed_states(self.other_references)
        return padded(np.where(allowed, 0, -np.inf).astype(self.dtype))

    @cached_property
    def chunk_search(self) -> ChunkSearch:
        return ChunkSearch(self.label_states, self.references)

    @cached_property
    def judge(self) -> Judge | None:
        """The judge of candidates, if the loss is searched over k-best lists."""
        return self._plain_judge()

    def _plain_judge(self) -> Judge | None:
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
        return replace(judge, completed=completed if has_partial else None)

    @cached_property
    def gold_states(self) -> Ints | None:
        """The references' states, where nothing about them is latent."""
        has_others = self.gold.values.max(initial=0) >= len(self.label_states.labels)
        if self.label_states.substates > 1 or has_others:
            return None
        return self.label_states.first_states(self.gold).astype(np.int32)


class ChainSearch:
    """The searches of one batch. A subclass sets the scores, and knows the features.

    An answer's parts are the state of each token or, for a sum, `ChainMarginals`.
    """

    _emission: Floats  # (tokens, states), with the states `padded`
    _transitions: Transitions

    def __init__(self, data: ChainReferences, examples: Ints) -> None:
        self._data, self._examples = data, examples
        self._positions, self.spans = data.gold.positions(examples)
        self._gold = data.gold.values[self._positions]

    @cached_property
    def trellis(self) -> Trellis:
        graph = self._transitions.graph(self._data.label_states.label_of)
        return graph.trellis(self._emission, self.spans)

    def constrained_emission(self) -> Floats:
        """Return the emissions with only the reference's states allowed."""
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
            found = loss._search(self.trellis, references, scale, paths.SEARCH_BUDGET)
            return found._replace(parts=self.trellis.column[found.parts])
        costs, emission = self._data.state_costs, self._emission
        if scale:
            emission = (costs.dtype.type(scale) * costs).take(self._gold, 0)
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
        search, share, real = data.chunk_search, data.token_share, data.dtype
        miss_cost, spurious_cost = (1 - share) * np.array(loss._chunk_costs(data.f_level))
        token_costs = np.where(data.state_masks < 0, real(share), real(0))
        if scale:
            emission = self._emission + (real(scale) * token_costs).take(self._gold, 0)
            chain = emission, self.spans, self._transitions.scores
            costs = scale * miss_cost, scale * spurious_cost
            path, objectives = search.best(*chain, reference, *costs)
        else:
            path, objectives = self._transitions.viterbi(self._emission, self.spans)
        found, missed, spurious = search.count(path, self.spans, reference)
        losses = miss_cost * missed + spurious_cost * spurious
        losses += path_sums(token_costs, self._gold, path, self.spans)
        ratios = np.column_stack(loss._ratio(found, missed, spurious))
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
