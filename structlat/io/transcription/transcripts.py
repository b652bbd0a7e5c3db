"""The transcript of a recording, from a file of its own."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from structlat.arguments import check_choice
from structlat.errors import InputError, option
from structlat.io.formats import FILE_FORMATS, SUFFIXES_OF_FORMAT, TRANSCRIPT_FORMATS
from structlat.io.sound.sounds import RATE, AudioSize
from structlat.io.text import PathLike, read_filled_lines, read_text
from structlat.io.transcription import label_files
from structlat.io.transcription.captions import read_captions, time_by_captions
from structlat.io.transcription.label_files import SCORE, TIME, TimedLabel, as_time
from structlat.io.transcription.plain import blank_corpus_marks, read_plain
from structlat.io.transcription.subtitles import (
    look_like_subtitles,
    read_subtitle_captions,
    read_subtitles,
)
from structlat.io.transcription.textgrid import Tier, read_tiers
from structlat.io.transcription.turns import TIME_TOLERANCE, Turn, joined
from structlat.io.transcription.typed import TypedText
from structlat.io.transcription.whisper import read_whisper
from structlat.ragged import Seconds

SUBTITLE_SUFFIXES = (*SUFFIXES_OF_FORMAT["subtitles"], ".sbv")
_WITH_CLOCK_TIMES = "text with clock times"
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


class TranscriptFile(NamedTuple):
    tokens: list[str]
    times: list[tuple[Seconds, Seconds]] | None
    read_as: str  # how the file was understood, in words
    turns: list[Turn] | None = None
    tiers: Sequence[Tier] = ()  # all those of its TextGrid
    unused: Sequence[str] = ()  # names for what looks like text or speakers, and was not read
    speaker: str | None = None  # if a listing names one
    typed: TypedText | None = None  # of words that have no firm times


class TranscriptOptions(NamedTuple):
    words: bool  # whether to take the words, where a file has both words and phones
    encoding: str | None = None
    format: str | None = None  # of .txt and .lab files, or of a listing; by default, as they look
    tier: str | None = None  # of a TextGrid
    language: str | None = None  # chooses among files such as `talk.en.srt` and `talk.de.srt`
    transcripts: PathLike | bool = True  # as `read_recordings` takes it
    whole_labels: bool = False  # an interval is one token, even if it is `[door shuts]`

    def check(self) -> None:
        if self.format is not None:
            check_choice("transcript format", self.format, TRANSCRIPT_FORMATS)


def transcript_of(labels: Sequence[TimedLabel], read_as: str) -> TranscriptFile:
    """Keep the times if each label is one timed token, or make turns if labels are utterances."""
    filled = [label for label in labels if label.text.strip()]
    tokens = [token for label in filled for token in label.text.split()]
    times = [(start, end) for _, start, end, _ in filled if start is not None and end is not None]
    if len(times) != len(filled):
        return TranscriptFile(tokens, None, read_as)
    turns = [Turn(*time, label.text) for time, label in zip(times, filled, strict=True)]
    if len(tokens) > len(filled):
        return _transcript_in_turns(joined(turns), read_as)
    gaps = [after.start - before.end for before, after in pairwise(turns)]
    is_word_list = median(gaps or [0]) > _GAP_BETWEEN_TURNS
    return TranscriptFile(tokens, times, read_as, joined(turns) if is_word_list else None)


def _transcript_in_turns(turns: list[Turn], read_as: str) -> TranscriptFile:
    tokens = [token for turn in turns for token in turn.text.split()]
    return TranscriptFile(tokens, None, read_as, turns or None)


def transcript_as_typed(
    typed: TypedText, read_as: str, unused: Sequence[str] = ()
) -> TranscriptFile:
    if typed.clock_runs_backward():
        read_as += ", whose clock runs backward"
    tokens = typed.speech.split()
    return TranscriptFile(tokens, None, read_as, typed.turns(), unused=unused, typed=typed)


def plain_transcript(text: str, speech: str, words: bool, read_as: str) -> TranscriptFile:
    """Only words are searched for labels and times, since `A:` may be a phone."""
    if not words:
        return TranscriptFile(speech.split(), None, read_as)
    typed = read_plain(text, speech)
    if read_as == FILE_FORMATS["plain"] and any(passage.times for passage in typed.passages):
        read_as = _WITH_CLOCK_TIMES
    return transcript_as_typed(typed, read_as)


def read_transcript(
    path: Path, options: TranscriptOptions, audio_size: Callable[[], AudioSize | None]
) -> TranscriptFile | None:
    """Read a file, or return None if it is not the kind of transcript that is wanted.

    That is so of JSON that is not Whisper's, and of a TextGrid that has only the other of the tiers
    `phones` and `words`.

    `audio_size` is asked only of a file that has times, and gives None if there is no audio.
    """
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return _textgrid(path, options)
    if suffix in SUFFIXES_OF_FORMAT["whisper"]:
        if (segments := read_whisper(path, options.encoding)) is None:
            return None
        captions, unused = segments
        typed, _ = read_captions(captions, options.words)
        return transcript_as_typed(typed, "Whisper's segments", unused)
    lines = read_filled_lines(path, options.encoding)
    if suffix in SUBTITLE_SUFFIXES or (
        options.format not in FILE_FORMATS and look_like_subtitles(lines)
    ):
        typed, unused = read_subtitles(path, lines, options.words)
        return transcript_as_typed(typed, "subtitles", unused)
    if options.format == "subtitles":
        return None
    if suffix in (".phn", ".wrd"):
        in_samples = all(cell.isdigit() for _, line in lines for cell in line.split()[:2])
        format = "samples" if in_samples else "seconds"
    elif options.format in FILE_FORMATS:
        format = options.format
    else:
        format = _looks_like([line for _, line in lines], suffix, audio_size)

    if format in ("plain", "timit"):
        text = "".join(read_text(path, options.encoding))
        speech = blank_corpus_marks(text, path.stem, has_samples=format == "timit")
        return plain_transcript(text, speech, options.words, FILE_FORMATS[format])
    if format == "esps":
        labels = label_files.esps_labels(path, lines)
    elif format in ("seconds", "samples"):
        ticks = 1 if format == "seconds" else size.rate if (size := audio_size()) else RATE
        labels = label_files.start_end_labels(path, lines, ticks)
    else:
        seconds = size.samples / size.rate if (size := audio_size()) else None
        labels = label_files.htk_labels(lines, options.words, seconds)
    are_utterances = options.words and any(" " in label.text for label in labels)
    label_files.check_order(path, labels, may_overlap=suffix == ".wrd" or are_utterances)
    if are_utterances and format == "seconds":
        labels = _points_extended(labels)
    return transcript_of(labels, FILE_FORMATS[format])


def with_times_of(
    found: TranscriptFile, timed_files: Sequence[Path], encoding: str | None
) -> tuple[TranscriptFile, Path | None]:
    """Give the words of Whisper's .txt the times and speakers of the files written with it.

    The words are always the .txt file's own, since that is the file that people correct. Also
    returns the one of `timed_files` that was used.
    """
    if found.read_as not in (FILE_FORMATS["plain"], _WITH_CLOCK_TIMES) or found.typed is None:
        return found, None
    typed, lost = found.typed, []
    for path in timed_files:
        with suppress(InputError):  # the file is then listed as not used
            if path.suffix.lower() == ".json":
                captions, unused = read_whisper(path, encoding) or ([], [])
            elif any(passage.speaker for passage in typed.passages):
                captions, unused = read_subtitle_captions(path, read_filled_lines(path, encoding))
            else:
                continue
            if timed := time_by_captions(typed, captions):
                read_as = f"text with the times of its {path.suffix.lower()} file"
                return transcript_as_typed(timed, read_as, unused), path
            if captions:
                lost.append(f"the times in a {path.suffix} file whose words differ")
    return found._replace(unused=lost), None


def _points_extended(labels: list[TimedLabel]) -> list[TimedLabel]:
    """Extend each of Audacity's point labels to the next label, or to the end."""
    ends = [*(label.start for label in labels[1:]), float("inf")]
    return [
        label._replace(end=end) if label.start == label.end else label
        for label, end in zip(labels, ends, strict=True)
    ]


