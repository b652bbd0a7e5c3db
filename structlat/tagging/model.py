"""What a tagger learns: its attributes, its states, and a weight for the pairs that need one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from structlat import registry
from structlat.chunk_tags import SCHEMES
from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.tags.sentences import Sentences
from structlat.kernels.tagging import PADDING, Layout, Tokens
from structlat.limits import check_cells
from structlat.losses import Hamming
from structlat.parallel import Map, slices
from structlat.ragged import Array, Ragged, offsets_of
from structlat.search.chain import padded, padded_width
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.encoders import Encoder, dense_tokens
from structlat.tagging.label_states import LabelStates
from structlat.tagging.partial_labels import Reference
from structlat.tagging.structure import ChainStructure, ScoredSentences, add_emissions
from structlat.tagging.template_encoder import TemplateEncoder
from structlat.tagging.tying import TiedStructure, Tying

# Attributes get a weight for every state, the most frequent first, until this many are spent. The
# rest, and those seen once, get weights only for the states that they were seen with.
_FULL_ROW_BUDGET = 6_000_000
_ALL_ROWS_FULL_UP_TO = 1_000_000


@dataclass(frozen=True)
class ChainModel:
    encoder: Encoder
    label_states: LabelStates
    layout: Layout
    weights: Array  # as `kernels/tagging.py` lays them out
    tying: Tying | None = None  # only in training

    def structure(
        self,
        tokens: Tokens,
        gold: Ragged,
        loss: ChainLoss,
        has_transitions: bool,
        other_references: tuple[Reference, ...] = (),
    ) -> ChainStructure:
        dimension = len(self.weights)
        make = partial(TiedStructure, tying=self.tying) if self.tying else ChainStructure
        return make(
            self.label_states,
            gold,
            loss,
            other_references,
            layout=self.layout,
            dimension=dimension,
            tokens=tokens,
            has_transitions=has_transitions,
        )

    def tied(self) -> "ChainModel":
        tying = Tying.of(self.label_states, self.layout, len(self.weights))
        weights = np.append(self.weights, np.zeros(tying.size, np.float32))
        return replace(self, weights=weights, tying=tying)

    def score(self, sentences: Sentences, has_transitions: bool) -> ScoredSentences:
        """Sentences to predict. They have no references, so none of their losses means anything."""
        cells = int(sentences.spans[-1]) * padded_width(self.layout.states)
        check_cells(cells, "tokens times states")  # before the tokens are encoded
        no_gold = Ragged(np.zeros(sentences.spans[-1], np.int32), sentences.spans)
        if isinstance(self.encoder, TemplateEncoder):
            tokens = dense_tokens(np.zeros((0, 0), np.float32))
            emission = self.encoder.emissions(sentences, self._emissions)
        else:
            tokens, emission = self.encoder.encode(sentences), None
        data = self.structure(tokens, no_gold, Hamming(), has_transitions)
        return ScoredSentences(data, np.arange(data.size), self.weights, None, emission)

    def _emissions(self, tokens: Tokens, so_far: Array | None) -> Array:
        """Of tokens that all have the same number of attributes."""
        count = len(tokens.offsets) - 1
        if so_far is None:
            so_far = padded(np.zeros((count, self.layout.states), np.float32))
        most = len(tokens.attributes) // max(count, 1) + 2
        add_emissions(self.layout, tokens, np.arange(count), self.weights, 1.0, most, so_far)
        return so_far

    @classmethod
    def _zeros(
        cls, encoder: Encoder, label_states: LabelStates, is_full: Array, pairs: Array, order: Array
    ) -> tuple["ChainModel", Array]:
        """A model with whole rows for some attributes, and a weight for each other pair.

        A pair is attribute * states + state. Each kind of row is in `order`, which lists all the
        attributes. Also returns each attribute's new number, and then -1.
        """
        states, rank = len(label_states.label_of), np.empty(encoder.size, np.int64)
        rank[order] = np.arange(len(order))
        attributes, row_states = np.divmod(pairs[~is_full[pairs // states]], states)
        ranks, row_states = np.divmod(_distinct(rank[attributes] * states + row_states), states)
        lengths, full = np.bincount(ranks), order[is_full[order]]
        order, lengths = np.append(full, order[np.flatnonzero(lengths)]), lengths[lengths > 0]
        numbers = np.full(encoder.size + 1, -1, np.int32)
        numbers[order] = np.arange(len(order))
        layout = Layout(states, len(full), offsets_of(lengths), row_states.astype(np.uint16))
        weights = np.zeros(_dimension(layout), np.float32)
        return cls(encoder.reordered(order), label_states, layout, weights), numbers

    @classmethod
    def for_data(
        cls,
        encoder: Encoder,
        label_states: LabelStates,
        encoded: Iterable[Tokens],
        golds: Iterable[tuple[Ragged, tuple[Reference, ...]]],
        old: "ChainModel | None",
        mapper: Map,
    ) -> tuple["ChainModel", Array]:
        """A model for parts of a corpus, which are read twice, with `old`'s weights.

        Also each attribute's new number, for `renumber`.
        """
        states = len(label_states.label_of)
        full = _attributes_with_full_rows(encoder, states, encoded, old, mapper)
        is_rare = np.ones(encoder.size + 1, bool)  # the last is for -1, which is no attribute
        is_rare[full] = is_rare[-1] = False

        def rare_in(tokens: Tokens, block: slice) -> Array:
            """Rows of the attributes, and of their tokens."""
            places = block.start + np.flatnonzero(is_rare.take(tokens.attributes[block]))
            its_token = tokens.offsets.searchsorted(places, "right") - 1
            return np.array([tokens.attributes[places], its_token])

        seen = np.zeros(0, np.int64)
        for tokens, gold in zip(encoded, golds, strict=True):
            rare, its_token = np.hstack(list(mapper(partial(rare_in, tokens), _blocks(tokens))))
            which, its_state = label_states.states_seen(*gold, its_token)
            seen = _distinct(np.append(seen, rare[which] * states + its_state))
        pairs = [(seen[:, None] + np.arange(label_states.substates)).ravel()]
        if old:
            old_attributes, old_states, values = old.nonzero()
            moved = label_states.positions_of(old.label_states)
            pairs.append(old_attributes * states + moved[old_states])
        order = np.append(full, np.flatnonzero(is_rare))
        model, numbers = cls._zeros(encoder, label_states, ~is_rare, np.concatenate(pairs), order)
        if old:
            model._put(numbers[old_attributes], moved[old_states], values)
            model.transitions[np.ix_(np.append(moved, [states, states + 1]), moved)] = (
                old.transitions
            )
        return model, numbers

    @property
    def transitions(self) -> Array:
        states = self.layout.states
        return self.weights[: (states + 2) * states].reshape(states + 2, states)

    def _partial_pairs(self) -> Array:
        rows = Ragged(self.layout.row_states, self.layout.row_start).row_indices()
        return (self.layout.full_rows + rows) * self.layout.states + self.layout.row_states

    def nonzero(self) -> tuple[Array, Array, Array]:
        """The attribute, state and value of each emission weight that is not zero."""
        emissions = self.weights[self.transitions.size : -PADDING]
        in_full_rows = self.layout.full_rows * self.layout.states
        pairs = np.flatnonzero(emissions)
        values, is_partial = emissions[pairs], pairs >= in_full_rows
        pairs[is_partial] = self._partial_pairs()[pairs[is_partial] - in_full_rows]
        attributes, states = np.divmod(pairs, self.layout.states)
        return attributes, states, values

    def _put(self, attributes: Array, states: Array, values: Array) -> None:
        places = attributes.astype(np.int64) * self.layout.states + states
        in_full_rows = self.layout.full_rows * self.layout.states
        is_partial = places >= in_full_rows
        places[is_partial] = in_full_rows + self._partial_pairs().searchsorted(places[is_partial])
        self.weights[self.transitions.size + places] = values

    def compacted(self, weights: Array, order: Array) -> "ChainModel":
        """The same scores from trained weights, without the attributes that have none.

        Those that stay are put in this order, within each kind of row.
        """
        weights = self.tying.folded(weights) if self.tying else weights
        trained = replace(self, weights=weights, tying=None)
        if self.encoder.dense_size == self.encoder.size:
            return trained
        attributes, states, values = trained.nonzero()
        counts = np.bincount(attributes, minlength=self.encoder.size)
        counts[: self.encoder.dense_size] = self.layout.states + 2
        is_full = counts >= max(self.layout.states // 16, 2)
        pairs = attributes * self.layout.states + states
        model, numbers = self._zeros(self.encoder, self.label_states, is_full, pairs, order)
        model._put(numbers[attributes], states, values)
        model.transitions[:] = trained.transitions
        return model

    def untrained(self, order: Array) -> "ChainModel":
        """A model of zeros with the same rows, in this order."""
        is_full = np.arange(self.encoder.size) < self.layout.full_rows
        pairs = self._partial_pairs()
        return self._zeros(self.encoder, self.label_states, is_full, pairs, order)[0]

    def to_contents(self) -> Contents:
        encoder_header, encoder_arrays = self.encoder.to_contents()
        header = {
            "encoder": {"kind": self.encoder.kind, **encoder_header},
            "space": self.label_states.settings(),
            "full_rows": self.layout.full_rows,
        }
        if "format" in encoder_header:
            header["format"] = encoder_header["format"]
        arrays = {
            "row_lengths": np.diff(self.layout.row_start).astype(np.uint16),
            "row_states": self.layout.row_states,
            "nonzero": np.packbits(self.weights != 0),
            "weights": self.weights[self.weights != 0],
        }
        return Contents(header, encoder_arrays | arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> "ChainModel":
        header, arrays = contents
        encoder_class = registry.resolve(
            (registry.ENCODERS | registry.FEATURES)[header["encoder"]["kind"]]
        )
        encoder = encoder_class.from_contents(Contents(header["encoder"], arrays))
        label_states = LabelStates(**header["space"])
        lengths = arrays["row_lengths"].astype(np.uint16)
        row_states = arrays["row_states"].astype(np.uint16)
        states = len(label_states.label_of)
        layout = Layout(states, header["full_rows"], offsets_of(lengths), row_states)
        require(isinstance(layout.full_rows, int) and layout.full_rows >= 0, "row count")
        require(
            all_of(str, label_states.labels) or all_of(int | float, label_states.labels), "labels"
        )
        require(label_states.scheme in (None, *SCHEMES) and label_states.constraints.size, "scheme")
        require(layout.full_rows + len(lengths) == encoder.size, "attribute count")
        require(encoder.dense_size <= layout.full_rows, "rows")
        require(row_states.shape == (layout.row_start[-1],) and (row_states < states).all(), "rows")
        require(arrays["nonzero"].shape == (-(-_dimension(layout) // 8),), "weight count")
        require(np.isfinite(arrays["weights"]).all(), "weights")
        weights = np.zeros(_dimension(layout), np.float32)
        weights[np.unpackbits(arrays["nonzero"], count=len(weights)).view(bool)] = arrays["weights"]
        return cls(encoder, label_states, layout, weights)


def _attributes_with_full_rows(
    encoder: Encoder, states: int, encoded: Iterable[Tokens], old: ChainModel | None, mapper: Map
) -> Array:
    """The most frequent first."""
    counts = np.zeros(encoder.size + 1, np.int64)  # the first is for -1, which is no attribute
    blocks = (tokens.attributes[block] for tokens in encoded for block in _blocks(tokens))
    for found in mapper(lambda block: np.bincount(block + 1), blocks):
        counts[: len(found)] += found
    counts = counts[1:]
    if old is not None:
        counts[: old.layout.full_rows] += 2
    counts[: encoder.dense_size] = np.iinfo(np.int64).max
    order = np.argsort(-counts, kind="stable")
    if len(order) * states <= _ALL_ROWS_FULL_UP_TO:
        return order
    affordable = min(int(np.count_nonzero(counts > 1)), _FULL_ROW_BUDGET // states)
    return order[: max(affordable, encoder.dense_size)]


def renumber(tokens: Tokens, numbers: Array, mapper: Map) -> None:
    """In place, since the attributes are most of a corpus's memory."""
    blocks = (tokens.attributes[block] for block in _blocks(tokens))
    list(mapper(lambda block: np.copyto(block, numbers.take(block)), blocks))


def _blocks(tokens: Tokens) -> list[slice]:
    """At least one."""
    return slices(len(tokens.attributes) or 1, 1 << 20)


def _distinct(values: Array) -> Array:
    """`np.unique`, which hashes integers and is far slower than a sort."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]


def _dimension(layout: Layout) -> int:
    return (layout.states + 2 + layout.full_rows) * layout.states + len(layout.row_states) + PADDING
