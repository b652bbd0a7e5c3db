"""The best alignment of a label string under CTC, and the sum over all its alignments."""

import math

import numpy as np

from structlat.kernels.jit import float64, inline, inner, int64, kernel, unsigned
from structlat.ragged import Floats, Ints

LABEL, BLANK = 0, 1  # a frame is in label j, or in the blank after it

Wide = tuple[Floats, Ints]  # mantissas and exponents

_NEGLIGIBLE = 1e-20  # a posterior
_NEVER = -(1 << 50)  # the exponent that stands for a probability of 0
_NEGLIGIBLE_SCORE = -25.0  # a million such log probabilities sum to about 1e-5
_SAMPLED_SCORES = 128  # and two frames more
_LOG2_E = math.log2(math.e)


@inner
def _advance(
    frames: Floats, labels: Ints, blank: int, checkpoint: Floats, low: int, table: Floats
) -> int:
    """Viterbi over the labels from `low` on, in a ring of rows. Returns the row of the last frame.

    in_label[j] = frame[label j] + max(in_label[j], in_blank[j - 1], in_label[j - 1] if it differs)
    in_blank[j] = frame[blank] + max(in_blank[j], in_label[j])

    Paths from below `low` are lost, which spoils one more label with each frame.
    """
    width, row = len(labels), 0
    for j in range(width):
        table[0, LABEL, j] = checkpoint[LABEL, low + j]
        table[0, BLANK, j] = checkpoint[BLANK, low + j]
    for step in range(len(frames)):
        frame, was_label, was_blank = frames[step], table[row, LABEL], table[row, BLANK]
        row = row + 1 if row + 1 < len(table) else 0
        in_label, in_blank, pause = table[row, LABEL], table[row, BLANK], frame[blank]
        for j in range(width):
            in_label[j] = frame[unsigned(labels[j])]
        in_label[0] = -np.inf
        for j in range(width - 1):
            stay, after_blank, after_label = was_label[j + 1], was_blank[j], was_label[j]
            best = stay if stay > after_blank else after_blank
            can_skip = (after_label > best) & (labels[j] != labels[j + 1])
            in_label[j + 1] += after_label if can_skip else best
        for j in range(width):
            in_blank[j] = pause + (was_blank[j] if was_blank[j] > was_label[j] else was_label[j])
    return row


@kernel
def align(
    frames: Floats,
    labels: Ints,
    checkpoints: Floats,
    ring: Floats,
    table: Floats,
    starts: Ints,
    stops: Ints,
    chances: Floats,
) -> float:
    """Return the best alignment's score. Fill in each label's frames and mean probability there.

    `labels[0]` is the blank, and the target follows. A first pass keeps only a checkpoint before
    each block of frames. The traceback then fills `table` for one block at a time, over the few
    labels from which the path's known place at the end of that block can be reached.
    """
    steps, last, block, blank = len(frames), len(labels) - 1, len(table) - 1, int64(labels[0])
    checkpoints[:] = -np.inf
    checkpoints[0, BLANK, 0] = 0.0
    for number in range(len(checkpoints) - 1):
        first = number * block
        low, high = max(last - (steps - first) - 1, 0), min(last, first + block) + 1
        row = _advance(
            frames[first : first + block], labels[low:high], blank, checkpoints[number], low, ring
        )
        for j in range(high - low):
            checkpoints[number + 1, LABEL, low + j] = ring[row, LABEL, j]
            checkpoints[number + 1, BLANK, low + j] = ring[row, BLANK, j]
    place, kind, score = last, LABEL, float64(0)
    for number in range(len(checkpoints) - 1, -1, -1):
        first, low = number * block, max(place - block - 1, 0)
        part = frames[first : first + block]
        row = _advance(part, labels[low : place + 1], blank, checkpoints[number], low, table)
        if number == len(checkpoints) - 1:
            kind = (
                BLANK if table[row, BLANK, place - low] > table[row, LABEL, place - low] else LABEL
            )
            if table[row, kind, place - low] == -np.inf:
                return -np.inf
        for step in range(len(part) - 1, -1, -1):
            was, j = table[step], place - low
            if kind == BLANK:
                score += part[step, blank]
                kind = LABEL if was[LABEL, j] > was[BLANK, j] else BLANK
                continue
            score += part[step, labels[place]]
            chances[place - 1] += math.exp(part[step, labels[place]])
            starts[place - 1] = first + step
            stops[place - 1] = max(stops[place - 1], first + step + 1)
            skip = was[LABEL, j - 1] if labels[place] != labels[place - 1] else -np.inf
            if max(skip, was[BLANK, j - 1]) > was[LABEL, j]:
                place, kind = place - 1, LABEL if skip > was[BLANK, j - 1] else BLANK
    for j in range(last):
        chances[j] /= stops[j] - starts[j]
    return score


