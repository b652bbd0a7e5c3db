"""The probability that a chain has a chunk of a given type at a given place."""

import math

import numpy as np

from structlat.kernels.jit import inner, kernel
from structlat.ragged import Array, Floats, Ints

FLOOR = -200.0  # of a score below the best beside it; two such factors still fit in a float


@inner
def _advance(weights: Floats, factors: Floats, emitted: Floats, result: Floats) -> float:
    """result = (weights @ factors) * emitted. Returns its sum."""
    for target in range(len(result)):
        result[target] = 0.0
    for source in range(len(weights)):
        weight = weights[source]
        if weight:
            for target in range(len(result)):
                result[target] += weight * factors[source, target]
    total = 0.0
    for target in range(len(result)):
        result[target] *= emitted[target]
        total += result[target]
    return total


@kernel
def chunk_posteriors(
    emission: Floats,
    sharpness: float,
    spans: Ints,
    factors: Floats,
    reverse: Floats,
    staying: Floats,
    leaving: Floats,
    types: Array,
    chunks: Array,
    tables: Array,
    found: Array,
) -> None:
    """`chunks` has rows (start, end, type), in order. `factors` are exp(transition scores).

    Its sum over paths is forward[start - 1], times a transition that leaves a chunk, times those
    that stay in one, times another that leaves, times backward[end].
    """
    states, chunk = len(types), 0
    emitted, forward, backward = tables[0], tables[1], tables[2]  # backward includes `emitted`
    for sentence in range(len(spans) - 1):
        first, steps = spans[sentence], spans[sentence + 1] - spans[sentence]
        if chunk == len(chunks) or chunks[chunk, 0] >= first + steps:
            continue
        for step in range(steps):
            scores, best, total = emission[first + step], -np.inf, 0.0
            for state in range(states):
                best = max(best, scores[state])
            for state in range(states):
                emitted[step, state] = math.exp(max(sharpness * (scores[state] - best), FLOOR))
            if step:
                total = _advance(forward[step - 1], factors, emitted[step], forward[step])
            else:
                for state in range(states):
                    forward[0, state] = factors[states, state] * emitted[0, state]
                    total += forward[0, state]
            for state in range(states):
                forward[step, state] /= total
                emitted[step, state] /= total
        total = 0.0
        for state in range(states):
            total += forward[steps - 1, state] * factors[states + 1, state]
            backward[steps - 1, state] = emitted[steps - 1, state] * factors[states + 1, state]
        for step in range(steps - 2, -1, -1):
            _advance(backward[step + 1], reverse, emitted[step], backward[step])

        while chunk < len(chunks) and chunks[chunk, 0] < first + steps:
            start, end = chunks[chunk, 0] - first, chunks[chunk, 1] - first
            inside, spare = forward[steps], backward[steps]
            if start:
                _advance(forward[start - 1], leaving, emitted[start], inside)
            for state in range(states):
                opened = inside[state] if start else forward[0, state]
                inside[state] = opened if types[state] == chunks[chunk, 2] else 0.0
            for step in range(start + 1, end):
                _advance(inside, staying, emitted[step], spare)
                inside, spare = spare, inside
            mass = 0.0
            if end < steps:
                mass = _advance(inside, leaving, backward[end], spare)
            else:
                for state in range(states):
                    mass += inside[state] * factors[states + 1, state]
            found[chunk], chunk = mass / total, chunk + 1
