"""The chain structure: a label for each token, with the sub-state of each label latent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structlat.features.label_states import LabelStates
from structlat.kernels import tagging as kernels
from structlat.kernels.tagging import Layout, Tokens
from structlat.kernels.trellis import Trellis
from structlat.limits import check_cells
from structlat.ragged import Array, Ragged
from structlat.structures import paths
from structlat.structures.links import ChainMasses, Links, padded, padded_width, path_sums
from structlat.structures.questions import Answer, Directions, Noise

_EDIT_BUDGET = 20_000
_NEGLIGIBLE = 1e-4  # differences of marginals below this give no gradient


@dataclass(frozen=True)
class Chain:
    space: LabelStates
    layout: Layout
    dimension: int
    tokens: Tokens
    gold: Ragged  # each sentence's labels; a label that the model lacks is len(space.labels)
    costs: Array | None  # (gold labels + 1, predicted labels); None for edit distance
    linked: bool = True  # whether transitions have weights

    @property
    def size(self) -> int:
        return self.gold.size

    @cached_property
    def state_costs(self) -> Array:
        assert self.costs is not None
        return padded(self.costs[:, self.space.label_of].astype(np.float32), 0)

    @cached_property
    def state_masks(self) -> Array:
        """For each label, 0 at its own states and -inf elsewhere."""
        own = np.arange(len(self.space.labels) + 1)[:, None] == self.space.label_of
        return padded(np.where(own, 0, -np.inf).astype(np.float32))

    @cached_property
    def blank_row(self) -> Array:
        return padded(np.zeros((1, self.layout.states), np.float32))

    @cached_property
    def gold_states(self) -> Array | None:
        """The references' states, where nothing about them is latent."""
        if self.space.substates > 1 or self.gold.values.max(initial=0) >= len(self.space.labels):
            return None
        return self.space.first_states(self.gold).astype(np.int32)

    @cached_property
    def most_features(self) -> int:
        """Of one state at one step."""
        return int(np.diff(self.tokens.offsets).max(initial=0)) + self.tokens.vectors.shape[1] + 2

    def loss_limits(self) -> Array:
        return np.maximum(self.gold.lengths, 1) * (
            1.0 if self.costs is None else self.costs.max() or 1.0
        )

    def extents(self) -> tuple[Array, Array]:
        offsets, attributes, values, vectors = self.tokens
        sizes = Ragged((attributes >= 0) * (np.abs(values) if len(values) else 1), offsets).sums()
        sizes += 1 + (np.linalg.norm(vectors, axis=1) if vectors.size else 0)
        return Ragged(sizes, self.gold.offsets).sums() + 1, self.gold.lengths * np.log(
            self.layout.states
        )

    def score(
        self, examples: Array, weights: Array, noise: Noise | None = None
    ) -> "ScoredSentences":
        return ScoredSentences(self, examples, weights, noise)


class ScoredSentences:
    def __init__(self, data: Chain, examples: Array, weights: Array, noise: Noise | None) -> None:
        self._data, states = data, data.layout.states
        self._positions, self.spans = data.gold.positions(examples)
        self._gold = data.gold.values[self._positions]
        check_cells(len(self._gold) * padded_width(states), "tokens times states")
        self.emission = data.blank_row.repeat(len(self._gold), 0)
        links = data.space.barriers
        for vector, factor in [(weights, 1.0), *([noise] if noise else [])]:
            kernels.add_emissions(
                data.layout, data.tokens, self._positions, vector, factor, self.emission
            )
            if data.linked:
                links = links + np.float32(factor) * vector[: links.size].reshape(links.shape)
        self.links = Links(links)

    def fix(self, labels: Array) -> None:
        """Allow only the given label wherever it is not negative."""
        self.emission[labels >= 0] += self._data.state_masks[labels[labels >= 0]]

    @cached_property
    def trellis(self) -> Trellis:
        return self.links.graph(self._data.space.label_of).trellis(self.emission, self.spans)

    def best(self, scale: float = 0.0) -> Answer:
        if self._data.costs is None:
            references = paths.closed(Ragged(self._gold, self.spans))
            found = paths.best_by_edit(self.trellis, references, scale, _EDIT_BUDGET)
            return found._replace(parts=self.trellis.column[found.parts])
        costs, emission = self._data.state_costs, self.emission
        if scale:
            emission = (np.float32(scale) * costs).take(self._gold, 0)
            emission += self.emission
        path, objectives = self.links.best(emission, self.spans)
        losses = path_sums(costs, self._gold, path, self.spans)
        return Answer(objectives - scale * losses, losses, path)

    def marginals(self, temperature: float) -> Array:
        """(steps, states), with every score divided by the temperature."""
        cooled = Links(self.links.scores / np.float32(temperature))
        return cooled.marginals(self.emission / np.float32(temperature), self.spans).states

    def given(self) -> Array:
        """The emissions with only the reference's states allowed."""
        emission = self._data.state_masks.take(self._gold, 0)
        emission += self.emission
        return emission

    def best_given(self) -> Answer:
        if self._data.gold_states is None:
            path, scores = self.links.best(self.given(), self.spans)
        else:
            path = self._data.gold_states[self._positions]
            scores = self.links.scores_of(path, self.emission, self.spans)
        return Answer(scores, np.zeros(len(scores)), path)

    def total(self, given: bool) -> Answer:
        masses = self.links.marginals(self.given() if given else self.emission, self.spans, True)
        return Answer(masses.log_totals, np.zeros(len(masses.log_totals)), masses)

    def difference(self, up: Answer, down: Answer) -> Directions:
        data = self._data
        if isinstance(up.parts, ChainMasses):
            states, links = up.parts.states - down.parts.states, up.parts.links - down.parts.links
            return self._features(
                states * (abs(states) > _NEGLIGIBLE), links * (abs(links) > _NEGLIGIBLE)
            )
        both = np.array([up.parts, down.parts])
        found = self._room(2 * int(np.count_nonzero(both[0] != both[1])) * (data.most_features + 1))
        kernels.path_difference(
            data.layout, data.tokens, self._positions, self.spans, both, data.linked, *found
        )
        return _trimmed(found)

    def touched(self) -> Directions:
        links = np.ones((len(self.spans) - 1, *self.links.scores.shape))
        return self._features(np.ones((len(self._gold), self.links.states)), links)

    def _features(self, states: Array, links: Array) -> Directions:
        data = self._data
        links = links.reshape(len(links), -1) if data.linked else np.zeros((len(links), 0))
        found = self._room(
            int(np.count_nonzero(states) * data.most_features + np.count_nonzero(links))
        )
        kernels.mass_features(
            data.layout, data.tokens, self._positions, self.spans, states, links, *found
        )
        return _trimmed(found)

    def _room(self, entries: int) -> Directions:
        offsets = np.zeros(len(self.spans), np.int64)
        return Directions(offsets, np.empty(entries, np.int64), np.empty(entries, np.float32))


def _trimmed(found: Directions) -> Directions:
    offsets, indices, values = found
    return Directions(offsets, indices[: offsets[-1]], values[: offsets[-1]])
