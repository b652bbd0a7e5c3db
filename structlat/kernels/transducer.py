"""Features and lattices of the transducer, in which each letter emits one chunk of phones.

A letter's candidate chunks are its *slots*. A state is two integers:

- `history`: slot + 1 of the latest letters, SLOT_BITS each, the newest lowest. It keeps only as
  many as some weight can still see, which is what keeps the full lattice small.
- `sounds`: the latest phones and what they add up to, in the bit fields below.

A template is a window over one view of the letters, joined with parts of the state. It either owns
a row of weights, one for each slot of the current letter, or is shared between letters and scores
one trait of the chunk through a hashed region at the front of the weight vector.
"""

from typing import NamedTuple

import numpy as np

from structlat.features.templates import (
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
from structlat.kernels.jit import boolean, inline, inner, int64, kernel, mix
from structlat.kernels.rows import add_row, find, find_all, row_key, weight_index
from structlat.ragged import Array

_BASE = 0x2545F4914F6CDD1D
_PHONE = (1 << PHONE_BITS) - 1
STEPS_AT_ONCE = 4  # letters whose rows are fetched together
MAX_REFERENCES = 32  # one bit each, below the count of phones matched, in a state's `gold`


class Machine(NamedTuple):
    """Everything about a transducer but its weights."""

    slot_start: Array  # by letter
    slot_chunk: Array
    chunk_start: Array
    chunk_phones: Array
    chunk_traits: Array  # (traits, chunks)
    phone_facts: Array  # (phones, 2): is a vowel, bears the once-a-word mark
    templates: Array  # in four groups: static rows, static shared, stateful rows, stateful shared
    groups: Array  # the five edges of those groups
    table: Array
    shared_size: int  # a power of two
    longest_order: int
    sounds_seen: int  # the bits of `sounds` that some template reads


class Lattice(NamedTuple):
    """Buffers that `grow_lattice` fills; most become fields of a `Trellis`."""

    layer_node: Array
    arc_start: Array
    states: Array  # (states, 3): history, sounds, gold
    target: Array
    column: Array
    output: Array
    weight: Array


class LatticeWork(NamedTuple):
    forward: Array  # by state: the best score of reaching it
    cells: Array  # (states of a layer, stateful row templates)
    scores: Array  # (states of a layer, slots)
    peaks: Array  # by state of a layer: the best score of leaving it
    merged: Array  # a hash table of the next layer's states
    leaders: Array  # the best scores of a layer, as many as the beam is wide
    completable: Array  # flat (letters + 1, reference positions)
    bases: Array


@kernel
def context_keys(
    templates: Array, views: Array, spans: Array, prefixes: Array, keys: Array
) -> None:
    """Hash each template's window at each letter; 0 where it reaches past a word's edge marks.

    prefixes[v, n] is a polynomial hash of the mark before the word and n - 1 letters of view v, so
    a window costs one subtraction.
    """
    for word in range(len(spans) - 1):
        first, length = spans[word], spans[word + 1] - spans[word]
        for view in range(len(views)):
            prefixes[view, 0], prefixes[view, 1] = 0, -1
            for t in range(length):
                prefixes[view, t + 2] = prefixes[view, t + 1] * _BASE + views[view, first + t] + 1
        keys[first : first + length] = 0
        for index in range(len(templates)):
            low, high = templates[index, LOW], templates[index, HIGH]
            prefix, power = prefixes[templates[index, VIEW]], 1
            for _ in range(low, high + 1):
                power *= _BASE
            seed = mix(int64(1), index)
            focus = seed | 1 if templates[index, TRAIT] < 0 else 0
            for t in range(max(0, -low - 1), min(length, length - high)):
                window = prefix[np.uint64(t + high + 2)] - prefix[np.uint64(t + low + 1)] * power
                step = np.uint64(first + t)
                keys[step, index] = mix(mix(seed, window + focus * views[0, step]), seed) | 1


@inline
def _stateful(template: Array, context: int, history: int, sounds: int) -> int:
    """A context joined with the part of the state that a template reads, or 0 if forgotten."""
    bits = template[ORDER] * SLOT_BITS
    if context == 0 or (bits > 0 and history >> (bits - SLOT_BITS) == 0):
        return 0
    return mix(mix(context, history & ((1 << bits) - 1)), sounds & template[SOUNDS]) | 1


@inline
def _shared_index(machine: Machine, context: int, trait: int, chunk: int) -> int:
    return ((context >> 32) + machine.chunk_traits[trait, chunk]) & (machine.shared_size - 1)


@inline
def _slots_of(machine: Machine, letter: int) -> slice:
    return slice(machine.slot_start[letter], machine.slot_start[letter + 1])


@inline
def _hear(machine: Machine, sounds: int, chunk: int) -> int:
    for place in range(machine.chunk_start[chunk], machine.chunk_start[chunk + 1]):
        phone = machine.chunk_phones[place]
        facts, code = machine.phone_facts[phone], (phone + 1) & _PHONE
        vowel = code if facts[0] else (sounds >> VOWEL_SHIFT) & _PHONE
        marks = min(((sounds >> MARK_SHIFT) & 3) + facts[1], 2)
        sounds = ((sounds << PHONE_BITS) | code) & ((1 << VOWEL_SHIFT) - 1)
        sounds |= vowel << VOWEL_SHIFT | marks << MARK_SHIFT
    return sounds & machine.sounds_seen


@kernel
def path_rows(
    machine: Machine, keys: Array, letters: Array, spans: Array, slots: Array, rows: Array
) -> None:
    """rows[template, step]: the keys that aligned words would use if nothing were forgotten."""
    groups = machine.groups
    for word in range(len(spans) - 1):
        history, sounds = int64(1), int64(0)
        for step in range(spans[word], spans[word + 1]):
            for index in range(groups[3]):
                key = keys[step, index]
                if index >= groups[2]:
                    key = _stateful(machine.templates[index], key, history, sounds)
                rows[index, step] = row_key(key, machine.templates[index, ORDER] > 0)
            history = (history << SLOT_BITS | (slots[step] + 1)) & ((1 << 6 * SLOT_BITS) - 1)
            sounds = _hear(
                machine, sounds, machine.slot_chunk[_slots_of(machine, letters[step])][slots[step]]
            )


@kernel
def fill_emissions(
    machine: Machine,
    keys: Array,
    letters: Array,
    weights: Array,
    noise: Array,
    sigma: float,
    cells: Array,
    emission: Array,
) -> None:
    """Add the score of the static templates to `emission[step, slot]`."""
    count, table = machine.groups[1], machine.table
    own, own_noise = weights[machine.shared_size :], noise[machine.shared_size :]
    for block in range(0, len(letters), STEPS_AT_ONCE):
        steps = min(STEPS_AT_ONCE, len(letters) - block)
        for offset in range(steps):
            letter = letters[block + offset]
            has_choice = machine.slot_start[letter + 1] - machine.slot_start[letter] > 1
            for index in range(count):
                key = keys[block + offset, index] if has_choice else 0
                cells[offset * count + index] = row_key(key, boolean(False))
        find_all(table, own, own_noise, cells[: steps * count])
        for offset in range(steps):
            step = block + offset
            scores, chunks = emission[step], machine.slot_chunk[_slots_of(machine, letters[step])]
            for index in range(count, machine.groups[2]):
                key, trait = keys[step, index], machine.templates[index, TRAIT]
                for slot in range(len(chunks) if key else 0):
                    shared = np.uint64(_shared_index(machine, key, trait, chunks[slot]))
                    scores[slot] += weights[shared] + np.float32(sigma) * noise[shared]
            for index in range(count):
                add_row(table, cells[offset * count + index], own, 1.0, scores)
                if sigma != 0:
                    add_row(table, cells[offset * count + index], own_noise, sigma, scores)


@inline
def _fits(machine: Machine, chunk: int, reference: Array, position: int) -> int:
    """The position after a chunk that matches the reference from `position`, or -1."""
    for place in range(machine.chunk_start[chunk], machine.chunk_start[chunk + 1]):
        if reference[position] != machine.chunk_phones[place]:
            return -1
        position += 1
    return position


@inner
def _mark_completable(
    machine: Machine, letters: Array, pinned: Array, reference: Array, completable: Array
) -> None:
    """completable[t, j]: letters t onward can spell a reference from position j to its end."""
    width = len(reference)
    for j in range(width):
        completable[len(letters) * width + j] = reference[j] < 0
    for t in range(len(letters) - 1, -1, -1):
        here, ahead = completable[t * width : (t + 1) * width], completable[(t + 1) * width :]
        here[:] = False
        chunks = machine.slot_chunk[_slots_of(machine, letters[t])]
        for end in range(width):
            for slot in range(len(chunks) if ahead[end] else 0):
                chunk = chunks[slot]
                j = end - (machine.chunk_start[chunk + 1] - machine.chunk_start[chunk])
                allowed = pinned[t] < 0 or pinned[t] == slot
                if allowed and j >= 0 and _fits(machine, chunk, reference, j) == end:
                    here[j] = True


@inline
def _follow(
    machine: Machine, gold: int, chunk: int, reference: Array, starts: Array, completable: Array
) -> int:
    """Advance (phones matched, references still possible); 0 once no reference is."""
    matched, alive = gold >> MAX_REFERENCES, 0
    for index in range(len(starts)):
        if (gold >> index) & 1:
            end = _fits(machine, chunk, reference, starts[index] + matched)
            if end >= 0 and completable[end]:
                alive |= 1 << index
    matched += machine.chunk_start[chunk + 1] - machine.chunk_start[chunk]
    return matched << MAX_REFERENCES | alive if alive else 0


@inner
def _score_rows(
    machine: Machine,
    keys: Array,
    states: Array,
    weights: Array,
    noise: Array,
    sigma: float,
    work: LatticeWork,
) -> None:
    """Fill `work.cells` and `work.scores` from the stateful rows of one layer's states."""
    first, count = machine.groups[2], machine.groups[3] - machine.groups[2]
    own, cells = weights[machine.shared_size :], work.cells
    for state in range(len(states)):
        for index in range(count):
            template, context = machine.templates[first + index], keys[first + index]
            key = _stateful(template, context, states[state, 0], states[state, 1])
            cells[state * count + index] = row_key(key, template[ORDER] > 0)
    find_all(machine.table, own, noise[machine.shared_size :], cells[: len(states) * count])
    for state in range(len(states)):
        scores = work.scores[state]
        scores[:] = 0.0
        for index in range(count):
            cell = cells[state * count + index]
            add_row(machine.table, cell, own, 1.0, scores)
            if sigma != 0:
                add_row(machine.table, cell, noise[machine.shared_size :], sigma, scores)


@inline
def _remember(machine: Machine, cells: Array, history: int, slot: int) -> int:
    """The next history. An n-gram can go on only if its row holds this slot."""
    order = 0
    for index in range(machine.groups[3] - machine.groups[2] - 1, -1, -1):
        wanted = machine.templates[machine.groups[2] + index, ORDER]
        if wanted > order and weight_index(machine.table, cells[index], slot) >= 0:
            order = wanted
    kept = min(order + 1, machine.longest_order) * SLOT_BITS
    return (history << SLOT_BITS | (slot + 1)) & ((1 << kept) - 1)


@inner
def _threshold(forward: Array, emission: Array, beam: float, work: LatticeWork) -> float:
    """The lowest score that stays in the beam."""
    leaders, best, peaks = work.leaders, -np.inf, work.peaks
    for state in range(len(forward)):
        peak, scores = -np.inf, work.scores[state]
        for slot in range(len(emission)):
            value = emission[slot] + scores[slot]
            peak = value if value > peak else peak
        peaks[state] = forward[state] + peak
        best = max(best, peaks[state])
    leaders[:] = best - beam
    for state in range(len(forward)):
        scores = work.scores[state]
        for slot in range(len(emission) if peaks[state] > leaders[-1] else 0):
            total, rank = forward[state] + (emission[slot] + scores[slot]), len(leaders) - 1
            if total > leaders[rank]:
                while rank > 0 and total > leaders[rank - 1]:
                    leaders[rank] = leaders[rank - 1]
                    rank -= 1
                leaders[rank] = total
    return leaders[-1]


@kernel
def grow_lattice(
    machine: Machine,
    keys: Array,
    letters: Array,
    spans: Array,
    emission: Array,
    references: Array,
    reference_offsets: Array,
    pinned: Array,
    weights: Array,
    noise: Array,
    sigma: float,
    beam: float,
    lattice: Lattice,
    work: LatticeWork,
    starts: Array,
) -> int:
    """Expand each word from left to right. Returns the state count, or -1 if a buffer is short.

    With an infinite beam the lattice holds every path; with a negative one, only those that spell
    a reference. Those are never pruned, and have states of their own, marked by a non-zero `gold`.
    """
    states, forward, groups = lattice.states, work.forward, machine.groups
    row_count, state_count, arc_count = groups[3] - groups[2], 0, 0
    for word in range(len(spans) - 1):
        first, last = spans[word], spans[word + 1]
        reference = references[reference_offsets[word] : reference_offsets[word + 1]]
        _mark_completable(
            machine, letters[first:last], pinned[first:last], reference, work.completable
        )
        reference_count, gold = 0, 0
        for j in range(len(reference)):
            if j == 0 or reference[j - 1] < 0:
                starts[reference_count] = j
                gold |= int64(work.completable[j]) << reference_count
                reference_count += 1
        if state_count == len(states):
            return -1
        layer = state_count
        states[layer, 0], states[layer, 1], states[layer, 2], forward[layer] = 1, 0, gold, 0.0
        state_count += 1
        for step in range(first, last):
            lattice.layer_node[step + word] = layer
            size, chunks = (
                state_count - layer,
                machine.slot_chunk[_slots_of(machine, letters[step])],
            )
            if size > len(work.scores):
                return -1
            here, emitted = states[layer:state_count], emission[step, : len(chunks)]
            _score_rows(machine, keys[step], here, weights, noise, sigma, work)
            floor, room = -np.inf if beam >= 0 else np.inf, size * len(chunks)
            if 0 <= beam < np.inf:
                floor = _threshold(forward[layer:state_count], emitted, beam, work)
                room = len(work.leaders)  # bounds the ties at the floor
            buckets = 16
            while buckets < min(4 * (room + size), len(work.merged)):
                buckets *= 2
            work.merged[:buckets] = -1
            completable = work.completable[(step - first + 1) * len(reference) :]
            for state in range(size):
                lattice.arc_start[layer + state] = arc_count
                history, sounds, was_gold = here[state, 0], here[state, 1], here[state, 2]
                if floor > -np.inf and not was_gold and (beam < 0 or work.peaks[state] < floor):
                    continue
                for index in range(groups[3], groups[4]):
                    template = machine.templates[index]
                    work.bases[index] = _stateful(template, keys[step, index], history, sounds)
                for slot in range(len(chunks)):
                    chunk, score, gold = chunks[slot], np.float64(work.scores[state, slot]), 0
                    if was_gold and (pinned[step] < 0 or pinned[step] == slot):
                        gold = _follow(
                            machine,
                            was_gold,
                            chunk,
                            reference,
                            starts[:reference_count],
                            completable,
                        )
                    total = forward[layer + state] + (emitted[slot] + score)
                    if not gold and (total < floor or (total == floor and room <= 0)):
                        continue
                    room -= 1
                    for index in range(groups[3], groups[4]):
                        if work.bases[index]:
                            trait = machine.templates[index, TRAIT]
                            shared = _shared_index(machine, work.bases[index], trait, chunk)
                            score += weights[shared]
                            if sigma != 0:
                                score += sigma * noise[shared]
                    new_history = _remember(machine, work.cells[state * row_count :], history, slot)
                    new_sounds = _hear(machine, sounds, chunk)
                    bucket = (mix(mix(new_history, gold), new_sounds) >> 32) & (buckets - 1)
                    target = work.merged[bucket]
                    while target >= 0 and not (
                        states[target, 0] == new_history
                        and states[target, 1] == new_sounds
                        and states[target, 2] == gold
                    ):
                        bucket = (bucket + 1) & (buckets - 1)
                        target = work.merged[bucket]
                    if arc_count == len(lattice.target):
                        return -1
                    if target < 0:
                        crowded = state_count - layer - size >= len(work.merged) // 2
                        if state_count == len(states) or crowded:
                            return -1
                        target = work.merged[bucket] = state_count
                        states[target, 0], states[target, 1] = new_history, new_sounds
                        states[target, 2], forward[target] = gold, -np.inf
                        state_count += 1
                    total = forward[layer + state] + (emitted[slot] + score)
                    forward[target] = max(forward[target], total)
                    lattice.target[arc_count] = target - layer - size
                    lattice.column[arc_count], lattice.output[arc_count] = slot, chunk
                    lattice.weight[arc_count] = score
                    arc_count += 1
            layer += size
        lattice.layer_node[last + word] = layer
        lattice.arc_start[layer : state_count + 1] = arc_count
    lattice.layer_node[-1] = state_count
    return state_count


@kernel
def list_features(
    machine: Machine,
    keys: Array,
    letters: Array,
    steps: Array,
    moves: Array,
    amounts: Array,
    indices: Array,
    values: Array,
    ends: Array,
) -> None:
    """The features of moves (history, sounds, slot), with `ends[i]` where those of move i stop.

    `amounts[i]` holds the value of the static features and that of the stateful ones.
    """
    groups, count = machine.groups, 0
    for move in range(len(steps)):
        step, slot = steps[move], moves[move, 2]
        chunk = machine.slot_chunk[_slots_of(machine, letters[step])][slot]
        for index in range(groups[4]):
            template, key = machine.templates[index], keys[step, index]
            amount = amounts[move, 1] if index >= groups[2] else amounts[move, 0]
            if amount != 0 and index >= groups[2]:
                key = _stateful(template, key, moves[move, 0], moves[move, 1])
            if amount == 0 or key == 0:
                continue
            if template[TRAIT] >= 0:
                found = _shared_index(machine, key, template[TRAIT], chunk)
            else:
                cell = find(machine.table, row_key(key, template[ORDER] > 0))
                found = weight_index(machine.table, cell, slot)
                if found < 0:
                    continue
                found += machine.shared_size
            indices[count], values[count] = found, amount
            count += 1
        ends[move] = count
