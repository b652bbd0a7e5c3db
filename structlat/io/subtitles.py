"""The turns of SubRip and WebVTT subtitles, and of Whisper's JSON."""

import html
import json
import math
import re

from structlat.errors import InputError
from structlat.io.text import PathLike, read_lines, read_text
from structlat.io.turns import Turn

_CLOCK = r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)"
_CUE_TIMES = re.compile(rf"\s*{_CLOCK}\s*-->\s*{_CLOCK}(\s.*)?", re.A)
_VOICE = re.compile(r"<v(?:\.\S+)?\s+([^>]+)>")
_STYLE = re.compile(r"</?(?:[ibuvc]|font|lang|ruby|rt)\b[^>]*>|<[\d:.]+>|\{\\[^}]*\}", re.I)


def _seconds(hours: str | None, minutes: str, seconds: str) -> float:
    return 3600 * float(hours or 0) + 60 * float(minutes) + float(seconds.replace(",", "."))


def read_subtitles(path: PathLike, encoding: str | None) -> list[Turn]:
    """A cue is a line of times and the lines after it, up to a blank one."""
    cues: list[tuple[float, float, list[str]]] = []
    in_cue = False
    for number, line in read_lines(path, encoding):
        if "-->" in line:
            if not (times := _CUE_TIMES.fullmatch(line)):
                raise InputError(path, "expected 00:00:01,000 --> 00:00:02,500", number)
            start, end = _seconds(*times.groups()[:3]), _seconds(*times.groups()[3:6])
            if not start <= end < math.inf:
                raise InputError(path, "the subtitle ends before it starts", number)
            if in_cue and cues[-1][2] and cues[-1][2][-1].strip().isdecimal():
                cues[-1][2].pop()  # this cue's number, with no blank line before it
            cues.append((start, end, []))
            in_cue = True
        elif not line.strip():
            in_cue = in_cue and not cues[-1][2]
        elif in_cue:
            cues[-1][2].append(line)
    if not cues:
        raise InputError(path, "no subtitles; expected lines such as 00:00:01,000 --> 00:00:02,500")
    turns = []
    for start, end, lines in cues:
        voice = _VOICE.search(text := " ".join(lines))
        spoken = html.unescape(_STYLE.sub("", text))
        turns.append(Turn(start, end, spoken, voice[1].strip() if voice else None))
    return turns


def read_whisper(path: PathLike, encoding: str | None) -> list[Turn] | None:
    """As Whisper, WhisperX, whisper.cpp and transformers write it. None for any other JSON."""
    try:
        content = json.loads("".join(read_text(path, encoding)))
    except json.JSONDecodeError as error:
        raise InputError(path, f"not JSON: {error.msg}", error.lineno) from None
    if isinstance(content, dict):
        content = content.get("segments", content.get("chunks", content.get("transcription")))
    if not isinstance(content, list):
        return None
    turns = []
    for number, segment in enumerate(content, 1):
        try:
            if "offsets" in segment:
                start, end = (segment["offsets"][key] / 1000 for key in ("from", "to"))
            else:
                start, end = segment.get("timestamp") or (segment["start"], segment["end"])
            start, end = float(start), math.inf if end is None else float(end)
            speaker = None if segment.get("speaker") is None else str(segment["speaker"])
            turns.append(Turn(start, end, segment["text"].strip(), speaker))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(path, f"segment {number} needs a start, an end and a text") from None
        if not 0 <= start <= end:
            raise InputError(path, f"segment {number} ends before it starts")
    return turns
