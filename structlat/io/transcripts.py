"""The transcript of a recording, from a file of its own or from a listing of many."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path, PurePosixPath
from statistics import median
from typing import NamedTuple

from structlat.arguments import check_choice
from structlat.errors import InputError
from structlat.io import label_files
from structlat.io.audio import RATE, AudioSize
from structlat.io.formats import (
    FILE_FORMATS,
    LISTING_FORMATS,
    SUFFIXES_OF_FORMAT,
    TRANSCRIPT_FORMATS,
)
from structlat.io.label_files import SCORE, TIME, Label, Lines, as_time
from structlat.io.listings import SENTENCE_MARK, is_utterance, look_like_trn, split_id, utterances
from structlat.io.subtitles import read_subtitles, read_whisper
from structlat.io.text import PathLike, name_of, read_lines
from structlat.io.textgrid import Tier, read_tiers
from structlat.io.turns import TIME_TOLERANCE, Turn, joined, loosened

_LEAST_TICKS = 10_000  # whole numbers that all stay below this are words, and not HTK's times
_GAP_BETWEEN_TURNS = 0.3  # seconds; single tokens that lie closer are one utterance
# Tiers that are not named for a speaker: those that hold the speech, and those that do not.
_SPEECH_TIER = re.compile(
    r"(utt(erance)?|sentence|phrase|text|transcript(ion)?|ortho(graphy)?|ort|segment|ipu|speech"
    r"|word|phone|silence|tier)?s?",
    re.I,
)
_OTHER_TIER = re.compile(
    r"(.*[\W_])?(note|comment|remark|translation|gloss(e)?|topic|task|style|noise|event|background"
    r"|confidence|phone|syllable|tone|\(original\))s?",
    re.I,
)


class Transcript(NamedTuple):
    tokens: list[str]
    times: list[tuple[float, float]] | None  # in seconds
    read_as: str  # how the file was understood, in words
    turns: list[Turn] | None = None
    tiers: Sequence[Tier] = ()  # all those of its TextGrid


class TranscriptOptions(NamedTuple):
    words: bool  # whether to take the words, where a file has both words and phones
    encoding: str | None = None
    format: str | None = None  # of .txt and .lab files, or of a listing; by default, as they look
    tier: str | None = None  # of a TextGrid
    whole_labels: bool = False  # an interval is one token, even if it is `[door shuts]`

    def check(self) -> None:
        if self.format is not None:
            check_choice("transcript format", self.format, TRANSCRIPT_FORMATS)


def _transcript_of(labels: Sequence[Label], read_as: str) -> Transcript:
    """It has times only if each label is one timed token, and turns if labels are utterances."""
    filled = [label for label in labels if label.text.strip()]
    tokens = [token for label in filled for token in label.text.split()]
    times = [(start, end) for _, start, end, _ in filled if start is not None and end is not None]
    if len(times) != len(filled):
        return Transcript(tokens, None, read_as)
    turns = [Turn(*time, label.text) for time, label in zip(times, filled, strict=True)]
    if len(tokens) > len(filled):
        return _transcript_in_turns(joined(turns), read_as)
    gaps = [after.start - before.end for before, after in pairwise(turns)]
    is_word_list = median(gaps or [0]) > _GAP_BETWEEN_TURNS
    return Transcript(tokens, times, read_as, joined(turns) if is_word_list else None)


def _transcript_in_turns(turns: list[Turn], read_as: str) -> Transcript:
    tokens = [token for turn in turns for token in turn.text.split()]
    return Transcript(tokens, None, read_as, turns or None)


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
    """None for a TextGrid that has only the other of the tiers `phones` and `words`, and for
    JSON that is not Whisper's.

    `audio_size` is asked only of a file that has times, and gives None if there is no audio.
    """
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return _textgrid(path, options)
    if suffix in SUFFIXES_OF_FORMAT["subtitles"]:
        return _loosely_timed(read_subtitles(path, options.encoding), "subtitles")
    if suffix in SUFFIXES_OF_FORMAT["whisper"]:
        turns = read_whisper(path, options.encoding)
        return None if turns is None else _loosely_timed(turns, "Whisper's segments")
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
    are_utterances = options.words and any(" " in label.text for label in labels)
    label_files.check_order(path, labels, may_overlap=suffix == ".wrd" or are_utterances)
    if are_utterances and format == "seconds":
        labels = _points_extended(labels)
    return _transcript_of(labels, FILE_FORMATS[format])


def _points_extended(labels: list[Label]) -> list[Label]:
    """One of Audacity's point labels runs to the next label, or to the end."""
    ends = [*(label.start for label in labels[1:]), float("inf")]
    return [
        label._replace(end=end) if label.start == label.end else label
        for label, end in zip(labels, ends, strict=True)
    ]


