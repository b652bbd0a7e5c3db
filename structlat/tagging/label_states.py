"""A chain's states: each label, split by whether it ends its chunk and into latent sub-states."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from structlat.chunk_tags import can_follow, chunks_of, role_and_type
from structlat.errors import StructlatError, warn
from structlat.limits import MAX_STATES
from structlat.ragged import Array, Ragged

Label = str | int | float


@dataclass(frozen=True)
class LabelStates:
    labels: list[Label]
    scheme: str | None = None
    chunk_ends: bool = False  # learn IOB2 tags as BIOES
    substates: int = 1

    def __post_init__(self) -> None:
        if (
            not 0 < len(self.labels) * self.substates <= MAX_STATES
            or len(self.label_of) > MAX_STATES
        ):
            raise StructlatError(
                f"{len(self.labels):,} labels with {self.substates} sub-states each are outside "
                f"the limit of {MAX_STATES:,} states. Is the label in the last column?"
            )

    def settings(self) -> dict[str, object]:
        return {
            name: getattr(self, name) for name in ("labels", "scheme", "chunk_ends", "substates")
        }

    @cached_property
    def _kinds(self) -> list[tuple[Label, bool]]:
        """(label, ends its chunk), for each run of sub-states."""
        return [
            (label, ends)
            for label in self.labels
            for ends in ([False, True] if self.chunk_ends and label != "O" else [False])
        ]

    @cached_property
    def numbers(self) -> dict[Label, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def label_of(self) -> Array:
        """The number of each state's label."""
        return np.repeat([self.numbers[label] for label, _ in self._kinds], self.substates)

    @cached_property
    def names(self) -> list[str]:
        suffixes = [f" #{n + 1}" for n in range(self.substates)] if self.substates > 1 else [""]
        return [
            f"{label} (last){suffix}" if ends else f"{label}{suffix}"
            for label, ends in self._kinds
            for suffix in suffixes
        ]

    @cached_property
    def constraints(self) -> Array:
        """(states + 2, states), as `Transitions` takes them: -inf where the scheme forbids."""
        if self.scheme is None:
            return np.zeros((len(self.label_of) + 2, len(self.label_of)), np.float32)
        scheme = "bioes" if self.chunk_ends else self.scheme
        tags = [_as_chunk_end(str(tag)) if ends else str(tag) for tag, ends in self._kinds]
        legal = np.array([[can_follow(scheme, a, b) for b in [*tags, "O"]] for a in [*tags, "O"]])
        kind = np.arange(len(tags)).repeat(self.substates)
        rows = np.vstack([legal[np.ix_(np.append(kind, -1), kind)], legal[kind, -1]])
        return np.where(rows, 0, -np.inf).astype(np.float32)

    def unknown_in(self, sentences: Sequence[Sequence[Label]]) -> tuple[Label, ...]:
        return tuple(x for x in dict.fromkeys(chain(*sentences)) if x not in self.numbers)

    def encode(self, sentences: Sequence[Sequence[Label]], unknown: Sequence[Label] = ()) -> Ragged:
        """Label numbers. Those of the `unknown` labels follow the last."""
        numbers = self.numbers | {label: n for n, label in enumerate(unknown, len(self.labels))}
        return Ragged.of([numbers[label] for label in labels] for labels in sentences)

    def first_states(self, gold: Ragged) -> Array:
        """The first sub-state that fits each gold label."""
        states = self.label_of.searchsorted(gold.values)
        if self.chunk_ends:
            roles = np.array([role_and_type(str(label))[0] for label in self.labels])[gold.values]
            goes_on = np.roll(roles == "I", -1)
            goes_on[gold.offsets[1:] - 1] = False
            states += self.substates * ((roles != "O") & ~goes_on)
        return states

    def positions_of(self, other: "LabelStates") -> Array:
        """Where the states of a model with fewer labels lie among these."""
        place = {kind: index for index, kind in enumerate(self._kinds)}
        firsts = np.array([place[kind] for kind in other._kinds]) * self.substates
        return (firsts[:, None] + np.arange(self.substates)).ravel()


def _as_chunk_end(tag: str) -> str:
    return {"B": "S", "I": "E"}[tag[0]] + tag[1:]


def sorted_labels(labels: set[Any]) -> list[Label]:
    if not (all(isinstance(x, str) for x in labels) or all(isinstance(x, Number) for x in labels)):
        raise StructlatError("labels must be all strings or all numbers")
    return sorted(label.item() if isinstance(label, np.generic) else label for label in labels)


def mended(sentences: Iterable[list[Any]], scheme: str, tag_set: set[Any]) -> Iterator[list[str]]:
    """Rewrite each ill-formed sentence so that it has the chunks that conlleval reads in it."""
    is_legal = cache(partial(can_follow, scheme))
    # New tags are spelled as the corpus spells its own: BIOES, BILOU or BMES, with - or _.
    roles = {tag[0] for tag in tag_set}
    inside = "M" if "M" in roles else "I"
    last = "L" if "L" in roles else "E"
    single = "U" if "U" in roles else "S"
    joiner = next((tag[1] for tag in sorted(tag_set) if len(tag) > 1), "-")
    faults = first_fault = 0
    for number, given in enumerate(sentences, 1):
        if all(map(is_legal, ["O", *given], [*given, "O"])):
            yield given
            continue
        faults += 1
        first_fault = first_fault or number
        tags, chunks = ["O"] * len(given), chunks_of(given)
        starts = {(kind, start) for kind, start, _ in chunks}
        ends = {(kind, end) for kind, _, end in chunks}
        for kind, start, end in chunks:
            marks = [inside] * (end - start)
            if scheme in ("iob2", "bioes") or (scheme == "iob1" and (kind, start) in ends):
                marks[0] = "B"
            if scheme in ("ioe2", "bioes") or (scheme == "ioe1" and (kind, end) in starts):
                marks[-1] = single if marks[-1] == "B" else last
            tags[start:end] = [f"{mark}{joiner}{kind}" if kind else mark for mark in marks]
        yield tags
    if faults:
        warn(
            f"mended ill-formed {scheme.upper()} tags in {faults} of the sentences, first in "
            f"sentence {first_fault}; to learn them as they are, set the scheme to none"
        )


def without_strays(sentences: Iterable[list[Any]], strays: set[str]) -> Iterator[list[Any]]:
    """The sentences with O for each of these labels, which a warning names."""
    named: set[str] = set()
    for number, given in enumerate(sentences, 1):
        if strays.isdisjoint(given):
            yield given
            continue
        for label in sorted(strays.intersection(given) - named):
            named.add(label)
            warn(
                f"took the label {label!r}, first in sentence {number}, as O, since it is not a "
                "chunk tag; to learn it, set the scheme to none"
            )
        yield ["O" if label in strays else label for label in given]
