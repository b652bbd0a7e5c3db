"""A caller's own emission and transition scores, checked and laid out for the kernels."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from structlat.errors import StructlatError, check_count
from structlat.limits import MOST_STATES, check_cells
from structlat.ragged import Array, Ragged
from structlat.structures.links import Links, padded, padded_width


def real_array(values: Any, name: str, shape: tuple[int | None, ...]) -> Array:
    """Scores as float32 if they are so already, or else as float64. -inf is allowed."""
    try:
        array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
        if array.dtype.char not in "fd" or not array.dtype.isnative:
            array = array.astype(np.float64)
    except (ValueError, TypeError):
        raise StructlatError(f"{name} must be a rectangular array of numbers") from None
    if array.shape == (0,) and len(shape) == 2:
        array = array.reshape(0, shape[1] or 0)
    fits = array.ndim == len(shape)
    for wanted_size, size in zip(shape, array.shape, strict=False):
        fits &= wanted_size is None or wanted_size == size
    if not fits:
        wanted = ", ".join("any" if n is None else str(n) for n in shape)
        raise StructlatError(f"{name} must have the shape ({wanted}), not {array.shape}")
    # `argmax` finds a NaN too, and on a small array takes a third of the time of `max`.
    if array.size and not array.item(array.argmax()) < 1e30:
        raise StructlatError(f"{name} must not hold NaN, +inf, or numbers above 1e30")
    return array


def label_array(values: Any, name: str, labels: int) -> Array:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise StructlatError(f"{name} must be a list of label numbers for each sequence")
    if array.size and not 0 <= array.min() <= array.max() < labels:
        raise StructlatError(f"{name} must hold labels from 0 to {labels - 1}")
    return array.astype(np.int32)


def _is_batch(emissions: Any) -> bool:
    if hasattr(emissions, "ndim"):
        return emissions.ndim == 3
    if not isinstance(emissions, list | tuple):
        raise StructlatError("emissions must be an array (steps, labels), or a list of them")
    return not emissions or any(np.ndim(item) != 1 or not len(item) for item in emissions[:1])


class ChainScores:
    def __init__(
        self, emissions: Any, transitions: Any, start: Any, end: Any, allowed: Any, lengths: Any
    ) -> None:
        transitions = real_array(transitions, "transitions", (None, None))
        self.labels = labels = len(transitions)
        if not labels or transitions.shape != (labels, labels):
            raise StructlatError(f"transitions must be square, not {transitions.shape}")
        if labels > MOST_STATES:
            check_count("the number of labels", labels, 1, MOST_STATES)
        self.batched = _is_batch(emissions)
        items = emissions if self.batched else [emissions]
        self._cuts: list[int | None] = [None] * len(items)
        if lengths is not None:
            self._cuts = label_array(np.reshape(lengths, -1), "lengths", 1 << 30).tolist()
            if len(self._cuts) != len(items) or any(
                n > len(e) for n, e in zip(self._cuts, items, strict=True)
            ):
                raise StructlatError("lengths must give each sequence at most its number of steps")
            items = self._cut(items)
        if hasattr(items, "ndim"):
            whole = real_array(items, "emissions", (None, None, labels))
            rows, sizes = [whole.reshape(-1, labels)], [whole.shape[1]] * len(whole)
        else:
            rows = [real_array(item, "emissions", (None, labels)) for item in items]
            sizes = list(map(len, rows))
        self._edges = [0, *accumulate(sizes)]
        self.spans = np.array(self._edges, np.int64)
        check_cells(self._edges[-1] * padded_width(labels), "steps times labels")
        self.emission = padded(
            rows[0] if len(rows) == 1 else np.concatenate(rows or [transitions[:0]])
        )
        if allowed is not None:
            for mask, view in zip(
                self._cut(self.each(allowed, "allowed")), self.split(self.emission), strict=True
            ):
                view[:, :labels][real_array(mask, "allowed", (len(view), labels)) == 0] = -np.inf
        scores = np.zeros((labels + 2, labels), self.emission.dtype)
        scores[:labels] = transitions
        for row, edge, name in [(-2, start, "start"), (-1, end, "end")]:
            if edge is not None:
                scores[row] = real_array(edge, name, (labels,))
        self.links = Links(scores)

    def _cut(self, items: list[Any]) -> list[Any]:
        return [item if n is None else item[:n] for item, n in zip(items, self._cuts, strict=True)]

    def each(self, values: Any, name: str) -> list[Any]:
        """One item for each sequence."""
        items = list(values) if self.batched else [values]
        if len(items) != len(self._cuts):
            raise StructlatError(f"{len(self._cuts)} sequences but {len(items)} items in {name}")
        return items

    def references(self, reference: Any, stepwise: bool) -> Ragged:
        items = self.each(reference, "reference")
        found = Ragged.of(
            label_array(r, "reference", self.labels)
            for r in (self._cut(items) if stepwise else items)
        )
        if stepwise and (found.offsets != self.spans).any():
            raise StructlatError("with this loss, the reference needs one label for each step")
        return found

    def split(self, stepwise: Array) -> list[Array]:
        return [stepwise[first:last] for first, last in pairwise(self._edges)]

    def results(self, scores: Array, make: Callable[[int], Any]) -> Any:
        """One result, or a list for a batch, once every sequence is known to have a path."""
        for index, score in enumerate(scores.tolist()):
            if not score > -np.inf:
                which = f"sequence {index}" if self.batched else "the sequence"
                raise StructlatError(f"{which} has no legal path")
        return [make(index) for index in range(len(scores))] if self.batched else make(0)
