"""A caller's own scores, checked and laid out for the kernels."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from structlat.arguments import IGNORE_INDEX, check_count
from structlat.errors import StructlatError
from structlat.kernels.chain import LARGEST_SCORE
from structlat.limits import MAX_STATES, check_cells
from structlat.ragged import Array, Bools, Floats, Ints, Ragged, offsets_of
from structlat.search.chain import END, START, ChainMarginals, Transitions, padded, padded_width

Result = TypeVar("Result")
Unchecked = Any  # what a caller passed: an array, a tensor or nested lists


def from_tensor(values: Unchecked) -> Unchecked:
    """Convert a tensor to an array, with half precision as float32. Leave anything else alone."""
    if not hasattr(values, "detach"):
        return values
    if values.element_size() < 4 and values.is_floating_point():
        values = values.detach().float()
    return values.numpy(force=True)


def _as_floats(values: Unchecked, name: str, shape: tuple[int | None, ...]) -> Floats:
    try:
        array = np.asarray(from_tensor(values))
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
    return array


def _bad_score_error(name: str) -> StructlatError:
    return StructlatError(f"{name} must not hold NaN, +inf, or numbers above 1e30")


def read_scores(values: Unchecked, name: str, shape: tuple[int | None, ...]) -> Floats:
    """Return checked scores, as float32 if they are so already and otherwise as float64."""
    array = _as_floats(values, name, shape)
    # `argmax` finds a NaN too, and on a small array takes a third of the time of `max`.
    if array.size and not array.item(array.argmax()) < LARGEST_SCORE:
        raise _bad_score_error(name)
    return array


def read_integers(values: Unchecked, name: str) -> Ints:
    try:
        array = np.asarray(from_tensor(values))
    except (ValueError, TypeError):
        array = np.array(None)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise StructlatError(f"{name} must be a list of whole numbers, not {values!r:.60}")
    return array.astype(np.int64, copy=False)


def find_repeats(strings: Ragged) -> Bools:
    """Return whether each label is the same as the one before it in its string."""
    is_repeat = np.zeros(len(strings.values) + 1, bool)
    is_repeat[1:-1] = strings.values[1:] == strings.values[:-1]
    is_repeat[strings.offsets] = False
    return is_repeat[:-1]


def _is_batch(scores: Unchecked, name: str) -> bool:
    if hasattr(scores, "ndim"):
        return scores.ndim == 3
    if not isinstance(scores, list | tuple):
        raise StructlatError(f"{name} must be an array (steps, labels), or a list of them")
    first = from_tensor(scores[0]) if scores else []
    return np.ndim(first) != 1 or not len(first)


class Steps:
    """One sequence or a batch, as `rows` of scores end to end, and their `spans`.

    Steps past `lengths`, those where `mask` is false, and those whose `tags` are IGNORE_INDEX are
    left out, and their scores are not read.
    """

    def __init__(
        self,
        scores: Unchecked,
        name: str,
        labels: int | None = None,
        *,
        lengths: Unchecked = None,
        mask: Unchecked = None,
        tags: Unchecked = None,
        item: str = "sequence",
    ) -> None:
        scores, self._item = from_tensor(scores), item
        self.batched = _is_batch(scores, name)
        if self.batched and hasattr(scores, "ndim"):
            given = _as_floats(scores, name, (None, None, labels))
            self._sizes = [given.shape[1]] * len(given)
        else:
            given = self._concatenate(scores if self.batched else [scores], name, labels)
        self.size, self.labels = len(self._sizes), given.shape[-1]
        self._offsets = self._given_offsets = [0, *accumulate(self._sizes)]
        self.kept = self._find_kept_steps(lengths, mask, tags)
        if self.kept is None:
            self.rows = np.ascontiguousarray(given).reshape(self._offsets[-1], self.labels)
        else:
            self.rows = np.ascontiguousarray(given[self.kept.reshape(given.shape[:-1])])
            self._offsets = np.flatnonzero(self.kept).searchsorted(self._offsets).tolist()
        self.spans = np.array(self._offsets, np.int64)
        place = int(self.rows.argmax()) if self.rows.size else None  # or that of a NaN
        self.largest = -np.inf if place is None else self.rows.item(place)
        if place is not None and not self.largest < LARGEST_SCORE:
            raise _bad_score_error(self.name_part(name, self.sequence_at(place // self.labels)))

    def _concatenate(self, sequences: Sequence[Unchecked], name: str, labels: int | None) -> Floats:
        rows = []
        for index, sequence in enumerate(sequences):
            rows.append(_as_floats(sequence, self.name_part(name, index), (None, labels)))
            labels = rows[-1].shape[1] or None
        self._sizes = list(map(len, rows))
        if len(rows) == 1:
            return rows[0]
        return np.concatenate([row for row in rows if len(row)] or [np.zeros((0, labels or 0))])

    def _find_kept_steps(
        self, lengths: Unchecked, mask: Unchecked, tags: Unchecked
    ) -> Bools | None:
        offsets, sizes = self._given_offsets, self._sizes
        lengths = sizes if lengths is None else self.read_lengths(lengths, "lengths", sizes)
        if lengths == sizes and mask is None and tags is None:
            return None
        kept = np.ones(offsets[-1], bool)
        for index, length in enumerate(lengths if lengths != sizes else []):
            kept[offsets[index] + length : offsets[index + 1]] = False
        if mask is not None and self._is_table(mask := self.read_items(mask, "mask"), "biuf"):
            kept &= np.ravel(mask) != 0
        elif mask is not None:
            for index, flags in enumerate(mask):
                flags = _as_floats(flags, self.name_part("the mask", index), (sizes[index],))
                kept[offsets[index] : offsets[index + 1]] &= flags != 0
        if tags is not None and self._is_table(
            tags := self.read_items(tags, "the reference"), "iu"
        ):
            kept &= np.ravel(tags) != IGNORE_INDEX
        elif tags is not None:
            for index, row in enumerate(tags):
                row = read_integers(row, self.name_part("the reference", index))
                if len(row) == sizes[index]:
                    kept[offsets[index] : offsets[index + 1]] &= row != IGNORE_INDEX
        return None if kept.all() else kept

    def _is_table(self, values: Unchecked, kinds: str) -> bool:
        """Return whether an argument is one array with a number for each step."""
        is_array = (
            isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind in kinds
        )
        return is_array and self._sizes == [values.shape[1]] * len(values)

    def name_sequence(self, index: int) -> str:
        return f"{self._item} {index}" if self.batched else "the sequence"

    def name_part(self, what: str, index: int) -> str:
        """Return the words for a part of one sequence, such as "the mask of sequence 3"."""
        return f"{what} of {self.name_sequence(index)}" if self.batched else what

    def sequence_at(self, row: int) -> int:
        return int(self.spans.searchsorted(row, "right")) - 1

    def read_items(self, values: Unchecked, name: str) -> list[Unchecked] | Array:
        """Check and return an argument that has an item for each sequence."""
        items = from_tensor(values) if self.batched else [values]
        try:
            items = items if isinstance(items, np.ndarray) and items.ndim else list(items)
        except TypeError:
            raise StructlatError(f"{name} must have an item for each {self._item}") from None
        if len(items) != self.size:
            raise StructlatError(f"the batch has {self.size} items, but {name} has {len(items)}")
        return items

    def read_lengths(self, values: Unchecked, name: str, limits: Sequence[int]) -> list[int]:
        """Check and return an argument that has a length for each sequence."""
        counts = values
        if type(values) is not list or {*map(type, values)} != {int}:
            counts = read_integers(np.asarray(from_tensor(values)).ravel(), name).tolist()
        if len(counts) != self.size:
            raise StructlatError(f"the batch has {self.size} items, but {name} has {len(counts)}")
        for index, (count, limit) in enumerate(zip(counts, limits, strict=True)):
            if not 0 <= count <= limit:
                where = self.name_sequence(index)
                raise StructlatError(f"{name} gives {where} the length {count}, but it has {limit}")
        return counts

    def at_kept_steps(self, values: Array, index: int) -> Array:
        """Return the rows of a sequence's kept steps, unless the array has only those already."""
        if self.kept is None:
            return values
        kept = self.kept[self._given_offsets[index] : self._given_offsets[index + 1]]
        if len(values) == np.count_nonzero(kept) or kept[len(values) :].any():
            return values
        return values[: len(kept)][kept[: len(values)]]

    def read_references(
        self, values: Unchecked, name: str, stepwise: bool, lengths: Unchecked = None
    ) -> Ragged:
        """Return each sequence's labels but IGNORE_INDEX; if `stepwise`, only at kept steps."""
        items = self.read_items(values, name)
        labels: Ints
        offsets: Ints
        if stepwise and self._is_table(items, "iu"):
            labels = np.ravel(items).astype(np.int64, copy=False)
            labels, offsets = labels if self.kept is None else labels[self.kept], self.spans
        elif (
            not stepwise
            and type(items) is np.ndarray
            and items.ndim == 2
            and items.dtype.kind == "i"
        ):
            counts = [items.shape[1]] * self.size
            if lengths is not None:
                counts = self.read_lengths(lengths, "target_lengths", counts)
            is_kept = np.arange(items.shape[1]) < np.array(counts)[:, None]
            labels, offsets = items[is_kept].astype(np.int64), offsets_of(counts)
        else:
            rows = [read_integers(row, self.name_part(name, n)) for n, row in enumerate(items)]
            if stepwise:
                rows = [self.at_kept_steps(row, index) for index, row in enumerate(rows)]
            if lengths is not None:
                counts = self.read_lengths(lengths, "target_lengths", list(map(len, rows)))
                rows = [row[:count] for row, count in zip(rows, counts, strict=True)]
            labels = rows[0] if len(rows) == 1 else np.concatenate([self.spans[:0], *rows])
            offsets = np.array([0, *accumulate(map(len, rows))], np.int64)
        unsigned = labels.view(np.uint64)  # a negative label wraps round
        if len(labels) and unsigned.item(unsigned.argmax()) >= self.labels:
            places = np.flatnonzero(labels != IGNORE_INDEX)
            labels, offsets = labels[places], places.searchsorted(offsets)
            for place in np.flatnonzero(labels.view(np.uint64) >= self.labels)[:1]:
                where = self.name_part(name, offsets.searchsorted(place, "right") - 1)
                raise StructlatError(
                    f"{where} must hold labels from 0 to {self.labels - 1}, not {labels[place]}"
                )
        return Ragged(labels.astype(np.int32), offsets)

    def check_one_for_each_step(self, references: Ragged, name: str) -> None:
        for index in np.flatnonzero(references.lengths != np.diff(self.spans))[:1]:
            raise StructlatError(f"{self.name_part(name, index)} must have one label for each step")

    def split(self, by_step: Array) -> list[Array]:
        """Return views of each sequence's rows."""
        return [by_step[first:last] for first, last in pairwise(self._offsets)]

    def check_paths(self, scores: Sequence[float] | Floats) -> None:
        for index, score in enumerate(scores):
            if not score > -np.inf:
                raise StructlatError(f"{self.name_sequence(index)} has no legal path")

    def collect_results(
        self, scores: Sequence[float] | Floats, make: Callable[[int], Result]
    ) -> Result | list[Result]:
        """Check that each sequence has a path, and return its result, or a list for a batch."""
        self.check_paths(scores)
        return [make(index) for index in range(len(scores))] if self.batched else make(0)


