"""Time alignments, and the files that one can be written as.

Each export is imported when it is written, so that a command with none does not wait for it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from structlat.errors import InputError
from structlat.io.atomic import write_atomically
from structlat.io.formats import MIN_CLIP_CONFIDENCE
from structlat.io.outputs import Inputs, file_id
from structlat.io.speech.recordings import Recording
from structlat.io.speech.timed_text import Doubt, Sentence
from structlat.io.text import PathLike
from structlat.io.transcription.textgrid import Interval, Tier, write_tiers
from structlat.ragged import Seconds

# Rows of an array in a second. Frames come at up to 1,000, and samples at 2,000 or more.
_FEWEST_SAMPLES = 1500


class Segment(NamedTuple):
    """One interval of a tier.

    Attributes:
        label: The phone or word; empty for a silence that the transcript does not have.
        start: The start, in seconds.
        end: The end, in seconds.
        confidence: The mean probability of its phones over its frames.
    """

    label: str
    start: Seconds
    end: Seconds
    confidence: float


class Tiers(NamedTuple):
    """One speaker's segments."""

    phones: list[Segment]
    words: list[Segment]


class Quality(NamedTuple):
    """How well a transcript fits its audio.

    Attributes:
        flag: Why the recording should be checked; empty if all is well.
        fit: The fit of the worst few seconds of words. It is 1 if each frame has its likeliest
            phone, and below 0 if speech with no transcript would explain them better.
        untranscribed: The seconds of speech that no word accounts for.
        worst_at: Where to listen first, in seconds.
    """

    flag: str = ""
    fit: float = 1.0
    untranscribed: Seconds = 0.0
    worst_at: Seconds = 0.0

    def worst_first(self) -> tuple[bool, float]:
        """Return a key that sorts flagged recordings first, and then by how badly they fit."""
        return not self.flag, self.fit - min(self.untranscribed, 10) / 10


def _add_confidences(tiers: Mapping[str, list[Segment]]) -> Iterator[Tier]:
    """Yield the tiers, and then a tier of confidences for each."""
    for name, segments in tiers.items():
        yield Tier(name, [Interval(s.start, s.end, s.label) for s in segments if s.label])
    for name, segments in tiers.items():
        confidences = [Interval(s.start, s.end, f"{s.confidence:.2f}") for s in segments if s.label]
        yield Tier(f"{name} confidence", confidences)


