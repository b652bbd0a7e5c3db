"""Writing SubRip and WebVTT, from plain text or from the markup of either."""

import html
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from structlat.io.text import visible
from structlat.ragged import Seconds

SRT, VTT = "srt", "vtt"

# No part of a tag may hold the mark that opens one, which keeps these searches linear.
_TAG = re.compile(r"(</?(?:[ibusvc]|font|lang|ruby|rt)\b[^<>]*>|<[\d:.]+>|\{\\[^{}]*\})", re.I)
_SHARED_TAG = re.compile(r"<(/?[ibu])\b", re.I)  # italic, bold or underlined
_RUBY_TEXT = {"<rt>": "(", "</rt>": ")"}
_ENTITY = re.compile(r"&#?\w{1,32};")
_CONTROL = re.compile("[\0-\x08\x0a-\x1f\x7f-\x9f]")
# SubRip has no escapes. An invisible word joiner keeps text from being read as markup.
_JOINER = "\u2060"
_OPENS_SRT_MARKUP = re.compile(
    r"<(?=\s?/?\s?[a-z]|\d)"  # a tag
    r"|\{(?=\\|[a-z]:)|(?<=\{)\\|\\(?=[nh])"  # the codes of other formats, which players obey
    r"|--(?=>)|(?<=\d):(?=\d\d:\d\d[,.]\d)",  # a line of times
    re.I,
)
_MAY_BE_ENTITY = re.compile(r"&#?\w{1,32};?")
_AT_TOP = {SRT: re.compile(r"\{\\an[789]\}"), VTT: re.compile(r"\bline:(?:[0-2]|1?\d%)(?![\d.%])")}


class Subtitle(NamedTuple):
    start: Seconds
    end: Seconds
    lines: Sequence[str]
    speaker: str | None = None  # if the lines do not name one themselves
    id: str = ""
    settings: str = ""  # what follows the times


def format_subtitles(
    subtitles: Sequence[Subtitle], format: str, markup: str | None, header: str
) -> str:
    """Return a file's text. `markup` is the format that the subtitles came from, if any."""
    if markup != format:
        subtitles, header = [_convert(subtitle, markup, format) for subtitle in subtitles], ""
    ids = [subtitle.id for subtitle in subtitles]
    if format == SRT and not _are_rising_numbers(ids):
        ids = [str(number) for number in range(1, len(ids) + 1)]
    blocks = [header or "WEBVTT"] if format == VTT else []
    for key, (start, end, lines, _, _, settings) in zip(ids, subtitles, strict=True):
        times = f"{format_time(start, format)} --> {format_time(end, format)} {settings}".strip()
        blocks.append("\n".join(filter(None, [key, times, *lines])))
    return "".join(f"{block}\n\n" for block in blocks)


def format_time(time: Seconds, format: str) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{',' if format == SRT else '.'}{milliseconds:03}"


def _are_rising_numbers(ids: Sequence[str]) -> bool:
    are_numbers = all(re.fullmatch("[0-9]{1,9}", key) for key in ids)
    return are_numbers and all(a < b for a, b in pairwise(map(int, ids)))


def _convert(subtitle: Subtitle, markup: str | None, format: str) -> Subtitle:
    """Keep the text, its italics, bold and underlining, and a place at the top of the picture."""
    lines = [_convert_line(line, markup, format).strip() for line in subtitle.lines]
    lines, settings = list(filter(None, lines)) or [_JOINER], ""
    if markup == SRT and _AT_TOP[SRT].search("".join(subtitle.lines)):
        settings = "line:0"
    elif markup == VTT and _AT_TOP[VTT].search(subtitle.settings):
        lines[0] = r"{\an8}" + lines[0]
    if format == VTT and (speaker := " ".join((subtitle.speaker or "").split())):
        lines[0] = f"<v {_escape(speaker, VTT)}>{lines[0]}"
    return subtitle._replace(lines=lines, settings=settings)


def _convert_line(line: str, markup: str | None, format: str) -> str:
    if markup not in (SRT, VTT):
        return _escape(line, format)
    converted, text = [], ""
    for place, part in enumerate(_TAG.split(line)):
        if place % 2 == 0:
            text += _ENTITY.sub(lambda entity: html.unescape(entity[0]), part)
        elif shared := _SHARED_TAG.match(part):
            converted += [_escape(text, format), f"<{shared[1].lower()}>"]
            text = ""
        else:
            text += _RUBY_TEXT.get(part, "")
    return "".join([*converted, _escape(text, format)])


def _escape(text: str, format: str) -> str:
    """Spell text so that a player shows it as it is."""
    text = _CONTROL.sub(lambda control: visible(control[0], spare=""), text)
    if format == VTT:
        return html.escape(text, quote=False)
    return _MAY_BE_ENTITY.sub(_break_entity, _OPENS_SRT_MARKUP.sub(rf"\g<0>{_JOINER}", text))


def _break_entity(found: re.Match[str]) -> str:
    return found[0] if html.unescape(found[0]) == found[0] else f"&{_JOINER}{found[0][1:]}"
