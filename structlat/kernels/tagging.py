"""Between a chain's weights and its scores: emissions one way, feature differences the other.

The weights are the transitions (states + 2 rows: between states, from the start, to the end), then
one row for each attribute, then PADDING. The first `full_rows` attributes have a weight for every
state; the others only for those that `row_states` lists.
"""

from typing import NamedTuple

import numpy as np

from structlat.kernels.intrinsics import add_rows_scaled, prefetch
from structlat.kernels.jit import inline, int64, kernel, unsigned
from structlat.ragged import Floats, Ints

PADDING = 8  # rows are read eight weights at a time


class Layout(NamedTuple):
    """Where the weight of each (attribute, state) lies."""

    states: int
    full_rows: int
    row_start: Ints  # of the partial rows, counted from the first of them
    row_states: Ints


class Tokens(NamedTuple):
    """Each token's attributes (-1 for none) and, unless it is empty, their values."""

    offsets: Ints
    attributes: Ints
    values: Floats
    # (tokens, D): the values of the attributes 0 to D - 1. Kernels take the rows of one batch.
    vectors: Floats


@inline
def _full_row(layout: Layout, attribute: int) -> int:
    return (layout.states + 2 + attribute) * layout.states


@inline
def _list_rows(
    layout: Layout, tokens: Tokens, token: int, step: int, factor: float, rows: Ints, scales: Floats
) -> tuple[int, int]:
    """List a token's full rows from the front of `rows`, and its other rows from the back.

    A full row is listed by its start. Returns where the full rows end and where the others begin.
    No branch depends on an attribute.
    """
    front, back = 0, len(rows) - 1
    for entry in range(tokens.offsets[token], tokens.offsets[token + 1]):
        attribute = int64(tokens.attributes[unsigned(entry)])
        value = tokens.values[unsigned(entry)] if len(tokens.values) else np.float32(1)
        rows[unsigned(front)] = _full_row(layout, attribute)
        rows[unsigned(back)] = attribute - layout.full_rows
        scales[unsigned(front)] = scales[unsigned(back)] = factor * value
        front += unsigned(attribute) < unsigned(layout.full_rows)
        back -= attribute >= layout.full_rows
    for attribute in range(tokens.vectors.shape[1]):
        rows[front] = _full_row(layout, attribute)
        scales[front] = factor * tokens.vectors[step, attribute]
        front += 1
    return front, back + 1


@kernel
def add_emissions(
    layout: Layout,
    tokens: Tokens,
    positions: Ints,
    weights: Floats,
    factor: float,
    rows: Ints,
    scales: Floats,
    emission: Floats,
) -> None:
    """Add to `emission[step, state]`. Columns past the last state receive rubbish.

    A token's rows are listed and fetched while the token before it is summed. `rows` and `scales`
    have a line for each of the two, with room for two more than a token's attributes.
    """
    states, partial = layout.states, _full_row(layout, layout.full_rows)
    front = back = next_front = next_back = 0
    for step in range(-1, len(positions)):
        if step + 1 < len(positions):
            ahead = rows[~step & 1]
            later = tokens.offsets[positions[min(step + 6, len(positions) - 1)]]
            prefetch(tokens.attributes, later + 16)
            next_front, next_back = _list_rows(
                layout, tokens, positions[step + 1], step + 1, factor, ahead, scales[~step & 1]
            )
            for entry in range(next_back, len(ahead)):
                prefetch(layout.row_start, ahead[unsigned(entry)])
            for entry in range(next_front):
                prefetch(weights, ahead[entry])
                prefetch(weights, ahead[entry] + min(states // 2, 16))
                prefetch(weights, ahead[entry] + min(states - 1, 32))
                prefetch(weights, ahead[entry] + min(states - 1, 47))
        if step >= 0:
            here, values, scores = rows[step & 1], scales[step & 1], emission[step]
            for entry in range(back, len(here)):
                start = layout.row_start[unsigned(here[unsigned(entry)])]
                prefetch(weights, partial + start)
                prefetch(layout.row_states, start)
            add_rows_scaled(scores, states, weights, here[:front], values)
            for entry in range(len(here) - 1, back - 1, -1):
                row, value = unsigned(here[unsigned(entry)]), values[unsigned(entry)]
                for index in range(layout.row_start[row], layout.row_start[row + unsigned(1)]):
                    weight = weights[unsigned(partial + index)]
                    scores[layout.row_states[unsigned(index)]] += value * weight
        front, back = next_front, next_back


@inline
def _add_token_features(
    layout: Layout,
    tokens: Tokens,
    token: int,
    step: int,
    state: int,
    amount: float,
    indices: Ints,
    values: Floats,
    count: int,
) -> int:
    """List `amount` times a token's features in one state, from `count` on. Returns the end."""
    partial = _full_row(layout, layout.full_rows)
    for entry in range(tokens.offsets[token], tokens.offsets[token + 1]):
        attribute, found = tokens.attributes[entry], -1
        if attribute >= layout.full_rows:
            row = attribute - layout.full_rows
            for index in range(layout.row_start[row], layout.row_start[row + 1]):
                if layout.row_states[index] == state:
                    found = partial + index
        elif attribute >= 0:
            found = _full_row(layout, attribute) + state
        if found >= 0:
            indices[count] = found
            values[count] = amount * tokens.values[entry] if len(tokens.values) else amount
            count += 1
    for attribute in range(tokens.vectors.shape[1]):
        indices[count] = _full_row(layout, attribute) + state
        values[count] = amount * tokens.vectors[step, attribute]
        count += 1
    return count


@kernel
def path_difference(
    layout: Layout,
    tokens: Tokens,
    positions: Ints,
    spans: Ints,
    paths: Ints,
    has_transitions: bool,
    offsets: Ints,
    indices: Ints,
    values: Floats,
) -> None:
    """List the features of `paths[0]` less those of `paths[1]`, left out where the two agree."""
    states, count = layout.states, 0
    for example in range(len(spans) - 1):
        first, last = spans[example], spans[example + 1]
        for step in range(first, last):
            differs = paths[0, step] != paths[1, step]
            if not differs and (step == first or paths[0, step - 1] == paths[1, step - 1]):
                continue
            for side in range(2):
                state, amount = int64(paths[side, step]), 1.0 - 2 * side
                if differs:
                    count = _add_token_features(
                        layout, tokens, positions[step], step, state, amount, indices, values, count
                    )
                if has_transitions:
                    source = paths[side, step - 1] if step > first else states
                    indices[count], values[count] = source * states + state, amount
                    count += 1
                if has_transitions and differs and step == last - 1:
                    indices[count], values[count] = (states + 1) * states + state, amount
                    count += 1
        offsets[example + 1] = count


@kernel
def expected_features(
    layout: Layout,
    tokens: Tokens,
    positions: Ints,
    spans: Ints,
    state_counts: Floats,
    transition_counts: Floats,
    offsets: Ints,
    indices: Ints,
    values: Floats,
) -> None:
    """List the features of expected counts of each (step, state) and of each transition."""
    count = 0
    for example in range(len(spans) - 1):
        for step in range(spans[example], spans[example + 1]):
            for state in range(layout.states):
                amount = state_counts[step, state]
                if amount != 0:
                    count = _add_token_features(
                        layout, tokens, positions[step], step, state, amount, indices, values, count
                    )
        for index in range(transition_counts.shape[1]):
            if transition_counts[example, index] != 0:
                indices[count], values[count] = index, transition_counts[example, index]
                count += 1
        offsets[example + 1] = count
