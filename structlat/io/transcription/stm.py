"""NIST's STM and CTM files, of timed segments and of timed words."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from structlat.errors import InputError
from structlat.io.text import NumberedLine
from structlat.ragged import Seconds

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


class StmSegment(NamedTuple):
    start: Seconds
    end: Seconds
    speaker: str
    id: str
    text: str
    line: int

    @property
    def is_scored(self) -> bool:
        return _IGNORED not in self.text.lower()


class CtmWord(NamedTuple):
    start: float
    middle: float
    word: str
    line: int
    recording: str  # in its own case


def timed_formats(names: list[str], files: list[list[str]]) -> list[str | None]:
    """Tell from its name or its lines whether each file is "stm", "ctm" or neither."""
    formats = list(map(_timed_format, names, files))
    if len(files) > 1 and not formats[0] and _all_match(STM_LINE, files[0]):
        # Whole seconds might be spoken numbers, so the hypothesis has to look timed as well.
        has_words = _all_match(CTM_LINE, files[-1]) and not _all_match(STM_LINE, files[-1])
        formats[0] = "stm" if formats[-1] or has_words else None
    if formats[0] == "stm":
        return [format or "ctm" for format in formats]
    return formats


def _all_match(pattern: re.Pattern[str], lines: list[str]) -> bool:
    return bool(lines) and all(map(pattern.fullmatch, lines))


def _timed_format(name: str, lines: list[str]) -> str | None:
    if (suffix := name.lower().removesuffix(".gz")[-4:]) in (".stm", ".ctm"):
        return suffix[1:]

    def has_decimals(column: int) -> bool:
        return any("." in line.split()[column] for line in lines)

    # A lexicon's probabilities start in the second column, which here names a channel.
    if _all_match(CTM_LINE, lines) and has_decimals(2) and not has_decimals(1):
        return "ctm"
    if _all_match(STM_LINE, lines) and (has_decimals(3) or has_decimals(4)) and not has_decimals(1):
        return "stm"
    return None


def _matches(
    name: str, lines: Iterable[NumberedLine], pattern: re.Pattern[str], expected: str
) -> Iterator[tuple[int, re.Match[str]]]:
    for number, line in lines:
        if line.strip() and not line.lstrip().startswith(";;"):
            if not (match := pattern.fullmatch(line)):
                raise InputError(name, f"expected {expected}", number)
            yield number, match


def read_stm(name: str, lines: Iterable[NumberedLine]) -> dict[Channel, list[StmSegment]]:
    """Return each channel's segments, in the order of their starts."""
    channels: dict[Channel, list[StmSegment]] = {}
    ids = set[str]()
    expected = "STM: a recording, a channel, a speaker, a start, an end, and the words"
    for number, match in _matches(name, lines, STM_LINE, expected):
        recording, channel, speaker, start, end, text = match.groups("")
        if float(end) < float(start):
            raise InputError(name, "the segment ends before it starts", number)
        key = f"{recording}-{channel}-{start}"
        key += f"-line{number}" if key in ids else ""  # two speakers may start at once
        ids.add(key)
        segment = StmSegment(float(start), float(end), speaker, key, text, number)
        channels.setdefault((recording.lower(), channel.lower()), []).append(segment)
    return {key: sorted(segments, key=lambda s: s.start) for key, segments in channels.items()}


def read_ctm(name: str, lines: Iterable[NumberedLine]) -> dict[Channel, list[CtmWord]]:
    channels: dict[Channel, list[CtmWord]] = {}
    expected = "CTM: a recording, a channel, a start, a duration, and a word"
    for number, match in _matches(name, lines, CTM_LINE, expected):
        recording, channel, start, duration, word = match.groups()
        timed = CtmWord(float(start), float(start) + float(duration) / 2, word, number, recording)
        channels.setdefault((recording.lower(), channel.lower()), []).append(timed)
    return {key: sorted(words, key=lambda w: w.start) for key, words in channels.items()}


def ctm_utterances(name: str, lines: Iterable[NumberedLine]) -> Iterator[tuple[int, str, str]]:
    """Yield (line, id, text) for each recording, or for each channel of one that has several."""
    channels = read_ctm(name, lines)
    counts = Counter(recording for recording, _ in channels)
    for (recording, channel), words in channels.items():
        key = words[0].recording + (f"-{channel.upper()}" if counts[recording] > 1 else "")
        yield words[0].line, key, " ".join(word.word for word in words)
