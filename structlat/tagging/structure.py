"""The chain structure: a label for each token, with the sub-state of each label latent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from structlat.chunk_tags import are_chunk_tags
from structlat.errors import StructlatError
from structlat.kernels import tagging as kernels
from structlat.kernels.chunk_posteriors import FLOOR, chunk_posteriors
from structlat.kernels.tagging import Layout, Tokens
from structlat.limits import check_cells
from structlat.losses import ChunkF, LabelLoss
from structlat.ragged import Bools, Floats, Ints, Ragged
from structlat.search import paths
from structlat.search.chain import START, ChainMarginals, Transitions, padded, padded_width
from structlat.search.k_best import Judge
from structlat.search.structure import Answer, Directions, Noise
from structlat.tagging.chain_search import ChainReferences, ChainSearch
from structlat.tagging.features.encoders import NO_VECTORS
from structlat.tagging.partial_labels import UNKNOWN, Label, Reference, allowed_by

_WIDE = 256  # from here on, a matrix product is quicker than the kernel for vectors
_NEGLIGIBLE = 1e-4  # differences of marginals below this give no gradient

_LONGEST_OFF_PATH = 30  # tokens of a chunk that the best path does not have


@dataclass(frozen=True, kw_only=True)
class ChainStructure(ChainReferences):
    layout: Layout
    dimension: int
    tokens: Tokens
    has_transitions: bool = True  # whether transitions have weights

    @cached_property
    def judge(self) -> Judge | None:
        judge = self._plain_judge()
        return judge and judge.calibrated(self.label_states.is_legal)

    @cached_property
    def zero_row(self) -> Floats:
        return padded(np.zeros((1, self.layout.states), np.float32))

    @cached_property
    def max_features(self) -> int:
        """The most features that one state can have at one token."""
        return int(np.diff(self.tokens.offsets).max(initial=0)) + self.tokens.vectors.shape[1] + 2

    def expecting(self, loss: float) -> "ChainStructure":
        if not isinstance(self.loss, ChunkF):
            return self
        return replace(self, f_level=self.loss._level_at(loss))

    def loss_limits(self) -> Floats:
        labels = self.label_states.labels
        largest_cost = self.loss._largest_cost(labels) if isinstance(self.loss, LabelLoss) else 1.0
        return np.maximum(self.gold.lengths, 1) * largest_cost

    def extents(self) -> tuple[Floats, Floats]:
        # |phi| is at most the sum over tokens of their values and of one transition, plus the end.
        offsets, attributes, values, vectors = self.tokens
        sizes = Ragged((attributes >= 0) * (np.abs(values) if len(values) else 1), offsets).sums()
        sizes += 1 + (np.linalg.norm(vectors[:], axis=1) if vectors.shape[1] else 0)
        norms = Ragged(sizes, self.gold.offsets).sums() + 1
        return norms, self.gold.lengths * np.log(self.layout.states)

    def score(
        self, examples: Ints, weights: Floats, noise: Noise | None = None
    ) -> "ScoredSentences":
        return ScoredSentences(self, examples, weights, noise)


def accumulate_emissions(
    layout: Layout,
    tokens: Tokens,
    positions: Ints,
    weights: Floats,
    factor: float,
    max_features: int,
    emission: Floats,
) -> None:
    work = np.empty((2, max_features), np.int64), np.empty((2, max_features), np.float32)
    kernels.add_emissions(layout, tokens, positions, weights, factor, *work, emission)


class ScoredSentences(ChainSearch):
    _data: ChainStructure

    def __init__(
        self,
        data: ChainStructure,
        examples: Ints,
        weights: Floats,
        noise: Noise | None,
        emission: Floats | None = None,
    ) -> None:
        """With `emission`, the tokens' scores are given, and `data` needs no features."""
        super().__init__(data, examples)
        check_cells(len(self._gold) * padded_width(data.layout.states), "tokens times states")
        self._emission = data.zero_row.repeat(len(self._gold), 0) if emission is None else emission
        self._tokens = data.tokens
        if data.tokens.vectors.shape[1]:
            self._tokens = data.tokens._replace(vectors=data.tokens.vectors[self._positions])
        scores = data.label_states.constraints
        terms = [(weights, 1.0)] if noise is None else [(weights, 1.0), (noise.draws, noise.sigma)]
        for vector, factor in terms:
            if emission is None:
                self._add_emissions(vector, factor)
            if data.has_transitions:
                scores = scores + np.float32(factor) * vector[: scores.size].reshape(scores.shape)
        self._transitions = Transitions(scores)

    def _add_emissions(self, weights: Floats, factor: float) -> None:
        self._add_to(self._emission, self._data.layout, weights, factor)

    def _add_to(self, emission: Floats, layout: Layout, weights: Floats, factor: float) -> None:
        tokens, states = self._tokens, layout.states
        if (width := tokens.vectors.shape[1]) >= _WIDE:
            rows = weights[(states + 2) * states :][: width * states].reshape(width, states)
            emission[:, :states] += np.float32(factor) * (tokens.vectors @ rows)
            tokens = tokens._replace(vectors=NO_VECTORS)
        most = self._data.max_features
        accumulate_emissions(layout, tokens, self._positions, weights, factor, most, emission)

    def fix_labels(self, fixed: Sequence[Sequence[Reference]]) -> None:
        """Allow each token only the label, or one of the labels, that `fixed` gives it."""
        allowed = {
            token: list(map(self._data.label_states.number_of, allowed_by(reference)))
            for token, reference in enumerate(chain.from_iterable(fixed))
            if reference != UNKNOWN
        }
        if allowed:
            labels = Ragged.of(allowed.values())
            masks = self._data.state_masks[labels.values]
            self._emission[list(allowed)] += np.maximum.reduceat(masks, labels.offsets[:-1])

    def best_labels(self) -> Ints:
        """Return the number of each token's predicted label."""
        states, scores = self._transitions.viterbi(self._emission, self.spans)
        if not (scores > -np.inf).all():
            raise StructlatError("a sentence has no legal labelling that keeps its fixed labels")
        return self._data.label_states.label_of[states]

    def best_labellings(self) -> list[list[Label]]:
        labels = np.array(self._data.label_states.labels, object)
        return Ragged(labels[self.best_labels()], self.spans).lists()

    def k_best_labellings(self, k: int) -> list[list[tuple[list[Label], float]]]:
        self.best_labels()  # refuses a sentence that has no labelling
        states, results = self._data.label_states, []
        label_of_state = np.array(states.labels, object)[states.label_of]
        for sentence in range(len(self.spans) - 1):
            arcs, scores = paths.k_best(self.trellis, sentence, k)
            labellings = label_of_state[self.trellis.column[arcs]].tolist()
            results.append(list(zip(labellings, scores.tolist(), strict=True)))
        return results

    def probabilities(self, temperature: float) -> list[list[dict[Label, float]]]:
        """Return `label_marginals` as a dict for each token of each sentence."""
        self.best_labels()  # refuses a sentence that has no labelling
        labels, rows = self._data.label_states.labels, self.label_marginals(temperature).tolist()
        by_token = [dict(zip(labels, row, strict=True)) for row in rows]
        return [by_token[start:end] for start, end in pairwise(self.spans.tolist())]

    def marginals(self, temperature: float) -> Floats:
        """Return probabilities (tokens, states), with every score divided by the temperature."""
        transitions = Transitions(self._transitions.scores / np.float32(temperature))
        return transitions.marginals(self._emission / np.float32(temperature), self.spans).states

    def label_marginals(self, temperature: float) -> Floats:
        """Return probabilities (tokens, labels), which sum those of each label's states."""
        states = self._data.label_states
        first_states = states.label_of.searchsorted(np.arange(len(states.labels)))
        return np.add.reduceat(self.marginals(temperature), first_states, 1)

    def best_chunks(self) -> Ints:
        """Return the predicted chunks, as `LabelStates.chunks_in` gives them."""
        path, _ = self._transitions.viterbi(self._emission, self.spans)
        return self._data.label_states.chunks_in(path, self.spans)

    def given_chunks(self) -> Ints:
        """Return the references' chunks, but none for a sentence that the model cannot label so."""
        given = self.best_given()
        chunks = self._data.label_states.chunks_in(given.parts, self.spans)
        return chunks[np.isfinite(given.scores)[self.spans.searchsorted(chunks[:, 0], "right") - 1]]

    def likely_chunks(self, temperature: float, least: float) -> Ints:
        """Return the predicted chunks, and the others that may have so much probability.

        A chunk is no likelier than its type is at any of its tokens, so only runs are tried.
        """
        names, types = self._data.label_states.chunk_types
        is_of_type = types[:, None] == range(len(names))
        is_likely = self.marginals(temperature)[:, : len(types)] @ is_of_type >= least
        ends = self.spans[1:].repeat(np.diff(self.spans))
        (starts, kinds), found = np.nonzero(is_likely), [self.best_chunks()]
        for length in range(1, _LONGEST_OFF_PATH + 1):
            found.append(np.column_stack([starts, starts + length, kinds]))
            goes_on = starts + length < ends[starts]
            goes_on[goes_on] = is_likely[starts[goes_on] + length, kinds[goes_on]]
            starts, kinds = starts[goes_on], kinds[goes_on]
        return np.unique(np.concatenate(found), axis=0)

    def judged_chunks(self) -> tuple[Ints, Bools]:
        """Return the predicted chunks, and whether the reference allows each."""
        if not are_chunk_tags(self._data.label_states.labels):
            return np.zeros((0, 3), np.int64), np.zeros(0, bool)
        path, _ = self._transitions.viterbi(self._emission, self.spans)
        return self._data.chunk_search.judge(path, self.spans, self._reference_chunks)

    def chunk_posteriors(self, chunks: Ints, temperature: float) -> Floats:
        """Return the probability of each chunk, with every score divided by the temperature."""
        states, scores = self._data.label_states, self._transitions.scores.astype(np.float64)
        exponents = np.maximum((scores - scores.max()) / temperature, FLOOR)
        factors = np.where(scores > -np.inf, np.exp(exponents), 0)
        between, stays = factors[:START], states.continues_chunk[:-1]
        tables = np.empty((3, np.diff(self.spans).max(initial=0) + 1, len(between)))
        found = np.empty(len(chunks))
        chunk_posteriors(
            *(self._emission, 1 / temperature, self.spans),
            *(factors, between.T.copy(), between * stays, between * ~stays),
            *(states.chunk_types[1], chunks, tables, found),
        )
        return found

    def difference(self, up: Answer, down: Answer) -> Directions:
        if isinstance(up.parts, ChainMarginals):
            states = up.parts.states - down.parts.states
            transitions = up.parts.transitions - down.parts.transitions
            return self._expected_features(_drop_negligible(states), _drop_negligible(transitions))
        pair = np.array([up.parts, down.parts])
        return self._path_difference(self._data.layout, pair, self._data.has_transitions)

    def features_of(self, answer: Answer) -> Directions:
        """Return the expected features of an answer of `total`."""
        return self._expected_features(answer.parts.states, answer.parts.transitions)

    def _path_difference(self, layout: Layout, pair: Ints, has_transitions: bool) -> Directions:
        differing_tokens = int(np.count_nonzero(pair[0] != pair[1]))
        found = self._allocate(2 * differing_tokens * (self._data.max_features + 1))
        kernels.path_difference(
            layout, self._tokens, self._positions, self.spans, pair, has_transitions, *found
        )
        return _trim(found)

    def touched(self) -> Directions:
        states = np.ones((len(self._gold), self._transitions.states))
        transitions = np.ones((len(self.spans) - 1, *self._transitions.scores.shape))
        return self._expected_features(states, transitions)

    def _expected_features(self, states: Floats, transitions: Floats) -> Directions:
        data, sentences = self._data, len(transitions)
        counts = transitions.reshape(sentences, -1)
        if not data.has_transitions:
            counts = np.zeros((sentences, 0))
        entries = np.count_nonzero(states) * data.max_features + np.count_nonzero(counts)
        found = self._allocate(int(entries))
        kernels.expected_features(
            data.layout, self._tokens, self._positions, self.spans, states, counts, *found
        )
        return _trim(found)

    def _allocate(self, entries: int) -> Directions:
        offsets = np.zeros(len(self.spans), np.int64)
        return Directions(offsets, np.empty(entries, np.int64), np.empty(entries, np.float32))


def _drop_negligible(differences: Floats) -> Floats:
    return differences * (abs(differences) > _NEGLIGIBLE)


def _trim(found: Directions) -> Directions:
    offsets, indices, values = found
    return Directions(offsets, indices[: offsets[-1]], values[: offsets[-1]])
