"""A caller's own emission and transition scores, checked and laid out for the kernels."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from structlat.arguments import check_count
from structlat.errors import StructlatError
from structlat.limits import MAX_STATES, check_cells
from structlat.ragged import Array, Ragged
from structlat.search.chain import END, START, Transitions, padded, padded_width

Result = TypeVar("Result")
Unchecked = Any  # what a caller passed: an array, a tensor or nested lists


def real_array(values: Unchecked, name: str, shape: tuple[int | None, ...]) -> Array:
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


def _label_array(values: Unchecked, name: str, labels: int) -> Array:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise StructlatError(f"{name} must be a list of label numbers for each sequence")
    if array.size and not 0 <= array.min() <= array.max() < labels:
        raise StructlatError(f"{name} must hold labels from 0 to {labels - 1}")
    return array.astype(np.int32)


def _is_batch(emissions: Unchecked) -> bool:
    if hasattr(emissions, "ndim"):
        return emissions.ndim == 3
    if not isinstance(emissions, list | tuple):
        raise StructlatError("emissions must be an array (steps, labels), or a list of them")
    return not emissions or np.ndim(emissions[0]) != 1 or not len(emissions[0])


class ChainScores:
    """One sequence or a batch, as `emission` rows end to end, their `spans`, and `transitions`."""

    def __init__(
        self,
        emissions: Unchecked,
        transitions: Unchecked,
        start: Unchecked,
        end: Unchecked,
        allowed: Unchecked,
        lengths: Unchecked,
    ) -> None:
        transitions = real_array(transitions, "transitions", (None, None))
        self.labels = labels = len(transitions)
        if not labels or transitions.shape != (labels, labels):
            raise StructlatError(f"transitions must be square, not {transitions.shape}")
        if labels > MAX_STATES:
            check_count("the number of labels", labels, 1, MAX_STATES)
        self.batched = _is_batch(emissions)
        sequences = emissions if self.batched else [emissions]
        self._count = len(sequences)
        self._lengths = None if lengths is None else _checked_lengths(lengths, sequences)
        sequences = self._trimmed(sequences)
        if hasattr(sequences, "ndim"):
            whole = real_array(sequences, "emissions", (None, None, labels))
            rows, sizes = [whole.reshape(-1, labels)], [whole.shape[1]] * len(whole)
        else:
            rows = [real_array(sequence, "emissions", (None, labels)) for sequence in sequences]
            sizes = list(map(len, rows))
        self._offsets = [0, *accumulate(sizes)]
        self.spans = np.array(self._offsets, np.int64)
        check_cells(self._offsets[-1] * padded_width(labels), "steps times labels")
        joined = rows[0] if len(rows) == 1 else np.concatenate(rows or [transitions[:0]])
        self.emission = padded(joined)
        if allowed is not None:
            self._forbid_all_but(allowed)
        scores = np.zeros((labels + 2, labels), self.emission.dtype)
        scores[:labels] = transitions
        if start is not None:
            scores[START] = real_array(start, "start", (labels,))
        if end is not None:
            scores[END] = real_array(end, "end", (labels,))
        self.transitions = Transitions(scores)

    def _forbid_all_but(self, allowed: Unchecked) -> None:
        masks = self._trimmed(self._for_each_sequence(allowed, "allowed"))
        for mask, emission in zip(masks, self.split(self.emission), strict=True):
            forbidden = real_array(mask, "allowed", (len(emission), self.labels)) == 0
            emission[:, : self.labels][forbidden] = -np.inf

    def _trimmed(self, sequences: Sequence[Unchecked]) -> Sequence[Unchecked]:
        """Without the padding that `lengths` marks."""
        if self._lengths is None:
            return sequences
        return [steps[:length] for steps, length in zip(sequences, self._lengths, strict=True)]

    def _for_each_sequence(self, values: Unchecked, name: str) -> list[Unchecked]:
        items = list(values) if self.batched else [values]
        if len(items) != self._count:
            raise StructlatError(f"{self._count} sequences but {len(items)} items in {name}")
        return items

    def references(self, reference: Unchecked, stepwise: bool) -> Ragged:
        """Each sequence's reference labels; if `stepwise`, one for each of its steps."""
        items = self._for_each_sequence(reference, "reference")
        found = Ragged.of(
            _label_array(labels, "reference", self.labels)
            for labels in (self._trimmed(items) if stepwise else items)
        )
        if stepwise and (found.offsets != self.spans).any():
            raise StructlatError("with this loss, the reference needs one label for each step")
        return found

    def split(self, by_step: Array) -> list[Array]:
        """Views of each sequence's rows."""
        return [by_step[first:last] for first, last in pairwise(self._offsets)]

    def results(self, scores: Array, make: Callable[[int], Result]) -> Result | list[Result]:
        """One result, or a list for a batch, once every sequence is known to have a path."""
        for index, score in enumerate(scores.tolist()):
            if not score > -np.inf:
                which = f"sequence {index}" if self.batched else "the sequence"
                raise StructlatError(f"{which} has no legal path")
        return [make(index) for index in range(len(scores))] if self.batched else make(0)


def _checked_lengths(given: Unchecked, sequences: Sequence[Unchecked]) -> list[int]:
    lengths = _label_array(np.reshape(given, -1), "lengths", 1 << 30).tolist()
    pairs = zip(lengths, sequences, strict=False)
    if len(lengths) != len(sequences) or any(length > len(steps) for length, steps in pairs):
        raise StructlatError("lengths must give each sequence at most its number of steps")
    return lengths
