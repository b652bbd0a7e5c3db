"""Folders of recordings, each with its transcript."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from structlat.errors import InputError, StructlatError, note, warn
from structlat.io.folders import File, Folder, name_some
from structlat.io.recording_ids import ids_of, make_distinct, printable
from structlat.io.sound.audio import AUDIO_SUFFIXES, TimeSpan
from structlat.io.sound.sounds import RATE
from structlat.io.speech import kaldi
from structlat.io.speech.recording_files import TranscriptFinder, find_recordings
from structlat.io.text import PathLike
from structlat.io.transcription.textgrid import Tier
from structlat.io.transcription.transcripts import TranscriptFile, TranscriptOptions
from structlat.io.transcription.turns import LATEST_TIME, Turn
from structlat.io.transcription.typed import TypedText
from structlat.ragged import Array

OnError = Callable[[StructlatError], object] | None

_SAMPLE = 20  # transcripts


@dataclass(frozen=True)
class Recording:
    """One utterance, with its transcript if it has one.

    Attributes:
        source: The path of an audio file, or samples as an array (samples,) or (samples, channels).
            For a model with a `frame_shift`, a .npy file or an array (frames, values).
        tokens: The transcript, as phones or words.
        times: The start and end of each token, in seconds.
        speaker: The speaker's name. Recordings of one speaker are normalised together.
        id: The name of the recording in output.
        rate: The sample rate of an array, in Hz.
        turns: The utterance intervals of a long recording. It is cut at them, to train and to
            align, and their text then stands for `tokens`.
        tiers: The tiers of the TextGrid that it came with, which its alignment's TextGrid keeps.
        channels: The channel of each speaker of the turns, counted from 0. By default, speakers
            are given the channels on which they are clearly loudest, and otherwise all are mixed.
        typed: The transcript as its file has it, which `read_recordings` fills in. It is not used
            if `tokens` or `turns` have been changed since.
    """

    source: PathLike | Array
    tokens: Sequence[str] | None = None
    times: Sequence[TimeSpan] | None = None
    speaker: str | None = None
    id: str = ""
    rate: int = RATE
    turns: Sequence[Turn] | None = None
    tiers: Sequence[Tier] = field(default=(), repr=False)
    channels: Mapping[str | None, int] | None = field(default=None, repr=False)
    typed: TypedText | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        """The path of the recording, or else its id, for messages."""
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else self.id


@dataclass(frozen=True)
class Excerpt(Recording):
    """One turn of a recording, or the whole of one that has no turns."""

    span: TimeSpan | None = None
    channel: int | None = None  # None to mix them all

    @property
    def name(self) -> str:
        return f"{super().name}, at {clock(self.span[0])}" if self.span else super().name


def span_of(recording: Recording) -> TimeSpan | None:
    return recording.span if isinstance(recording, Excerpt) else None


def channel_of(recording: Recording) -> int | None:
    return recording.channel if isinstance(recording, Excerpt) else None


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * min(seconds, LATEST_TIME)), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def report_or_raise(error: StructlatError, on_error: OnError) -> None:
    """Hand the error to `on_error`, or raise it if there is none."""
    if on_error is None:
        raise error
    on_error(error)


def leave_out_of_training(error: StructlatError) -> None:
    """Warn of a bad recording. Training passes this as `on_error`."""
    warn(f"left out of training: {error}")


def read_recordings(
    path: PathLike,
    *,
    words: bool = False,
    frames: bool = False,
    transcripts: PathLike | bool = True,
    encoding: str | None = None,
    on_error: OnError = None,
    format: str | None = None,
    tier: str | None = None,
    language: str | None = None,
) -> list[Recording]:
    """Find the recordings in a folder, and read their transcripts. The audio is not read yet.

    Args:
        path: A folder, in which each sub-folder is a speaker; a Kaldi data folder; or one file.
        words: Whether the transcripts hold words. If not, they hold phones.
        frames: Whether to look for .npy files of frames, in place of audio.
        transcripts: True for files named as the audio is, or else a listing in the folder; the path
            of a listing, such as a trn file, Kaldi's text or a table; or False for none.
        encoding: The encoding of transcripts that have no byte-order mark. By default, UTF-8.
        on_error: A function to call with the error of each bad recording, which is then left out.
            By default the error is raised.
        format: The format of .txt and .lab files ("plain", "timit", "samples", "seconds", "htk" or
            "esps") or of a listing ("trn", "kaldi" or "mlf"). By default, it is inferred for each
            file. "subtitles" and "whisper" choose those files over any others.
        tier: The tier of a TextGrid to read, or several with commas between. By default, `phones`
            or `words`, or else each speaker's.
        language: The language that chooses among files such as `talk.en.srt` and `talk.de.srt`.

    Returns:
        The recordings, in the order of their paths. Their ids differ by more than case, Unicode
        form or spaces, so each can name a file. Without transcripts, a Kaldi folder gives a
        recording for each of its segments.
    """
    options = TranscriptOptions(words, encoding, format, tier, language, transcripts)
    folder = Folder(path, lambda error: report_or_raise(error, on_error))
    return recordings_in(folder, options, frames)


def recordings_in(folder: Folder, options: TranscriptOptions, frames: bool) -> list[Recording]:
    """Do the work of `read_recordings`, and leave the files that were read in `folder.used`."""
    options.check()
    path, sources = Path(folder.root), find_recordings(folder, frames)
    if _is_kaldi(path, options.transcripts, bool(sources)):
        recordings = _kaldi_recordings(folder, sources, options)
    elif sources:
        recordings = _folder_recordings(folder, sources, options)
    else:
        has_frames = any(file.suffix == ".npy" for file in folder.files)
        hint = "; for .npy frames, give their frame shift" if has_frames else ""
        folder.note_unused()
        raise InputError(path, f"no {'.npy files' if frames else 'audio files'} found{hint}")
    folder.note_unused()
    return recordings


def holds_recordings(path: PathLike) -> bool:
    """Return whether the path is audio, video, a Kaldi folder, or a folder with audio or video."""
    if not os.path.isdir(path):
        return os.fspath(path).lower().endswith(AUDIO_SUFFIXES)
    return Path(path, "wav.scp").is_file() or any(
        name.lower().endswith(AUDIO_SUFFIXES) and not name.startswith(".")
        for _, _, names in os.walk(path)
        for name in names
    )


def timed_phones(path: PathLike, options: TranscriptOptions) -> list[str]:
    """Return a sample of the labels that would be read as phones with marked times."""
    timed = (found for found in _readable_transcripts(path, options) if found.times)
    return [token for found in islice(timed, _SAMPLE) for token in found.tokens]


def has_only_phones(path: PathLike, options: TranscriptOptions) -> bool:
    """Return whether some transcript can be read as phones, and none as words."""
    as_words, as_phones = (
        _readable_transcripts(path, options._replace(words=words)) for words in (True, False)
    )
    return not any(as_words) and any(as_phones)


def _readable_transcripts(path: PathLike, options: TranscriptOptions) -> Iterator[TranscriptFile]:
    """Pass over any faults, since each is named when the folder is read in earnest."""
    folder = Folder(path, lambda error: None)
    sources = find_recordings(folder, False) or find_recordings(folder, True)
    finder = TranscriptFinder(folder, sources, options)
    for source in sources:
        with suppress(StructlatError):
            yield finder.find(source)


def _folder_recordings(
    folder: Folder, sources: list[File], options: TranscriptOptions
) -> list[Recording]:
    folder.used.update(sources)
    finder = TranscriptFinder(folder, sources, options) if options.transcripts else None
    ids, recordings = ids_of([source.relative for source in sources]), []
    for source, key in zip(sources, ids, strict=True):
        path, speaker = Path(source.path), printable(source.folder[:-1]) or None
        if finder is None:
            recordings.append(Recording(path, speaker=speaker, id=key))
            continue
        try:
            tokens, times, _, turns, tiers, _, listed_speaker, typed = finder.find(source)
        except StructlatError as error:
            folder.report(error)
        else:
            speaker = listed_speaker or speaker
            recordings.append(
                Recording(path, tokens, times, speaker, key, RATE, turns, tiers, typed=typed)
            )
    renamed = [
        key if key == source.relative else f"{key} for {source.relative}"
        for source, key in zip(sources, ids, strict=True)
        if key not in (source.stem, source.folder + source.stem)
    ]
    if renamed:
        note(f"{folder.root}: recordings whose ids are not their stems: {name_some(renamed)}.")
    if finder:
        finder.account()
    return recordings


def _is_kaldi(path: Path, transcripts: PathLike | bool, has_audio: bool) -> bool:
    """Return whether to read wav.scp, which may lie beside audio with its own transcripts."""
    has_text = isinstance(transcripts, bool) and (path / "text").is_file()
    is_complete = has_text or (transcripts is not True and (path / "segments").is_file())
    return (path / "wav.scp").is_file() and (is_complete or not has_audio)


def _kaldi_recordings(
    folder: Folder, sources: list[File], options: TranscriptOptions
) -> list[Recording]:
    root, transcripts = Path(folder.root), options.transcripts
    note(f"{root}: read as a Kaldi data folder.")
    text_file = root / "text" if transcripts is True else Path(transcripts) if transcripts else None
    found = list(kaldi.read_kaldi(root, text_file, options.encoding, folder.report))
    tables = [root / name for name in kaldi.TABLES] + ([text_file] if text_file else [])
    folder.use(*tables, *{one.source for one in found if sources})
    # A recogniser's output must keep the ids of the reference, and names no files.
    if not transcripts:
        return list(map(_from_kaldi, found))
    ids = make_distinct([one.id for one in found])
    return [_from_kaldi(one._replace(id=key)) for one, key in zip(found, ids, strict=True)]


def _from_kaldi(one: kaldi.KaldiRecording) -> Recording:
    key, source, tokens, speaker, turns, channels, span, _ = one
    if span:
        return Excerpt(**one._asdict())
    return Recording(source, tokens, speaker=speaker, id=key, turns=turns, channels=channels)
