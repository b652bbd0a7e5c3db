"""The best CTC alignment of any label string that a graph of tokens spells."""

import numpy as np

from structlat.kernels.jit import float64, inner, kernel, unsigned
from structlat.ragged import Floats, Ints

SOURCE, TARGET, LABEL = range(3)  # the first rows of `tokens`


@inner
def _advance(
    frame: Floats,
    blank: int,
    tokens: Ints,
    before: Floats,
    after: Floats,
    pointers: Ints,
    leaders: Ints,
) -> None:
    """The states are the tokens, then a blank at each node, and last one that is never reached.

    in_token[a] = frame[label a] + max(in_token[a], in_blank[source a], in_token[b]), over the
    tokens b that end at a's source and have another label. So each node needs only two leaders:
    its best token, and its best of any other label.
    """
    sources, targets, labels = tokens[SOURCE], tokens[TARGET], tokens[LABEL]
    count, never, firsts, seconds = len(labels), len(before) - 1, leaders[0], leaders[1]
    for node in range(len(firsts)):
        firsts[node] = seconds[node] = never
    for token in range(count):
        node = unsigned(targets[token])
        first = unsigned(firsts[node])
        is_other = first == never or labels[first] != labels[token]
        if before[token] > before[first]:
            firsts[node] = token
            if is_other:
                seconds[node] = first
        elif is_other and before[token] > before[unsigned(seconds[node])]:
            seconds[node] = token
    for token in range(count):
        node = unsigned(sources[token])
        rival, paused = firsts[node], count + sources[token]
        if rival != never and labels[unsigned(rival)] == labels[token]:
            rival = seconds[node]
        best = paused if before[unsigned(paused)] > before[token] else token
        best = rival if before[unsigned(rival)] > before[unsigned(best)] else best
        pointers[token] = best
        after[token] = before[unsigned(best)] + frame[unsigned(labels[token])]
    for node in range(len(firsts)):
        state = count + node
        best = firsts[node] if before[unsigned(firsts[node])] > before[state] else state
        pointers[state], after[state] = best, before[unsigned(best)] + frame[blank]
    after[never] = -np.inf


@kernel
def align_tokens(
    frames: Floats,
    blank: int,
    tokens: Ints,
    ends: Ints,
    checkpoints: Floats,
    ring: Floats,
    pointers: Ints,
    leaders: Ints,
    states: Ints,
) -> float:
    """Fill in each frame's state, on the best way from node 0 to one of `ends`. Return its score.

    A first pass keeps a checkpoint before each block of frames. The traceback then finds the
    `pointers` of one block at a time.
    """
    count, block, blocks = tokens.shape[1], len(pointers), len(checkpoints)
    checkpoints[0] = -np.inf
    checkpoints[0, count] = 0.0
    state, score = 0, float64(-np.inf)
    for visit in range(2 * blocks - 1):
        number = min(visit, 2 * blocks - 2 - visit)
        part = frames[number * block : (number + 1) * block]
        for place in range(ring.shape[1]):
            ring[0, place] = checkpoints[number, place]
        for step in range(len(part)):
            before, after = ring[step & 1], ring[~step & 1]
            _advance(part[step], blank, tokens, before, after, pointers[step], leaders)
        reached = ring[len(part) & 1]
        if visit < blocks - 1:
            for place in range(len(reached)):
                checkpoints[number + 1, place] = reached[place]
            continue
        for end in ends[: len(ends) * (visit == blocks - 1)]:
            if reached[count + end] > score:
                state, score = count + end, reached[count + end]
            for token in range(count):
                if tokens[TARGET, token] == end and reached[token] > score:
                    state, score = token, reached[token]
        if score == -np.inf:
            break
        for step in range(len(part) - 1, -1, -1):
            states[number * block + step] = state
            state = pointers[step, state]
    return score
