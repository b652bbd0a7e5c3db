"""What a tagger learns: its attributes, its states, and a weight for the pairs that need one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from structlat.features.encoders import Encoder, encoder_from
from structlat.features.label_states import LabelStates
from structlat.io.model_file import all_of, require
from structlat.kernels.tagging import PADDING, Layout, Tokens
from structlat.metrics.chunks import SCHEMES
from structlat.parallel import slices
from structlat.ragged import Array, Ragged, offsets_of

# Attributes get a weight for every state, the most frequent first, until this many are spent. The
# rest, and those seen once, get weights only for the states that they were seen with.
_FULL_WEIGHTS = 6_000_000
_ALL_FULL_WEIGHTS = 1_000_000


@dataclass(frozen=True)
class ChainModel:
    encoder: Encoder
    space: LabelStates
    layout: Layout
    weights: Array

    @classmethod
    def arranged(
        cls, encoder: Encoder, space: LabelStates, full: Array, pairs: Array
    ) -> tuple["ChainModel", Array]:
        """A model of zeros, with whole rows for the attributes `full` and a weight for each other
        pair, attribute * states + state. Also each attribute's new number, with -1 appended."""
        states = len(space.label_of)
        is_full = np.zeros(encoder.size, bool)
        is_full[full] = True
        attributes, row_states = np.divmod(_distinct(pairs[~is_full[pairs // states]]), states)
        partial, lengths = np.unique(attributes, return_counts=True)
        order = np.concatenate([full, partial])
        numbers = np.full(encoder.size + 1, -1, np.int32)
        numbers[order] = np.arange(len(order))
        layout = Layout(states, len(full), offsets_of(lengths), row_states.astype(np.uint16))
        weights = np.zeros(_dimension(layout), np.float32)
        return cls(encoder.reordered(order), space, layout, weights), numbers

    @classmethod
    def for_data(
        cls,
        encoder: Encoder,
        space: LabelStates,
        encoded: Iterable[Tokens],
        golds: Iterable[Ragged],
        old: "ChainModel | None",
    ) -> tuple["ChainModel", Array]:
        """A model for parts of a corpus, which are read twice, with `old`'s weights.

        Also each attribute's new number, for `renumber`.
        """
        states, counts = len(space.label_of), np.zeros(encoder.size + 1, np.int64)
        for tokens in encoded:
            for block in _blocks(tokens.attributes):
                counts += np.bincount(block + 1, minlength=len(counts))
        counts = counts[1:]
        counts[: old.layout.full_rows if old else 0] += 2
        order = np.argsort(-counts, kind="stable")
        if encoder.kind == "vectors" or len(order) * states <= _ALL_FULL_WEIGHTS:
            full = order
        else:
            full = order[: min(int(np.count_nonzero(counts > 1)), _FULL_WEIGHTS // states)]
        is_rare = np.ones(encoder.size + 1, bool)
        is_rare[full] = is_rare[-1] = False
        seen = np.zeros(0, np.int64)
        for tokens, gold in zip(encoded, golds, strict=True):
            rare = np.flatnonzero(is_rare[tokens.attributes])
            own = space.first_states(gold)[tokens.offsets.searchsorted(rare, "right") - 1]
            seen = _distinct(np.append(seen, tokens.attributes[rare] * np.int64(states) + own))
        pairs = [(seen[:, None] + np.arange(space.substates)).ravel()]
        if old:
            old_attributes, old_states, values = old.nonzero()
            moved = space.positions_of(old.space)
            pairs.append(old_attributes * states + moved[old_states])
        model, numbers = cls.arranged(encoder, space, full, np.concatenate(pairs))
        if old:
            model.put(numbers[old_attributes], moved[old_states], values)
            model.links[np.ix_(np.append(moved, [states, states + 1]), moved)] = old.links
        return model, numbers

    @property
    def links(self) -> Array:
        states = self.layout.states
        return self.weights[: (states + 2) * states].reshape(states + 2, states)

    def _partial_pairs(self) -> Array:
        rows = Ragged(self.layout.row_states, self.layout.row_start).owners()
        return (self.layout.full_rows + rows) * self.layout.states + self.layout.row_states

    def nonzero(self) -> tuple[Array, Array, Array]:
        """The attribute, state and value of each emission weight that is not zero."""
        own, whole = (
            self.weights[self.links.size : -PADDING],
            self.layout.full_rows * self.layout.states,
        )
        pairs = np.flatnonzero(own)
        values, partial = own[pairs], pairs >= whole
        pairs[partial] = self._partial_pairs()[pairs[partial] - whole]
        attributes, states = np.divmod(pairs, self.layout.states)
        return attributes, states, values

    def put(self, attributes: Array, states: Array, values: Array) -> None:
        places = attributes.astype(np.int64) * self.layout.states + states
        whole = self.layout.full_rows * self.layout.states
        places[places >= whole] = whole + self._partial_pairs().searchsorted(
            places[places >= whole]
        )
        self.weights[self.links.size + places] = values

    def compacted(self, weights: Array) -> "ChainModel":
        """The same scores from trained weights, without the attributes that have none."""
        trained = replace(self, weights=weights)
        if self.encoder.kind == "vectors":
            return trained
        attributes, states, values = trained.nonzero()
        counts = np.bincount(attributes, minlength=self.encoder.size)
        full = np.flatnonzero(counts >= max(self.layout.states // 16, 2))
        pairs = attributes * self.layout.states + states
        model, numbers = self.arranged(self.encoder, self.space, full, pairs)
        model.put(numbers[attributes], states, values)
        model.links[:] = trained.links
        return model

    def parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header, arrays = self.encoder.parts()
        header = {
            "encoder": header,
            "space": self.space.settings(),
            "full_rows": self.layout.full_rows,
        }
        return header, arrays | {
            "row_lengths": np.diff(self.layout.row_start).astype(np.uint16),
            "row_states": self.layout.row_states,
            "nonzero": np.packbits(self.weights != 0),
            "weights": self.weights[self.weights != 0],
        }

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: dict[str, Array]) -> "ChainModel":
        encoder, space = encoder_from(header["encoder"], arrays), LabelStates(**header["space"])
        lengths, row_states = (
            arrays[name].astype(np.uint16) for name in ("row_lengths", "row_states")
        )
        layout = Layout(len(space.label_of), header["full_rows"], offsets_of(lengths), row_states)
        require(isinstance(layout.full_rows, int) and layout.full_rows >= 0, "row count")
        require(all_of(str, space.labels) or all_of(int | float, space.labels), "labels")
        require(space.scheme in (None, *SCHEMES) and space.barriers.size, "scheme")
        require(layout.full_rows + len(lengths) == encoder.size, "attribute count")
        require(encoder.kind != "vectors" or not len(lengths), "rows")
        require(
            row_states.shape == (layout.row_start[-1],) and (row_states < layout.states).all(),
            "rows",
        )
        require(arrays["nonzero"].shape == (-(-_dimension(layout) // 8),), "weight count")
        require(np.isfinite(arrays["weights"]).all(), "weights")
        weights = np.zeros(_dimension(layout), np.float32)
        weights[np.unpackbits(arrays["nonzero"], count=len(weights)).view(bool)] = arrays["weights"]
        return cls(encoder, space, layout, weights)


def renumber(tokens: Tokens, numbers: Array) -> Tokens:
    """In place, since the attributes are most of a corpus's memory."""
    for block in _blocks(tokens.attributes):
        block[:] = numbers.take(block)
    return tokens


def _blocks(values: Array) -> list[Array]:
    return [values[own] for own in slices(len(values), 1 << 20)]


def _distinct(values: Array) -> Array:
    """`np.unique`, which hashes integers and is far slower than a sort."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]


def _dimension(layout: Layout) -> int:
    return (layout.states + 2 + layout.full_rows) * layout.states + len(layout.row_states) + PADDING
