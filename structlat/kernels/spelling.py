"""Spelling a pronunciation with a transducer's readings, with no regard to its weights."""

from structlat.kernels.jit import kernel
from structlat.kernels.lattice import match_reading
from structlat.kernels.transducer import Machine
from structlat.ragged import Ints

_UNREACHED = 1 << 40


@kernel
def spell_with_lowest_slots(
    machine: Machine,
    letters: Ints,
    spans: Ints,
    phones: Ints,
    offsets: Ints,
    costs: Ints,
    came_by: Ints,
    slots: Ints,
) -> None:
    """Give each letter a slot, so that a word's readings are its phones. Others keep their -1.

    Each word's phones end in a negative number. costs[t, j] is the least sum of the slots of the
    first t letters that emits j phones. Low slots are the common ones, and pack well.
    """
    for word in range(len(spans) - 1):
        first, length = spans[word], spans[word + 1] - spans[word]
        reference = phones[offsets[word] : offsets[word + 1]]
        costs[: length + 1, : len(reference)] = _UNREACHED
        costs[0, 0] = 0
        for t in range(length):
            start, stop = machine.slot_start[letters[first + t] : letters[first + t] + 2]
            for j in range(len(reference)):
                for slot in range(stop - start if costs[t, j] < _UNREACHED else 0):
                    end = match_reading(machine, machine.slot_reading[start + slot], reference, j)
                    if end >= 0 and costs[t, j] + slot < costs[t + 1, end]:
                        costs[t + 1, end], came_by[t + 1, end] = costs[t, j] + slot, slot
        j = len(reference) - 1
        for t in range(length if costs[length, j] < _UNREACHED else 0, 0, -1):
            slots[first + t - 1] = slot = came_by[t, j]
            reading = machine.slot_reading[machine.slot_start[letters[first + t - 1]] + slot]
            j -= machine.reading_start[reading + 1] - machine.reading_start[reading]
