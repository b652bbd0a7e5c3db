"""The turns of SubRip, WebVTT and SubViewer subtitles."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from structlat.errors import InputError
from structlat.io.text import NumberedLine, PathLike
from structlat.io.transcription.turns import LATEST_TIME, Turn
from structlat.ragged import Seconds

_CLOCK = r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)"
_SUBVIEWER_CLOCK = r"(\d+):(\d\d):(\d\d\.\d+)"
_CUE_TIMES = (
    re.compile(rf"\s*{_CLOCK}\s*-->\s*{_CLOCK}(?:\s.*)?()", re.A),
    re.compile(rf"\[{_CLOCK} --> {_CLOCK}\](.*)", re.A),  # as Whisper prints its progress
    re.compile(rf"{_SUBVIEWER_CLOCK},{_SUBVIEWER_CLOCK}()", re.A),
)
_HEADER_LINES = 10  # that may come before the first cue of a file that is not named as subtitles
_NOT_A_CUE = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)(\s|$)")
# No part of a tag may hold the mark that opens one, which keeps these searches linear.
_VOICE = re.compile(r"<v(?:\.[^\s<>]+)?\s([^<>]+)>")
_STYLE = re.compile(r"</?(?:[ibuvc]|font|lang|ruby|rt)\b[^<>]*>|<[\d:.]+>|\{\\[^{}]*\}", re.I)
_HIGHLIGHT = re.compile(r"<(?:u|b|font)\b", re.I)
_ENTITY = re.compile(r"&#?\w{1,32};?")
_WHISPERX_SPEAKER = re.compile(r"\s*\[([^\[\]]{1,40})\]:(?:\s|$)")
_TOUCHING = 0.05  # seconds between cues that follow each other on the screen
_MOST_ROLLING_LINES = 4


@dataclass
class _Cue:
    line: int
    start: Seconds
    end: Seconds
    lines: list[str] = field(default_factory=list)


def _seconds(hours: str | None, minutes: str, seconds: str) -> float:
    return 3600 * float(hours or 0) + 60 * float(minutes) + float(seconds.replace(",", "."))


def _cue_times(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(line) for pattern in _CUE_TIMES)), None)


def look_like_subtitles(lines: Sequence[NumberedLine]) -> bool:
    return any(_cue_times(line) for _, line in lines[:_HEADER_LINES])


def split_speaker(line: str) -> tuple[str | None, str]:
    """Part WhisperX's `[SPEAKER_00]: text` into the speaker, if there is one, and the text."""
    label = _WHISPERX_SPEAKER.match(line)
    return (label[1], line[label.end() :]) if label else (None, line)


def read_subtitles(path: PathLike, lines: Sequence[NumberedLine]) -> tuple[list[Turn], list[str]]:
    """Return the turns of a file's non-blank lines, and a name for each thing that is not used."""
    cues, unused = _cues(path, lines)
    cues = _without_highlights([cue for cue in cues if cue.lines])
    for cue in cues:
        if not cue.start <= cue.end:
            raise InputError(path, "the subtitle ends before it starts", cue.line)
    speakers = []
    for cue in cues:
        voices = [voice.strip() for line in cue.lines for voice in _VOICE.findall(line)]
        speaker, cue.lines[0] = split_speaker(cue.lines[0])
        voices = [speaker] if speaker else voices
        if len(set(voices)) > 1:
            unused.append("the second speaker's name in a subtitle")
        speakers.append(voices[0] if voices else None)
        cue.lines = list(filter(None, map(_plain, cue.lines)))
    texts = zip(cues, _new_words(cues), speakers, strict=True)
    return [Turn(cue.start, cue.end, text, speaker) for cue, text, speaker in texts], unused


def _plain(line: str) -> str:
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _STYLE.sub("", line))
    return " ".join(text.split())


