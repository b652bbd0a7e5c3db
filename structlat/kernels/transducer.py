"""Features and lattices of the transducer, in which each letter emits one chunk of phones.

A letter's candidate chunks are its *slots*. A state is two integers:

- `history`: slot + 1 of the latest letters, SLOT_BITS each, the newest lowest. It keeps only as
  many as some weight can still see, which is what keeps the full lattice small.
- `sounds`: the latest phones and what they add up to, in the bit fields below.

A template is a window over one view of the letters, joined with parts of the state. It either owns
a row of weights, one for each slot of the current letter, or is shared between letters and scores
one trait of the chunk through a hashed region at the front of the weight vector.
"""

from typing import Any, NamedTuple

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
from structlat.kernels.intrinsics import (
    LANES,
    copy_blocks,
    equal_of_32,
    flat,
    largest,
    lowest_bit,
    prefetch,
    reaching,
)
from structlat.kernels.jit import inline, inner, int64, kernel, mix, unsigned
from structlat.kernels.rows import FOUND, PAGE, add_rows, row_key, weight_index
from structlat.ragged import Array

_BASE = 0x2545F4914F6CDD1D
_PHONE = (1 << PHONE_BITS) - 1
STEPS_AT_ONCE = 16  # letters whose rows are fetched together
SILENT = -2  # the first and last phone of an empty chunk
MAX_REFERENCES = 32  # one bit each, below the count of phones matched, in a state's `gold`
_EVERY_REFERENCE = (1 << MAX_REFERENCES) - 1
_NARROW = 8


class Machine(NamedTuple):
    """Everything about a transducer but its weights."""

    slot_start: Array  # by letter
    slot_chunk: Array
    slot_traits: Array  # (traits, slots), of the slot's chunk
    slot_edges: Array  # (2, slots + LANES): its first and its last phone
    chunk_start: Array
    chunk_phones: Array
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
    source: Array
    target: Array
    column: Array
    output: Array
    weight: Array


class LatticeWork(NamedTuple):
    forward: Array  # by state: the best score of reaching it
    lookups: Array  # (FOUND + pages, rows looked up at once), for `add_rows`
    scores: Array  # (states of a layer, slots)
    peaks: Array  # by state of a layer: the best score of leaving it
    merged: Array  # a hash table of the next layer's states
    leaders: Array  # the best scores of a layer, as many as the beam is wide
    completable: Array  # flat (letters + 1, reference positions)
    bases: Array  # by template
    starts: Array  # of each reference


@kernel
def context_keys(
    templates: Array, views: Array, spans: Array, prefixes: Array, factors: Array, keys: Array
) -> None:
    """Hash each template's window at each letter; 0 where it reaches past a word's edge marks.

    prefixes[v, n] is a polynomial hash of the mark before the word and n - 1 letters of view v, so
    a window costs one subtraction. `factors` is room for three numbers a template.
    """
    seeds, powers, focuses = factors[0], factors[1], factors[2]
    for index in range(len(templates)):
        seeds[index], powers[index] = mix(int64(1), index), 1
        focuses[index] = seeds[index] | 1 if templates[index, TRAIT] < 0 else 0
        for _ in range(templates[index, LOW], templates[index, HIGH] + 1):
            powers[index] *= _BASE
    for word in range(len(spans) - 1):
        first, length = spans[word], spans[word + 1] - spans[word]
        for view in range(len(views)):
            prefixes[view, 0], prefixes[view, 1] = 0, -1
            for t in range(length):
                prefixes[view, t + 2] = prefixes[view, t + 1] * _BASE + views[view, first + t] + 1
        for t in range(length):
            row, letter = keys[first + t], views[0, first + t]
            for index in range(len(templates)):
                low, high = t + templates[index, LOW] + 1, t + templates[index, HIGH] + 2
                inside, view = (low >= 0) & (high <= length + 1), unsigned(templates[index, VIEW])
                before = prefixes[view, unsigned(low * inside)] * powers[index]
                window = prefixes[view, unsigned(high * inside)] - before + focuses[index] * letter
                row[index] = (mix(mix(seeds[index], window), seeds[index]) | 1) * inside


@inline
def _stateful(order: int, seen: int, context: int, history: int, sounds: int) -> int:
    """A context joined with the part of the state that a template reads, or 0 if forgotten."""
    kept = (1 << order * SLOT_BITS) - 1
    key = mix(mix(context, history & kept), sounds & seen) | 1
    return key * ((context != 0) & (history >= (kept + 1) >> SLOT_BITS))


