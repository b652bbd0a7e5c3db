"""NIST's STM references and CTM hypotheses, matched by time as sclite matches them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from structlat.errors import InputError, note, warn

Lines = Iterable[tuple[int, str]]
Channel = tuple[str, str]  # a recording and one of its channels, in lower case

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
STM_LINE = re.compile(
    rf"\s*(\S+)\s+(\S+)\s+(\S+)\s+({_NUMBER})\s+({_NUMBER})(?:\s+<\S*>(?!\S))?(?:\s+(.*))?"
)
CTM_LINE = re.compile(rf"\s*(\S+)\s+(\S+)\s+({_NUMBER})\s+({_NUMBER})\s+(\S+)(?:\s+\S+){{0,3}}\s*")
# A line of CTM whose word is one of Sphinx's marks. Its times are decimals, as no words would be.
CTM_MARK_LINE = re.compile(
    r"^(\S+[ \t]+){2}(\d*\.\d+[ \t]+){2}(</?s>|<sil>)([ \t]+\S+)?$", re.I | re.M
)
_IGNORED = "ignore_time_segment_in_scoring"


class Segment(NamedTuple):
    start: float
    end: float
    speaker: str
    id: str
    text: str


class _Word(NamedTuple):
    start: float
    middle: float
    word: str
    line: int


def _matches(
    name: str, lines: Lines, pattern: re.Pattern[str], expected: str
) -> Iterator[tuple[int, re.Match[str]]]:
    for number, line in lines:
        if line.strip() and not line.lstrip().startswith(";;"):
            if not (match := pattern.fullmatch(line)):
                raise InputError(name, f"expected {expected}", number)
            yield number, match


def read_stm(name: str, lines: Lines) -> dict[Channel, list[Segment]]:
    """Each channel's segments, in the order of their starts."""
    channels: dict[Channel, list[Segment]] = {}
    expected = "STM: a recording, a channel, a speaker, a start, an end, and the words"
    for number, match in _matches(name, lines, STM_LINE, expected):
        recording, channel, speaker, start, end, text = match.groups("")
        if float(end) < float(start):
            raise InputError(name, "the segment ends before it starts", number)
        segment = Segment(float(start), float(end), speaker, f"{recording}-{channel}-{start}", text)
        channels.setdefault((recording.lower(), channel.lower()), []).append(segment)
    return {key: sorted(segments, key=lambda s: s.start) for key, segments in channels.items()}


def _read_ctm(name: str, lines: Lines) -> dict[Channel, list[_Word]]:
    channels: dict[Channel, list[_Word]] = {}
    expected = "CTM: a recording, a channel, a start, a duration, and a word"
    for number, match in _matches(name, lines, CTM_LINE, expected):
        recording, channel, start, duration, word = match.groups()
        timed = _Word(float(start), float(start) + float(duration) / 2, word, number)
        channels.setdefault((recording.lower(), channel.lower()), []).append(timed)
    return {key: sorted(words, key=lambda w: w.start) for key, words in channels.items()}


def scored_segments(channels: dict[Channel, list[Segment]]) -> list[Segment]:
    return [s for segments in channels.values() for s in segments if _IGNORED not in s.text.lower()]


def hypotheses_for(channels: dict[Channel, list[Segment]], name: str, lines: Lines) -> list[str]:
    """The words of a CTM file, for each of the `scored_segments`.

    As in sclite, a word belongs to the first segment that ends after its middle, or else to the
    last. So a word between two segments is an insertion in the later one.
    """
    words_of = _read_ctm(name, lines)
    for key in words_of.keys() - channels.keys():
        cause = f"the reference has no recording {key[0]!r} with a channel {key[1]!r}"
        raise InputError(name, cause, words_of[key][0].line)
    if silent := sorted(channels.keys() - words_of.keys()):
        warn(f"{name}: no words for {len(silent)} of the channels, such as {' '.join(silent[0])!r}")
    texts, ignored = [], 0
    for key, segments in channels.items():
        words, done = words_of.get(key, []), 0
        for segment in segments:
            first = done
            while done < len(words) and (
                words[done].middle < segment.end or segment is segments[-1]
            ):
                done += 1
            if _IGNORED in segment.text.lower():
                ignored += done - first
            else:
                texts.append(" ".join(word.word for word in words[first:done]))
    if ignored:
        note(f"{name}: {ignored:,} words lie where the reference says not to score.")
    return texts
