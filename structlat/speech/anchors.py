"""Where a long recording's words roughly lie, by one search of the whole at a coarse scale.

A phone is one state and a step is a phone's shortest duration, which leaves a tenth of the table.
That search is exact, so no noise or untranscribed minute can make it lose its place as a beam may.
"""

from collections.abc import Callable

import numpy as np

from structlat.ragged import Array
from structlat.search.left_to_right import REACH, best_states
from structlat.speech.hmm import Hmm
from structlat.speech.readings import Script

_PAUSE_COST = 1.0  # in margins


def anchors(
    hmm: Hmm,
    script: Script,
    emission: Array,
    margin: float,
    untranscribed_costs: Array,
    on_progress: Callable[[float], object],
) -> Array | None:
    """Rows (frame, slots before it), for the frames between slots. None if the audio is too short.

    The last phone of `hmm` is noise. `untranscribed_costs` has one for each gap between slots.
    """
    noise, pooled = len(hmm.phones) - 1, 1 if hmm.skips else hmm.substates
    steps = len(emission) // pooled
    by_phone = np.zeros((steps, len(hmm.phones) + 1), np.float32)
    for offset in range(pooled):
        by_phone[:, :-1] += hmm.by_phone(emission[offset::pooled][:steps])
    by_phone = (by_phone - by_phone[:, [noise]]) / np.float32(margin)
    by_phone[:, -1] = -np.inf  # for the state that paths start in

    # The line is the start, and then for each slot a pause, untranscribed speech and its phones.
    # After the last come a pause, untranscribed speech and the end.
    columns, pauses = [noise + 1], []
    for slot in script.slots:
        pauses.append(len(columns))
        columns += [hmm.silence, noise, *(phone for word in slot[0] for phone in word[0].phones)]
    gaps = np.array([*pauses, len(columns)])
    columns += [hmm.silence, noise, hmm.silence]
    entries = np.full((REACH, len(columns)), -np.inf)
    entries[0, 1:] = 0
    entries[0, gaps] = -_PAUSE_COST
    entries[:2, gaps + 1] = -untranscribed_costs
    entries[:, gaps + 2] = 0
    states = best_states(by_phone, np.array(columns), entries, on_progress)
    if states is None:
        return None
    slot_of_step = gaps.searchsorted(states, "right") - 1
    place = states - gaps[slot_of_step]
    is_between = (place < 2) | ((place == 2) & (np.diff(states, prepend=0) > 0))
    is_between |= slot_of_step == len(script.slots)
    return np.column_stack([np.flatnonzero(is_between) * pooled, slot_of_step[is_between]])
