"""Where a long recording's words roughly lie, by one search of the whole at a coarse scale.

A phone is one state and a step is a phone's shortest duration, which leaves a tenth of the table.
That search is exact, so no noise or untranscribed minute can make it lose its place as a beam may.
"""

from collections.abc import Callable, Sequence

import numpy as np

from structlat.ragged import Floats, Ints
from structlat.search.left_to_right import REACH, best_states
from structlat.speech.acoustic.hmm import Hmm

_PAUSE_COST = 1.0  # in margins


def locate_tokens(
    hmm: Hmm,
    tokens: Sequence[Sequence[int]],
    emission: Floats,
    margin: float,
    untranscribed_costs: Floats,
    on_progress: Callable[[float], object],
) -> Ints | None:
    """Return a row (frame, tokens before it) for each frame that lies between tokens.

    `tokens` has the phones of each token, and `untranscribed_costs` a cost for each gap. The last
    phone of `hmm` is noise. If the audio is too short, the result is None.
    """
    noise, pooled = len(hmm.phones) - 1, hmm.fewest_frames
    steps = len(emission) // pooled
    by_phone = np.zeros((steps, len(hmm.phones) + 1), np.float32)
    for offset in range(pooled):
        by_phone[:, :-1] += hmm.by_phone(emission[offset::pooled][:steps])
    by_phone = (by_phone - by_phone[:, [noise]]) / np.float32(margin)
    by_phone[:, -1] = -np.inf  # for the state that paths start in

    # The line is the start, and then for each token a pause, untranscribed speech and its phones.
    # After the last come a pause, untranscribed speech and the end.
    columns, pauses = [noise + 1], []
    for phones in tokens:
        pauses.append(len(columns))
        columns += [hmm.silence, noise, *phones]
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
    token_of_step = gaps.searchsorted(states, "right") - 1
    place = states - gaps[token_of_step]
    is_between = (place < 2) | ((place == 2) & (np.diff(states, prepend=0) > 0))
    is_between |= token_of_step == len(tokens)
    return np.column_stack([np.flatnonzero(is_between) * pooled, token_of_step[is_between]])