@inline
def _shared_index(machine: Machine, context: int, trait: int, slot: int) -> int:
    """`slot` counts over all letters."""
    code = machine.slot_traits[unsigned(trait), unsigned(slot)]
    return unsigned(((context >> 32) + code) & (machine.shared_size - 1))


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
    groups, templates = machine.groups, machine.templates
    for word in range(len(spans) - 1):
        history, sounds = int64(1), int64(0)
        for step in range(spans[word], spans[word + 1]):
            for index in range(groups[3]):
                key, order = keys[step, index], templates[index, ORDER]
                if index >= groups[2]:
                    key = _stateful(order, templates[index, SOUNDS], key, history, sounds)
                rows[index, step] = row_key(key, int64(order > 0))
            history = (history << SLOT_BITS | (slots[step] + 1)) & ((1 << 6 * SLOT_BITS) - 1)
            chunk = machine.slot_chunk[machine.slot_start[letters[step]] + slots[step]]
            sounds = _hear(machine, sounds, chunk)


@kernel
def fill_emissions(
    machine: Machine,
    keys: Array,
    letters: Array,
    weights: Array,
    noise: Array,
    sigma: float,
    lookups: Array,
    emission: Array,
) -> None:
    """`emission[step, slot]` is -inf. Give each slot the score of the static templates."""
    groups, width = machine.groups, emission.shape[1]
    own, own_noise = weights[machine.shared_size :], noise[machine.shared_size :]
    for block in range(0, len(letters), STEPS_AT_ONCE):
        count = int64(0)
        for step in range(block, min(block + STEPS_AT_ONCE, len(letters))):
            first, last = machine.slot_start[letters[step]], machine.slot_start[letters[step] + 1]
            contexts, scores = keys[step], emission[step]
            for index in range(groups[1], groups[2]):
                prefetch(weights, (contexts[unsigned(index)] >> 32) & (machine.shared_size - 1))
            for index in range(groups[1] if last - first > 1 else 0):
                lookups[0, unsigned(count)] = row_key(contexts[index], int64(0))
                lookups[1, unsigned(count)] = step * width
                count += contexts[index] != 0
            for slot in range(last - first):
                scores[slot] = 0.0
            for index in range(groups[1], groups[2]):
                key, trait = contexts[index], machine.templates[index, TRAIT]
                for slot in range(last - first if key else 0):
                    shared = _shared_index(machine, key, trait, first + slot)
                    scores[slot] += weights[shared] + np.float32(sigma) * noise[shared]
        add_rows(machine.table, count, own, own_noise, sigma, lookups, flat(emission))


@inline
def _edged_by(machine: Machine, side: int, slot: int, phone: int) -> int:
    """Bits for the LANES slots from this one on that have a phone at one side, or are silent."""
    start, edges = side * machine.slot_edges.shape[1] + slot, machine.slot_edges
    return equal_of_32(edges, start, phone) | equal_of_32(edges, start, SILENT)


@inline
def _allowed(block: int, count: int, pinned: int) -> int:
    """Bits for those of LANES slots that a letter has, or only for one that is not negative."""
    bits = (1 << min(count - block, LANES)) - 1
    return bits if pinned < 0 else (0 <= pinned - block < LANES) << (pinned - block & LANES - 1)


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
    for j in range(len(letters) * width):
        completable[j] = False
    for j in range(width):
        completable[len(letters) * width + j] = reference[j] < 0
    for t in range(len(letters) - 1, -1, -1):
        first = machine.slot_start[letters[t]]
        count = machine.slot_start[letters[t] + 1] - first
        for end in range(width):
            for block in range(0, count if completable[(t + 1) * width + end] else 0, LANES):
                slots = _edged_by(machine, int64(1), first + block, int64(reference[end - 1]))
                slots &= _allowed(block, count, pinned[t])
                while slots:
                    chunk = machine.slot_chunk[first + block + lowest_bit(slots)]
                    slots &= slots - 1
                    j = end - (machine.chunk_start[chunk + 1] - machine.chunk_start[chunk])
                    if j >= 0 and _fits(machine, chunk, reference, j) == end:
                        completable[t * width + j] = True


@inline
def _follow(
    machine: Machine, gold: int, chunk: int, reference: Array, work: LatticeWork, layer: int
) -> int:
    """Advance (phones matched, references still possible); 0 once no reference is."""
    matched, waiting, alive = gold >> MAX_REFERENCES, gold & _EVERY_REFERENCE, 0
    while waiting:
        end = _fits(machine, chunk, reference, work.starts[lowest_bit(waiting)] + matched)
        if end >= 0 and work.completable[layer * len(reference) + end]:
            alive |= waiting & -waiting
        waiting &= waiting - 1
    matched += machine.chunk_start[chunk + 1] - machine.chunk_start[chunk]
    return matched << MAX_REFERENCES | alive if alive else 0


