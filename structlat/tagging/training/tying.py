"""Weights that chunk states share in training: one for each type, and one for each role.

So what is learned of B-PER also serves I-PER, and what is learned of where any chunk starts serves
every type. After training they are added to the states' own weights, and the model is no larger.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structlat.kernels.tagging import PADDING, Layout, Tokens
from structlat.ragged import Floats, Ints
from structlat.search.chain import padded_width
from structlat.search.structure import Answer, Directions, Noise
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.label_states import EncodedLabels
from structlat.tagging.model import ChainModel, count_weights
from structlat.tagging.structure import ChainStructure, ScoredSentences


class Tying(NamedTuple):
    """The shared weights follow the others, as a chain whose states are the groups."""

    start: int
    layout: Layout  # only the attributes with full rows have any
    groups: Ints  # (2, states): the type's group, and the role's


@dataclass(frozen=True)
class TiedModel(ChainModel):
    """A model in training, whose weights end in the shared ones."""

    tying: Tying

    def structure(self, tokens: Tokens, labels: EncodedLabels, loss: ChainLoss) -> "TiedStructure":
        return TiedStructure(**vars(super().structure(tokens, labels, loss)), tying=self.tying)


def tie_weights(model: ChainModel) -> TiedModel:
    states, layout = model.label_states, model.layout
    types = states.chunk_types[1] + 1
    # A role is a tag's letter, and whether its chunk can go on.
    can_go_on = (states.continues_chunk[:-1] & (states.constraints[:-2] == 0)).any(1)
    letters = np.unique(states.roles, return_inverse=True)[1]
    roles = np.unique(2 * letters + can_go_on, return_inverse=True)[1]
    groups = np.array([types, types.max() + 1 + roles], np.int32)
    no_rows = np.zeros_like(layout.row_start), layout.row_states[:0]
    shared = Layout(int(groups.max()) + 1, layout.full_rows, *no_rows)
    weights = np.append(model.weights, np.zeros(count_weights(shared), np.float32))
    tying = Tying(len(model.weights), shared, groups)
    return TiedModel(model.encoder, states, layout, weights, model.has_transitions, tying)


def untie_weights(model: ChainModel, weights: Floats) -> ChainModel:
    """Return a plain model with these weights. Any shared ones are added to the states' own."""
    if isinstance(model, TiedModel):
        start, layout, groups = model.tying
        count, states = layout.states, model.layout.states
        shared = weights[start + (count + 2) * count : -PADDING].reshape(-1, count)
        weights = weights[:start].copy()
        rows = weights[(states + 2) * states :][: len(shared) * states].reshape(-1, states)
        for group in groups:
            rows += shared[:, group]
    encoder, has_transitions = model.encoder, model.has_transitions
    return ChainModel(encoder, model.label_states, model.layout, weights, has_transitions)


@dataclass(frozen=True, kw_only=True)
class TiedStructure(ChainStructure):
    """This serves only the surrogates that subtract two paths."""

    tying: Tying

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> "TiedSentences":
        return TiedSentences(self, examples, weights, noise)


class TiedSentences(ScoredSentences):
    _data: TiedStructure

    def _add_emissions(self, weights: Floats, factor: float) -> None:
        super()._add_emissions(weights, factor)
        start, layout, groups = self._data.tying
        shared = np.zeros((len(self._emission), padded_width(layout.states)), np.float32)
        self._add_to(shared, layout, weights[start:], factor)
        self._emission[:, : groups.shape[1]] += shared[:, groups[0]] + shared[:, groups[1]]

    def difference(self, up: Answer, down: Answer) -> Directions:
        tying = self._data.tying
        paths = np.array([up.parts, down.parts])
        shared = [self._path_difference(tying.layout, g[paths], False) for g in tying.groups]
        for part in shared:
            part.indices[:] += tying.start
        return _concatenate([super().difference(up, down), *shared])


def _concatenate(parts: list[Directions]) -> Directions:
    runs = [
        (part, slice(part.offsets[example], part.offsets[example + 1]))
        for example in range(len(parts[0].offsets) - 1)
        for part in parts
    ]
    return Directions(
        np.sum([part.offsets for part in parts], 0),
        np.concatenate([part.indices[run] for part, run in runs]),
        np.concatenate([part.values[run] for part, run in runs]),
    )
