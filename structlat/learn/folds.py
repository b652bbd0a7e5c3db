"""Cross-fitting: scoring each example with a model that was trained on the other folds."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from structlat.errors import note
from structlat.ragged import Ints
from structlat.search.structure import Structure, Subset

Result = TypeVar("Result")


def cross_fit(fold_of: Ints, fit: Callable[[Ints, Ints], Result], purpose: str) -> Iterator[Result]:
    """Yield `fit(held_out, kept)` for each fold, given the indices inside and outside that fold.

    A fold is trained only when it is asked for, so a caller that has enough may stop.
    """
    count = int(fold_of.max()) + 1
    for fold in range(count):
        note(f"Training without fold {fold + 1} of {count}, {purpose}.")
        yield fit(np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold))


def deal_groups(groups: Sequence[Hashable], folds: int) -> Ints:
    """Return the fold of each example, given its group. Groups go to the folds in turn."""
    fold_of = {group: rank % folds for rank, group in enumerate(dict.fromkeys(groups))}
    return np.array([fold_of[group] for group in groups])


def group_neighbours(size: int, count: int) -> list[int]:
    """Return a group for each of `size` things in a row, making at most `count` runs."""
    return (np.arange(size) * count // size).tolist()


def sample_examples(data: Structure, most: int, seed: int) -> Structure:
    if data.size <= most:
        return data
    return Subset(data, np.sort(np.random.default_rng(seed).permutation(data.size)[:most]))
