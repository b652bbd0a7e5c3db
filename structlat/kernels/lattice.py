"""The transducer's lattices: all paths, a beam of them, or those that spell a reference."""

from typing import NamedTuple

import numpy as np

from structlat.kernels.intrinsics import (
    LANES,
    copy_blocks,
    equal_of_32,
    largest,
    lowest_bit,
    reaching,
)
from structlat.kernels.jit import inline, inner, int64, kernel, mix, unsigned
from structlat.kernels.layouts import ORDER, SLOT_BITS, SOUNDS, TRAIT
from structlat.kernels.rows import FOUND, PAGE, add_rows, fetch_row, row_key
from structlat.kernels.transducer import (
    SILENT,
    Machine,
    shared_index,
    sounds_after,
    split_off_rows,
    stateful_key,
)
from structlat.ragged import Bools, Floats, Ints

MAX_REFERENCES = 32  # one bit each, below the count of phones matched, in a state's `gold`
_EVERY_REFERENCE = (1 << MAX_REFERENCES) - 1
OUT_OF_ARCS, OUT_OF_WIDTH = -1, -2
_NARROW = 8  # a beam up to this wide keeps its leaders without branching


class Lattice(NamedTuple):
    """Buffers that `grow_lattice` fills; most become fields of a `Trellis`."""

    layer_node: Ints
    arc_start: Ints
    states: Ints  # (states, 3): history, sounds, gold
    source: Ints
    target: Ints
    column: Ints
    output: Ints
    weight: Floats


class LatticeWork(NamedTuple):
    forward: Floats  # by state: the best score of reaching it
    lookups: Ints  # (FOUND + pages, rows looked up at once), for `add_rows`
    scores: Floats  # (states of a layer, slots)
    peaks: Floats  # by state of a layer: the best score of leaving it
    merged: Ints  # a hash table of the next layer's states
    leaders: Floats  # the best scores of a layer, as many as the beam is wide
    completable: Bools  # flat (letters + 1, reference positions)
    bases: Ints  # by template
    starts: Ints  # of each reference


@inline
def _slots_with_phone(machine: Machine, side: int, slot: int, phone: int) -> int:
    """Return a bit for each of the next LANES slots that has a phone at one side, or is silent."""
    start, edges = side * machine.slot_edges.shape[1] + slot, machine.slot_edges
    return equal_of_32(edges, start, phone) | equal_of_32(edges, start, SILENT)


@inline
def _allowed_slots(block: int, count: int, pinned: int) -> int:
    """Return a bit for each of LANES slots that a letter has, or only for a pinned slot."""
    bits = (1 << min(count - block, LANES)) - 1
    if pinned < 0:
        return bits
    return 1 << (pinned - block) if 0 <= pinned - block < LANES else 0


@inline
def match_reading(machine: Machine, reading: int, reference: Ints, position: int) -> int:
    """Return the position after a reading that matches the reference from `position`, or -1."""
    for place in range(machine.reading_start[reading], machine.reading_start[reading + 1]):
        if reference[position] != machine.reading_phones[place]:
            return -1
        position += 1
    return position