@dataclass(frozen=True)
class Alignment:
    """A timed transcript. Each tier runs without gaps from 0 to the end of the audio.

    With several speakers that holds for the tiers in `speakers`. `phones` and `words` then have
    everyone's labelled segments, in the order of their starts.

    Attributes:
        recording: The recording that was aligned.
        phones: The tier of phones, as Segments of (label, start, end, confidence).
        words: The tier of words; empty unless the transcript was words.
        exact: False if the recording was so long that it was searched a part at a time.
        speakers: Each speaker's `phones` and `words`, if the recording's turns name speakers.
        quality: Its `flag` says why the alignment should be checked, and is empty if all is well.
        unknown_words: The words that no lexicon has, each with its guessed phones, or `spn`.
        sentences: The sentences as they were typed, each with its `text`, `start`, `end`,
            `confidence` and `words`. It is empty unless the transcript was words.
        doubts: What to check, worst first, each with its `start`, `end`, `kind` and `text`.
    """

    recording: Recording
    phones: list[Segment]
    words: list[Segment]
    exact: bool
    speakers: dict[str, Tiers] | None = None
    quality: Quality = Quality()
    unknown_words: dict[str, list[list[str]]] | None = None
    sentences: Sequence[Sentence] = ()
    doubts: Sequence[Doubt] = ()

    @property
    def text(self) -> str:
        """The transcript as it was typed, in which the offsets of its parts are counted."""
        typed = self.recording.typed
        return typed.text if typed else " ".join(self.recording.tokens or ())

    @property
    def duration(self) -> Seconds:
        """The length of the recording, in seconds."""
        return (next(iter(self.speakers.values())).phones if self.speakers else self.phones)[-1].end

    def write_textgrid(self, path: PathLike) -> None:
        """Write a Praat TextGrid with the tiers `words`, `phones` and `sentences`.

        Each has a tier of confidences too. A speaker's tiers have names such as `NAME - words`.
        The tiers of the recording's own TextGrid come last.
        """
        prefixed = {f"{name} - ": own for name, own in (self.speakers or {}).items()}
        tiers = {
            prefix + kind: segments
            for prefix, own in (prefixed or {"": Tiers(self.phones, self.words)}).items()
            for kind, segments in [("words", own.words), ("phones", own.phones)]
            if segments
        }
        ours = [*_add_confidences(tiers), *_add_confidences(self._sentence_tiers())]
        write_tiers(path, [*ours, *self.recording.tiers], self.duration)

    def _sentence_tiers(self) -> dict[str, list[Segment]]:
        theirs = {tier.name for tier in self.recording.tiers}

        def name_tier(speaker: str | None) -> str:
            """Leave a user's tier its name. One that has confidences is from an earlier run."""
            prefix = f"{speaker or 'speaker'} - " if self.speakers else ""
            name = f"{prefix}sentences"
            is_taken = name in theirs and f"{name} confidence" not in theirs
            return f"{prefix}aligned sentences" if is_taken else name

        speakers = (self.speakers or [""]) if self.sentences else []
        tiers: dict[str, list[Segment]] = {name_tier(speaker): [] for speaker in speakers}
        for text, _, start, end, confidence, speaker, _ in self.sentences:
            if start is not None and end is not None:
                segment = Segment(text, start, end, confidence)
                tiers.setdefault(name_tier(speaker), []).append(segment)
        return tiers

    def write_subtitles(self, path: PathLike) -> None:
        """Write the text as it was typed, as subtitles.

        If the transcript was subtitles, its own cues are written with new times. Any other text is
        cut into cues of at most two lines, without the passages that were not spoken.

        Args:
            path: The file to write. Its suffix, `.srt` or `.vtt`, gives its format.

        Raises:
            InputError: If the suffix is another, or if the file may be the transcript itself.
        """
        from structlat.io.exports.subtitle_formats import SRT, VTT
        from structlat.io.exports.subtitles import make_subtitles

        self._check_words("subtitles")
        if (format := Path(path).suffix[1:].lower()) not in (SRT, VTT):
            raise InputError(path, "is not a name for subtitles: end it with .srt or .vtt")
        if self.recording.typed and self.recording.typed.cues:
            self._keep_transcript(path)
        write_atomically(path, make_subtitles(self, format).encode(errors="replace"))

    def write_json(self, path: PathLike) -> None:
        """Write the `text`, the `sentences` with their words, and the `doubts` as a JSON object.

        Raises:
            InputError: If the file may be the transcript itself, as Whisper's JSON is.
        """
        from structlat.io.exports.json_file import format_json

        self._check_words("JSON")
        typed = self.recording.typed
        if typed and not typed.cues and any(passage.times for passage in typed.passages):
            self._keep_transcript(path)
        write_atomically(path, format_json(self).encode())

    def write_clips(
        self, folder: PathLike, min_confidence: float = MIN_CLIP_CONFIDENCE, overwrite: bool = False
    ) -> list[Path]:
        """Write a WAV file for each sentence that can be trusted, and list it in `metadata.jsonl`.

        Many recordings can share one folder. A recording's clips are named after its id, and take
        the place of its earlier clips.

        Args:
            folder: The folder to write in, which is made if need be.
            min_confidence: The least confidence of a sentence that gets a clip.
            overwrite: Whether to replace files that structlat did not write for this recording,
                or that were changed since.

        Returns:
            The paths of the clips.

        Raises:
            InputError: If a file is in the way, or if the recording is frames and not audio.
        """
        from structlat.io.exports.clip_folder import ClipFolder
        from structlat.io.output_folder import OutputFolder

        self._check_words("clips")
        self._check_audio("clips")
        key, inputs = self.recording.id, Inputs([self.recording.name], ())
        open_folder = partial(OutputFolder, folder, inputs=inputs, overwrite=overwrite)
        with ClipFolder(open_folder, {key: self.recording}, min_confidence) as clips:
            return clips.write(self, key)

    def write_page(self, path: PathLike) -> None:
        """Write an HTML page that plays the recording, and lists the stretches to check.

        The page holds the audio, so it opens from the disk with no server and no network.

        Raises:
            InputError: If the recording is frames and not audio.
        """
        from structlat.io.exports.page.document import write_page

        self._check_audio("a page")
        write_page(self, path)

    def _check_audio(self, export: str) -> None:
        if self._has_frames:
            raise InputError(self.recording.name, f"is frames, and {export} would need its audio")

    def _check_words(self, export: str) -> None:
        if not (self.words or self.sentences):
            cause = f"was aligned as phones, and {export} can be made only from words"
            raise InputError(self.recording.name, cause)
        if self.recording.typed is None:
            cause = "was aligned by an earlier release, which kept no sentences: align it again"
            raise InputError(self.recording.name, cause)

    def _keep_transcript(self, path: PathLike) -> None:
        """Refuse a file that lies beside the recording and has its name, as a transcript does."""
        if isinstance(self.recording.source, np.ndarray):
            return
        audio, target = Path(self.recording.source), Path(path)
        beside = audio.parent / target.resolve().name, audio.parent / target.name
        stem = audio.name.partition(".")[0].casefold()
        namesakes = [file for file in beside if file.name.partition(".")[0].casefold() == stem]
        if Inputs(namesakes, ()).named(file_id(path)):
            cause = "would be overwritten, and it may be the transcript. Choose another folder"
            raise InputError(path, cause)

    @property
    def _has_frames(self) -> bool:
        source = self.recording.source
        if isinstance(source, np.ndarray):
            return source.ndim == 2 and len(source) < _FEWEST_SAMPLES * self.duration
        return str(source).endswith(".npy")

    def ctm(self, words: bool = False) -> str:
        """Return one tier in NIST's CTM format.

        Args:
            words: Whether to give the words in place of the phones.

        Returns:
            A line for each segment, with its id, channel, start, duration, label and confidence.
        """
        name = "_".join(self.recording.id.split())
        return "".join(
            f"{name} 1 {s.start:.3f} {round(s.end, 3) - round(s.start, 3):.3f} "
            f"{'_'.join(s.label.split())} {s.confidence:.3f}\n"
            for s in (self.words if words else self.phones)
            if s.label
        )

    def plot(self, path: PathLike, seconds: Seconds = 60) -> None:
        """Draw the spectrogram with the boundaries. This needs the `plot` extra.

        Args:
            path: The picture to write. Its suffix gives its format.
            seconds: How much of the recording to draw, from its start.
        """
        from structlat.io.exports.picture import write_picture

        write_picture(self, path, min(self.duration, seconds), self._has_frames)
