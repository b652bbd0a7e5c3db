"""The public CTC decoders against enumeration."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from structlat import StructlatError, decode
from structlat.ctc import alignments
from tests.oracle import collapsed, ctc_strings, levenshtein, log_softmax, log_sum

seeds = st.integers(0, 10**6)


class Problem:
    def __init__(self, seed, spread=1.0):
        rng = np.random.default_rng(seed)
        shape = rng.integers(0, 6), rng.integers(2, 5)
        scores = spread * (rng.standard_normal(shape) if seed % 2 else rng.integers(-2, 1, shape))
        self.frames = np.where(rng.random(shape) < 0.05, -np.inf, scores)
        self.blank = int(rng.integers(shape[1]))
        others = np.delete(np.arange(shape[1]), self.blank)
        self.target = tuple(rng.choice(others, rng.integers(4)).tolist())
        self.strings = ctc_strings(log_softmax(self.frames), self.blank)
        self.paths = {path: s for paths in self.strings.values() for path, s in paths.items()}

    def run(self, decoder, *arguments, possible, **options):
        if possible:
            return decoder(self.frames, *arguments, blank=self.blank, **options)
        with pytest.raises(StructlatError, match="no legal path|longer than its input"):
            decoder(self.frames, *arguments, blank=self.blank, **options)

    def check_confidences(self, found):
        chances = np.exp(log_softmax(self.frames))
        assert found.confidences == approx([chances[a:b, k].mean() for a, b, k in found.segments])


@given(seeds)
def test_best_path(seed):
    problem = Problem(seed)
    if found := problem.run(decode.ctc_best_path, possible=problem.paths):
        assert (
            found.score == approx(max(problem.paths.values())) == problem.paths[tuple(found.path)]
        )
        assert tuple(found.labels) == collapsed(found.path, problem.blank)
        problem.check_confidences(found)


@pytest.mark.parametrize("block", [1, 2, 64])
@given(seed=seeds)
def test_align(block, seed):
    problem = Problem(seed)
    paths = problem.strings.get(problem.target)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alignments, "_SMALLEST_BLOCK", block)
        if found := problem.run(decode.ctc_align, problem.target, possible=paths):
            assert found.score == approx(max(paths.values())) == paths[tuple(found.path)]
            assert tuple(found.labels) == problem.target
            problem.check_confidences(found)


@pytest.mark.parametrize(("steps", "size"), [(700, 150), (700, 440), (10_500, 300)])
def test_align_over_many_blocks(steps, size):
    rng = np.random.default_rng(size)
    frames = log_softmax(-rng.exponential(3, (steps, 4))).astype(np.float32)
    target = rng.integers(1, 4, size)
    states = np.append(np.column_stack([0 * target, target]), 0)
    best, skips = (
        np.append(0, np.full(2 * size, -np.inf)),
        np.where(states[2:] != states[:-2], 0, -np.inf),
    )
    for frame in frames:
        moved = np.maximum(best[:-1], np.append(-np.inf, best[:-2] + skips))
        best = np.maximum(best, np.append(-np.inf, moved)) + frame[states]
    found = decode.ctc_align(frames, target)
    assert collapsed(found.path, 0) == tuple(target)
    assert (
        found.score == approx(best[-2:].max()) == frames[range(steps), found.path].sum(dtype=float)
    )


@pytest.mark.parametrize("spread", [1, 900])
@given(seed=seeds)
def test_log_likelihood(spread, seed):
    problem = Problem(seed, spread)
    paths = problem.strings.get(problem.target)
    found = problem.run(decode.ctc_log_likelihood, problem.target, possible=paths)
    assert not paths or found == approx(log_sum(list(paths.values())))


@given(seeds, st.sampled_from([1.0, -1.0, 0.0, 3.0, -0.3, 0.3]))
def test_loss_augmented(seed, scale):
    problem = Problem(seed)
    options = {"scale": scale, "possible": problem.paths}
    if found := problem.run(decode.ctc_loss_augmented, problem.target, **options):
        loss = {p: levenshtein(collapsed(p, problem.blank), problem.target) for p in problem.paths}
        objective = {path: score + scale * loss[path] for path, score in problem.paths.items()}
        assert found.score == approx(max(objective.values())) == objective[tuple(found.path)]
        assert found.exact and found.loss == loss[tuple(found.path)]


@given(seeds)
def test_a_wide_beam_finds_every_string(seed):
    problem = Problem(seed, 3.0)
    if found := problem.run(decode.ctc_beam_search, 1000, possible=problem.paths):
        totals = {
            string: log_sum(list(paths.values())) for string, paths in problem.strings.items()
        }
        assert {tuple(item.path): item.score for item in found} == approx(totals)
        assert [item.score for item in found] == approx(sorted(totals.values(), reverse=True))
        assert all(item.exact and item.log_probability == item.score for item in found)


@pytest.mark.parametrize("width", [1, 3, 20])
@pytest.mark.parametrize("seed", range(5))
def test_a_narrow_beam_keeps_the_best_prefixes_of_each_frame(width, seed):
    frames = log_softmax(2 * np.random.default_rng(seed).standard_normal((30, 5)))
    beam = {(): [1.0, 0.0]}
    for chances in np.exp(frames):
        grown = {}
        for prefix, (in_blank, in_label) in beam.items():
            grown.setdefault(prefix, [0, 0])[0] += (in_blank + in_label) * chances[0]
            for label in range(1, 5):
                is_repeat = prefix[-1:] == (label,)
                grown[prefix][1] += is_repeat * in_label * chances[label]
                mass = (in_blank + in_label * (not is_repeat)) * chances[label]
                grown.setdefault((*prefix, label), [0, 0])[1] += mass
        beam = dict(sorted(grown.items(), key=lambda item: -sum(item[1]))[:width])
    found = decode.ctc_beam_search(frames, width, beam=width)
    assert [tuple(item.path) for item in found] == list(beam)
    assert [item.score for item in found] == approx([math.log(sum(x)) for x in beam.values()])
    assert not found[0].exact


@pytest.mark.parametrize(
    "decoder",
    [
        lambda frames, targets, **options: decode.ctc_best_path(frames, **options),
        lambda frames, targets, **options: decode.ctc_beam_search(frames, 3, **options),
        decode.ctc_align,
        decode.ctc_log_likelihood,
        decode.ctc_loss_augmented,
    ],
)
def test_batches(decoder):
    frames = -np.random.default_rng(0).exponential(2, (3, 7, 4))
    lengths, targets = [7, 0, 4], [[0, 0, 2], [], [1]]
    rows = [x[:n] for x, n in zip(frames, lengths, strict=True)]
    alone = repr([decoder(*pair, blank=3) for pair in zip(rows, targets, strict=True)])
    mask = np.arange(7) < np.array(lengths)[:, None]
    frames[~mask] = np.nan
    padded = np.array([row + [-100] * (3 - len(row)) for row in targets])
    assert repr(decoder(rows, targets, blank=-1, jobs=2)) == alone
    assert repr(decoder(frames, padded, blank=3, lengths=lengths)) == alone
    assert repr(decoder(frames, padded, blank=3, mask=mask)) == alone
    assert decoder([], [], blank=3) == []


def test_targets_padded_with_blanks():
    found = decode.ctc_align(np.zeros((2, 3, 3)), [[1, 2], [2, 0]], target_lengths=[2, 1])
    assert [item.labels.tolist() for item in found] == [[1, 2], [2]]


FLAT = np.zeros((2, 2, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: decode.ctc_align(FLAT, [[1], [2, 2]]), "of sequence 1 is longer than its input"),
        (lambda: decode.ctc_log_likelihood(FLAT, [[1], [1, 2, 1]]), "sequence 1 is longer"),
        (lambda: decode.ctc_align(FLAT, [[1], [0]]), "target of sequence 1 holds the blank"),
        (lambda: decode.ctc_align(FLAT, [[1], [3]]), "of sequence 1 must hold labels from 0 to 2"),
        (lambda: decode.ctc_align(FLAT, [[1], "ab"]), "of sequence 1 must be a list of whole"),
        (lambda: decode.ctc_align(FLAT, [[1]]), "2 items, but the target has 1"),
        (lambda: decode.ctc_best_path([FLAT[0], FLAT[1] + np.nan]), "of sequence 1 must not hold"),
        (lambda: decode.ctc_best_path([FLAT[0], FLAT[1].T]), "of sequence 1 must have the shape"),
        (lambda: decode.ctc_best_path(FLAT, lengths=[2, 3]), "sequence 1 the length 3"),
        (lambda: decode.ctc_best_path(FLAT, blank=3), "blank must be"),
        (lambda: decode.ctc_beam_search(FLAT, beam=0), "beam must"),
        (lambda: decode.ctc_beam_search(FLAT, hot_words=["a"]), "needs vocabulary"),
        (lambda: decode.ctc_loss_augmented(np.zeros((99, 5000)), [1]), "too large"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(StructlatError, match=message):
        call()