@inner
def _sample_is_normalised(frames: Floats, tolerance: float) -> bool:
    """Return whether a few frames, including the first and the last, are log probabilities.

    To sum the probabilities of every frame would take longer than most searches do.
    """
    count = min(2 + _SAMPLED_SCORES // frames.shape[1], len(frames))
    for number in range(count):
        total = float64(0)
        for score in frames[number * (len(frames) - 1) // max(count - 1, 1)]:
            total += math.exp(score) if score > _NEGLIGIBLE_SCORE else 0.0
        if not abs(total - 1) < tolerance:
            return False
    return True


@kernel
def sample_is_normalised(frames: Floats, tolerance: float) -> bool:
    return _sample_is_normalised(frames, tolerance)


@kernel
def are_plain(frames: Floats, target: Ints, blank: int, tolerance: float) -> bool:
    """Return whether these are log probabilities, and a target that has only other labels."""
    scores, limit, is_plain = frames.reshape(-1), frames.dtype.type(tolerance), True
    for place in range(len(scores)):
        is_plain &= scores[place] <= limit
    for label in target:
        is_plain &= 0 <= label < frames.shape[1] and label != blank
    return is_plain and _sample_is_normalised(frames, tolerance)


@inline
def _power_of_two(exponent: int) -> float:
    """Return 2 ** exponent, for an exponent of at most 0. Below -100 a term is lost in rounding."""
    return np.int64((max(exponent, -100) + 1023) << 52).view(np.float64)


@inline
def _small_exp(x: float) -> float:
    """Return exp(x) to 1e-14, for |x| up to ln 2 / 2, without the cost of a call."""
    square = x * x
    even, odd = 1 / 3628800, 1 / 39916800
    for factorials in (40320, 362880), (720, 5040), (24, 120), (2, 6), (1, 1):
        even, odd = even * square + 1 / factorials[0], odd * square + 1 / factorials[1]
    return even + x * odd


@inline
def _split(value: float) -> tuple[float, np.int64]:
    """Return `frexp` of a normal number, in a form that compiles to vector instructions."""
    bits = np.float64(value).view(np.int64)
    return np.int64(bits & ((1 << 52) - 1) | (1023 << 52)).view(np.float64), (bits >> 52) - 1023


@inner
def _step(before: Wide, chances: Wide, skips: Ints, after: Wide, shares: Floats) -> None:
    """Advance `_log_sum` by a frame. Rows of alpha start with two states that are never reached."""
    (mantissas, exponents), (stays, moves, skipped) = before, (shares[0], shares[1], shares[2])
    for state in range(len(skips)):
        stay, move = exponents[state + 2], exponents[state + 1]
        skip = exponents[state] + skips[state]
        top = max(stay, move, skip)
        staying = mantissas[state + 2] * _power_of_two(stay - top)
        moving = mantissas[state + 1] * _power_of_two(move - top)
        skipping = mantissas[state] * _power_of_two(skip - top)
        total = staying + moving + skipping
        stays[state], moves[state] = staying / total, moving / total
        skipped[state] = skipping / total
        after[0][state + 2], carry = _split(total * chances[0][state])
        after[1][state + 2] = max(top + carry + chances[1][state], _NEVER)


@inner
def _log_sum(
    frames: Floats, labels: Ints, columns: Ints, mantissas: Floats, exponents: Ints, shares: Floats
) -> float:
    """alpha[t, s] = P(label of s at t) * the sum of alpha[t - 1] at s, s - 1 and s - 2.

    The states are the target with a blank on both sides of each label, and state s has the label
    `labels[columns[s]]`. The last term counts only if the two labels differ. Given room for each
    frame and one more, `shares` keeps each term's share of its sum.

    The states of one frame can differ by more than a float's range, and logarithms are slow. So
    each probability is a mantissa and a whole exponent of 2. Both have five rows of scratch.
    """
    size, steps = len(columns), len(frames)
    mantissas[:], exponents[:] = 1.0, _NEVER
    before, after = (mantissas[0], exponents[0]), (mantissas[1], exponents[1])
    by_state, by_label = (mantissas[2], exponents[2]), (mantissas[3], exponents[3])
    skips, before[1][2] = exponents[4, :size], 0
    for state in range(2, size):
        skips[state] = 0 if columns[state] != columns[state - 2] else _NEVER
    # One more frame, of a sure blank, gathers both ways to end in the last state.
    for step in range(steps + 1):
        for column in range(len(labels)):
            score = float64(frames[step, labels[column]]) if step < steps else 0.0
            bits = min(max(score * _LOG2_E, _NEVER), -_NEVER)
            whole = np.rint(bits)
            by_label[0][column], by_label[1][column] = _small_exp((bits - whole) / _LOG2_E), whole
        for state in range(size):
            column = unsigned(columns[state])
            by_state[0][state], by_state[1][state] = by_label[0][column], by_label[1][column]
        _step(before, by_state, skips, after, shares[step if step < len(shares) else 0])
        before, after = after, before
    mantissa, exponent = before[0][size + 1], before[1][size + 1]
    return math.log(mantissa) + exponent / _LOG2_E if exponent > _NEVER // 2 else -np.inf


@inner
def _pass_back(shares: Floats, masses: Floats) -> None:
    """Move the posteriors back by a frame. In a backward loop, LLVM would not vectorise this."""
    stays, moves, skips = shares[0], shares[1], shares[2]
    here, moving, skipping = masses[0], masses[1], masses[2]
    for state in range(len(stays)):
        moving[state], skipping[state] = here[state] * moves[state], here[state] * skips[state]
    for state in range(len(stays)):
        mass = here[state] * stays[state] + moving[state + 1] + skipping[state + 2]
        here[state] = mass if mass > _NEGLIGIBLE else 0.0


@inner
def _add_posteriors(
    states: Ints, shares: Floats, masses: Floats, factor: float, sums: Floats
) -> None:
    """Add factor * P(label at frame | target) to `sums`. `states` holds each state's label.

    Going backward, each state passes its posterior to its sources, by the shares that `_log_sum`
    kept. `masses` is three rows of zeros, each with two more cells than there are states.
    """
    size, here = len(states), masses[0]
    here[size - 1] = 1.0
    for step in range(len(sums), 0, -1):
        _pass_back(shares[step], masses)
        row, in_blanks = sums[step - 1], here[0]
        for state in range(1, size, 2):
            row[unsigned(states[state])] += factor * here[state]
            in_blanks += here[state + 1]
        row[states[0]] += factor * in_blanks


@inner
def _number_labels(states: Ints, places: Ints, labels: Ints, columns: Ints) -> int:
    """List the distinct labels, and each state's place among them. `places` starts as zeros."""
    count = 0
    for state in range(len(states)):
        if not places[states[state]]:
            labels[count], count = states[state], count + 1
            places[states[state]] = count
        columns[state] = places[states[state]] - 1
    return count


@kernel
def log_sums(
    frames: Floats,
    spans: Ints,
    targets: Ints,
    offsets: Ints,
    blank: int,
    numbers: Ints,
    floats: Floats,
    exponents: Ints,
    shares: Floats,
    factor: float,
    posteriors: Floats,
    totals: Floats,
) -> None:
    """Find each sequence's log probability. Add factor * its posteriors, if there is room for them.

    The scratch arrays `numbers` (4, widest), `floats`, `exponents` and `shares` are cut to size for
    each sequence. The last three are flat.
    """
    for example in range(len(totals)):
        first, last = spans[example], spans[example + 1]
        size = 2 * (offsets[example + 1] - offsets[example]) + 1
        states, labels, columns = numbers[0, :size], numbers[1, :size], numbers[2, :size]
        states[:], numbers[3] = blank, 0
        for place in range(size // 2):
            states[2 * place + 1] = targets[offsets[example] + place]
        count = _number_labels(states, numbers[3], labels, columns)
        rows = last - first + 1 if len(posteriors) else 1
        kept = shares[: rows * 3 * size].reshape((rows, 3, size))
        mantissas = floats[: 5 * (size + 2)].reshape((5, size + 2))
        powers = exponents[: 5 * (size + 2)].reshape((5, size + 2))
        total = _log_sum(frames[first:last], labels[:count], columns, mantissas, powers, kept)
        totals[example] = total
        if len(posteriors) and total > -np.inf:
            mantissas[:] = 0.0
            _add_posteriors(states, kept, mantissas, factor, posteriors[first:last])
