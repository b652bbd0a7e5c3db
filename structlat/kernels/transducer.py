"""Features of the transducer, in which each letter emits one *reading*: zero or more phones.

A letter's candidate readings are numbered from 0, and those numbers are its *slots*. A state is two
integers:

- `history`: slot + 1 of the latest letters, SLOT_BITS each, the newest lowest. It keeps only as
  many as some weight can still see, which is what keeps the full lattice small.
- `sounds`: the latest phones and what they add up to, in the bit fields below.

A template is a window over one view of the letters, joined with parts of the state. It either owns
a row of weights, one for each slot of the current letter, or is shared between letters and scores
one trait of the reading through a hashed region at the front of the weight vector.
"""

from typing import NamedTuple

import numpy as np

from structlat.kernels.intrinsics import prefetch
from structlat.kernels.jit import inline, int64, kernel, mix, unsigned
from structlat.kernels.layouts import (
    HIGH,
    LOW,
    MARK_SHIFT,
    ORDER,
    PHONE_BITS,
    SLOT_BITS,
    SOUNDS,
    TRAIT,
    VIEW,
    VOWEL_SHIFT,
)
from structlat.kernels.rows import add_rows, fetch_row, row_key, weight_index
from structlat.ragged import Floats, Ints

_BASE = 0x2545F4914F6CDD1D
_PHONE = (1 << PHONE_BITS) - 1
STEPS_AT_ONCE = 16  # letters whose rows are fetched together
SILENT = -2  # the first and last phone of an empty reading


class Machine(NamedTuple):
    """Everything about a transducer but its weights."""

    slot_start: Ints  # by letter
    slot_reading: Ints
    slot_traits: Ints  # (traits, slots), of the slot's reading
    slot_edges: Ints  # (2, slots + LANES): its first and its last phone
    reading_start: Ints
    reading_phones: Ints
    phone_facts: Ints  # (phones, 2): is a vowel, bears the once-a-word mark
    templates: Ints  # in four groups: static rows, static shared, stateful rows, stateful shared
    groups: Ints  # the five edges of those groups
    table: Ints
    shared_size: int  # a power of two
    longest_order: int
    # The bits of `sounds` that some template reads. The default lets a shorter pickle load.
    sounds_seen: int = 0


@kernel
def context_keys(
    templates: Ints, views: Ints, spans: Ints, prefixes: Ints, factors: Ints, keys: Ints
) -> None:
    """Hash each template's window at each letter; 0 where it reaches past a word's edge marks.

    prefixes[v, n] is a polynomial hash of the mark before the word and n - 1 letters of view v, so
    a window costs one subtraction. `factors` is room for six numbers a template, laid out so that
    the hashing is vectorised.
    """
    seeds, powers, focuses = factors[0], factors[1], factors[2]
    lows, highs, origins = factors[3], factors[4], factors[5]
    for index in range(len(templates)):
        seeds[index], powers[index] = mix(1, index), 1
        focuses[index] = seeds[index] | 1 if templates[index, TRAIT] < 0 else 0
        lows[index], highs[index] = templates[index, LOW] + 1, templates[index, HIGH] + 2
        origins[index] = templates[index, VIEW] * prefixes.shape[1]
        for _ in range(lows[index], highs[index]):
            powers[index] *= _BASE
    hashes = prefixes.reshape(-1)
    for word in range(len(spans) - 1):
        first, length = spans[word], spans[word + 1] - spans[word]
        for view in range(len(views)):
            prefixes[view, 0], prefixes[view, 1] = 0, -1
            for t in range(length):
                prefixes[view, t + 2] = prefixes[view, t + 1] * _BASE + views[view, first + t] + 1
        for t in range(length):
            row, letter = keys[first + t], views[0, first + t]
            for index in range(len(row)):
                before = hashes[unsigned(origins[index] + min(max(t + lows[index], 0), length + 1))]
                after = hashes[unsigned(origins[index] + min(max(t + highs[index], 0), length + 1))]
                row[index] = after - before * powers[index]
            for index in range(len(row)):
                inside = (t + lows[index] >= 0) & (t + highs[index] <= length + 1)
                key = mix(mix(seeds[index], row[index] + focuses[index] * letter), seeds[index])
                row[index] = key | 1 if inside else 0


@inline
def stateful_key(order: int, seen: int, context: int, history: int, sounds: int) -> int:
    """Join a context with the part of the state that a template reads, or return 0 if forgotten."""
    kept = (1 << order * SLOT_BITS) - 1
    key = mix(mix(context, history & kept), sounds & seen) | 1
    return key * ((context != 0) & (history >= (kept + 1) >> SLOT_BITS))


@inline
def shared_index(machine: Machine, context: int, trait: int, slot: int) -> int:
    """Return where a shared template's weight lies. `slot` counts over all letters."""
    code = machine.slot_traits[unsigned(trait), unsigned(slot)]
    return unsigned(((context >> 32) + code) & (machine.shared_size - 1))


