"""The public decoders against enumeration."""

import subprocess
import sys
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from structlat import StructlatError, decode
from tests.conftest import ROOT
from tests.oracle import levenshtein, log_sum, merged

seeds = st.integers(0, 10**6)


class Problem:
    def __init__(self, seed, spread=1.0):
        rng = self.rng = np.random.default_rng(seed)
        self.steps, self.labels = rng.integers(0, 6), rng.integers(1, 4)

        def scores(*shape):
            values = spread * (
                rng.standard_normal(shape) if seed % 2 else rng.integers(0, 2, shape)
            )
            return np.where(rng.random(shape) < 0.08, -np.inf, values)

        self.given = scores(self.steps, self.labels), scores(self.labels, self.labels)
        self.options = {"start": scores(self.labels), "end": scores(self.labels)}
        self.options["allowed"] = rng.random((self.steps, self.labels)) < 0.9
        every = product(range(self.labels), repeat=self.steps)
        self.paths = {path: score for path in every if (score := self.score(path)) > -np.inf}

    def score(self, path):
        emissions, transitions = self.given
        if not all(self.options["allowed"][t, k] for t, k in enumerate(path)):
            return -np.inf
        total = sum(emissions[t, k] for t, k in enumerate(path))
        total += sum(transitions[pair] for pair in zip(path, path[1:], strict=False))
        return total + (
            self.options["start"][path[0]] + self.options["end"][path[-1]] if path else 0
        )

    def run(self, decoder, *arguments, possible=None, **more):
        if self.paths if possible is None else possible:
            return decoder(*self.given, *arguments, **self.options, **more)
        with pytest.raises(StructlatError, match="no legal path"):
            decoder(*self.given, *arguments, **self.options, **more)


