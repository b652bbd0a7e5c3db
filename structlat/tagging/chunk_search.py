"""Counting missed and spurious chunks, and the exact search with a cost on each.

Tags are read by conlleval's rule. Where a reference leaves labels open, a chunk is spurious only
if no way of filling them in has it, and a chunk is missed only where every way opens one.
That is tested token by token, which is a little more lenient for a set such as {B-X, E-X}.
"""

from collections.abc import Sequence

import numpy as np

from structlat.chunk_tags import role_and_type
from structlat.kernels import chunks as kernels
from structlat.kernels.chunks import TRACKS, Arcs, ReferenceChunks
from structlat.ragged import Bools, Floats, Ints, Ragged
from structlat.search.chain import END
from structlat.tagging.label_states import LabelStates
from structlat.tagging.partial_labels import Reference, allowed_by


class ChunkSearch:
    """Searches a model's states, against references that are numbered as `references` is."""

    def __init__(self, label_states: LabelStates, references: Sequence[Reference]) -> None:
        allowed = [allowed_by(reference, label_states.labels) for reference in references]
        tags = list(dict.fromkeys([*label_states.labels, *(t for row in allowed for t in row)]))
        roles = np.array([role_and_type(str(tag))[0] for tag in tags])
        names = [role_and_type(str(tag))[1] for tag in tags]
        type_of = np.where(roles == "O", 0, np.unique(names, return_inverse=True)[1] + 1)
        # A tag continues the chunk of the one before if that stays open, and it joins.
        stays_open, joins = np.isin(roles, ["B", "I"]), np.isin(roles, ["I", "E"])

        self._label_states = label_states
        self._types, self._continues = type_of[label_states.label_of], label_states.continues_chunk

        # Each table below is (references + 1, types). The last row is the edge of a sentence.
        may_be = np.array([[tag in row for tag in tags] for row in [*allowed, ()]])
        is_of_type = (type_of[:, None] == np.arange(type_of.max() + 1)) & (type_of[:, None] > 0)

        def may(condition: Bools) -> Bools:
            return may_be @ (is_of_type & condition[:, None])

        def must(condition: Bools) -> Bools:
            return may(condition) & ~(may_be @ ~(is_of_type & condition[:, None]))

        self._may_stay_open, self._must_stay_open = may(stays_open), must(stays_open)
        self._may_join, self._must_join = may(joins), must(joins)
        self._may_begin, self._may_end = may(~joins), may(~stays_open)
        self._may_be_outside = may_be @ (type_of == 0)

    def reference_chunks(self, gold: Ragged) -> ReferenceChunks:
        here, sentence = gold.values, gold.row_indices()
        before = np.where(np.diff(sentence, prepend=-1) == 0, np.roll(here, 1), -1)
        after = np.where(np.diff(sentence, append=-1) == 0, np.roll(here, -1), -1)
        may_join, may_stay_open = self._may_join[here], self._may_stay_open[here]
        may_continue = may_join & self._may_stay_open[before]
        return ReferenceChunks(
            may_open=self._may_begin[here] | (may_join & ~self._must_stay_open[before]),
            may_continue=may_continue,
            may_close=self._may_end[here] | (may_stay_open & ~self._must_join[after]),
            must_open=~self._may_be_outside[here] & ~may_continue.any(1),
        )

    def judge(self, path: Ints, spans: Ints, reference: ReferenceChunks) -> tuple[Ints, Bools]:
        """Return the chunks of `LabelStates.chunks_in`, and whether each is right."""
        chunks, types = self._label_states.chunks_in(path, spans), self._types[path]
        firsts, lasts = chunks[:, 0], chunks[:, 1] - 1
        faults = np.cumsum(~reference.may_continue[np.arange(len(path)), types])
        return chunks, (
            reference.may_open[firsts, types[firsts]]
            & reference.may_close[lasts, types[lasts]]
            & (faults[lasts] == faults[firsts])
        )

    def count(self, path: Ints, spans: Ints, reference: ReferenceChunks) -> tuple[Ints, Ints, Ints]:
        """Return each sentence's numbers of found, missed and spurious chunks."""
        chunks, is_right = self.judge(path, spans, reference)
        firsts, size = chunks[:, 0], len(spans) - 1
        sentence = spans.searchsorted(firsts, "right") - 1
        found = np.bincount(sentence[is_right & reference.must_open[firsts]], minlength=size)
        marked = Ragged(reference.must_open, spans).sums().astype(np.int64)
        spurious = np.bincount(sentence[~is_right], minlength=size)
        return found, marked - found, spurious

    def best(
        self,
        emission: Floats,
        spans: Ints,
        transitions: Floats,
        reference: ReferenceChunks,
        missed: float,
        spurious: float,
    ) -> tuple[Ints, Floats]:
        """Return the state at each step, and each sentence's score with the two costs added."""
        states, entering = len(self._types), transitions[:END]  # with the row for the start

        def arcs(chosen: Bools) -> Arcs:
            source, target = np.divmod(np.flatnonzero(chosen & (entering > -np.inf)), states)
            return Arcs(source, target, entering[source, target])

        path, objectives = np.zeros(len(emission), np.int32), np.empty(len(spans) - 1)
        kernels.best_with_chunk_costs(
            emission,
            spans,
            arcs(~self._continues),
            arcs(self._continues),
            transitions[END],
            self._types,
            reference,
            float(missed),
            float(spurious),
            np.empty((3, TRACKS * states)),
            np.zeros((np.diff(spans).max(initial=0) + 1, TRACKS * states), np.int32),
            path,
            objectives,
        )
        return path, objectives
