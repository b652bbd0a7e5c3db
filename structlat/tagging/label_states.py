"""A chain's states: each label, split by whether it ends its chunk and into latent sub-states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from structlat.chunk_tags import can_follow, role_and_type
from structlat.errors import StructlatError
from structlat.limits import MAX_STATES
from structlat.ragged import Bools, Floats, Ints, Ragged
from structlat.tagging.partial_labels import UNKNOWN, Label, Reference, allowed_by

# Each token's number, and the references whose numbers follow those of the labels: partial labels,
# and labels that the model lacks.
EncodedLabels = tuple[Ragged, tuple[Reference, ...]]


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

    @cached_property
    def _kinds(self) -> list[tuple[Label, bool]]:
        """For each run of sub-states, its label and whether it ends its chunk."""
        return [
            (label, ends)
            for label in self.labels
            for ends in ([False, True] if self.chunk_ends and label != "O" else [False])
        ]

    @cached_property
    def numbers(self) -> dict[Label, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def label_of(self) -> Ints:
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
    def constraints(self) -> Floats:
        """Scores (states + 2, states) for `Transitions`: -inf where the scheme forbids, else 0."""
        if self.scheme is None:
            return np.zeros((len(self.label_of) + 2, len(self.label_of)), np.float32)
        scheme = "bioes" if self.chunk_ends else self.scheme
        tags = [_as_chunk_end(str(tag)) if ends else str(tag) for tag, ends in self._kinds]
        legal = np.array([[can_follow(scheme, a, b) for b in [*tags, "O"]] for a in [*tags, "O"]])
        kind = np.arange(len(tags)).repeat(self.substates)
        rows = np.vstack([legal[np.ix_(np.append(kind, -1), kind)], legal[kind, -1]])
        return np.where(rows, 0, -np.inf).astype(np.float32)

    @cached_property
    def roles(self) -> NDArray[np.str_]:
        """The role of each state's tag: B, I, E, S or O."""
        return np.array([role_and_type(str(label))[0] for label in self.labels])[self.label_of]

    @cached_property
    def continues_chunk(self) -> Bools:
        """(states + 1, states): whether a transition stays in one chunk. The last row starts."""
        stays_open, joins = np.isin(self.roles, ["B", "I"]), np.isin(self.roles, ["I", "E"])
        types = self.chunk_types[1]
        continues = (types[:, None] == types) & stays_open[:, None] & joins
        return np.vstack([continues, np.zeros(len(types), bool)])

    @cached_property
    def chunk_types(self) -> tuple[list[str], Ints]:
        """The names of the types, and the number of each state's type, or -1 outside a chunk."""
        tags = [role_and_type(str(self.labels[label])) for label in self.label_of]
        names = sorted({kind for role, kind in tags if role != "O"})
        return names, np.array([-1 if role == "O" else names.index(kind) for role, kind in tags])

    def chunks_in(self, path: Ints, spans: Ints) -> Ints:
        """Return a row (first token, one past the last, type) for each chunk of a batch's path."""
        types, continues = self.chunk_types[1][path], np.zeros(len(path) + 1, bool)
        continues[1:-1] = self.continues_chunk[path[:-1], path[1:]]
        continues[spans] = False
        starts = np.flatnonzero((types >= 0) & ~continues[:-1])
        lasts = np.flatnonzero((types >= 0) & ~continues[1:])
        return np.column_stack([starts, lasts + 1, types[starts]])

    def is_legal(self, labels: Sequence[Label]) -> bool:
        pairs = pairwise(["O", *map(str, labels), "O"])
        return self.scheme is None or all(can_follow(self.scheme, *pair) for pair in pairs)

    def number_of(self, label: Label) -> int:
        if label not in self.numbers:
            raise StructlatError(f"the model has no label {label!r}")
        return self.numbers[label]

    def encode(self, sentences: Sequence[Sequence[Reference]]) -> EncodedLabels:
        others = tuple(x for x in dict.fromkeys(chain(*sentences)) if x not in self.numbers)
        numbers = {label: number for number, label in enumerate([*self.labels, *others])}
        return Ragged.of([numbers[label] for label in labels] for labels in sentences), others

    def allowed_states(self, others: Sequence[Reference]) -> Bools:
        """Return (labels + others, states): whether each reference allows each state."""
        rows = [[label in allowed_by(x, [label]) for label in self.labels] for x in others]
        return np.vstack([np.eye(len(self.labels), dtype=bool), *rows])[:, self.label_of]

    def first_states(self, gold: Ragged) -> Ints:
        """Return each token's first sub-state, which means nothing for the other references."""
        states = self.label_of.searchsorted(gold.values)
        if self.chunk_ends:
            roles = self.roles.take(states, mode="clip")
            goes_on = np.roll(roles == "I", -1)
            goes_on[gold.offsets[1:] - 1] = False
            states += self.substates * ((roles != "O") & ~goes_on)
        return states

    def states_seen(self, labels: EncodedLabels, tokens: Ints) -> tuple[Ints, Ints]:
        """Return pairs of an index into `tokens` and a first sub-state that its label may have.

        A token of which nothing is known gives no pair.
        """
        gold, others = labels
        is_sure = gold.values < len(self.labels)
        if self.chunk_ends:
            is_sure[:-1] &= is_sure[1:]  # the next label says whether a chunk ends here
        sure, unsure = np.flatnonzero(is_sure[tokens]), np.flatnonzero(~is_sure[tokens])
        allowed = self.allowed_states(others)[:, :: self.substates]
        allowed[[x == UNKNOWN for x in [*self.labels, *others]]] = False
        states_of = Ragged.of(map(np.flatnonzero, allowed)).take(gold.values[tokens[unsure]])
        return (
            np.append(sure, unsure[states_of.row_indices()]),
            np.append(self.first_states(gold)[tokens[sure]], states_of.values * self.substates),
        )

    def positions_of(self, other: "LabelStates") -> Ints:
        """Return where the states of a model with fewer labels lie among these states."""
        place = {kind: index for index, kind in enumerate(self._kinds)}
        firsts = np.array([place[kind] for kind in other._kinds]) * self.substates
        return (firsts[:, None] + np.arange(self.substates)).ravel()


def _as_chunk_end(tag: str) -> str:
    return {"B": "S", "I": "E"}[tag[0]] + tag[1:]
