"""The first alignment of letters to phones, under a model of each letter's readings alone.

`choices` lists, for each word in turn, the parameter of every (letter, first phone, length) with
length at most the word's limit, or -1 where that reading cannot lie on a complete alignment.
`starts` says where each word's begin.
"""

from structlat.kernels.jit import inline, int64, kernel, mix
from structlat.ragged import Floats, Ints


@inline
def _band(letter: int, letters: int, phones: int, limit: int) -> tuple[int, int]:
    """Return the fewest and the most phones that the letters before this one can have emitted."""
    return max(0, phones - (letters - letter) * limit), min(phones, letter * limit)


@kernel
def number_choices(
    letters: Ints,
    spans: Ints,
    phones: Ints,
    phone_offsets: Ints,
    limits: Ints,
    buckets: Ints,
    pairs: Ints,
    choices: Ints,
    starts: Ints,
) -> int:
    """Give each distinct (letter, reading) a number. Returns how many, or -1 if out of room."""
    count, cursor = 0, 0
    for word in range(len(limits)):
        starts[word], spelling = cursor, letters[spans[word] : spans[word + 1]]
        sound, limit = phones[phone_offsets[word] : phone_offsets[word + 1]], limits[word]
        for t in range(len(spelling)):
            low, high = _band(t, len(spelling), len(sound), limit)
            next_low, _ = _band(t + 1, len(spelling), len(sound), limit)
            for j in range(low, high + 1):
                key = mix(1, int64(spelling[t]))
                for length in range(limit + 1):
                    choices[cursor] = -1
                    if 0 < length <= len(sound) - j:
                        key = mix(key, int64(sound[j + length - 1]))
                    if next_low <= j + length <= len(sound):
                        cell = (key >> 32) & (len(buckets) - 1)
                        while buckets[cell, 0] != 0 and buckets[cell, 0] != key | 1:
                            cell = (cell + 1) & (len(buckets) - 1)
                        if buckets[cell, 0] == 0:
                            if count == len(pairs):
                                return -1
                            buckets[cell, 0], buckets[cell, 1] = key | 1, count
                            pairs[count, 0], pairs[count, 1] = spelling[t], length
                            count += 1
                        choices[cursor] = buckets[cell, 1]
                    cursor += 1
    return count


@kernel
def e_step(
    spans: Ints,
    phone_offsets: Ints,
    limits: Ints,
    choices: Ints,
    probabilities: Floats,
    hard: bool,
    forward: Floats,
    backward: Floats,
    counts: Floats,
    lengths: Ints,
) -> None:
    """One E step: add expected `counts`, or, if `hard`, write the best reading `lengths`.

    forward[t + 1, j + n] = sum (or max) over n of forward[t, j] * probability, each row rescaled;
    the scale is kept in the row's last cell.
    """
    cursor = 0
    for word in range(len(limits)):
        letters, limit = spans[word + 1] - spans[word], limits[word]
        phones = phone_offsets[word + 1] - phone_offsets[word]
        forward[0, 0] = 1.0
        for t in range(letters):
            low, high = _band(t, letters, phones, limit)
            row = forward[t + 1, : phones + 1]
            row[:] = 0.0
            for j in range(low, high + 1):
                for length in range(limit + 1):
                    if choices[cursor] >= 0:
                        mass = forward[t, j] * probabilities[choices[cursor]]
                        if not hard:
                            row[j + length] += mass
                        elif mass >= row[j + length]:
                            row[j + length], backward[t + 1, j + length] = mass, length
                    cursor += 1
            total = 1e-300
            for j in range(phones + 1):
                total += row[j]
            for j in range(phones + 1):
                row[j] /= total
            forward[t + 1, -1] = total
        if hard:
            for t in range(letters - 1, -1, -1):
                lengths[spans[word] + t] = backward[t + 1, phones]
                phones -= lengths[spans[word] + t]
            continue
        backward[letters, phones], back = 1.0, cursor
        for t in range(letters - 1, -1, -1):
            low, high = _band(t, letters, phones, limit)
            for j in range(high, low - 1, -1):
                total = 0.0
                for length in range(limit, -1, -1):
                    back -= 1
                    if choices[back] >= 0:
                        mass = probabilities[choices[back]] * backward[t + 1, j + length]
                        mass = min(mass / forward[t + 1, -1], 1e300)
                        counts[choices[back]] += forward[t, j] * mass
                        total += mass
                backward[t, j] = total
