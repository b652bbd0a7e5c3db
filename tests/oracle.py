"""Brute force, sharing no code with the decoders."""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from seqeval.metrics.sequence_labeling import get_entities


class Pair(NamedTuple):
    """One (y, z) of an example."""

    output: tuple
    features: dict  # weight index -> value
    loss: float
    correct: bool

    def score(self, weights):
        return sum(float(weights[index]) * value for index, value in self.features.items()) + 0.0


@cache
def levenshtein(first, second):
    if not first or not second:
        return len(first) + len(second)
    return min(
        levenshtein(first[1:], second) + 1,
        levenshtein(first, second[1:]) + 1,
        levenshtein(first[1:], second[1:]) + (first[0] != second[0]),
    )


@cache
def chunks(tags):
    return frozenset(get_entities(list(tags)))


def chunk_errors(tags, completions):
    """Missed: every completion opens one there. Spurious: no completion has it."""
    possible = frozenset().union(*map(chunks, completions))
    required = set.intersection(*({start for _, start, _ in chunks(c)} for c in completions))
    found = {start for _, start, _ in chunks(tags) & possible}
    return len(required - found), len(chunks(tags) - possible)


def log_sum(scores):
    top = max(scores, default=-math.inf)
    return top if top == -math.inf else top + math.log(sum(math.exp(s - top) for s in scores))


def merged(path):
    return tuple(label for i, label in enumerate(path) if i == 0 or label != path[i - 1])


def collapsed(path, blank):
    return tuple(label for label in merged(tuple(path)) if label != blank)


def log_softmax(frames):
    totals = np.logaddexp.reduce(frames, -1, keepdims=True)
    return frames - np.where(totals > -np.inf, totals, 0)


def ctc_strings(log_probs, blank):
    """For each label string, the score of each of its alignments."""
    steps, labels = log_probs.shape
    strings = {}
    for path in product(range(labels), repeat=steps):
        if (score := sum(float(log_probs[pair]) for pair in enumerate(path))) > -math.inf:
            strings.setdefault(collapsed(path, blank), {})[path] = score
    return strings
