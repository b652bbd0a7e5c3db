"""The words and phones whose times a person has corrected."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from structlat.io.speech.recordings import Recording
from structlat.io.transcription.textgrid import Interval, Tier
from structlat.io.transcription.transcripts import tiers_named
from structlat.ragged import Floats, Seconds

TOLERANCE = 1e-4  # seconds, within which two times are the same


class Mark(NamedTuple):
    """A marked interval. An edge that nobody vouched for is latent."""

    interval: Interval
    has_start: bool = True
    has_end: bool = True


class Corrections(NamedTuple):
    """One speaker's marks in one recording, in the order of their times."""

    words: list[Mark]
    phones: list[Mark]


def _filled(tier: Tier | None) -> list[Interval]:
    intervals = tier.intervals if tier else []
    return [i._replace(label=i.label.strip()) for i in intervals if len(i.label.split()) == 1]


def _edges(intervals: Sequence[Interval]) -> Floats:
    return np.unique([time for interval in intervals for time in interval[:2]])


def _is_among(time: Seconds, times: Floats) -> bool:
    return bool(times.searchsorted(time - TOLERANCE) < times.searchsorted(time + TOLERANCE))


def _keep_changed(
    words: list[Interval], phones: list[Interval], written: Sequence[list[Interval]]
) -> Corrections:
    """Keep the words that differ from what `align` wrote, as its tiers of confidences show.

    A word's phones count only if one of them moved. An edge that moved in the other tier is stale.
    """
    before, now = list(map(_edges, written)), [_edges(words), _edges(phones)]
    stale = np.sort(
        [t for old, new in zip(before, now, strict=True) for t in old if not _is_among(t, new)]
    )

    def has_moved(interval: Interval, tier: int) -> bool:
        return not all(_is_among(time, before[tier]) for time in interval[:2])

    def mark(interval: Interval) -> Mark:
        return Mark(interval, *(not _is_among(time, stale) for time in interval[:2]))

    found = Corrections([], [])
    groups = [(None, [phone]) for phone in phones]
    for word, own in zip(words, phones_within(words, phones), strict=True) if words else groups:
        if is_corrected := any(has_moved(phone, 1) for phone in own):
            found.phones.extend(map(mark, own))
        if word and (is_corrected or has_moved(word, 0)):
            found.words.append(mark(word))
    return found


def phones_within(words: Sequence[Interval], phones: Sequence[Interval]) -> list[list[Interval]]:
    """Return the phones whose middles are in each word."""
    middles = np.array([(phone.start + phone.end) / 2 for phone in phones])
    return [list(phones[slice(*middles.searchsorted(word[:2]))]) for word in words]


def find_corrections(recording: Recording) -> Iterator[Corrections]:
    """Yield the marks of each speaker that has any."""
    tiers = {tier.name.strip(): tier for tier in reversed(recording.tiers) if not tier.has_points}
    names: dict[str, list[str]] = {}  # of the tiers of words and of phones, by their speaker
    for place, kind in enumerate(("word", "phone")):
        for name in tiers_named(kind, list(reversed(tiers))):
            names.setdefault(re.sub(f"(?i){kind}s?$", "", name), ["", ""])[place] = name
    # The times of another tier are those of utterances, even where each is one word.
    has_other_text = any(not tiers_named("phone", [name]) for name in tiers)
    timed = zip(recording.times or (), recording.tokens or (), strict=False)
    if loose := [] if has_other_text else [Mark(Interval(*time, token)) for time, token in timed]:
        yield Corrections(loose, [])
    for own in names.values():
        words, phones = (_filled(tiers.get(name)) for name in own)
        written = [_filled(tiers.get(f"{name} confidence")) for name in own]
        found = Corrections(list(map(Mark, words)), list(map(Mark, phones)))
        if any(found := _keep_changed(words, phones, written) if any(written) else found):
            yield found
