"""Python's way into a kernel, and the indexing of its arrays, against the same code uncompiled."""

import pickle
import sys
import threading
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.errors import TypingError

from structlat.kernels.intrinsics import bit_count
from structlat.kernels.jit import unsigned
from tests.kernels.conftest import compiled


class Scaled(NamedTuple):
    values: np.ndarray
    scale: float


def weighted_sum(table):
    total = 0.0
    for i in range(table.shape[0]):
        for j in range(table.shape[1]):
            total += (3 * i + j + 1) * table[i, j] + table[-1 - i, -1 - j] + table[i][unsigned(j)]
    return total


def test_each_dtype_and_layout_gets_its_own_code():
    add_up, table = compiled(weighted_sum), np.arange(24.0).reshape(4, 6)
    frozen = table.copy()
    frozen.flags.writeable = False
    tables = [table, table.T, table[::-1, ::2], table.astype(np.int64), table.astype(np.float32)]
    tables += [table > 7, frozen, table[:0], table[:1], pickle.loads(pickle.dumps(table))]
    for given in tables + tables[::-1]:
        assert add_up(given) == weighted_sum(given)


def test_each_number_of_dimensions_gets_its_own_code():
    count = compiled(lambda array: array.size + 100 * array.ndim)
    assert [count(np.zeros(shape)) for shape in (4, (2, 3), (1, 2, 4))] == [104, 206, 308]


def test_cells_are_written_in_place_and_cast():
    @compiled
    def write(cube, i, j, k, value):
        cube[i, j, k] = value

    for dtype in (np.float32, np.int32, np.bool_):
        cube, expected = np.zeros((2, 2, 3, 4), dtype)
        for place in [(1, 0, 2), (-2, -1, -3), (np.uint8(1), np.int32(-2), 3)]:
            write(cube, *place, 2.5)
            expected[place] = 2.5
        assert cube.tolist() == expected.tolist()


def test_a_read_only_array_is_not_written():
    @compiled
    def clear(values):
        values[0] = 0

    clear(np.ones(1, np.uint8))
    with pytest.raises(TypingError):
        clear(np.frombuffer(b"\1", np.uint8))


def test_numbers_keep_their_types():
    echo = compiled(lambda value: (value, value / 3))
    for value in (7, 7.5, True, -(1 << 62), np.int32(-7), np.float32(0.1), np.float64(0.1)):
        same, third = echo(value)
        assert same == value and type(same) is type(np.asarray(value).item())
        assert third == pytest.approx(value / 3)
    with pytest.raises(OverflowError):
        echo(1 << 70)


def test_named_tuples_are_checked_field_by_field():
    first = compiled(lambda pair: pair.values[0] * pair.scale)
    pairs = [Scaled(np.array([3.0]), 2), Scaled(np.array([3]), 2), Scaled(np.array([3]), 0.5)]
    assert [first(pair) for pair in pairs] == [6.0, 6, 1.5]
    with pytest.raises(TypeError):
        first(pairs[0], 1)


def test_calls_leak_no_references():
    touch, arrays = compiled(lambda array, scale: None), [np.zeros(1), np.zeros(1, np.int32)]
    scale = float(len(arrays))
    for array in arrays:
        touch(array, scale)
    watched = [*arrays, *(array.dtype for array in arrays), scale]
    before = list(map(sys.getrefcount, watched))
    assert not any(touch(each, scale) for each in arrays * 100)
    assert list(map(sys.getrefcount, watched)) == before


def test_a_kernel_runs_without_the_gil():
    @compiled
    def count_until_stopped(cells, stop):
        for _ in range(1 << 33):  # with the GIL held, it would run to the end
            cells[0] += 1
            if stop[0]:
                return True
        return False

    cells, answers = np.zeros(2, np.int64), []
    shared = cells[:1], cells[1:]
    thread = threading.Thread(target=lambda: answers.append(count_until_stopped(*shared)))
    thread.start()
    while not cells[0]:
        thread.join(0.01)
    cells[1] = 1
    thread.join()
    assert answers == [True]


def test_a_failed_check_is_raised():
    @compiled
    def insist(holds):
        if not holds:
            raise ValueError

    insist(True)
    with pytest.raises(IndexError, match="insist"):
        insist(False)


def test_code_that_would_need_numba_is_refused():
    with pytest.raises(TypeError, match="numba"):
        compiled(lambda value: print(value))(1)


def test_python_cannot_call_an_intrinsic():
    with pytest.raises(TypeError, match="only a kernel"):
        bit_count(3)
