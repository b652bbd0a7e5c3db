"""Each vector intrinsic against NumPy. Bounds checking cannot see inside them."""

import numpy as np
import pytest

from structlat.kernels import intrinsics
from structlat.kernels.intrinsics import BLOCK_BYTES, LANES
from tests.kernels.conftest import compiled

RNG = np.random.default_rng(0)


@pytest.fixture(params=["compiled", "plain"])
def callable_from_python(request):
    """Gives an intrinsic's LLVM code, and then its Python body."""

    def wrap(intrinsic, arity):
        caller = [
            lambda a: intrinsic(a),
            lambda a, b: intrinsic(a, b),
            lambda a, b, c: intrinsic(a, b, c),
            lambda a, b, c, d: intrinsic(a, b, c, d),
            lambda a, b, c, d, e: intrinsic(a, b, c, d, e),
            lambda a, b, c, d, e, f: intrinsic(a, b, c, d, e, f),
            lambda a, b, c, d, e, f, g: intrinsic(a, b, c, d, e, f, g),
            lambda a, b, c, d, e, f, g, h: intrinsic(a, b, c, d, e, f, g, h),
        ][arity - 1]
        return compiled(caller) if request.param == "compiled" else caller

    return wrap


def as_bits(flags):
    return sum(1 << int(place) for place in np.flatnonzero(flags))


@pytest.fixture(
    params=[(np.float32, 1), (np.float32, 3), (np.float64, 1), (np.float64, 3)], ids=str
)
def scores(request):
    """Makes rows of whole blocks, with ties and -inf."""
    dtype, blocks = request.param
    width = blocks * BLOCK_BYTES // np.dtype(dtype).itemsize

    def make(*shape):
        values = RNG.integers(-20, 20, (*shape, width)) / 4
        return np.where(RNG.random(values.shape) < 0.2, -np.inf, values).astype(dtype)

    return make


def test_bit_counts(callable_from_python):
    lowest_bit = callable_from_python(intrinsics.lowest_bit, 1)
    bit_count = callable_from_python(intrinsics.bit_count, 1)
    for bits in (RNG.integers(1, 1 << 30, 50) << RNG.integers(0, 32, 50)).tolist():
        assert lowest_bit(bits) == f"{bits:b}"[::-1].index("1")
        assert bit_count(bits) == f"{bits:b}".count("1")


@pytest.mark.parametrize(
    ("name", "lanes"), [("equal_of_4", 4), ("equal_of_8", 8), ("equal_of_32", 32)]
)
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_equal_words(callable_from_python, name, lanes, dtype):
    equal = callable_from_python(getattr(intrinsics, name), 3)
    words = RNG.integers(-2, 2, 80).astype(dtype)
    for start, value in zip(range(40), [-2, -1, 0, 1, 7] * 8, strict=True):
        assert equal(words, start, value) == as_bits(words[start : start + lanes] == value)


def test_reaching(callable_from_python):
    reaching = callable_from_python(intrinsics.reaching, 4)
    scores = RNG.choice([-np.inf, -1, 0, 0.5, 2], 80).astype(np.float32)
    for start, floor in zip(range(40), np.float32([-np.inf, 0, 1.5, np.inf] * 10), strict=True):
        expected = as_bits(scores[start : start + LANES] + 1 >= floor)
        assert reaching(scores, start, np.float32(1), floor) == expected


def test_expanding_add(callable_from_python):
    add = callable_from_python(intrinsics.expand_add, 8)
    for share in (0, 0.1, 0.5, 0.9, 1) * 20:
        scores, chosen = RNG.standard_normal(50, np.float32), RNG.random(LANES) < share
        weights, noise = np.full((2, 80), np.nan, np.float32)  # what is read and not used
        used = slice(7, 7 + chosen.sum())
        weights[used], noise[used] = RNG.standard_normal((2, chosen.sum()), np.float32)
        expected = scores.copy()
        expected[3 : 3 + LANES][chosen] += weights[used] + np.float32(0.5) * noise[used]
        add(scores, 3, as_bits(chosen), weights, 7, noise[2:], 5, np.float32(0.5))
        assert scores.tolist() == expected.tolist()


def test_add_rows_scaled(callable_from_python):
    add = callable_from_python(intrinsics.add_rows_scaled, 5)
    for width in range(140):
        scores, weights = RNG.standard_normal((2, 200), np.float32)
        starts, factors = RNG.integers(0, 50, width % 4), RNG.standard_normal(3, np.float32)
        expected, written = scores.copy(), -(-width // 8) * 8
        for start, factor in zip(starts, factors, strict=False):
            expected[:written] += factor * weights[start : start + written]
        add(scores, width, weights, starts, factors)
        assert scores.tolist() == expected.tolist()


def test_rows_are_copied_and_added(callable_from_python, scores):
    row, other = scores(2)
    add_to, expected = callable_from_python(intrinsics.add_to, 2), row + other + 1.5
    add_to(row, other)
    add_to(row, row.dtype.type(1.5))
    assert row.tolist() == expected.tolist()
    callable_from_python(intrinsics.copy_blocks, 2)(row, other)
    assert row.tolist() == other.tolist()


def test_largest_and_its_first_place(callable_from_python, scores):
    largest = callable_from_python(intrinsics.largest, 1)
    first_equal = callable_from_python(intrinsics.first_equal, 2)
    for place, row in enumerate(scores(len(scores()))):
        assert first_equal(row, row.max()) == row.argmax()
        row[place] = 99
        assert largest(row) == 99
        assert first_equal(row, row.dtype.type(100)) == 0
    assert largest(np.full_like(row, -np.inf)) == -np.inf


@pytest.mark.parametrize("sources", [[], [2], [0, 4], [4, 1, 3], range(6)])
@pytest.mark.parametrize("padding", [0, 7, 8, 15, 16])
def test_max_plus(callable_from_python, scores, sources, padding):
    (row, before, bonus), matrix, sources = scores(3), scores(6), np.array(sources, np.int64)
    width = len(row) - padding
    matrix[:, width:] = -np.inf
    callable_from_python(intrinsics.max_plus, 6)(row, width, before, matrix, sources, bonus)
    expected = bonus + (before[sources, None] + matrix[sources]).max(0, initial=-np.inf)
    assert row.tolist() == expected.tolist()
