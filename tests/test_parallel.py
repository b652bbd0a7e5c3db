import threading
import time
from itertools import count

import pytest

from structlat import StructlatError
from structlat.parallel import even_slices, pipeline, thread_map
from structlat.ragged import offsets_of


@pytest.mark.parametrize(
    ("lengths", "runs"),
    [
        ([], []),
        ([0, 0], [[0, 0]]),
        ([5, 5], [[5, 5]]),
        ([3, 3, 3, 3, 0], [[3, 3], [3, 3, 0]]),
        ([1, 99, 1], [[1, 99], [1]]),
    ],
)
def test_even_slices(lengths, runs):
    assert [lengths[run] for run in even_slices(offsets_of(lengths), 10)] == runs


def test_a_map_is_ordered_and_reads_only_a_little_ahead():
    source = count()
    with thread_map(2) as mapper:
        results = mapper(lambda n: time.sleep(0.002 * (n % 2 == 0)) or n, source)
        assert [next(results) for _ in range(20)] == list(range(20))
    assert next(source) <= 24


def test_results_before_a_bad_input_still_come_out():
    def source():
        yield from range(3)
        raise StructlatError("bad line")

    found = []
    with thread_map(4) as mapper, pytest.raises(StructlatError, match="bad line"):
        found.extend(mapper(str, source()))
    assert found == ["0", "1", "2"]


@pytest.mark.parametrize("failing", [0, 4, 8])
def test_a_failing_lane_stops_the_others(failing):
    done, before = [], threading.active_count()
    with pytest.raises(ZeroDivisionError):
        pipeline(100, 3, lambda n: 1 / (n - failing), lambda *_: 0, lambda n, _: not done.append(n))
    assert done == list(range(len(done))) and len(done) <= failing
    assert threading.active_count() == before


@pytest.mark.parametrize("lanes", [1, 2, 5])
def test_each_lane_follows_the_others_in_order_until_one_stops(lanes):
    seen = [[] for _ in range(lanes)]

    def finish(number, prepared):
        own = seen[number % lanes]
        assert prepared == -number and own == list(range(number))
        own.append(number)
        return number if number < 200 else None

    pipeline(300, lanes, lambda n: -n, lambda n, result: seen[n % lanes].append(result), finish)
    assert max(map(len, seen)) == 201
