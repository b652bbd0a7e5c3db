"""A tagger's linear model: its attributes, its states, and a weight for the pairs that need one."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from structlat.chunk_tags import SCHEMES
from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.tags.sentences import Sentences
from structlat.kernels.tagging import PADDING, Layout, Tokens
from structlat.limits import check_cells
from structlat.losses import Hamming
from structlat.ragged import Floats, Ints, Ragged, offsets_of
from structlat.search.chain import START, padded, padded_width
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.features.combined_encoder import CombinedEncoder
from structlat.tagging.features.encoders import NO_VECTORS, Encoder, dense_tokens, read_features
from structlat.tagging.features.template_encoder import TemplateEncoder
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.label_states import EncodedLabels, LabelStates
from structlat.tagging.partial_labels import Label
from structlat.tagging.structure import ChainStructure, ScoredSentences, accumulate_emissions


@dataclass(frozen=True)
class ChainModel:
    encoder: Encoder
    label_states: LabelStates
    layout: Layout
    weights: Floats  # as `kernels/tagging.py` lays them out
    has_transitions: bool  # whether transitions have weights

    def structure_of(
        self, data: LabelledSentences, loss: ChainLoss, example_name: str = "sentence"
    ) -> ChainStructure:
        labels, tokens = self.label_states.encode(data.labels), self.encoder.encode(data.sentences)
        return replace(self.structure(tokens, labels, loss), example_name=example_name)

    def structure(self, tokens: Tokens, labels: EncodedLabels, loss: ChainLoss) -> ChainStructure:
        gold, others = labels
        return ChainStructure(
            self.label_states,
            gold,
            loss,
            others,
            layout=self.layout,
            dimension=len(self.weights),
            tokens=tokens,
            has_transitions=self.has_transitions,
        )

    def score(
        self, sentences: Sentences, embedded: dict[int, Tokens] | None = None
    ) -> ScoredSentences:
        """Score sentences to predict. They have no references, so their losses mean nothing.

        Models with the same vectors may share an `embedded` for these sentences, empty at first.
        """
        cells = int(sentences.spans[-1]) * padded_width(self.layout.states)
        check_cells(cells, "tokens times states")  # before the tokens are encoded
        no_gold = Ragged(np.zeros(sentences.spans[-1], np.int32), sentences.spans)
        tokens = dense_tokens(NO_VECTORS)
        if isinstance(self.encoder, TemplateEncoder):
            emission = self.encoder.emissions(sentences, self._emissions)
        elif isinstance(self.encoder, CombinedEncoder):
            known = {} if embedded is None else embedded
            emission = self.encoder.emissions(sentences, self._emissions, self.dense_rows, known)
        else:
            tokens, emission = self.encoder.encode(sentences), None
        data = self.structure(tokens, (no_gold, ()), Hamming())
        return ScoredSentences(data, np.arange(data.size), self.weights, None, emission)

    def _emissions(self, tokens: Tokens, so_far: Floats | None) -> Floats:
        count = len(tokens.offsets) - 1
        if so_far is None:
            so_far = padded(np.zeros((count, self.layout.states), np.float32))
        most = int(np.diff(tokens.offsets).max(initial=0)) + 2
        accumulate_emissions(self.layout, tokens, np.arange(count), self.weights, 1.0, most, so_far)
        return so_far

    @property
    def transitions(self) -> Floats:
        """A view (states + 2, states) of the weights. The last two rows start and end."""
        states = self.layout.states
        return self.weights[: (states + 2) * states].reshape(states + 2, states)

    @property
    def dense_rows(self) -> Floats:
        """A view (attributes, states) of the weights of the tokens' vectors."""
        shape = self.encoder.dense_size, self.layout.states
        return self.weights[self.transitions.size :][: shape[0] * shape[1]].reshape(shape)

    def partial_pairs(self) -> Ints:
        """Return attribute * states + state for each weight that is not in a full row."""
        pairs = Ragged(self.layout.row_states, self.layout.row_start).row_indices()
        pairs += self.layout.full_rows
        pairs *= self.layout.states
        return np.add(pairs, self.layout.row_states, out=pairs)

    def locate(self, places: Ints) -> tuple[Ints, Ints]:
        """Return the attribute and state of each weight, counted from the first emission."""
        states, full_rows, row_start, row_states = self.layout
        attributes, its_states = np.divmod(places, states)
        is_partial = attributes >= full_rows
        within = places[is_partial] - full_rows * states
        attributes[is_partial] = full_rows + row_start.searchsorted(within, "right") - 1
        its_states[is_partial] = row_states[within]
        return attributes, its_states

    def nonzero(self) -> tuple[Ints, Ints, Floats]:
        """Return the attribute, state and value of each emission weight that is not zero."""
        emissions = self.weights[self.transitions.size : -PADDING]
        places = np.flatnonzero(emissions)
        return *self.locate(places), emissions[places]

    def list_transitions(self) -> dict[tuple[Label, Label], float]:
        states, labels = self.label_states, self.label_states.labels
        is_legal = states.constraints[:START] > -np.inf
        is_of_label = np.eye(len(labels))[states.label_of]
        sums = is_of_label.T @ (self.transitions[:START] * is_legal) @ is_of_label
        counts = is_of_label.T @ is_legal @ is_of_label
        return {
            (labels[source], labels[target]): float(sums[source, target] / counts[source, target])
            for source, target in np.argwhere(counts).tolist()
        }

    def list_attributes(self) -> dict[tuple[str, Label], float]:
        label_of, labels = self.label_states.label_of, self.label_states.labels
        numbers, states, weights = self.nonzero()
        names = {number: self.encoder.name(number) for number in np.unique(numbers).tolist()}
        shares = weights / np.bincount(label_of)[label_of[states]]
        found: dict[tuple[str, Label], float] = {}
        rows = zip(numbers.tolist(), label_of[states].tolist(), shares.tolist(), strict=True)
        for number, label, share in rows:
            key = names[number], labels[label]
            found[key] = found.get(key, 0.0) + share
        return found

    def list_largest(self, count: int, label: Label | None) -> list[tuple[str, str, float]]:
        label_states, (attributes, states, weights) = self.label_states, self.nonzero()
        order = np.argsort(-weights, kind="stable")
        if label is not None:
            order = order[label_states.label_of[states[order]] == label_states.number_of(label)]
        return [
            (self.encoder.name(attributes[i]), label_states.names[states[i]], float(weights[i]))
            for i in order[:count]
        ]

    def to_contents(self) -> Contents:
        encoder_header, encoder_arrays = self.encoder.to_contents()
        header = {
            "encoder": {"kind": self.encoder.kind, **encoder_header},
            "label_states": asdict(self.label_states),
            "full_rows": self.layout.full_rows,
            "has_transitions": self.has_transitions,
        }
        narrowest, weights = np.min_scalar_type(self.layout.states), self.weights[self.weights != 0]
        halves = weights.clip(-6e4, 6e4).astype(np.float16)
        arrays = {
            "row_lengths": np.diff(self.layout.row_start).astype(narrowest),
            "row_states": self.layout.row_states.astype(narrowest),
            "nonzero": np.packbits(self.weights != 0),
            "weights": halves if np.array_equal(halves, weights) else weights,
        }
        return Contents(header, encoder_arrays | arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, arrays = contents
        encoder = read_features(Contents(header["encoder"], arrays))
        if not isinstance(encoder, Encoder):
            raise ValueError("bad encoder")
        label_states = LabelStates(**header["label_states"])
        lengths = arrays["row_lengths"].astype(np.uint16)
        row_states = arrays["row_states"].astype(np.uint16)
        labels, states = label_states.labels, len(label_states.label_of)
        layout = Layout(states, header["full_rows"], offsets_of(lengths), row_states)
        require(isinstance(layout.full_rows, int) and layout.full_rows >= 0, "row count")
        require(all_of(str, labels) or all_of(int | float, labels), "labels")
        require(label_states.scheme in (None, *SCHEMES) and label_states.constraints.size, "scheme")
        require(layout.full_rows + len(lengths) == encoder.size, "attribute count")
        require(encoder.dense_size <= layout.full_rows, "rows")
        require(row_states.shape == (layout.row_start[-1],) and (row_states < states).all(), "rows")
        require(arrays["nonzero"].shape == (-(-count_weights(layout) // 8),), "weight count")
        require(np.isfinite(arrays["weights"]).all(), "weights")
        weights = np.zeros(count_weights(layout), np.float32)
        weights[np.unpackbits(arrays["nonzero"], count=len(weights)).view(bool)] = arrays["weights"]
        return cls(encoder, label_states, layout, weights, bool(header["has_transitions"]))


def count_weights(layout: Layout) -> int:
    return (layout.states + 2 + layout.full_rows) * layout.states + len(layout.row_states) + PADDING