@inline
def split_off_rows(machine: Machine, weights: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return the rows' weights and noise. Noise as short as the shared weights repeats."""
    skipped = machine.shared_size
    return weights[skipped:], noise[skipped * (len(noise) == len(weights)) :]


@inline
def sounds_after(machine: Machine, sounds: int, reading: int) -> int:
    for place in range(machine.reading_start[reading], machine.reading_start[reading + 1]):
        phone = machine.reading_phones[place]
        facts, code = machine.phone_facts[phone], (phone + 1) & _PHONE
        vowel = code if facts[0] else (sounds >> VOWEL_SHIFT) & _PHONE
        marks = min(((sounds >> MARK_SHIFT) & 3) + facts[1], 2)
        sounds = ((sounds << PHONE_BITS) | code) & ((1 << VOWEL_SHIFT) - 1)
        sounds |= vowel << VOWEL_SHIFT | marks << MARK_SHIFT
    return sounds & machine.sounds_seen


@kernel
def path_rows(
    machine: Machine, keys: Ints, letters: Ints, spans: Ints, slots: Ints, rows: Ints
) -> None:
    """rows[template, step]: the keys that aligned words would use if nothing were forgotten."""
    groups, templates = machine.groups, machine.templates
    for word in range(len(spans) - 1):
        history, sounds = 1, 0
        for step in range(spans[word], spans[word + 1]):
            for index in range(groups[3]):
                key, order = keys[step, index], templates[index, ORDER]
                if index >= groups[2]:
                    key = stateful_key(order, templates[index, SOUNDS], key, history, sounds)
                rows[index, step] = row_key(key, int64(order > 0))
            history = (history << SLOT_BITS | (slots[step] + 1)) & ((1 << 6 * SLOT_BITS) - 1)
            reading = machine.slot_reading[machine.slot_start[letters[step]] + slots[step]]
            sounds = sounds_after(machine, sounds, reading)


@kernel
def fill_emissions(
    machine: Machine,
    keys: Ints,
    letters: Ints,
    weights: Floats,
    noise: Floats,
    sigma: float,
    lookups: Ints,
    emission: Floats,
) -> None:
    """`emission[step, slot]` is -inf. Give each slot the score of the static templates."""
    groups, width = machine.groups, emission.shape[1]
    row_weights, row_noise = split_off_rows(machine, weights, noise)
    for block in range(0, len(letters), STEPS_AT_ONCE):
        count = 0
        for step in range(block, min(block + STEPS_AT_ONCE, len(letters))):
            first, last = machine.slot_start[letters[step]], machine.slot_start[letters[step] + 1]
            contexts, scores = keys[step], emission[step]
            for index in range(groups[1], groups[2]):
                prefetch(weights, (contexts[unsigned(index)] >> 32) & (machine.shared_size - 1))
            for index in range(groups[1] if last - first > 1 else 0):
                lookups[0, unsigned(count)] = row_key(contexts[index], 0)
                lookups[1, unsigned(count)] = step * width
                count += contexts[index] != 0
            for slot in range(last - first):
                scores[slot] = 0.0
            for index in range(groups[1], groups[2]):
                key, trait = contexts[index], machine.templates[index, TRAIT]
                for slot in range(last - first if key else 0):
                    shared = shared_index(machine, key, trait, first + slot)
                    scores[slot] += weights[shared] + np.float32(sigma) * noise[shared]
        add_rows(machine.table, count, row_weights, row_noise, sigma, lookups, emission.reshape(-1))


@kernel
def list_features(
    machine: Machine,
    keys: Ints,
    letters: Ints,
    steps: Ints,
    moves: Ints,
    amounts: Floats,
    indices: Ints,
    values: Floats,
    ends: Ints,
) -> None:
    """List the features of moves (history, sounds, slot). Those of move i stop at `ends[i]`.

    `amounts[i]` holds the value of the static features and that of the stateful ones.
    """
    groups, templates, count = machine.groups, machine.templates, 0
    for move in range(len(steps)):
        contexts, slot = keys[steps[move]], moves[move, 2]
        first_slot = machine.slot_start[letters[steps[move]]]
        ahead = min(move + 1, len(steps) - 1)
        if steps[ahead] != steps[move] and amounts[ahead, 0]:
            for index in range(groups[1]):
                fetch_row(machine.table, row_key(keys[steps[ahead], index], 0))
        for index in range(groups[2], groups[3]):
            order, seen = templates[index, ORDER], templates[index, SOUNDS]
            key = stateful_key(
                order, seen, keys[steps[ahead], index], moves[ahead, 0], moves[ahead, 1]
            )
            fetch_row(machine.table, row_key(key, int64(order > 0)))
        for index in range(0 if amounts[move, 0] else groups[2], groups[4]):
            key, order, trait = contexts[index], templates[index, ORDER], templates[index, TRAIT]
            amount = amounts[move, 1] if index >= groups[2] else amounts[move, 0]
            if index >= groups[2]:
                seen = templates[index, SOUNDS]
                key = stateful_key(order, seen, key, moves[move, 0], moves[move, 1])
            if trait >= 0:
                found = int64(shared_index(machine, key, trait, first_slot + slot))
            else:
                found = weight_index(machine.table, row_key(key, int64(order > 0)), slot)
                found += machine.shared_size * (found >= 0)
            indices[unsigned(count)], values[unsigned(count)] = found, amount
            count += (found >= 0) & (key != 0) & (amount != 0)
        ends[move] = count