@inline
def _ask_for_rows(machine: Machine, contexts: Array, states: Array, work: LatticeWork) -> int:
    """List the stateful rows of one layer, template by template. Returns how many."""
    count = int64(0)
    for index in range(machine.groups[2], machine.groups[3]):
        order, seen = machine.templates[index, ORDER], machine.templates[index, SOUNDS]
        context = contexts[index]
        for state in range(len(states)):
            key = _stateful(order, seen, context, states[state, 0], states[state, 1])
            work.lookups[0, unsigned(count)] = row_key(key, int64(order > 0))
            work.lookups[1, unsigned(count)] = state * work.scores.shape[1]
            count += 1
    return count


@inline
def _remembered(machine: Machine, rows: Array, state: int, size: int, bit: int) -> int:
    """The highest order whose row holds a slot: an n-gram can go on only then."""
    first, order = machine.groups[2], 0
    for index in range(machine.groups[3] - first):
        held = rows[unsigned(index * size + state)] >> bit & 1
        order = max(order, held * machine.templates[unsigned(first + index), ORDER])
    return order


@inner
def _threshold(forward: Array, scores: Array, beam: float, peaks: Array, leaders: Array) -> Any:
    """The lowest score that stays in the beam."""
    best, last, width = np.float32(-np.inf), len(leaders) - 1, scores.shape[1]
    for state in range(len(forward)):
        peaks[state] = forward[state] + largest(scores[state])
        best = max(best, peaks[state])
    for rank in range(len(leaders)):
        leaders[rank] = best - beam
    for state in range(len(forward)):
        for block in range(0, width, LANES):
            slots = reaching(scores, state * width + block, forward[state], leaders[last])
            while slots:
                total = forward[state] + scores[state, unsigned(block + lowest_bit(slots))]
                slots &= slots - 1
                if last < _NARROW:  # an insertion without branches
                    for rank in range(last + 1):
                        other = leaders[rank]
                        leaders[rank], total = max(other, total), min(other, total)
                elif total > leaders[last]:
                    rank = last
                    while rank > 0 and total > leaders[rank - 1]:
                        leaders[rank] = leaders[rank - 1]
                        rank -= 1
                    leaders[rank] = total
    return leaders[last]


