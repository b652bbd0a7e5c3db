"""Telling the format of a text file of utterances from its first lines."""

import re
from itertools import chain

from structlat.errors import InputError, note, option, warn
from structlat.io.text import NumberedLine
from structlat.io.transcription import listings, stm

_JSON = r"""[\[\s]*\{\s*["'][^"']*["']\s*:|\[\s*"[^"]*"\s*[],]"""
_COLUMN_SEPARATOR = re.compile(r"[\t,;|]")
_WORDS_COLUMN = re.compile(r"((pred|normalized|raw)_)?(text|sentence|transcript(ion)?)|wrd", re.I)
_GLUED_ID = re.compile(r"""["']?(?=[^\s,|]*[^\W\d])(?=[^\s,|]*[\d_])[\w./-]+["']?[,|]\S""")


def formats_of(names: list[str], heads: list[list[NumberedLine]]) -> list[str]:
    """Return each file's format, as it looks. Formats that have ids can be mixed."""
    files = [[line for _, line in lines if listings.is_utterance(line)] for lines in heads]
    for name, lines in zip(names, files, strict=True):
        _refuse_if_not_plain(name, lines)
    timed = stm.timed_formats(names, files)
    plain = [index for index, format in enumerate(timed) if format is None]
    untimed = iter(_untimed_formats([names[i] for i in plain], [files[i] for i in plain]))
    return [format or next(untimed) for format in timed]


def _refuse_if_not_plain(name: str, lines: list[str]) -> None:
    """Refuse a file whose syntax, or whose other columns, would count as words."""
    boundary_unit = option("unit", "word-boundary")
    for pattern, advice in [
        (_JSON, f"JSON. Pass {option('unit')} and {option('format')}"),
        (r"WEBVTT\b|[\d:]+[.,]\d+ *--> *\d", "subtitles. Save their words as text"),
        (r'File type = "ooTextFile', f"a TextGrid. To score its times, pass {boundary_unit}"),
    ]:
        if any(re.match(pattern, " ".join(lines[start : start + 3])) for start in (0, 1)):
            raise InputError(name, f"this is not plain text, but looks like {advice}")
    cells = [cell.strip('" ') for cell in _COLUMN_SEPARATOR.split(lines[0])] if lines else []
    are_names = len(cells) > 1 and all(cell.isidentifier() or not cell for cell in cells)
    has_header = are_names and any(map(_WORDS_COLUMN.fullmatch, cells[1:]))
    if len(lines) > 1 and (has_header or all(map(_GLUED_ID.match, lines))):
        cause = (
            f"this looks like a table, whose other columns would count as words: {lines[0]!r:.60}. "
            "Save each row as an id, a space and the words, with no header; or as JSON lines"
        )
        raise InputError(name, cause)


def _format_with_ids(lines: list[str]) -> str:
    if listings.look_like_trn(lines):
        return "trn"
    return "kaldi" if listings.look_like_kaldi(lines) else ""


def _untimed_formats(names: list[str], files: list[list[str]]) -> list[str]:
    every = list(chain.from_iterable(files))
    if not every:
        return ["lines"] * len(files)
    if all(map(listings.look_like_trn, filter(None, files))):
        return ["trn"] * len(files)
    if listings.look_like_kaldi(every):
        return ["kaldi"] * len(files)
    with_ids = list(map(_format_with_ids, files))
    if all(with_ids):
        return with_ids
    if all("\t" in line for line in every):
        return ["lexicon"] * len(files)
    if "trn" in with_ids and len(files[with_ids.index("trn")]) > 1:
        lacking = names[with_ids.index("")]
        cause = f"has ids in brackets, but {lacking} has none; see {option('format')}"
        raise InputError(names[with_ids.index("trn")], cause)
    if len(files) > 1:
        _warn_if_first_words_may_be_ids(names[0], files)
    return ["lines"] * len(files)


def _warn_if_first_words_may_be_ids(name: str, files: list[list[str]]) -> None:
    """Warn if the first words differ from line to line, and are the same in every file."""
    firsts = [{line.split(None, 1)[0] for line in lines} for lines in files]
    if len(firsts[0]) == len(files[0]) > 1 and all(words == firsts[0] for words in firsts):
        are_plain_words = any(word.isalpha() for word in firsts[0])
        say = note if are_plain_words and len(firsts[0]) < 10 else warn
        cure = f"If those are ids, pass {option('format', 'kaldi')}"
        say(f"{name}: scored the first word of each line. {cure}")
