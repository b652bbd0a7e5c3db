from itertools import product

import numpy as np
import pytest

from structlat.search import left_to_right


def score_of(states, emission, columns, entries):
    total, before = 0.0, 0
    for frame, state in zip(emission, states, strict=True):
        total += frame[columns[state]] + (
            entries[state - before - 1, state] if state > before else 0
        )
        before = state
    return total


@pytest.mark.parametrize("checkpoints", [1, 200])
def test_the_best_states_agree_with_enumeration(checkpoints, monkeypatch):
    monkeypatch.setattr(left_to_right, "_CHECKPOINTS", checkpoints)
    rng, found_some, found_none = np.random.default_rng(0), 0, 0
    for _ in range(150):
        steps, size = rng.integers(1, 7), rng.integers(2, 13)
        emission, columns = rng.normal(size=(steps, 4)), rng.integers(4, size=size)
        entries = np.where(rng.random((3, size)) < 0.25, -np.inf, rng.normal(size=(3, size)))
        paths = (np.cumsum(jumps) for jumps in product(range(4), repeat=steps))
        scores = [score_of(p, emission, columns, entries) for p in paths if p[-1] == size - 1]
        states = left_to_right.best_states(emission, columns, entries)
        if max(scores, default=-np.inf) == -np.inf:
            assert states is None
            found_none += 1
        else:
            assert states[-1] == size - 1
            assert score_of(states, emission, columns, entries) == pytest.approx(
                max(scores), abs=1e-4
            )
            found_some += 1
    assert found_some > 50 and found_none > 10
