"""The transcript of a recording, from a file of its own or from a listing of many."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from structlat.arguments import check_choice
from structlat.errors import InputError
from structlat.io import label_files
from structlat.io.audio import RATE, AudioSize
from structlat.io.label_files import SCORE, TIME, Label, Lines, as_time
from structlat.io.listings import SENTENCE_MARK, is_utterance, look_like_trn, split_id, utterances
from structlat.io.text import PathLike, name_of, read_lines
from structlat.io.textgrid import Tier, read_interval_tiers

FILE_FORMATS = {
    "plain": "tokens with no times",
    "timit": "TIMIT's sentences, after two sample numbers",
    "samples": "labels with times in samples",
    "seconds": "labels with times in seconds",
    "htk": "HTK labels",
    "esps": "ESPS labels",
}
LISTING_FORMATS = {"trn": "trn", "kaldi": "Kaldi's text", "mlf": "an HTK master label file"}
TRANSCRIPT_FORMATS = FILE_FORMATS | LISTING_FORMATS
_LEAST_TICKS = 10_000  # whole numbers that all stay below this are words, and not HTK's times


class Transcript(NamedTuple):
    tokens: list[str]
    times: list[tuple[float, float]] | None  # in seconds
    read_as: str  # how the file was understood, in words


class TranscriptOptions(NamedTuple):
    words: bool  # whether to take the words, where a file has both words and phones
    encoding: str | None = None
    format: str | None = None  # of .txt and .lab files, or of a listing; by default, as they look
    tier: str | None = None  # of a TextGrid

    def check(self) -> None:
        if self.format is not None:
            check_choice("transcript format", self.format, TRANSCRIPT_FORMATS)


def _transcript_of(labels: Sequence[Label], read_as: str) -> Transcript:
    """It has times only if each label is one timed token."""
    filled = [label for label in labels if label.text.strip()]
    tokens = [token for label in filled for token in label.text.split()]
    times = [(start, end) for _, start, end, _ in filled if start is not None and end is not None]
    return Transcript(tokens, times if len(times) == len(filled) == len(tokens) else None, read_as)


def _spoken(text: str) -> list[str]:
    return SENTENCE_MARK.sub("", text).split()


def read_listing(path: PathLike, options: TranscriptOptions) -> dict[str, Transcript]:
    """The transcripts of many recordings, by their ids."""
    name = name_of(path)
    lines = [(n, line) for n, line in read_lines(path, options.encoding) if is_utterance(line)]
    if options.format in LISTING_FORMATS:
        format = options.format
    elif lines and lines[0][1].strip() == "#!MLF!#":
        format = "mlf"
    else:
        format = "trn" if look_like_trn([line for _, line in lines]) else "kaldi"
    if format == "mlf":
        return _master_label_file(name, lines, options.words)
    found = utterances(name, lines, format)
    return {key: Transcript(_spoken(text), None, LISTING_FORMATS[format]) for _, key, text in found}


def _master_label_file(name: str, lines: Lines, words: bool) -> dict[str, Transcript]:
    """Each entry is a quoted file name, its labels, and a full stop."""
    transcripts: dict[str, Transcript] = {}
    entry: list[tuple[int, str]] = []
    for number, line in lines:
        if line.strip() == "." and entry:
            key = PurePosixPath(entry[0][1].strip().strip('"')).stem
            if key in transcripts:
                raise InputError(name, f"a second entry for {key!r}", entry[0][0])
            labels = label_files.htk_labels(entry[1:], words, None)
            label_files.check_order(name, labels, may_overlap=False)
            transcripts[key], entry = _transcript_of(labels, LISTING_FORMATS["mlf"]), []
        elif entry or re.fullmatch(r'\s*"[^"]+"', line):
            entry.append((number, line))
        elif line.strip() != "#!MLF!#":
            raise InputError(name, 'expected a quoted file name, such as "*/u1.lab"', number)
    if entry:
        raise InputError(
            name, "this entry does not end with a line that is a full stop", entry[0][0]
        )
    return transcripts


def read_transcript(
    path: Path, options: TranscriptOptions, audio_size: Callable[[], AudioSize | None]
) -> Transcript | None:
    """None for a TextGrid that has only the other of the tiers `phones` and `words`.

    `audio_size` is asked only of a file that has times, and gives None if there is no audio.
    """
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return _textgrid(path, options)
    lines = [(number, line) for number, line in read_lines(path, options.encoding) if line.strip()]
    if suffix in (".phn", ".wrd"):
        in_samples = all(cell.isdigit() for _, line in lines for cell in line.split()[:2])
        format = "samples" if in_samples else "seconds"
    elif options.format in FILE_FORMATS:
        format = options.format
    else:
        format = _looks_like([line for _, line in lines], suffix, audio_size)

    if format in ("plain", "timit"):
        tokens = []
        for _, line in lines:
            text, key = split_id(line) or (line, None)
            tokens += _spoken(text if key == path.stem or "</s>" in line else line)
        return Transcript(tokens[2:] if format == "timit" else tokens, None, FILE_FORMATS[format])
    if format == "esps":
        labels = label_files.esps_labels(path, lines)
    elif format == "seconds":
        labels = label_files.start_end_labels(path, lines, 1)
    elif format == "samples":
        labels = label_files.start_end_labels(
            path, lines, size.rate if (size := audio_size()) else RATE
        )
    else:
        seconds = size.samples / size.rate if (size := audio_size()) else None
        labels = label_files.htk_labels(lines, options.words, seconds)
    label_files.check_order(path, labels, may_overlap=suffix == ".wrd")
    return _transcript_of(labels, FILE_FORMATS[format])


def _looks_like(lines: list[str], suffix: str, audio_size: Callable[[], AudioSize | None]) -> str:
    """The format of a .txt or .lab file. Numbers are words unless they make sense as times."""
    rows = [line.split() for line in lines if not line.startswith("\\")]
    if ["///"] in rows:
        return "htk"
    if ["#"] in rows[:-1] and all(TIME.fullmatch(row[0]) for row in rows[rows.index(["#"]) + 1 :]):
        return "esps"
    timed = [row for row in rows if len(row) > 2 and all(map(TIME.fullmatch, row[:2]))]
    if 2 * len(timed) > len(rows):
        first, last = as_time(timed[0][0]), max(as_time(row[1]) for row in timed)
        if not all(cell.isdigit() for row in timed for cell in row[:2]):
            is_sentence = len(rows) == 1 and suffix == ".txt" and "\t" not in lines[0]
            return "plain" if is_sentence else "seconds"
        size = audio_size()
        spans_the_audio = size is not None and 0.5 * size.samples <= last <= 1.05 * size.samples
        if len(rows) == 1:
            if first == 0 and (spans_the_audio or (suffix == ".txt" and last >= _LEAST_TICKS)):
                return "timit"
            return "htk" if suffix == ".lab" and last >= 20 * _LEAST_TICKS else "plain"
        if spans_the_audio:
            return "samples"
        if last >= _LEAST_TICKS:
            return "htk"
        return "seconds" if all(line.count("\t") == 2 for line in lines) else "plain"
    starts = [int(row[0]) for row in rows if len(row) > 1 and row[0].isdecimal()]
    if len(starts) == len(rows) > 1 and starts[-1] >= _LEAST_TICKS and starts == sorted(starts):
        return "htk"
    scored = [row for row in rows if len(row) > 1 and SCORE.fullmatch(row[1]) and row[1][0] == "-"]
    return "htk" if len(scored) == len(rows) > 1 else "plain"


def _textgrid(path: Path, options: TranscriptOptions) -> Transcript | None:
    tiers = read_interval_tiers(path, options.encoding)

    def named(kind: str) -> list[Tier]:
        """The tier `phones`, or else each speaker's, such as `Ann - phones`."""
        plain = [t for t in tiers if re.fullmatch(rf"{kind}s?", t.name.strip(), re.I)]
        return plain[:1] or [
            t for t in tiers if re.search(rf"[\W_]{kind}s?$", t.name.strip(), re.I)
        ]

    kind = "word" if options.words else "phone"
    if options.tier is not None:
        chosen = [tier for tier in tiers if tier.name.strip() == options.tier]
    elif not (chosen := named(kind)):
        if named("phone") or named("word"):
            return None
        chosen = tiers if len(tiers) == 1 else []
    names = [tier.name for tier in chosen or tiers]
    if not chosen:
        wanted = options.tier or f"{kind}s"
        raise InputError(path, f"no interval tier is named {wanted!r}; choose of {names} by --tier")
    intervals = sorted(i for tier in chosen for i in tier.intervals if i.label.strip())
    for before, after in pairwise(intervals):
        if after.start < before.end - 1e-4:
            cause = f"intervals of {names} overlap at {after.start:.3f} s; choose a tier by --tier"
            raise InputError(path, cause)
    read_as = "TextGrid tiers" if named(kind) == chosen else f"the TextGrid tier {names[0]!r}"
    return _transcript_of([Label(0, *interval) for interval in intervals], read_as)