@inner
def _mark_completable(
    machine: Machine, letters: Ints, pinned: Ints, reference: Ints, completable: Bools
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
                slots = _slots_with_phone(machine, 1, first + block, int64(reference[end - 1]))
                slots &= _allowed_slots(block, count, pinned[t])
                while slots:
                    reading = machine.slot_reading[first + block + lowest_bit(slots)]
                    slots &= slots - 1
                    j = end - (machine.reading_start[reading + 1] - machine.reading_start[reading])
                    if j >= 0 and match_reading(machine, reading, reference, j) == end:
                        completable[t * width + j] = True


@inline
def _advance_references(
    machine: Machine, gold: int, reading: int, reference: Ints, work: LatticeWork, layer: int
) -> int:
    """Advance (phones matched, references still possible); 0 once no reference is."""
    matched, waiting, alive = gold >> MAX_REFERENCES, gold & _EVERY_REFERENCE, 0
    while waiting:
        end = match_reading(machine, reading, reference, work.starts[lowest_bit(waiting)] + matched)
        if end >= 0 and work.completable[layer * len(reference) + end]:
            alive |= waiting & -waiting
        waiting &= waiting - 1
    matched += machine.reading_start[reading + 1] - machine.reading_start[reading]
    return matched << MAX_REFERENCES | alive if alive else 0


@inline
def _fitting_slots(machine: Machine, gold: int, slot: int, reference: Ints, starts: Ints) -> int:
    """Return a bit for each of the next LANES slots that may go on with some reference."""
    fitting, waiting = 0, gold & _EVERY_REFERENCE
    while waiting:
        phone = int64(reference[starts[lowest_bit(waiting)] + (gold >> MAX_REFERENCES)])
        fitting |= _slots_with_phone(machine, 0, slot, phone)
        waiting &= waiting - 1
    return fitting


@inner
def _best_of_references(
    machine: Machine,
    letter: int,
    pinned: int,
    states: Ints,
    forward: Floats,
    reference: Ints,
    work: LatticeWork,
    layer: int,
) -> np.float32:
    """Return the best score of leaving these states on a path that spells a reference."""
    best, first = np.float32(-np.inf), machine.slot_start[letter]
    count = machine.slot_start[letter + 1] - first
    for state in range(len(forward)):
        gold = states[state, 2]
        for block in range(0, count if gold else 0, LANES):
            slots = _fitting_slots(machine, gold, first + block, reference, work.starts)
            slots &= _allowed_slots(block, count, pinned)
            while slots:
                slot = block + lowest_bit(slots)
                slots &= slots - 1
                total = forward[state] + work.scores[state, unsigned(slot)]
                reading = machine.slot_reading[unsigned(first + slot)]
                if total > best and _advance_references(
                    machine, gold, reading, reference, work, layer
                ):
                    best = total
    return best


@inline
def _ask_for_rows(
    machine: Machine, contexts: Ints, state: int, history: int, sounds: int, work: LatticeWork
) -> None:
    """List a new state's rows, which memory can then fetch while the rest of its layer is made."""
    first, count = machine.groups[2], machine.groups[3] - machine.groups[2]
    for index in range(first, first + count):
        order, seen = machine.templates[index, ORDER], machine.templates[index, SOUNDS]
        key = row_key(stateful_key(order, seen, contexts[index], history, sounds), int64(order > 0))
        fetch_row(machine.table, key)
        place = unsigned(state * count + index - first)
        work.lookups[0, place], work.lookups[1, place] = key, state * work.scores.shape[1]


@inline
def _matched_order(machine: Machine, rows: Ints, state: int, bit: int) -> int:
    """Return the highest order whose row holds a slot. An n-gram can go on only then."""
    first, count, order = machine.groups[2], machine.groups[3] - machine.groups[2], 0
    for index in range(count):
        held = rows[unsigned(state * count + index)] >> bit & 1
        order = max(order, held * machine.templates[unsigned(first + index), ORDER])
    return order


@inner
def _beam_threshold(
    forward: Floats, scores: Floats, beam: float, peaks: Floats, leaders: Floats
) -> np.float32:
    """Return the lowest score that stays in the beam."""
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
                if last < _NARROW:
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
def _bucket_of(states: Ints, merged: Ints, mask: int, state: tuple[int, int, int]) -> int:
    """Return where `merged` has a state, or the free place for it."""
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
    keys: Ints,
    letters: Ints,
    spans: Ints,
    emission: Floats,
    references: Ints,
    reference_offsets: Ints,
    pinned: Ints,
    weights: Floats,
    noise: Floats,
    sigma: float,
    beam: float,
    lattice: Lattice,
    work: LatticeWork,
) -> int:
    """Expand each word from left to right. Returns the state count, or which buffer is short.

    With an infinite beam the lattice holds every path; with a negative one, only those that spell
    a reference. Those have states of their own, marked by a non-zero `gold`. A beam measures them
    against the best of their own kind, so that one always reaches the end.
    """
    states, forward, scores = lattice.states, work.forward, work.scores
    groups, templates = machine.groups, machine.templates
    row_weights, row_noise = split_off_rows(machine, weights, noise)
    width = scores.shape[1]
    state_count = arc_count = 0
    cells = scores.reshape(-1)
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
            return OUT_OF_ARCS
        layer = state_count
        states[layer, 0], states[layer, 1], states[layer, 2], forward[layer] = 1, 0, gold, 0.0
        state_count += 1
        _ask_for_rows(machine, keys[first], 0, 1, 0, work)
        for step in range(first, last):
            lattice.layer_node[step + word] = layer
            size, first_slot = state_count - layer, machine.slot_start[letters[step]]
            slot_count = machine.slot_start[letters[step] + 1] - first_slot
            if size > len(scores):
                return OUT_OF_WIDTH
            here, reached = states[layer:state_count], forward[layer:state_count]
            contexts = keys[step]
            for state in range(size):
                copy_blocks(scores[state], emission[step])
            asked = size * (groups[3] - groups[2])
            pages = add_rows(
                machine.table, asked, row_weights, row_noise, sigma, work.lookups, cells
            )
            floor, room = np.float32(-np.inf if beam >= 0 else np.inf), size * slot_count
            gold_floor, ahead = np.float32(-np.inf), step - first + 1
            if 0 <= beam < np.inf:
                gold_floor = _best_of_references(
                    machine, letters[step], pinned[step], here, reached, reference, work, ahead
                ) - np.float32(beam)
                floor = _beam_threshold(reached, scores, beam, work.peaks, work.leaders)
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
                    work.bases[index] = stateful_key(order, seen, contexts[index], history, sounds)
                for block in range(0, slot_count, LANES):
                    fitting = _fitting_slots(
                        machine, was_gold, first_slot + block, reference, work.starts
                    )
                    fitting &= reaching(
                        scores, state * width + block, reached[state], min(floor, gold_floor)
                    )
                    fitting &= _allowed_slots(block, slot_count, pinned[step])
                    slots = reaching(scores, state * width + block, reached[state], floor)
                    slots = slots & _allowed_slots(block, slot_count, -1) | fitting
                    while slots:
                        lane, gold = lowest_bit(slots), 0
                        slots, slot = slots & (slots - 1), block + lane
                        reading = machine.slot_reading[unsigned(first_slot + slot)]
                        if fitting >> lane & 1:
                            gold = _advance_references(
                                machine, was_gold, reading, reference, work, ahead
                            )
                        total = reached[state] + scores[state, unsigned(slot)]
                        if not gold and (total < floor or (total == floor and room <= 0)):
                            continue
                        room -= 1
                        score = np.float64(scores[state, unsigned(slot)])
                        for index in range(groups[3], groups[4]):
                            base = work.bases[unsigned(index)]
                            if base:
                                trait = templates[unsigned(index), TRAIT]
                                shared = shared_index(machine, base, trait, first_slot + slot)
                                score += weights[shared] + sigma * noise[shared]
                        page, order = slot // PAGE, 0
                        if page < pages:
                            rows = work.lookups[FOUND + page]
                            order = _matched_order(machine, rows, state, slot - page * PAGE)
                        kept = (1 << min(order + 1, machine.longest_order) * SLOT_BITS) - 1
                        new_history = (history << SLOT_BITS | (slot + 1)) & kept
                        new = new_history, sounds_after(machine, sounds, reading), gold
                        bucket = _bucket_of(states, work.merged, buckets - 1, new)
                        crowded = state_count - layer - size >= len(work.merged) // 2
                        if crowded or max(arc_count, state_count) == len(states):
                            return OUT_OF_WIDTH if crowded else OUT_OF_ARCS
                        if work.merged[unsigned(bucket)] < 0:
                            work.merged[unsigned(bucket)], at = state_count, unsigned(state_count)
                            states[at, 0], states[at, 1], states[at, 2] = new
                            forward[at] = -np.inf
                            if step + 1 < last:
                                number = state_count - layer - size
                                _ask_for_rows(machine, keys[step + 1], number, new[0], new[1], work)
                            state_count += 1
                        target, arc = work.merged[unsigned(bucket)], unsigned(arc_count)
                        total = np.float32(reached[state] + score)
                        forward[unsigned(target)] = max(forward[unsigned(target)], total)
                        lattice.target[arc], lattice.weight[arc] = target - layer - size, score
                        lattice.column[arc], lattice.output[arc] = slot, reading
                        lattice.source[arc] = layer + state
                        arc_count += 1
            layer += size
        lattice.layer_node[last + word] = layer
        for state in range(layer, state_count + 1):
            lattice.arc_start[state] = arc_count
    lattice.layer_node[-1] = state_count
    return state_count
