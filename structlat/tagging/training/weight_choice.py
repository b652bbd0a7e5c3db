"""Choosing the pairs of an attribute and a state that have a weight, before and after training.

A pair is written as attribute * states + state.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from structlat.kernels.tagging import Layout, Tokens
from structlat.memory import return_free_memory
from structlat.parallel import Map, slices
from structlat.ragged import Bools, Floats, Ints
from structlat.tagging.features.encoders import Encoder
from structlat.tagging.label_states import EncodedLabels, LabelStates
from structlat.tagging.model import ChainModel, count_weights
from structlat.tagging.training.feature_choice import Start

# Attributes get a weight for every state, the most frequent first, until this many are spent. The
# rest, and those seen once, get weights only for the states that they were seen with.
_FULL_ROW_BUDGET = 2_000_000
_ALL_ROWS_FULL_UP_TO = 1_000_000
_BLOCK = 1 << 19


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
    return_free_memory()
    is_partial = np.ones(encoder.size + 1, bool)  # the last is for -1, which is no attribute
    is_partial[full] = is_partial[-1] = False

    def find_pairs(tokens: Tokens, gold: EncodedLabels, block: slice) -> Ints:
        """Return the pairs that occur in a block, of the attributes that have no full row."""
        places = block.start + np.flatnonzero(is_partial.take(tokens.attributes[block]))
        its_token = tokens.offsets.searchsorted(places, "right") - 1
        which, its_state = label_states.states_seen(gold, its_token)
        return _sort_distinct(
            tokens.attributes[places[which]].astype(np.int64) * states + its_state
        )

    pairs: Ints = np.zeros(0, np.int64)
    for tokens, gold in zip(encoded, golds, strict=True):
        found = mapper(partial(find_pairs, tokens, gold), _blocks(tokens))
        pairs = _sort_distinct(np.concatenate([pairs, *found]))
    if label_states.substates > 1:
        pairs = (pairs[:, None] + np.arange(label_states.substates)).ravel()
    if old:
        old_attributes, old_states, values = old.nonzero()
        moved = label_states.positions_of(old.label_states)
        pairs = np.append(pairs, old_attributes * states + moved[old_states])
    rows = ~is_partial, pairs, np.append(full, np.flatnonzero(is_partial)).astype(np.int32)
    model, numbers = _lay_out(encoder, label_states, start.has_transitions, *rows)
    if old:
        _put_weights(model, numbers[old_attributes], moved[old_states], values)
        model.transitions[np.ix_(np.append(moved, [states, states + 1]), moved)] = old.transitions
    return model, numbers


def compact_chain(trained: ChainModel, order: Ints, has_full_rows: bool = True) -> ChainModel:
    """Return a model with the same scores, without the attributes that have no weight.

    The attributes that stay are put in this order, within each kind of row. Full rows are quicker
    to score, and partial ones pack smaller.
    """
    encoder, count = trained.encoder, trained.layout.states
    if encoder.dense_size == encoder.size:
        return trained
    return_free_memory()
    attributes, states, values = trained.nonzero()
    attributes, states = attributes.astype(np.int32), states.astype(np.uint16)
    lengths = np.bincount(attributes, minlength=encoder.size) * has_full_rows
    lengths[: encoder.dense_size] = count + 2
    rows = lengths >= max(count // 16, 2), attributes * np.int64(count) + states, order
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
    states, numbers = len(label_states.label_of), np.full(encoder.size + 1, -1, np.int32)
    is_used = np.zeros(encoder.size, bool)
    for block in slices(len(pairs), _BLOCK):
        is_used[pairs[block] // states] = True
    full = order[is_full[order]]
    order = np.append(full, order[(is_used & ~is_full[: encoder.size])[order]])
    numbers[order] = np.arange(len(order), dtype=np.int32)
    layout = _lay_out_rows(states, len(full), len(order), pairs, numbers)
    zeros = np.zeros(count_weights(layout), np.float32)
    return ChainModel(encoder.reorder(order), label_states, layout, zeros, has_transitions), numbers


def _lay_out_rows(states: int, full_rows: int, rows: int, pairs: Ints, numbers: Ints) -> Layout:
    """Work a block at a time, since this is where training's memory would peak."""
    renumbered, count = np.empty(len(pairs), np.int64), 0
    for block in slices(len(pairs), _BLOCK):
        attributes, row_states = np.divmod(pairs[block], states)
        new = (numbers[attributes].astype(np.int64) - full_rows) * states + row_states
        new = new[new >= 0]
        renumbered[count : count + len(new)], count = new, count + len(new)
    ordered = _sort_distinct(renumbered[:count])
    row_start = np.arange(0, (rows - full_rows + 1) * states, states)
    for block in slices(len(row_start), _BLOCK):
        row_start[block] = ordered.searchsorted(row_start[block])
    ordered %= states
    return Layout(states, full_rows, row_start, ordered.astype(np.uint16))


def _put_weights(model: ChainModel, attributes: Ints, states: Ints, values: Floats) -> None:
    in_full_rows, pairs = model.layout.full_rows * model.layout.states, model.partial_pairs()
    for block in slices(len(values), _BLOCK):
        places = attributes[block].astype(np.int64) * model.layout.states + states[block]
        is_partial = places >= in_full_rows
        places[is_partial] = in_full_rows + pairs.searchsorted(places[is_partial])
        model.weights[model.transitions.size + places] = values[block]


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
    return order[: max(affordable, encoder.dense_size)].copy()


def _blocks(tokens: Tokens) -> list[slice]:
    """Cut the attributes into blocks, of which there is at least one."""
    return slices(len(tokens.attributes) or 1, _BLOCK)


def _sort_distinct(values: Ints) -> Ints:
    """Sort in place, and do as `np.unique` does. That hashes integers, which is far slower."""
    values.sort()
    is_first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return values if is_first.all() else values[is_first]