def _looks_like(lines: list[str], suffix: str, audio_size: Callable[[], AudioSize | None]) -> str:
    """Guess the format of a .txt or .lab file. Numbers are words unless they fit as times."""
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
    starts = [float(row[0]) for row in rows if len(row) > 1 and row[0].isdecimal()]
    if len(starts) == len(rows) > 1 and starts[-1] >= _LEAST_TICKS and starts == sorted(starts):
        return "htk"
    scored = [row for row in rows if len(row) > 1 and SCORE.fullmatch(row[1]) and row[1][0] == "-"]
    return "htk" if len(scored) == len(rows) > 1 else "plain"


def _textgrid(path: Path, options: TranscriptOptions) -> TranscriptFile | None:
    all_tiers = read_tiers(path, options.encoding)
    tiers = {tier.name.strip(): tier for tier in reversed(all_tiers) if not tier.has_points}
    kind, names = "word" if options.words else "phone", list(reversed(tiers))
    chosen = usual = tiers_named(kind, names)
    if options.tier is not None:
        asked = [options.tier] if options.tier in names else options.tier.split(",")
        chosen = [name.strip() for name in asked]
    elif not usual:
        spoken = [name for name in names if options.words and not _OTHER_TIER.fullmatch(name)]
        if not spoken and (tiers_named("phone", names) or tiers_named("word", names)):
            return None
        chosen = [name for name in spoken if _SPEECH_TIER.fullmatch(name)][:1] or spoken
        chosen = names if len(names) == 1 else chosen
    if missing := [name for name in chosen or [f"{kind}s"] if name not in tiers]:
        cause = f"no interval tier is named {missing[0]!r}; choose of {names} by {option('tier')}"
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
    read_as = "TextGrid tiers" if chosen == usual else read_as
    overlaps = [b.start for a, b in pairwise(turns) if b.start < a.end - TIME_TOLERANCE]
    if overlaps and not options.words:
        cause = f"intervals of {chosen} overlap at {overlaps[0]:.3f} s"
        raise InputError(path, f"{cause}; choose a tier by {option('tier')}")
    found = transcript_of([TimedLabel(0, *turn[:3]) for turn in turns], read_as)
    if any(turn.speaker for turn in turns) and (options.words or not found.times):
        # A tier of single words marks them, and would give away their edges.
        gap = _GAP_BETWEEN_TURNS if chosen == usual else -TIME_TOLERANCE
        in_turns = _transcript_in_turns(joined(turns, gap), read_as)
        found = found._replace(turns=in_turns.turns) if found.times else in_turns
    passed_over = [] if options.tier else _unused_tiers(all_tiers, {id(tiers[n]) for n in chosen})
    return found._replace(tiers=all_tiers, unused=passed_over)


def _unused_tiers(tiers: Sequence[Tier], used: set[int]) -> list[str]:
    """Name the tiers that may hold speech. `used` has the `id` of each tier that was read."""
    return [
        f"the tier {tier.name!r}"
        for tier in tiers
        if id(tier) not in used
        and not _OTHER_TIER.fullmatch(tier.name.strip())
        and not tiers_named("word", [tier.name.strip()])
        and not any(other.name == f"{tier.name} confidence" for other in tiers)  # `align` wrote it
        and any(interval.label.strip() for interval in tier.intervals)
    ]


def tiers_named(kind: str, names: list[str]) -> list[str]:
    """Return the tier `phones` or `words`, or else each speaker's, such as `Ann - phones`."""
    plain = [name for name in names if re.fullmatch(rf"{kind}s?", name, re.I)]
    return plain[:1] or [name for name in names if re.search(rf"[\W_]{kind}s?$", name, re.I)]


def _speaker_of(tier: str, is_alone: bool) -> str | None:
    if is_alone and _SPEECH_TIER.fullmatch(tier.rstrip("0123456789 _-")):
        return None
    return re.sub(r"(?<![\W_])[\W_]+(word|phone|utterance)s?$", "", tier, flags=re.I)
