"""What the stacking stage may change in a tagger: how readily it gives each kind of label."""

import numpy as np

from structlat.chunk_tags import are_chunk_tags
from structlat.learn.stack import Term
from structlat.learn.stacking import StackingPlan
from structlat.ragged import Bools
from structlat.tagging import defaults
from structlat.tagging.label_states import LabelStates

_MOST_LABELS = 50  # past this, a bias for each is no longer a few weights


def plan_stacking(label_states: LabelStates) -> StackingPlan:
    """Plan biases, each of which is added to the transitions into some states.

    Types come in bursts, by document, so dev alone would misjudge their biases. But how many
    chunks go unseen depends on how new the text is, which only dev can show.
    """
    label_of = label_states.label_of

    def bias(arcs: Bools, step: float) -> Term:
        return Term.of(step * np.broadcast_to(arcs, (len(label_of) + 1, len(label_of))).ravel())

    if are_chunk_tags(label_states.labels):
        (names, types), continues = label_states.chunk_types, label_states.continues_chunk
        opens = ~continues & (types >= 0)
        overall = [bias(opens, 1.0), bias(continues, 1.0)]  # for a chunk, and for a further token
        by_kind = [bias(opens & (types == number), 0.3) for number in range(len(names))]
    else:
        groups = np.array_split(np.arange(len(label_states.labels)), _MOST_LABELS)
        overall, by_kind = [], [bias(np.isin(label_of, some), 0.5) for some in groups if len(some)]
    return StackingPlan(defaults.STACKING, lambda weights: overall + by_kind, terms_for_dev=overall)
