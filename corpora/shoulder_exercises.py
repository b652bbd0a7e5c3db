"""A smartwatch's record of 10 people doing 7 shoulder exercises (Burns et al., 2018). BSD licence.

The `seglearn` package supplies the file. Each of its 140 recordings has one exercise, by one arm.
The signals are real, but a session is made here, by joining random stretches of the recordings of
one arm. Subjects 1 to 7 are for training, and the other three for testing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpora import package_file

EXERCISES = ["PEN", "ABD", "FEL", "IR", "ER", "TRAP", "ROW"]
LONGEST = 10  # seconds of one exercise
_RATE = 50  # samples a second


class Session(NamedTuple):
    signal: NDArray[np.float64]  # (seconds, samples, 6): acceleration and rotation
    order: list[str]
    by_second: list[str]


def sessions(split: str, each: int = 20) -> list[Session]:
    """So many sessions of each arm, with 3 to 6 different exercises of 3 to 10 seconds."""
    path = package_file("seglearn", "seglearn/data/watch_dataset.npy")
    data, made = np.load(path, allow_pickle=True).item(), []
    for subject in range(1, 8) if split == "train" else range(8, 11):
        for side in 0, 1:
            rng = np.random.default_rng([subject, side])
            own = np.flatnonzero((data["subject"] == subject) & (data["side"] == side))
            mirror = [1] * 6 if side else [-1, 1, 1, 1, -1, -1]  # makes a left arm a right one
            for _ in range(each):
                stretches, labels = [], []
                for recording in rng.permutation(own)[: rng.integers(3, 7)]:
                    signal, length = data["X"][recording], _RATE * rng.integers(3, LONGEST + 1)
                    start = rng.integers(len(signal) - length)
                    stretches.append(signal[start : start + length] * mirror)
                    labels += [EXERCISES[data["y"][recording]]] * (length // _RATE)
                joined = np.concatenate(stretches).reshape(-1, _RATE, 6)
                made.append(Session(joined, list(dict.fromkeys(labels)), labels))
    return made
