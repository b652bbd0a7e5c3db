"""The exact best set of spans, when only some pairs of them may overlap."""

from collections.abc import Callable, Sequence

Interval = tuple[int, int]  # a start, and an end that is just past it
_Chosen = tuple[int, "_Chosen"] | None


def best_compatible(
    spans: Sequence[Interval], gains: Sequence[float], may_overlap: Callable[[int, int], bool]
) -> list[int]:
    """Return the indices of the spans whose gains have the highest sum.

    `spans` must be in order of their starts. `may_overlap(earlier, later)` is asked only of spans
    that do overlap. A sweep from the left keeps the best choice for each set of chosen spans that
    is still open, so the time is exponential only in the number that cover one place.
    """
    # A choice is its sum, and a linked list of its spans from the last back.
    best: dict[tuple[int, ...], tuple[float, _Chosen]] = {(): (0.0, None)}
    for index, ((start, _), gain) in enumerate(zip(spans, gains, strict=True)):
        extended: dict[tuple[int, ...], tuple[float, _Chosen]] = {}
        for before, (total, chosen) in best.items():
            still_open = tuple(other for other in before if spans[other][1] > start)
            choices = [(still_open, total, chosen)]
            if gain > 0 and all(may_overlap(other, index) for other in still_open):
                choices.append(((*still_open, index), total + gain, (index, chosen)))
            for state, value, linked in choices:
                if state not in extended or value > extended[state][0]:
                    extended[state] = value, linked
        best = extended
    indices, (_, chosen) = [], max(best.values(), key=lambda choice: choice[0])
    while chosen:
        index, chosen = chosen
        indices.append(index)
    return indices[::-1]
