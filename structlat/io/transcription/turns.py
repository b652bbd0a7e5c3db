"""Turns: the stretches of a long recording that each have their own text, and perhaps a speaker."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from structlat.ragged import Seconds

TimedTokens = Sequence[tuple[str, Seconds, Seconds]]  # each with its start and its end

_PADDING = 0.25  # seconds around a subtitle
_SHORTEST_GAP = 2 * _PADDING
_LONGEST_JOINED = 20.0  # seconds

TIME_TOLERANCE = 1e-4  # seconds, by which rounded times may overlap
LATEST_TIME = 1e9  # seconds; a later time in a file is a fault


class Turn(NamedTuple):
    """One utterance interval of a recording.

    Attributes:
        start: The start, in seconds.
        end: The end, in seconds.
        text: What is said in the interval.
        speaker: The speaker's name. Only the turns of different speakers may overlap.
    """

    start: Seconds
    end: Seconds
    text: str
    speaker: str | None = None


def joined(
    turns: Iterable[Turn], gap: Seconds = -TIME_TOLERANCE, longest: Seconds = float("inf")
) -> list[Turn]:
    """Sort the turns, and join those of one speaker that are less than `gap` seconds apart.

    Turns that overlap are always joined, and others only up to `longest` seconds.
    """
    result: list[Turn] = []
    texts: list[list[str]] = []
    latest: dict[str | None, int] = {}
    for turn in sorted(turns, key=lambda turn: turn[:2]):
        if turn.speaker in latest:
            before = result[latest[turn.speaker]]
            pause, end = turn.start - before.end, max(before.end, turn.end)
            if pause < -TIME_TOLERANCE or (pause < gap and end - before.start <= longest):
                result[latest[turn.speaker]] = before._replace(end=end)
                texts[latest[turn.speaker]].append(turn.text)
                continue
            turn = turn._replace(start=max(turn.start, before.end))
        latest[turn.speaker] = len(result)
        result.append(turn)
        texts.append([turn.text])
    return [
        turn._replace(text=" ".join(own)) if len(own) > 1 else turn
        for turn, own in zip(result, texts, strict=True)
    ]


def loosen_turns(turns: Iterable[Turn]) -> list[Turn]:
    """Join and pad subtitles or a recogniser's segments, whose times often cut a word in two."""
    tight = joined(turns, _SHORTEST_GAP, _LONGEST_JOINED)
    starts = [max(turn.start - _PADDING, 0.0) for turn in tight]
    ends = [turn.end + _PADDING for turn in tight]
    latest: dict[str | None, int] = {}
    for place, turn in enumerate(tight):
        if (before := latest.get(turn.speaker)) is not None:  # they may meet, but not overlap
            middle = (tight[before].end + turn.start) / 2
            ends[before], starts[place] = min(ends[before], middle), max(starts[place], middle)
        latest[turn.speaker] = place
    return [turn._replace(start=a, end=b) for a, b, turn in zip(starts, ends, tight, strict=True)]