@given(seeds)
def test_viterbi(seed):
    problem = Problem(seed)
    if found := problem.run(decode.viterbi):
        assert (
            found.score == approx(max(problem.paths.values())) == problem.paths[tuple(found.path)]
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("labels", [15, 16, 17, 33, 70, 130])
def test_viterbi_with_many_labels(labels, dtype):
    rng = np.random.default_rng(labels)
    emissions, transitions = (
        4 * rng.standard_normal((300, labels)),
        rng.standard_normal((labels, labels)),
    )
    transitions[rng.random(transitions.shape) < 0.002] = -np.inf
    best = emissions[0]
    for row in emissions[1:]:
        best = (best[:, None] + transitions).max(0) + row
    found = decode.viterbi(emissions.astype(dtype), transitions)
    rescored = (
        emissions[np.arange(300), found.path].sum()
        + transitions[found.path[:-1], found.path[1:]].sum()
    )
    assert found.score == approx(best.max()) == rescored


@pytest.mark.parametrize("kind", ["hamming", "costs", "edit", "tag edit"])
@given(seed=seeds, scale=st.sampled_from([1.0, -1.0, 0.0, 3.0, -0.3]))
def test_loss_augmented(kind, seed, scale):
    problem = Problem(seed)
    length = problem.rng.integers(5) if "edit" in kind else problem.steps
    reference = tuple(problem.rng.integers(problem.labels, size=length))
    costs = (
        problem.rng.random((problem.labels,) * 2) if kind == "costs" else 1 - np.eye(problem.labels)
    )

    def loss(path):
        if "edit" in kind:
            return levenshtein(*map(merged if kind == "edit" else tuple, (path, reference)))
        return sum(costs[pair] for pair in zip(reference, path, strict=True))

    named, more = costs if kind == "costs" else kind.split()[-1], {"merge": kind != "tag edit"}
    if found := problem.run(decode.loss_augmented, reference, named, scale, **more):
        objective = {path: score + scale * loss(path) for path, score in problem.paths.items()}
        assert found.score == approx(max(objective.values())) == objective[tuple(found.path)]
        assert found.exact and found.loss == approx(loss(tuple(found.path)))


def test_edit_search_reports_running_out():
    rng = np.random.default_rng(0)
    arguments = (
        rng.standard_normal((20, 30, 4)),
        np.eye(4) / 2,
        rng.integers(4, size=(20, 12)),
        "edit",
    )
    hurried, patient = (
        decode.loss_augmented(*arguments, merge=True, budget=budget) for budget in (3, 10**6)
    )
    assert not all(short.exact for short in hurried)
    for short, full in zip(hurried, patient, strict=True):
        assert full.exact and short.score - 1e-9 <= full.score <= short.score + short.gap + 1e-9


@given(seeds)
def test_forced_alignment(seed):
    problem = Problem(seed)
    reference = problem.rng.integers(problem.labels, size=problem.rng.integers(4)).tolist()
    cuts = (
        combinations(range(1, problem.steps), len(reference) - 1)
        if reference and problem.steps
        else []
    )
    spread = [tuple(np.repeat(reference, np.diff([0, *cut, problem.steps]))) for cut in cuts]
    spread += [()] * (not reference and not problem.steps)
    scores = [problem.paths[path] for path in spread if path in problem.paths]
    if found := problem.run(decode.forced_alignment, reference, possible=scores):
        assert found.score == approx(max(scores)) == problem.paths[tuple(found.path)]
        assert [label for *_, label in found.segments] == reference


@given(seeds, st.booleans())
def test_k_best(seed, merge):
    problem = Problem(seed)
    if found := problem.run(decode.k_best, 5, merge=merge):
        name = merged if merge else tuple
        best = {
            name(path): score for path, score in sorted(problem.paths.items(), key=lambda p: p[1])
        }
        assert [item.score for item in found] == approx(sorted(best.values(), reverse=True)[:5])
        assert len({name(tuple(item.path)) for item in found}) == len(found)
        assert all(item.score == approx(problem.paths[tuple(item.path)]) for item in found)


@pytest.mark.parametrize("spread", [1, 40, 150, 3000])
@given(seed=seeds)
def test_marginals(spread, seed):
    problem = Problem(seed, spread)
    if found := problem.run(decode.marginals):
        total = log_sum(list(problem.paths.values()))
        labels, transitions = np.zeros(found.labels.shape), np.zeros(found.transitions.shape)
        for path, score in problem.paths.items():
            path = np.array(path, int)
            labels[np.arange(len(path)), path] += np.exp(score - total)
            np.add.at(transitions, (path[:-1], path[1:]), np.exp(score - total))
        assert found.log_partition == approx(total) == problem.run(decode.log_partition)
        assert found.labels == approx(labels, abs=1e-9)
        assert found.transitions == approx(transitions, abs=1e-9)


def test_a_path_that_falls_far_behind_and_then_wins():
    emissions = np.array([[0.0, -20.0]] * 50 + [[0.0, 21.0]] * 50)
    assert decode.log_partition(emissions, [[0, -np.inf], [-np.inf, 0]]) == approx(50)


@given(seeds)
def test_semi_markov(seed):
    rng = np.random.default_rng(seed)
    steps = int(rng.integers(6))
    segments, transitions = rng.integers(-2, 3, (steps, 3, 2)), rng.standard_normal((2, 2))

    def ways(start, before):
        if start == steps:
            yield (), 0
        for length, label in product(range(1, min(3, steps - start) + 1), range(2)):
            gain = segments[start, length - 1, label] + (transitions[before, label] if start else 0)
            for rest, score in ways(start + length, label):
                yield ((start, start + length, label), *rest), gain + score

    every, [found] = dict(ways(0, None)), decode.semi_markov([segments], transitions)
    assert found.score == approx(max(every.values())) == every[tuple(found.segments)]


def test_batches():
    zeros, short, long = np.zeros((2, 2)), np.zeros((1, 2)), np.zeros((3, 2))
    padded = np.stack([long, np.vstack([short, np.full((2, 2), np.nan)])])
    for totals in (
        [decode.log_partition(long, zeros), decode.log_partition(short, zeros)],
        decode.log_partition([long, short], zeros),
        decode.log_partition(padded, zeros, lengths=[3, 1]),
    ):
        assert totals == approx([2.0794, 0.6931], abs=1e-4)
    assert len(decode.k_best(short, zeros, 5)) == 2
    found = decode.loss_augmented([long, long[:0], short], zeros, [[0, 1, 0], [], [1]])
    assert [item.path.tolist() for item in found] == [[1, 0, 1], [], [0]]
    assert decode.viterbi([], zeros) == []


@given(seeds, st.sampled_from([np.float32, np.float64]))
def test_viterbi_on_plain_arrays_of_few_labels(seed, dtype):
    problem = Problem(seed)
    problem.given = problem.given[0].astype(dtype), problem.given[1]
    problem.options["allowed"][:] = True
    problem.paths = {
        p: problem.score(p) for p in product(range(problem.labels), repeat=problem.steps)
    }
    del problem.options["allowed"]
    best = max(problem.paths.values())
    if found := problem.run(decode.viterbi, possible=best > -np.inf):
        assert found.score == approx(best, abs=1e-5) == problem.paths[tuple(found.path)]


@pytest.mark.parametrize("seed", range(12))
def test_viterbi_on_a_large_batch_of_few_labels(seed):
    rng = np.random.default_rng(seed)
    sequences, steps, labels = rng.integers([32, 1, 1], [50, 5, 5])
    emissions = rng.standard_normal((sequences, steps, labels)).astype(["f4", "f8"][seed % 2])
    transitions, (start, end) = rng.standard_normal((labels, labels)), rng.random((2, labels))
    transitions[1:, 0] = -np.inf
    found = decode.viterbi(emissions, transitions, start=start, end=end)
    for scores, best in zip(emissions.astype(float), found, strict=True):
        totals = {
            y: start[y[0]]
            + scores[range(steps), y].sum()
            + transitions[y[:-1], y[1:]].sum()
            + end[y[-1]]
            for y in product(range(labels), repeat=steps)
        }
        assert best.score == approx(max(totals.values())) == totals[tuple(best.path)]
    for bad in (np.nan, -np.inf):
        emissions[-1, -1] = bad
        with pytest.raises(StructlatError):
            decode.viterbi(emissions, transitions)


def test_a_mask_with_holes_leaves_steps_out():
    rng = np.random.default_rng(0)
    emissions, transitions = rng.standard_normal((3, 6, 4)), rng.standard_normal((4, 4))
    mask = np.array([[0, 1, 1, 0, 1, 0], [1, 1, 1, 1, 1, 1], [0, 0, 0, 0, 0, 0]])
    tags, allowed = rng.integers(4, size=(3, 6)), rng.random((3, 6, 4)) < 0.9
    kept = [
        [row[m == 1] for row, m in zip(x, mask, strict=True)] for x in (emissions, tags, allowed)
    ]
    emissions[mask == 0] = np.nan
    for decoder in (decode.viterbi, decode.marginals, decode.log_partition):
        found = decoder(emissions, transitions, mask=mask, allowed=allowed)
        assert repr(found) == repr(decoder(kept[0], transitions, allowed=kept[2]))
    for options in ({"loss": "hamming"}, {"loss": "edit", "merge": False}):
        expected = repr(decode.loss_augmented(kept[0], transitions, kept[1], **options))
        assert (
            repr(decode.loss_augmented(emissions, transitions, tags, mask=mask, **options))
            == expected
        )
        skipping = np.where(mask, tags, -100)
        assert repr(decode.loss_augmented(emissions, transitions, skipping, **options)) == expected
    assert len(decode.viterbi(emissions[0], transitions, mask=mask[0]).path) == 3


def test_no_transitions():
    emissions = np.random.default_rng(0).standard_normal((2, 5, 3))
    assert decode.viterbi(emissions[0]).path.tolist() == emissions[0].argmax(1).tolist()
    assert [p.path.tolist() for p in decode.viterbi(emissions)] == emissions.argmax(2).tolist()
    assert decode.log_partition(emissions[0]) == approx(np.log(np.exp(emissions[0]).sum(1)).sum())
    assert decode.viterbi([]) == []


def test_tag_constraints():
    transitions, start, end = decode.tag_constraints(["O", "B-X", "I-X"])
    found = decode.viterbi([[0, 1, 9], [5, 0, 0], [0, 1, 2]], transitions, start=start, end=end)
    assert found.path.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: decode.viterbi([[0, np.nan]], np.eye(2)), "NaN"),
        (lambda: decode.viterbi(np.array([[0, np.nan]]), np.eye(2)), "NaN"),
        (lambda: decode.viterbi(np.zeros((1, 2)), np.full((2, 2), np.inf)), "transitions must not"),
        (lambda: decode.viterbi(np.zeros((1, 2)), end=np.array([0, np.nan])), "end must not"),
        (lambda: decode.viterbi([[[0, 0]], [[0, np.nan]]]), "of sequence 1 must not hold NaN"),
        (lambda: decode.viterbi([[[0, 0]], [[0, 0, 0]]]), "of sequence 1 must have the shape"),
        (lambda: decode.viterbi(np.zeros((2, 3, 2)), mask=np.ones((2, 4))), "mask of sequence 0"),
        (lambda: decode.viterbi([[0, 0, 0]], np.eye(2)), "shape"),
        (lambda: decode.viterbi([[0, 0]], np.ones((2, 3))), "square"),
        (lambda: decode.viterbi(np.zeros((1, 2, 2)), np.eye(2), lengths=[3]), "lengths"),
        (lambda: decode.loss_augmented([[0, 0]], np.eye(2), [2]), "from 0 to 1"),
        (lambda: decode.loss_augmented([[0, 0]], np.eye(2), [0, 1]), "each step"),
        (lambda: decode.k_best([[0, 0]], np.eye(2), 10**9), "k must"),
        (lambda: decode.semi_markov(np.full((2, 1, 1), -np.inf)), "no legal"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(StructlatError, match=message):
        call()


def test_the_decoders_import_no_training_code():
    program = "import sys, structlat.decode; sys.exit('structlat.learn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