class ChainScores(Steps):
    """A caller's scores for a linear chain, with the `emission` and `transitions` to search."""

    def __init__(
        self,
        emissions: Unchecked,
        transitions: Unchecked,
        start: Unchecked = None,
        end: Unchecked = None,
        allowed: Unchecked = None,
        **selection: Unchecked,
    ) -> None:
        if transitions is not None:
            transitions = read_scores(transitions, "transitions", (None, None))
            if not 0 < len(transitions) == transitions.shape[1]:
                raise StructlatError(f"transitions must be square, not {transitions.shape}")
        labels = None if transitions is None else len(transitions)
        super().__init__(emissions, "emissions", labels, **selection)
        if not self.rows.size:
            self.labels = self.labels or 1
            self.rows = self.rows.reshape(-1, self.labels)
        labels = self.labels
        if labels > MAX_STATES:
            check_count("the number of labels", labels, 1, MAX_STATES)
        check_cells(len(self.rows) * padded_width(labels), "steps times labels")
        if allowed is not None:
            self.rows = np.where(self._read_allowed(allowed), self.rows, -np.inf)
        self.scores = np.zeros((labels + 2, labels), self.rows.dtype)  # as `Transitions` takes them
        if transitions is not None:
            self.scores[:labels] = transitions
        if start is not None:
            self.scores[START] = read_scores(start, "start", (labels,))
        if end is not None:
            self.scores[END] = read_scores(end, "end", (labels,))

    def _read_allowed(self, allowed: Unchecked) -> Bools:
        flags = np.empty(self.rows.shape, bool)
        pairs = zip(self.split(flags), self.read_items(allowed, "allowed"), strict=True)
        for index, (rows, given) in enumerate(pairs):
            name = self.name_part("allowed", index)
            given = self.at_kept_steps(_as_floats(given, name, (None, self.labels)), index)
            rows[:] = read_scores(given, name, rows.shape) != 0
        return flags

    @cached_property
    def emission(self) -> Floats:
        return padded(self.rows)

    @cached_property
    def transitions(self) -> Transitions:
        return Transitions(self.scores)

    def marginals(self, transitions: bool = False) -> ChainMarginals:
        found = self.transitions.marginals(self.emission, self.spans, transitions)
        self.check_paths(found.log_totals.tolist())
        for row in np.flatnonzero(np.isnan(found.states[:, 0]))[:1]:
            raise StructlatError(
                f"every likely path of {self.name_sequence(self.sequence_at(row))} has a score of "
                "more than 1e9 in size, at which probabilities are lost in rounding. Use -inf to "
                "forbid, and leave some path allowed"
            )
        return found