@inline
def _bucket_of(states: Array, merged: Array, mask: int, state: tuple[int, int, int]) -> int:
    """Where `merged` has a state, or the free place for it."""
    history, sounds, gold = state
    bucket = (mix(mix(history, gold), sounds) >> 32) & mask
    while merged[unsigned(bucket)] >= 0:
        other = unsigned(merged[unsigned(bucket)])
        if states[other, 0] == history and states[other, 1] == sounds and states[other, 2] == gold:
            break
        bucket = (bucket + 1) & mask
    return bucket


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
) -> int:
    """Expand each word from left to right. Returns the state count, or -1 if a buffer is short.

    With an infinite beam the lattice holds every path; with a negative one, only those that spell
    a reference. Those are never pruned, and have states of their own, marked by a non-zero `gold`.
    """
    states, forward, groups, scores = lattice.states, work.forward, machine.groups, work.scores
    own, own_noise = weights[machine.shared_size :], noise[machine.shared_size :]
    templates, width, state_count, arc_count = machine.templates, scores.shape[1], 0, 0
    cells = flat(scores)
    for word in range(len(spans) - 1):
        first, last = spans[word], spans[word + 1]
        reference = references[reference_offsets[word] : reference_offsets[word + 1]]
        _mark_completable(
            machine, letters[first:last], pinned[first:last], reference, work.completable
        )
        reference_count, gold = 0, 0
        for j in range(len(reference)):
            if j == 0 or reference[j - 1] < 0:
                work.starts[reference_count] = j
                gold |= int64(work.completable[j]) << reference_count
                reference_count += 1
        if state_count == len(states):
            return -1
        layer = state_count
        states[layer, 0], states[layer, 1], states[layer, 2], forward[layer] = 1, 0, gold, 0.0
        state_count += 1
        for step in range(first, last):
            lattice.layer_node[step + word] = layer
            size, first_slot = state_count - layer, machine.slot_start[letters[step]]
            slot_count = machine.slot_start[letters[step] + 1] - first_slot
            if size > len(scores):
                return -1
            here, reached = states[layer:state_count], forward[layer:state_count]
            contexts = keys[step]
            for state in range(size):
                copy_blocks(scores[state], emission[step])
            asked = _ask_for_rows(machine, contexts, here, work)
            pages = add_rows(machine.table, asked, own, own_noise, sigma, work.lookups, cells)
            floor, room = np.float32(-np.inf if beam >= 0 else np.inf), size * slot_count
            if 0 <= beam < np.inf:
                floor = _threshold(reached, scores, beam, work.peaks, work.leaders)
                room = len(work.leaders)  # bounds the ties at the floor
            buckets = 16
            while buckets < min(4 * (room + size), len(work.merged)):
                buckets *= 2
            for bucket in range(buckets):
                work.merged[bucket] = -1
            for state in range(size):
                lattice.arc_start[layer + state] = arc_count
                history, sounds, was_gold = here[state, 0], here[state, 1], here[state, 2]
                if floor > -np.inf and not was_gold and (beam < 0 or work.peaks[state] < floor):
                    continue
                for index in range(groups[3], groups[4]):
                    order, seen = templates[index, ORDER], templates[index, SOUNDS]
                    work.bases[index] = _stateful(order, seen, contexts[index], history, sounds)
                for block in range(0, slot_count, LANES):
                    fitting, waiting = 0, was_gold & _EVERY_REFERENCE
                    while waiting:
                        j = work.starts[lowest_bit(waiting)] + (was_gold >> MAX_REFERENCES)
                        phone = int64(reference[j])
                        fitting |= _edged_by(machine, int64(0), first_slot + block, phone)
                        waiting &= waiting - 1
                    fitting &= _allowed(block, slot_count, pinned[step])
                    slots = reaching(scores, state * width + block, reached[state], floor)
                    slots = slots & _allowed(block, slot_count, int64(-1)) | fitting
                    while slots:
                        lane, gold = lowest_bit(slots), 0
                        slots, slot = slots & (slots - 1), block + lane
                        chunk = machine.slot_chunk[unsigned(first_slot + slot)]
                        if fitting >> lane & 1:
                            ahead = step - first + 1
                            gold = _follow(machine, was_gold, chunk, reference, work, ahead)
                        total = reached[state] + scores[state, unsigned(slot)]
                        if not gold and (total < floor or (total == floor and room <= 0)):
                            continue
                        room -= 1
                        score = np.float64(scores[state, unsigned(slot)])
                        for index in range(groups[3], groups[4]):
                            base = work.bases[unsigned(index)]
                            if base:
                                trait = templates[unsigned(index), TRAIT]
                                shared = _shared_index(machine, base, trait, first_slot + slot)
                                score += weights[shared] + sigma * noise[shared]
                        page, order = slot // PAGE, 0
                        if page < pages:
                            rows = work.lookups[FOUND + page]
                            order = _remembered(machine, rows, state, size, slot - page * PAGE)
                        kept = (1 << min(order + 1, machine.longest_order) * SLOT_BITS) - 1
                        new_history = (history << SLOT_BITS | (slot + 1)) & kept
                        new = new_history, _hear(machine, sounds, chunk), gold
                        bucket = _bucket_of(states, work.merged, buckets - 1, new)
                        crowded = state_count - layer - size >= len(work.merged) // 2
                        if crowded or max(arc_count, state_count) == len(states):
                            return -1
                        if work.merged[unsigned(bucket)] < 0:
                            work.merged[unsigned(bucket)], at = state_count, unsigned(state_count)
                            states[at, 0], states[at, 1], states[at, 2] = new
                            forward[at] = -np.inf
                            state_count += 1
                        target, arc = work.merged[unsigned(bucket)], unsigned(arc_count)
                        total = np.float32(reached[state] + score)
                        forward[unsigned(target)] = max(forward[unsigned(target)], total)
                        lattice.target[arc], lattice.weight[arc] = target - layer - size, score
                        lattice.column[arc], lattice.output[arc] = slot, chunk
                        lattice.source[arc] = layer + state
                        arc_count += 1
            layer += size
        lattice.layer_node[last + word] = layer
        for state in range(layer, state_count + 1):
            lattice.arc_start[state] = arc_count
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
    groups, templates, count = machine.groups, machine.templates, 0
    for move in range(len(steps)):
        contexts, slot = keys[steps[move]], moves[move, 2]
        first_slot = machine.slot_start[letters[steps[move]]]
        for index in range(0 if amounts[move, 0] else groups[2], groups[4]):
            key, order, trait = contexts[index], templates[index, ORDER], templates[index, TRAIT]
            amount = amounts[move, 1] if index >= groups[2] else amounts[move, 0]
            if index >= groups[2]:
                seen = templates[index, SOUNDS]
                key = _stateful(order, seen, key, moves[move, 0], moves[move, 1])
            if trait >= 0:
                found = int64(_shared_index(machine, key, trait, first_slot + slot))
            else:
                found = weight_index(machine.table, row_key(key, int64(order > 0)), slot)
                found += machine.shared_size * (found >= 0)
            indices[unsigned(count)], values[unsigned(count)] = found, amount
            count += (found >= 0) & (key != 0) & (amount != 0)
        ends[move] = count
