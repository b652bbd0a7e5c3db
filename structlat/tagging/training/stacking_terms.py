"""What the stacking stage may change in a tagger: how readily it gives each kind of label."""

from typing import NamedTuple

import numpy as np

from structlat.chunk_tags import are_chunk_tags
from structlat.learn.stack import Term
from structlat.learn.stacking import StackingPlan
from structlat.ragged import Array
from structlat.tagging import defaults
from structlat.tagging.label_states import LabelStates

_MOST_LABELS = 50  # past this, a bias for each is no longer a few weights


class Biases(NamedTuple):
    """Each is added to the transitions into some states."""

    overall: list[Term]  # for chunk tags: one for each chunk, and one for each further token
    by_kind: list[Term]  # for each type's chunks, or else for each label


def list_biases(label_states: LabelStates) -> Biases:
    label_of = label_states.label_of

    def term(arcs: Array, step: float) -> Term:
        return Term.of(step * np.broadcast_to(arcs, (len(label_of) + 1, len(label_of))).ravel())

    if not are_chunk_tags(label_states.labels):
        labels = np.array_split(np.arange(len(label_states.labels)), _MOST_LABELS)
        return Biases([], [term(np.isin(label_of, some), 0.5) for some in labels if len(some)])
    (names, types), continues = label_states.chunk_types, label_states.continues_chunk
    opens = ~continues & (types >= 0)
    by_type = [term(opens & (types == number), 0.3) for number in range(len(names))]
    return Biases([term(opens, 1.0), term(continues, 1.0)], by_type)


def plan_stacking(label_states: LabelStates) -> StackingPlan:
    """Types come in bursts, by document, so dev alone would misjudge their biases.

    How many chunks go unseen depends on how new the text is, which only dev can show.
    """
    overall, by_kind = list_biases(label_states)
    return StackingPlan(defaults.STACKING, lambda weights: overall + by_kind, terms_for_dev=overall)
