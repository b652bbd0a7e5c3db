"""Choosing the pairs of an attribute and a state that have a weight, before and after training.

A pair is written as attribute * states + state.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from structlat.kernels.tagging import Layout, Tokens
from structlat.parallel import Map, slices
from structlat.ragged import Bools, Floats, Ints, offsets_of
from structlat.tagging.features.encoders import Encoder
from structlat.tagging.label_states import EncodedLabels, LabelStates
from structlat.tagging.model import ChainModel, count_weights
from structlat.tagging.training.feature_choice import Start

# Attributes get a weight for every state, the most frequent first, until this many are spent. The
# rest, and those seen once, get weights only for the states that they were seen with.
_FULL_ROW_BUDGET = 6_000_000
_ALL_ROWS_FULL_UP_TO = 1_000_000


def allocate_chain(
    start: Start,
    label_states: LabelStates,
    counts: Ints,  # how often each attribute occurs
    encoded: Iterable[Tokens],
    golds: Iterable[EncodedLabels],
    mapper: Map,
) -> tuple[ChainModel, Ints]:
    """Return a model with room for a corpus's shards, and each attribute's new number."""
    encoder, old, states = start.encoder, start.model, len(label_states.label_of)
    full = _choose_full_rows(start, states, counts)
    is_partial = np.ones(encoder.size + 1, bool)  # the last is for -1, which is no attribute
    is_partial[full] = is_partial[-1] = False

    def find_partial(tokens: Tokens, block: slice) -> Ints:
        """Return a row of the attributes that have no full row, and a row of their tokens."""
        places = block.start + np.flatnonzero(is_partial.take(tokens.attributes[block]))
        its_token = tokens.offsets.searchsorted(places, "right") - 1
        return np.array([tokens.attributes[places], its_token])

    seen: Ints = np.zeros(0, np.int64)
    for tokens, gold in zip(encoded, golds, strict=True):
        found, its_token = np.hstack(list(mapper(partial(find_partial, tokens), _blocks(tokens))))
        which, its_state = label_states.states_seen(gold, its_token)
        seen = _sort_distinct(np.append(seen, found[which] * states + its_state))
    pairs = (seen[:, None] + np.arange(label_states.substates)).ravel()
    if old:
        old_attributes, old_states, values = old.nonzero()
        moved = label_states.positions_of(old.label_states)
        pairs = np.append(pairs, old_attributes * states + moved[old_states])
    rows = ~is_partial, pairs, np.append(full, np.flatnonzero(is_partial))
    model, numbers = _lay_out(encoder, label_states, start.has_transitions, *rows)
    if old:
        _put_weights(model, numbers[old_attributes], moved[old_states], values)
        model.transitions[np.ix_(np.append(moved, [states, states + 1]), moved)] = old.transitions
    return model, numbers


def compact_chain(trained: ChainModel, order: Ints) -> ChainModel:
    """Return a model with the same scores, without the attributes that have no weight.

    The attributes that stay are put in this order, within each kind of row.
    """
    encoder, count = trained.encoder, trained.layout.states
    if encoder.dense_size == encoder.size:
        return trained
    attributes, states, values = trained.nonzero()
    lengths = np.bincount(attributes, minlength=encoder.size)
    lengths[: encoder.dense_size] = count + 2
    rows = lengths >= max(count // 16, 2), attributes * count + states, order
    model, numbers = _lay_out(encoder, trained.label_states, trained.has_transitions, *rows)
    _put_weights(model, numbers[attributes], states, values)
    model.transitions[:] = trained.transitions
    return model


def blank_chain(model: ChainModel, order: Ints) -> ChainModel:
    """Return a model of zeros with the same rows, in this order."""
    rows = np.arange(model.encoder.size) < model.layout.full_rows, model.partial_pairs(), order
    return _lay_out(model.encoder, model.label_states, model.has_transitions, *rows)[0]


def renumber(tokens: Tokens, numbers: Ints, mapper: Map) -> None:
    """Change the attributes in place, since they are most of a corpus's memory."""
    blocks = (tokens.attributes[block] for block in _blocks(tokens))
    list(mapper(lambda block: np.copyto(block, numbers.take(block)), blocks))


def _lay_out(
    encoder: Encoder,
    label_states: LabelStates,
    has_transitions: bool,
    is_full: Bools,
    pairs: Ints,
    order: Ints,
) -> tuple[ChainModel, Ints]:
    """Make a model of zeros, with full rows for some attributes and a weight for each other pair.

    Each kind of row is in `order`, which lists all the attributes. The second result has each
    attribute's new number, and then -1.
    """
    states, rank = len(label_states.label_of), np.empty(encoder.size, np.int64)
    rank[order] = np.arange(len(order))
    attributes, row_states = np.divmod(pairs[~is_full[pairs // states]], states)
    ranks, row_states = np.divmod(_sort_distinct(rank[attributes] * states + row_states), states)
    lengths, full = np.bincount(ranks), order[is_full[order]]
    order, lengths = np.append(full, order[np.flatnonzero(lengths)]), lengths[lengths > 0]
    numbers = np.full(encoder.size + 1, -1, np.int32)
    numbers[order] = np.arange(len(order))
    layout = Layout(states, len(full), offsets_of(lengths), row_states.astype(np.uint16))
    zeros = np.zeros(count_weights(layout), np.float32)
    return ChainModel(encoder.reorder(order), label_states, layout, zeros, has_transitions), numbers


def _put_weights(model: ChainModel, attributes: Ints, states: Ints, values: Floats) -> None:
    places = attributes.astype(np.int64) * model.layout.states + states
    in_full_rows = model.layout.full_rows * model.layout.states
    is_partial = places >= in_full_rows
    places[is_partial] = in_full_rows + model.partial_pairs().searchsorted(places[is_partial])
    model.weights[model.transitions.size + places] = values


def _choose_full_rows(start: Start, states: int, counts: Ints) -> Ints:
    """Return the attributes that get a weight for every state, the most frequent first."""
    encoder, counts = start.encoder, counts.copy()
    if start.model:
        counts[: start.model.layout.full_rows] += 2
    counts[: encoder.dense_size] = np.iinfo(np.int64).max
    order = np.argsort(-counts, kind="stable")
    if len(order) * states <= _ALL_ROWS_FULL_UP_TO:
        return order
    affordable = min(int(np.count_nonzero(counts > 1)), _FULL_ROW_BUDGET // states)
    return order[: max(affordable, encoder.dense_size)]


def _blocks(tokens: Tokens) -> list[slice]:
    """Cut the attributes into blocks, of which there is at least one."""
    return slices(len(tokens.attributes) or 1, 1 << 20)


def _sort_distinct(values: Ints) -> Ints:
    """Do as `np.unique` does. That hashes integers, which is far slower than a sort."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]