def _loosely_timed(turns: list[Turn], read_as: str) -> Transcript:
    return _transcript_in_turns(loosened(turn for turn in turns if turn.text.strip()), read_as)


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
    all_tiers = read_tiers(path, options.encoding)
    tiers = {tier.name.strip(): tier for tier in reversed(all_tiers) if not tier.has_points}
    kind, names = "word" if options.words else "phone", list(reversed(tiers))
    if options.tier is not None:
        asked = [options.tier] if options.tier in names else options.tier.split(",")
        chosen = [name.strip() for name in asked]
    elif chosen := _tiers_of(kind, names):
        pass
    elif options.words and (spoken := [name for name in names if not _OTHER_TIER.fullmatch(name)]):
        chosen = [name for name in spoken if _SPEECH_TIER.fullmatch(name)][:1] or spoken
    elif _tiers_of("phone", names) or _tiers_of("word", names):
        return None
    elif len(names) == 1:
        chosen = names
    if missing := [name for name in chosen or [f"{kind}s"] if name not in tiers]:
        cause = f"no interval tier is named {missing[0]!r}; choose of {names} by --tier"
        raise InputError(path, cause)

    turns = sorted(
        Turn(*interval, _speaker_of(name, is_alone=len(chosen) == 1))
        for name in chosen
        for interval in tiers[name].intervals
        if interval.label.strip()
    )
    if options.whole_labels:
        turns = [turn._replace(text="_".join(turn.text.split())) for turn in turns]
    plural = "s" if len(chosen) > 1 else ""
    read_as = f"the TextGrid tier{plural} {', '.join(map(repr, chosen))}"
    read_as = "TextGrid tiers" if chosen == _tiers_of(kind, names) else read_as
    overlaps = [b.start for a, b in pairwise(turns) if b.start < a.end - TIME_TOLERANCE]
    if overlaps and not options.words:
        cause = f"intervals of {chosen} overlap at {overlaps[0]:.3f} s; choose a tier by --tier"
        raise InputError(path, cause)
    found = _transcript_of([Label(0, *turn[:3]) for turn in turns], read_as)
    if any(turn.speaker for turn in turns) and (options.words or not found.times):
        # A tier of single words marks them, and would give away their edges.
        gap = _GAP_BETWEEN_TURNS if chosen == _tiers_of(kind, names) else -TIME_TOLERANCE
        in_turns = _transcript_in_turns(joined(turns, gap), read_as)
        found = found._replace(turns=in_turns.turns) if found.times else in_turns
    return found._replace(tiers=all_tiers)


def _tiers_of(kind: str, names: list[str]) -> list[str]:
    """The tier `phones`, or else each speaker's, such as `Ann - phones`."""
    plain = [name for name in names if re.fullmatch(rf"{kind}s?", name, re.I)]
    return plain[:1] or [name for name in names if re.search(rf"[\W_]{kind}s?$", name, re.I)]


def _speaker_of(tier: str, is_alone: bool) -> str | None:
    if is_alone and _SPEECH_TIER.fullmatch(tier.rstrip("0123456789 _-")):
        return None
    return re.sub(r"[\W_]+(word|phone|utterance)s?$", "", tier, flags=re.I)
