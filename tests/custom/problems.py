"""Small random problems for each kind of `StructuredModel`, with all their pairs by brute force."""

import zlib
from collections import Counter
from itertools import pairwise, product
from typing import NamedTuple

from structlat import LinearChain, MonotonicAlignment, SemiMarkov, StructuredModel, losses
from structlat.custom.encoding import encode_for_training
from tests.oracle import Pair, levenshtein


class Problem(NamedTuple):
    structure: object
    loss: object
    examples: list
    list_pairs: object  # from x to each (y, z, features by name)
    true_loss: object


def made_up_features(forbids=False):
    """Return a function that gives any arguments a few features of their own, always the same."""

    def features(*arguments):
        code = zlib.crc32(repr(arguments).encode())
        if forbids and code % 11 == 0:
            return None
        return {f"f{code % 5}": 1.0, ("g", code // 5 % 4): code // 20 % 3 - 0.75}

    return features


class Distance(losses.LabelLoss):
    def cost(self, reference, predicted):
        return (
            0.0 if reference == predicted else 0.5 + len(f"{reference}{predicted}{predicted}") % 3
        )


def summed_costs(true, found):
    return sum(map(Distance().cost, true, found))


def edits(true, found):
    return levenshtein(tuple(true), tuple(found))


def hamming(true, found):
    return sum(a != b for a, b in zip(true, found, strict=True))


LOSSES = {
    "hamming": ("hamming", hamming),
    "costs": (Distance(), summed_costs),
    "edit": ("edit", edits),
    "function": (losses.Function(edits, k=1000), edits),
}


def word(rng, length):
    return "".join(rng.choice(list("abc"), length))


def listing(rng):
    features = made_up_features()

    def list_pairs(x):
        return [(y, z, features(x, y, z)) for y in range(len(x)) for z in range(1 + y % 2)]

    def loss(true, found):
        return abs(true - found) / 2

    examples = [(word(rng, n), int(rng.integers(3))) for n in (3, 1, 4, 2)]
    return Problem(list_pairs, loss, examples, list_pairs, loss)


def chain(rng, loss, substates=1):
    features, labels = made_up_features(), ["p", "q"]

    def list_pairs(x):
        for path in product(product(labels, range(substates)), repeat=len(x)):
            states, found = [s if substates > 1 else s[0] for s in path], Counter()
            for t, state in enumerate(states):
                found.update({(name, state): v for name, v in features(x, t).items()})
                found[("<after>", states[t - 1]) if t else "<first>", state] += 1
            found.update(("<last>", state) for state in states[-1:])
            yield [label for label, _ in path], [n for _, n in path], found

    examples = [(word(rng, n), rng.choice(labels, n).tolist()) for n in (3, 0, 1, 2)]
    structure = LinearChain(labels, features, substates=substates)
    return Problem(structure, LOSSES[loss][0], examples, list_pairs, LOSSES[loss][1])


def segmentation(rng, loss, latent=False, gaps=False):
    features, labels, longest = made_up_features(forbids=True), ["p", "q", None][: 2 + gaps], 3

    def cuts(start, end):
        if start == end:
            yield []
        for stop, label in product(range(start + 1, min(start + longest, end) + 1), labels):
            if label is not None or stop == start + 1:
                yield from ([(start, stop, label), *rest] for rest in cuts(stop, end))

    def list_pairs(x):
        for segments in cuts(0, len(x)):
            rows = [features(x, start, stop) for start, stop, _ in segments]
            if None not in rows:
                found = Counter((("<after>", a[2]), b[2]) for a, b in pairwise(segments))
                for row, (*_, label) in zip(rows, segments, strict=True):
                    found.update({(name, label): value for name, value in row.items()})
                shown = [segment for segment in segments if segment[2] is not None]
                yield (*(([s[2] for s in shown], shown) if latent else (shown, None)), found)

    def by_step(segments):
        at = {t: label for start, stop, label in segments for t in range(start, stop)}
        return [at.get(t) for t in range(5)]

    def true_loss(true, found):
        if latent or loss == "function":
            return edits(true, found)
        if loss == "f1":  # at an F of 0.5
            return 1.5 * len({*true} - {*found}) + 0.5 * len({*found} - {*true})
        if loss == "edit":
            return edits([s[2] for s in true], [s[2] for s in found])
        return LOSSES[loss][1](by_step(true), by_step(found))

    examples = []
    for length in 4, 0, 1, 3:
        every = list(cuts(0, length))
        segments = [s for s in every[rng.integers(len(every))] if s[2]]
        examples.append((word(rng, length), [s[2] for s in segments] if latent else segments))
    examples.append(("abca", ["other"] if latent else [(0, 4, "other")]))
    structure = SemiMarkov(labels, features, longest=longest, latent=latent)
    return Problem(structure, LOSSES.get(loss, [loss])[0], examples, list_pairs, true_loss)


def alignment(rng, loss=None, moves=("match", "delete", "insert")):
    features, latent = made_up_features(forbids=True), loss is None

    def walks(n, m, i=0, j=0, last=None):
        if (i, j) == (n, m):
            yield []
        onward = {"match": (1, 1), "delete": (1, 0), "insert": (0, 1), "repeat": (1, 0)}
        for move in moves:
            k, after = i + onward[move][0], j + onward[move][1]
            if k <= n and after <= m and (move != "repeat" or last in ("match", "repeat")):
                first = move, i, j - (move == "repeat")
                yield from ([first, *rest] for rest in walks(n, m, k, after, move))

    def partners(walk):
        return [None if move == "delete" else j for move, _, j in walk if move != "insert"]

    def list_pairs(x):
        for target in x[1] if latent else [x[1]]:
            for walk in [[]] if target is None else walks(len(x[0]), len(target)):
                rows, found = [features(x[0], target, *move) for move in walk], Counter()
                if None not in rows:
                    for row in rows:
                        found.update(row)
                    yield target if latent else partners(walk), walk, found

    def lengths_apart(true, found):
        return abs(len(true or "") - len(found or "")) / 2 + (true != found)

    examples = []
    for n, m in (3, 2), (0, 0), (1, 3), (2, 0), (2, 2):
        source, target, every = word(rng, n), word(rng, m), list(walks(n, m))
        if latent:
            examples.append(((source, ["cc", target, None, "b"]), [target, None, "x"][n % 3]))
        elif every:
            examples.append(((source, target), partners(every[rng.integers(len(every))])))
    given, true_loss = (lengths_apart, lengths_apart) if latent else LOSSES[loss]
    structure = MonotonicAlignment(features, moves=moves, latent=latent)
    return Problem(structure, given, examples, list_pairs, true_loss)


EVERY_MOVE = "match", "delete", "insert", "repeat"
PROBLEMS = {
    "listing": listing,
    "LinearChain": lambda rng: chain(rng, "hamming"),
    "LinearChain-edit-latent": lambda rng: chain(rng, "edit", substates=2),
    "SemiMarkov-f1": lambda rng: segmentation(rng, "f1"),
    "SemiMarkov-f1-gaps": lambda rng: segmentation(rng, "f1", gaps=True),
    "SemiMarkov-costs": lambda rng: segmentation(rng, "costs", gaps=True),
    "SemiMarkov-edit": lambda rng: segmentation(rng, "edit", gaps=True),
    "SemiMarkov-function": lambda rng: segmentation(rng, "function", gaps=True),
    "SemiMarkov-latent": lambda rng: segmentation(rng, "edit", latent=True),
    "SemiMarkov-latent-gaps": lambda rng: segmentation(rng, "function", latent=True, gaps=True),
    "MonotonicAlignment": lambda rng: alignment(rng, "hamming"),
    "MonotonicAlignment-costs": lambda rng: alignment(rng, "costs", EVERY_MOVE),
    "MonotonicAlignment-edit": lambda rng: alignment(rng, "edit", ("match", "repeat")),
    "MonotonicAlignment-function": lambda rng: alignment(rng, "function"),
    "MonotonicAlignment-latent": alignment,
    "MonotonicAlignment-latent-repeats": lambda rng: alignment(rng, moves=EVERY_MOVE),
}


def as_structure(make, rng):
    """Return a problem as the conformance suite takes it."""
    structure, loss, examples, list_pairs, true_loss = make(rng)
    data, space = encode_for_training(StructuredModel(structure, loss=loss), examples, None)

    def index_of(name):
        if space.labels is None:
            return space.numbers[name]
        return space.numbers[name[0]] * len(space.labels) + space.labels.index(name[1])

    return data, [
        [
            Pair(y, {index_of(n): v for n, v in found.items() if v}, true_loss(true, y), y == true)
            for y, _, found in list_pairs(x)
        ]
        for x, true in examples
    ]