def _cues(path: PathLike, lines: Sequence[NumberedLine]) -> tuple[list[_Cue], list[str]]:
    """Return the cues, and what is not used. A cue's text runs to the next line of times."""
    if len(lines) > 2 and all(b - a > 1 for (a, _), (b, _) in pairwise(lines)):
        places = [number // 2 for number, _ in lines]  # each line ends twice, as in CR CR LF
    else:
        places = [number for number, _ in lines]
    follows_blank = [b - a > 1 for a, b in pairwise([-1, *places])]
    is_webvtt = bool(lines) and lines[0][1].startswith("WEBVTT")
    header = _Cue(0, 0, 0)
    cues, in_remark, has_ids = [header], False, False
    for index, (number, line) in enumerate(lines):
        if times := _cue_times(line):
            before = cues[-1].lines
            is_number = bool(before) and before[-1].strip().isdecimal()
            is_adjacent = bool(before) and not in_remark and not follows_blank[index]
            is_name = is_webvtt and is_adjacent and follows_blank[index - 1]
            has_ids = has_ids if len(cues) > 1 else is_number or is_name
            if (is_number and (is_adjacent or (has_ids and not is_webvtt))) or (
                is_name and (has_ids or len(before) > 1)
            ):
                before.pop()
            start, end = _seconds(*times.groups()[:3]), _seconds(*times.groups()[3:6])
            if max(start, end) > LATEST_TIME:
                raise InputError(path, "the subtitle's time is out of range", number)
            cues.append(_Cue(number, start, end, [times[7]] if times[7] else []))
            in_remark = False
        elif "-->" in line:
            raise InputError(path, "expected 00:00:01,000 --> 00:00:02,500", number)
        else:
            if is_webvtt and follows_blank[index]:
                in_remark = bool(_NOT_A_CUE.match(line))
            if not in_remark:
                cues[-1].lines.append(line)
    if len(cues) == 1:
        raise InputError(path, "no subtitles; expected lines such as 00:00:01,000 --> 00:00:02,500")
    return cues[1:], ["the text before the first subtitle"] if header.lines else []


def _without_highlights(cues: Sequence[_Cue]) -> list[_Cue]:
    """Join the copies of a subtitle that each highlight a later word, as Whisper can write them."""
    result: list[_Cue] = []
    last_text, last_place = "", -1
    for cue in cues:
        marked = " ".join(cue.lines)
        text, mark = "".join(_plain(marked).split()), _HIGHLIGHT.search(marked)
        place = len("".join(_plain(marked[: mark.start()]).split())) if mark else -1
        is_copy = result and text == last_text and cue.start - result[-1].end < _TOUCHING
        # A copy with no highlight fills the pause between two words.
        if is_copy and (place > last_place if mark else last_place >= 0):
            result[-1].end, last_place = max(cue.end, result[-1].end), max(place, last_place)
        else:
            result.append(cue)
            last_text, last_place = text, place
    return result


def _carried_words(before: _Cue, cue: _Cue) -> int:
    """Count the words that open a cue and were the last lines of the cue before it."""
    text = " ".join([*cue.lines, ""])
    for count in range(min(len(before.lines), _MOST_ROLLING_LINES), 0, -1):
        if text.startswith(carried := " ".join([*before.lines[-count:], ""])):
            return len(carried.split())
    return 0


def _new_words(cues: Sequence[_Cue]) -> Iterator[str]:
    """Yield each cue's text, less what rolling captions repeat from the cue before it.

    People repeat themselves too. So captions roll only if most cues carry words over, and some of
    those add words or are gone too soon to be spoken.
    """
    words = [" ".join(cue.lines).split() for cue in cues]
    carried = [0, *(_carried_words(before, cue) for before, cue in pairwise(cues))]
    touching = [n for n in range(1, len(cues)) if cues[n].start - cues[n - 1].end < _TOUCHING]
    carrying = [n for n in touching if carried[n]]
    flashes = sum(cues[n].end - cues[n].start < _TOUCHING for n in carrying)
    additions = sum(carried[n] < len(words[n]) for n in carrying)
    rolls = 2 * len(carrying) >= len(touching) and (flashes > 0 or additions > 1)
    for own, count in zip(words, carried, strict=False):
        yield " ".join(own[count:] if rolls else own)
