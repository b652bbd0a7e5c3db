"""A chain's states: each label, split by whether it ends its chunk and into latent sub-states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from structlat.errors import StructlatError
from structlat.limits import MOST_STATES
from structlat.metrics.chunks import can_follow, parts_of
from structlat.ragged import Array, Ragged


@dataclass(frozen=True)
class LabelStates:
    labels: list[Any]
    scheme: str | None = None
    chunk_ends: bool = False  # learn IOB2 tags as BIOES
    substates: int = 1

    def __post_init__(self) -> None:
        if (
            not 0 < len(self.labels) * self.substates <= MOST_STATES
            or len(self.label_of) > MOST_STATES
        ):
            raise StructlatError(
                f"{len(self.labels):,} labels with {self.substates} sub-states each are outside "
                f"the limit of {MOST_STATES:,} states. Is the label in the last column?"
            )

    def settings(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("labels", "scheme", "chunk_ends", "substates")
        }

    @cached_property
    def _kinds(self) -> list[tuple[Any, bool]]:
        """(label, ends its chunk), for each run of sub-states."""
        return [
            (label, ends)
            for label in self.labels
            for ends in ([False, True] if self.chunk_ends and label != "O" else [False])
        ]

    @cached_property
    def numbers(self) -> dict[Any, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def label_of(self) -> Array:
        return np.repeat([self.numbers[label] for label, _ in self._kinds], self.substates)

    @cached_property
    def names(self) -> list[str]:
        return [
            f"{label}{' (last)' * ends}{f' #{sub + 1}' * (self.substates > 1)}"
            for label, ends in self._kinds
            for sub in range(self.substates)
        ]

    @cached_property
    def barriers(self) -> Array:
        """(states + 2, states), as `Links` takes them: -inf for what the scheme forbids, else 0."""
        if self.scheme is None:
            return np.zeros((len(self.label_of) + 2, len(self.label_of)), np.float32)
        scheme = "bioes" if self.chunk_ends else self.scheme
        tags = [
            {"B": "S", "I": "E"}[tag[0]] + tag[1:] if ends else tag for tag, ends in self._kinds
        ]
        legal = np.array([[can_follow(scheme, a, b) for b in [*tags, "O"]] for a in [*tags, "O"]])
        kind = np.arange(len(tags)).repeat(self.substates)
        rows = np.vstack([legal[np.ix_(np.append(kind, -1), kind)], legal[kind, -1]])
        return np.where(rows, 0, -np.inf).astype(np.float32)

    def encode(self, sentences: Sequence[Sequence[Any]]) -> Ragged:
        """Label numbers; an unknown label gets the number after the last."""
        number, unknown = self.numbers.get, len(self.labels)
        return Ragged.of([number(label, unknown) for label in labels] for labels in sentences)

    def first_states(self, gold: Ragged) -> Array:
        """The first sub-state that fits each gold label."""
        states = self.label_of.searchsorted(gold.values)
        if self.chunk_ends:
            roles = np.array([parts_of(label)[0] for label in self.labels])[gold.values]
            goes_on = np.roll(roles == "I", -1)
            goes_on[gold.offsets[1:] - 1] = False
            states += self.substates * ((roles != "O") & ~goes_on)
        return states

    def positions_of(self, other: "LabelStates") -> Array:
        """Where the states of a space with fewer labels lie in this one."""
        place = {kind: index for index, kind in enumerate(self._kinds)}
        firsts = np.array([place[kind] for kind in other._kinds]) * self.substates
        return (firsts[:, None] + np.arange(self.substates)).ravel()
